//! Starts the guest's handlers.

use rvrun_frontend::abi::{A0, RA, SP};
use rvrun_frontend::{Cpu, Features};
use syscalls::Errno;

use super::actions::{self, Action, DEFAULT, IGNORE};
use super::frame::{self, Frame};
use super::{FAULTS, Info, Set, bit, send_to_self};
use crate::linux::task::Task;
use crate::linux::{Result, gdb, lock, report};

/// Delivers a fault, if there is one, and all the signals that have arrived.
pub fn deliver(task: &mut Task, cpu: &mut Cpu, fault: Option<Info>) {
    if let Some(info) = fault.filter(|info| gdb::allows_signal(&task.process.program, cpu, info.signal)) {
        force(task, cpu, info);
    }
    while let Some(info) = task.signals.inbox.take() {
        report::signal(task, info.signal);
        if gdb::allows_signal(&task.process.program, cpu, info.signal) {
            deliver_sent(task, cpu, info);
        }
        // The host's handler blocked everything. Unblocking may bring the next signal at once.
        let _ = task.signals.set_host_mask(task.signals.mask & !FAULTS);
    }
    task.signals.call_mask = None;
}

/// Delivers a signal that ends the process unless a handler can take it now.
fn force(task: &mut Task, cpu: &mut Cpu, info: Info) {
    report::signal(task, info.signal);
    report::fault(&task.process.program, cpu, &info);
    let action = lock(&task.process.actions).get(info.signal);
    if !action.is_handler() || task.signals.mask & bit(info.signal) != 0 {
        die_of_fault(task, cpu, &info);
    }
    let mask = handler_mask(task.signals.mask, info.signal, &action);
    // A signal that has just arrived goes first, and the instruction traps again after its handler.
    if task.signals.set_host_mask(mask & !FAULTS).is_ok() || info.code == libc::SI_KERNEL {
        start_handler(task, cpu, info, &action, mask);
    }
}

fn deliver_sent(task: &mut Task, cpu: &mut Cpu, info: Info) {
    let signals = &mut task.signals;
    let blocked = signals.call_mask.take().unwrap_or(signals.mask);
    let action = lock(&task.process.actions).get(info.signal);
    let (is_fault, is_blocked) = (bit(info.signal) & FAULTS != 0, bit(info.signal) & blocked != 0);
    match action.handler {
        _ if is_fault && is_blocked => {
            let first = signals.take_held(bit(info.signal));
            signals.held.push(first.unwrap_or(info));
        }
        IGNORE => {}
        DEFAULT if !is_blocked && actions::is_immune() => {}
        DEFAULT if !is_blocked && lock(&task.process.actions).defers(info.signal) => die(task, info.signal),
        // The action or the mask has changed since the signal was caught.
        DEFAULT => send_to_self(&info),
        _ if is_blocked => send_to_self(&info),
        _ => start_handler(task, cpu, info, &action, handler_mask(blocked, info.signal, &action)),
    }
}

fn handler_mask(blocked: Set, signal: i32, action: &Action) -> Set {
    blocked | action.mask | if action.has(libc::SA_NODEFER) { 0 } else { bit(signal) }
}

fn start_handler(task: &mut Task, cpu: &mut Cpu, info: Info, action: &Action, mask: Set) {
    if action.has(libc::SA_RESETHAND) {
        let mut reset = *action;
        reset.handler = DEFAULT;
        let _ = lock(&task.process.actions).set(info.signal, reset);
    }
    match push_frame(task, cpu, info, action) {
        Ok(address) => {
            task.signals.mask = mask;
            task.signals.alternate_stack.on_delivery();
            cpu.drop_reservation();
            cpu.header.pc = action.handler & !1;
            cpu.x[RA] = frame::return_address();
            cpu.x[SP] = address;
            cpu.x[A0..A0 + 3].copy_from_slice(&[info.signal as u64, address, address + Frame::CONTEXT]);
        }
        Err(_) if info.signal == libc::SIGSEGV => die_of_fault(task, cpu, &info),
        Err(_) => force(task, cpu, Info::bad_frame()),
    }
}

fn push_frame(task: &mut Task, cpu: &Cpu, info: Info, action: &Action) -> Result {
    let (signals, isa) = (&mut task.signals, task.process.program.engine.isa());
    signals.has_used_vectors =
        signals.has_used_vectors || isa.features.contains(Features::V) && frame::has_vector_state(cpu);
    let (stack, sp, size) = (signals.alternate_stack, cpu.x[SP], Frame::size(isa, signals.has_used_vectors));
    if stack.holds(sp) && !stack.holds(sp.wrapping_sub(size)) {
        return Err(Errno::EFAULT);
    }
    let top = stack.top(sp).filter(|_| action.has(libc::SA_ONSTACK)).unwrap_or(sp);
    let address = top.wrapping_sub(size) & !15;
    Frame::new(info, stack, signals.mask, cpu).write(address, cpu, isa, signals.has_used_vectors)?;
    Ok(address)
}

fn die_of_fault(task: &Task, cpu: &Cpu, info: &Info) -> ! {
    report::fatal_fault(&task.process.program, cpu, info);
    die(task, info.signal)
}

fn die(task: &Task, signal: i32) -> ! {
    task.process.finish();
    gdb::process_dies(&task.process.program, signal);
    task.brake.ending_threads(&task.process, || actions::die(signal))
}
