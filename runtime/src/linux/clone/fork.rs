//! Children with a copy of the parent's memory.

use syscalls::Errno;

use super::request::{CLONE_CLEAR_SIGHAND, Request};
use crate::linux::calls::Call;
use crate::linux::task::Task;
use crate::linux::{Result, host, lock, tags};

pub fn create(call: &mut Call, request: Request) -> Result {
    let child = fork(call.task, &request)?;
    if child == 0 {
        request.set_up(call.cpu);
        call.task.signals.forget_pending();
        tags::set_locked(false);
    }
    Ok(child)
}

/// Forks while holding every lock, so that the child finds none held by a thread that it lacks.
fn fork(task: &Task, request: &Request) -> Result {
    let (process, program) = (&task.process, &task.process.program);
    let mut threads = lock(&process.threads);
    let mut memory = lock(&program.memory);
    let _limits = lock(&process.limits);
    let mut actions = lock(&process.actions);
    let mut stacks = lock(&program.stacks);
    let mut brakes = lock(&program.brakes);
    let _stand_ins = lock(&program.stand_ins);
    let (paused, child) = match suits_the_library(request) {
        true => (program.engine.hold(), library_fork(request)?),
        false => {
            let paused = program.engine.pause();
            // The C library frees what a thread had as it ends, past the gate.
            stacks.wait_for_leavers();
            // SAFETY: the child has memory of its own, and rvrun's locks are held.
            (paused, super::allocator::while_empty(|| unsafe { request.send(None) })?)
        }
    };
    if child == 0 {
        paused.in_child();
        process.own_program();
        threads.clear();
        threads.insert(host::process_id());
        memory.stop_locking();
        stacks.after_fork();
        brakes.after_fork(&task.brake);
        if request.arguments.flags & CLONE_CLEAR_SIGHAND != 0 {
            actions.clear_handlers();
        }
    }
    Ok(child)
}

/// Only the C library's `fork` takes the allocator's locks too, so it serves whenever it can.
fn suits_the_library(request: &Request) -> bool {
    const IDS: i32 = libc::CLONE_CHILD_SETTID | libc::CLONE_CHILD_CLEARTID | libc::CLONE_PARENT_SETTID;
    request.has_only(IDS | libc::CLONE_SETTLS) && request.arguments.exit_signal == libc::SIGCHLD as u64
}

fn library_fork(request: &Request) -> Result {
    // SAFETY: the caller holds rvrun's locks.
    let child = Errno::result(unsafe { libc::fork() })?;
    match child {
        0 => request.register_child(host::process_id()),
        _ => request.tell_parent(child),
    }
    Ok(child as u64)
}
