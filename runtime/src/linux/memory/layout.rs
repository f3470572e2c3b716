//! Where things go in the guest's address space.
//!
//! The program, its heap, its mappings and its stack lie where Linux puts them on an Sv39 machine,
//! with no randomization, so an address in a trace is the same in the next run. The room above
//! the stack serves hints, fixed mappings and requests that do not fit below.

use std::ops::Range;

pub const PAGE: u64 = 4096;

/// The lowest address that rvrun picks.
pub const LOWEST: u64 = 0x1_0000;

const SV39_END: u64 = 1 << 38;

pub const fn page_down(address: u64) -> u64 {
    address & !(PAGE - 1)
}

/// Rounds up an address that is known to lie in the address space.
pub const fn page_up(address: u64) -> u64 {
    page_down(address + PAGE - 1)
}

#[derive(Clone, Debug)]
pub struct Layout {
    /// The end of the guest's address space.
    pub limit: u64,
    /// The room kept for the main stack.
    pub stack_room: Range<u64>,
}

impl Layout {
    /// Where a position-independent program goes.
    pub const PROGRAM_BASE: u64 = page_down(SV39_END / 3 * 2);

    pub fn new(stack_limit: u64) -> Self {
        // The host maps rvrun's file at two thirds of its address space, and the rest downwards from
        // a point that depends on the stack limit. The C library stands for that point.
        const ROOM_TO_GROW: u64 = 1 << 40;
        let lowest_own = (Self::new as *const () as u64).min(libc::getpid as *const () as u64);
        let limit = 1 << lowest_own.saturating_sub(ROOM_TO_GROW).max(SV39_END).ilog2();

        // Linux leaves at least 128 MiB, so that a limit raised later has some effect.
        const GUARD: u64 = 1 << 20;
        let room = page_down(stack_limit.saturating_add(GUARD).clamp(128 << 20, SV39_END / 4));
        let top = SV39_END - PAGE;
        Self { limit, stack_room: top - room..top }
    }
}
