//! Where traces and statistics are written, out of the guest's way.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};

/// Programs choose low descriptors. This one is below the usual limit of 1,024.
const SPARE_DESCRIPTOR: i32 = 1000;

#[derive(Clone, Debug, Default)]
pub enum Destination {
    #[default]
    StandardError,
    /// An absolute path. The file is appended to, so that a guest's children share it, unless a
    /// `%d` in its name stands for the id of each process.
    File(PathBuf),
}

pub enum Log {
    /// A copy of standard error, which many programs close before they exit. None if there can be no copy.
    StandardError(Option<File>),
    /// Opened for each write, so that the guest never sees a descriptor.
    File(PathBuf),
}

pub fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).open(path).map_err(naming(path))
}

/// Adds the path to an error about it.
pub fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Destination {
    /// The file that this process logs to, given the path of a `Destination::File`.
    pub fn own_file(path: &Path) -> PathBuf {
        match path.file_name().and_then(|name| name.to_str()) {
            Some(name) => path.with_file_name(name.replace("%d", &std::process::id().to_string())),
            None => path.into(),
        }
    }
}

impl Log {
    pub fn open(destination: &Destination) -> io::Result<Log> {
        Ok(match destination {
            Destination::File(path) => append_to(&Destination::own_file(path)).map(|_| Log::File(path.clone()))?,
            // SAFETY: the call takes no pointer, and nothing else owns the descriptor that it makes.
            Destination::StandardError => Log::StandardError(unsafe {
                let copy = libc::fcntl(libc::STDERR_FILENO, libc::F_DUPFD_CLOEXEC, SPARE_DESCRIPTOR);
                (copy >= 0).then(|| File::from_raw_fd(copy))
            }),
        })
    }

    /// A log that cannot be written must not stop the guest.
    pub fn write(&self, text: &str) {
        _ = match self {
            Log::StandardError(Some(copy)) => (&*copy).write_all(text.as_bytes()),
            Log::StandardError(None) => io::stderr().write_all(text.as_bytes()),
            Log::File(path) => {
                append_to(&Destination::own_file(path)).and_then(|mut file| file.write_all(text.as_bytes()))
            }
        };
    }
}
