//! A riscv64 Linux process, served by the host's kernel.
//!
//! A guest process is a host process, a guest thread a host thread, and guest addresses,
//! descriptors, ids and signal numbers are the host's. So most system calls go to the host as they
//! are, and this layer holds only what must differ:
//!
//! - `loader` and `exec` start programs; `memory` keeps the guest's mappings apart from rvrun's.
//! - `calls` has the table of system calls; `paths` applies `-L` to their arguments, and `tags` pointer masking.
//! - `task` runs one thread; `clone` makes more; `signals` interrupts them; `halt` makes them safe to kill,
//!   or for `ptrace` to stop.
//! - `machine` and `procfs` are what the guest sees of its processor and of itself.
//! - `report` is what the user sees of the guest's calls and faults; `gdb` serves a debugger.

mod calls;
mod clone;
mod error;
mod exec;
mod gdb;
mod guest;
mod halt;
mod host;
pub mod invocation;
mod limits;
mod loader;
mod machine;
mod memory;
mod paths;
mod process;
mod procfs;
mod ptrace;
mod report;
mod signals;
mod start;
mod tags;
mod task;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::lock;

pub use clone::Allocator;
pub use error::Error;
pub use exec::HANDOVER_OPTION;
pub use start::run;

/// A program to run, and the surroundings to run it in.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    /// The guest's arguments, starting with the name that it sees as its own.
    pub argv: Vec<OsString>,
    /// The guest's environment, as `NAME=value` entries.
    pub environment: Vec<OsString>,
    /// A tree in which the guest's absolute paths are looked up first.
    pub root: Option<PathBuf>,
    /// The kernel release that `uname` gives instead of the host's, of at most 64 bytes.
    pub release: Option<OsString>,
    /// Replaces the soft limit on the stack.
    pub stack_size: Option<u64>,
    /// Makes the randomness that rvrun itself supplies repeatable.
    pub seed: Option<u64>,
    /// Report a fatal fault even if standard error is not a terminal.
    pub always_reports_faults: bool,
    /// Options that rvrun repeats to itself when the guest executes a riscv64 program.
    pub own_options: Vec<OsString>,
    /// The value of [`HANDOVER_OPTION`], which rvrun passes to itself at a guest's `execve`.
    pub handover: Option<OsString>,
}

/// What a system call, or a step of one, gives.
type Result<T = u64> = std::result::Result<T, syscalls::Errno>;
