//! The guest's alternate signal stack. The host's handler runs on rvrun's stack and needs none.

use libc::{SS_DISABLE, SS_ONSTACK};
use object::pod::Pod;
use syscalls::Errno;

use crate::linux::Result;

const SS_AUTODISARM: i32 = 1 << 31;
const MINSIGSTKSZ: u64 = 2048;

/// `stack_t`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AlternateStack {
    start: u64,
    flags: i32,
    padding: i32,
    size: u64,
}

// SAFETY: the fields are integers, with no gap between them.
unsafe impl Pod for AlternateStack {}

impl Default for AlternateStack {
    fn default() -> Self {
        Self { start: 0, flags: SS_DISABLE, padding: 0, size: 0 }
    }
}

impl AlternateStack {
    /// Whether a thread with this stack pointer is running on it.
    pub fn holds(&self, sp: u64) -> bool {
        self.flags & SS_AUTODISARM == 0 && sp > self.start && sp - self.start <= self.size
    }

    /// The stack pointer to start a handler with, if it can switch to this stack.
    pub fn top(&self, sp: u64) -> Option<u64> {
        (self.size != 0 && !self.holds(sp)).then(|| self.start.wrapping_add(self.size))
    }

    /// What `sigaltstack` reports.
    pub fn report(&self, sp: u64) -> Self {
        let state = match self.size {
            0 => SS_DISABLE,
            _ if self.holds(sp) => SS_ONSTACK,
            _ => 0,
        };
        Self { flags: state | self.flags & SS_AUTODISARM, ..*self }
    }

    pub fn replace(&mut self, new: Self, sp: u64) -> Result<()> {
        if self.holds(sp) {
            return Err(Errno::EPERM);
        }
        *self = match new.flags & !SS_AUTODISARM {
            SS_DISABLE => Self { flags: new.flags, ..Self::default() },
            0 | SS_ONSTACK if new.size < MINSIGSTKSZ => return Err(Errno::ENOMEM),
            0 | SS_ONSTACK => Self { padding: 0, ..new },
            _ => return Err(Errno::EINVAL),
        };
        Ok(())
    }

    /// Notes that a handler starts.
    pub fn on_delivery(&mut self) {
        if self.flags & SS_AUTODISARM != 0 {
            *self = Self::default();
        }
    }
}
