//! The drivers that apply an operation to each element.

use super::run::{Run, ones};
use crate::vector::VectorFile;
use crate::vector::file::{element, set_element};
use crate::vector::shape::{Part, Shape, Shaped};

/// The operands of one element, with zeros above their widths. The widths are constants once the
/// operation is inlined, so the compiler narrows its arithmetic to them.
#[derive(Clone, Copy)]
pub struct Lane {
    /// From `vs2`.
    pub a: u64,
    /// From `vs1`, or the scalar.
    pub b: u64,
    /// The old destination, a reduction's sum so far, or all ones for a carry.
    pub d: u64,
    pub index: usize,
    pub a_bits: u32,
    /// SEW, which is the width of `b`.
    pub bits: u32,
    pub d_bits: u32,
}

#[inline(always)]
fn signed(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

impl Lane {
    #[inline(always)]
    pub fn sa(self) -> i64 {
        signed(self.a, self.a_bits)
    }

    #[inline(always)]
    pub fn sb(self) -> i64 {
        signed(self.b, self.bits)
    }

    #[inline(always)]
    pub fn sd(self) -> i64 {
        signed(self.d, self.d_bits)
    }

    /// `b` as the distance of a shift.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.b as u32 & (self.a_bits.max(self.d_bits) - 1)
    }

    /// The top bit of an element of SEW bits.
    #[inline(always)]
    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }
}

/// A result, which is cut to the destination's width. A truth value is all ones or all zeros.
pub trait Bits {
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty),*) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}

bits!(u32, u64, i64, usize, i128, u128);

impl Bits for bool {
    #[inline(always)]
    fn bits(self) -> u64 {
        u64::from(self).wrapping_neg()
    }
}

/// The bytes of each operand's elements. A mask result is made at SEW and then packed.
struct Sizes {
    a: usize,
    b: usize,
    d: usize,
    sew: usize,
    makes_mask: bool,
}

impl Sizes {
    const fn new(shape: Shape, sew: usize) -> Sizes {
        let makes_mask = matches!(shape.vd, Part::Mask);
        let d = if makes_mask { sew } else { shape.vd.size(sew) };
        Sizes { a: shape.vs2.size(sew), b: shape.vs1.size(sew), d, sew, makes_mask }
    }

    /// How many elements fill a chunk of the narrowest operand.
    const fn block(&self) -> usize {
        16 / if self.a != 0 && self.a < self.sew { self.a } else { self.sew }
    }

    #[inline(always)]
    fn lane(&self, [a, b, d]: [u64; 3], index: usize) -> Lane {
        Lane { a, b, d, index, a_bits: 8 * self.a as u32, bits: 8 * self.sew as u32, d_bits: 8 * self.d as u32 }
    }
}

/// Calls a driver's loop for the current SEW, with the operation's result as bits.
macro_rules! drive {
    ($at:ident::<$shape:ty>($run:ident, $operation:ident)) => {
        by_sew!(
            $run,
            $at::<$shape>(
                $run,
                #[inline(always)]
                |lane| $operation(lane).bits()
            )
        )
    };
}

