//! The guest's signal actions, and the host's that stand for them.

use libc::{SA_NOCLDSTOP, SA_NOCLDWAIT, SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_RESTART, SA_SIGINFO};
use object::pod::Pod;
use rvrun_backend::mxcsr::watch;

use super::{FAULTS, SET_SIZE, Set, UNBLOCKABLE, bit, block_all_but, inbox};
use crate::linux::Result;
use crate::linux::host::{self, Sysno};

pub const DEFAULT: u64 = 0;
pub const IGNORE: u64 = 1;

const SA_EXPOSE_TAGBITS: i32 = 0x800;
const SA_RESTORER: u64 = 0x0400_0000;

/// The flags that Linux keeps.
const KNOWN_FLAGS: i32 =
    SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND | SA_EXPOSE_TAGBITS;

/// The flags that the host acts on for the guest.
const HOST_FLAGS: i32 = SA_NOCLDSTOP | SA_NOCLDWAIT | SA_RESTART;

/// riscv64's `struct sigaction`, which has no restorer.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    flags: u64,
    pub mask: Set,
}

// SAFETY: the fields are integers, with no gap between them.
unsafe impl Pod for Action {}

impl Action {
    pub fn has(&self, flag: i32) -> bool {
        self.flags as i32 & flag != 0
    }

    pub fn is_handler(&self) -> bool {
        self.handler > IGNORE
    }

    /// What is left of an action in a new program.
    fn cleared(handler: u64) -> Self {
        Self { handler: if handler == IGNORE { IGNORE } else { DEFAULT }, ..Self::default() }
    }

    /// x86-64's `struct sigaction` for this one. rvrun itself takes the default action of `deferred`.
    fn for_host(&self, signal: i32, deferred: Set) -> [u64; 4] {
        let mut flags = self.flags & HOST_FLAGS as u64;
        if !self.is_handler() {
            if bit(signal) & (FAULTS | if self.handler == DEFAULT { deferred } else { 0 }) == 0 {
                return [self.handler, flags, 0, 0];
            }
            flags |= SA_RESTART as u64;
        }
        let (handler, restorer) = (inbox::on_signal as *const (), inbox::rvrun_handler_return as *const ());
        [handler as u64, flags | SA_SIGINFO as u64 | SA_RESTORER, restorer as u64, !0]
    }
}

/// A process's actions. One that the guest has not touched is still the host's.
#[derive(Clone)]
pub struct Actions {
    known: [Option<Action>; 64],
    /// Fatal signals that rvrun catches, so as to die at a safe point.
    deferred: Set,
}

impl Actions {
    pub fn inherit() -> Self {
        let mut actions = Self { known: [None; 64], deferred: FAULTS };
        let can_watch = !is_immune() && actions.get(libc::SIGFPE).handler == DEFAULT;
        actions.deferred |= if can_watch { bit(libc::SIGFPE) } else { 0 };
        actions.catch_faults();
        watch::set_caught(can_watch);
        actions
    }

    /// Installs rvrun's handler for faults and traps.
    pub fn catch_faults(&mut self) {
        let traps = self.defers(libc::SIGFPE).then_some(libc::SIGFPE);
        for signal in [libc::SIGSEGV, libc::SIGBUS].into_iter().chain(traps) {
            let known = &mut self.known[signal as usize - 1];
            let old = exchange_host(signal, Some(known.unwrap_or_default().for_host(signal, self.deferred)));
            known.get_or_insert(Action::cleared(old.unwrap_or(DEFAULT)));
        }
    }

    /// Catches the signals that would end the process, so that it dies between two guest instructions:
    /// with no lock of rvrun's held, and after telling the debugger and writing its reports.
    pub fn defer_deaths(&mut self) {
        use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
        if is_immune() {
            return;
        }
        let others = [SIGKILL, SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH];
        for signal in (1..=64).filter(|signal| !others.contains(signal)) {
            self.deferred |= bit(signal);
            let action = self.get(signal);
            if action.handler == DEFAULT {
                let _ = self.set(signal, action);
            }
        }
    }

    /// The signals that the guest ignores and those that it catches. The host also has rvrun's own as caught.
    pub fn ignored_and_caught(&mut self) -> [Set; 2] {
        let mut those = |has: fn(&Action) -> bool| (1..=64).filter(|&signal| has(&self.get(signal))).map(bit).sum();
        [those(|action| action.handler == IGNORE), those(Action::is_handler)]
    }

    /// Whether it falls to rvrun to end the process when `signal` has its default action.
    pub(super) fn defers(&self, signal: i32) -> bool {
        self.deferred & bit(signal) != 0
    }

    /// Lets the next program inherit an ignored SIGSEGV or SIGBUS. `catch_faults` undoes it.
    pub fn expose_ignored_faults(&mut self) {
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            if self.get(signal).handler == IGNORE {
                let _ = exchange_host(signal, Some([IGNORE, 0, 0, 0]));
            }
        }
    }

    /// Follows the host, which has dropped the handlers for CLONE_CLEAR_SIGHAND.
    pub fn clear_handlers(&mut self) {
        self.known.iter_mut().flatten().for_each(|action| *action = Action::cleared(action.handler));
        self.catch_faults();
    }

    pub(super) fn get(&mut self, signal: i32) -> Action {
        *self.known[signal as usize - 1]
            .get_or_insert_with(|| Action::cleared(exchange_host(signal, None).unwrap_or(DEFAULT)))
    }

    /// Returns the old action.
    pub(super) fn set(&mut self, signal: i32, new: Action) -> Result<Action> {
        let new = Action {
            handler: new.handler,
            flags: new.flags & KNOWN_FLAGS as u32 as u64,
            mask: new.mask & !UNBLOCKABLE,
        };
        let inherited = exchange_host(signal, Some(new.for_host(signal, self.deferred)))?;
        Ok(self.known[signal as usize - 1].replace(new).unwrap_or(Action::cleared(inherited)))
    }
}

/// The first process of a pid namespace is immune to default actions.
pub(super) fn is_immune() -> bool {
    host::process_id() == 1
}

/// Returns the old handler.
fn exchange_host(signal: i32, new: Option<[u64; 4]>) -> Result {
    let mut old = [0u64; 4];
    let new = new.as_ref().map_or(0, host::input);
    // SAFETY: the only handler ever installed is `on_signal`, with its restorer.
    unsafe { host::call(Sysno::rt_sigaction, [signal as u64, new, host::output(&mut old), SET_SIZE])? };
    Ok(old[0])
}

/// Ends the process by a signal whose default action does that.
pub fn die(signal: i32) -> ! {
    let _ = exchange_host(signal, Some([DEFAULT, 0, 0, 0]));
    block_all_but(signal);
    // SAFETY: nothing runs afterwards. The exit is for the first process of a pid namespace, which
    // survives a signal that it sends itself.
    unsafe {
        let _ = host::call(Sysno::tgkill, [host::process_id() as u64, host::thread_id() as u64, signal as u64]);
        libc::_exit(128 + signal)
    }
}
