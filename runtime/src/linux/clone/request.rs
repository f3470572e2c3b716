//! The arguments of `clone` and `clone3`.

use std::arch::asm;

use object::pod::{Pod, bytes_of_mut};
use rvrun_frontend::Cpu;
use rvrun_frontend::abi::{A0, SP, TP};
use syscalls::Errno;

use super::HostStack;
use crate::linux::host::{self, Sysno};
use crate::linux::memory::PAGE;
use crate::linux::{Result, guest, tags};

pub const CLONE_CLEAR_SIGHAND: u64 = 1 << 32;
const CSIGNAL: u64 = 0xff;

/// `struct clone_args`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Arguments {
    pub flags: u64,
    pub pidfd: u64,
    pub child_tid: u64,
    pub parent_tid: u64,
    pub exit_signal: u64,
    stack: u64,
    stack_size: u64,
    tls: u64,
    set_tid: u64,
    pub set_tid_size: u64,
    cgroup: u64,
}

// SAFETY: the fields are integers, with no gap between them.
unsafe impl Pod for Arguments {}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub arguments: Arguments,
    /// The host gets the call that the guest made, since a sandbox may allow only one of them.
    pub is_clone3: bool,
}

/// A set of the C library's CLONE_ constants, whose type makes the last one negative.
pub const fn flags(set: i32) -> u64 {
    set as u32 as u64
}

impl Request {
    pub fn from_registers([word, stack, parent_tid, tls, child_tid, _]: [u64; 6]) -> Self {
        let (flags, exit_signal) = (flags(word as i32) & !CSIGNAL, word & CSIGNAL);
        let arguments = Arguments {
            flags,
            exit_signal,
            stack,
            parent_tid,
            pidfd: parent_tid,
            tls,
            child_tid,
            ..Arguments::default()
        };
        Self { arguments, is_clone3: false }
    }

    pub fn from_memory(address: u64, size: u64) -> Result<Self> {
        const FIRST_VERSION_SIZE: u64 = 64;
        if size > PAGE {
            return Err(Errno::E2BIG);
        } else if size < FIRST_VERSION_SIZE {
            return Err(Errno::EINVAL);
        }
        let mut bytes = vec![0; size as usize];
        guest::read(address, &mut bytes)?;
        let (known, unknown) = bytes.split_at(bytes.len().min(size_of::<Arguments>()));
        if unknown.iter().any(|&byte| byte != 0) {
            return Err(Errno::E2BIG);
        }
        let mut arguments = Arguments::default();
        bytes_of_mut(&mut arguments)[..known.len()].copy_from_slice(known);
        let Arguments { pidfd, child_tid, parent_tid, set_tid, .. } = &mut arguments;
        [pidfd, child_tid, parent_tid, set_tid].into_iter().for_each(|pointer| *pointer = tags::untagged(*pointer));
        if (arguments.stack == 0) != (arguments.stack_size == 0) {
            return Err(Errno::EINVAL);
        }
        Ok(Self { arguments, is_clone3: true })
    }

    /// Whether any of the flags is set.
    pub fn has(&self, set: i32) -> bool {
        self.arguments.flags & flags(set) != 0
    }

    /// Whether no other flag is set.
    pub fn has_only(&self, set: i32) -> bool {
        self.arguments.flags & !flags(set) == 0 && self.arguments.set_tid_size == 0
    }

    /// Turns a copy of the caller's registers into the child's.
    pub fn set_up(&self, cpu: &mut Cpu) {
        cpu.x[A0] = 0;
        if self.arguments.stack != 0 {
            cpu.x[SP] = self.arguments.stack.wrapping_add(self.arguments.stack_size);
        }
        if self.has(libc::CLONE_SETTLS) {
            cpu.x[TP] = self.arguments.tls;
        }
    }

    /// Does what the kernel would with the child's id, in a child that the C library made.
    pub fn register_child(&self, id: i32) {
        if self.has(libc::CLONE_CHILD_SETTID) {
            let _ = guest::put(self.arguments.child_tid, &(id as u32));
        }
        let cleared_at_exit = if self.has(libc::CLONE_CHILD_CLEARTID) { self.arguments.child_tid } else { 0 };
        // SAFETY: the address is the guest's, and rvrun never joins a guest's thread.
        let _ = unsafe { host::call(Sysno::set_tid_address, [cleared_at_exit]) };
    }

    /// Does what the kernel would with the child's id, in the parent's memory.
    pub fn tell_parent(&self, id: i32) {
        if self.has(libc::CLONE_PARENT_SETTID) {
            let _ = guest::put(self.arguments.parent_tid, &(id as u32));
        }
    }

    /// Makes the host's call. With a `start`, the child runs that on that stack; without, it
    /// returns 0 as from `fork`.
    ///
    /// # Safety
    /// A child in the same memory needs a `start`, which must not return, and has this thread's
    /// thread-local storage. A child in a copy must not need a lock that another thread holds.
    pub unsafe fn send(&self, start: Option<(&HostStack, &mut dyn FnMut())>) -> Result {
        let (stack, mut entry) = start.map_or((0..0, None), |(stack, entry)| (stack.range(), Some(entry)));
        let flags = self.arguments.flags & !flags(libc::CLONE_SETTLS);
        let arguments =
            Arguments { flags, stack: stack.start, stack_size: stack.end - stack.start, tls: 0, ..self.arguments };
        let (number, [a, b, c, d]) = match self.is_clone3 {
            true => (Sysno::clone3, [host::input(&arguments), size_of::<Arguments>() as u64, 0, 0]),
            false => {
                (Sysno::clone, [flags | arguments.exit_signal, stack.end, arguments.parent_tid, arguments.child_tid])
            }
        };
        let returned: u64;
        // SAFETY: a child on a new stack never leaves the block; the caller vouches for the rest.
        unsafe {
            asm!(
                "syscall",
                "test rax, rax",
                "jnz 2f",
                "mov rdi, r12",
                "test rdi, rdi",
                "jz 2f",
                "call {enter}",
                "ud2",
                "2:",
                enter = sym super::stack::enter,
                inout("rax") number.id() as u64 => returned,
                inout("rdi") a => _,
                in("rsi") b,
                in("rdx") c,
                in("r10") d,
                in("r8") 0,
                in("r12") entry.as_mut().map_or(0, host::output),
                out("rcx") _,
                out("r11") _,
            );
        }
        host::check(returned)
    }
}
