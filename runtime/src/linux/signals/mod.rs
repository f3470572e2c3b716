//! Signals.
//!
//! The host's kernel does the queueing, the routing to threads and the default actions: a thread's
//! host mask is its guest mask, and a signal that the guest does not handle has the same action on
//! the host. One that it handles reaches rvrun's handler (`inbox`), which keeps it, blocks the rest
//! and interrupts the thread. At the next guest instruction boundary `delivery` builds Linux's
//! `frame` and unblocks what the guest's handler allows.
//!
//! SIGSEGV and SIGBUS are the exception. rvrun needs them for faults, so the host never blocks or
//! ignores them, and this layer does that for the guest. SIGFPE serves rvrun's `watch` of the
//! floating-point flags, but only while the guest neither blocks nor ignores it.

mod actions;
mod alternate_stack;
pub mod calls;
mod delivery;
mod frame;
mod inbox;

use object::pod::Pod;
use rvrun_backend::mxcsr::watch;
use smallvec::SmallVec;
use syscalls::Errno;

pub use self::actions::Actions;
use self::alternate_stack::AlternateStack;
pub use self::delivery::deliver;
pub use self::frame::largest_frame;
use self::inbox::Inbox;
use super::Result;
use super::host::{self, Sysno};
use crate::engine::Interrupter;

/// A call's outcome when it must be made again after a signal's delivery. No guest sees it.
pub const RESTART: Errno = Errno::ERESTARTSYS;

/// A set of signals, with signal 1 in bit 0.
pub type Set = u64;

const SET_SIZE: u64 = size_of::<Set>() as u64;
const FAULTS: Set = bit(libc::SIGSEGV) | bit(libc::SIGBUS);
const UNBLOCKABLE: Set = bit(libc::SIGKILL) | bit(libc::SIGSTOP);

const fn bit(signal: i32) -> Set {
    1 << (signal - 1)
}

/// `siginfo_t`, which is the same on both machines.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Info {
    signal: i32,
    errno: i32,
    code: i32,
    padding: i32,
    fields: [u64; 14],
}

// SAFETY: the fields are integers, with no gap between them.
unsafe impl Pod for Info {}

impl Info {
    pub fn fault(signal: i32, code: i32, address: u64) -> Self {
        let mut info = Self { signal, code, ..Self::default() };
        info.fields[0] = address;
        info
    }

    pub fn signal(&self) -> i32 {
        self.signal
    }

    pub fn code(&self) -> i32 {
        self.code
    }

    /// What a fault is about.
    pub fn address(&self) -> u64 {
        self.fields[0]
    }

    /// What Linux sends when it cannot write or read a signal frame.
    fn bad_frame() -> Self {
        Self::fault(libc::SIGSEGV, libc::SI_KERNEL, 0)
    }
}

/// One thread's signal state.
pub struct Signals {
    inbox: Box<Inbox>,
    mask: Set,
    /// The mask of a call such as `ppoll`, while the signal that ended the call awaits delivery.
    call_mask: Option<Set>,
    /// A SIGSEGV or SIGBUS that was sent while the guest blocks it.
    held: SmallVec<[Info; 2]>,
    alternate_stack: AlternateStack,
    /// Linux leaves the vector state out of frames until a thread has used it.
    has_used_vectors: bool,
}

impl Signals {
    /// The state of a program's first thread.
    pub fn inherit() -> Self {
        Self::with_mask(change_host_mask(libc::SIG_UNBLOCK, FAULTS))
    }

    fn with_mask(mask: Set) -> Self {
        let (inbox, held, alternate_stack) = Default::default();
        Self { inbox, mask, call_mask: None, held, alternate_stack, has_used_vectors: false }
    }

    /// The state of a child that shares this thread's memory. Only one that this thread waits for
    /// can share its alternate stack too.
    pub fn for_child(&self, waits: bool) -> Self {
        let alternate_stack = if waits { self.alternate_stack } else { AlternateStack::default() };
        Self { alternate_stack, has_used_vectors: self.has_used_vectors, ..Self::with_mask(self.mask) }
    }

