//! Notices the files of procfs that the guest opens.

use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering};

use super::directory::is_procfs;
use super::snapshot;
use crate::linux::paths::HostPath;
use crate::linux::process::Process;
use crate::linux::{host, lock};

/// The descriptors that may be of some kind. It errs towards more, so nobody need follow `close`.
pub struct Suspects(AtomicU64);

impl Suspects {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, fd: RawFd) {
        self.0.fetch_or(1 << (fd & 63), Ordering::Relaxed);
    }

    pub fn may_hold(&self, fd: RawFd) -> bool {
        self.0.load(Ordering::Relaxed) >> (fd & 63) & 1 != 0
    }
}

/// The files named `mem`, through which a process can write even to code that is read-only.
static MEMORY_FILES: Suspects = Suspects::new();

/// Acts on a file that the guest has just opened with `flags`, if it is one that needs it.
pub fn mend_opened(process: &Process, fd: RawFd, flags: i32, file: &libc::stat) {
    let is_empty_file = file.st_size == 0 && file.st_mode & libc::S_IFMT == libc::S_IFREG;
    if !is_empty_file || libc::major(file.st_dev) != 0 || flags & libc::O_PATH != 0 || !is_procfs(fd) {
        return;
    }
    let source = HostPath::new(&host::read_link(libc::AT_FDCWD, &HostPath::of_descriptor(fd)).unwrap_or_default());
    if flags & libc::O_ACCMODE == libc::O_RDONLY {
        snapshot::replace(process, fd, &source);
    } else if source.split().1 == b"mem" {
        lock(&process.program.memory).distrust_code();
        MEMORY_FILES.add(fd);
    }
}

/// Linux flushes the instruction cache after it has written to a process's memory.
pub fn after_write(process: &Process, fd: RawFd) {
    if MEMORY_FILES.may_hold(fd) && is_procfs(fd) {
        process.program.engine.flush_icache();
    }
}
