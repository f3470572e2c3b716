//! Making, removing and protecting mappings.

use std::ops::Range;
use std::os::fd::{BorrowedFd, RawFd};

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
use rvrun_opt::Memory;
use smallvec::SmallVec;
use syscalls::Errno;

use super::{AddressSpace, Kind, PAGE, Region};
use crate::linux::Result;
use crate::linux::host::{self, Sysno};
use crate::linux::limits::Limits;

const ACCESS: i32 = PROT_READ | PROT_WRITE | PROT_EXEC;

/// MAP_32BIT and MAP_ABOVE4G, whose bits mean nothing on RISC-V.
const X86_FLAGS: i32 = 0x40 | 0x80;

const HUGE_PAGE: u64 = 2 << 20;

/// The arguments of `mmap`.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub address: u64,
    pub length: u64,
    pub protection: i32,
    pub flags: i32,
    pub fd: RawFd,
    pub offset: u64,
}

impl Request {
    /// Private zeroed pages at exactly `range`, with further `flags`.
    pub fn zeros(range: Range<u64>, protection: i32, flags: i32) -> Self {
        let flags = flags | MAP_PRIVATE | MAP_ANONYMOUS;
        Self { address: range.start, length: range.end - range.start, protection, flags, fd: -1, offset: 0 }
    }

    fn alignment(&self) -> u64 {
        let huge_size = self.flags >> libc::MAP_HUGE_SHIFT & libc::MAP_HUGE_MASK;
        match self.flags & libc::MAP_HUGETLB {
            0 if self.address == 0 && self.length.is_multiple_of(HUGE_PAGE) => HUGE_PAGE,
            0 => PAGE,
            _ => HUGE_PAGE.max(1 << huge_size),
        }
    }
}

/// The translator reads code, so the host must not make it execute-only.
fn host_protection(protection: i32) -> u64 {
    (protection | if protection & PROT_EXEC != 0 { PROT_READ } else { 0 }) as u32 as u64
}

/// Whether a mapping of `fd` may reach a device's registers, as those of /dev/mem and of a PCI resource do.
fn is_device(fd: RawFd) -> bool {
    host::status(fd, c"", libc::AT_EMPTY_PATH).is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFCHR)
        || host::file_system(fd) == Some(libc::SYSFS_MAGIC)
}

impl AddressSpace {
    pub fn map(&mut self, request: Request, limits: &Limits) -> Result {
        let Request { mut address, mut length, protection, mut flags, fd, offset } = request;
        if length == 0 || !offset.is_multiple_of(PAGE) {
            return Err(Errno::EINVAL);
        }
        let granule = if flags & libc::MAP_HUGETLB != 0 { request.alignment() } else { PAGE };
        length = length.checked_next_multiple_of(granule).ok_or(Errno::ENOMEM)?;
        if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0 {
            address = self.find_room(address, length, request.alignment())?;
            flags |= MAP_FIXED;
        }
        if flags & X86_FLAGS != 0 && flags & libc::MAP_TYPE == libc::MAP_SHARED_VALIDATE {
            return Err(Errno::EOPNOTSUPP);
        }
        let range = self.pages(address, length).ok_or(Errno::ENOMEM)?;
        let kind = if flags & libc::MAP_TYPE == MAP_PRIVATE { Kind::Private } else { Kind::Shared };
        let mut region = Region::new(protection & ACCESS, kind);
        let is_file_code = protection & PROT_EXEC != 0 && flags & MAP_ANONYMOUS == 0;
        // A private mapping shows what is written to its file, until the page itself is written.
        region.mutable |= self.distrusts_code || is_file_code && host::is_open_for_writing(fd);
        self.admit(limits, length, region, &range)?;
        if flags & MAP_ANONYMOUS == 0 && kind == Kind::Shared && is_device(fd) {
            self.engine.share_memory(Memory::Device);
        } else if kind == Kind::Shared {
            let is_writable = flags & MAP_ANONYMOUS != 0 || host::is_open_for_writing(fd);
            self.engine.share_memory(if is_writable { Memory::Shared } else { Memory::Threaded });
        }

        let arguments =
            [address, length, host_protection(protection), (flags & !X86_FLAGS) as u32 as u64, fd as u64, offset];
        self.changing(&range, |space| {
            // SAFETY: the range is below the limit, where nothing of rvrun's is.
            unsafe { host::call(Sysno::mmap, arguments) }.map(|_| space.record(range.clone(), region))
        })?;
        if is_file_code {
            // SAFETY: the kernel has just accepted the descriptor.
            self.engine.note_mapped_file(range.clone(), unsafe { BorrowedFd::borrow_raw(fd) }, offset);
        }
        if let Some(how) = self.lock_future
            && lock_pages(&range, how).is_err()
            && protection & ACCESS != 0
        {
            self.unmap(address, length)?;
            return Err(Errno::EAGAIN);
        }
        Ok(address)
    }

