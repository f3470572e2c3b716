//! Which guest pages are executable, and which translations were made from each.
//!
//! From a page that can change, the bytes that have been translated are kept. They act as the
//! guest's instruction cache: later translations read them too, and a flush compares them with memory.

use super::page_copy::{PAGE_BYTES, PageCopy};
use super::translations::UnitId;
use rangemap::RangeMap;
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_frontend::lift::Code;
use rvrun_frontend::memory;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::ops::Range;

#[derive(Default)]
pub struct CodeMap {
    /// Whether each executable range is mutable.
    executable: RangeMap<u64, bool>,
    /// The pages that have been read, by their addresses.
    pages: FxHashMap<u64, Page>,
    /// The translated bytes of those that are mutable.
    copies: FxHashMap<u64, Box<PageCopy>>,
    /// Counts the changes to all pages.
    clock: u64,
    /// An illegal instruction is read at these addresses.
    breakpoints: FxHashSet<u64>,
}

struct Page {
    /// When the page was first read, or last found changed.
    version: u64,
    units: Vec<(UnitId, Range<u16>)>,
}

/// The guest bytes that a translation was made from.
#[derive(Default)]
pub struct Footprint(SmallVec<[PageUse; 2]>);

struct PageUse {
    address: u64,
    version: u64,
    is_mutable: bool,
    /// Spans every byte that was read.
    bytes: Range<u16>,
}

/// Reads guest code, and records what it has read.
pub struct Reader<'a>(RefCell<(&'a mut CodeMap, Footprint)>);

impl CodeMap {
    /// Returns the units that are now stale.
    pub fn map(&mut self, range: Range<u64>, mutable: bool) -> Vec<UnitId> {
        let changed = self.executable.overlapping(&range).any(|(_, &was_mutable)| was_mutable != mutable);
        let stale = if changed { self.unmap(range.clone()) } else { Vec::new() };
        if !range.is_empty() {
            self.executable.insert(range, mutable);
        }
        stale
    }

    /// Returns the units that are now stale.
    pub fn unmap(&mut self, range: Range<u64>) -> Vec<UnitId> {
        if range.is_empty() || !self.executable.overlaps(&range) {
            return Vec::new();
        }
        self.executable.remove(range.clone());
        self.forget(range)
    }

    /// Forgets what has been translated from the pages of `range`, and returns those units.
    pub fn forget(&mut self, range: Range<u64>) -> Vec<UnitId> {
        let range = range.start & !(PAGE_BYTES - 1)..range.end;
        let addresses: Vec<u64> = if (range.end - range.start) / PAGE_BYTES < self.pages.len() as u64 {
            range.step_by(PAGE_BYTES as usize).collect()
        } else {
            self.pages.keys().copied().filter(|address| range.contains(address)).collect()
        };
        let pages = addresses.iter().filter_map(|address| {
            self.copies.remove(address);
            self.pages.remove(address)
        });
        pages.flat_map(|page| page.units).map(|(unit, _)| unit).collect()
    }

    /// Returns the units whose bytes are no longer those in memory.
    pub fn find_changes(&mut self) -> Vec<UnitId> {
        let mut stale = Vec::new();
        for (&address, copy) in &mut self.copies {
            let changed = copy.take_changes(address);
            if changed.is_empty() {
                continue;
            }
            let Some(page) = self.pages.get_mut(&address) else { continue };
            self.clock += 1;
            page.version = self.clock;
            let is_hit = |(_, span): &mut (UnitId, Range<u16>)| {
                let first = changed.partition_point(|&offset| offset < span.start);
                changed.get(first).is_some_and(|&offset| offset < span.end)
            };
            stale.extend(page.units.extract_if(.., is_hit).map(|(unit, _)| unit));
        }
        stale
    }

    /// Forgets all that has been translated.
    pub fn forget_pages(&mut self) {
        self.pages.clear();
        self.copies.clear();
    }

    pub fn set_breakpoint(&mut self, pc: u64, is_set: bool) {
        _ = if is_set { self.breakpoints.insert(pc) } else { self.breakpoints.remove(&pc) };
    }

    pub fn is_executable(&self, address: u64) -> bool {
        self.executable.contains_key(&address)
    }

    pub fn reader(&mut self) -> Reader<'_> {
        Reader(RefCell::new((self, Footprint::default())))
    }

    /// Whether nothing that `footprint` covers has changed since it was read.
    pub fn is_current(&self, footprint: &Footprint) -> bool {
        footprint.0.iter().all(|used| self.pages.get(&used.address).is_some_and(|page| page.version == used.version))
    }

    /// Records that `unit` goes stale with the bytes of `footprint`, which must be current.
    pub fn record(&mut self, footprint: Footprint, unit: UnitId) {
        for used in footprint.0 {
            self.pages.entry(used.address).and_modify(|page| page.units.push((unit, used.bytes)));
        }
    }

    fn open(&mut self, address: u64, offset: u16) -> Option<PageUse> {
        let is_mutable = *self.executable.get(&(address + u64::from(offset)))?;
        let page = self.pages.entry(address).or_insert_with(|| {
            self.clock += 1;
            Page { version: self.clock, units: Vec::new() }
        });
        Some(PageUse { address, version: page.version, is_mutable, bytes: offset..offset })
    }
}

impl Reader<'_> {
    pub fn into_footprint(self) -> Footprint {
        self.0.into_inner().1
    }
}

impl Code for Reader<'_> {
    fn parcel(&self, address: u64) -> Option<u16> {
        let (map, Footprint(pages)) = &mut *self.0.borrow_mut();
        let (page, offset) = (address & !(PAGE_BYTES - 1), (address % PAGE_BYTES) as u16);
        let index = pages.iter().rposition(|used| used.address == page).or_else(|| {
            pages.push(map.open(page, offset)?);
            Some(pages.len() - 1)
        })?;
        let used = &mut pages[index];
        used.bytes = used.bytes.start.min(offset)..used.bytes.end.max(offset + 2);
        if !map.breakpoints.is_empty() && map.breakpoints.contains(&address) {
            return Some(0);
        }
        if !used.is_mutable {
            return memory::load(address).ok();
        }
        map.copies.entry(page).or_default().parcel(address)
    }
}
