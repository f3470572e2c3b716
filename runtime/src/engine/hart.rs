//! One guest thread: the loop that enters translated code, and the calls that come back from it.

use super::debugging::Guard;
use super::harts::{Interrupter, Presence};
use super::interpreter::Interpreter;
use super::resolve::Refusal;
use super::translations::Key;
use super::{Engine, Strategy, faults};
use crate::lock;
use rustc_hash::FxHashMap;
use rvrun_backend::{Entrance, HostCode, JumpCache, Left, Runtime, Thread};
use rvrun_frontend::{Cpu, Mode};
use rvrun_ir::eval::Exit;
use rvrun_ir::{Link, Trap};
use rvrun_opt::Faults;
use std::io;
use std::sync::Arc;

/// What to do after a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Return `Stop::Requested`.
    Stop,
}

/// Why `Hart::run` returned. After a trap, `Header::pc` is the address of the instruction itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Requested,
    Interrupted,
    IllegalInstruction,
    Breakpoint,
    Misaligned {
        address: u64,
    },
    NotExecutable {
        address: u64,
    },
    /// The host's signal and its code.
    MemoryFault {
        signal: i32,
        code: i32,
        address: u64,
    },
}

pub struct Hart {
    engine: Arc<Engine>,
    presence: Arc<Presence>,
    thread: Thread<Cpu>,
    /// The epoch and the mode that the caches are for.
    cached_for: (u64, Mode),
    /// Backs the jump cache, so that two hot addresses that collide in it do not take the engine's lock.
    known: FxHashMap<u64, HostCode>,
    interpreter: Interpreter,
}

impl Hart {
    pub fn new(engine: &Arc<Engine>, cpu: Cpu) -> io::Result<Hart> {
        let cached_for = (engine.harts.epoch(), cpu.mode());
        // SAFETY: a `Cpu` is `repr(C)` and starts with its header.
        let thread = unsafe { Thread::new(cpu) }?;
        let presence = engine.harts.add(thread.doorbell());
        let (known, interpreter) = Default::default();
        Ok(Hart { engine: Arc::clone(engine), presence, thread, cached_for, known, interpreter })
    }

    pub fn cpu(&mut self) -> &mut Cpu {
        self.thread.env()
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter::new(&self.presence)
    }

    /// Runs the guest until something stops it. `system_call` serves each `ecall` in place, with
    /// `Header::pc` after it.
    pub fn run(&mut self, system_call: &mut dyn FnMut(&mut Cpu) -> Flow) -> Stop {
        faults::watch(self.engine.arena.clone());
        loop {
            self.thread.arm();
            if self.presence.take_interrupt() {
                return Stop::Interrupted;
            }
            self.enter_epoch();
            let outcome = self.run_once(system_call);
            self.presence.leave();
            if let Some(stop) = self.conclude(outcome) {
                return stop;
            }
        }
    }

    /// Runs one instruction, whether or not there is a breakpoint on it. If nothing else stops the
    /// guest, the stop is `Interrupted`. An access that `guard` forbids ends as a memory fault.
    pub fn step(&mut self, system_call: &mut dyn FnMut(&mut Cpu) -> Flow, guard: Guard) -> Stop {
        let cpu = self.thread.env();
        let outcome = match self.engine.step(cpu, guard) {
            Ok(Exit::Syscall) => {
                cpu.drop_reservation();
                Outcome::Stop(if system_call(cpu) == Flow::Stop { Stop::Requested } else { Stop::Interrupted })
            }
            other => Outcome::of_step(other),
        };
        self.conclude(outcome).unwrap_or(Stop::Interrupted)
    }

    /// Deals with an outcome, unless it is one that stops the guest.
    fn conclude(&mut self, outcome: Outcome) -> Option<Stop> {
        let address = self.cpu().header.fault_address;
        match outcome {
            Outcome::Stop(stop) => return Some(stop),
            Outcome::Trap(Trap::Yield) => {}
            Outcome::Trap(Trap::Illegal) => return Some(Stop::IllegalInstruction),
            Outcome::Trap(Trap::Breakpoint) => return Some(Stop::Breakpoint),
            Outcome::Trap(Trap::Misaligned) => return Some(Stop::Misaligned { address }),
            Outcome::Trap(Trap::Fault) | Outcome::Refused(Refusal::Unreadable) => {
                return Some(faults::last(self.cpu()));
            }
            Outcome::Trap(Trap::SyncCode) => self.engine.flush_icache(),
            Outcome::Refused(Refusal::NotExecutable(address)) => return Some(Stop::NotExecutable { address }),
            Outcome::Refused(Refusal::ArenaFull) => self.engine.make_room(),
        }
        None
    }

    /// Announces the thread, with caches that suit the current epoch and mode.
    fn enter_epoch(&mut self) {
        loop {
            self.presence.enter(self.cached_for.0);
            let now = (self.engine.harts.epoch(), self.thread.env().mode());
            if std::mem::replace(&mut self.cached_for, now) == now {
                return;
            }
            for (pc, _) in self.known.drain() {
                self.thread.jump_cache().remove(pc);
            }
            self.interpreter.forget();
        }
    }

