//! Tells the host's kernel what program this process is.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::linux::host::{self, Sysno};
use crate::linux::loader::{InitialStack, Placement};
use crate::linux::paths::HostPath;

pub struct Identity {
    /// An address at which the program's file is mapped.
    pub headers: u64,
    pub stack: InitialStack,
    /// Whether the kernel knows of `stack`. One without CONFIG_CHECKPOINT_RESTORE cannot.
    pub is_published: bool,
}

/// `struct prctl_mm_map`.
#[repr(C)]
struct MemoryMap {
    code: [u64; 2],
    data: [u64; 2],
    heap: [u64; 2],
    stack: u64,
    arguments: [u64; 2],
    environment: [u64; 2],
    auxiliary: u64,
    auxiliary_size: u32,
    exe_fd: i32,
}

impl Identity {
    pub fn publish(program: &Placement, stack: InitialStack) -> Self {
        // SAFETY: asking for address 0 only reports the break.
        let own_break = unsafe { host::call(Sysno::brk, [0]) }.unwrap_or(0);
        let map = MemoryMap {
            code: [program.code.start, program.code.end],
            data: [program.data.start, program.data.end],
            // The host's break must stay where rvrun's allocator has it.
            heap: [own_break; 2],
            stack: stack.pointer,
            arguments: [stack.arguments.start, stack.arguments.end],
            environment: [stack.environment.start, stack.environment.end],
            auxiliary: host::input(&stack.auxiliary[..]),
            auxiliary_size: size_of_val(&stack.auxiliary[..]) as u32,
            exe_fd: -1,
        };
        let arguments =
            [libc::PR_SET_MM as u64, libc::PR_SET_MM_MAP as u64, host::input(&map), size_of::<MemoryMap>() as u64];
        // SAFETY: apart from the break, the kernel uses these values only to report them.
        let is_published = unsafe { host::call(Sysno::prctl, arguments) }.is_ok();
        Self {
            headers: if program.headers == program.bias { program.entry } else { program.headers },
            stack,
            is_published,
        }
    }
}

/// Names the calling thread after the program's file.
pub fn set_name(program: &Path) {
    let name = HostPath::new(program.file_name().unwrap_or_default().as_bytes());
    // SAFETY: the kernel only reads the name.
    let _ = unsafe { host::call(Sysno::prctl, [libc::PR_SET_NAME as u64, host::input(&*name)]) };
}
