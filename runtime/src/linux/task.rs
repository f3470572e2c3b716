//! One guest thread: runs its code, and acts on whatever stops it.

use std::sync::Arc;

use rvrun_frontend::Cpu;

use super::exec::{self, Plan};
use super::halt::Brake;
use super::host::{self, Sysno};
use super::process::Process;
use super::signals::{self, Info, Signals};
use super::{calls, gdb, lock, report, tags};
use crate::engine::{Flow, Hart, Stop};

/// What a system call leaves for the thread to do once it is out of translated code.
pub enum Errand {
    /// Go on from the registers, which have all changed.
    Resume,
    /// Deliver a signal that cannot be blocked or ignored.
    Fault(Info),
    Exec,
    Exit(u64),
}

pub struct Task {
    pub process: Arc<Process>,
    pub brake: Arc<Brake>,
    pub signals: Signals,
    pub errand: Option<Errand>,
    /// The `execve` in progress. It is here so that a parent can free what its vfork child leaves.
    pub exec: Option<Plan>,
    /// The setting of PR_RISCV_V_SET_CONTROL.
    pub vector_control: u64,
}

impl Task {
    pub fn new(process: Arc<Process>, signals: Signals, vector_control: u64) -> Self {
        Self { brake: Brake::new(&process), process, signals, errand: None, exec: None, vector_control }
    }

    /// Makes the calling thread one of the guest's, and returns its id.
    pub fn enlist(&self, hart: &mut Hart) -> i32 {
        let id = host::thread_id();
        self.brake.identify(id, hart.cpu());
        lock(&self.process.threads).insert(id);
        id
    }

    /// Runs the guest until this thread exits while others live on, and returns its status.
    pub fn run(&mut self, hart: &mut Hart) -> u64 {
        self.signals.attach(hart.interrupter());
        loop {
            self.brake.rest(|| ());
            let stop = match self.process.program.debugger {
                None => hart.run(&mut |cpu| self.system_call(cpu)),
                Some(_) => gdb::run(self, hart),
            };
            let cpu = hart.cpu();
            let fault = match self.errand.take() {
                None | Some(Errand::Resume) => self.fault(stop, cpu.header.pc),
                Some(Errand::Fault(info)) => Some(info),
                Some(Errand::Exec) => {
                    let error = exec::perform(self);
                    report::failed_exec(self, error);
                    calls::complete(cpu, Err(error));
                    None
                }
                Some(Errand::Exit(status)) => return self.leave(status),
            };
            signals::deliver(self, cpu, fault);
        }
    }

    /// Runs a thread that has nothing to return to.
    pub fn run_to_exit(&mut self, hart: &mut Hart) -> ! {
        let status = self.run(hart);
        loop {
            // SAFETY: nothing runs on this thread afterwards.
            let _ = self.brake.rest(|| unsafe { host::call(Sysno::exit, [status]) });
        }
    }

    pub fn exit_process(&self, status: u64) -> ! {
        self.process.finish();
        gdb::process_exits(&self.process.program, status);
        loop {
            // SAFETY: nothing runs afterwards.
            let _ = self.brake.ending_threads(&self.process, || unsafe { host::call(Sysno::exit_group, [status]) });
        }
    }

    pub fn system_call(&mut self, cpu: &mut Cpu) -> Flow {
        // A signal that came before the call is delivered before it.
        let outcome = if self.signals.has_arrival() {
            Err(signals::RESTART)
        } else if self.process.program.engine.observer().traces().intersects(report::OF_CALLS) {
            report::system_call(self, cpu)
        } else {
            calls::dispatch(self, cpu)
        };
        calls::complete(cpu, outcome);
        if self.errand.is_some() || self.signals.has_arrival() { Flow::Stop } else { Flow::Continue }
    }

    /// The signal that Linux sends for a trap.
    fn fault(&self, stop: Stop, pc: u64) -> Option<Info> {
        const ILL_ILLOPC: i32 = 1;
        const SEGV_MAPERR: i32 = 1;
        const SEGV_ACCERR: i32 = 2;
        let (signal, code, address) = match stop {
            Stop::Requested | Stop::Interrupted => return None,
            Stop::IllegalInstruction => (libc::SIGILL, ILL_ILLOPC, pc),
            Stop::Breakpoint => (libc::SIGTRAP, libc::TRAP_BRKPT, pc),
            // Linux gives the instruction's address here, not the datum's.
            Stop::Misaligned { .. } => (libc::SIGBUS, libc::BUS_ADRALN, pc),
            Stop::NotExecutable { address } => match lock(&self.process.program.memory).protection(address) {
                // Another thread had hidden the code from the engine while it changed the mapping.
                Some(protection) if protection & libc::PROT_EXEC != 0 => return None,
                Some(_) => (libc::SIGSEGV, SEGV_ACCERR, address),
                None => (libc::SIGSEGV, SEGV_MAPERR, address),
            },
            // An address that x86 calls non-canonical is merely unmapped on RISC-V.
            Stop::MemoryFault { code: libc::SI_KERNEL, address, .. } => (libc::SIGSEGV, SEGV_MAPERR, address),
            Stop::MemoryFault { signal, code, address } => (signal, code, address),
        };
        Some(Info::fault(signal, code, address))
    }

    fn leave(&mut self, status: u64) -> u64 {
        tags::untag_robust_list();
        self.signals.detach();
        gdb::thread_exits(&self.process.program);
        let mut threads = lock(&self.process.threads);
        threads.remove(&host::thread_id());
        if threads.is_empty() {
            drop(threads);
            // rvrun's own threads must not keep the process alive.
            self.exit_process(status);
        }
        status
    }
}
