//! The two files by which Linux's `perf` learns what translated code stands for.

use super::log::{append_to, naming};
use memmap2::MmapOptions;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

/// Opening the file for each block would show in the profile.
const BUFFER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A line of text for each piece of code.
    Map,
    /// Records with the time and the bytes, so that `perf annotate` works.
    Dump,
}

pub struct PerfFile {
    format: Format,
    path: PathBuf,
    buffer: Vec<u8>,
    pieces: u64,
}

impl PerfFile {
    pub fn create(format: Format) -> io::Result<PerfFile> {
        let process = std::process::id();
        let path = match format {
            Format::Map => format!("/tmp/perf-{process}.map").into(),
            Format::Dump => std::path::absolute(format!("jit-{process}.dump"))?,
        };
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(true).custom_flags(libc::O_NOFOLLOW);
        let mut file = options.open(&path).map_err(naming(&path))?;
        if format == Format::Dump {
            const MAGIC: u32 = 0x4a69_5444;
            let header = [MAGIC, 1, 40, libc::EM_X86_64.into(), 0, process].map(u32::to_le_bytes).concat();
            file.write_all(&[header, [now(), 0].map(u64::to_le_bytes).concat()].concat())?;
            // `perf record` finds the file by an executable mapping of it.
            // SAFETY: nothing reads the mapping.
            std::mem::forget(unsafe { MmapOptions::new().map_exec(&file) }.map_err(naming(&path))?);
        }
        Ok(PerfFile { format, path, buffer: Vec::new(), pieces: 0 })
    }

    pub fn add(&mut self, name: &str, code: &[u8]) {
        let (address, size) = (code.as_ptr().addr() as u64, code.len() as u64);
        match self.format {
            Format::Map => _ = writeln!(self.buffer, "{address:x} {size:x} {name}"),
            Format::Dump => {
                const CODE_LOAD: u64 = 0;
                // SAFETY: the call has no arguments and cannot fail.
                let ids = u64::from(std::process::id()) | (unsafe { libc::gettid() } as u64) << 32;
                let length = 7 * 8 + name.len() as u64 + 1 + size;
                let fields = [CODE_LOAD | length << 32, now(), ids, address, address, size, self.pieces];
                self.buffer.extend([fields.map(u64::to_le_bytes).as_flattened(), name.as_bytes(), &[0], code].concat());
            }
        }
        self.pieces += 1;
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        _ = append_to(&self.path).and_then(|mut file| file.write_all(&self.buffer));
        self.buffer.clear();
    }

    /// Starts the child's own file. From a dump, `perf` works out by itself what a child inherits.
    pub fn after_fork(&mut self) -> io::Result<()> {
        let parent = std::mem::replace(self, PerfFile::create(self.format)?);
        if self.format == Format::Map {
            self.buffer = [fs::read(parent.path)?, parent.buffer].concat();
        }
        Ok(())
    }
}

/// Nanoseconds on the clock of `perf record -k mono`.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
