//! Pointer masking (Supm): its `prctl`, and how many bits of an address system calls ignore.
//!
//! Each thread has its own length for its instructions. The one for system calls belongs to the
//! address space, as these statics do: CLONE_VM shares them, a fork copies them, and `execve` clears them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};

use rvrun_frontend::{Features, PointerMasking};
use syscalls::Errno;

use super::calls::Call;
use super::host::{self, Sysno};
use super::task::Errand;
use super::{Result, guest};

pub const PR_SET_TAGGED_ADDR_CTRL: i32 = 55;
pub const PR_GET_TAGGED_ADDR_CTRL: i32 = 56;

static TAG_BITS: AtomicU8 = AtomicU8::new(0);
static IS_LOCKED: AtomicBool = AtomicBool::new(false);

pub fn are_accepted() -> bool {
    TAG_BITS.load(Relaxed) != 0
}

/// What an address means to a system call.
pub fn untagged(address: u64) -> u64 {
    PointerMasking { tag_bits: TAG_BITS.load(Relaxed) }.untagged(address)
}

/// Takes the tags off the links of the robust list, which the host follows as the calling thread ends.
pub fn untag_robust_list() {
    const ROBUST_LIST_LIMIT: usize = 2048;
    const PENDING_AT: u64 = 16;
    const IS_PI: u64 = 1;
    let (mut head, mut size) = (0u64, 0u64);
    let arguments = [0, host::output(&mut head), host::output(&mut size)];
    // SAFETY: the kernel writes only those two words.
    if !are_accepted() || unsafe { host::call(Sysno::get_robust_list, arguments) }.is_err() {
        return;
    }
    let follow = |&link: &u64| {
        let next = guest::get(link).ok()?;
        if untagged(next) != next {
            guest::put(link, &untagged(next)).ok()?;
        }
        Some(untagged(next) & !IS_PI).filter(|&next| next != head)
    };
    follow(&head.wrapping_add(PENDING_AT));
    std::iter::successors(Some(head), follow).take(ROBUST_LIST_LIMIT + 1).for_each(drop);
}

/// Linux fixes the length once a second task has been made in the address space, and frees it in a fork's copy.
pub fn set_locked(is_locked: bool) {
    IS_LOCKED.store(is_locked, Relaxed);
}

/// The top byte of the setting asks for a least number of tag bits, and bit 0 for tags in system calls.
pub fn control(call: &mut Call) -> Result {
    const LENGTH_SHIFT: u32 = 24;
    let [option, control, ..] = call.args;
    let is_query = option as i32 == PR_GET_TAGGED_ADDR_CTRL;
    let unused = &call.args[if is_query { 1 } else { 2 }..5];
    if !call.task.process.program.engine.isa().features.contains(Features::SUPM) || unused.iter().any(|&arg| arg != 0) {
        return Err(Errno::EINVAL);
    }
    if is_query {
        return Ok(u64::from(call.cpu.masking.tag_bits) << LENGTH_SHIFT | u64::from(are_accepted()));
    }
    let tag_bits = match (control >> LENGTH_SHIFT, control % (1 << LENGTH_SHIFT)) {
        (0, 0) => 0,
        (1..=7, 0 | 1) => 7,
        (8..=16, 0 | 1) => 16,
        _ => return Err(Errno::EINVAL),
    };
    let in_calls = if control & 1 != 0 { tag_bits } else { 0 };
    if IS_LOCKED.load(Relaxed) && in_calls != TAG_BITS.load(Relaxed) {
        return Err(Errno::EBUSY);
    }
    TAG_BITS.store(in_calls, Relaxed);
    call.cpu.masking = PointerMasking { tag_bits };
    // The code that made this call was translated for the old setting.
    call.task.errand = Some(Errand::Resume);
    Ok(0)
}
