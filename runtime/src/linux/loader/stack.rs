//! The stack that a program starts with: counts, pointers, the auxiliary vector and strings.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use object::pod::{bytes_of, bytes_of_slice};
use rvrun_frontend::{Isa, entropy};

use super::Image;
use super::elf::PROGRAM_HEADER_SIZE;
use crate::linux::host;
use crate::linux::memory::{AddressSpace, PAGE, page_down, page_up};
use crate::linux::{Result, guest, machine, signals};

/// Linux maps this much below the arguments from the start.
const INITIAL_ROOM: u64 = 128 << 10;

/// What `execve` passes to a program.
pub struct Strings<'a> {
    pub file_name: &'a OsStr,
    pub arguments: &'a [OsString],
    pub environment: &'a [OsString],
}

#[derive(Clone, Debug)]
pub struct InitialStack {
    pub pointer: u64,
    pub arguments: Range<u64>,
    pub environment: Range<u64>,
    /// Keys and values, ending with AT_NULL.
    pub auxiliary: Vec<u64>,
}

impl InitialStack {
    pub fn build(
        space: &mut AddressSpace,
        top: u64,
        limit: u64,
        image: &Image,
        strings: &Strings,
        isa: &Isa,
    ) -> Result<Self> {
        let size = |list: &[OsString]| list.iter().map(|string| string.len() as u64 + 1).sum::<u64>();
        let file_name = top - 8 - (strings.file_name.len() as u64 + 1);
        let environment = file_name - size(strings.environment)..file_name;
        let arguments = environment.start - size(strings.arguments)..environment.start;
        let random = (arguments.start & !15) - 16;
        let auxiliary = auxiliary_vector(image, isa, random, file_name);

        let mut table = vec![strings.arguments.len() as u64];
        let mut text = Vec::with_capacity((top - arguments.start) as usize);
        for list in [strings.arguments, strings.environment] {
            for string in list {
                table.push(arguments.start + text.len() as u64);
                text.extend_from_slice(string.as_bytes());
                text.push(0);
            }
            table.push(0);
        }
        text.extend_from_slice(strings.file_name.as_bytes());
        table.extend_from_slice(&auxiliary);
        let pointer = (random - size_of_val(&table[..]) as u64) & !15;

        let used = page_up(top - pointer);
        let execute = if image.executable_stack { libc::PROT_EXEC } else { 0 };
        space.map_stack(
            (used + INITIAL_ROOM).min(page_down(limit)).max(used),
            libc::PROT_READ | libc::PROT_WRITE | execute,
        )?;
        guest::write(arguments.start, &text)?;
        guest::write(random, bytes_of(&random_bytes()))?;
        guest::write(pointer, bytes_of_slice(&table))?;
        Ok(Self { pointer, arguments, environment, auxiliary })
    }
}

/// Fresh bytes, since those that rvrun was given are its own stack canary.
fn random_bytes() -> [u8; 16] {
    let mut bytes = [0; 16];
    if !entropy::fill(&mut bytes) {
        // SAFETY: the kernel gives every program 16 bytes there.
        bytes = host::auxiliary(libc::AT_RANDOM).map_or(bytes, |address| unsafe { *(address as *const [u8; 16]) });
    }
    bytes
}

/// There is no AT_SYSINFO_EHDR: an `ecall` already is a function call into rvrun, which reads the
/// clocks through the host's vDSO.
fn auxiliary_vector(image: &Image, isa: &Isa, random: u64, file_name: u64) -> Vec<u64> {
    let inherited = |key| [key, host::auxiliary(key).unwrap_or(0)];
    let entries = [
        [libc::AT_MINSIGSTKSZ, signals::largest_frame(isa)],
        [libc::AT_HWCAP, machine::hardware_capabilities(isa)],
        [libc::AT_PAGESZ, PAGE],
        inherited(libc::AT_CLKTCK),
        [libc::AT_PHDR, image.program.headers],
        [libc::AT_PHENT, PROGRAM_HEADER_SIZE as u64],
        [libc::AT_PHNUM, image.program.header_count],
        [libc::AT_BASE, image.interpreter.as_ref().map_or(0, |interpreter| interpreter.bias)],
        [libc::AT_FLAGS, 0],
        [libc::AT_ENTRY, image.program.entry],
        inherited(libc::AT_UID),
        inherited(libc::AT_EUID),
        inherited(libc::AT_GID),
        inherited(libc::AT_EGID),
        inherited(libc::AT_SECURE),
        [libc::AT_RANDOM, random],
        [libc::AT_EXECFN, file_name],
        [libc::AT_NULL, 0],
    ];
    entries.as_flattened().to_vec()
}
