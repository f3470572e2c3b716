//! Keeps the guest's floating-point state in the host's control register while its code runs.
//!
//! There, the register has the guest's rounding mode, and the guest's flags are the register's
//! together with those in `FloatState`. Elsewhere it has its default value, as Rust assumes.
//!
//! Reading the register is slow on some processors, and changing it on others. Loading the value
//! that it already has is fast on all, so the guest's flags are loaded with its mode.

pub mod watch;

use crate::thread::at;
use rvrun_ir::float::flags;
use rvrun_ir::{FloatState, Header};
use std::arch::{asm, naked_asm};
use std::mem::offset_of;
use watch::Watch;

const DEFAULT: u32 = 0x1f80;

/// The host's number for each rounding mode that it has.
pub(crate) const MODES: [u8; 4] = [0, 3, 1, 2];

/// The host's flags for an invalid operation and for a subnormal operand. The evaluator redoes every
/// invalid operation, and a helper may raise the first in passing: compilers shift lanes by way of
/// a conversion.
const IGNORED: u32 = 3;

/// The host's other flags.
const COUNTED: u32 = 0x3f & !IGNORED;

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
        let value = DEFAULT | (MODES[mode] as u32) << 13 | host as u32 | IGNORED;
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
    watch::forget();
    collect(&mut header.float);
    write(&DEFAULT);
}

/// Puts in `eax` the top bit of a byte, and below it the index of the guest's mode and flags in `VALUES`.
macro_rules! load_state {
    () => {
        "movzx eax, byte ptr [rbp + {mode}]; and eax, 3; shl eax, 5; or al, [rbp + {flags}]; or al, 0x80"
    };
}

/// `collect` for translated code, which starts a watch when one is due. It keeps every register.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn collect_stub() {
    naked_asm!(
        "push rcx",
        "mov rcx, [rbp + {watch}]",
        "cmp byte ptr [rcx + {state}], 0",
        "je 2f",
        "pop rcx; ret",
        "2: push rax; push rdx",
        "stmxcsr [rbp + {masked}]",
        "mov eax, [rbp + {masked}]",
        "and eax, 63",
        "lea rdx, [rip + {table}]",
        "movzx eax, byte ptr [rdx + rax]",
        "or [rbp + {flags}], al",
        "dec dword ptr [rcx + {reads_left}]",
        "jg 3f",
        "mov dword ptr [rcx + {reads_left}], {reads_per_start}",
        "mov al, [rip + {is_caught}]",
        "test [rcx + {is_unblocked}], al",
        "jz 3f",
        load_state!(),
        "mov [rcx + {state}], al",
        "mov eax, [rbp + {masked}]",
        "not eax; and eax, {counted}; shl eax, {to_mask}",
        "xor eax, [rbp + {masked}]",
        "mov [rbp + {masked} + 4], eax",
        "ldmxcsr [rbp + {masked} + 4]",
        // A signal's handler may have run since the test.
        "cmp byte ptr [rcx + {is_unblocked}], 0",
        "jne 3f",
        "mov byte ptr [rcx + {state}], 0",
        "ldmxcsr [rbp + {masked}]",
        "3: pop rdx; pop rax; pop rcx; ret",
        masked = const at::OPERANDS,
        mode = const at::FLOAT_MODE,
        flags = const at::FLOAT_FLAGS,
        table = sym GUEST_FLAGS,
        counted = const COUNTED,
        watch = const at::WATCH,
        state = const offset_of!(Watch, state),
        is_unblocked = const offset_of!(Watch, is_unblocked),
        reads_left = const offset_of!(Watch, reads_left),
        is_caught = sym watch::IS_CAUGHT,
        reads_per_start = const watch::READS_PER_START,
        to_mask = const watch::TO_MASK,
    )
}

/// `acquire` for translated code. A watch of the same mode and flags goes on. It keeps every register.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn acquire_stub() {
    naked_asm!(
        "push rax; push rcx",
        load_state!(),
        "mov rcx, [rbp + {watch}]",
        "cmp [rcx + {state}], al",
        "je 2f",
        "mov byte ptr [rcx + {state}], 0",
        "lea rcx, [rip + {table}]",
        "ldmxcsr [rcx + 4 * rax - 4 * 0x80]",
        "2: pop rcx; pop rax; ret",
        mode = const at::FLOAT_MODE,
        flags = const at::FLOAT_FLAGS,
        table = sym VALUES,
        watch = const at::WATCH,
        state = const offset_of!(Watch, state),
    )
}
