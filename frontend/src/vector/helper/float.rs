//! The drivers of floating-point instructions.

use super::fpu::Fpu;
use super::lanes::{Bits, Lane, each, reduce};
use super::run::Run;
use crate::vector::shape::{Numbers, Part, Shaped};

#[inline(always)]
fn with_fpu(run: &mut Run, use_host: bool, work: impl FnOnce(&mut Run, &Fpu)) {
    let fpu = Fpu::new(run.cpu.header.float, use_host);
    work(run, &fpu);
    run.cpu.header.float.flags |= fpu.finish();
}

/// Converts the sources to the destination's width, which is exact.
#[inline(always)]
fn widened<S: Shaped>(fpu: &Fpu, lane: Lane) -> Lane {
    let widen = |a: u64, bits: u32| match S::SHAPE.numbers {
        _ if bits == lane.d_bits => a,
        Numbers::Brain => a << 16,
        _ => fpu.convert(bits, lane.d_bits, a),
    };
    let b = if matches!(S::SHAPE.vs1, Part::Elements(_)) { widen(lane.b, lane.bits) } else { 0 };
    Lane { a: widen(lane.a, lane.a_bits), b, a_bits: lane.d_bits, bits: lane.d_bits, ..lane }
}

/// For arithmetic. The operation sees all operands at the destination's width.
#[inline(always)]
pub fn floats<S: Shaped, R: Bits>(shape: S, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    converts(
        shape,
        run,
        #[inline(always)]
        |fpu, lane| operation(fpu, widened::<S>(fpu, lane)),
    );
}

/// For conversions. The operation sees each operand at its own width.
#[inline(always)]
pub fn converts<S: Shaped, R: Bits>(shape: S, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    elementwise(shape, run, true, operation);
}

/// For what is done without the host's floating point, such as comparisons.
#[inline(always)]
pub fn compares<S: Shaped, R: Bits>(shape: S, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    elementwise(shape, run, false, operation);
}

#[inline(always)]
fn elementwise<S: Shaped, R: Bits>(shape: S, run: &mut Run, use_host: bool, operation: impl Fn(&Fpu, Lane) -> R) {
    with_fpu(run, use_host, |run, fpu| {
        each(
            shape,
            run,
            #[inline(always)]
            |lane| operation(fpu, lane),
        );
    });
}

/// Even the unordered sums go in order, which is allowed and gives the same result at every VLEN.
#[inline(always)]
pub fn float_reduce<S: Shaped, R: Bits>(shape: S, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    with_fpu(run, true, |run, fpu| {
        reduce(
            shape,
            run,
            #[inline(always)]
            |lane| operation(fpu, widened::<S>(fpu, lane)),
        );
    });
}
