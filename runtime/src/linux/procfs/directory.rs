//! A process's or a thread's directory in procfs.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, RawFd};

use crate::linux::host;
use crate::linux::paths::HostPath;

pub struct ProcessDirectory(File);

impl ProcessDirectory {
    /// Opens `path`, which is empty or ends with a slash, if rvrun runs the process there.
    pub fn of_guest(directory: RawFd, path: &[u8]) -> Option<Self> {
        let file = host::open(directory, &HostPath::joined(&[path, b"."]), libc::O_PATH).ok()?;
        let identity = |directory, path| host::status(directory, path, 0).ok().map(|file| (file.st_dev, file.st_ino));
        let is_rvrun =
            || Some(identity(file.as_raw_fd(), c"exe")? == identity(libc::AT_FDCWD, c"/proc/thread-self/exe")?);
        (is_procfs(file.as_raw_fd()) && is_rvrun()?).then_some(Self(file))
    }

    pub fn read(&self, name: &CStr) -> Option<Vec<u8>> {
        read_all(&host::open(self.0.as_raw_fd(), name, libc::O_RDONLY).ok()?)
    }

    /// The process's id, as this procfs numbers it.
    pub fn id(&self) -> Option<String> {
        let status = self.read(c"status")?;
        String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("Tgid:\t")).map(str::to_owned)
    }

    pub fn is_own(&self) -> bool {
        self.id().is_some_and(|id| host::read_link(libc::AT_FDCWD, c"/proc/self").is_ok_and(|own| own == id.as_bytes()))
    }

    pub fn auxiliary(&self, key: u64) -> Option<u64> {
        let vector = self.read(c"auxv")?;
        let (pairs, _) = vector.as_chunks::<8>().0.as_chunks::<2>();
        pairs.iter().find(|[found, _]| u64::from_le_bytes(*found) == key).map(|[_, value]| u64::from_le_bytes(*value))
    }
}

pub fn read_all(mut file: &File) -> Option<Vec<u8>> {
    let mut contents = Vec::with_capacity(8192);
    file.read_to_end(&mut contents).ok().map(|_| contents)
}

pub fn is_procfs(fd: RawFd) -> bool {
    host::file_system(fd) == Some(libc::PROC_SUPER_MAGIC)
}
