//! The bytes that have been translated from a page that can change.
//!
//! A guest that compiles code flushes thousands of times a second, and every flush compares every
//! copy with memory. So a comparison touches only the cache lines that hold translated bytes.

use rvrun_frontend::memory;

pub const PAGE_BYTES: u64 = 4096;
const LINE_BYTES: u64 = 64;
const LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;
const PARCELS: usize = LINE_BYTES as usize / 2;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([u64; PARCELS / 4]);

pub struct PageCopy {
    /// A bit for each line that has a translated parcel.
    lines_in_use: u64,
    /// For each line, a bit for each translated parcel.
    used: [u32; LINES],
    /// The other parcels are as memory last had them, so that most lines compare equal as a whole.
    lines: [Line; LINES],
}

impl Default for PageCopy {
    fn default() -> PageCopy {
        PageCopy { lines_in_use: 0, used: [0; LINES], lines: [Line::default(); LINES] }
    }
}

impl Line {
    fn parcel(&self, index: usize) -> u16 {
        (self.0[index / 4] >> (index % 4 * 16)) as u16
    }

    fn set_parcel(&mut self, index: usize, parcel: u16) {
        self.0[index / 4] ^= u64::from(self.parcel(index) ^ parcel) << (index % 4 * 16);
    }

    fn is_at(&self, address: u64) -> bool {
        (0..).zip(self.0).all(|(index, word)| memory::load(address + 8 * index) == Ok(word))
    }
}

impl PageCopy {
    /// The parcel at `address` as it was first translated. None if it cannot be read.
    pub fn parcel(&mut self, address: u64) -> Option<u16> {
        let (line, index) = ((address % PAGE_BYTES / LINE_BYTES) as usize, (address % LINE_BYTES / 2) as usize);
        if self.used[line] >> index & 1 == 0 {
            self.lines[line].set_parcel(index, memory::load(address).ok()?);
            self.used[line] |= 1 << index;
            self.lines_in_use |= 1 << line;
        }
        Some(self.lines[line].parcel(index))
    }

    /// Forgets the translated parcels that `page` no longer holds, and returns their offsets in order.
    pub fn take_changes(&mut self, page: u64) -> Vec<u16> {
        let (mut changed, mut remaining) = (Vec::new(), self.lines_in_use);
        while remaining != 0 {
            let line = remaining.trailing_zeros() as usize;
            remaining &= remaining - 1;
            if !self.lines[line].is_at(page + line as u64 * LINE_BYTES) {
                self.update(page, line, &mut changed);
            }
        }
        changed
    }

    #[cold]
    fn update(&mut self, page: u64, line: usize, changed: &mut Vec<u16>) {
        for index in 0..PARCELS {
            let offset = line as u64 * LINE_BYTES + 2 * index as u64;
            let now = memory::load(page + offset).ok();
            if self.used[line] >> index & 1 != 0 && now != Some(self.lines[line].parcel(index)) {
                self.used[line] &= !(1 << index);
                changed.push(offset as u16);
            }
            self.lines[line].set_parcel(index, now.unwrap_or(0));
        }
        self.lines_in_use &= !(u64::from(self.used[line] == 0) << line);
    }
}
