//! What rvrun tells its user about the process: system calls, mappings and faults.

mod fault;
mod names;
mod strace;

use rvrun_frontend::Cpu;
use rvrun_frontend::abi::A7;
use syscalls::riscv64::Sysno as Guest;

pub use self::fault::{fatal_fault, fault};
use super::process::Program;
use super::task::Task;
use super::{Result, calls, host, procfs};
use crate::debug::Traces;

/// The traces that need to see every system call.
pub const OF_CALLS: Traces = Traces::STRACE.union(Traces::PAGE).union(Traces::UNIMP);

/// Does what `calls::dispatch` does, and traces it.
#[cold]
pub fn system_call(task: &mut Task, cpu: &mut Cpu) -> Result {
    let (traces, number) = (task.process.program.engine.observer().traces(), cpu.x[A7]);
    let outcome =
        if traces.contains(Traces::STRACE) { strace::dispatch(task, cpu) } else { calls::dispatch(task, cpu) };
    let program = &task.process.program;
    if traces.contains(Traces::UNIMP) && calls::find(number).is_none() {
        write_line(program, &format!("unsupported system call {}", strace::name(number)));
    }
    let remaps = [Guest::mmap, Guest::munmap, Guest::mremap, Guest::mprotect, Guest::brk, Guest::shmat, Guest::shmdt];
    if outcome.is_ok() && remaps.iter().any(|call| call.id() as u64 == number) {
        mappings(program, &format!("after {}", strace::name(number)));
    }
    outcome
}

/// Traces the end of an `execve` that failed.
pub fn failed_exec(task: &Task, error: syscalls::Errno) {
    if task.process.program.engine.observer().traces().contains(Traces::STRACE) {
        write_line(&task.process.program, &format!("execve(...) = {}", strace::failure(error)));
    }
}

/// Traces a signal that is about to be delivered.
pub fn signal(task: &Task, signal: i32) {
    if task.process.program.engine.observer().traces().contains(Traces::STRACE) {
        write_line(&task.process.program, &format!("--- {} ---", names::signal(signal)));
    }
}

pub fn mappings(program: &Program, when: &str) {
    if program.engine.observer().traces().contains(Traces::PAGE) {
        let maps = String::from_utf8_lossy(&procfs::own_mappings(program)).into_owned();
        write_line(program, &format!("mappings {when}:\n{maps}"));
    }
}

fn write_line(program: &Program, line: &str) {
    program.engine.observer().write(&format!("{} {line}\n", host::thread_id()));
}
