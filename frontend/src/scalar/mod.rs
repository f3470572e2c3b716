//! The scalar instructions, one file for each family.

mod atomic;
mod base;
mod bitmanip;
mod compressed;
mod csr;
mod float;
mod multiply;

pub(crate) use csr::CSRS;
pub use csr::TIME_FREQUENCY;

use crate::table::Row;

pub(crate) static ROWS: &[&[Row]] = &[
    compressed::ROWS,
    base::ROWS,
    multiply::ROWS,
    bitmanip::ROWS,
    atomic::ROWS,
    atomic::WORD_ROWS,
    atomic::DOUBLEWORD_ROWS,
    csr::ROWS,
    float::ROWS,
    float::SINGLE_ROWS,
    float::DOUBLE_ROWS,
];
