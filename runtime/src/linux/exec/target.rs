//! Finds out what an `execve` would run.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;

use syscalls::Errno;

use super::{c_string, script};
use crate::linux::Result;
use crate::linux::host::{self, Sysno};
use crate::linux::loader::{self, Candidate};
use crate::linux::paths::HostPath;
use crate::linux::process::Program;
use crate::linux::procfs;

/// How many scripts Linux follows to their interpreters.
const SCRIPT_DEPTH: usize = 5;

/// A file to execute, as the host names it, and the arguments to give it.
pub struct Target {
    pub directory: RawFd,
    pub path: HostPath,
    pub flags: i32,
    pub arguments: Vec<CString>,
    /// The file's name as the caller gave it, for AT_EXECFN.
    pub name: CString,
    /// The open file, if rvrun is to start it.
    pub program: Option<File>,
}

impl Target {
    pub fn find(
        program: &Program,
        directory: RawFd,
        path: HostPath,
        flags: i32,
        arguments: Vec<CString>,
    ) -> Result<Self> {
        let by_descriptor = directory != libc::AT_FDCWD && !path.bytes().starts_with(b"/");
        let name = match path.bytes() {
            _ if !by_descriptor => CString::from(&*path),
            b"" => c_string(format!("/dev/fd/{directory}").as_bytes()),
            relative => c_string(&[format!("/dev/fd/{directory}/").as_bytes(), relative].concat()),
        };
        let path = resolve(program, directory, path, flags & libc::AT_SYMLINK_NOFOLLOW == 0);
        let mut target = Self { directory, path, flags, arguments, name, program: None };

        let mut script_name = target.name.clone();
        for depth in 0..=SCRIPT_DEPTH {
            // The host has the last word on a file that rvrun cannot read or does not know.
            let Some(candidate) = target.open()? else { return Ok(target) };
            let Some(line) = script::parse(&candidate.start) else {
                return target.settle(program, candidate);
            };
            if depth == 0 && by_descriptor && host::closes_on_exec(directory) {
                // The interpreter could not open the script.
                return Err(Errno::ENOENT);
            }
            let interpreter = c_string(line.interpreter);
            let words = [Some(interpreter.clone()), line.argument.map(c_string), Some(script_name)];
            target.arguments.splice(..1, words.into_iter().flatten());
            target.path = resolve(program, libc::AT_FDCWD, HostPath::new(line.interpreter), true);
            (target.directory, target.flags, script_name) = (libc::AT_FDCWD, 0, interpreter);
        }
        Err(Errno::ELOOP)
    }

    /// Opens the file, if the caller may execute it.
    fn open(&self) -> Result<Option<Candidate>> {
        let reopened;
        let (path, flags) = if self.path.is_empty() && self.flags & libc::AT_EMPTY_PATH != 0 {
            reopened = HostPath::of_descriptor(self.directory);
            (&reopened, 0)
        } else {
            (&self.path, self.flags & libc::AT_SYMLINK_NOFOLLOW)
        };
        match host::status(self.directory, &self.path, self.flags)?.st_mode & libc::S_IFMT {
            libc::S_IFREG => {}
            libc::S_IFLNK => return Err(Errno::ELOOP),
            _ => return Err(Errno::EACCES),
        }
        let check = [
            self.directory as u64,
            host::input(&*self.path),
            libc::X_OK as u64,
            (self.flags | libc::AT_EACCESS) as u64,
        ];
        // SAFETY: the kernel only reads the path.
        if unsafe { host::call(Sysno::faccessat2, check) } == Err(Errno::EACCES) {
            return Err(Errno::EACCES);
        }
        Ok(loader::open(self.directory, path, if flags == 0 { 0 } else { libc::O_NOFOLLOW }).ok())
    }

    /// Decides who starts a file that is not a script.
    fn settle(mut self, program: &Program, candidate: Candidate) -> Result<Self> {
        // Only the kernel can grant a file's owner's rights, which it does for binfmt_misc's flag C.
        let changes_rights =
            || candidate.file.metadata().is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0);
        if candidate.header().is_ok() && !(program.is_interpreter && changes_rights()) {
            let elf = candidate.parse().map_err(|_| Errno::ENOEXEC)?;
            loader::find_interpreter(&elf, &program.root).map_err(|error| error.errno())?;
            self.program = Some(elf.file);
        }
        Ok(self)
    }
}

fn resolve(program: &Program, directory: RawFd, path: HostPath, follows: bool) -> HostPath {
    let path = program.resolve(directory, path, follows);
    follows.then(|| procfs::follow_links_to_exe(program, directory, &path)).flatten().unwrap_or(path)
}
