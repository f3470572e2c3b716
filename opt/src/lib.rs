//! The optimizer of rvrun. It works on the IR alone, and knows nothing of the guest or the host.
//!
//! The frontend reads and writes every guest register through `env`. [`passes`] holds what turns
//! that into values in SSA form, and [`LocationMap`] is the structure that they share.

mod address;
mod choices;
mod locations;
mod next_use;
mod passes;
mod patterns;
mod pipeline;
mod report;
mod shape;
mod substitution;
mod widths;

pub use choices::ChoiceError;
pub use locations::{Location, LocationMap};
pub use passes::liveness::last_uses;
pub use patterns::{PatternError, Patterns};
pub use pipeline::{Assumptions, Faults, Memory, PASSES, Pass, PassError, PassSet, Pipeline};
pub use report::{Counts, Effect, Report};
