//! The thread that optimizes hot code in the background. It exists only while there is work.

use super::optimizer::{Job, Unused};
use super::translations::Key;
use super::{Engine, State, Strategy};
use crate::lock;
use rvrun_backend::Slot;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The thread ends when it has had nothing to do for this long.
const IDLE_LIMIT: Duration = Duration::from_millis(200);
const STACK_BYTES: usize = 4 << 20;

/// A head that waits counts down from here, which shows how hot it is.
const WAITING: i32 = i32::MAX;

pub struct Worker {
    requests: Vec<Slot>,
    /// Gives the thread's id.
    thread: Option<JoinHandle<libc::pid_t>>,
    /// The head that the thread is compiling.
    in_hand: Option<Key>,
    is_running: bool,
    must_stop: bool,
    /// A vfork child shares this memory, but a thread that it started would die with its `execve`.
    process: u32,
}

impl Worker {
    pub fn new() -> Worker {
        Worker {
            requests: Vec::new(),
            thread: None,
            in_hand: None,
            is_running: false,
            must_stop: false,
            process: std::process::id(),
        }
    }

    pub fn forget_requests(&mut self) {
        self.requests.clear();
    }
}

impl State {
    fn take_hottest_request(&mut self) -> Option<Slot> {
        let (requests, translations) = (&mut self.worker.requests, &self.translations);
        requests.retain(|&slot| translations[slot].is_requested);
        let runs = |slot| i64::from(WAITING) - i64::from(translations.countdown(slot).load(Ordering::Relaxed));
        let cost = |&index: &usize| (runs(requests[index]) + 1) * i64::from(translations[requests[index]].weight());
        let hottest = (0..requests.len()).max_by_key(cost)?;
        Some(requests.swap_remove(hottest))
    }

    /// Has `slot` ask again once it has run `count` more times.
    fn postpone(&mut self, slot: Slot, count: i32) {
        self.translations[slot].is_requested = false;
        self.translations.set_countdown(slot, count);
    }
}

impl Engine {
    /// Called when the head `slot` has counted down.
    pub(super) fn request_optimization(self: &Arc<Self>, state: &mut State, slot: Slot) {
        state.translations.set_countdown(slot, WAITING);
        if self.config.strategy != Strategy::Tiered || state.translations[slot].is_requested {
            return;
        }
        if !state.worker.is_running && !self.start_worker(&mut state.worker) {
            return state.postpone(slot, self.config.hot_count);
        }
        state.translations[slot].is_requested = true;
        state.worker.requests.push(slot);
        self.work.notify_one();
    }

    fn start_worker(self: &Arc<Self>, worker: &mut Worker) -> bool {
        if worker.must_stop || worker.process != std::process::id() {
            return false;
        }
        if let Some(idle) = worker.thread.take() {
            join(idle);
        }
        let engine = Arc::clone(self);
        let spawn = || thread::Builder::new().stack_size(STACK_BYTES).spawn(move || engine.work());
        worker.thread = without_signals(spawn).ok();
        worker.is_running = worker.thread.is_some();
        worker.is_running
    }

    fn work(&self) -> libc::pid_t {
        let mut state = lock(&self.state);
        while !state.worker.must_stop {
            let Some(slot) = state.take_hottest_request() else {
                let (guard, wait) = self.work.wait_timeout(state, IDLE_LIMIT).unwrap_or_else(PoisonError::into_inner);
                state = guard;
                if wait.timed_out() && state.worker.requests.is_empty() {
                    break;
                }
                continue;
            };
            let key = state.translations[slot].key;
            let mut job = Job::lift(self, &mut state, slot);
            state.worker.in_hand = Some(key);
            drop(state);
            let compiled = job.compile(self);
            state = lock(&self.state);
            state.worker.in_hand = None;
            // What cannot be compiled, or be given memory, stays requested, and so stays in the baseline.
            if compiled.is_ok()
                && job.install(self, &mut state).is_err_and(|why| why == Unused::Stale || state.translations.is_full())
                && let Some(slot) = state.translations.find(key)
            {
                state.postpone(slot, self.config.hot_count);
            }
        }
        state.worker.is_running = false;
        // SAFETY: the call has no arguments and cannot fail.
        unsafe { libc::gettid() }
    }

