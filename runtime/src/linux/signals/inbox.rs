//! The host's signal handler, and the system call that it can always cut short.
//!
//! A call must not block when a signal came just before it. So one small routine checks the inbox
//! and makes the call, and a handler that finds the thread between the check and the kernel's
//! return moves it to an exit that gives `RESTART`. When the kernel restarts a call for SA_RESTART
//! it rewinds into the same window, so the guest gets a restart or EINTR just where Linux decides.

use std::arch::global_asm;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use rvrun_backend::mxcsr::watch;

use super::{FAULTS, Info, Set, actions, bit};
use crate::engine::{Interrupter, recover_fault};
use crate::linux::Result;
use crate::linux::host::{self, Sysno};

global_asm!(
    ".pushsection .text",
    ".globl rvrun_call, rvrun_call_check, rvrun_call_done, rvrun_call_restart, rvrun_handler_return",
    ".hidden rvrun_call, rvrun_call_check, rvrun_call_done, rvrun_call_restart, rvrun_handler_return",
    "rvrun_call:",
    "    mov r11, rdi",
    "    mov rax, rsi",
    "    mov rdi, [rdx]",
    "    mov rsi, [rdx + 8]",
    "    mov r10, [rdx + 24]",
    "    mov r8, [rdx + 32]",
    "    mov r9, [rdx + 40]",
    "    mov rdx, [rdx + 16]",
    "rvrun_call_check:",
    "    cmp dword ptr [r11], 0",
    "    jne rvrun_call_restart",
    "    syscall",
    "rvrun_call_done:",
    "    ret",
    "rvrun_call_restart:",
    "    mov rax, -512",
    "    ret",
    "rvrun_handler_return:",
    "    mov rax, {sigreturn}",
    "    syscall",
    ".popsection",
    sigreturn = const libc::SYS_rt_sigreturn,
);

unsafe extern "C" {
    fn rvrun_call(full: &AtomicU32, number: u64, arguments: &[u64; 6]) -> u64;
    fn rvrun_call_check();
    fn rvrun_call_done();
    fn rvrun_call_restart();
    pub fn rvrun_handler_return();
}

fn address(label: unsafe extern "C" fn()) -> i64 {
    label as usize as i64
}

thread_local! {
    static CURRENT: Cell<*const Inbox> = const { Cell::new(ptr::null()) };
}

/// The signals that a thread has caught and not yet delivered.
#[derive(Default)]
pub struct Inbox {
    /// A bit for each slot that is in use.
    full: AtomicU32,
    /// SIGSEGV, SIGBUS and any other. Catching one blocks all the others, so three are enough.
    slots: [Cell<Info>; 3],
    interrupter: Cell<Option<Interrupter>>,
}

impl Inbox {
    pub fn attach(&self, interrupter: Interrupter) {
        self.interrupter.set(Some(interrupter));
        self.reattach();
    }

    pub fn reattach(&self) {
        CURRENT.set(self);
    }

    pub fn detach() {
        CURRENT.set(ptr::null());
    }

    pub fn has_arrival(&self) -> bool {
        self.full.load(Ordering::Relaxed) != 0
    }

    pub fn has_arrival_in(&self, set: Set) -> bool {
        let full = self.full.load(Ordering::Acquire);
        self.slots.iter().enumerate().any(|(index, slot)| full >> index & 1 != 0 && bit(slot.get().signal) & set != 0)
    }

    pub fn take(&self) -> Option<Info> {
        let index = self.full.load(Ordering::Acquire).trailing_zeros();
        let info = self.slots.get(index as usize)?.get();
        self.full.fetch_and(!(1 << index), Ordering::Release);
        Some(info)
    }

    fn put(&self, info: Info) {
        let index = [libc::SIGSEGV, libc::SIGBUS].iter().position(|&signal| signal == info.signal).unwrap_or(2);
        if self.full.load(Ordering::Acquire) & 1 << index == 0 {
            self.slots[index].set(info);
            self.full.fetch_or(1 << index, Ordering::Release);
        }
        if let Some(interrupter) = self.interrupter.get() {
            interrupter.interrupt();
        }
    }

    /// Makes a call even though a signal has arrived. One that it causes is never taken for a trap.
    ///
    /// # Safety
    /// As for `host::call`.
    pub unsafe fn call_regardless(number: Sysno, arguments: &[u64; 6]) {
        // SAFETY: the caller vouches for the call.
        while unsafe { Self::default().call(number, arguments) } == Err(super::RESTART) {}
    }

    /// # Safety
    /// As for `host::call`.
    pub unsafe fn call(&self, number: Sysno, arguments: &[u64; 6]) -> Result {
        // SAFETY: the routine follows the C convention, and the caller vouches for the call.
        host::check(unsafe { rvrun_call(&self.full, number.id() as u64, arguments) })
    }
}

/// The host's handler for faults, and for every signal that the guest handles.
pub extern "C" fn on_signal(signal: i32, raw_info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    const TRAPS: Set = FAULTS | bit(libc::SIGILL) | bit(libc::SIGFPE) | bit(libc::SIGTRAP);
    // SAFETY: `Info` is `siginfo_t`.
    let info = unsafe { *ptr::from_ref(raw_info).cast::<Info>() };
    let pc = context.uc_mcontext.gregs[libc::REG_RIP as usize];
    // SAFETY: the kernel has saved the floating-point unit's state there.
    let mxcsr = unsafe { &mut (*context.uc_mcontext.fpregs).mxcsr };
    if signal == libc::SIGFPE && info.code > 0 && watch::end(mxcsr) {
        return;
    }

    // A process may send itself a signal with a trap's code, which arrives as a call returns.
    if bit(signal) & TRAPS != 0 && info.code > 0 && pc != address(rvrun_call_done) {
        // SAFETY: the arguments are those of a handler for a fault on this thread.
        if bit(signal) & FAULTS == 0 || !unsafe { recover_fault(raw_info, context) } {
            const MESSAGE: &str = "rvrun: internal error: rvrun's own code crashed\n";
            // SAFETY: the kernel only reads the message.
            let _ = unsafe { host::call(Sysno::write, [2, host::input(MESSAGE), MESSAGE.len() as u64]) };
            actions::die(signal);
        }
        return;
    }

    // SAFETY: the kernel's mask is the first word of the C library's.
    let mask_on_return = unsafe { &mut *(&raw mut context.uc_sigmask).cast::<Set>() };
    // SAFETY: an inbox outlives its time as the current one.
    let Some(inbox) = (unsafe { CURRENT.get().as_ref() }) else {
        // The C library does not let rvrun's own threads block every signal. Pass it on.
        *mask_on_return |= bit(signal);
        // SAFETY: the call touches no memory.
        let _ = unsafe { host::call(Sysno::kill, [host::process_id() as u64, signal as u64]) };
        return;
    };
    *mask_on_return |= !FAULTS;
    watch::set_unblocked(false);
    watch::end(mxcsr);
    inbox.put(info);
    if (address(rvrun_call_check)..address(rvrun_call_done)).contains(&pc) {
        context.uc_mcontext.gregs[libc::REG_RIP as usize] = address(rvrun_call_restart);
    }
}