    fn run_once(&mut self, system_call: &mut dyn FnMut(&mut Cpu) -> Flow) -> Outcome {
        let Hart { engine, presence, thread, cached_for, known, interpreter } = self;
        let mut session = Session { engine, presence, cached_for: *cached_for, known, system_call, outcome: None };
        let trap = if engine.config.strategy == Strategy::Interpreter {
            match interpreter.run_block(engine, thread.env()) {
                Ok(Exit::Trap(trap)) => trap,
                Ok(exit) => {
                    if exit == Exit::Syscall {
                        session.system_call(thread.env());
                    }
                    Trap::Yield
                }
                Err(refusal) => return Outcome::Refused(refusal),
            }
        } else {
            // SAFETY: the engine keeps the code of this epoch until the thread has left it.
            match unsafe { thread.run(&mut session) } {
                Left::Trap(trap) => trap,
                Left::Fault { host_pc } => {
                    let state = lock(&engine.state);
                    let (access, is_precise) =
                        (state.translations.arena.access_at(host_pc), state.assumed.faults == Faults::Precise);
                    faults::find_address(|registers| state.translations.arena.address_accessed_at(host_pc, registers));
                    drop(state);
                    let (pc, held) = access.expect("translated code faults only where it accesses guest memory");
                    thread.env().header.pc = pc;
                    held.recover(&faults::host_registers(), &mut thread.env().x);
                    if !is_precise {
                        Trap::Fault
                    } else if faults::may_be_of_later_byte(thread.env()) {
                        return Outcome::of_step(engine.step(thread.env(), &|_, _| true));
                    } else {
                        faults::find_element(thread.env())
                    }
                }
            }
        };
        session.outcome.unwrap_or(Outcome::Trap(trap))
    }
}

impl Drop for Hart {
    fn drop(&mut self) {
        self.engine.harts.remove(&self.presence);
    }
}

enum Outcome {
    Trap(Trap),
    Refused(Refusal),
    Stop(Stop),
}

impl Outcome {
    /// That of one instruction which is no system call.
    fn of_step(step: Result<Exit, Refusal>) -> Outcome {
        match step {
            Ok(Exit::Trap(trap)) => Outcome::Trap(trap),
            Ok(_) => Outcome::Trap(Trap::Yield),
            Err(refusal) => Outcome::Refused(refusal),
        }
    }
}

/// Serves translated code from when it is entered until it leaves.
struct Session<'a> {
    engine: &'a Arc<Engine>,
    presence: &'a Presence,
    cached_for: (u64, Mode),
    /// Has every address that the jump cache has.
    known: &'a mut FxHashMap<u64, HostCode>,
    system_call: &'a mut dyn FnMut(&mut Cpu) -> Flow,
    /// Why the code was told to leave, if not only for a poll.
    outcome: Option<Outcome>,
}

impl Session<'_> {
    fn accept(&mut self, resolved: Result<HostCode, Refusal>) -> Option<HostCode> {
        resolved.map_err(|refusal| self.outcome = Some(Outcome::Refused(refusal))).ok()
    }
}

impl Runtime<Cpu> for Session<'_> {
    fn enter(
        &mut self,
        cpu: &mut Cpu,
        cache: &mut JumpCache,
        entrance: Entrance,
        must_leave: bool,
    ) -> Option<HostCode> {
        let mut state = lock(&self.engine.state);
        let (key, slot) = state.translations.arrive(entrance);
        cpu.header.pc = key.pc;
        if must_leave {
            return None;
        }
        let resolved = slot.ok_or(Refusal::ArenaFull).and_then(|slot| self.engine.resolve(&mut state, slot, cpu));
        let code = self.accept(resolved)?;
        if key.link == Link::Head
            && let Some(known) = self.known.get_mut(&key.pc)
        {
            *known = code;
            cache.insert(key.pc, code);
        }
        Some(code)
    }

    fn look_up(&mut self, cpu: &mut Cpu, cache: &mut JumpCache, pc: u64) -> Option<HostCode> {
        cpu.header.pc = pc;
        let code = self.known.get(&pc).copied().or_else(|| {
            let key = Key { pc, link: Link::Head, mode: self.cached_for.1 };
            let code = self.accept(self.engine.resolve_key(&mut lock(&self.engine.state), key, cpu))?;
            self.known.insert(pc, code);
            Some(code)
        })?;
        cache.insert(pc, code);
        Some(code)
    }

    fn system_call(&mut self, cpu: &mut Cpu) -> bool {
        let pc = cpu.header.pc;
        cpu.drop_reservation();
        // The call may block, or make code stale and wait for every thread.
        self.presence.leave();
        let flow = (self.system_call)(cpu);
        self.presence.enter(self.cached_for.0);
        if flow == Flow::Stop {
            self.outcome = Some(Outcome::Stop(Stop::Requested));
        }
        flow == Flow::Continue && (cpu.header.pc, cpu.mode()) == (pc, self.cached_for.1)
    }
}
