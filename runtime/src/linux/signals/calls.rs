//! The system calls on signals that the host cannot serve alone.

use std::sync::atomic::{AtomicBool, Ordering};

use rvrun_backend::mxcsr::watch;
use rvrun_frontend::abi::{A0, SP};
use syscalls::Errno;

use super::actions::{Action, IGNORE};
use super::frame::{self, Frame};
use super::{FAULTS, Info, RESTART, SET_SIZE, Set, bit};
use crate::linux::calls::Call;
use crate::linux::task::Errand;
use crate::linux::{Result, guest, lock};

pub fn rt_sigaction(call: &mut Call) -> Result {
    let [signal, new, old, set_size, ..] = call.args;
    check_size(set_size)?;
    let (signal, new) = (signal as i32, guest::get_optional::<Action>(new)?);
    if !(1..=64).contains(&signal) {
        return Err(Errno::EINVAL);
    }
    if new.is_some_and(|new| new.is_handler()) {
        prepare_for_handler(call, signal);
    } else if signal == libc::SIGFPE && new.is_some_and(|new| new.handler == IGNORE) {
        watch::set_caught(false);
        call.task.process.program.engine.recall_threads();
    }
    let mut actions = lock(&call.task.process.actions);
    let previous = match new {
        Some(new) => actions.set(signal, new)?,
        None => actions.get(signal),
    };
    drop(actions);
    if new.is_some_and(|new| new.handler == IGNORE) {
        call.task.signals.take_held(bit(signal));
    }
    guest::put_optional(old, &previous).map(|()| 0)
}

/// The flag is not a `Once`, which a fork could leave running forever. Doing the step twice is harmless.
fn prepare_for_handler(call: &Call, signal: i32) {
    static HAS_RETURN_CODE: AtomicBool = AtomicBool::new(false);
    let engine = &call.task.process.program.engine;
    if !HAS_RETURN_CODE.load(Ordering::Acquire) {
        frame::map_return_code(engine);
        HAS_RETURN_CODE.store(true, Ordering::Release);
    }
    if bit(signal) & FAULTS != 0 {
        engine.require_precise_faults();
    }
}

pub fn rt_sigprocmask(call: &mut Call) -> Result {
    let [how, new, old, set_size, ..] = call.args;
    check_size(set_size)?;
    let previous = call.task.signals.mask;
    if let Some(set) = guest::get_optional::<Set>(new)? {
        call.task.signals.set_mask(match how as i32 {
            libc::SIG_BLOCK => previous | set,
            libc::SIG_UNBLOCK => previous & !set,
            libc::SIG_SETMASK => set,
            _ => return Err(Errno::EINVAL),
        })?;
    }
    guest::put_optional(old, &previous).map(|()| 0)
}

pub fn rt_sigpending(call: &mut Call) -> Result {
    let [set, set_size, ..] = call.args;
    call.forward()?;
    for info in call.task.signals.held.iter().filter(|_| set_size == SET_SIZE) {
        guest::put(set, &(guest::get::<Set>(set)? | bit(info.signal)))?;
    }
    Ok(0)
}

pub fn rt_sigtimedwait(call: &mut Call) -> Result {
    let [wanted, found, _, set_size, ..] = call.args;
    check_size(set_size)?;
    match call.task.signals.take_held(guest::get(wanted)?) {
        Some(info) => guest::put_optional(found, &info).map(|()| info.signal as u64),
        None => call.forward(),
    }
}

pub fn sigaltstack(call: &mut Call) -> Result {
    let [new, old, ..] = call.args;
    let (stack, sp) = (&mut call.task.signals.alternate_stack, call.cpu.x[SP]);
    let previous = stack.report(sp);
    if let Some(new) = guest::get_optional(new)? {
        stack.replace(new, sp)?;
    }
    guest::put_optional(old, &previous).map(|()| 0)
}

pub fn rt_sigreturn(call: &mut Call) -> Result {
    let errand = match restore(call) {
        Ok(()) => Errand::Resume,
        Err(RESTART) => return Err(RESTART),
        Err(_) => Errand::Fault(Info::bad_frame()),
    };
    call.task.errand = Some(errand);
    Ok(call.cpu.x[A0])
}

fn restore(call: &mut Call) -> Result<()> {
    let address = call.cpu.x[SP];
    let frame: Frame = guest::get(address)?;
    call.task.signals.set_mask(frame.mask)?;
    frame.restore(address, call.cpu, call.task.process.program.engine.isa())?;
    // Linux ignores a stack that it would refuse.
    let _ = call.task.signals.alternate_stack.replace(frame.stack, call.cpu.x[SP]);
    Ok(())
}

/// Forwards a call that waits with the mask at `address`, if that is not null. A handler that ends
/// the wait starts from that mask, and returns to the thread's own.
pub fn wait_with_mask(call: &mut Call, address: u64) -> Result {
    // The host reports a bad pointer, in its own order of checks.
    let Ok(Some(mask)) = guest::get_optional::<Set>(address) else { return call.forward() };
    let signals = &mut call.task.signals;
    signals.release_held(mask);
    let outcome = if signals.inbox.has_arrival_in(signals.mask & !mask) { Err(Errno::EINTR) } else { call.forward() };
    let signals = &mut call.task.signals;
    if signals.has_arrival() && outcome == Err(Errno::EINTR) || signals.inbox.has_arrival_in(signals.mask) {
        signals.call_mask = Some(mask);
    }
    outcome
}

/// For a call whose mask is argument `N`.
pub fn masked<const N: usize>(call: &mut Call) -> Result {
    wait_with_mask(call, call.args[N])
}

/// For a call whose last argument points to a mask's address and size.
pub fn masked_indirectly(call: &mut Call) -> Result {
    wait_with_mask(call, guest::get(call.args[5]).unwrap_or(0))
}

fn check_size(set_size: u64) -> Result<()> {
    if set_size == SET_SIZE { Ok(()) } else { Err(Errno::EINVAL) }
}
