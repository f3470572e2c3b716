//! The x86-64 side of rvrun: two compilers from IR to [`Code`], and the means to run it.
//!
//! Code from the [`Baseline`] and from [`Cranelift`] shares one convention:
//! - `r15` points into the running [`Thread`], and every other register is free;
//! - guest registers are in `env` whenever code is entered or left;
//! - a guest call is a host `call`, and a guest return is a host `ret` with the guest's address in
//!   `rax`. A caller that expected another address returns in turn, and the bottom frame looks the
//!   address up. So dropping all host frames is always right.

mod arena;
mod baseline;
mod code;
mod cranelift;
mod encoding;
pub mod mxcsr;
mod reservation;
mod standalone;
mod stubs;
mod thread;

pub use arena::{Arena, HostCode, LinkSite, Site, Slot};
pub use baseline::Baseline;
pub use code::{Code, CompileError, Tier};
pub use cranelift::Cranelift;
pub use standalone::Standalone;
pub use thread::{Doorbell, JumpCache, Left, Runtime, Thread, fault_exit};
