//! Zicsr, and the control and status registers that a user program may reach.

use crate::cpu::offsets;
use crate::lift::{Illegal, Lifted, Lifter};
use crate::table::{Insn, Row};
use crate::vector::VectorState;
use crate::{Features, Mode};
use rvrun_ir::{Cond, Form, Op, Rounding, Trap, Type, Value};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("csrrw rd, csr, rs1",   "............ ..... 001 ..... 1110011", ZICSR, |b, i| access(b, i, None, b.x(i.rs1))),
    insn!("csrrs rd, csr, rs1",   "............ ..... 010 ..... 1110011", ZICSR, |b, i| access(b, i, Some(Op::Or), b.x(i.rs1))),
    insn!("csrrc rd, csr, rs1",   "............ ..... 011 ..... 1110011", ZICSR, |b, i| access(b, i, Some(Op::Andc), b.x(i.rs1))),
    insn!("csrrwi rd, csr, zimm", "............ ..... 101 ..... 1110011", ZICSR, write_immediate),
    insn!("csrrsi rd, csr, zimm", "............ ..... 110 ..... 1110011", ZICSR, |b, i| access(b, i, Some(Op::Or), zimm(b, i))),
    insn!("csrrci rd, csr, zimm", "............ ..... 111 ..... 1110011", ZICSR, |b, i| access(b, i, Some(Op::Andc), zimm(b, i))),
];

/// How often the `time` register ticks in a second.
pub const TIME_FREQUENCY: u64 = 1_000_000_000;

pub struct Csr {
    number: i64,
    pub name: &'static str,
    pub feature: Features,
    read: fn(&Lifter) -> Value,
    /// It may end the block, so it comes last.
    write: Option<fn(&Lifter, Value)>,
}

const fn read_only(number: i64, name: &'static str, feature: Features, read: fn(&Lifter) -> Value) -> Csr {
    Csr { number, name, feature, read, write: None }
}

impl Csr {
    const fn writable(self, write: fn(&Lifter, Value)) -> Csr {
        Csr { write: Some(write), ..self }
    }
}

pub const FRM: i64 = 0x002;

/// Reading it uses up entropy, so an access must be spelled as a write.
const SEED: i64 = 0x015;

macro_rules! idle_counters {
    ($($n:literal)*) => { [$(read_only(0xc00 + $n, concat!("hpmcounter", $n), Features::ZIHPM, |b| b.int(0)),)*] };
}

pub fn csr(number: i64) -> Option<&'static Csr> {
    static IDLE: &[Csr] =
        &idle_counters!(3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    CSRS.iter().chain(IDLE).find(|csr| csr.number == number)
}

static CSRS: &[Csr] = &[
    read_only(0x001, "fflags", Features::F, read_flags).writable(write_flags),
    read_only(FRM, "frm", Features::F, read_mode).writable(write_mode),
    read_only(0x003, "fcsr", Features::F, |b| b.or(b.shl(read_mode(b), 5), read_flags(b))).writable(|b, value| {
        write_flags(b, value);
        write_mode(b, b.shr(value, 5));
    }),
    read_only(0x008, "vstart", Features::V, |b| b.ld(Type::I64, offsets::VSTART)).writable(|b, value| {
        b.st(b.and(value, i64::from(b.target.isa.vlen - 1)), offsets::VSTART);
        b.vector.set(VectorState::Generic);
    }),
    read_only(0x009, "vxsat", Features::V, read_vxsat).writable(write_vxsat),
    read_only(0x00a, "vxrm", Features::V, read_vxrm).writable(write_vxrm),
    read_only(0x00f, "vcsr", Features::V, |b| b.or(b.shl(read_vxrm(b), 1), read_vxsat(b))).writable(|b, value| {
        write_vxsat(b, value);
        write_vxrm(b, b.shr(value, 1));
    }),
    read_only(SEED, "seed", Features::ZKR, seed).writable(|_, _| ()),
    read_only(0xc00, "cycle", Features::ZICNTR, cycles),
    read_only(0xc01, "time", Features::ZICNTR, time),
    // Instructions are not counted: the guest sees a processor that retires one in each cycle.
    read_only(0xc02, "instret", Features::ZICNTR, cycles),
    read_only(0xc20, "vl", Features::V, |b| b.ld(Type::I64, offsets::VL)),
    read_only(0xc21, "vtype", Features::V, |b| b.ld(Type::I64, offsets::VTYPE)),
    read_only(0xc22, "vlenb", Features::V, |b| b.int(i64::from(b.target.isa.vlenb()))),
];

