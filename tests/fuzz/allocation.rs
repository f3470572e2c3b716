//! Measures how much memory a piece of code holds at once.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

#[global_allocator]
static COUNTING: Counting = Counting;

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        PEAK.set(PEAK.get().max(HELD.get()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Runs `action`, which may hold `limit` bytes at most.
pub fn within<T>(limit: usize, action: impl FnOnce() -> T) -> T {
    HELD.set(0);
    PEAK.set(0);
    let outcome = action();
    assert!(PEAK.get() as usize <= limit, "{} bytes were held, and {limit} allowed", PEAK.get());
    outcome
}

#[test]
#[should_panic = "2000 bytes were held"]
fn too_much_is_noticed() {
    within(1999, || drop(std::hint::black_box(vec![1_u8; 2000])));
}
