//! The executable memory that code is placed in, and the patching of jumps between its pieces.
//!
//! It is one private mapping, so that 32-bit jumps reach everywhere and a forked child has its own.
//! Each place that guest code can be entered at has a [`Slot`]: a stub that calls the runtime, and
//! two counters.

mod bundles;

pub use bundles::{BundleId, Bundled, Trampoline};

use crate::code::{Relocation, Transfer};
use crate::operand::accessed_address;
use crate::reservation::Reservation;
use crate::stubs::Stub;
use crate::{Code, Held, Tier};
use dynasmrt::{DynasmApi, SimpleAssembler, dynasm};
use rvrun_ir::Link;
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::{AtomicI32, AtomicU32};

/// Slots take counters from the first on, and blocks of bundles from the last back.
const MAX_SLOTS: usize = 1 << 20;
const STUB_BYTES: usize = 11;
/// Stubs are written many at a time: a store near code that has just run stalls the processor.
const STUB_BATCH: usize = 400;
const TIER_BYTES: usize = 64 << 20;
/// Pages are made present this many bytes at a time, which is cheaper than a fault for each.
const POPULATE_BYTES: usize = 64 << 10;
/// So much of each tier lies in ordinary pages.
const SMALL_BYTES: usize = 768 << 10;

const COUNTERS: usize = 0;
const STUBS: usize = COUNTERS + MAX_SLOTS * size_of::<Counters>();
const HUGE_PAGE: usize = 2 << 20;
const TIERS: usize =
    (STUBS + (MAX_SLOTS + STUB_BATCH) * STUB_BYTES + SMALL_BYTES).next_multiple_of(HUGE_PAGE) - SMALL_BYTES;
/// Linux aligns a mapping of this size to a huge page.
const SIZE: usize = (TIERS + 2 * TIER_BYTES).next_multiple_of(HUGE_PAGE);

const CACHE_LINE: usize = 64;
pub(crate) const JUMP_BYTES: usize = 5;
const JUMP_OPCODE: u8 = 0xe9;
pub(crate) const FIVE_BYTE_NOP: [u8; JUMP_BYTES] = [0x0f, 0x1f, 0x44, 0, 0];

/// Translated code races on these, and may lose counts.
#[repr(C)]
pub struct Counters {
    /// A head counts this down each time it is entered, and calls the runtime once it is negative.
    pub countdown: AtomicI32,
    /// How often the baseline's code has been entered.
    pub runs: AtomicU32,
}

/// The address of code that may be entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostCode(pub(crate) usize);

impl HostCode {
    pub fn address(self) -> usize {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub(crate) u32);

impl Slot {
    /// Slots are numbered from zero in the order in which they were made.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn from_index(index: usize) -> Slot {
        Slot(index as u32)
    }
}

/// A jump or call that can be pointed elsewhere while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The offset of its end in the arena.
    end: u32,
    is_jump: bool,
}

/// A site of newly placed code, and where it should lead.
#[derive(Clone, Copy, Debug)]
pub struct LinkSite {
    pub site: Site,
    pub target: u64,
    pub link: Link,
    pub is_call: bool,
}

/// The part of the arena that one tier fills, from its start on.
struct Area {
    used: Range<usize>,
    populated: usize,
    committed: usize,
    /// The offset and the guest address of every access to guest memory, in order.
    accesses: Vec<(u32, u64)>,
}

pub struct Arena {
    mapping: Reservation,
    slot_count: usize,
    bundles: Vec<bundles::Placed>,
    bundled_blocks: usize,
    areas: [Area; 2],
    /// What optimized code holds in registers at the accesses from each offset on.
    held: Vec<(u32, Held)>,
}

impl Arena {
    pub fn new() -> io::Result<Arena> {
        let mapping = Reservation::new(SIZE)?;
        let areas = [TIERS, TIERS + TIER_BYTES].map(|start| Area {
            used: start..start,
            populated: start,
            committed: start + SMALL_BYTES,
            accesses: Vec::with_capacity(1 << 16),
        });
        mapping.commit(0..areas[0].committed)?;
        mapping.commit(areas[1].used.start..areas[1].committed)?;
        Ok(Arena { mapping, slot_count: 0, bundles: Vec::new(), bundled_blocks: 0, areas, held: Vec::new() })
    }

    /// Forgets all code and slots.
    ///
    /// # Safety
    /// No thread may be running that code, or return to it.
    pub unsafe fn reset(&mut self) {
        // SAFETY: nothing refers to the contents any more.
        unsafe { self.mapping.advise(0..SIZE, libc::MADV_DONTNEED) };
        (self.slot_count, self.bundled_blocks) = (0, 0);
        self.bundles.clear();
        self.held.clear();
        for area in &mut self.areas {
            (area.used.end, area.populated) = (area.used.start, area.used.start);
            area.accesses.clear();
        }
    }

