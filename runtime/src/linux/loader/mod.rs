//! Loads a program and its dynamic loader, as Linux's `execve` does.

mod elf;
mod stack;

use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use syscalls::Errno;

pub use self::elf::{Candidate, Defect, Elf};
pub use self::stack::{InitialStack, Strings};
use super::limits::Limits;
use super::memory::{AddressSpace, Layout, Request, page_down, page_up};
use super::paths::{HostPath, Root};
use super::{Error, Result, guest, host};

/// Where Debian and Ubuntu install their riscv64 cross libraries.
const CROSS_LIBRARIES: &str = "/usr/riscv64-linux-gnu";

/// Where a file's parts are in memory.
#[derive(Clone, Debug)]
pub struct Placement {
    /// What was added to the file's addresses.
    pub bias: u64,
    pub entry: u64,
    pub headers: u64,
    pub header_count: u64,
    pub code: Range<u64>,
    pub data: Range<u64>,
}

/// A program in memory.
#[derive(Clone, Debug)]
pub struct Image {
    pub program: Placement,
    pub interpreter: Option<Placement>,
    pub executable_stack: bool,
}

fn path_of(name: &CStr) -> PathBuf {
    OsStr::from_bytes(name.to_bytes()).into()
}

/// Opens a file to load. A FIFO must not block the caller.
pub fn open(directory: i32, path: &CStr, flags: i32) -> std::result::Result<Candidate, Defect> {
    let file = host::open(directory, path, flags | libc::O_RDONLY | libc::O_NONBLOCK | libc::O_NOCTTY);
    Candidate::new(file.map_err(Defect::Unreadable)?)
}

/// Opens the dynamic loader that a program names, if any, and says which tree the program runs in.
/// With none named, the cross libraries serve as one if need be.
pub fn find_interpreter(program: &Elf, root: &Root) -> std::result::Result<(Root, Option<Elf>), Error> {
    let Some(name) = &program.interpreter else { return Ok((root.clone(), None)) };
    let path = root.find(HostPath::new(name.to_bytes()), true);
    match open(libc::AT_FDCWD, &path, 0).and_then(Candidate::parse) {
        Ok(interpreter) => Ok((root.clone(), Some(interpreter))),
        Err(Defect::Unreadable(Errno::ENOENT)) if root.tree().is_none() => {
            find_interpreter(program, &Root::new(Some(Path::new(CROSS_LIBRARIES))))
        }
        Err(Defect::Unreadable(Errno::ENOENT)) => Err(Error::MissingLoader(path_of(name))),
        Err(defect) => Err(Error::Loader { path: path_of(&path), defect }),
    }
}

pub fn load(space: &mut AddressSpace, program: &Elf, interpreter: Option<&Elf>, limits: &Limits) -> Result<Image> {
    // A relocatable file that names no loader may be one, and must leave room for its program.
    let among_libraries = program.relocatable && interpreter.is_none();
    let placement = place(space, program, if among_libraries { 0 } else { Layout::PROGRAM_BASE }, limits)?;
    space.start_heap(if among_libraries {
        Layout::PROGRAM_BASE
    } else {
        program.span().end.wrapping_add(placement.bias)
    });
    let interpreter = interpreter.map(|interpreter| place(space, interpreter, 0, limits)).transpose()?;
    Ok(Image { program: placement, interpreter, executable_stack: program.executable_stack })
}

fn place(space: &mut AddressSpace, elf: &Elf, hint: u64, limits: &Limits) -> Result<Placement> {
    let span = elf.span();
    let bias = match elf.relocatable {
        true => {
            space.find_room(hint & !(elf.alignment - 1), span.end - span.start, elf.alignment)?.wrapping_sub(span.start)
        }
        false => 0,
    };
    let (mut code, mut data) = (None, 0..0);
    for segment in &elf.segments {
        let (start, end) = (segment.memory.start.wrapping_add(bias), segment.memory.end.wrapping_add(bias));
        let file_end = start + segment.file_size;
        let mut zeros = page_down(start)..page_up(end);
        if segment.file_size != 0 {
            let request = Request {
                address: zeros.start,
                length: file_end - zeros.start,
                protection: segment.protection,
                flags: libc::MAP_PRIVATE | libc::MAP_FIXED,
                fd: elf.file.as_raw_fd(),
                offset: page_down(segment.offset),
            };
            space.map(request, limits)?;
            zeros.start = page_up(file_end);
            if end > file_end && segment.protection & libc::PROT_WRITE != 0 {
                guest::write(file_end, &vec![0; (zeros.start - file_end) as usize])?;
            }
        }
        if !zeros.is_empty() {
            let protection = libc::PROT_READ | libc::PROT_WRITE | segment.protection;
            space.map(Request::zeros(zeros, protection, libc::MAP_FIXED), limits)?;
        }
        if segment.protection & libc::PROT_EXEC != 0 {
            code.get_or_insert(start..file_end).end = file_end;
        }
        data = start..file_end;
    }
    let (entry, headers) = (elf.entry.wrapping_add(bias), elf.headers.wrapping_add(bias));
    Ok(Placement { bias, entry, headers, header_count: elf.header_count, code: code.unwrap_or(0..0), data })
}
