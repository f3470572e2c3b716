//! Which guest pages are executable, and which translations were made from each.
//!
//! From a page that can change, the bytes that have been translated are kept. They act as the
//! guest's instruction cache: later translations read them too, and a flush compares them with memory.

use super::page_copy::{PAGE_BYTES, PageCopy};
use super::source::Source;
use super::translations::UnitId;
use rangemap::RangeMap;
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_frontend::lift::Code;
use rvrun_frontend::memory;
use std::cell::RefCell;
use std::ops::Range;

#[derive(Default)]
pub struct CodeMap {
    /// Whether each executable range is mutable.
    executable: RangeMap<u64, bool>,
    /// The range that was last looked up, which nearly every look-up finds again.
    recent: (Range<u64>, bool),
    /// The mutable pages that have been read, by their addresses.
    pages: FxHashMap<u64, Box<Page>>,
    /// What was translated from the other pages. They are rarely unmapped, so a list serves.
    fixed: Vec<(UnitId, Range<u64>)>,
    /// An illegal instruction is read at these addresses.
    breakpoints: FxHashSet<u64>,
}

#[derive(Default)]
struct Page {
    copy: PageCopy,
    units: Vec<(UnitId, Range<u16>)>,
}

/// Reads guest code, and adds what it reads to a `Source`.
pub struct Reader<'a>(RefCell<(&'a mut CodeMap, &'a mut Source)>);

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
        let stale = self.forget(range.clone());
        self.executable.remove(range);
        self.recent = Default::default();
        stale
    }

    /// Forgets what has been translated from `range`, and returns those units.
    pub fn forget(&mut self, range: Range<u64>) -> Vec<UnitId> {
        let mut stale = Vec::new();
        if self.executable.overlapping(&range).any(|(_, &mutable)| !mutable) {
            let overlaps = |(_, run): &mut (UnitId, Range<u64>)| run.start < range.end && range.start < run.end;
            stale.extend(self.fixed.extract_if(.., overlaps).map(|(unit, _)| unit));
        }
        let range = range.start & !(PAGE_BYTES - 1)..range.end;
        let addresses: Vec<u64> = if (range.end - range.start) / PAGE_BYTES < self.pages.len() as u64 {
            range.step_by(PAGE_BYTES as usize).collect()
        } else {
            self.pages.keys().copied().filter(|address| range.contains(address)).collect()
        };
        let pages = addresses.iter().filter_map(|address| self.pages.remove(address));
        stale.extend(pages.flat_map(|page| page.units).map(|(unit, _)| unit));
        stale
    }

    /// Returns the units whose bytes are no longer those in memory.
    pub fn find_changes(&mut self) -> Vec<UnitId> {
        let mut stale = Vec::new();
        for (&address, page) in &mut self.pages {
            let changed = page.copy.take_changes(address);
            if changed.is_empty() {
                continue;
            }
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
        self.fixed.clear();
    }

    pub fn set_breakpoint(&mut self, pc: u64, is_set: bool) {
        _ = if is_set { self.breakpoints.insert(pc) } else { self.breakpoints.remove(&pc) };
    }

    /// Whether the bytes at `address` are mutable. None if they are not executable.
    #[inline]
    pub fn mutability(&mut self, address: u64) -> Option<bool> {
        if !self.recent.0.contains(&address) {
            self.recent = self.executable.get_key_value(&address).map(|(range, &mutable)| (range.clone(), mutable))?;
        }
        Some(self.recent.1)
    }

    /// Empties `source`, and fills it with what is read.
    pub fn reader<'a>(&'a mut self, source: &'a mut Source) -> Reader<'a> {
        source.clear();
        Reader(RefCell::new((self, source)))
    }

    #[inline]
    pub fn parcel(&mut self, address: u64) -> Option<u16> {
        match self.mutability(address)? {
            _ if !self.breakpoints.is_empty() && self.breakpoints.contains(&address) => Some(0),
            true => self.copied_parcel(address),
            false => memory::load(address).ok(),
        }
    }

    fn copied_parcel(&mut self, address: u64) -> Option<u16> {
        self.pages.entry(address & !(PAGE_BYTES - 1)).or_default().copy.parcel(address)
    }

    /// Whether the guest would execute the very bytes of `source`.
    pub fn holds(&mut self, source: &Source) -> bool {
        let mut rest = &source.bytes[..];
        source.runs.iter().all(|run| {
            let Some(bytes) = rest.split_off(..run.end.wrapping_sub(run.start) as usize) else { return false };
            let is_plain = self.mutability(run.start) == Some(false)
                && run.end <= self.recent.0.end
                && self.breakpoints.is_empty();
            if is_plain && bytes.len() >= 8 {
                // The last word may overlap the one before.
                let mut offsets = (0..bytes.len() - 8).step_by(8).chain([bytes.len() - 8]);
                return offsets.all(|offset| {
                    memory::load(run.start + offset as u64).ok().map(u64::to_le_bytes).as_ref()
                        == bytes[offset..].first_chunk()
                });
            }
            let mut parcels = bytes.as_chunks().0.iter().zip((run.start..).step_by(2));
            parcels.all(|(&parcel, address)| self.parcel(address) == Some(u16::from_le_bytes(parcel)))
        })
    }

    /// Records that `unit` goes stale with the bytes of `source`, which the map must hold.
    pub fn record(&mut self, source: &Source, unit: UnitId) {
        for run in &source.runs {
            let mut start = run.start;
            while start < run.end {
                let page = start & !(PAGE_BYTES - 1);
                let end = run.end.min(page + PAGE_BYTES);
                if self.mutability(start) == Some(true) {
                    self.pages.entry(page).or_default().units.push((unit, (start - page) as u16..(end - page) as u16));
                } else if let Some((_, last)) = self
                    .fixed
                    .last_mut()
                    .filter(|last| last.0 == unit && last.1.start / PAGE_BYTES == page / PAGE_BYTES)
                {
                    *last = last.start.min(start)..last.end.max(end);
                } else {
                    self.fixed.push((unit, start..end));
                }
                start = end;
            }
        }
    }
}

impl Code for Reader<'_> {
    #[inline]
    fn parcel(&self, address: u64) -> Option<u16> {
        let (map, source) = &mut *self.0.borrow_mut();
        let parcel = map.parcel(address)?;
        match source.runs.last_mut() {
            Some(run) if run.end == address => run.end += 2,
            Some(run) if run.contains(&address) => return Some(parcel),
            _ => source.runs.push(address..address + 2),
        }
        source.bytes.extend_from_slice(&parcel.to_le_bytes());
        Some(parcel)
    }
}
