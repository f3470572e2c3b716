//! `mremap`. Left to itself the host would move pages in among rvrun's, so a move always names
//! its destination.

use std::ops::Range;

use libc::{MREMAP_DONTUNMAP, MREMAP_FIXED, MREMAP_MAYMOVE};
use smallvec::SmallVec;
use syscalls::Errno;

use super::{AddressSpace, Kind, PAGE, Region};
use crate::linux::Result;
use crate::linux::host::{self, Sysno};
use crate::linux::limits::Limits;

impl AddressSpace {
    pub fn remap(&mut self, address: u64, lengths: [u64; 2], flags: i32, target: u64, limits: &Limits) -> Result {
        let [old_length, new_length] = lengths.map(|length| length.checked_next_multiple_of(PAGE).unwrap_or(0));
        let (may_move, keeps_old) = (flags & MREMAP_MAYMOVE != 0, flags & MREMAP_DONTUNMAP != 0);
        let must_move = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) != 0;
        if flags & !(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP) != 0
            || !address.is_multiple_of(PAGE)
            || !(1..=self.layout.limit).contains(&new_length)
            || must_move && (!may_move || !target.is_multiple_of(PAGE))
            || keeps_old && old_length != new_length
        {
            return Err(Errno::EINVAL);
        }
        let region = *self.regions.get(&address).ok_or(Errno::EFAULT)?;
        let old = self.pages(address, old_length).ok_or(Errno::EINVAL)?;
        if new_length > old_length || keeps_old {
            self.admit(limits, new_length, region, &if keeps_old { 0..0 } else { old.clone() })?;
        }

        let in_place =
            self.pages(address, new_length).filter(|new| new.end <= old.end || self.is_free(&(old.end..new.end)));
        match in_place {
            Some(new) if !must_move => self.resize(old, new.end, region),
            _ if !may_move => {
                Err(if old_length == 0 && region.kind == Kind::Private { Errno::EINVAL } else { Errno::ENOMEM })
            }
            _ => {
                let hint = if keeps_old { target } else { 0 };
                let start = if flags & MREMAP_FIXED != 0 { target } else { self.find_room(hint, new_length, PAGE)? };
                let new = self.pages(start, new_length).ok_or(Errno::EINVAL)?;
                if new.start < old.end && old.start < new.end {
                    return Err(Errno::EINVAL);
                }
                self.changing(&new, |space| space.changing(&old, |space| space.relocate(&old, &new, flags, region)))
            }
        }
    }

    fn resize(&mut self, old: Range<u64>, end: u64, region: Region) -> Result {
        let difference = old.end.min(end)..old.end.max(end);
        self.changing(&difference, |space| {
            // SAFETY: both ranges are below the limit, where nothing of rvrun's is.
            let address = unsafe { host::call(Sysno::mremap, [old.start, old.end - old.start, end - old.start])? };
            if end > old.end {
                space.record(difference.clone(), region)
            } else {
                space.forget(difference.clone())
            }
            Ok(address)
        })
    }

    fn relocate(&mut self, old: &Range<u64>, new: &Range<u64>, flags: i32, first: Region) -> Result {
        let arguments = [old.start, old.end - old.start, new.end - new.start, (flags | MREMAP_FIXED) as u64, new.start];
        // SAFETY: both ranges are below the limit, where nothing of rvrun's is.
        unsafe { host::call(Sysno::mremap, arguments)? };

        let shift = |address: u64| address.wrapping_sub(old.start).wrapping_add(new.start);
        let moved = |region: Region| match region.kind {
            Kind::Segment(base) => Region { kind: Kind::Segment(shift(base)), ..region },
            _ => region,
        };
        let carried = old.start..old.end.min(old.start + (new.end - new.start));
        let parts: SmallVec<[_; 2]> = self.within(&carried).collect();
        if flags & MREMAP_DONTUNMAP == 0 {
            self.forget(old.clone());
        }
        for (part, region) in parts {
            self.record(shift(part.start)..shift(part.end), moved(region));
        }
        if shift(carried.end) < new.end {
            self.record(shift(carried.end)..new.end, moved(first));
        }
        Ok(new.start)
    }
}
