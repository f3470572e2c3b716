//! rvrun as a library: turn RISC-V machine code into IR, or run it inside your own program.
//!
//! [`lift`] and [`optimize`] give the IR, which prints as text and can be walked through [`ir`]:
//!
//! ```
//! let code = rvrun::assemble("addi a0, a0, 1; addi a0, a0, 1; ret", 0x1000)?;
//! let mut function = rvrun::lift(&code, 0x1000, &rvrun::Isa::default())?;
//! assert_eq!(function.to_string().matches("st_i64").count(), 2);
//! rvrun::optimize(&mut function, rvrun::PassSet::ALL);
//! assert_eq!(function.to_string().matches("st_i64").count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Routine`] runs code on the registers that you give it, and on your own memory:
//!
//! ```
//! let code = rvrun::assemble("ld t0, 0(a0); add t0, t0, a1; sd t0, 0(a0); ret", 0)?;
//! let mut routine = rvrun::Routine::new(&code, rvrun::Options::default())?;
//! let mut number = 40_u64;
//! // SAFETY: the code touches only `number`.
//! let stop = unsafe { routine.call(&[&raw mut number as u64, 2]) };
//! assert_eq!((stop, number), (rvrun::Stop::Returned, 42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To run a whole Linux program, start the `rvrun` command: a guest takes over its process.

#![warn(missing_docs)]

mod routine;
mod translate;

pub use routine::{Options, Routine, Stop};
pub use rvrun_frontend::table::{AssembleError, assemble, disassemble};
pub use rvrun_frontend::{Cpu, Features, Isa, IsaError};
pub use rvrun_ir as ir;
pub use rvrun_opt::PassSet;
pub use rvrun_runtime::engine::Strategy as Engine;
pub use translate::{lift, optimize};

/// Why code could not be lifted or made ready to run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The code is empty or cut short, or its address is odd.
    #[error("the code does not start with a whole instruction at an even address")]
    NoInstruction,
    /// The host refused memory for the code or its stack.
    #[error("cannot map memory: {0}")]
    Memory(#[from] std::io::Error),
    /// The engine could not start.
    #[error(transparent)]
    Engine(#[from] rvrun_runtime::engine::Error),
}
