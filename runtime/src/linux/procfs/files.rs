//! The files in procfs whose text differs for the guest.

use std::ops::Range;

use object::pod::bytes_of_slice;

use super::directory::ProcessDirectory;
use super::{maps, thread_count};
use crate::linux::limits::UNLIMITED;
use crate::linux::process::Process;
use crate::linux::{guest, lock, machine};

/// Gives the guest's text for a file in `directory`, or nothing if the host's is right.
pub type Mender = fn(process: &Process, directory: &[u8], host_text: &dyn Fn() -> Option<Vec<u8>>) -> Option<Vec<u8>>;

pub fn mender(process: &Process, name: &[u8]) -> Option<Mender> {
    let is_published = process.program.identity.is_published;
    Some(match name {
        b"cpuinfo" => |process, _, text| {
            Some(machine::cpuinfo(process.program.engine.isa(), &String::from_utf8_lossy(&text()?)).into())
        },
        b"arch" => {
            |_, directory, _| directory.ends_with(b"/sys/kernel/").then(|| format!("{}\n", machine::NAME).into())
        }
        b"maps" | b"smaps" => |process, directory, text| mappings(process, directory, &text()?),
        b"stat" => |process, directory, text| own(directory).and_then(|()| stat(process, &text()?)),
        b"status" => |process, directory, text| own(directory).and_then(|()| Some(status(process, &text()?))),
        b"limits" => |process, directory, text| own(directory).and_then(|()| Some(limits(process, &text()?))),
        b"cmdline" if !is_published => {
            |process, directory, _| own(directory).and_then(|()| copy(&process.program.identity.stack.arguments))
        }
        b"environ" if !is_published => {
            |process, directory, _| own(directory).and_then(|()| copy(&process.program.identity.stack.environment))
        }
        b"auxv" if !is_published => |process, directory, _| {
            own(directory).map(|()| bytes_of_slice(&process.program.identity.stack.auxiliary).into())
        },
        _ => return None,
    })
}

fn own(directory: &[u8]) -> Option<()> {
    ProcessDirectory::of_guest(libc::AT_FDCWD, directory)?.is_own().then_some(())
}

fn copy(range: &Range<u64>) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    guest::read(range.start, &mut bytes).ok().map(|()| bytes)
}

fn mappings(process: &Process, directory: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    let program = &process.program;
    let stack = program.identity.stack.pointer;
    let labels = [(lock(&program.memory).heap(), "[heap]"), (stack..stack + 1, "[stack]")];
    let is_own = ProcessDirectory::of_guest(libc::AT_FDCWD, directory)?.is_own();
    Some(maps::of_guest(text, program.layout.limit, if is_own { &labels } else { &[] }))
}

fn stat(process: &Process, text: &[u8]) -> Option<Vec<u8>> {
    // Fields are numbered from 1, and the name in brackets, which may hold anything, is the second.
    const FIRST_AFTER_NAME: usize = 3;
    const THREADS: usize = 20;
    const IGNORED: usize = 33;
    const CAUGHT: usize = 34;
    const HEAP_START: usize = 47;
    let (name, rest) = text.split_at_checked(text.iter().rposition(|&byte| byte == b')')? + 2)?;
    let mut fields: Vec<_> = std::str::from_utf8(rest).ok()?.split(' ').map(str::to_owned).collect();
    // This file has only the first 31 signals.
    let [ignored, caught] = lock(&process.actions).ignored_and_caught().map(|set| set & 0x7fff_ffff);
    let (threads, heap) = (thread_count(process) as u64, lock(&process.program.memory).heap().start);
    for (field, value) in [(THREADS, threads), (IGNORED, ignored), (CAUGHT, caught), (HEAP_START, heap)] {
        *fields.get_mut(field - FIRST_AFTER_NAME)? = value.to_string();
    }
    Some([name, fields.join(" ").as_bytes()].concat())
}

fn status(process: &Process, text: &[u8]) -> Vec<u8> {
    let [ignored, caught] = lock(&process.actions).ignored_and_caught().map(|set| format!("{set:016x}"));
    let lines = [("Threads:\t", thread_count(process).to_string()), ("SigIgn:\t", ignored), ("SigCgt:\t", caught)];
    lines.iter().fold(text.to_vec(), |text, (start, rest)| replace_line(&text, start, rest))
}

fn limits(process: &Process, text: &[u8]) -> Vec<u8> {
    let limits = *lock(&process.limits);
    limits.each().fold(text.to_vec(), |text, (resource, limit)| {
        let name = if resource == libc::RLIMIT_AS { "Max address space" } else { "Max data size" };
        let [soft, hard] =
            limit.map(|value| if value == UNLIMITED { "unlimited".to_owned() } else { value.to_string() });
        replace_line(&text, &format!("{name:<26}"), &format!("{soft:<20} {hard:<20} {:<10}", "bytes"))
    })
}

fn replace_line(text: &[u8], start: &str, rest: &str) -> Vec<u8> {
    let new = format!("{start}{rest}\n");
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.flat_map(|line| if line.starts_with(start.as_bytes()) { new.as_bytes() } else { line }).copied().collect()
}
