//! Turns the guest's paths into the host's.

use std::ffi::{CStr, OsStr};
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use syscalls::Errno;

use super::guest::{self, Text};
use super::{Result, host};

/// A path as a C string.
#[derive(Clone, Debug)]
pub struct HostPath(Text);

impl HostPath {
    pub fn new(path: &[u8]) -> Self {
        Self::joined(&[path])
    }

    pub fn joined(parts: &[&[u8]]) -> Self {
        let mut text = Text::new();
        parts.iter().for_each(|part| text.extend_from_slice(part));
        Self::terminated(text)
    }

    /// A path that leads to an open file.
    pub fn of_descriptor(fd: i32) -> Self {
        Self::new(format!("/proc/thread-self/fd/{fd}").as_bytes())
    }

    pub fn from_guest(address: u64) -> Result<Self> {
        guest::string(address, libc::PATH_MAX as usize, Errno::ENAMETOOLONG).map(Self::terminated)
    }

    fn terminated(mut text: Text) -> Self {
        text.push(0);
        Self(text)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }

    /// The path up to and with its last slash, and the name after that.
    pub fn split(&self) -> (&[u8], &[u8]) {
        self.bytes().split_at(self.bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
    }
}

impl Deref for HostPath {
    type Target = CStr;

    fn deref(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

/// The tree that `-L` names, if any.
#[derive(Clone, Debug, Default)]
pub struct Root(Option<Vec<u8>>);

impl Root {
    /// The guest may change directory, so a relative tree is pinned down now.
    pub fn new(tree: Option<&Path>) -> Self {
        let tree = tree.and_then(|tree| std::path::absolute(tree).ok()).filter(|tree| tree.parent().is_some());
        Self(tree.map(|tree| tree.into_os_string().into_vec()))
    }

    pub fn tree(&self) -> Option<&OsStr> {
        self.0.as_deref().map(OsStr::from_bytes)
    }

    /// The path under the tree if something is there, and else the path itself. `follows` says
    /// whether the caller follows a final symbolic link.
    pub fn find(&self, path: HostPath, follows: bool) -> HostPath {
        let Some(tree) = self.0.as_ref().filter(|_| path.bytes().starts_with(b"/") && !is_the_hosts(path.bytes()))
        else {
            return path;
        };
        let inside = HostPath::joined(&[tree, path.bytes()]);
        let flags = if follows { 0 } else { libc::AT_SYMLINK_NOFOLLOW };
        if host::status(libc::AT_FDCWD, &inside, flags).is_ok() { inside } else { path }
    }

    /// Like `find`, but the host comes first. New files go to the host, so a program that enters
    /// a directory which both have must see them there.
    pub fn find_place(&self, path: HostPath) -> HostPath {
        if self.0.is_none() || host::status(libc::AT_FDCWD, &path, 0).is_ok() { path } else { self.find(path, true) }
    }
}

/// Whether a path is the running system's, where a tree has only an empty stand-in.
fn is_the_hosts(path: &[u8]) -> bool {
    let mut names = path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
    match names.next() {
        None | Some(b"proc" | b"sys" | b"dev") => true,
        Some(b"tmp") => names.next().is_none(),
        Some(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_comes_first_except_for_the_running_system() {
        let tree = tempfile::tempdir().unwrap();
        for folder in ["etc", "proc", "tmp/inside"] {
            std::fs::create_dir_all(tree.path().join(folder)).unwrap();
        }
        std::os::unix::fs::symlink("nowhere", tree.path().join("dangling")).unwrap();
        let root = Root::new(Some(tree.path()));
        let moves = |path: &str, follows| root.find(HostPath::new(path.as_bytes()), follows).bytes() != path.as_bytes();

        assert!(moves("/etc", true) && moves("/tmp/inside", true) && moves("/dangling", false));
        for path in ["etc", "/etc/absent", "/dangling", "/", "/tmp/", "//./proc"] {
            assert!(!moves(path, true), "{path}");
        }
        assert_eq!(root.find_place(HostPath::new(b"/etc")).bytes(), b"/etc");
    }
}
