//! Keeps the guest's floating-point state in the host's control register while its code runs.
//!
//! There, the register has the guest's rounding mode, and the guest's flags are the register's
//! together with those in `FloatState`. Elsewhere it has its default value, as Rust assumes.
//!
//! Reading the register is slow on some processors, and changing it on others. Loading the value
//! that it already has is fast on all, so the guest's flags are loaded with its mode.

use crate::thread::at;
use rvrun_ir::float::flags;
use rvrun_ir::{FloatState, Header};
use std::arch::{asm, naked_asm};

const DEFAULT: u32 = 0x1f80;

/// The host's flags for an invalid operation and for a subnormal operand. The evaluator redoes every
/// invalid operation, and a helper may raise the first in passing: compilers shift lanes by way of
/// a conversion.
const IGNORED: u32 = 3;

/// Ours for each of the host's flags.
const MEANINGS: [u8; 6] = [0, 0, flags::DIVIDE_BY_ZERO, flags::OVERFLOW, flags::UNDERFLOW, flags::INEXACT];

/// Our flags, by the host's.
static GUEST_FLAGS: [u8; 64] = {
    let (mut table, mut host) = ([0; 64], 1_usize);
    while host < table.len() {
        table[host] = table[host & (host - 1)] | MEANINGS[host.trailing_zeros() as usize];
        host += 1;
    }
    table
};

/// The register's value, by our mode and flags. Code never rounds dynamically in a mode that the
/// host lacks, so any serves for those.
static VALUES: [[u32; 32]; 4] = {
    let (mut table, mut index) = ([[0; 32]; 4], 4 * 64);
    while index > 0 {
        index -= 1;
        let (mode, host) = (index / 64, index % 64);
        let value = DEFAULT | [0, 3, 1, 2][mode] << 13 | host as u32 | IGNORED;
        table[mode][GUEST_FLAGS[host] as usize] = value;
        table[mode][(GUEST_FLAGS[host] | flags::INVALID) as usize] = value;
    }
    table
};

fn write(value: &u32) {
    // SAFETY: exceptions stay masked, and no Rust that computes with floats runs until `leave`.
    unsafe { asm!("ldmxcsr [{}]", in(reg) value, options(nostack, readonly)) };
}

/// Loads the guest's rounding mode and flags.
pub(crate) fn acquire(state: &FloatState) {
    write(&VALUES[usize::from(state.mode & 3)][usize::from(state.flags & flags::ALL)]);
}

/// Adds the host's flags to `state`.
fn collect(state: &mut FloatState) {
    let mut value = 0_u32;
    // SAFETY: this writes to `value` alone.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
    state.flags |= GUEST_FLAGS[value as usize % GUEST_FLAGS.len()];
}

/// Lends the host's unit to the guest and its helpers.
pub fn enter(header: &mut Header) {
    acquire(&header.float);
    header.is_float_on_host = true;
}

/// Moves the host's flags to `header`, and restores the default.
pub fn leave(header: &mut Header) {
    header.is_float_on_host = false;
    collect(&mut header.float);
    write(&DEFAULT);
}

/// `collect` for translated code. It keeps every register.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn collect_stub() {
    naked_asm!(
        "push rax; push rcx",
        "stmxcsr [rbp + {scratch}]",
        "mov eax, [rbp + {scratch}]",
        "and eax, 63",
        "lea rcx, [rip + {table}]",
        "movzx eax, byte ptr [rcx + rax]",
        "or [rbp + {flags}], al",
        "pop rcx; pop rax; ret",
        scratch = const at::OPERANDS,
        flags = const at::FLOAT_FLAGS,
        table = sym GUEST_FLAGS,
    )
}

/// `acquire` for translated code. It keeps every register.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn acquire_stub() {
    naked_asm!(
        "push rax; push rcx",
        "movzx eax, byte ptr [rbp + {mode}]",
        "and eax, 3",
        "shl eax, 5",
        "or al, [rbp + {flags}]",
        "lea rcx, [rip + {table}]",
        "ldmxcsr [rcx + 4 * rax]",
        "pop rcx; pop rax; ret",
        mode = const at::FLOAT_MODE,
        flags = const at::FLOAT_FLAGS,
        table = sym VALUES,
    )
}
