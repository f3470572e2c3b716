//! New threads and processes.
//!
//! The host's `clone` does the work, with the guest's flags. What differs is how rvrun's own code
//! gets a stack and thread-local storage in the child: a copy of memory has them already (`fork`),
//! a thread gets them from the C library (`thread`), and any other child in the same memory
//! borrows them from a thread that waits for it (`shared`).

mod allocator;
mod fork;
mod request;
mod shared;
mod stack;
mod thread;

pub use self::allocator::Allocator;
use self::request::Request;
pub use self::stack::{HostStack, StackPool};
use super::calls::Call;
use super::task::Errand;
use super::{Result, tags};

pub fn clone(call: &mut Call) -> Result {
    create(call, Request::from_registers(call.args))
}

pub fn clone3(call: &mut Call) -> Result {
    create(call, Request::from_memory(call.args[0], call.args[1])?)
}

fn create(call: &mut Call, request: Request) -> Result {
    call.task.signals.suspend()?;
    if request.has(libc::CLONE_VM) {
        tags::set_locked(true);
    }
    let outcome = match (request.has(libc::CLONE_THREAD), request.has(libc::CLONE_VM)) {
        (true, _) => thread::create(call, request),
        (false, true) => shared::create(call, request),
        (false, false) => fork::create(call, request),
    };
    call.task.signals.resume();
    outcome
}

pub fn exit(call: &mut Call) -> Result {
    // A signal caught from here on would be lost to the other threads.
    call.task.signals.suspend()?;
    call.task.errand = Some(Errand::Exit(call.args[0]));
    Ok(0)
}

pub fn exit_group(call: &mut Call) -> Result {
    call.task.exit_process(call.args[0])
}

/// Forwards a call that changes the caller's rights, which no thread of rvrun's may outlast, or its
/// namespaces, for which it may have to be the only thread.
pub fn changing_rights(call: &mut Call) -> Result {
    call.task.process.without_own_threads(|| call.forward_busy())
}