    /// Ends the worker, and holds the engine's locks, for whatever must see the guest's threads alone.
    pub fn pause(&self) -> Paused<'_> {
        let exclusive = lock(&self.pausing);
        let mut state = lock(&self.state);
        state.worker.must_stop = true;
        if let Some(thread) = state.worker.thread.take() {
            drop(state);
            self.work.notify_one();
            join(thread);
            state = lock(&self.state);
        }
        for slot in std::mem::take(&mut state.worker.requests) {
            if state.translations[slot].is_requested {
                state.postpone(slot, 0);
            }
        }
        state.worker.must_stop = false;
        self.paused(exclusive, state)
    }

    /// Holds the engine's locks without waiting for the region in hand. That is enough for the C
    /// library's `fork`, which takes the allocator's.
    pub fn hold(&self) -> Paused<'_> {
        self.paused(lock(&self.pausing), lock(&self.state))
    }

    fn paused<'a>(&'a self, exclusive: MutexGuard<'a, ()>, state: MutexGuard<'a, State>) -> Paused<'a> {
        Paused {
            harts: self.harts.hold(),
            records: self.observer.hold(),
            hot_count: self.config.hot_count,
            state,
            _exclusive: exclusive,
        }
    }
}

pub struct Paused<'a> {
    harts: super::harts::Held<'a>,
    records: crate::debug::Held<'a>,
    hot_count: i32,
    state: MutexGuard<'a, State>,
    _exclusive: MutexGuard<'a, ()>,
}

impl Paused<'_> {
    /// Ends the pause in a forked child, where the calling thread is the only one.
    pub fn in_child(mut self) {
        self.harts.mark_all_idle();
        self.records.after_fork();
        let mut inherited = std::mem::replace(&mut self.state.worker, Worker::new());
        // The thread does not exist here, so it can be neither joined nor detached.
        std::mem::forget(inherited.thread.take());
        inherited.requests.extend(inherited.in_hand.and_then(|key| self.state.translations.find(key)));
        for slot in inherited.requests {
            if self.state.translations[slot].is_requested {
                self.state.postpone(slot, self.hot_count);
            }
        }
        self.state.is_draining = false;
        if let Some(cache) = &mut self.state.cache {
            cache.forget_pending();
        }
    }
}

/// Waits until the kernel, too, no longer counts the thread.
fn join(thread: JoinHandle<libc::pid_t>) {
    let Ok(id) = thread.join() else { return };
    // SAFETY: signal 0 only tests whether the thread exists.
    while unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), id, 0) } == 0 {
        thread::yield_now();
    }
}

/// Runs `spawn` so that the new thread takes none of the guest's signals. It reads guest code, which may fault.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // The C library's own functions would leave out the signals that it reserves, which are the guest's here.
    let exchange = |mask: u64| {
        let mut old = 0u64;
        // SAFETY: both pointers are valid for a mask of this size.
        unsafe {
            libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const mask, &raw mut old, size_of::<u64>())
        };
        old
    };
    let old = exchange(!(1 << (libc::SIGSEGV - 1) | 1 << (libc::SIGBUS - 1)));
    let result = keeping_setxid_action(spawn);
    exchange(old);
    result
}

/// glibc takes a signal for itself as the first thread starts, which only its wrappers of `setuid`
/// and the like would send. The action is the guest's.
fn keeping_setxid_action<T>(spawn: impl FnOnce() -> T) -> T {
    const SIGSETXID: i32 = 33;
    static HAS_HAD_THREAD: AtomicBool = AtomicBool::new(false);
    if HAS_HAD_THREAD.swap(true, Ordering::Relaxed) {
        return spawn();
    }
    let exchange = |new: *const [u64; 4]| {
        let mut old = [0u64; 4];
        // SAFETY: `new` is null or an action that the kernel gave, and `old` has room for one.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGSETXID, new, &raw mut old, size_of::<u64>()) };
        old
    };
    let action = exchange(std::ptr::null());
    let result = spawn();
    exchange(&action);
    result
}