/// For an operation without side effects. It runs on whole chunks, inactive elements too, which the
/// compiler turns into host SIMD.
#[inline(always)]
pub fn blocks<S: Shaped, R: Bits>(_: S, run: &mut Run, operation: impl Fn(Lane) -> R) {
    #[inline(always)]
    fn at<S: Shaped, const SEW: usize>(run: &mut Run, operation: impl Fn(Lane) -> u64) {
        let (sizes, count) = const { (Sizes::new(S::SHAPE, SEW), Sizes::new(S::SHAPE, SEW).block()) };
        let (second, step) = run.second_operand(sizes.b);
        let third = if S::SHAPE.carries { VectorFile::CARRIES } else { run.vd };
        if S::SHAPE.carries {
            run.spread_carries(SEW);
        }
        let in_place = !sizes.makes_mask && !run.masked && run.start == 0 && run.vl.is_multiple_of(count);
        let out = if in_place { run.vd } else { VectorFile::RESULT };
        let (first, file) = (run.vs2, &mut run.cpu.v);
        let mut index = 0;
        while index < run.vl {
            let a = file.window(first + index * sizes.a);
            let b = file.window(second + index * sizes.b * step);
            let d = file.window(third + index * sizes.d);
            let mut results = [0; 16];
            for (lane, result) in results[..count].iter_mut().enumerate() {
                let operand = |bytes: &[u8], size| element(&bytes[lane * size..], size);
                *result = operation(
                    sizes.lane([operand(a, sizes.a), operand(b, sizes.b), operand(d, sizes.d)], index + lane),
                );
            }
            let out = file.window_mut(out + index * sizes.d);
            for (lane, &result) in results[..count].iter().enumerate() {
                set_element(&mut out[lane * sizes.d..], sizes.d, result);
            }
            index += count;
        }
        match (in_place, sizes.makes_mask) {
            (true, _) => run.finish(sizes.d),
            (false, false) => run.commit(sizes.d),
            (false, true) => run.commit_mask(sizes.d),
        }
    }
    drive!(at::<S>(run, operation));
}

/// For an operation that is costly or has side effects. It runs on the active elements, in order.
#[inline(always)]
pub fn each<S: Shaped, R: Bits>(_: S, run: &mut Run, mut operation: impl FnMut(Lane) -> R) {
    #[inline(always)]
    fn at<S: Shaped, const SEW: usize>(run: &mut Run, mut operation: impl FnMut(Lane) -> u64) {
        let sizes = const { Sizes::new(S::SHAPE, SEW) };
        let (first, (second, step)) = (run.vs2, run.second_operand(sizes.b));
        let out = if sizes.makes_mask { VectorFile::RESULT } else { run.vd };
        run.for_active(
            #[inline(always)]
            |file, index| {
                let a = match S::SHAPE.vs2 {
                    Part::Mask => file.get(first + index / 8, 1) >> (index % 8) & 1,
                    _ => file.get(first + index * sizes.a, sizes.a),
                };
                let (b, at) = (file.get(second + index * sizes.b * step, sizes.b), out + index * sizes.d);
                file.set(at, sizes.d, operation(sizes.lane([a, b, file.get(at, sizes.d)], index)));
            },
        );
        if sizes.makes_mask { run.commit_mask(sizes.d) } else { run.finish(sizes.d) }
    }
    drive!(at::<S>(run, operation));
}

/// Folds the active elements, in order, into element 0 of `vs1`.
#[inline(always)]
pub fn reduce<S: Shaped, R: Bits>(_: S, run: &mut Run, operation: impl Fn(Lane) -> R) {
    #[inline(always)]
    fn at<S: Shaped, const SEW: usize>(run: &mut Run, operation: impl Fn(Lane) -> u64) {
        let sizes = const { Sizes::new(S::SHAPE, SEW) };
        let step = |sum, a| operation(sizes.lane([a, 0, sum], 0)) & ones(8 * sizes.d);
        let (first, mut sum) = (run.vs2, run.cpu.v.get(run.vs1, sizes.d));
        if run.masked || S::SHAPE.numbers != crate::vector::shape::Numbers::Integers {
            run.for_active(
                #[inline(always)]
                |file, index| sum = step(sum, file.get(first + index * SEW, SEW)),
            );
        } else {
            let elements = run.cpu.v.0[first..][..run.vl * SEW].as_chunks::<SEW>().0;
            sum = elements.iter().fold(sum, |sum, bytes| step(sum, element(bytes, SEW)));
        }
        run.set_first(sizes.d, sum);
    }
    drive!(at::<S>(run, operation));
}

impl Run<'_> {
    /// Writes element 0 of `vd`. The rest of that one register is the tail.
    #[inline(always)]
    pub fn set_first(&mut self, size: usize, value: u64) {
        if !self.is_empty() {
            self.cpu.v.set(self.vd, size, value);
            self.fill_tail(size, self.vlenb());
        }
    }
}
