//! Processes that share their parent's memory, as `vfork` makes.
//!
//! Such a child runs rvrun's code with the thread-local storage of the thread that made it, so that
//! thread must sleep until the child executes a program or ends. With CLONE_VFORK the caller does
//! anyway. Without, a thread is started just to lend itself.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use rvrun_frontend::Cpu;
use syscalls::Errno;

use super::request::{CLONE_CLEAR_SIGHAND, Request, flags};
use super::thread;
use crate::engine::Hart;
use crate::linux::calls::Call;
use crate::linux::halt::Brake;
use crate::linux::process::Process;
use crate::linux::task::Task;
use crate::linux::{Result, lock};

pub fn create(call: &mut Call, mut request: Request) -> Result {
    let (parent, waits) = (&call.task.process, request.has(libc::CLONE_VFORK));
    if !waits || request.has(libc::CLONE_SIGHAND) {
        lock(&parent.actions).defer_deaths();
    }
    let actions = match request.has(libc::CLONE_SIGHAND) {
        true => Arc::clone(&parent.actions),
        false => Arc::new(Mutex::new(lock(&parent.actions).clone())),
    };
    let process = Process::new(Arc::clone(&parent.program), *lock(&parent.limits), actions, true);
    let task = Task::new(process, call.task.signals.for_child(waits), call.task.vector_control);
    let mut cpu = call.cpu.clone();
    request.set_up(&mut cpu);
    if waits {
        return lend_thread(&call.task.brake, task, cpu, &request, &|| ());
    }
    let brake = Brake::new(parent);
    parent.program.engine.share_memory(rvrun_opt::Memory::Shared);
    thread::spawn(&parent.program, Arc::clone(&brake), move |reply| {
        // The child answers for the sleeping thread. In a new pid namespace it has another id.
        let id_for_parent = AtomicU32::new(0);
        if !request.has(libc::CLONE_PARENT_SETTID | libc::CLONE_PIDFD) {
            request.arguments.flags |= flags(libc::CLONE_PARENT_SETTID);
            request.arguments.parent_tid = id_for_parent.as_ptr() as u64;
        }
        request.arguments.flags |= flags(libc::CLONE_VFORK);
        let started = || {
            let id = Some(id_for_parent.load(Ordering::Relaxed)).filter(|&id| id != 0);
            let _ = reply.try_send(Ok(id.unwrap_or_else(std::process::id).into()));
        };
        let _ = reply.try_send(lend_thread(&brake, task, cpu, &request, &started));
    })
}

/// Runs the child, and frees all that it had once it has left this memory.
fn lend_thread(lender: &Brake, mut task: Task, cpu: Cpu, request: &Request, started: &dyn Fn()) -> Result {
    let program = Arc::clone(&task.process.program);
    let mut hart = Hart::new(&program.engine, cpu).map_err(|_| Errno::ENOMEM)?;
    let stack = lock(&program.stacks).take()?;
    let mut child = || {
        task.enlist(&mut hart);
        if request.arguments.flags & CLONE_CLEAR_SIGHAND != 0 {
            lock(&task.process.actions).clear_handlers();
        }
        // If it died while it held one of rvrun's locks, its parent would hang.
        lock(&task.process.actions).defer_deaths();
        started();
        task.run_to_exit(&mut hart)
    };
    // SAFETY: the child does not return, and CLONE_VFORK keeps this thread asleep meanwhile.
    let outcome = lender.rest(|| unsafe { request.send(Some((&stack, &mut child))) });
    task.signals.detach();
    lock(&program.stacks).give_back(stack);
    outcome
}
