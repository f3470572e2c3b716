//! Copies of system calls' arguments and results from and to guest memory. A bad pointer is EFAULT.

use object::pod::{Pod, bytes_of, bytes_of_mut};
use rvrun_frontend::memory;
use smallvec::SmallVec;
use syscalls::Errno;

use super::Result;
use super::memory::PAGE;
use super::tags::untagged;

/// The bytes of a string, on the stack unless there are many.
pub type Text = SmallVec<[u8; 256]>;

pub fn read(address: u64, bytes: &mut [u8]) -> Result<()> {
    memory::read(untagged(address), bytes).map_err(|_| Errno::EFAULT)
}

pub fn write(address: u64, bytes: &[u8]) -> Result<()> {
    memory::write(untagged(address), bytes).map_err(|_| Errno::EFAULT)
}

pub fn get<T: Pod>(address: u64) -> Result<T> {
    // SAFETY: every bit pattern is a valid `Pod`.
    let mut value = unsafe { std::mem::zeroed() };
    read(address, bytes_of_mut(&mut value))?;
    Ok(value)
}

pub fn put<T: Pod>(address: u64, value: &T) -> Result<()> {
    write(address, bytes_of(value))
}

/// Like `get`, for an argument that may be null.
pub fn get_optional<T: Pod>(address: u64) -> Result<Option<T>> {
    (address != 0).then(|| get(address)).transpose()
}

/// Like `put`, for a result that the guest declines with null.
pub fn put_optional<T: Pod>(address: u64, value: &T) -> Result<()> {
    if address == 0 { Ok(()) } else { put(address, value) }
}

/// Reads a C string, without its terminator. If that is not among the first `limit` bytes, the
/// error is `too_long`.
pub fn string(address: u64, limit: usize, too_long: Errno) -> Result<Text> {
    const STEP: u64 = 128;
    let mut text = Text::new();
    while text.len() < limit {
        let start = text.len();
        let next = address.wrapping_add(start as u64);
        // The page after the terminator need not be mapped.
        let step = STEP.min(PAGE - next % PAGE) as usize;
        text.resize(limit.min(start + step), 0);
        read(next, &mut text[start..])?;
        if let Some(end) = text[start..].iter().position(|&byte| byte == 0) {
            text.truncate(start + end);
            return Ok(text);
        }
    }
    Err(too_long)
}
