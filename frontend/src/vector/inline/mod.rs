//! Expands instructions to 128-bit ops, where `vtype` is known and `vl` has a bound.
//!
//! An expansion works a chunk at a time, loading from `env` and storing to it, and leaves it to the
//! optimizer to keep chunks in registers. It returns None, having changed nothing, for a case that
//! it leaves to the helper.

mod bits;
mod body;
pub mod crypto;
mod divide;
pub mod estimate;
pub mod fixed;
pub mod float;
mod lanewise;
pub mod mask;
pub mod memory;
pub mod permute;
pub mod reduce;
mod registers;
mod simd;

pub use divide::division;
use lanewise::Chunk;
pub use lanewise::{high_product, lanewise, narrowing};
pub use registers::Facts;

use super::shape::{Layout, Numbers, Shape, takes_scalar, uses_v0};
use super::state::{Length, Vtype};
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::table::Insn;
use rvrun_ir::{Cond, Operand, Type, Value};
use simd::Simd;

pub type Expanded = Option<()>;

/// The bytes of an IR vector.
const CHUNK: usize = 16;

/// With longer operands a helper's loop is about as fast, and costs nothing to compile.
const MAX_CHUNKS: usize = 32;

/// One instruction in a known configuration, with at least one element.
#[derive(Clone, Copy)]
pub struct Site<'s, 'a> {
    b: &'s Lifter<'a>,
    insn: &'s Insn,
    shape: &'s Shape,
    layout: Layout,
    vtype: Vtype,
    /// If `run_time_vl` is there, this is only its bound.
    vl: usize,
    run_time_vl: Option<Value>,
    masked: bool,
    call_helper: &'s dyn Fn(),
}

impl<'s, 'a> Site<'s, 'a> {
    /// None if the instruction is not to be expanded here.
    pub fn new(
        b: &'s Lifter<'a>,
        insn: &'s Insn,
        shape: &'s Shape,
        layout: Option<Layout>,
        call_helper: &'s dyn Fn(),
    ) -> Option<Site<'s, 'a>> {
        let (vtype, vl) = b.vector.get().configuration().filter(|&(_, vl)| b.specializes() && vl.most() > 0)?;
        let masked = uses_v0(insn.bits) && !shape.carries;
        let run_time_vl = matches!(vl, Length::UpTo(_)).then(|| b.ld(Type::I64, offsets::VL));
        let site =
            Site { b, insn, shape, layout: layout?, vtype, vl: vl.most() as usize, run_time_vl, masked, call_helper };
        let widest = site.layout.vd.size.max(site.layout.vs2.size).into();
        (site.chunks(widest) * usize::from(shape.fields) <= MAX_CHUNKS).then_some(site)
    }

    /// Fails if `vl` is known only at run time.
    fn need_exact_vl(&self) -> Expanded {
        self.run_time_vl.is_none().then_some(())
    }

    fn sew(&self) -> usize {
        self.vtype.sew()
    }

    fn vlmax(&self) -> usize {
        self.vtype.vlmax(self.b.target.isa) as usize
    }

    fn vlenb(&self) -> usize {
        self.b.target.isa.vlenb() as usize
    }

    fn lanes(&self, size: usize) -> Simd<'s, 'a> {
        Simd { builder: self.b, size }
    }

    /// How many chunks may hold `vl` elements of `size` bytes.
    fn chunks(&self, size: usize) -> usize {
        (self.vl * size).div_ceil(CHUNK)
    }

    /// How many bytes of that chunk may be below `vl`.
    fn used(&self, size: usize, chunk: usize) -> usize {
        (self.vl * size - CHUNK * chunk).min(CHUNK)
    }

    /// The operand in place of `vs1`, if there is one. Bits above SEW are not defined.
    fn scalar(&self) -> Option<Value> {
        let (b, insn) = (self.b, self.insn);
        let sew = self.lanes(self.sew());
        takes_scalar(insn.bits).then(|| match insn.bits >> 12 & 7 {
            3 => b.int(insn.imm),
            5 if self.shape.numbers == Numbers::Brain => b.shr(b.bfloat16(insn.rs1), 16),
            5 => sew.bits_of(b.number(sew.format(), insn.rs1)),
            _ => b.x(insn.rs1),
        })
    }

    /// When the condition holds, has the helper do the instruction and leaves the region.
    fn bail_out_if(&self, cond: Cond, a: Value, b: impl Operand) {
        self.b.unlikely(cond, a, b, || {
            (self.call_helper)();
            self.b.leave_region();
        });
    }
}
