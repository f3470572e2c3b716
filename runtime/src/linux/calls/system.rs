//! `uname`, `prctl` and `semctl`, in which the machine shows.

use rvrun_frontend::Features;
use syscalls::Errno;

use super::Call;

use crate::linux::{Result, clone, guest, host, machine, tags};

pub fn uname(call: &mut Call) -> Result {
    call.forward()?;
    let replace = |offset: usize, text: &[u8]| {
        let field: [u8; 65] = std::array::from_fn(|index| text.get(index).copied().unwrap_or(0));
        guest::write(call.args[0] + offset as u64, &field)
    };
    if let Some(release) = &call.task.process.program.release {
        replace(std::mem::offset_of!(libc::utsname, release), release.as_encoded_bytes())?;
    }
    replace(std::mem::offset_of!(libc::utsname, machine), machine::NAME.as_bytes()).map(|()| 0)
}

pub fn prctl(call: &mut Call) -> Result {
    const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;
    const PR_RISCV_V_SET_CONTROL: i32 = 69;
    const PR_RISCV_V_GET_CONTROL: i32 = 70;
    const PR_RISCV_SET_ICACHE_FLUSH_CTX: i32 = 71;
    let [option, first, second, ..] = call.args;
    let has_vectors = call.task.process.program.engine.isa().features.contains(Features::V);
    match option as i32 {
        PR_RISCV_V_GET_CONTROL if has_vectors => Ok(call.task.vector_control),
        PR_RISCV_V_SET_CONTROL if has_vectors => set_vector_control(call, first),
        tags::PR_GET_TAGGED_ADDR_CTRL | tags::PR_SET_TAGGED_ADDR_CTRL => tags::control(call),
        // A `fence.i` always reaches every thread, which is all that this asks for.
        PR_RISCV_SET_ICACHE_FLUSH_CTX if first <= 1 && second <= 1 => Ok(0),
        // These would act on rvrun's own calls, code or heap.
        libc::PR_SET_SECCOMP | PR_SET_SYSCALL_USER_DISPATCH | libc::PR_SET_MDWE => Err(Errno::EINVAL),
        libc::PR_SET_MM
            if [libc::PR_SET_MM_START_BRK, libc::PR_SET_MM_BRK, libc::PR_SET_MM_MAP].contains(&(first as i32)) =>
        {
            Err(Errno::EINVAL)
        }
        // These exist only on x86.
        libc::PR_GET_TSC | libc::PR_SET_TSC | libc::PR_GET_SPECULATION_CTRL | libc::PR_SET_SPECULATION_CTRL => {
            Err(Errno::EINVAL)
        }
        libc::PR_SET_NO_NEW_PRIVS => clone::changing_rights(call),
        _ => {
            call.args = call.args.map(tags::untagged);
            call.forward()
        }
    }
}

/// The low two bits are for this thread, and the next two for the program that it executes next.
fn set_vector_control(call: &mut Call, control: u64) -> Result {
    const OFF: u64 = 1;
    const INHERIT: u64 = 1 << 4;
    match (control & 3, control >> 2 & 3) {
        _ if control >= INHERIT << 1 => Err(Errno::EINVAL),
        // Linux never takes vectors away from a running thread, and rvrun not from the next program.
        (OFF, _) | (_, OFF) => Err(Errno::EPERM),
        (3, _) | (_, 3) => Err(Errno::EINVAL),
        _ => {
            call.task.vector_control = control & !3 | machine::VECTOR_ON;
            Ok(0)
        }
    }
}

/// x86-64's `struct semid64_ds` has an unused word after each of its two times.
pub fn semctl(call: &mut Call) -> Result {
    const GUEST_WORDS: [usize; 11] = [0, 1, 2, 3, 4, 5, 6, 8, 10, 11, 12];
    let [_, _, command, address, ..] = call.args;
    let mut status = [0u64; 13];
    match command as i32 {
        libc::IPC_STAT | libc::SEM_STAT | libc::SEM_STAT_ANY => {
            let id = call.forward_with(3, host::output(&mut status))?;
            guest::put(address, &GUEST_WORDS.map(|index| status[index])).map(|()| id)
        }
        libc::IPC_SET => {
            GUEST_WORDS
                .into_iter()
                .zip(guest::get::<[u64; 11]>(address)?)
                .for_each(|(index, word)| status[index] = word);
            call.forward_with(3, host::input(&status))
        }
        _ => call.forward(),
    }
}
