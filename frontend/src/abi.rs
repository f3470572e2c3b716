//! The integer registers that the calling convention names, as indices of [`Cpu::x`](crate::Cpu::x).

pub const RA: usize = 1;
pub const SP: usize = 2;
pub const TP: usize = 4;
pub const A0: usize = 10;
pub const A7: usize = 17;
