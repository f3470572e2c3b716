//! Keeps the guest's floating-point state in the host's control register while its code runs.
//!
//! There, the register has the guest's rounding mode, and the guest's flags are the register's
//! together with those in `FloatState`. Elsewhere it has its default value, as Rust assumes.

use rvrun_ir::FloatState;
use rvrun_ir::float::flags;
use std::arch::asm;

const DEFAULT: u32 = 0x1f80;
const ROUNDING_SHIFT: u32 = 13;

/// The host's flags and ours. The host's flag for a subnormal operand has no counterpart.
const FLAGS: [(u32, u8); 5] = [
    (1, flags::INVALID),
    (4, flags::DIVIDE_BY_ZERO),
    (8, flags::OVERFLOW),
    (16, flags::UNDERFLOW),
    (32, flags::INEXACT),
];

fn read() -> u32 {
    let mut value = 0;
    // SAFETY: this writes to `value` alone.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
    value
}

fn write(value: u32) {
    if value != read() {
        // SAFETY: exceptions stay masked, and no Rust that computes with floats runs until `release`.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack, readonly)) };
    }
}

/// Loads the guest's rounding mode, and clears the host's flags.
pub fn acquire(state: &FloatState) {
    // Code never rounds dynamically in a mode that the host lacks, so any mode serves for those.
    let rounding = [0, 3, 1, 2][usize::from(state.mode & 3)];
    write(DEFAULT | rounding << ROUNDING_SHIFT);
}

/// Adds the host's flags to `state`.
pub fn collect(state: &mut FloatState) {
    let raised = read();
    state.flags |= FLAGS.iter().fold(0, |all, &(host, ours)| if raised & host != 0 { all | ours } else { all });
}

/// Moves the host's flags to `state`, and restores the default.
pub fn release(state: &mut FloatState) {
    collect(state);
    write(DEFAULT);
}
