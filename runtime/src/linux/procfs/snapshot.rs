//! Puts a mended file's text behind the guest's descriptor.
//!
//! The text goes into a memory file named after the real one. procfs makes a file's text anew when
//! it is read from the start again, and the name is all that it takes to do the same.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use super::directory::{is_procfs, read_all};
use super::files;
use crate::linux::host::{self, Sysno};
use crate::linux::limits;
use crate::linux::paths::HostPath;
use crate::linux::process::Process;

const PREFIX: &[u8] = b"rvrun:";

/// A bit for each descriptor, modulo 64, that may be a snapshot.
static SUSPECTS: AtomicU64 = AtomicU64::new(0);

fn suspect(fd: RawFd) -> u64 {
    1 << (fd & 63)
}

/// Mends a file that the guest has just opened for reading, if it is one that needs it.
pub fn mend_opened(process: &Process, fd: RawFd, path: &HostPath) {
    if files::mender(process, path.split().1).is_some()
        && is_procfs(fd)
        && let Ok(source) = host::read_link(libc::AT_FDCWD, &HostPath::of_descriptor(fd))
    {
        replace(process, fd, &HostPath::new(&source));
    }
}

/// Takes a snapshot again, if the descriptor is one.
pub fn refresh(process: &Process, fd: RawFd) {
    if SUSPECTS.load(Ordering::Relaxed) & suspect(fd) == 0 {
        return;
    }
    let name = host::read_link(libc::AT_FDCWD, &HostPath::of_descriptor(fd)).unwrap_or_default();
    let source = name.strip_prefix(b"/memfd:").and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(b" (deleted)"));
    if let Some(source) = source {
        replace(process, fd, &HostPath::new(source));
    }
}

fn replace(process: &Process, fd: RawFd, source: &HostPath) -> Option<()> {
    let (directory, name) = source.split();
    let host_text = || read_all(&host::open(libc::AT_FDCWD, source, libc::O_RDONLY).ok()?);
    let text = files::mender(process, name)?(process, directory, &host_text)?;
    // Writing past RLIMIT_FSIZE would raise SIGXFSZ.
    if limits::exchange_host(libc::RLIMIT_FSIZE, None).ok()?[0] < text.len() as u64 {
        return None;
    }
    let name = HostPath::joined(&[PREFIX, source.bytes()]);
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let mut file = unsafe {
        File::from_raw_fd(
            host::call(Sysno::memfd_create, [host::input(&*name), libc::MFD_CLOEXEC.into()]).ok()? as RawFd
        )
    };
    file.write_all(&text).ok()?;
    let for_reading = host::open(libc::AT_FDCWD, &HostPath::of_descriptor(file.as_raw_fd()), libc::O_RDONLY).ok()?;
    let flags = if host::closes_on_exec(fd) { libc::O_CLOEXEC } else { 0 };
    // SAFETY: the descriptor that is replaced is the guest's.
    unsafe { host::call(Sysno::dup3, [for_reading.as_raw_fd() as u64, fd as u64, flags as u64]).ok()? };
    SUSPECTS.fetch_or(suspect(fd), Ordering::Relaxed);
    Some(())
}
