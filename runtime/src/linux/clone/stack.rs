//! The stacks on which rvrun's own code, and translated code, run for a guest thread.

use std::arch::asm;
use std::ops::Range;

use crate::linux::Result;
use crate::linux::host::{self, Sysno};

const SIZE: u64 = 4 << 20;
const GUARD: u64 = 64 << 10;

/// How many free stacks are kept for the next threads.
const SPARE: usize = 8;

pub struct HostStack {
    base: u64,
}

impl HostStack {
    pub fn new() -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: the mapping is new, and the guard is part of it.
        unsafe {
            let stack = Self { base: host::call(Sysno::mmap, [0, GUARD + SIZE, 0, flags as u64, u64::MAX, 0])? };
            host::call(Sysno::mprotect, [stack.range().start, SIZE, (libc::PROT_READ | libc::PROT_WRITE) as u64])?;
            Ok(stack)
        }
    }

    pub fn range(&self) -> Range<u64> {
        self.base + GUARD..self.base + GUARD + SIZE
    }

    /// Runs `action` on this stack.
    pub fn run<T>(self, action: impl FnOnce() -> T) -> T {
        let (mut action, mut outcome) = (Some(action), None);
        let mut entry: &mut dyn FnMut() = &mut || outcome = action.take().map(|action| action());
        // SAFETY: the stack is free and aligned, and `enter` keeps r12 and does not unwind.
        unsafe {
            asm!(
                "xchg r12, rsp",
                "call {enter}",
                "mov rsp, r12",
                enter = sym enter,
                inout("r12") self.range().end => _,
                in("rdi") host::output(&mut entry),
                clobber_abi("C"),
            );
        }
        outcome.expect("the action has run")
    }
}

/// The first function on a new stack.
pub extern "C" fn enter(entry: &mut &mut dyn FnMut()) {
    entry();
}

impl Drop for HostStack {
    fn drop(&mut self) {
        // SAFETY: whoever ran on the stack has left it.
        let _ = unsafe { host::call(Sysno::munmap, [self.base, GUARD + SIZE]) };
    }
}

/// Stacks that threads have finished with, or are about to.
#[derive(Default)]
pub struct StackPool {
    free: Vec<HostStack>,
    /// A thread cannot free the stack that it stands on, so it leaves it with its process and id.
    in_use: Vec<(HostStack, i32, i32)>,
}

impl StackPool {
    pub fn take(&mut self) -> Result<HostStack> {
        self.collect();
        self.free.pop().map_or_else(HostStack::new, Ok)
    }

    pub fn give_back(&mut self, stack: HostStack) {
        self.free.push(stack);
        self.free.truncate(SPARE);
    }

    /// Takes over the calling thread's stack, to reuse once the thread is gone.
    pub fn bequeath(&mut self, stack: HostStack) {
        self.collect();
        self.in_use.push((stack, host::process_id(), host::thread_id()));
    }

    /// Waits until the threads that have left their stacks are gone.
    pub fn wait_for_leavers(&mut self) {
        while !self.in_use.is_empty() {
            std::thread::yield_now();
            self.collect();
        }
    }

    /// Gives up the stacks of the parent's threads, which the C library may still have on its lists.
    pub fn after_fork(&mut self) {
        self.in_use.drain(..).for_each(std::mem::forget);
    }

    fn collect(&mut self) {
        let left = self.in_use.extract_if(.., |&mut (_, process, thread)| !host::thread_exists(process, thread));
        self.free.extend(left.map(|(stack, ..)| stack));
        self.free.truncate(SPARE);
    }
}
