//! System calls to the host's kernel, without the C library's wrappers, which hide signals,
//! broadcast changes of user and cache what they should ask for.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, RawFd};

use syscalls::Errno;
pub use syscalls::x86_64::Sysno;

use super::Result;

/// Pads a call's arguments to the six that the kernel reads.
pub fn pad<const N: usize>(given: [u64; N]) -> [u64; 6] {
    std::array::from_fn(|index| given.get(index).copied().unwrap_or(0))
}

/// Splits the kernel's return value into a result and an error.
pub fn check(returned: u64) -> Result {
    Errno::from_ret(returned as usize).map(|value| value as u64)
}

/// Makes a call for rvrun's own purposes. One made for the guest, which may block, goes through
/// `Signals::interruptible` instead.
///
/// # Safety
/// The call must not invalidate or overwrite memory that Rust code relies on.
pub unsafe fn call<const N: usize>(number: Sysno, arguments: [u64; N]) -> Result {
    let [a, b, c, d, e, f] = pad(arguments).map(|argument| argument as usize);
    // SAFETY: the caller vouches for the call.
    unsafe { syscalls::syscall6(number, a, b, c, d, e, f) }.map(|value| value as u64)
}

/// A value's address, as the argument of a call that reads it.
pub fn input<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

/// A value's address, as the argument of a call that writes it.
pub fn output<T: ?Sized>(value: &mut T) -> u64 {
    std::ptr::from_mut(value).expose_provenance() as u64
}

pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(error).unwrap_or(Errno::EIO)
}

pub fn process_id() -> i32 {
    std::process::id() as i32
}

pub fn thread_id() -> i32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::gettid() }
}

/// Whether `thread` is a thread of `process` that the kernel has not yet released.
pub fn thread_exists(process: i32, thread: i32) -> bool {
    // SAFETY: signal 0 only checks.
    unsafe { call(Sysno::tgkill, [process as u64, thread as u64, 0]) != Err(Errno::ESRCH) }
}

/// An entry of rvrun's own auxiliary vector.
pub fn auxiliary(key: u64) -> Option<u64> {
    // SAFETY: `getauxval` only reads the vector, and `errno` is this thread's.
    unsafe {
        *libc::__errno_location() = 0;
        let value = libc::getauxval(key);
        (value != 0 || *libc::__errno_location() == 0).then_some(value)
    }
}

pub fn open(directory: RawFd, path: &CStr, flags: i32) -> Result<File> {
    // SAFETY: the path is a C string, and the new descriptor has no other owner.
    unsafe {
        let fd = call(Sysno::openat, [directory as u64, input(path), (flags | libc::O_CLOEXEC) as u64])?;
        Ok(File::from_raw_fd(fd as RawFd))
    }
}

pub fn status(directory: RawFd, path: &CStr, flags: i32) -> Result<libc::stat> {
    // SAFETY: `stat` is plain data, and the kernel writes nothing else.
    unsafe {
        let mut status = std::mem::zeroed();
        call(Sysno::newfstatat, [directory as u64, input(path), output(&mut status), flags as u64])?;
        Ok(status)
    }
}

/// The magic number of the file system that an open file is in.
pub fn file_system(fd: RawFd) -> Option<i64> {
    // SAFETY: `statfs` is plain data, and the kernel writes nothing else.
    unsafe {
        let mut system: libc::statfs = std::mem::zeroed();
        call(Sysno::fstatfs, [fd as u64, output(&mut system)]).ok().map(|_| system.f_type)
    }
}

/// Whether a read would have to wait.
pub fn would_block(fd: RawFd) -> bool {
    let mut wanted = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: the call touches only `wanted`.
    unsafe { call(Sysno::poll, [output(&mut wanted), 1, 0]) == Ok(0) }
}

pub fn read_link(directory: RawFd, path: &CStr) -> Result<Vec<u8>> {
    let mut target = vec![0; libc::PATH_MAX as usize];
    let room = target.len() as u64;
    // SAFETY: the kernel writes at most `room` bytes.
    let length = unsafe { call(Sysno::readlinkat, [directory as u64, input(path), output(&mut target[..]), room])? };
    target.truncate(length as usize);
    Ok(target)
}

pub fn set_close_on_exec(fd: RawFd, close: bool) -> Result<()> {
    // SAFETY: the call touches no memory.
    unsafe { call(Sysno::fcntl, [fd as u64, libc::F_SETFD as u64, close as u64]).map(drop) }
}

pub fn closes_on_exec(fd: RawFd) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { call(Sysno::fcntl, [fd as u64, libc::F_GETFD as u64]) == Ok(libc::FD_CLOEXEC as u64) }
}

pub fn is_open_for_writing(fd: RawFd) -> bool {
    // SAFETY: the call touches no memory.
    let flags = unsafe { call(Sysno::fcntl, [fd as u64, libc::F_GETFL as u64]) };
    flags.is_ok_and(|flags| flags as i32 & libc::O_ACCMODE != libc::O_RDONLY)
}

/// Closes a descriptor that no `File` owns.
pub fn close(fd: RawFd) {
    // SAFETY: the call touches no memory.
    let _ = unsafe { call(Sysno::close, [fd as u64]) };
}
