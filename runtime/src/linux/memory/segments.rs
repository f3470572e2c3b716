//! Attaching and detaching System V shared memory.

use syscalls::Errno;

use super::{AddressSpace, Kind, PAGE, Region, page_down, page_up};
use crate::linux::Result;
use crate::linux::host::{self, Sysno};
use crate::linux::limits::Limits;

impl AddressSpace {
    pub fn attach(&mut self, id: u64, address: u64, flags: i32, limits: &Limits) -> Result {
        // SAFETY: `shmid_ds` is plain data, and the kernel writes nothing else.
        let length = unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            host::call(Sysno::shmctl, [id, libc::IPC_STAT as u64, host::output(&mut status)])?;
            page_up(status.shm_segsz as u64)
        };
        let start = match address {
            0 if flags & libc::SHM_REMAP != 0 => return Err(Errno::EINVAL),
            // A segment of huge pages needs their alignment.
            0 => self.find_room(0, length, PAGE.max(1 << length.trailing_zeros().min(21)))?,
            _ => page_down(address),
        };
        let range = self.pages(start, length).ok_or(Errno::ENOMEM)?;
        let write = if flags & libc::SHM_RDONLY == 0 { libc::PROT_WRITE } else { 0 };
        let execute = if flags & libc::SHM_EXEC != 0 { libc::PROT_EXEC } else { 0 };
        let region = Region::new(libc::PROT_READ | write | execute, Kind::Segment(start));
        self.admit(limits, length, region, &range)?;
        self.engine.share_memory(rvrun_opt::Memory::Shared);
        self.changing(&range, |space| {
            // SAFETY: the range is below the limit, where nothing of rvrun's is.
            let attached = unsafe { host::call(Sysno::shmat, [id, start.max(address), flags as u64]) };
            attached.inspect(|_| space.record(range.clone(), region))
        })
    }

    pub fn detach(&mut self, address: u64) -> Result {
        let belongs = |(part, region): (_, Region)| (region.kind == Kind::Segment(address)).then_some(part);
        let parts: Vec<_> = self.within(&(0..self.layout.limit)).filter_map(belongs).collect();
        let whole = address..parts.last().ok_or(Errno::EINVAL)?.end;
        self.changing(&whole, |space| {
            // SAFETY: the segment is the guest's.
            unsafe { host::call(Sysno::shmdt, [address]) }
                .inspect(|_| parts.into_iter().for_each(|part| space.forget(part)))
        })
    }
}
