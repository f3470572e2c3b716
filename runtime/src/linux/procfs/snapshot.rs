//! Puts a mended file's text behind the guest's descriptor.
//!
//! The text goes into a memory file named after the real one. procfs makes a file's text anew when
//! it is read from the start again, and the name is all that it takes to do the same.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use super::descriptors::Suspects;
use super::directory::read_all;
use super::files;
use crate::linux::host::{self, Sysno};
use crate::linux::limits;
use crate::linux::paths::HostPath;
use crate::linux::process::Process;

const PREFIX: &[u8] = b"rvrun:";

static SNAPSHOTS: Suspects = Suspects::new();

/// Takes a snapshot again, if the descriptor is one.
pub fn refresh(process: &Process, fd: RawFd) {
    if !SNAPSHOTS.may_hold(fd) {
        return;
    }
    let name = host::read_link(libc::AT_FDCWD, &HostPath::of_descriptor(fd)).unwrap_or_default();
    let source = name.strip_prefix(b"/memfd:").and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(b" (deleted)"));
    if let Some(source) = source {
        replace(process, fd, &HostPath::new(source));
    }
}

/// Puts a snapshot of `source` at `fd`, if that file needs mending.
pub fn replace(process: &Process, fd: RawFd, source: &HostPath) -> Option<()> {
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
    SNAPSHOTS.add(fd);
    Some(())
}
