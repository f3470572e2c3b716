//! The evaluator, which defines what each op means.
//!
//! [`compute`] gives the result of an op that touches no memory; constant folding and the
//! backends' slow paths call it. [`Evaluator`] runs whole functions.

pub mod aes;
mod compute;
mod run;

pub use compute::{compute, holds};
pub use run::{Evaluator, Exit, Fault, Machine};
