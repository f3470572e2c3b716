//! The RISC-V side of rvrun: guest state, the instruction table and lifting to IR.
//!
//! An instruction is one row of the [`table`], which gives the decoder, the disassembler, the
//! assembler and the tests' generator. The rows and their lifters are in `scalar` and `vector`,
//! and [`lift`] strings them together into blocks and regions.

#[macro_use]
pub mod table;

pub mod abi;
mod cpu;
mod crypto;
pub mod entropy;
mod isa;
pub mod lift;
pub mod memory;
mod scalar;
mod vector;

pub use cpu::{Cpu, MAX_VLEN, Mode, PointerMasking};
pub use isa::{CACHE_BLOCK_BYTES, EXTENSIONS, Extension, Features, Isa, IsaError};
pub use rvrun_ir::Header;
pub use rvrun_ir::text::no_such;
pub use scalar::TIME_FREQUENCY;
pub use vector::footprint as vector_footprint;
pub use vector::redo_access as redo_vector_access;
