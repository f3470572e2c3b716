//! The x86-64 side of rvrun: two compilers from IR to [`Code`], and the means to run it.
//!
//! Code from the [`Baseline`] and from [`Cranelift`] keeps one convention, which `convention` describes.

#![expect(clippy::useless_conversion, reason = "dynasm converts every register number")]

#[macro_use]
mod assembler;

mod arena;
mod baseline;
mod bundle;
mod code;
mod convention;
mod cranelift;
mod encoding;
mod held;
pub mod mxcsr;
mod operand;
mod reservation;
mod standalone;
mod stubs;
mod thread;

pub use arena::{Arena, BundleId, Bundled, Counters, HostCode, LinkSite, Site, Slot, Trampoline};
pub use baseline::Baseline;
pub use bundle::{Bundle, BundleBuilder};
pub use code::{Code, CompileError, Tier};
pub use cranelift::Cranelift;
pub use held::Held;
pub use standalone::Standalone;
pub use thread::{Doorbell, Entrance, JumpCache, Left, Runtime, Thread, fault_exit};
