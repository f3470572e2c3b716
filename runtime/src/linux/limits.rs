//! Resource limits.
//!
//! The host enforces all but the two on address space, which would count rvrun's memory as the
//! guest's and starve the translator. Once the guest sets one of those, rvrun keeps it.

use syscalls::Errno;

use super::calls::Call;
use super::host::{self, Sysno};
use super::{Result, guest, lock};

/// A soft and a hard limit.
pub type Limit = [u64; 2];

pub const UNLIMITED: u64 = libc::RLIM_INFINITY;

/// The resources whose limits rvrun keeps.
pub const KEPT: [u32; 2] = [libc::RLIMIT_AS, libc::RLIMIT_DATA];

/// The limits of `KEPT` that the guest has set. The others are the host's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits(pub [Option<Limit>; 2]);

impl Limits {
    pub fn address_space(&self) -> u64 {
        self.0[0].map_or(UNLIMITED, |[soft, _]| soft)
    }

    pub fn data(&self) -> u64 {
        self.0[1].map_or(UNLIMITED, |[soft, _]| soft)
    }

    pub fn each(self) -> impl Iterator<Item = (u32, Limit)> {
        KEPT.into_iter().zip(self.0).filter_map(|(resource, limit)| Some((resource, limit?)))
    }
}

/// Sets one of the host's limits if `new` is given, and returns what it was.
pub fn exchange_host(resource: u32, new: Option<Limit>) -> Result<Limit> {
    let mut old = [0; 2];
    let new = new.as_ref().map_or(0, host::input);
    // SAFETY: the kernel reads `new` and writes `old`.
    unsafe { host::call(Sysno::prlimit64, [0, resource.into(), new, host::output(&mut old)])? };
    Ok(old)
}

pub fn getrlimit(call: &mut Call) -> Result {
    let [resource, old, ..] = call.args;
    match kept(resource) {
        Some(index) => guest::put(old, &exchange(call, index, None)?).map(|()| 0),
        None => call.forward(),
    }
}

pub fn setrlimit(call: &mut Call) -> Result {
    let [resource, new, ..] = call.args;
    match kept(resource) {
        Some(index) => exchange(call, index, Some(guest::get(new)?)).map(|_| 0),
        None => call.forward(),
    }
}

pub fn prlimit64(call: &mut Call) -> Result {
    let [target, resource, new, old, ..] = call.args;
    let own = target as i32 == 0 || call.task.process.has_thread(target as i32);
    match kept(resource) {
        Some(index) if own => guest::put_optional(old, &exchange(call, index, guest::get_optional(new)?)?).map(|()| 0),
        _ => call.forward(),
    }
}

fn kept(resource: u64) -> Option<usize> {
    KEPT.iter().position(|&kept| kept == resource as u32)
}

fn exchange(call: &Call, index: usize, new: Option<Limit>) -> Result<Limit> {
    let mut limits = lock(&call.task.process.limits);
    let real = exchange_host(KEPT[index], None)?;
    let old = limits.0[index].unwrap_or(real);
    if let Some([soft, hard]) = new {
        if soft > hard {
            return Err(Errno::EINVAL);
        }
        if hard > old[1] && !may_raise_hard_limits() {
            return Err(Errno::EPERM);
        }
        exchange_host(KEPT[index], Some([real[0].max(soft), real[1].max(hard)]))?;
        limits.0[index] = new;
    }
    Ok(old)
}

fn may_raise_hard_limits() -> bool {
    const VERSION_3: u32 = 0x2008_0522;
    const CAP_SYS_RESOURCE: u32 = 24;
    let (mut header, mut sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: version 3 has two triples of effective, permitted and inheritable bits.
    let known = unsafe { host::call(Sysno::capget, [host::output(&mut header), host::output(&mut sets)]) };
    known.is_ok() && sets[0] >> CAP_SYS_RESOURCE & 1 != 0
}
