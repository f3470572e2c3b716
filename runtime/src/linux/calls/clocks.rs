//! The calls that Linux serves from its vDSO. rvrun serves them from the host's.

use syscalls::Errno;

use super::Call;
use crate::linux::{Result, guest};

type Reader = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> i32;

fn read(reader: Reader, clock: libc::clockid_t) -> Result<[u64; 2]> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the reader writes only `time`.
    Errno::result(unsafe { reader(clock, &mut time) })?;
    Ok([time.tv_sec as u64, time.tv_nsec as u64])
}

pub fn clock_gettime(call: &mut Call) -> Result {
    put_time(call.args[1], read(libc::clock_gettime, call.args[0] as i32)?)
}

pub fn clock_getres(call: &mut Call) -> Result {
    guest::put_optional(call.args[1], &read(libc::clock_getres, call.args[0] as i32)?).map(|()| 0)
}

pub fn gettimeofday(call: &mut Call) -> Result {
    let [time @ (1..), 0, ..] = call.args else { return call.forward() };
    let [seconds, nanoseconds] = read(libc::clock_gettime, libc::CLOCK_REALTIME)?;
    put_time(time, [seconds, nanoseconds / 1000])
}

/// Two plain stores cost less than starting a copy.
fn put_time(address: u64, [seconds, fraction]: [u64; 2]) -> Result {
    use rvrun_frontend::memory::store;
    store(address, seconds).and_then(|()| store(address + 8, fraction)).map(|()| 0).map_err(|_| Errno::EFAULT)
}

pub fn getcpu(call: &mut Call) -> Result {
    let [cpu, 0, ..] = call.args else { return call.forward() };
    // SAFETY: the call has no preconditions.
    let number = Errno::result(unsafe { libc::sched_getcpu() })?;
    guest::put_optional(cpu, &(number as u32)).map(|()| 0)
}
