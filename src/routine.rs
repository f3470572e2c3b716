//! Runs a piece of guest code, with no Linux process around it.

use crate::translate::Bytes;
use crate::{Cpu, Engine, Error, Isa, PassSet};
use memmap2::MmapMut;
use rvrun_frontend::abi::{A0, A7, RA, SP};
use rvrun_opt::{Memory, Pipeline};
use rvrun_runtime::engine::{self, Config, Flow, Hart};
use std::sync::Arc;

const STACK_BYTES: usize = 1 << 20;
const ARGUMENTS: std::ops::Range<usize> = A0..A7 + 1;

/// The return address of a call. No code is there, so a jump to it stops the guest.
const CALLER: u64 = !0xfff;

/// How a [`Routine`] runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The processor. [`Isa::from_cpu`] parses what `-cpu` takes.
    pub isa: Isa,
    /// As for `--engine`.
    pub engine: Engine,
    /// As for `--passes`.
    pub passes: PassSet,
}

impl Default for Options {
    fn default() -> Options {
        Options { isa: Isa::default(), engine: Engine::default(), passes: PassSet::ALL }
    }
}

/// Why a [`Routine`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The function has returned, with its result in `a0` or `fa0`.
    Returned,
    /// An `ecall`. The pc is after it, so you can serve it and [`resume`](Routine::resume).
    SystemCall,
    /// The pc is at an `ebreak`.
    Breakpoint,
    /// The pc is at an instruction that the processor lacks.
    IllegalInstruction,
    /// The pc is at an atomic access to this address, which is not aligned.
    Misaligned(u64),
    /// The guest has jumped or run to this address, which is outside its code.
    LeftCode(u64),
}

/// A copy of some guest code, with a processor and a stack of 1 MiB to run it on.
///
/// Guest addresses are host addresses: the guest reaches your memory through the pointers that you
/// pass. The code lies wherever there is room, so it must be position-independent. Translations
/// last as long as the routine does.
pub struct Routine {
    hart: Hart,
    engine: Arc<engine::Engine>,
    code: MmapMut,
    stack: MmapMut,
}

impl Routine {
    /// Copies `code` to the start of a page, and points the pc at it.
    pub fn new(code: &[u8], options: Options) -> Result<Routine, Error> {
        Bytes::new(code, 0)?;
        // The engine knows of whole pages. Zeros after the code are illegal instructions.
        let mut pages = MmapMut::map_anon(code.len().next_multiple_of(4096))?;
        pages[..code.len()].copy_from_slice(code);
        let Options { isa, engine: strategy, passes } = options;
        let engine =
            engine::Engine::new(Config { isa, strategy, pipeline: Pipeline::of(passes), ..Config::default() })?;
        // The caller's other threads may reach whatever the routine is given.
        engine.share_memory(Memory::Shared);
        let hart = Hart::new(&engine, Cpu::new(&isa))?;
        let mut routine = Routine { hart, engine, code: pages, stack: MmapMut::map_anon(STACK_BYTES)? };
        routine.engine.map_code(routine.address()..routine.address() + routine.code.len() as u64, true);
        routine.prepare_call();
        Ok(routine)
    }

    /// The address of the first instruction.
    pub fn address(&self) -> u64 {
        self.code.as_ptr().expose_provenance() as u64
    }

    /// The registers, which keep their values from one call to the next.
    pub fn cpu(&mut self) -> &mut Cpu {
        self.hart.cpu()
    }

    fn prepare_call(&mut self) {
        let (entry, top) = (self.address(), self.stack.as_mut_ptr_range().end.expose_provenance() as u64);
        let cpu = self.cpu();
        (cpu.header.pc, cpu.x[RA], cpu.x[SP]) = (entry, CALLER, top);
    }

    /// Calls the first instruction as a function, with `arguments` in `a0` and on.
    ///
    /// # Safety
    /// As for [`resume`](Routine::resume).
    ///
    /// # Panics
    /// If there are more than eight arguments.
    pub unsafe fn call(&mut self, arguments: &[u64]) -> Stop {
        self.prepare_call();
        self.cpu().x[ARGUMENTS][..arguments.len()].copy_from_slice(arguments);
        // SAFETY: the caller vouches for the code.
        unsafe { self.resume() }
    }

    /// Runs from the pc, `cpu().header.pc`, until something stops the guest.
    ///
    /// # Safety
    /// This is like a call of foreign code. The guest may access only its own code and stack, and
    /// memory that you could access through raw pointers. A wild access is not caught. If you have
    /// set `vl`, `vtype` or `vstart`, they must hold what instructions could have left there.
    pub unsafe fn resume(&mut self) -> Stop {
        match self.hart.run(&mut |_| Flow::Stop) {
            engine::Stop::NotExecutable { address: CALLER } => Stop::Returned,
            engine::Stop::NotExecutable { address } => Stop::LeftCode(address),
            engine::Stop::Requested => Stop::SystemCall,
            engine::Stop::Breakpoint => Stop::Breakpoint,
            engine::Stop::IllegalInstruction => Stop::IllegalInstruction,
            engine::Stop::Misaligned { address } => Stop::Misaligned(address),
            engine::Stop::Interrupted | engine::Stop::MemoryFault { .. } => unreachable!("no signal is caught"),
        }
    }
}

impl Drop for Routine {
    fn drop(&mut self) {
        // The optimizer's thread may still be reading the code.
        drop(self.engine.pause());
    }
}
