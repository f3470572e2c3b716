//! Finds out whether an `execve` will succeed, for what can be done only before one that does.

use std::ffi::CStr;

use syscalls::Errno;

use crate::linux::host::{self, Sysno};
use crate::linux::signals;

/// Tries `execute`, which must not allocate, in a traced process that is killed before the new
/// program's first instruction. The answer is yes if there can be no trial.
pub fn succeeds(execute: impl FnOnce() -> Errno) -> bool {
    let traced = || {
        signals::block_all_but(libc::SIGTRAP);
        // SAFETY: the call touches no memory.
        unsafe { host::call(Sysno::ptrace, [libc::PTRACE_TRACEME.into()]) }.map(|_| execute()).is_err()
    };
    // A child that executes a program sends SIGCHLD, so a second one stands between it and the guest.
    !may_fork() || ask_child(|| ask_child(traced))
}

/// The first child in a new pid namespace would take the namespace with it.
fn may_fork() -> bool {
    let namespace = |path: &CStr| host::status(libc::AT_FDCWD, path, 0).map(|file| file.st_ino);
    namespace(c"/proc/thread-self/ns/pid")
        .is_ok_and(|own| namespace(c"/proc/thread-self/ns/pid_for_children") == Ok(own))
}

/// Whether a child gives any other outcome than a false `answer`.
fn ask_child(answer: impl FnOnce() -> bool) -> bool {
    const NO: i32 = 1;
    // SAFETY: the child has memory of its own and takes no lock, and `wait4` writes only `status`.
    unsafe {
        let Ok(child) = host::call(Sysno::clone, [0]) else { return true };
        if child == 0 {
            signals::block_all_but(libc::SIGKILL);
            libc::_exit(if answer() { 0 } else { NO });
        }
        let mut status = 0;
        loop {
            match host::call(Sysno::wait4, [child, host::output(&mut status), libc::__WALL as u64]) {
                Err(Errno::EINTR) => {}
                Ok(_) if libc::WIFSTOPPED(status) => _ = host::call(Sysno::kill, [child, libc::SIGKILL as u64]),
                _ => return status != libc::W_EXITCODE(NO, 0),
            }
        }
    }
}
