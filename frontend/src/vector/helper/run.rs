//! One execution of an instruction: its operands, and which of its elements are active.

use crate::Cpu;
use crate::vector::shape::{Numbers, Shape, takes_scalar, uses_v0};
use crate::vector::{VectorFile, Vtype};
use rvrun_ir::Header;
use rvrun_ir::float::Format;

pub const BRAIN_NAN: u64 = 0x7fc0;

pub struct Run<'c> {
    pub cpu: &'c mut Cpu,
    pub bits: u32,
    pub vtype: Vtype,
    pub masked: bool,
    /// The body is the elements from `start` up to `vl`.
    pub start: usize,
    pub vl: usize,
    /// Offsets in the register file.
    pub vd: usize,
    pub vs2: usize,
    pub vs1: usize,
    /// The scalar operand on the way in, and the scalar result on the way out.
    pub scalar: u64,
}

/// The low `count` bits, or all of them.
#[inline(always)]
pub fn ones(count: usize) -> u64 {
    if count < 64 { (1 << count) - 1 } else { u64::MAX }
}

impl Run<'_> {
    /// Starts the instruction `bits`, and clears `vstart`.
    ///
    /// # Safety
    /// `env` must be the `Cpu` of the running thread, which is waiting for the helper.
    #[inline(always)]
    pub unsafe fn new<'c>(env: *mut Header, bits: u64, scalar: u64, shape: &Shape) -> Run<'c> {
        // SAFETY: the caller vouches for it.
        let cpu = unsafe { &mut *env.cast::<Cpu>() };
        let (bits, vtype, vlenb) = (bits as u32, Vtype::of(cpu), cpu.vlenb() as usize);
        let register = |position: u32| (bits >> position & 31) as usize * vlenb;
        Run {
            bits,
            vtype,
            masked: uses_v0(bits) && !shape.carries,
            start: std::mem::take(&mut cpu.vstart) as usize,
            vl: cpu.vl as usize,
            vd: register(7),
            vs2: register(20),
            vs1: register(15),
            scalar: if shape.numbers == Numbers::Integers || !takes_scalar(bits) {
                scalar
            } else {
                unboxed(scalar, vtype, shape.numbers)
            },
            cpu,
        }
    }

    #[inline(always)]
    pub fn vlenb(&self) -> usize {
        self.cpu.vlenb() as usize
    }

    #[inline(always)]
    pub fn vlmax(&self) -> usize {
        self.vtype.vlmax(&self.cpu.isa) as usize
    }

    /// Without a body, an instruction leaves even its tail alone.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.start >= self.vl
    }

    /// Where the second operand's elements start, and 1 if they follow one another or 0 for a scalar.
    #[inline(always)]
    pub fn second_operand(&mut self, size: usize) -> (usize, usize) {
        if size == 0 || !takes_scalar(self.bits) {
            return (self.vs1, 1);
        }
        let copies = (self.scalar & ones(8 * size)) * (u64::MAX / ones(8 * size));
        // SAFETY: every x86-64 processor has SSE2.
        self.cpu.v.set_chunk(VectorFile::SPLAT, unsafe { std::arch::x86_64::_mm_set1_epi64x(copies as i64) });
        (VectorFile::SPLAT, 0)
    }

    /// The words of a mask register that hold the body's bits.
    #[inline(always)]
    pub fn words(&self) -> std::ops::Range<usize> {
        self.start / 64..self.vl.div_ceil(64)
    }

    /// Word `word` of the mask register at `register`.
    #[inline(always)]
    pub fn mask_word(&self, register: usize, word: usize) -> u64 {
        self.cpu.v.get(register + 8 * word, 8)
    }

    /// Which of 64 elements are in the body.
    #[inline(always)]
    pub fn body(&self, word: usize) -> u64 {
        ones(self.vl - 64 * word) & !ones(self.start.saturating_sub(64 * word))
    }

    /// Which of 64 elements are active.
    #[inline(always)]
    pub fn active(&self, word: usize) -> u64 {
        if self.masked { self.body(word) & self.mask_word(0, word) } else { self.body(word) }
    }

    /// Visits in order the elements that `select` gives for each word, until `visit` fails.
    #[inline(always)]
    pub fn try_for<E>(
        &mut self,
        select: impl Fn(&Run, usize) -> u64,
        mut visit: impl FnMut(&mut VectorFile, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        for word in self.words() {
            let mut left = select(self, word);
            let file = &mut self.cpu.v;
            while left != 0 {
                visit(file, 64 * word + left.trailing_zeros() as usize)?;
                left &= left - 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn for_selected(&mut self, select: impl Fn(&Run, usize) -> u64, mut visit: impl FnMut(&mut VectorFile, usize)) {
        let Ok(()) = self.try_for::<std::convert::Infallible>(
            select,
            #[inline(always)]
            |file, index| {
                visit(file, index);
                Ok(())
            },
        );
    }

    #[inline(always)]
    pub fn for_active(&mut self, visit: impl FnMut(&mut VectorFile, usize)) {
        self.for_selected(|run, word| run.active(word), visit);
    }
}

/// A number from a floating-point register. One that is not NaN-boxed counts as the canonical NaN.
#[inline(always)]
fn unboxed(register: u64, vtype: Vtype, numbers: Numbers) -> u64 {
    let bits = 8 * vtype.sew().max(2);
    match register | ones(bits) {
        u64::MAX => register & ones(bits),
        _ if numbers == Numbers::Brain => BRAIN_NAN,
        _ => Format::of_bits(bits as u32).canonical_nan(),
    }
}
