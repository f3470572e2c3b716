//! The RISC-V side of rvrun: guest state, the instruction table and lifting to IR.

mod cpu;
mod isa;
pub mod memory;

pub use cpu::{Cpu, MAX_VLEN, Mode};
pub use isa::{Features, Isa};
pub use rvrun_ir::Header;
