//! The micro-op IR of rvrun: typed SSA with block parameters, and TCG's names for its ops.
//!
//! Guest registers are not part of the IR. They are bytes of `env`, a block of state that starts
//! with a [`Header`], and code reaches them by plain loads and stores. [`Op`] is the table of ops,
//! and [`eval`] says what each one means.

mod attr;
mod builder;
mod cfg;
mod env;
#[cfg(feature = "eval")]
pub mod eval;
#[cfg(feature = "eval")]
pub mod float;
mod function;
mod inst;
mod loops;
mod op;
pub mod text;
mod types;
mod verify;
mod wide;
pub mod words;

pub use attr::{Cond, FloatCond, IntKind, Link, MemOp, Rounding, Trap};
pub use builder::{Builder, Operand};
pub use cfg::Cfg;
pub use env::{EnvRanges, FloatState, Header, Helper, HelperCall, HelperFn};
pub use function::{Block, BlockData, Edge, Function, Value};
pub use inst::{EnvAccess, Inst};
pub use loops::{Loop, Loops};
pub use op::{AttrKind, Effects, ImmKind, Op, OpInfo, Slot};
pub use types::{Form, Type};
pub use verify::{VerifyError, verify};
