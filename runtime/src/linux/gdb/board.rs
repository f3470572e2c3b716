//! What the server and the guest's threads share: orders, registers and the reason for a stop.
//!
//! When one thread stops, all do. One that is in a system call counts as stopped, and waits as
//! soon as the call returns.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gdbstub::common::Tid;
use gdbstub::stub::MultiThreadStopReason;
use gdbstub::target::ext::breakpoints::WatchKind;
use rvrun_frontend::Cpu;

use super::signals;
use crate::engine::{Hart, Interrupter};
use crate::linux::{host, lock};

pub type Event = MultiThreadStopReason<u64>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Stop,
    Continue,
    Step,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Running,
    InCall,
    Parked,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Watchpoint {
    pub range: Range<u64>,
    pub kind: WatchKind,
}

pub struct Thread {
    /// A copy, which is current unless the thread is running. It takes the copy back if it is parked.
    pub cpu: Box<Cpu>,
    pub place: Place,
    pub order: Order,
    /// The signal to go on with.
    pub signal: Option<i32>,
    /// A signal that the debugger has sent, and so need not be shown.
    sent: Option<i32>,
    interrupter: Interrupter,
}

#[derive(Default)]
pub struct Board {
    pub threads: BTreeMap<Tid, Thread>,
    /// What a new thread does.
    pub first_order: Order,
    /// An address is listed once for each time that it was set.
    pub breakpoints: Vec<u64>,
    pub watchpoints: Vec<Watchpoint>,
    /// What the server has yet to report.
    pub event: Option<Event>,
    pub has_detached: bool,
}

pub struct Debugger {
    pub process: i32,
    board: Mutex<Board>,
    changed: Condvar,
}

/// The calling thread.
pub fn tid() -> Tid {
    Tid::new(host::thread_id() as usize).expect("no thread has the id 0")
}

impl Board {
    fn own(&mut self) -> &mut Thread {
        self.threads.get_mut(&tid()).expect("a thread joins before it runs")
    }

    pub fn stop_all(&mut self) {
        self.first_order = Order::Stop;
        for thread in self.threads.values_mut() {
            thread.order = Order::Stop;
            thread.interrupter.interrupt();
        }
    }
}

impl Debugger {
    pub fn new() -> Self {
        Self { process: host::process_id(), board: Mutex::default(), changed: Condvar::new() }
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    /// Changes the board, and wakes whoever waits on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        let outcome = change(&mut self.board());
        self.changed.notify_all();
        outcome
    }

    pub fn wait_until(&self, mut is_ready: impl FnMut(&mut Board) -> bool) -> MutexGuard<'_, Board> {
        self.changed.wait_while(self.board(), |board| !is_ready(board)).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits a short while for an event, and then for every thread to stop.
    pub fn take_event(&self, patience: Duration) -> Option<Event> {
        let waited = self.changed.wait_timeout_while(self.board(), patience, |board| board.event.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.event?;
        self.wait_for_stop().event.take()
    }

    pub fn wait_for_stop(&self) -> MutexGuard<'_, Board> {
        self.wait_until(|board| board.threads.values().all(|thread| thread.place != Place::Running))
    }

    pub fn is_attached(&self) -> bool {
        !self.board().has_detached
    }

    pub fn has_breakpoint(&self, pc: u64) -> bool {
        self.board().breakpoints.contains(&pc)
    }

    /// Lists the calling thread, if it is new.
    pub fn join(&self, hart: &mut Hart) {
        let board = &mut *self.board();
        board.threads.entry(tid()).or_insert_with(|| Thread {
            cpu: Box::new(hart.cpu().clone()),
            place: Place::Running,
            order: board.first_order,
            signal: None,
            sent: None,
            interrupter: hart.interrupter(),
        });
    }

    pub fn leave(&self) {
        self.change(|board| board.threads.remove(&tid()));
    }

    pub fn enter_call(&self, cpu: &Cpu) {
        self.change(|board| board.own().rest(cpu, Place::InCall));
    }

    /// Waits for as long as the calling thread is told to stop.
    pub fn park(&self, cpu: &mut Cpu) {
        let mut board = self.board();
        if board.own().order == Order::Stop {
            board.own().rest(cpu, Place::Parked);
            drop(board);
            self.changed.notify_all();
            board = self.wait_until(|board| board.own().order != Order::Stop);
            cpu.clone_from(&board.own().cpu);
        }
        board.own().place = Place::Running;
    }

    /// How to go on, a signal to raise first, and what to watch.
    pub fn take_orders(&self) -> (Order, Option<i32>, Vec<Watchpoint>) {
        let mut board = self.board();
        let (watchpoints, own) = (board.watchpoints.clone(), board.own());
        own.sent = own.signal.or(own.sent);
        (own.order, own.signal.take(), watchpoints)
    }

    /// Stops all threads for `event`, unless another has come first.
    pub fn report(&self, event: Event) -> bool {
        self.change(|board| {
            let is_first = board.own().order != Order::Stop;
            if is_first {
                board.event = Some(event);
                board.stop_all();
            }
            is_first
        })
    }

    /// Stops for a signal, and says whether the debugger passes it on.
    pub fn offer_signal(&self, cpu: &mut Cpu, signal: i32) -> bool {
        if self.board().own().sent.take_if(|sent| *sent == signal).is_some() {
            return true;
        }
        while self.is_attached() {
            let is_reported = self.report(Event::SignalWithThread { tid: tid(), signal: signals::for_gdb(signal) });
            self.park(cpu);
            if is_reported && self.is_attached() {
                return self.board().own().signal.take_if(|chosen| *chosen == signal).is_some();
            }
        }
        true
    }

    /// Reports the end of the process, and waits until the debugger knows of it.
    pub fn end(&self, event: Event) {
        self.change(|board| {
            board.threads.entry(tid()).and_modify(|thread| thread.place = Place::InCall);
            board.event = Some(event);
            board.stop_all();
        });
        drop(self.wait_until(|board| board.has_detached));
    }
}

impl Thread {
    fn rest(&mut self, cpu: &Cpu, place: Place) {
        (*self.cpu).clone_from(cpu);
        self.place = place;
    }
}
