//! What /proc shows of the guest.
//!
//! Most of it is right because the host's kernel is told where the guest's arguments, stack and
//! auxiliary vector are (`identity`), which other processes then see too. The rest is mended when
//! a path's last name is one of a few and turns out to lie in procfs, whatever route led there.

mod directory;
mod files;
mod identity;
mod maps;
mod snapshot;

use std::os::fd::RawFd;

use self::directory::ProcessDirectory;
pub use self::identity::{Identity, set_name};
pub use self::maps::file_at;
pub use self::snapshot::{mend_opened, refresh};
use super::paths::HostPath;
use super::process::{Process, Program};
use super::{Result, guest, host, lock};
use crate::debug::FileMapping;

/// The guest's lines of this process's maps. There are none without /proc.
pub fn own_mappings(program: &Program) -> Vec<u8> {
    maps::of_guest(&std::fs::read("/proc/thread-self/maps").unwrap_or_default(), program.layout.limit, &[])
}

/// What a link named `exe` should read as, if it belongs to a process that rvrun runs.
pub fn read_exe(program: &Program, directory: RawFd, path: &HostPath) -> Option<Vec<u8>> {
    find_exe(program, directory, path).map(|(_, mapping)| mapping.path)
}

/// Where such a link should lead.
pub fn follow_exe(program: &Program, directory: RawFd, path: &HostPath) -> Option<HostPath> {
    let (process, mapping) = find_exe(program, directory, path)?;
    let by_name = HostPath::new(&mapping.path);
    if host::status(libc::AT_FDCWD, &by_name, 0).is_err()
        && let Some(id) = process.id()
    {
        // A file that has lost its name can be reached only through a mapping, and with privilege.
        return Some(HostPath::new(
            format!("/proc/{id}/map_files/{:x}-{:x}", mapping.range.start, mapping.range.end).as_bytes(),
        ));
    }
    Some(by_name)
}

fn find_exe(program: &Program, directory: RawFd, path: &HostPath) -> Option<(ProcessDirectory, FileMapping)> {
    let (parent, b"exe") = path.split() else { return None };
    let process = ProcessDirectory::of_guest(directory, parent)?;
    let inside = if process.is_own() { program.identity.headers } else { process.auxiliary(libc::AT_PHDR)? };
    let mapping = maps::file_at(&process.read(c"maps")?, inside)?;
    Some((process, mapping))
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
