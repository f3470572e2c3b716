//! The drivers of the floating-point instructions that go an element at a time.

use super::fpu::Fpu;
use super::lanes::{Bits, Lane, each, reduce};
use super::run::Run;
use crate::vector::shape::Shaped;

#[inline(always)]
pub fn numbers<R: Bits>(shape: impl Shaped, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    each_number(shape, Fpu::new(&run.cpu.header), run, operation);
}

/// For an operation that never uses the host's floating point, and so need not ask for it.
#[inline(always)]
pub fn number_bits<R: Bits>(shape: impl Shaped, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    each_number(shape, Fpu::without_host(&run.cpu.header), run, operation);
}

#[inline(always)]
fn each_number<R: Bits>(shape: impl Shaped, fpu: Fpu, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> R) {
    each(
        shape,
        run,
        #[inline(always)]
        |lane| operation(&fpu, lane),
    );
    run.cpu.header.float.flags |= fpu.raised();
}

/// Even the unordered sums go in order, which is allowed and gives the same result at every VLEN.
#[inline(always)]
pub fn float_reduce(shape: impl Shaped, run: &mut Run, operation: impl Fn(&Fpu, Lane) -> u64) {
    let fpu = Fpu::new(&run.cpu.header);
    reduce(
        shape,
        run,
        #[inline(always)]
        |lane| {
            let a = if lane.a_bits < lane.d_bits { fpu.convert(lane.a_bits, lane.d_bits, lane.a) } else { lane.a };
            operation(&fpu, Lane { a, bits: lane.d_bits, ..lane })
        },
    );
    run.cpu.header.float.flags |= fpu.raised();
}
