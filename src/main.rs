//! The `rvrun` command.

// Rust's own start-up would change SIGPIPE, the signal stack and closed descriptors, all of which the guest inherits.
#![cfg_attr(not(test), no_main)]

mod options;

// With the unwinder linked in, the host's loader has one library fewer to map at every start.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

#[global_allocator]
static ALLOCATOR: rvrun_runtime::linux::Allocator = rvrun_runtime::linux::Allocator;

use options::Request;
use std::error::Error;
use std::ffi::{c_char, c_int};
use std::io::{self, Write};

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main(_: c_int, _: *const *const c_char) -> c_int {
    match run() {
        Ok(()) => 0,
        Err(error) => {
            _ = writeln!(io::stderr(), "rvrun: {error}");
            1
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    match options::parse(lexopt::Parser::from_env())? {
        Request::Print(text) => Ok(io::stdout().write_all(text.as_bytes())?),
        Request::Run(run) => match rvrun_runtime::linux::run(run.launch, run.config)? {},
    }
}
