//! What the instructions do, as functions that translated code calls.
//!
//! A row names a driver and gives it an operation on one element. The driver is compiled for each
//! SEW that the row's shape allows. By the time a helper runs, the instruction is known to be legal.

/// Calls the instance of a function that is generic over a shape and SEW in bytes.
#[rustfmt::skip]
macro_rules! by_sew {
    ($run:expr, $function:ident::<$shape:ty>($($argument:expr),*)) => {
        match $run.vtype.sew() {
            1 => if const { <$shape>::SHAPE.allows(1) } { $function::<$shape, 1>($($argument),*) },
            2 => if const { <$shape>::SHAPE.allows(2) } { $function::<$shape, 2>($($argument),*) },
            4 => if const { <$shape>::SHAPE.allows(4) } { $function::<$shape, 4>($($argument),*) },
            _ => if const { <$shape>::SHAPE.allows(8) } { $function::<$shape, 8>($($argument),*) },
        }
    };
}

mod arithmetic;
mod commit;
pub mod estimate;
mod fixed;
mod float;
mod fpu;
mod host;
mod lanes;
pub mod mask;
pub mod memory;
pub mod permute;
mod run;

pub use arithmetic::{Arithmetic, Source, floats};
pub use fixed::fixed;
pub use float::{float_reduce, number_bits, numbers};
pub use fpu::{Fpu, one};
pub use lanes::{Lane, blocks, each, reduce};
pub use run::{Run, ones};

/// The driver of an instruction that has a function of its own.
#[inline(always)]
pub fn plain<S>(_: S, run: &mut Run, function: impl FnOnce(&mut Run)) {
    function(run);
}
