//! The guest's address space.
//!
//! Guest mappings are host mappings, all below `Layout::limit`, and rvrun's own are all above it.
//! rvrun picks every address itself so that this stays true, and records what is mapped so that it
//! can tell the engine where code is.

pub mod calls;
mod heap;
mod layout;
mod mapping;
mod remap;
mod segments;

use std::ops::Range;
use std::sync::Arc;

use libc::{PROT_EXEC, PROT_WRITE};
use rangemap::{RangeMap, RangeSet};
use syscalls::Errno;

pub use self::layout::{Layout, PAGE, page_down, page_up};
pub use self::mapping::Request;
use super::Result;
use super::limits::{Limits, UNLIMITED};
use crate::engine::Engine;

/// What is known of a run of mapped pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Region {
    protection: i32,
    kind: Kind,
    /// Whether the bytes may have changed since they were mapped.
    mutable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Private,
    Shared,
    /// A System V segment, with the address of its first byte.
    Segment(u64),
    /// All the room that the main stack may grow into.
    Stack,
}

impl Region {
    fn new(protection: i32, kind: Kind) -> Self {
        Self { protection, kind, mutable: kind != Kind::Private || protection & PROT_WRITE != 0 }
    }

    /// Whether the region's code is mutable, if it holds code.
    fn code(&self) -> Option<bool> {
        (self.protection & PROT_EXEC != 0).then_some(self.mutable)
    }

    /// Whether RLIMIT_DATA counts the region.
    fn is_data(&self) -> bool {
        self.kind == Kind::Private && self.protection & PROT_WRITE != 0
    }
}

pub struct AddressSpace {
    engine: Arc<Engine>,
    layout: Layout,
    regions: RangeMap<u64, Region>,
    /// The complement of `regions`, so that finding room skips over runs of mappings.
    free: RangeSet<u64>,
    /// From the initial program break to the present one.
    heap: Range<u64>,
    /// The flags for `mlock2`, while `mlockall(MCL_FUTURE)` is in force.
    lock_future: Option<u64>,
    distrusts_code: bool,
}

impl AddressSpace {
    pub fn new(engine: Arc<Engine>, layout: Layout) -> Self {
        let free = std::iter::once(0..layout.limit).collect();
        Self { engine, layout, regions: RangeMap::new(), free, heap: 0..0, lock_future: None, distrusts_code: false }
    }

    /// The protection of the page at an address, if it is mapped.
    pub fn protection(&self, address: u64) -> Option<i32> {
        self.regions.get(&address).map(|region| region.protection)
    }

    /// The whole pages of a range that a guest gave, if they lie in its address space.
    fn pages(&self, start: u64, length: u64) -> Option<Range<u64>> {
        let end = start.checked_add(length.checked_next_multiple_of(PAGE)?)?;
        (end <= self.layout.limit).then_some(start..end)
    }

    fn is_free(&self, range: &Range<u64>) -> bool {
        self.free.get(&range.start).is_some_and(|gap| gap.end >= range.end)
    }

    /// Picks an address for `length` bytes: the hint if there is room, else the highest below the
    /// stack, else the lowest above it.
    pub fn find_room(&self, hint: u64, length: u64, alignment: u64) -> Result {
        let wanted = page_down(hint).max(layout::LOWEST).checked_next_multiple_of(alignment);
        let wanted = wanted.filter(|_| hint >= PAGE).and_then(|start| self.pages(start, length));
        if let Some(range) = wanted.filter(|range| self.is_free(range)) {
            return Ok(range.start);
        }
        let usual = layout::LOWEST..self.layout.stack_room.start;
        let below = self.free.overlapping(&usual).rev().find_map(|gap| {
            let start = gap.end.min(usual.end).checked_sub(length)? & !(alignment - 1);
            (start >= gap.start.max(usual.start)).then_some(start)
        });
        let spare = self.layout.stack_room.end..self.layout.limit;
        let above = || {
            self.free.overlapping(&spare).find_map(|gap| {
                let start = gap.start.max(spare.start).checked_next_multiple_of(alignment)?;
                (start.checked_add(length)? <= gap.end).then_some(start)
            })
        };
        below.or_else(above).ok_or(Errno::ENOMEM)
    }

    /// The regions in a range, cut to it.
    fn within(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Region)> {
        let Range { start, end } = *range;
        let cut = move |(found, region): (&Range<u64>, &Region)| (found.start.max(start)..found.end.min(end), *region);
        self.regions.overlapping(start..end).map(cut).filter(|(part, _)| !part.is_empty())
    }

    fn record(&mut self, range: Range<u64>, region: Region) {
        self.free.remove(range.clone());
        self.regions.insert(range, region);
    }

    fn forget(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.regions.remove(range.clone());
            self.free.insert(range);
        }
    }

    /// Runs `change`, which may replace what is in `range`, while the engine sees no code there.
    fn changing<T>(&mut self, range: &Range<u64>, change: impl FnOnce(&mut Self) -> T) -> T {
        if self.within(range).any(|(_, region)| region.code().is_some()) {
            self.engine.unmap_code(range.clone());
        }
        let outcome = change(self);
        for (part, region) in self.within(range) {
            if let Some(mutable) = region.code() {
                self.engine.map_code(part, mutable);
            }
        }
        outcome
    }

    /// Checks that `length` more bytes like `region`, in place of `replaced`, stay within limits.
    fn admit(&self, limits: &Limits, length: u64, region: Region, replaced: &Range<u64>) -> Result<()> {
        let exceeds = |limit: u64, counts: fn(&Region) -> bool| {
            let size = |range: &Range<u64>| -> u64 {
                self.within(range).filter(|(_, region)| counts(region)).map(|(part, _)| part.end - part.start).sum()
            };
            let kept = || size(&(0..self.layout.limit)) - size(replaced);
            limit != UNLIMITED && counts(&region) && kept().saturating_add(length) > limit
        };
        if exceeds(limits.address_space(), |region| region.kind != Kind::Stack)
            || exceeds(limits.data(), Region::is_data)
        {
            return Err(Errno::ENOMEM);
        }
        Ok(())
    }
}
