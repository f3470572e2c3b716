//! Brings threads to rest before they are stopped or killed, while another process lives on in their memory.
//!
//! Such processes share rvrun's locks and heap too, and the kernel ends a thread at any instruction.
//! A thread at rest holds no lock, waits for none, and is out of translated code.

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU64};
use std::sync::{Arc, Weak};
use std::thread::{sleep, yield_now};
use std::time::{Duration, Instant};

use rvrun_frontend::Cpu;

use super::calls::Call;
use super::process::Process;
use super::{Result, guest, host, lock};

/// How long to wait for a thread, which may have been stopped or killed from outside.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_micros(50);

const RUN: u8 = 0;
const HALT: u8 = 1;
const GO_ON: u8 = 2;

/// A thread's part in this. It has a cache line to itself.
#[repr(align(64))]
pub struct Brake {
    process: Weak<Process>,
    is_resting: AtomicBool,
    order: AtomicU8,
    /// The id of a guest's thread, and the address of its `Cpu`.
    id: AtomicI32,
    cpu: AtomicU64,
}

/// Those of all the threads in an address space.
#[derive(Default)]
pub struct Brakes(Vec<Weak<Brake>>);

impl Brakes {
    fn all(&self) -> impl Iterator<Item = Arc<Brake>> {
        self.0.iter().filter_map(Weak::upgrade)
    }

    pub fn find(&self, id: i32) -> Option<Arc<Brake>> {
        self.all().find(|brake| id != 0 && brake.id.load(SeqCst) == id)
    }

    /// Leaves only the thread that has forked, in its child.
    pub fn after_fork(&mut self, own: &Arc<Brake>) {
        own.order.store(RUN, Relaxed);
        own.id.store(host::thread_id(), Relaxed);
        self.0 = vec![Arc::downgrade(own)];
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    OwnProcess,
    AddressSpace,
}

impl Brake {
    /// For a thread of `process` that is about to start.
    pub fn new(process: &Arc<Process>) -> Arc<Self> {
        let (is_resting, id, cpu) = Default::default();
        let brake = Arc::new(Self { process: Arc::downgrade(process), is_resting, order: RUN.into(), id, cpu });
        let Brakes(brakes) = &mut *lock(&process.program.brakes);
        // Sweeping only when the list must grow keeps the cost for each thread constant.
        if brakes.len() == brakes.capacity() {
            brakes.retain(|brake| brake.strong_count() != 0);
        }
        brakes.push(Arc::downgrade(&brake));
        brake
    }

    /// Says that the thread `id` runs the guest, with `cpu`.
    pub fn identify(&self, id: i32, cpu: &mut Cpu) {
        self.cpu.store(host::output(cpu), SeqCst);
        self.id.store(id, SeqCst);
    }

    /// The pc and the integer registers of a thread that is stopped, if it is at rest.
    pub fn registers(&self) -> Option<(u64, [u64; 32])> {
        let field = |offset: usize| self.cpu.load(SeqCst) + offset as u64;
        // The thread may be killed meanwhile, so this reads as warily as from the guest.
        let pc = guest::get(field(offset_of!(Cpu, header.pc))).ok()?;
        let x = guest::get(field(offset_of!(Cpu, x))).ok()?;
        self.is_resting.load(SeqCst).then_some((pc, x))
    }

    /// Rests during `call`, which must not allocate, and then for as long as the thread is halted.
    /// The caller holds no lock.
    #[inline]
    pub fn rest<T>(&self, call: impl FnOnce() -> T) -> T {
        self.is_resting.store(true, Release);
        let outcome = call();
        loop {
            self.is_resting.store(false, SeqCst);
            if self.order.load(SeqCst) == RUN {
                return outcome;
            }
            self.obey();
        }
    }

    #[cold]
    fn obey(&self) {
        self.is_resting.store(true, Release);
        let (start, mut order) = (Instant::now(), HALT);
        while order == HALT && start.elapsed() < 2 * PATIENCE {
            sleep(POLL);
            order = self.order.load(SeqCst);
        }
        let _ = self.order.compare_exchange(order, RUN, SeqCst, SeqCst);
        // A signal may still be on its way to this processor. It takes effect in the next system call.
        yield_now();
    }

    /// Makes a call that ends the other threads of the caller's process, unless it fails.
    pub fn ending_threads<T>(&self, process: &Process, call: impl FnOnce() -> T) -> T {
        self.halting(process, Scope::OwnProcess, call)
    }

    /// Makes a call that stops another thread in this memory.
    pub fn halting_all<T>(&self, process: &Process, call: impl FnOnce() -> T) -> T {
        self.halting(process, Scope::AddressSpace, call)
    }

    fn halting<T>(&self, process: &Process, scope: Scope, call: impl FnOnce() -> T) -> T {
        let program = &process.program;
        if lock(&program.brakes).all().all(|brake| brake.process.ptr_eq(&self.process)) {
            return self.rest(call);
        }
        let (start, mut halted) = (Instant::now(), Vec::new());
        while !self.try_halt(process, scope, &mut halted) && start.elapsed() < PATIENCE {
            program.engine.interrupt_all();
            self.rest(|| sleep(POLL));
        }
        if scope == Scope::OwnProcess {
            process.without_own_threads(|| ());
        }
        lock(&program.stacks).wait_for_leavers();
        let outcome = self.rest(call);
        let _all_at_once = lock(&program.brakes);
        halted.iter().for_each(|brake| brake.order.store(GO_ON, SeqCst));
        outcome
    }

    /// Adds to `halted`, and says whether all are at rest. Of two threads that halt each other, the first wins.
    fn try_halt(&self, process: &Process, scope: Scope, halted: &mut Vec<Arc<Brake>>) -> bool {
        let brakes = lock(&process.program.brakes);
        if self.order.load(SeqCst) == HALT {
            return false;
        }
        let is_meant = |brake: &Arc<Brake>| scope == Scope::AddressSpace || brake.process.ptr_eq(&self.process);
        let mut all_rest = true;
        for brake in brakes.all().filter(|brake| !std::ptr::eq(&**brake, self)).filter(is_meant) {
            if brake.order.swap(HALT, SeqCst) != HALT {
                halted.push(Arc::clone(&brake));
            }
            all_rest &= brake.is_resting.load(SeqCst);
        }
        all_rest
    }
}

/// For a call that sends the signal in argument `N` to what its first argument names.
pub fn send_signal<const N: usize>(call: &mut Call) -> Result {
    signal_within(call, N, || {
        // SAFETY: the call has no arguments and cannot fail.
        let (target, group) = (call.args[0] as i32, unsafe { libc::getpgrp() });
        // A sender that dies too could not let other processes go on.
        let is_own = target == 0 || target == -group || call.task.process.has_thread(target);
        if is_own { Scope::OwnProcess } else { Scope::AddressSpace }
    })
}

pub fn pidfd_send_signal(call: &mut Call) -> Result {
    signal_within(call, 1, || Scope::AddressSpace)
}

fn signal_within(call: &Call, index: usize, scope: impl FnOnce() -> Scope) -> Result {
    match call.args[index] as i32 {
        libc::SIGKILL | libc::SIGSTOP => call.task.brake.halting(&call.task.process, scope(), || call.forward_busy()),
        _ => call.forward(),
    }
}
