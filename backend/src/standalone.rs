//! One function, compiled by itself, which runs until it first leaves. It needs no arena or engine.

use crate::code::Relocation;
use crate::stubs::Stub;
use crate::{Baseline, Code, CompileError, Cranelift, Entrance, HostCode, JumpCache, Left, Runtime, Thread, Tier};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use dynasmrt::{DynasmApi, SimpleAssembler, dynasm};
use rvrun_ir::eval::Exit;
use rvrun_ir::{Function, Header, Link, Trap};
use std::mem::ManuallyDrop;

const NOP: u8 = 0x90;

pub struct Standalone {
    module: ManuallyDrop<JITModule>,
    entry: HostCode,
}

impl Standalone {
    pub fn new(function: &Function, tier: Tier) -> Result<Standalone, CompileError> {
        let mut cranelift = Cranelift::new()?;
        let mut code = Code::default();
        match tier {
            Tier::Baseline if function.has_wide_values() => {
                return Err(CompileError("the baseline has no wide ops".into()));
            }
            Tier::Baseline => Baseline::default().compile(function, Link::Plain, &mut code)?,
            Tier::Optimized => cranelift.compile(function, Link::Plain, true, &mut code)?,
        }
        let failed = |error: ModuleError| CompileError(error.to_string());
        let mut module = JITModule::new(JITBuilder::with_isa(cranelift.isa(), default_libcall_names()));
        let id = module.declare_anonymous_function(&module.make_signature()).map_err(failed)?;
        module.define_function_bytes(id, 16, &link(code, function.base), &[]).map_err(failed)?;
        module.finalize_definitions().map_err(failed)?;
        Ok(Standalone { entry: HostCode(module.get_finalized_function(id).addr()), module: ManuallyDrop::new(module) })
    }

    /// Runs the function as `Evaluator::run` would, except that a guest access must not fault.
    ///
    /// # Safety
    /// The thread's `env` must be valid for every access that the function and its helpers make to it.
    pub unsafe fn run<E>(&self, thread: &mut Thread<E>) -> Exit {
        let mut runtime = RunOnce { entry: Some(self.entry), exit: None };
        thread.arm();
        // SAFETY: `self` keeps the code alive, and the caller vouches for `env`.
        match unsafe { thread.run(&mut runtime) } {
            Left::Trap(trap) => runtime.exit.unwrap_or(Exit::Trap(trap)),
            Left::Fault { .. } => Exit::Trap(Trap::Fault),
        }
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and its code runs only while `self` is borrowed.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

/// Fills the holes of `code`. A direct jump goes the way of an indirect one that misses.
fn link(code: Code, base: u64) -> Vec<u8> {
    let mut assembler = SimpleAssembler { ops: code.bytes };
    for (offset, relocation) in code.relocations {
        let hole = offset as usize;
        match relocation {
            Relocation::Guest(offset) => {
                assembler.ops[hole..][..8].copy_from_slice(&base.wrapping_add_signed(offset).to_le_bytes());
            }
            Relocation::Host(address) => assembler.ops[hole..][..8].copy_from_slice(&address.to_le_bytes()),
            Relocation::Link { target, .. } => {
                let distance = (assembler.ops.len() - hole - 4) as i32;
                assembler.ops[hole..][..4].copy_from_slice(&distance.to_le_bytes());
                dynasm!(assembler
                    ; .arch x64
                    ; mov rax, QWORD base.wrapping_add_signed(target) as i64
                    ; jmp QWORD [rbp + Stub::LookUp.place()]
                );
            }
            // There is no slot to count for.
            Relocation::OwnRuns => assembler.ops[hole - 2..][..6].fill(NOP),
            Relocation::OwnStub | Relocation::OwnCounter => unreachable!("only a head has these"),
        }
    }
    assembler.ops
}

/// Gives the function's code once, and stops at whatever comes after it.
struct RunOnce {
    entry: Option<HostCode>,
    exit: Option<Exit>,
}

impl<E> Runtime<E> for RunOnce {
    fn enter(&mut self, _: &mut E, _: &mut JumpCache, _: Entrance, _: bool) -> Option<HostCode> {
        unreachable!("there are no slots")
    }

    fn look_up(&mut self, env: &mut E, _: &mut JumpCache, pc: u64) -> Option<HostCode> {
        if self.entry.is_none() {
            // SAFETY: a thread's `env` starts with a header.
            unsafe { (*std::ptr::from_mut(env).cast::<Header>()).pc = pc };
            self.exit = Some(Exit::Jump);
        }
        self.entry.take()
    }

    fn system_call(&mut self, _: &mut E) -> bool {
        self.exit = Some(Exit::Syscall);
        false
    }
}
