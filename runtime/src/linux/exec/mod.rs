//! `execve`.
//!
//! For a riscv64 program, rvrun executes itself and hands over the open file. All that Linux checks
//! before its point of no return is checked first, so the caller gets the same errors. Anything
//! else goes to the host as it is.

mod handover;
mod script;
mod target;
mod trial;

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;

use syscalls::Errno;

pub use self::handover::{HANDOVER_OPTION, Handover, reveal};
use self::target::Target;
use super::calls::Call;
use super::host::{self, Sysno};
use super::limits::{self, Limits};
use super::paths::HostPath;
use super::process::Process;
use super::signals::Signals;
use super::task::{Errand, Task};
use super::{Result, guest, lock};

/// MAX_ARG_STRLEN.
const STRING_LIMIT: usize = 128 << 10;

/// Linux allows less than this for all strings and pointers, whatever the stack limit.
const TOTAL_LIMIT: usize = 6 << 20;

/// An `execve` that is ready to be made. It owns all the memory that the host's call reads.
pub struct Plan {
    /// rvrun, for a riscv64 program, which it gets as this descriptor.
    through_rvrun: Option<(Command, RawFd)>,
    direct: Command,
}

struct Command {
    directory: RawFd,
    path: HostPath,
    flags: i32,
    arguments: StringList,
    environment: StringList,
}

/// Strings, and the list of pointers that the kernel takes.
struct StringList {
    _strings: Vec<CString>,
    pointers: Vec<u64>,
}

impl FromIterator<CString> for StringList {
    fn from_iter<I: IntoIterator<Item = CString>>(strings: I) -> Self {
        let strings: Vec<_> = strings.into_iter().collect();
        let pointers = strings.iter().map(|string| host::input(string.as_c_str())).chain([0]).collect();
        Self { _strings: strings, pointers }
    }
}

fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}

pub fn execve(call: &mut Call) -> Result {
    let [path, arguments, environment, ..] = call.args;
    prepare(call, libc::AT_FDCWD, path, [arguments, environment], 0)
}

pub fn execveat(call: &mut Call) -> Result {
    let [directory, path, arguments, environment, flags, _] = call.args;
    match flags as i32 {
        flags if flags & !(libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW) == 0 => {
            prepare(call, directory as RawFd, path, [arguments, environment], flags)
        }
        // The host refuses the flags, or for AT_EXECVE_CHECK only checks.
        _ => call.forward(),
    }
}

fn prepare(call: &mut Call, directory: RawFd, path: u64, lists: [u64; 2], flags: i32) -> Result {
    let path = HostPath::from_guest(path)?;
    let mut room = TOTAL_LIMIT;
    let (mut arguments, environment) = (read_list(lists[0], &mut room)?, read_list(lists[1], &mut room)?);
    if arguments.is_empty() {
        arguments.push(CString::default());
    }
    let process = &call.task.process;
    let target = Target::find(&process.program, directory, path, flags, arguments)?;
    let through_rvrun =
        target.program.map(|file| rvrun_command(process, file, &target.name, &target.arguments, &environment));
    let direct = Command {
        directory: target.directory,
        path: target.path,
        flags: target.flags,
        arguments: target.arguments.into_iter().collect(),
        environment: environment.into_iter().collect(),
    };
    call.task.exec = Some(Plan { through_rvrun, direct });
    call.task.errand = Some(Errand::Exec);
    // A restart needs the first argument back.
    Ok(call.args[0])
}

fn read_list(address: u64, room: &mut usize) -> Result<Vec<CString>> {
    let mut list = Vec::new();
    while address != 0
        && let pointer @ 1.. = guest::get::<u64>(address.wrapping_add(8 * list.len() as u64))?
    {
        let string = guest::string(pointer, STRING_LIMIT, Errno::E2BIG)?;
        *room = room.checked_sub(string.len() + 1 + size_of::<u64>()).ok_or(Errno::E2BIG)?;
        list.push(c_string(&string));
    }
    Ok(list)
}