    /// Drops what was pending for the parent, in the child of a fork.
    pub fn forget_pending(&mut self) {
        self.held.clear();
        while self.inbox.take().is_some() {}
    }

    /// Starts to receive the calling thread's signals.
    pub fn attach(&mut self, interrupter: Interrupter) {
        self.inbox.attach(interrupter);
        self.resume();
    }

    /// Stops receiving them, after `suspend`.
    pub fn detach(&mut self) {
        Inbox::detach();
    }

    /// Blocks signals, so that a new task starts with none caught. Fails if one has just arrived.
    pub fn suspend(&mut self) -> Result<()> {
        self.set_host_mask(!FAULTS)
    }

    /// Undoes `suspend`, and takes the thread back from a child that borrowed it.
    pub fn resume(&mut self) {
        self.inbox.reattach();
        // If a signal has arrived, its delivery sets the mask.
        let _ = self.set_host_mask(self.mask & !FAULTS);
    }

    /// Whether a signal has been caught and awaits delivery.
    pub fn has_arrival(&self) -> bool {
        self.inbox.has_arrival()
    }

    /// Makes a call for the guest. It gives `RESTART`, rather than start or block again, once a
    /// signal has arrived.
    ///
    /// # Safety
    /// As for `host::call`.
    pub unsafe fn interruptible(&self, number: Sysno, arguments: &[u64; 6]) -> Result {
        // SAFETY: the caller vouches for the call.
        unsafe { self.inbox.call(number, arguments) }
    }

    /// Runs `exec` with the host's mask made exactly the guest's, for the next program to inherit.
    pub fn with_true_mask(&mut self, exec: impl FnOnce(&Self) -> Errno) -> Errno {
        if self.mask & FAULTS == 0 {
            return exec(self);
        }
        let error = self.set_host_mask(self.mask).err().unwrap_or_else(|| exec(self));
        change_host_mask(libc::SIG_UNBLOCK, FAULTS);
        error
    }

    /// Sets the guest's mask, unless a signal has arrived that the old one let through.
    fn set_mask(&mut self, mask: Set) -> Result<()> {
        let mask = mask & !UNBLOCKABLE;
        if (mask ^ self.mask) & !FAULTS != 0 {
            self.set_host_mask(mask & !FAULTS)?;
        }
        self.mask = mask;
        self.release_held(mask);
        Ok(())
    }

    fn set_host_mask(&self, mask: Set) -> Result<()> {
        let arguments = host::pad([libc::SIG_SETMASK as u64, host::input(&mask), 0, SET_SIZE]);
        // A signal that comes after this takes it back.
        watch::set_unblocked(mask & bit(libc::SIGFPE) == 0);
        // SAFETY: the kernel only reads the mask.
        let outcome = unsafe { self.interruptible(Sysno::rt_sigprocmask, &arguments) };
        outcome.map(drop).inspect_err(|_| watch::set_unblocked(false))
    }

    /// Lets the held signals arrive that `mask` does not block.
    fn release_held(&mut self, mask: Set) {
        while let Some(info) = self.take_held(!mask) {
            send_to_self(&info);
        }
    }

    fn take_held(&mut self, wanted: Set) -> Option<Info> {
        let index = self.held.iter().position(|info| bit(info.signal) & wanted != 0)?;
        Some(self.held.remove(index))
    }
}

/// For a thread that will run no more guest code.
pub fn block_all_but(signal: i32) {
    change_host_mask(libc::SIG_SETMASK, !bit(signal));
}

/// Returns the old mask.
fn change_host_mask(how: i32, set: Set) -> Set {
    let mut old = 0;
    // SAFETY: the kernel reads `set` and writes `old`.
    let _ =
        unsafe { host::call(Sysno::rt_sigprocmask, [how as u64, host::input(&set), host::output(&mut old), SET_SIZE]) };
    old
}

/// Gives a signal back to the kernel, for this thread.
fn send_to_self(info: &Info) {
    let arguments = [host::process_id() as u64, host::thread_id() as u64, info.signal as u64, host::input(info)];
    // SAFETY: the kernel only reads `info`.
    unsafe { Inbox::call_regardless(Sysno::rt_tgsigqueueinfo, &host::pad(arguments)) };
}
