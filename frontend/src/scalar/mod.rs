//! The scalar instructions, one file for each family.

/// Makes the call of a helper that touches nothing in `env`, from its name and a closure of up to four integers.
macro_rules! helper {
    ($name:literal, |$($argument:pat_param),+| $body:expr) => {{
        extern "C" fn code(_: *mut rvrun_ir::Header, a: u64, b: u64, c: u64, d: u64) -> u64 {
            let [$($argument,)+ ..] = [a, b, c, d];
            $body
        }
        rvrun_ir::HelperCall::new(rvrun_ir::Helper { name: $name, variant: 0, code })
    }};
}

mod atomic;
mod base;
mod bitmanip;
mod compressed;
mod crypto;
pub(crate) mod csr;
mod float;
mod hints;
mod multiply;

pub use csr::TIME_FREQUENCY;
pub(crate) use csr::csr;
pub(crate) use float::zfa::{CONSTANTS, SMALLEST_NORMAL};

use crate::table::Row;

pub(crate) static ROWS: &[&[Row]] = &[
    hints::ROWS,
    compressed::ROWS,
    base::ROWS,
    multiply::ROWS,
    bitmanip::ROWS,
    atomic::ROWS,
    atomic::BYTE_ROWS,
    atomic::HALFWORD_ROWS,
    atomic::WORD_ROWS,
    atomic::DOUBLEWORD_ROWS,
    csr::ROWS,
    float::ROWS,
    float::SINGLE_ROWS,
    float::DOUBLE_ROWS,
    float::HALF_ROWS,
    float::zfa::ROWS,
    float::zfa::SINGLE_ROWS,
    float::zfa::DOUBLE_ROWS,
    float::zfa::HALF_ROWS,
    crypto::ROWS,
    hints::UNARY_MOP_ROWS,
    hints::BINARY_MOP_ROWS,
    hints::COMPRESSED_MOP_ROWS,
];
