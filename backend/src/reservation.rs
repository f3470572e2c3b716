//! A range of addresses that becomes memory a part at a time.
//!
//! A limit on data counts every writable page, used or not, so a large arena cannot be mapped whole.

use std::io;
use std::ops::Range;

pub struct Reservation {
    start: *mut u8,
    size: usize,
}

// SAFETY: it owns its pages, as a `Box` does.
unsafe impl Send for Reservation {}

impl Reservation {
    pub fn new(size: usize) -> io::Result<Reservation> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the kernel chooses unused addresses.
        match unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Reservation { start: start.cast(), size }),
        }
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    /// Makes whole pages readable, writable and executable.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        assert!(range.end <= self.size);
        let everything = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: the pages are this reservation's, and only gain rights.
        match unsafe { libc::mprotect(self.at(range.start).cast(), range.len(), everything) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Advice is only for speed, so it may fail.
    ///
    /// # Safety
    /// If `advice` discards the pages' contents, nothing may need them.
    pub unsafe fn advise(&self, range: Range<usize>, advice: i32) {
        assert!(range.end <= self.size);
        // SAFETY: the pages are this reservation's, and the caller vouches for their contents.
        unsafe { libc::madvise(self.at(range.start).cast(), range.len(), advice) };
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the pages are this reservation's, and nothing uses them after it.
        unsafe { libc::munmap(self.start.cast(), self.size) };
    }
}
