//! gdb numbers signals in its own way.

use gdbstub::common::Signal;

/// In the order of Linux's numbers, from 1.
#[rustfmt::skip]
const STANDARD: [Signal; 32] = [
    Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGILL, Signal::SIGTRAP, Signal::SIGABRT, Signal::SIGBUS,
    Signal::SIGFPE, Signal::SIGKILL, Signal::SIGUSR1, Signal::SIGSEGV, Signal::SIGUSR2, Signal::SIGPIPE, Signal::SIGALRM,
    Signal::SIGTERM, Signal::UNKNOWN, Signal::SIGCHLD, Signal::SIGCONT, Signal::SIGSTOP, Signal::SIGTSTP, Signal::SIGTTIN,
    Signal::SIGTTOU, Signal::SIGURG, Signal::SIGXCPU, Signal::SIGXFSZ, Signal::SIGVTALRM, Signal::SIGPROF,
    Signal::SIGWINCH, Signal::SIGIO, Signal::SIGPWR, Signal::SIGSYS, Signal::SIG32,
];

pub fn for_gdb(signal: i32) -> Signal {
    match signal {
        1..=32 => STANDARD[signal as usize - 1],
        33..=63 => Signal(Signal::SIG33.0 + (signal - 33) as u8),
        _ => Signal::SIG64,
    }
}

pub fn from_gdb(signal: Signal) -> Option<i32> {
    (1..=64).find(|&number| for_gdb(number) == signal)
}