    /// The host addresses of all code.
    pub fn addresses(&self) -> Range<usize> {
        self.address(STUBS)..self.address(SIZE)
    }

    fn address(&self, offset: usize) -> usize {
        self.mapping.at(offset).addr()
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= SIZE);
        // SAFETY: the range lies in the mapping, and no reference points into it.
        unsafe { self.mapping.at(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Whether so much of the arena is taken that emptying it would help a tier that has no room.
    /// Otherwise the host has refused more memory.
    pub fn is_crowded(&self, tier: Tier) -> bool {
        self.areas[tier as usize].used.len() > TIER_BYTES / 2 || self.free_slots() < MAX_SLOTS / 2
    }

    fn free_slots(&self) -> usize {
        MAX_SLOTS - self.slot_count - self.bundled_blocks
    }

    /// Whether `code` can be placed, and a slot made for it and for each of its links.
    pub fn make_room_for(&mut self, code: &Code, tier: Tier) -> bool {
        self.make_room(code.size() + 2 * JUMP_BYTES * code.relocations.len(), code.relocations.len(), tier)
    }

    fn make_room(&mut self, bytes: usize, slots: usize, tier: Tier) -> bool {
        let area = &mut self.areas[tier as usize];
        let end = area.used.end + CACHE_LINE + bytes;
        if end > area.committed {
            let more = area.committed..end.next_multiple_of(HUGE_PAGE);
            if more.end > area.used.start + TIER_BYTES || self.mapping.commit(more.clone()).is_err() {
                return false;
            }
            area.committed = more.end;
            // Huge pages are cheaper to fill and to fetch from, but too dear for a short run.
            // SAFETY: this advice keeps the contents.
            unsafe { self.mapping.advise(more, libc::MADV_HUGEPAGE) };
        }
        if end > area.populated && area.populated < area.used.start + SMALL_BYTES {
            let more = area.populated..end.next_multiple_of(POPULATE_BYTES);
            area.populated = more.end;
            // SAFETY: this advice keeps the contents.
            unsafe { self.mapping.advise(more, libc::MADV_POPULATE_WRITE) };
        }
        slots + 2 < self.free_slots()
    }

    pub fn new_slot(&mut self) -> Option<Slot> {
        let index = self.slot_count;
        if self.free_slots() == 0 {
            return None;
        }
        if index.is_multiple_of(STUB_BATCH) {
            let mut assembler = SimpleAssembler::new();
            for index in index..index + STUB_BATCH {
                dynasm!(assembler; .arch x64; mov eax, index as i32; jmp QWORD [rbp + Stub::EnterSlot.place()]);
            }
            self.write(STUBS + index * STUB_BYTES, &assembler.ops);
        }
        self.slot_count += 1;
        Some(Slot(index as u32))
    }

    pub fn stub(&self, slot: Slot) -> HostCode {
        HostCode(self.address(STUBS + slot.index() * STUB_BYTES))
    }

    fn counters_at(&self, number: usize) -> &Counters {
        assert!(number < MAX_SLOTS);
        // SAFETY: these are aligned counters in the mapping, and any bits are valid for them.
        unsafe { &*self.mapping.at(counters_offset(number)).cast() }
    }

    /// Those of the code that `place` is given for `slot`.
    pub fn counters(&self, slot: Slot) -> &Counters {
        self.counters_at(slot.index())
    }

    /// Places `code` for the guest address `base`. There must be room. Each site that this adds to
    /// `links` must be patched before the code runs.
    pub fn place(&mut self, code: &Code, tier: Tier, base: u64, own: Slot, links: &mut Vec<LinkSite>) -> HostCode {
        assert!(self.make_room_for(code, tier));
        // A baseline block follows the last without a gap, so that a jump to it becomes a no-op.
        let start = self.areas[tier as usize].used.end.next_multiple_of(if tier == Tier::Baseline { 1 } else { 32 });
        let mut end = start + code.size();
        let counters = counters_offset(own.index());
        self.write(start, &code.bytes);
        for &(offset, relocation) in &code.relocations {
            let hole = start + offset as usize;
            let distance_to = |target: usize| (target as i32 - (hole + 4) as i32).to_le_bytes();
            match relocation {
                Relocation::Guest(offset) => self.write(hole, &base.wrapping_add_signed(offset).to_le_bytes()),
                Relocation::Host(address) => self.write(hole, &address.to_le_bytes()),
                Relocation::OwnStub => self.write(hole, &distance_to(STUBS + own.index() * STUB_BYTES)),
                Relocation::OwnCounter => self.write(hole, &distance_to(counters + offset_of!(Counters, countdown))),
                Relocation::OwnRuns => self.write(hole, &distance_to(counters + offset_of!(Counters, runs))),
                Relocation::Link { target, link, kind } => {
                    let mut site = Site { end: hole as u32 + 4, is_jump: kind == Transfer::Jump };
                    // Another core could fetch half of a patch that spans two lines, so go by a jump that does not.
                    if spans_lines(hole - 1) {
                        end = if spans_lines(end) { end.next_multiple_of(CACHE_LINE) } else { end };
                        self.write(hole, &distance_to(end));
                        end += JUMP_BYTES;
                        site = Site { end: end as u32, is_jump: true };
                    }
                    links.push(LinkSite {
                        site,
                        target: base.wrapping_add_signed(target),
                        link,
                        is_call: kind == Transfer::Call,
                    });
                }
            }
        }
        let area = &mut self.areas[tier as usize];
        area.used.end = end;
        let placed = |&(host, guest): &(u32, i32)| (start as u32 + host, base.wrapping_add_signed(guest.into()));
        area.accesses.extend(code.accesses.iter().map(placed));
        if tier == Tier::Optimized {
            self.held.push((start as u32, Held::NONE));
            self.held.extend(code.held.iter().map(|&(offset, held)| (start as u32 + offset, held)));
        }
        HostCode(self.address(start))
    }

    /// Points `site` at `target`, by one store within a cache line, which a running thread sees whole or not at all.
    pub fn patch(&mut self, site: Site, target: HostCode) {
        let start = site.end as usize - JUMP_BYTES;
        let window = start.min((start / CACHE_LINE + 1) * CACHE_LINE - 8);
        let distance = target.0.wrapping_sub(self.address(site.end as usize)) as i32;
        let place = self.mapping.at(window);
        // SAFETY: the window lies in the cache line of the site, which is in the mapping.
        let mut bytes = unsafe { place.cast::<[u8; 8]>().read() };
        let instruction = &mut bytes[start - window..][..JUMP_BYTES];
        instruction[1..].copy_from_slice(&distance.to_le_bytes());
        if site.is_jump && distance == 0 {
            instruction.copy_from_slice(&FIVE_BYTE_NOP);
        } else if site.is_jump {
            instruction[0] = JUMP_OPCODE;
        }
        // SAFETY: as above. Assembly makes sure that the unaligned store is one instruction.
        unsafe { std::arch::asm!("mov [{}], {}", in(reg) place, in(reg) u64::from_le_bytes(bytes), options(nostack)) };
    }

    /// The address that the access at `host_pc` touches, given the host's registers.
    pub fn address_accessed_at(&self, host_pc: usize, registers: &[u64; 16]) -> Option<u64> {
        const LONGEST_INSTRUCTION: usize = 15;
        let offset = host_pc.checked_sub(self.address(0))?;
        let end = self.areas.iter().find(|area| area.used.contains(&offset))?.used.end;
        // SAFETY: these bytes are in use in the mapping, and only `&mut self` writes to it.
        let code =
            unsafe { std::slice::from_raw_parts(self.mapping.at(offset), LONGEST_INSTRUCTION.min(end - offset)) };
        accessed_address(code, registers)
    }

    /// The guest instruction whose access to guest memory lies at `host_pc`, and what is in registers there.
    pub fn access_at(&self, host_pc: usize) -> Option<(u64, Held)> {
        let offset = host_pc.checked_sub(self.address(0))?;
        let accesses = &self.areas.iter().find(|area| area.used.contains(&offset))?.accesses;
        let index = accesses.binary_search_by_key(&(offset as u32), |access| access.0);
        let pc = index.map(|index| accesses[index].1).ok().or_else(|| self.bundled_access_at(offset))?;
        // The baseline's area comes first, so nothing in the list precedes its code.
        let held = self.held[..self.held.partition_point(|held| held.0 <= offset as u32)].last();
        Some((pc, held.map_or(Held::homes(), |held| held.1.and_resident())))
    }
}

fn counters_offset(number: usize) -> usize {
    COUNTERS + number * size_of::<Counters>()
}

/// Whether a jump that starts at `offset` spans two cache lines.
pub(crate) fn spans_lines(offset: usize) -> bool {
    offset % CACHE_LINE + JUMP_BYTES > CACHE_LINE
}
