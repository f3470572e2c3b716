//! Why a program could not start.

use std::path::{Path, PathBuf};

use syscalls::Errno;

use super::loader::Defect;

/// Why a program could not start. It displays as one line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {defect}", shown(.path))]
    Program { path: PathBuf, defect: Defect },
    #[error("the program's loader {} is missing; name a riscv64 tree that has it with -L", shown(.0))]
    MissingLoader(PathBuf),
    #[error("the program's loader {}: {defect}", shown(.path))]
    Loader { path: PathBuf, defect: Defect },
    #[error("cannot {action}: {}", describe(*.cause))]
    Host { action: &'static str, cause: Errno },
    #[error("{} is for rvrun's own use, and its value is malformed", super::HANDOVER_OPTION)]
    Handover,
    #[error("cannot wait for gdb at {endpoint}: {cause}")]
    Debugger { endpoint: crate::debug::Endpoint, cause: std::io::Error },
    #[error(transparent)]
    Engine(#[from] crate::engine::Error),
}

impl Error {
    pub(super) fn host(action: &'static str) -> impl FnOnce(Errno) -> Self {
        move |cause| Self::Host { action, cause }
    }

    /// What Linux's `execve` gives for the same cause.
    pub(super) fn errno(&self) -> Errno {
        match self {
            Self::Program { defect: Defect::Unreadable(cause), .. }
            | Self::Loader { defect: Defect::Unreadable(cause), .. }
            | Self::Host { cause, .. } => *cause,
            Self::Program { defect: Defect::NotAFile, .. } | Self::Loader { defect: Defect::NotAFile, .. } => {
                Errno::EACCES
            }
            Self::MissingLoader(_) => Errno::ENOENT,
            Self::Loader { .. } => Errno::ELIBBAD,
            Self::Program { .. } | Self::Handover | Self::Debugger { .. } | Self::Engine(_) => Errno::ENOEXEC,
        }
    }
}

pub(super) fn describe(errno: Errno) -> &'static str {
    errno.description().unwrap_or("Unknown error")
}

/// A damaged file can name any bytes as its loader, and a message must stay one harmless line.
fn shown(path: &Path) -> String {
    let show = |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.into() };
    path.to_string_lossy().chars().map(show).collect()
}
