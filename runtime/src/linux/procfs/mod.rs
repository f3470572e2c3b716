//! What /proc shows of the guest.
//!
//! Most of it is right because the host's kernel is told where the guest's arguments, stack and
//! auxiliary vector are (`identity`), which other processes then see too. The rest is mended by
//! what a call has reached, not by how the path was spelled, so every route gives the same.

mod descriptors;
mod directory;
mod exe;
mod files;
mod identity;
mod maps;
mod snapshot;

use std::os::fd::RawFd;

pub use self::descriptors::{after_write, mend_opened};
use self::directory::ProcessDirectory;
pub use self::exe::{follow_exe, follow_links_to_exe, may_be_rvrun, read_exe};
pub use self::identity::{Identity, set_name};
pub use self::maps::file_at;
pub use self::snapshot::refresh;
use super::paths::HostPath;
use super::process::{Process, Program};
use super::{Result, guest, host, lock};

/// The guest's lines of this process's maps. There are none without /proc.
pub fn own_mappings(program: &Program) -> Vec<u8> {
    maps::of_guest(&std::fs::read("/proc/thread-self/maps").unwrap_or_default(), program.layout.limit, &[])
}

/// The link count of a directory named `task`, if it is this process's.
pub fn task_links(process: &Process, directory: RawFd, path: &HostPath) -> Option<u32> {
    let trimmed = HostPath::new(path.bytes().strip_suffix(b"/").unwrap_or(path.bytes()));
    let (parent, b"task") = trimmed.split() else { return None };
    ProcessDirectory::of_guest(directory, parent)
        .filter(ProcessDirectory::is_own)
        .map(|_| 2 + thread_count(process) as u32)
}

/// A main thread that has exited still counts.
fn thread_count(process: &Process) -> usize {
    let threads = lock(&process.threads);
    threads.len() + usize::from(!threads.contains(&host::process_id()))
}

/// Removes rvrun's own threads from what `getdents64` returned, and gives the new length.
pub fn hide_own_threads(process: &Process, fd: RawFd, address: u64, length: u64) -> Result {
    const LENGTH: usize = 16;
    const TYPE: usize = 18;
    const NAME: usize = 19;
    /// The size of the entries `.` and `..`.
    const DOTS: u64 = 48;
    let starts_with_digit = |entry: u64| {
        entry < length && guest::get(address + entry + NAME as u64).is_ok_and(|byte: u8| byte.is_ascii_digit())
    };
    if !(0..=DOTS).step_by(24).any(starts_with_digit) || !directory::is_procfs(fd) {
        return Ok(length);
    }
    let mut entries = vec![0; length as usize];
    guest::read(address, &mut entries)?;
    let (mut rest, mut kept, own) = (&entries[..], Vec::new(), host::process_id());
    while let Some(&[low, high]) = rest.get(LENGTH..TYPE)
        && let Some((entry, next)) = rest.split_at_checked(usize::from(u16::from_le_bytes([low, high])).max(NAME))
    {
        let id =
            std::ffi::CStr::from_bytes_until_nul(&entry[NAME..]).ok().and_then(|name| name.to_str().ok()?.parse().ok());
        let is_hidden = |id| id != own && !process.has_thread(id) && host::thread_exists(own, id);
        if entry[TYPE] != libc::DT_DIR || !id.is_some_and(is_hidden) {
            kept.extend_from_slice(entry);
        }
        rest = next;
    }
    guest::write(address, &kept)?;
    Ok(kept.len() as u64)
}
