//! `-strace`: a line for each system call, with its arguments and its outcome.
//!
//! Lines are written whole, after the call, so that those of threads and children do not mix. A
//! call that will not return soon is announced by a line that ends in `...`.

use rvrun_frontend::Cpu;
use rvrun_frontend::abi::{A0, A7};
use syscalls::Errno;
use syscalls::riscv64::Sysno as Guest;

use super::{names, write_line};
use crate::linux::calls::{self, Argument};
use crate::linux::task::Task;
use crate::linux::{Result, error, guest, host, signals};

/// How much of a buffer, and how many strings of a list, are shown.
const SHOWN: u64 = 32;

pub fn dispatch(task: &mut Task, cpu: &mut Cpu) -> Result {
    let number = cpu.x[A7];
    let args: [u64; 6] = std::array::from_fn(|index| cpu.x[A0 + index]);
    let (Some(call), Some(row)) = (Guest::new(number as usize), calls::find(number)) else {
        write_line(&task.process.program, &format!("{}(...) = {}", name(number), failure(Errno::ENOSYS)));
        return calls::dispatch(task, cpu);
    };
    let spell =
        |(index, &kind): (usize, &Argument)| special(call, index, &args).unwrap_or_else(|| plain(kind, args[index]));
    let mut shown: Vec<String> = row.arguments.iter().enumerate().map(spell).collect();
    if call == Guest::openat && args[2] as i32 & (libc::O_CREAT | libc::O_TMPFILE & !libc::O_DIRECTORY) == 0 {
        shown.pop();
    }
    let is_exec = matches!(call, Guest::execve | Guest::execveat);
    let is_last = is_exec || matches!(call, Guest::exit | Guest::exit_group);
    if is_last || will_wait(call, &args) {
        write_line(&task.process.program, &format!("{call}({}){}", shown.join(","), if is_last { "" } else { " ..." }));
    }
    let outcome = calls::dispatch(task, cpu);
    let result = match (call, outcome) {
        (_, Ok(_)) if is_last => return outcome,
        (_, Err(error)) => failure(error),
        (Guest::mmap | Guest::mremap | Guest::brk | Guest::shmat, Ok(address)) => format!("{address:#x}"),
        (_, Ok(value)) => (value as i64).to_string(),
    };
    if let Ok(value) = outcome
        && let Some((index, text)) = output(call, &args, value)
    {
        shown[index] = text;
    }
    let arguments = if is_exec { "...".into() } else { shown.join(",") };
    write_line(&task.process.program, &format!("{call}({arguments}) = {result}"));
    outcome
}

pub fn name(number: u64) -> String {
    Guest::new(number as usize).map_or_else(|| format!("syscall_{number}"), |call| call.name().into())
}

pub fn failure(errno: Errno) -> String {
    match errno {
        signals::RESTART => "? (to be restarted)".into(),
        _ => format!("-1 errno={} ({})", errno.into_raw(), error::describe(errno)),
    }
}

fn will_wait(call: Guest, args: &[u64; 6]) -> bool {
    match call {
        Guest::read | Guest::readv | Guest::recvfrom | Guest::recvmsg | Guest::accept | Guest::accept4 => {
            host::would_block(args[0] as i32)
        }
        Guest::futex => {
            [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET, libc::FUTEX_LOCK_PI].contains(&(args[1] as i32 & 0x7f))
        }
        Guest::wait4 => args[2] as i32 & libc::WNOHANG == 0,
        Guest::waitid | Guest::nanosleep | Guest::clock_nanosleep | Guest::rt_sigsuspend | Guest::rt_sigtimedwait => {
            true
        }
        Guest::ppoll | Guest::pselect6 | Guest::epoll_pwait | Guest::epoll_pwait2 | Guest::connect | Guest::flock => {
            true
        }
        _ => false,
    }
}

fn plain(kind: Argument, value: u64) -> String {
    match kind {
        Argument::Dir if value as i32 == libc::AT_FDCWD => "AT_FDCWD".into(),
        Argument::Int | Argument::Fd | Argument::Dir => (value as i32).to_string(),
        Argument::Long => (value as i64).to_string(),
        Argument::Hex | Argument::Either | Argument::Control | Argument::Mode if value == 0 => "0".into(),
        Argument::Hex | Argument::Either | Argument::Control => format!("{value:#x}"),
        Argument::Mode => format!("0{:o}", value as u32),
        Argument::Signal => names::signal(value as i32),
        Argument::AtFlags => names::AT.spell(value as u32),
        Argument::OpenFlags => names::OPEN.spell(value as u32),

        Argument::Text | Argument::Path | Argument::Link | Argument::Place => string(value),
        _ => pointer(value),
    }
}

/// An argument that says more than its kind does.
fn special(call: Guest, index: usize, args: &[u64; 6]) -> Option<String> {
    let value = args[index];
    match (call, index) {
        (Guest::write | Guest::pwrite64 | Guest::sendto, 1) => buffer(value, args[2]),
        (Guest::execve, 1) | (Guest::execveat, 2) => string_list(value),
        (Guest::nanosleep, 0) | (Guest::clock_nanosleep | Guest::ppoll, 2) => time(value),
        _ => Some(names::of_argument(call, index)?.spell(value as u32)),
    }
}

/// The argument that a call has filled in, and its contents.
fn output(call: Guest, args: &[u64; 6], result: u64) -> Option<(usize, String)> {
    let pair = |address| guest::get::<[u32; 2]>(address).ok().map(|[a, b]| format!("[{a},{b}]"));
    Some(match call {
        Guest::read | Guest::pread64 | Guest::recvfrom => (1, buffer(args[1], result.min(args[2]))?),
        Guest::readlinkat => (2, quoted_bytes(args[2], result)?),
        Guest::getcwd => (0, string(args[0])),
        Guest::pipe2 => (0, pair(args[0])?),
        Guest::socketpair => (3, pair(args[3])?),
        Guest::clock_gettime => (1, time(args[1])?),
        Guest::wait4 if result != 0 => (1, format!("[{:#x}]", guest::get::<u32>(args[1]).ok()?)),
        _ => return None,
    })
}

fn pointer(address: u64) -> String {
    if address == 0 { "NULL".into() } else { format!("{address:#x}") }
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}

fn string(address: u64) -> String {
    guest::string(address, libc::PATH_MAX as usize, Errno::E2BIG)
        .map_or_else(|_| pointer(address), |text| quoted(&text))
}

fn quoted_bytes(address: u64, length: u64) -> Option<String> {
    let mut bytes = vec![0; length as usize];
    guest::read(address, &mut bytes).ok().map(|()| quoted(&bytes))
}

fn buffer(address: u64, length: u64) -> Option<String> {
    Some(quoted_bytes(address, length.min(SHOWN))? + if length > SHOWN { "..." } else { "" })
}

fn string_list(address: u64) -> Option<String> {
    let mut strings = Vec::new();
    for index in 0..=SHOWN {
        match guest::get(address.wrapping_add(8 * index)).ok()? {
            0 => break,
            _ if index == SHOWN => strings.push("...".into()),
            pointer => strings.push(string(pointer)),
        }
    }
    Some(format!("[{}]", strings.join(",")))
}

fn time(address: u64) -> Option<String> {
    guest::get::<[u64; 2]>(address).ok().map(|[seconds, nanoseconds]| format!("{{{seconds}.{nanoseconds:09}}}"))
}