    /// Maps the top `length` bytes of the main stack. The host grows it, up to RLIMIT_STACK.
    pub fn map_stack(&mut self, length: u64, protection: i32) -> Result<()> {
        let room = self.layout.stack_room.clone();
        let request =
            Request::zeros(room.end - length..room.end, protection, MAP_FIXED_NOREPLACE | libc::MAP_GROWSDOWN);
        self.map(request, &Limits::default())?;
        self.changing(&room, |space| space.record(room.clone(), Region::new(protection, Kind::Stack)));
        Ok(())
    }

    pub fn unmap(&mut self, address: u64, length: u64) -> Result {
        let range = self.pages(address, length).ok_or(Errno::EINVAL)?;
        self.changing(&range, |space| {
            // SAFETY: the range is below the limit, where nothing of rvrun's is.
            unsafe { host::call(Sysno::munmap, [address, length]) }.inspect(|_| space.forget(range.clone()))
        })
    }

    pub fn protect(&mut self, address: u64, length: u64, protection: i32, limits: &Limits) -> Result {
        let misplaced = if address.is_multiple_of(PAGE) { Errno::ENOMEM } else { Errno::EINVAL };
        let mut range = self.pages(address, length).ok_or(misplaced)?;
        if protection & libc::PROT_GROWSDOWN != 0
            && let Some((stack, Region { kind: Kind::Stack, .. })) = self.regions.get_key_value(&address)
        {
            range.start = stack.start;
        }
        // Linux changes pages up to the first hole, and then fails.
        let hole = self.free.overlapping(&range).next().map(|gap| gap.start.max(range.start));
        range.end = hole.unwrap_or(range.end);

        let mut changes_code = false;
        let mut changed = SmallVec::<[(Range<u64>, Region); 4]>::new();
        for (part, old) in self.within(&range) {
            let new =
                Region { protection: protection & ACCESS, mutable: old.mutable || protection & PROT_WRITE != 0, ..old };
            if new.is_data() && !old.is_data() {
                self.admit(limits, part.end - part.start, new, &part)?;
            }
            changes_code |= new.code() != old.code();
            changed.push((part, new));
        }
        let affected = if changes_code { range } else { 0..0 };
        self.changing(&affected, |space| {
            // SAFETY: the range is below the limit, where nothing of rvrun's is.
            let outcome = unsafe { host::call(Sysno::mprotect, [address, length, host_protection(protection)]) };
            if outcome.is_ok() || outcome == Err(Errno::ENOMEM) && hole.is_some() {
                changed.into_iter().for_each(|(part, region)| space.record(part, region));
            }
            outcome
        })
    }

    /// Makes the engine read the code in a range again, after its pages were discarded.
    pub fn refresh_code(&mut self, range: &Range<u64>) {
        if self.within(range).any(|(_, region)| region.code() == Some(true)) {
            self.changing(range, |_| ());
        }
    }

    /// From now on, any page may change whatever its protection.
    pub fn distrust_code(&mut self) {
        if !std::mem::replace(&mut self.distrusts_code, true) {
            self.changing(&(0..self.layout.limit), |space| {
                let mutable =
                    |(range, region): (&Range<u64>, &Region)| (range.clone(), Region { mutable: true, ..*region });
                space.regions = space.regions.iter().map(mutable).collect();
            });
        }
    }

    /// `mlockall`, for the guest's pages alone.
    pub fn lock_all(&mut self, flags: i32) -> Result {
        let (current, future) = (flags & libc::MCL_CURRENT != 0, flags & libc::MCL_FUTURE != 0);
        if !(current || future) || flags & !(libc::MCL_CURRENT | libc::MCL_FUTURE | libc::MCL_ONFAULT) != 0 {
            return Err(Errno::EINVAL);
        }
        let how = if flags & libc::MCL_ONFAULT != 0 { libc::MLOCK_ONFAULT.into() } else { 0 };
        // An empty range checks the permission to lock.
        lock_pages(&(0..0), how)?;
        for (range, region) in self.regions.iter().filter(|(_, region)| current && region.protection != 0) {
            lock_pages(&if region.kind == Kind::Stack { mapped_top(range) } else { range.clone() }, how)?;
        }
        self.lock_future = future.then_some(how);
        Ok(0)
    }

    /// Ends `mlockall(MCL_FUTURE)`, as `munlockall` and `fork` do.
    pub fn stop_locking(&mut self) {
        self.lock_future = None;
    }
}

fn lock_pages(range: &Range<u64>, how: u64) -> Result {
    // SAFETY: locking changes no contents.
    unsafe { host::call(Sysno::mlock2, [range.start, range.end - range.start, how]) }
}

/// The part of its room that the stack has grown into.
fn mapped_top(room: &Range<u64>) -> Range<u64> {
    // SAFETY: an asynchronous `msync` only checks that the page is mapped.
    let is_mapped = |page| unsafe { host::call(Sysno::msync, [page, PAGE, libc::MS_ASYNC as u64]).is_ok() };
    let mut start = room.end;
    while start > room.start && is_mapped(start - PAGE) {
        start -= PAGE;
    }
    start..room.end
}