fn zimm(b: &Lifter, i: &Insn) -> Value {
    b.int(i64::from(i.rs1))
}

fn write_immediate(b: &Lifter, i: &Insn) -> Lifted {
    if b.convert_in_one_mode(i) { Ok(()) } else { access(b, i, None, zimm(b, i)) }
}

/// Reads the register into `rd`, and writes `operand` to it or combines the two with `combine`.
fn access(b: &Lifter, i: &Insn, combine: Option<Op>, operand: Value) -> Lifted {
    let csr = csr(i.imm).filter(|csr| b.target.isa.features.contains(csr.feature)).ok_or(Illegal)?;
    let write = if combine.is_some() && i.rs1 == 0 { None } else { Some(csr.write.ok_or(Illegal)?) };
    if write.is_none() && csr.number == SEED {
        return Err(Illegal);
    }
    let mut new = operand;
    if i.rd != 0 || combine.is_some() {
        let old = (csr.read)(b);
        b.set_x(i.rd, old);
        if let (Some(op), Some(_)) = (combine, write) {
            new = b.binary(op, old, operand);
        }
    }
    if let Some(write) = write {
        write(b, new);
    }
    Ok(())
}

fn read_flags(b: &Lifter) -> Value {
    b.op(Op::RdFlags, Form::None, &[])
}

fn write_flags(b: &Lifter, value: Value) {
    b.op(Op::WrFlags, Form::None, &[value]);
}

fn read_mode(b: &Lifter) -> Value {
    b.op(Op::RdMode, Form::None, &[])
}

/// Code is specialized on `Cpu::mode`, so it leaves if that may have changed.
fn write_mode(b: &Lifter, value: Value) {
    let mode = b.and(value, 7);
    b.op(Op::WrMode, Form::None, &[mode]);
    let leave = || b.exit_tb(Trap::Yield, b.next_pc());
    if b.target.mode.rounding == Mode::default().rounding {
        b.unlikely(Cond::Geu, mode, Rounding::NearestAway as i64, leave);
    } else {
        leave();
    }
}

fn read_vxsat(b: &Lifter) -> Value {
    let sticky = b.ld(Type::Vec, offsets::VXSAT);
    let half = |lane| b.get_lane(Form::V64, sticky, lane);
    b.setcond(Cond::Ne, b.or(half(0), half(1)), 0)
}

fn write_vxsat(b: &Lifter, value: Value) {
    b.st(b.op(Op::Dup, Form::V64, &[b.and(value, 1)]), offsets::VXSAT);
}

fn read_vxrm(b: &Lifter) -> Value {
    b.ld(Type::I64, offsets::VXRM)
}

fn write_vxrm(b: &Lifter, value: Value) {
    b.st(b.and(value, 3), offsets::VXRM);
    b.expect_vxrm(value);
}

fn cycles(b: &Lifter) -> Value {
    fn timestamp() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
    b.call(helper!("cycles", |_| timestamp()), &[])
}

fn time(b: &Lifter) -> Value {
    let clock = helper!("time", |_| {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is valid for writing.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        now.tv_sec as u64 * TIME_FREQUENCY + now.tv_nsec as u64
    });
    b.call(clock, &[])
}

fn seed(b: &Lifter) -> Value {
    const READY: u64 = 2 << 30;
    const TRY_AGAIN: u64 = 1 << 30;
    let entropy = helper!("seed", |_| {
        let mut bytes = [0; 2];
        if crate::entropy::fill(&mut bytes) { READY | u64::from(u16::from_le_bytes(bytes)) } else { TRY_AGAIN }
    });
    b.call(entropy, &[])
}