fn rvrun_command(
    process: &Process,
    file: File,
    name: &CString,
    arguments: &[CString],
    environment: &[CString],
) -> (Command, RawFd) {
    let program = &process.program;
    // The descriptor is closed by number: a vfork parent that drops the plan does not have it.
    let descriptor = file.into_raw_fd();
    let handover = Handover { descriptor, limits: *lock(&process.limits), is_interpreter: program.is_interpreter };
    let (handover, root) = (handover.to_string(), program.root.tree().map(|tree| [OsStr::new("-L"), tree]));
    let options = [OsStr::new("rvrun"), OsStr::new(HANDOVER_OPTION), OsStr::new(&handover)]
        .into_iter()
        .chain(program.own_options.iter().map(AsRef::as_ref))
        .chain(root.into_iter().flatten())
        .chain([OsStr::new("--")]);
    let words =
        options.map(|option| c_string(option.as_bytes())).chain([name.clone()]).chain(arguments.iter().cloned());
    let command = Command {
        directory: libc::AT_FDCWD,
        path: HostPath::new(b"/proc/thread-self/exe"),
        flags: 0,
        arguments: words.collect(),
        environment: environment.iter().map(|entry| handover::disguise(entry)).collect(),
    };
    (command, descriptor)
}

/// Makes the call that `execve` prepared, and returns why it failed.
pub fn perform(task: &mut Task) -> Errno {
    let Task { process, brake, signals, exec, .. } = task;
    let Some(plan) = exec else { return Errno::EINVAL };
    let limits = *lock(&process.limits);
    let Command { directory, path, flags, .. } = &plan.direct;
    let exists = plan.through_rvrun.is_some() || host::status(*directory, path, *flags).is_ok();
    // What has been printed cannot be taken back if the program goes on.
    let prints = !process.borrows_program() && process.program.engine.observer().prints_at_end();
    if exists && (!prints || trial::succeeds(|| plan.execute(signals, limits))) {
        process.finish();
    }
    lock(&process.actions).expose_ignored_faults();
    let error = brake.ending_threads(process, || signals.with_true_mask(|signals| plan.execute(signals, limits)));
    lock(&process.actions).catch_faults();
    *exec = None;
    error
}

impl Plan {
    fn execute(&self, signals: &Signals, limits: Limits) -> Errno {
        let execute = |command: &Command| {
            let lists = [&command.arguments, &command.environment].map(|list| host::input(&list.pointers[..]));
            let arguments =
                [command.directory as u64, host::input(&*command.path), lists[0], lists[1], command.flags as u64];
            // SAFETY: the kernel only reads the command, and then nothing runs.
            unsafe { signals.interruptible(Sysno::execveat, &host::pad(arguments)) }.err().unwrap_or(Errno::EINVAL)
        };
        if let Some((command, descriptor)) = &self.through_rvrun {
            let error = host::set_close_on_exec(*descriptor, false).err().unwrap_or_else(|| execute(command));
            host::close(*descriptor);
            // In a chroot, rvrun may be out of reach. binfmt_misc may still find it.
            if ![Errno::ENOENT, Errno::EACCES].contains(&error) {
                return error;
            }
        }
        with_real_limits(limits, || execute(&self.direct))
    }
}

/// Runs `execute` with the limits that rvrun keeps given to the host, for a program that runs
/// without it. A hard limit could not be taken back after a failure, so only soft ones are.
fn with_real_limits(limits: Limits, execute: impl FnOnce() -> Errno) -> Errno {
    let mut saved = Limits::default();
    for (old, (resource, limit)) in saved.0.iter_mut().zip(limits::KEPT.into_iter().zip(limits.0)) {
        *old = limit.and_then(|[soft, _]| {
            let [_, hard] = limits::exchange_host(resource, None).ok()?;
            limits::exchange_host(resource, Some([soft, hard])).ok()
        });
    }
    let error = execute();
    for (resource, limit) in saved.each() {
        let _ = limits::exchange_host(resource, Some(limit));
    }
    error
}
