//! Loads and stores.

use crate::cpu::offsets;
use crate::lift::{Illegal, Lifted, Lifter};
use crate::memory::Fault;
use crate::table::{Insn, Row};
use crate::vector::helper::memory::access;
use crate::vector::inline;
use crate::vector::lift::{access_memory, check, describe, expand_or_call, helper_call};
use crate::vector::shape::{Access, Part, Shape};
use crate::vector::state::{Length, VectorState};
use crate::{Cpu, Features};
use rvrun_ir::HelperFn;

macro_rules! row {
    ([$($syntax:expr),*] [$($pattern:expr),*]) => {
        Row::new(concat!($($syntax),*), concat!($($pattern),*), Features::V, lift)
    };
}

/// The rows for one number of fields, at each width.
#[rustfmt::skip]
macro_rules! segments {
    ($seg:literal $nf:literal) => { segments!($seg $nf ["8" "000", "16" "101", "32" "110", "64" "111"]) };
    ($seg:literal $nf:literal [$($eew:literal $width:literal),*]) => { &[$(
        row!(["vl", $seg, "e", $eew, ".v vd, (rs1), vm"]           [$nf, "0 00 . 00000 .....", $width, "..... 0000111"]),
        row!(["vl", $seg, "e", $eew, "ff.v vd, (rs1), vm"]         [$nf, "0 00 . 10000 .....", $width, "..... 0000111"]),
        row!(["vls", $seg, "e", $eew, ".v vd, (rs1), rs2, vm"]     [$nf, "0 10 . ..... .....", $width, "..... 0000111"]),
        row!(["vlux", $seg, "ei", $eew, ".v vd, (rs1), vs2, vm"]   [$nf, "0 01 . ..... .....", $width, "..... 0000111"]),
        row!(["vlox", $seg, "ei", $eew, ".v vd, (rs1), vs2, vm"]   [$nf, "0 11 . ..... .....", $width, "..... 0000111"]),
        row!(["vs", $seg, "e", $eew, ".v vs3, (rs1), vm"]          [$nf, "0 00 . 00000 .....", $width, "..... 0100111"]),
        row!(["vss", $seg, "e", $eew, ".v vs3, (rs1), rs2, vm"]    [$nf, "0 10 . ..... .....", $width, "..... 0100111"]),
        row!(["vsux", $seg, "ei", $eew, ".v vs3, (rs1), vs2, vm"]  [$nf, "0 01 . ..... .....", $width, "..... 0100111"]),
        row!(["vsox", $seg, "ei", $eew, ".v vs3, (rs1), vs2, vm"]  [$nf, "0 11 . ..... .....", $width, "..... 0100111"]),
    )*] };
}

/// The rows for one number of whole registers.
#[rustfmt::skip]
macro_rules! whole {
    ($count:literal $nf:literal) => { &[
        row!(["vl", $count, "re8.v vd, (rs1)"]  [$nf, "0 00 1 01000 ..... 000 ..... 0000111"]),
        row!(["vl", $count, "re16.v vd, (rs1)"] [$nf, "0 00 1 01000 ..... 101 ..... 0000111"]),
        row!(["vl", $count, "re32.v vd, (rs1)"] [$nf, "0 00 1 01000 ..... 110 ..... 0000111"]),
        row!(["vl", $count, "re64.v vd, (rs1)"] [$nf, "0 00 1 01000 ..... 111 ..... 0000111"]),
        row!(["vs", $count, "r.v vs3, (rs1)"]   [$nf, "0 00 1 01000 ..... 000 ..... 0100111"]),
    ] };
}

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = &[
    segments!("" "000"),
    whole!("1" "000"), whole!("2" "001"), whole!("4" "011"), whole!("8" "111"),
    &[
        row!(["vlm.v vd, (rs1)"]  ["000 0 00 1 01011 ..... 000 ..... 0000111"]),
        row!(["vsm.v vs3, (rs1)"] ["000 0 00 1 01011 ..... 000 ..... 0100111"]),
    ],
    segments!("seg2" "001"), segments!("seg3" "010"), segments!("seg4" "011"), segments!("seg5" "100"),
    segments!("seg6" "101"), segments!("seg7" "110"), segments!("seg8" "111"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    Unit,
    FirstFault,
    Strided,
    Indexed,
    Mask,
    Whole,
}

/// What the bits of a load or a store say.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub is_store: bool,
    pub addressing: Addressing,
    /// The bytes of an element, or of an index.
    pub size: usize,
    /// Of a segment, or the number of whole registers.
    pub fields: usize,
}

