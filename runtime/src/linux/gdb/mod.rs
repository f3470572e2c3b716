//! `-g`: lets gdb control the guest.
//!
//! A thread of rvrun's own speaks the protocol (`server`, `target`), and meets the guest's threads
//! at one shared `board`. This file is their side. Guest code runs translated as usual, with the
//! engine reading an illegal instruction wherever there is a breakpoint. Steps, and all code
//! while there are watchpoints, go through the evaluator.

/// Tells `gdbstub` that the target has some of its extensions.
macro_rules! supports {
    ($($method:ident $operations:ident),*) => {$(
        fn $method(&mut self) -> Option<$operations<'_, Self>> {
            Some(self)
        }
    )*};
}

mod board;
mod connection;
mod files;
mod registers;
mod server;
mod signals;
mod target;

use std::cell::Cell;
use std::ops::Range;

use gdbstub::common::Signal;
use gdbstub::target::ext::breakpoints::WatchKind;
use rvrun_frontend::Cpu;

pub use self::board::Debugger;
use self::board::{Event, Order, Watchpoint, tid};
pub use self::server::start;
use super::host::{self, Sysno};
use super::process::Program;
use super::task::Task;
use crate::engine::{Flow, Hart, Stop};

/// The debugger, unless it has left or this is a child of the process that it controls.
fn attached(program: &Program) -> Option<&Debugger> {
    program.debugger.as_ref().filter(|debugger| debugger.process == host::process_id() && debugger.is_attached())
}

/// Does what `Hart::run` does, as far as the debugger allows.
#[cold]
pub fn run(task: &mut Task, hart: &mut Hart) -> Stop {
    let program = std::sync::Arc::clone(&task.process.program);
    let mut system_call = |cpu: &mut Cpu| {
        attached(&program).inspect(|debugger| debugger.enter_call(cpu));
        task.system_call(cpu);
        attached(&program).inspect(|debugger| debugger.park(cpu));
        Flow::Stop
    };
    let Some(debugger) = attached(&program) else {
        // A child has its parent's breakpoints, and steps over them.
        return match hart.run(&mut system_call) {
            Stop::IllegalInstruction => hart.step(&mut system_call, &|_, _| true),
            stop => stop,
        };
    };
    debugger.join(hart);
    debugger.park(hart.cpu());
    let (order, signal, watchpoints) = debugger.take_orders();
    if let Some(signal) = signal {
        // SAFETY: the call touches no memory.
        _ = unsafe { host::call(Sysno::tgkill, [debugger.process, host::thread_id(), signal].map(|id| id as u64)) };
        return Stop::Interrupted;
    }
    if order == Order::Stop {
        return Stop::Interrupted;
    }
    if order == Order::Continue {
        let stop = watchpoints.is_empty().then(|| hart.run(&mut system_call));
        if let Some(stop) = stop.filter(|&stop| stop != Stop::IllegalInstruction) {
            return stop;
        }
        if debugger.has_breakpoint(hart.cpu().header.pc) {
            debugger.report(Event::SwBreak(tid()));
            return Stop::Interrupted;
        }
    }
    // As on hardware, a watchpoint stops the thread before the access.
    let hit = Cell::new(None);
    let stop = hart.step(&mut system_call, &|range, is_store| {
        hit.set(hit.get().or_else(|| watchpoints.iter().find_map(|watchpoint| watchpoint.hit(&range, is_store))));
        hit.get().is_none()
    });
    if let Some(event) = hit.get() {
        debugger.report(event);
        return Stop::Interrupted;
    }
    if order == Order::Step && matches!(stop, Stop::Interrupted | Stop::Requested) {
        debugger.report(Event::SignalWithThread { tid: tid(), signal: Signal::SIGTRAP });
    }
    stop
}

impl Watchpoint {
    fn hit(&self, access: &Range<u64>, is_store: bool) -> Option<Event> {
        let suits = self.kind != if is_store { WatchKind::Read } else { WatchKind::Write };
        let addr = access.start.max(self.range.start);
        (suits && addr < access.end.min(self.range.end)).then(|| Event::Watch { tid: tid(), kind: self.kind, addr })
    }
}

/// Shows the debugger a signal that is about to be delivered, and says whether it still should be.
pub fn allows_signal(program: &Program, cpu: &mut Cpu, signal: i32) -> bool {
    attached(program).is_none_or(|debugger| debugger.offer_signal(cpu, signal))
}

pub fn thread_exits(program: &Program) {
    attached(program).inspect(|debugger| debugger.leave());
}

pub fn process_exits(program: &Program, status: u64) {
    attached(program).inspect(|debugger| debugger.end(Event::Exited(status as u8)));
}

pub fn process_dies(program: &Program, signal: i32) {
    attached(program).inspect(|debugger| debugger.end(Event::Terminated(signals::for_gdb(signal))));
}
