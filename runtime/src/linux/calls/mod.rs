//! System calls: one table of them all, and those handlers that have no other home.

mod aio;
mod clocks;
mod epoll;
mod files;
mod nested;
mod system;
mod table;
mod tagged;

use rvrun_frontend::Cpu;
use rvrun_frontend::abi::{A0, A7};
use syscalls::Errno;

pub use self::aio::StandIns;
pub use self::table::find;
use super::host::{self, Sysno};
use super::paths::HostPath;
use super::task::Task;
use super::{Result, signals, tags};

/// What an argument is, as far as translating or printing it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Int,
    Long,
    /// Flags, or a request's code.
    Hex,
    Mode,
    Pointer,
    /// A number or a pointer, as another argument says.
    Either,
    /// An address that the kernel does not follow, and in which a tag counts.
    Address,
    /// An array of `iovec`, whose length is the next argument. `Messages` and `Futexes` are like it.
    Buffers,
    Message,
    Messages,
    Futexes,
    FutexPair,
    /// A pointer to a signal mask's address and size.
    MaskAndSize,
    /// What `ioctl` takes. It and the next two may point to pointers, as the arguments before them say.
    Control,
    BpfAttributes,
    SocketOption,
    Fd,
    Signal,
    /// A C string that is passed on as it is.
    Text,
    /// The directory that the next argument is relative to.
    Dir,
    /// A path whose final symbolic link is followed, unless the call's flags say otherwise.
    Path,
    /// A path whose final symbolic link is not followed, unless the call's flags say otherwise.
    Link,
    /// A directory to work in or to mount on, which is the host's if the host has it.
    Place,
    AtFlags,
    OpenFlags,
}

impl Argument {
    fn may_have_tag(self) -> bool {
        use Argument::*;
        !matches!(self, Int | Long | Hex | Mode | Address | Fd | Signal | Dir | AtFlags | OpenFlags)
    }
}

/// A row of the table.
pub struct SystemCall {
    pub arguments: &'static [Argument],
    handler: fn(&mut Call) -> Result,
    /// The x86-64 call of the same name.
    on_host: Option<Sysno>,
    has_paths: bool,
}

/// A call in progress.
pub struct Call<'a> {
    pub task: &'a mut Task,
    pub cpu: &'a mut Cpu,
    /// Paths among these already point to the host's.
    pub args: [u64; 6],
    /// The first path, if the call has one that could be read.
    path: Option<&'a HostPath>,
    on_host: Option<Sysno>,
}

impl Call<'_> {
    /// Makes the host's call of the same name, with `args`.
    pub fn forward(&self) -> Result {
        self.task.brake.rest(|| self.forward_busy())
    }

    /// Like `forward`, for a caller that holds a lock or sees to its brake itself.
    pub fn forward_busy(&self) -> Result {
        // SAFETY: the memory that the call touches is what the guest named, or a handler's buffer.
        // The calls that could take memory or signals from rvrun have handlers that prevent it.
        unsafe { self.task.signals.interruptible(self.on_host.ok_or(Errno::ENOSYS)?, &self.args) }
    }

    /// Forwards the call with one argument replaced.
    pub fn forward_with(&mut self, index: usize, value: u64) -> Result {
        self.args[index] = value;
        self.forward()
    }
}

impl SystemCall {
    const fn new(arguments: &'static [Argument], handler: fn(&mut Call) -> Result, on_host: Option<Sysno>) -> Self {
        let (mut has_paths, mut rest) = (false, arguments);
        while let [first, others @ ..] = rest {
            has_paths |= matches!(first, Argument::Path | Argument::Link | Argument::Place);
            rest = others;
        }
        Self { arguments, handler, on_host, has_paths }
    }

    /// The index and the host's form of each path that can be read. The host refuses the others.
    fn paths(&self, task: &Task, args: [u64; 6]) -> impl Iterator<Item = (usize, HostPath)> {
        let has = move |kind, flag| {
            self.arguments.iter().zip(args).any(|(&found, value)| found == kind && value as i32 & flag == flag)
        };
        let stops = has(Argument::AtFlags, libc::AT_SYMLINK_NOFOLLOW) || has(Argument::OpenFlags, libc::O_NOFOLLOW);
        let program = &task.process.program;
        self.arguments.iter().enumerate().filter_map(move |(index, kind)| {
            let directory = if self.arguments[..index].ends_with(&[Argument::Dir]) {
                args[index - 1] as i32
            } else {
                libc::AT_FDCWD
            };
            let path = || (args[index] != 0).then(|| HostPath::from_guest(args[index]).ok()).flatten();
            let path = match kind {
                Argument::Path => program.resolve(directory, path()?, !stops),
                Argument::Link => program.resolve(directory, path()?, has(Argument::AtFlags, libc::AT_SYMLINK_FOLLOW)),
                Argument::Place => program.root.find_place(path()?),
                _ => return None,
            };
            Some((index, path))
        })
    }

    #[inline]
    fn serve(&self, task: &mut Task, cpu: &mut Cpu, mut args: [u64; 6]) -> Result {
        if !self.has_paths {
            return (self.handler)(&mut Call { task, cpu, args, path: None, on_host: self.on_host });
        }
        let paths = {
            let mut paths = self.paths(task, args);
            [paths.next(), paths.next()]
        };
        for (index, path) in paths.iter().flatten() {
            args[*index] = host::input(&**path);
        }
        let path = paths[0].as_ref().map(|(_, path)| path);
        (self.handler)(&mut Call { task, cpu, args, path, on_host: self.on_host })
    }
}

/// Serves the call that the registers describe.
pub fn dispatch(task: &mut Task, cpu: &mut Cpu) -> Result {
    let row = table::find(cpu.x[A7]).ok_or(Errno::ENOSYS)?;
    let args = std::array::from_fn(|index| cpu.x[A0 + index]);
    if tags::are_accepted() { tagged::serve(row, task, cpu, args) } else { row.serve(task, cpu, args) }
}

/// Gives the guest a call's outcome.
pub fn complete(cpu: &mut Cpu, outcome: Result) {
    const ECALL_LENGTH: u64 = 4;
    match outcome {
        Ok(value) => cpu.x[A0] = value,
        Err(signals::RESTART) => cpu.header.pc -= ECALL_LENGTH,
        Err(error) => cpu.x[A0] = -i64::from(error.into_raw()) as u64,
    }
}