impl Encoding {
    #[inline(always)]
    pub fn of(bits: u32) -> Encoding {
        let addressing = match (bits >> 26 & 3, bits >> 20 & 31) {
            (0, 0b00000) => Addressing::Unit,
            (0, 0b01000) => Addressing::Whole,
            (0, 0b01011) => Addressing::Mask,
            (0, _) => Addressing::FirstFault,
            (2, _) => Addressing::Strided,
            _ => Addressing::Indexed,
        };
        Encoding {
            is_store: bits & 0x20 != 0,
            addressing,
            size: 1 << (bits >> 12 & 3),
            fields: (bits >> 29) as usize + 1,
        }
    }

    fn shape(self) -> Shape {
        let sized = Part::Fixed(self.size as u8);
        let (vd, vs2) = match self.addressing {
            Addressing::Indexed => (Part::Elements(0), sized),
            Addressing::Mask => (Part::Mask, Part::Unused),
            _ => (sized, Part::Unused),
        };
        let access = if self.is_store { Access::Reads } else { Access::Writes };
        Shape { access, fields: self.fields as u8, apart: self.fields > 1, ..Shape::new(vd, vs2, Part::Unused) }
    }

    fn helper(self) -> HelperFn {
        if self.is_store { access::<true> } else { access::<false> }
    }
}

pub fn is_access(insn: &Insn) -> bool {
    insn.bits & 0x5f == 0x07 && insn.row.features.contains(Features::V)
}

/// Does `insn` again if it is a vector access, after optimized code has faulted in it. That code
/// accesses many elements at once, and this leaves `vstart` at the one that faults.
pub fn redo_access(cpu: &mut Cpu, insn: &Insn) -> Option<Result<(), Fault>> {
    let (base, stride) = (cpu.x[usize::from(insn.rs1)], cpu.x[usize::from(insn.rs2)]);
    let helper = is_access(insn).then(|| Encoding::of(insn.bits).helper())?;
    // SAFETY: the `Cpu` is this thread's alone, and the instruction has just been found legal in it.
    Some(if unsafe { helper(cpu.as_env(), insn.bits.into(), base, stride, 0) } == 0 { Ok(()) } else { Err(Fault) })
}

/// Whether `insn` loads or stores whole registers, which it does whatever `vtype` and `vl` are.
pub fn ignores_configuration(insn: &Insn) -> bool {
    is_access(insn) && Encoding::of(insn.bits).addressing == Addressing::Whole
}

fn lift(b: &Lifter, i: &Insn) -> Lifted {
    let encoding = Encoding::of(i.bits);
    if encoding.addressing == Addressing::Whole {
        return lift_whole(b, i, encoding);
    }
    if b.speculate_on_vector_state() {
        return Ok(());
    }
    let shape = encoding.shape();
    let (layout, may_shorten) = (check(b, i, &shape)?, encoding.addressing == Addressing::FirstFault);
    let call_helper = || {
        let call = describe(b, i, &shape, layout, encoding.helper());
        let stride = if encoding.addressing == Addressing::Strided { b.x(i.rs2) } else { b.int(0) };
        access_memory(b, i, if may_shorten { call.writing(offsets::VL..offsets::VL + 8) } else { call }, stride);
    };
    let is_expanded =
        expand_or_call(b, i, &shape, layout, &|site| inline::memory::access(site, encoding), &call_helper);
    if let (true, false, VectorState::Known { vtype, vl }) = (may_shorten, is_expanded, b.vector.get()) {
        b.forget_length();
        // The first element is loaded, or traps.
        let vl = vl.map(|vl| Length::UpTo(vl.most()).at_most(vl.most()));
        b.vector.set(VectorState::Known { vtype, vl });
    }
    Ok(())
}

fn lift_whole(b: &Lifter, i: &Insn, encoding: Encoding) -> Lifted {
    let count = encoding.fields as u8;
    if !i.rd.is_multiple_of(count) {
        return Err(Illegal);
    }
    let call_helper = || {
        let registers = offsets::v(i.rd, b.target.isa)..offsets::v(i.rd + count, b.target.isa);
        let call = helper_call(i, encoding.helper()).reading(offsets::VSTART..offsets::VSTART + 8);
        let call = call.reading(registers.clone());
        access_memory(b, i, if encoding.is_store { call } else { call.writing(registers) }, b.int(0));
    };
    inline::memory::whole(b, i, encoding, &call_helper).unwrap_or_else(call_helper);
    if !encoding.is_store {
        b.forget_vectors(i.rd..i.rd + count);
    }
    Ok(())
}
