//! As much of `ptrace` as LeakSanitizer needs: a process stops the threads that share its memory,
//! and reads their registers.
//!
//! The host does the tracing, so it checks rights and serves `wait4`. rvrun sees to it that a thread
//! stops while at rest, where its guest registers are exact.

use libc::{PTRACE_ATTACH, PTRACE_CONT, PTRACE_DETACH, PTRACE_GETREGSET, PTRACE_GETSIGINFO};
use object::pod::bytes_of;
use syscalls::Errno;

use super::calls::Call;
use super::halt::Brake;
use super::host::{self, Sysno};
use super::signals::Info;
use super::{Result, guest, lock};

pub fn ptrace(call: &mut Call) -> Result {
    let ([request, id, set, buffer, ..], process) = (call.args, &call.task.process);
    let tracee = lock(&process.program.brakes).find(id as i32).ok_or(Errno::ENOSYS)?;
    match request.try_into() {
        Ok(PTRACE_ATTACH) => call.task.brake.halting_all(process, || call.forward_busy()),
        Ok(PTRACE_DETACH) => call.forward(),
        // Another signal came first. The SIGSTOP is still due, so the thread does not get far.
        Ok(PTRACE_CONT) if stop_signal(id)? != libc::SIGSTOP => call.forward(),
        Ok(PTRACE_GETREGSET) if set == libc::NT_PRSTATUS as u64 => {
            stop_signal(id).and_then(|_| give_registers(&tracee, buffer))
        }
        _ => Err(Errno::ENOSYS),
    }
}

/// Fails unless the thread is stopped, and the caller is its tracer.
fn stop_signal(id: u64) -> Result<i32> {
    let mut info = Info::default();
    // SAFETY: the kernel writes only `info`.
    unsafe { host::call(Sysno::ptrace, [PTRACE_GETSIGINFO.into(), id, 0, host::output(&mut info)]) }?;
    Ok(info.signal())
}

/// Fills the `iovec` at `buffer` with a `user_regs_struct`, which has the pc in place of `x0`.
fn give_registers(tracee: &Brake, buffer: u64) -> Result {
    let [address, room] = guest::get::<[u64; 2]>(buffer)?;
    if !room.is_multiple_of(8) {
        return Err(Errno::EINVAL);
    }
    let (pc, mut registers) = tracee.registers().ok_or(Errno::EIO)?;
    registers[0] = pc;
    let length = room.min(size_of_val(&registers) as u64);
    guest::write(address, &bytes_of(&registers)[..length as usize])?;
    guest::put(buffer + 8, &length).map(|()| 0)
}
