//! The link `exe`, which the host points at rvrun.

use std::os::fd::RawFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::directory::ProcessDirectory;
use super::maps;
use crate::debug::FileMapping;
use crate::linux::host;
use crate::linux::paths::HostPath;
use crate::linux::process::Program;

/// Linux follows this many symbolic links in a path.
const LINK_LIMIT: usize = 40;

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

/// Whether a file that a path has led to may be rvrun's own. Its size rules out most at no cost.
pub fn may_be_rvrun(size: u64, inode: u64) -> bool {
    // Not a `OnceLock`, which a fork could leave running forever.
    static OWN: AtomicU64 = AtomicU64::new(0);
    if size >= 2 << 20 && OWN.load(Relaxed) == 0 {
        OWN.store(host::status(libc::AT_FDCWD, c"/proc/thread-self/exe", 0).map_or(0, |own| own.st_ino), Relaxed);
    }
    inode == OWN.load(Relaxed)
}

/// Like `follow_exe`, for a link of another name that leads to one.
pub fn follow_links_to_exe(program: &Program, directory: RawFd, path: &HostPath) -> Option<HostPath> {
    let step = |path: &HostPath| {
        let target = host::read_link(directory, path).ok()?;
        Some(HostPath::joined(&[if target.starts_with(b"/") { b"" } else { path.split().0 }, &target]))
    };
    std::iter::successors(step(path), step).take(LINK_LIMIT).find_map(|path| follow_exe(program, directory, &path))
}
