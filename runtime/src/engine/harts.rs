//! The threads that run guest code, and how they are got out of it.
//!
//! When code goes stale a new epoch starts, and every thread's doorbell rings. A thread then drops
//! its host frames, whose return addresses may point into that code, and empties its jump cache.

use crate::lock;
use rvrun_backend::Doorbell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

/// Stands for the epoch of a thread that will run no translated code before it has checked its doorbell.
const IDLE: u64 = u64::MAX;

/// What other threads see of a hart. It has a cache line to itself.
#[repr(align(64))]
pub struct Presence {
    doorbell: Doorbell,
    is_interrupted: AtomicBool,
    running_since: AtomicU64,
}

impl Presence {
    /// Says that the thread is about to run the code of `epoch`. It must check the epoch, or poll, after this.
    pub fn enter(&self, epoch: u64) {
        self.running_since.store(epoch, SeqCst);
    }

    pub fn leave(&self) {
        self.running_since.store(IDLE, SeqCst);
    }

    pub fn take_interrupt(&self) -> bool {
        self.is_interrupted.load(SeqCst) && self.is_interrupted.swap(false, SeqCst)
    }
}

/// Makes a hart's `run` return `Stop::Interrupted` soon. It must not be used after its hart is dropped.
#[derive(Clone, Copy)]
pub struct Interrupter(NonNull<Presence>);

// SAFETY: it reaches only atomics.
unsafe impl Send for Interrupter {}

impl Interrupter {
    pub(super) fn new(presence: &Presence) -> Interrupter {
        Interrupter(presence.into())
    }

    /// This is safe in a signal handler.
    pub fn interrupt(self) {
        // SAFETY: the hart still exists, and owns both its presence and its thread.
        unsafe {
            self.0.as_ref().is_interrupted.store(true, SeqCst);
            self.0.as_ref().doorbell.ring();
        }
    }
}

#[derive(Default)]
pub struct Harts {
    epoch: AtomicU64,
    present: Mutex<Vec<Arc<Presence>>>,
}

pub struct Held<'a>(MutexGuard<'a, Vec<Arc<Presence>>>);

impl Held<'_> {
    /// For a forked child: the other threads are gone, and must not be waited for.
    pub fn mark_all_idle(&mut self) {
        self.0.iter().for_each(|presence| presence.leave());
    }
}

impl Harts {
    /// The thread of `doorbell` must exist until `remove`.
    pub fn add(&self, doorbell: Doorbell) -> Arc<Presence> {
        let presence = Arc::new(Presence { doorbell, is_interrupted: false.into(), running_since: IDLE.into() });
        lock(&self.present).push(Arc::clone(&presence));
        presence
    }

    pub fn remove(&self, presence: &Arc<Presence>) {
        presence.leave();
        lock(&self.present).retain(|other| !Arc::ptr_eq(other, presence));
    }

    pub fn hold(&self) -> Held<'_> {
        Held(lock(&self.present))
    }

    pub fn epoch(&self) -> u64 {
        self.epoch.load(SeqCst)
    }

    pub fn start_epoch(&self) -> u64 {
        let epoch = self.epoch.fetch_add(1, SeqCst) + 1;
        for presence in lock(&self.present).iter() {
            // SAFETY: a hart is removed before its thread is dropped.
            unsafe { presence.doorbell.ring() };
        }
        epoch
    }

    pub fn interrupt_all(&self) {
        lock(&self.present).iter().for_each(|presence| Interrupter::new(presence).interrupt());
    }

    /// Waits until no thread runs code from before `epoch`.
    pub fn wait_for(&self, epoch: u64) {
        while lock(&self.present).iter().any(|presence| presence.running_since.load(SeqCst) < epoch) {
            std::thread::yield_now();
        }
    }
}
