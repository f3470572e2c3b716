//! What the kernel tells rvrun about its own start.

use std::ffi::{CStr, OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use super::host;

/// The prefixes of the variables that stand for rvrun's options.
pub const SETTING_PREFIXES: [&[u8]; 2] = [b"QEMU_", b"RVRUN_"];

/// Whether binfmt_misc started rvrun. Its first argument is then the program, whatever it looks
/// like: the caller chose it, and may have fewer rights than the program.
pub fn is_interpreter() -> bool {
    keeps_name() || program_descriptor().is_some()
}

/// With binfmt_misc's flag P, the name that the caller chose follows the program's path.
pub(super) fn keeps_name() -> bool {
    const AT_FLAGS_PRESERVE_ARGV0: u64 = 1;
    host::auxiliary(libc::AT_FLAGS).is_some_and(|flags| flags & AT_FLAGS_PRESERVE_ARGV0 != 0)
}

/// With the flag O, the kernel has opened the program.
pub(super) fn program_descriptor() -> Option<RawFd> {
    host::auxiliary(libc::AT_EXECFD).map(|fd| fd as RawFd)
}

/// rvrun's environment, with any entries that are not `NAME=value`. For a set-user-ID program it
/// lacks rvrun's settings, by which the caller could name a tree of libraries or a log to write.
pub fn environment() -> Vec<OsString> {
    // SAFETY: `environ` is a list of C strings that ends with null, and rvrun never changes it.
    let entry = |index| unsafe { (*libc::environ.add(index)).as_ref().map(|first| CStr::from_ptr(first).to_bytes()) };
    let is_privileged = host::auxiliary(libc::AT_SECURE).is_some_and(|secure| secure != 0);
    let is_trusted = |entry: &&[u8]| !is_privileged || !SETTING_PREFIXES.iter().any(|prefix| entry.starts_with(prefix));
    (0..).map_while(entry).filter(is_trusted).map(|entry| OsStr::from_bytes(entry).to_owned()).collect()
}
