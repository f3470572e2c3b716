//! New threads and processes.
//!
//! The host's `clone` does the work, with the guest's flags. What differs is how rvrun's own code
//! gets a stack and thread-local storage in the child: a copy of memory has them already (`fork`),
//! a thread gets them from the C library (`thread`), and any other child in the same memory
//! borrows them from a thread that waits for it (`shared`).

mod fork;
mod request;
mod shared;
mod stack;
mod thread;

use syscalls::Errno;

use self::request::Request;
pub use self::stack::{HostStack, StackPool};
use super::Result;
use super::calls::Call;
use super::host::{self, Sysno};
use super::task::Errand;

pub fn clone(call: &mut Call) -> Result {
    create(call, Request::from_registers(call.args))
}

pub fn clone3(call: &mut Call) -> Result {
    create(call, Request::from_memory(call.args[0], call.args[1])?)
}

fn create(call: &mut Call, request: Request) -> Result {
    call.task.signals.suspend()?;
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
    call.task.process.exit(call.args[0])
}

/// Forwards a call that changes the caller's rights, which no thread of rvrun's may outlast.
pub fn changing_rights(call: &mut Call) -> Result {
    call.task.process.without_own_threads(|| call.forward())
}

/// Forwards `unshare` or `setns`, which may insist that the process has one thread.
pub fn changing_namespaces(call: &mut Call) -> Result {
    let is_alone = super::lock(&call.task.process.threads).len() == 1;
    call.task.process.without_own_threads(|| {
        // A joined thread stays in the group for a moment. Unsharing CLONE_THREAD only tests for that.
        for _ in (0..1000).take_while(|_| is_alone) {
            // SAFETY: the call touches no memory.
            if unsafe { host::call(Sysno::unshare, [libc::CLONE_THREAD as u64]) } != Err(Errno::EINVAL) {
                break;
            }
            std::thread::sleep(std::time::Duration::from_micros(50));
        }
        call.forward()
    })
}
