//! The program break. The host's belongs to rvrun's allocator, so the guest's is a plain mapping.

use std::ops::Range;

use super::{AddressSpace, PAGE, Request, page_up};
use crate::linux::Result;
use crate::linux::limits::Limits;

impl AddressSpace {
    pub fn start_heap(&mut self, address: u64) {
        self.heap = address..address;
    }

    pub fn heap(&self) -> Range<u64> {
        self.heap.clone()
    }

    /// Moves the break if it can, and returns where it is.
    pub fn set_break(&mut self, wanted: u64, limits: &Limits) -> u64 {
        if (self.heap.start..self.layout.limit).contains(&wanted) && self.resize_heap(page_up(wanted), limits).is_ok() {
            self.heap.end = wanted;
        }
        self.heap.end
    }

    fn resize_heap(&mut self, end: u64, limits: &Limits) -> Result {
        let old_end = page_up(self.heap.end);
        if end < old_end {
            self.unmap(end, old_end - end)
        } else if end == old_end {
            Ok(0)
        } else if self.is_free(&(old_end..end + PAGE)) {
            self.map(Request::zeros(old_end..end, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_FIXED), limits)
        } else {
            Err(syscalls::Errno::ENOMEM)
        }
    }
}
