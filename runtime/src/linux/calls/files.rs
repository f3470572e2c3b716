//! The calls on files whose results differ from the host's.

use std::mem::offset_of;

use object::pod::Pod;
use syscalls::Errno;

use super::Call;
use crate::linux::paths::HostPath;
use crate::linux::{Result, guest, host, procfs};

/// riscv64's `struct stat`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Status {
    device: u64,
    inode: u64,
    mode: u32,
    links: u32,
    user: u32,
    group: u32,
    special_device: u64,
    padding: u64,
    size: i64,
    block_size: u32,
    more_padding: u32,
    blocks: i64,
    times: [i64; 6],
    unused: u64,
}

// SAFETY: the fields are integers, with no gap between them.
unsafe impl Pod for Status {}

const _: () = assert!(size_of::<Status>() == 128);

pub fn fstat(call: &mut Call) -> Result {
    status_into(call, 1)
}

pub fn newfstatat(call: &mut Call) -> Result {
    status_into(call, 2)
}

fn status_into(call: &mut Call, argument: usize) -> Result {
    let address = call.args[argument];
    // SAFETY: `stat` is plain data.
    let mut file: libc::stat = unsafe { std::mem::zeroed() };
    call.forward_with(argument, host::output(&mut file))?;
    if let Some(program) = program_instead(call, call.path, file.st_size as u64, file.st_ino) {
        call.forward_with(1, host::input(&*program))?;
    }
    let status = Status {
        device: file.st_dev,
        inode: file.st_ino,
        mode: file.st_mode,
        links: task_links(call).map_or_else(|| file.st_nlink.try_into().map_err(|_| Errno::EOVERFLOW), Ok)?,
        user: file.st_uid,
        group: file.st_gid,
        special_device: file.st_rdev,
        size: file.st_size,
        block_size: file.st_blksize as u32,
        blocks: file.st_blocks,
        times: [
            file.st_atime,
            file.st_atime_nsec,
            file.st_mtime,
            file.st_mtime_nsec,
            file.st_ctime,
            file.st_ctime_nsec,
        ],
        ..Status::default()
    };
    guest::put(address, &status).map(|()| 0)
}

pub fn statx(call: &mut Call) -> Result {
    let field = |offset: usize| call.args[4].wrapping_add(offset as u64);
    let [size, inode, links] =
        [offset_of!(libc::statx, stx_size), offset_of!(libc::statx, stx_ino), offset_of!(libc::statx, stx_nlink)]
            .map(field);
    call.forward()?;
    if let Some(program) = program_instead(call, call.path, guest::get(size)?, guest::get(inode)?) {
        call.forward_with(1, host::input(&*program))?;
    }
    task_links(call).map_or(Ok(()), |count| guest::put(links, &count)).map(|()| 0)
}

/// The guest's program, if a path has led to rvrun's file by way of a link named `exe`.
fn program_instead(call: &Call, path: Option<&HostPath>, size: u64, inode: u64) -> Option<HostPath> {
    let path = path.filter(|_| procfs::may_be_rvrun(size, inode))?;
    procfs::follow_links_to_exe(&call.task.process.program, call.args[0] as i32, path)
}

fn task_links(call: &Call) -> Option<u32> {
    procfs::task_links(&call.task.process, call.args[0] as i32, call.path?)
}

pub fn openat(call: &mut Call) -> Result {
    open(call, call.path, call.args[2])
}

pub fn openat2(call: &mut Call) -> Result {
    let [directory, path, how, ..] = call.args;
    let (Ok(mut path), Ok([flags, _, resolve])) = (HostPath::from_guest(path), guest::get::<[u64; 3]>(how)) else {
        return call.forward();
    };
    // A caller that restricts the lookup means the very path that it gave.
    if resolve == 0 {
        path = call.task.process.program.resolve(directory as i32, path, flags as i32 & libc::O_NOFOLLOW == 0);
    }
    call.args[1] = host::input(&*path);
    open(call, Some(&path), flags)
}

fn open(call: &mut Call, path: Option<&HostPath>, flags: u64) -> Result {
    let (fd, flags) = (call.forward()? as i32, flags as i32);
    if flags & libc::O_DIRECTORY == 0
        && let Ok(file) = host::status(fd, c"", libc::AT_EMPTY_PATH)
    {
        if let Some(program) = program_instead(call, path, file.st_size as u64, file.st_ino) {
            host::close(fd);
            return call.forward_with(1, host::input(&*program));
        }
        procfs::mend_opened(&call.task.process, fd, flags, &file);
    }
    Ok(fd as u64)
}

pub fn write(call: &mut Call) -> Result {
    call.forward().inspect(|_| procfs::after_write(&call.task.process, call.args[0] as i32))
}

pub fn lseek(call: &mut Call) -> Result {
    if call.args[1] == 0 && call.args[2] as i32 == libc::SEEK_SET {
        procfs::refresh(&call.task.process, call.args[0] as i32);
    }
    call.forward()
}

pub fn pread64(call: &mut Call) -> Result {
    if call.args[3] == 0 {
        procfs::refresh(&call.task.process, call.args[0] as i32);
    }
    call.forward()
}

pub fn readlinkat(call: &mut Call) -> Result {
    let [directory, _, buffer, room, ..] = call.args;
    match call.path.and_then(|path| procfs::read_exe(&call.task.process.program, directory as i32, path)) {
        Some(mut target) if room as i32 > 0 => {
            target.truncate(room as u32 as usize);
            guest::write(buffer, &target).map(|()| target.len() as u64)
        }
        _ => call.forward(),
    }
}

pub fn getdents64(call: &mut Call) -> Result {
    loop {
        let length = call.forward()?;
        let shown = procfs::hide_own_threads(&call.task.process, call.args[0] as i32, call.args[1], length)?;
        // Showing nothing would mean the directory's end.
        if shown != 0 || length == 0 {
            return Ok(shown);
        }
    }
}
