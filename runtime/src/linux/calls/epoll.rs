//! `struct epoll_event`, which only x86-64 packs.

use syscalls::Errno;

use super::Call;
use crate::linux::signals::calls::wait_with_mask;
use crate::linux::{Result, guest, host};

/// The events, padding, and the two halves of the data.
type GuestEvent = [u32; 4];
type HostEvent = [u32; 3];

pub fn epoll_ctl(call: &mut Call) -> Result {
    if call.args[1] as i32 == libc::EPOLL_CTL_DEL {
        return call.forward();
    }
    let [events, _, low, high]: GuestEvent = guest::get(call.args[3])?;
    let event: HostEvent = [events, low, high];
    call.forward_with(3, host::input(&event))
}

/// The host writes its smaller events into the guest's buffer, and they spread out from the last.
pub fn epoll_pwait(call: &mut Call) -> Result {
    let [_, buffer, room, _, mask, _] = call.args;
    if room as i32 > i32::MAX / size_of::<GuestEvent>() as i32 {
        return Err(Errno::EINVAL);
    }
    let count = wait_with_mask(call, mask)?;
    for index in (0..count).rev() {
        let [events, low, high]: HostEvent = guest::get(buffer + index * size_of::<HostEvent>() as u64)?;
        guest::put::<GuestEvent>(buffer + index * size_of::<GuestEvent>() as u64, &[events, 0, low, high])?;
    }
    Ok(count)
}
