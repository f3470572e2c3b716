//! The optimizer of rvrun. It works on the IR alone, and knows nothing of the guest or the host.
//!
//! The frontend reads and writes every guest register through `env`. [`passes`] holds what turns
//! that into values in SSA form, and [`LocationMap`] is the structure that they share.

mod locations;
mod next_use;
mod passes;
mod pipeline;
mod shape;
mod substitution;

pub use locations::{Location, LocationMap};
pub use passes::liveness::last_uses;
pub use pipeline::{Effect, Faults, PASSES, Pass, PassError, PassSet, optimize};
