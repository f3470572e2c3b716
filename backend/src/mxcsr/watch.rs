//! Spares code that keeps reading the flags from reading the host's register.
//!
//! Compilers save and restore the flags around `sqrt`, `floor`, `isfinite` and the like, and they all but
//! never change. So after many reads, a thread unmasks the exceptions whose flags are clear. While none
//! traps, `FloatState` has all the flags. A trap masks them again, and its instruction runs once more.
//!
//! A trap is a SIGFPE, so this needs a handler that calls `end`, and a thread that does not block it.

use super::COUNTED;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};

/// How many slow reads pay for starting and ending a watch, and how many for a trap.
pub(super) const READS_PER_START: i32 = 64;
const READS_PER_TRAP: i32 = 8192;

/// From a flag of the host's to the bit that masks its exception.
pub(super) const TO_MASK: u32 = 7;

/// Only its thread and that thread's signal handler use one.
#[repr(C)]
pub(crate) struct Watch {
    /// Zero, or the top bit together with the mode and the flags that the watch began with.
    pub(super) state: AtomicU8,
    pub(super) is_unblocked: AtomicBool,
    pub(super) reads_left: AtomicI32,
}

thread_local! {
    static OWN: Watch = const {
        Watch { state: AtomicU8::new(0), is_unblocked: AtomicBool::new(false), reads_left: AtomicI32::new(READS_PER_START) }
    };
}

pub(super) static IS_CAUGHT: AtomicBool = AtomicBool::new(false);

/// It lasts as long as the calling thread.
pub(crate) fn own() -> *const Watch {
    OWN.with(std::ptr::from_ref)
}

/// Before the register is loaded with all masks.
pub(super) fn forget() {
    OWN.with(|watch| watch.state.store(0, Relaxed));
}

/// Says whether the handler of SIGFPE calls `end`. A watch that has begun lasts until its thread leaves translated code.
pub fn set_caught(is_caught: bool) {
    IS_CAUGHT.store(is_caught, SeqCst);
}

/// Says whether the calling thread lets SIGFPE through. A handler that blocks it must also call `end`.
pub fn set_unblocked(is_unblocked: bool) {
    OWN.with(|watch| watch.is_unblocked.store(is_unblocked, Relaxed));
}

/// For a signal handler: ends the watch in the `register` that it will return to. Says whether there was one.
pub fn end(register: &mut u32) -> bool {
    let unmasked = !*register >> TO_MASK & COUNTED;
    // An exact tiny result traps too, so only the second run may raise the flag.
    *register = *register & !unmasked | unmasked << TO_MASK;
    forget();
    if unmasked != 0 {
        OWN.with(|watch| watch.reads_left.store(READS_PER_TRAP, Relaxed));
    }
    unmasked != 0
}
