//! What gdb reads to find the program and its libraries: files as the guest sees them, and the auxiliary vector.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use gdbstub::common::Pid;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::auxv::Auxv;
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io::*;
use object::pod::bytes_of_slice;

use super::target::{Guest, copy_part};
use crate::linux::paths::HostPath;
use crate::linux::{host, procfs};

impl Guest {
    fn file(&self, number: u32) -> HostIoResult<&File, Self> {
        self.files.get(number as usize).and_then(Option::as_ref).ok_or(HostIoError::Errno(HostIoErrno::EBADF))
    }
}

impl HostIo for Guest {
    supports!(support_open HostIoOpenOps, support_close HostIoCloseOps);
    supports!(support_pread HostIoPreadOps, support_fstat HostIoFstatOps);
}

impl HostIoOpen for Guest {
    fn open(&mut self, name: &[u8], flags: HostIoOpenFlags, _: HostIoOpenMode) -> HostIoResult<u32, Self> {
        if flags.bits() != HostIoOpenFlags::O_RDONLY.bits() {
            return Err(HostIoError::Errno(HostIoErrno::EROFS));
        }
        // To gdb, the process has the id 1.
        let path = name
            .strip_prefix(b"/proc/1/")
            .map_or(HostPath::new(name), |rest| HostPath::joined(&[b"/proc/self/", rest]));
        let path = self.program.resolve(libc::AT_FDCWD, path, true);
        let file = host::open(libc::AT_FDCWD, &path, libc::O_RDONLY | libc::O_NONBLOCK).map_err(io::Error::from)?;
        self.files.push(Some(file));
        Ok(self.files.len() as u32 - 1)
    }
}

impl HostIoClose for Guest {
    fn close(&mut self, number: u32) -> HostIoResult<(), Self> {
        self.file(number)?;
        self.files[number as usize] = None;
        Ok(())
    }
}

impl HostIoPread for Guest {
    fn pread(&mut self, number: u32, count: usize, offset: u64, buffer: &mut [u8]) -> HostIoResult<usize, Self> {
        let count = count.min(buffer.len());
        Ok(self.file(number)?.read_at(&mut buffer[..count], offset)?)
    }
}

impl HostIoFstat for Guest {
    fn fstat(&mut self, number: u32) -> HostIoResult<HostIoStat, Self> {
        let status = self.file(number)?.metadata()?;
        Ok(HostIoStat {
            st_dev: status.dev() as u32,
            st_ino: status.ino() as u32,
            st_mode: HostIoOpenMode::from_bits_truncate(status.mode()),
            st_nlink: status.nlink() as u32,
            st_uid: status.uid(),
            st_gid: status.gid(),
            st_rdev: status.rdev() as u32,
            st_size: status.size(),
            st_blksize: status.blksize(),
            st_blocks: status.blocks(),
            st_atime: status.atime() as u32,
            st_mtime: status.mtime() as u32,
            st_ctime: status.ctime() as u32,
        })
    }
}

impl ExecFile for Guest {
    fn get_exec_file(
        &self,
        _: Option<Pid>,
        offset: u64,
        length: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let mapping = procfs::file_at(&procfs::own_mappings(&self.program), self.program.identity.headers).ok_or(())?;
        Ok(copy_part(&mapping.path, offset, length, buffer))
    }
}

impl Auxv for Guest {
    fn get_auxv(&self, offset: u64, length: usize, buffer: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(copy_part(bytes_of_slice(&self.program.identity.stack.auxiliary), offset, length, buffer))
    }
}
