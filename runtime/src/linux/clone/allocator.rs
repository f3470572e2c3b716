//! The C library's allocator, behind a gate that a fork can close.
//!
//! The library's own `fork` takes the allocator's locks, but cannot pass a guest's flags. A bare
//! `clone` could leave its child a lock that some other thread held, so it first waits until no
//! thread is inside. The gate costs nothing until the guest has a second thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::yield_now;

const CLOSED: usize = 1 << 63;

static IS_NEEDED: AtomicBool = AtomicBool::new(false);
/// How many threads are inside, and whether the gate is closed.
static GATE: AtomicUsize = AtomicUsize::new(0);

/// A program that calls `linux::run` should make this its global allocator.
pub struct Allocator;

/// Call this before there is a second guest thread. It says whether this is the first time.
pub fn start_counting() -> bool {
    !IS_NEEDED.swap(true, Relaxed)
}

/// Runs `action`, which may take the C library's locks but must not allocate through Rust.
#[inline]
pub fn inside<T>(action: impl FnOnce() -> T) -> T {
    if !IS_NEEDED.load(Relaxed) {
        return action();
    }
    while GATE.fetch_update(Acquire, Relaxed, |gate| (gate & CLOSED == 0).then_some(gate + 1)).is_err() {
        yield_now();
    }
    let result = action();
    GATE.fetch_sub(1, Release);
    result
}

/// Runs `action`, which must not allocate, while no thread is inside. Only one thread at a time may call this.
pub fn while_empty<T>(action: impl FnOnce() -> T) -> T {
    GATE.fetch_or(CLOSED, Acquire);
    while GATE.load(Acquire) != CLOSED {
        yield_now();
    }
    let result = action();
    GATE.store(0, Release);
    result
}

// SAFETY: each method passes its caller's promises on to the system's allocator.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        inside(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        inside(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        inside(|| unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        inside(|| unsafe { System.dealloc(block, layout) })
    }
}
