//! The system calls on memory.

use std::sync::MutexGuard;

use syscalls::Errno;

use super::{AddressSpace, PAGE, Request};
use crate::linux::calls::Call;
use crate::linux::limits::Limits;
use crate::linux::{Result, lock};

fn space<'a>(call: &'a Call) -> MutexGuard<'a, AddressSpace> {
    lock(&call.task.process.program.memory)
}

fn limits(call: &Call) -> Limits {
    *lock(&call.task.process.limits)
}

pub fn mmap(call: &mut Call) -> Result {
    let [address, length, protection, flags, fd, offset] = call.args;
    let request =
        Request { address, length, protection: protection as i32, flags: flags as i32, fd: fd as i32, offset };
    space(call).map(request, &limits(call))
}

pub fn munmap(call: &mut Call) -> Result {
    space(call).unmap(call.args[0], call.args[1])
}

pub fn mprotect(call: &mut Call) -> Result {
    let [address, length, protection, ..] = call.args;
    let protection = protection.try_into().map_err(|_| Errno::EINVAL)?;
    space(call).protect(address, length, protection, &limits(call))
}

pub fn mremap(call: &mut Call) -> Result {
    let [address, old_length, new_length, flags, target, _] = call.args;
    let flags = flags.try_into().map_err(|_| Errno::EINVAL)?;
    space(call).remap(address, [old_length, new_length], flags, target, &limits(call))
}

pub fn brk(call: &mut Call) -> Result {
    Ok(space(call).set_break(call.args[0], &limits(call)))
}

pub fn shmat(call: &mut Call) -> Result {
    let [id, address, flags, ..] = call.args;
    space(call).attach(id, address, flags as i32, &limits(call))
}

pub fn shmdt(call: &mut Call) -> Result {
    space(call).detach(call.args[0])
}

pub fn mlockall(call: &mut Call) -> Result {
    space(call).lock_all(call.args[0] as i32)
}

pub fn munlockall(call: &mut Call) -> Result {
    space(call).stop_locking();
    call.forward()
}

/// Forwards a call that starts with an address and a length. To the guest, rvrun's pages are not
/// mapped; a range that is malformed besides is left for the host to refuse.
pub fn on_guest_pages(call: &mut Call) -> Result {
    let [address, length, ..] = call.args;
    let end = address.checked_add(length).and_then(|end| end.checked_next_multiple_of(PAGE));
    if length != 0 && end.is_some_and(|end| end > call.task.process.program.layout.limit) {
        return Err(Errno::ENOMEM);
    }
    call.forward()
}

pub fn madvise(call: &mut Call) -> Result {
    match call.args[2] as i32 {
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED | libc::MADV_REMOVE => replacing_contents(call),
        _ => on_guest_pages(call),
    }
}

/// Like `on_guest_pages`, for a call after which the pages hold other bytes.
pub fn replacing_contents(call: &mut Call) -> Result {
    let done = on_guest_pages(call)?;
    let mut space = space(call);
    if let Some(range) = space.pages(call.args[0], call.args[1]) {
        space.refresh_code(&range);
    }
    Ok(done)
}

pub fn riscv_flush_icache(call: &mut Call) -> Result {
    const LOCAL: u64 = 1;
    if call.args[2] & !LOCAL != 0 {
        return Err(Errno::EINVAL);
    }
    call.task.process.program.engine.flush_icache();
    Ok(0)
}

pub fn membarrier(call: &mut Call) -> Result {
    let done = call.forward()?;
    // On RISC-V this command makes every thread execute `fence.i`.
    if call.args[0] as i32 == libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE {
        call.task.process.program.engine.flush_icache();
    }
    Ok(done)
}
