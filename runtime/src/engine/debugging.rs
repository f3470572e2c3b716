//! What a debugger needs of the engine: breakpoints, and running one instruction at a time.

use super::Engine;
use super::interpreter::GuestMemory;
use super::resolve::Refusal;
use crate::debug::{GuestCode, OneInstruction};
use crate::lock;
use rvrun_frontend::lift::{self, Code, Target};
use rvrun_frontend::table::decode;
use rvrun_frontend::{Cpu, vector_footprint};
use rvrun_ir::eval::{Evaluator, Exit, Fault, Machine};
use rvrun_ir::{Function, Trap};
use std::ops::Range;

/// Says whether an access may go ahead, given its bytes and whether it is a store.
pub type Guard<'a> = &'a dyn Fn(Range<u64>, bool) -> bool;

impl Engine {
    /// While it is set, `Hart::run` finds an illegal instruction at `pc`. Guest memory does not change.
    pub fn set_breakpoint(&self, pc: u64, is_set: bool) {
        lock(&self.state).code_map.set_breakpoint(pc, is_set);
        self.forget_code(pc..pc.saturating_add(2));
    }

    /// Drops what was translated from `range`, even if the guest cannot have changed it.
    pub fn forget_code(&self, range: Range<u64>) {
        let mut state = lock(&self.state);
        let stale = state.code_map.forget(range);
        self.discard(state, stale);
    }

    /// Evaluates the instruction that memory holds at `Header::pc`. An access that `guard` forbids faults.
    pub(super) fn step(&self, cpu: &mut Cpu, guard: Guard) -> Result<Exit, Refusal> {
        let pc = cpu.header.pc & !1;
        lock(&self.state).check_fetch(pc)?;
        // A vector helper does not go through the `Machine`.
        let elements = GuestCode.fetch(pc).and_then(decode).and_then(|insn| vector_footprint(cpu, &insn));
        if elements.is_some_and(|(ranges, is_store)| !ranges.into_iter().all(|range| guard(range, is_store))) {
            return Ok(Exit::Trap(Trap::Fault));
        }
        let (code, mut block) = (OneInstruction { code: &GuestCode, pc }, Function::default());
        lift::block(Target { code: &code, isa: self.isa(), mode: cpu.mode() }, pc, &mut block);
        // SAFETY: the block was lifted for a `Cpu`.
        Ok(unsafe { Evaluator::default().run(&block, cpu.as_env(), &mut Guarded(guard)) })
    }
}

struct Guarded<'a>(Guard<'a>);

impl Guarded<'_> {
    fn check(&self, address: u64, size: u32, is_store: bool) -> Result<GuestMemory, Fault> {
        self.0(address..address.saturating_add(size.into()), is_store).then_some(GuestMemory).ok_or(Fault)
    }
}

impl Machine for Guarded<'_> {
    fn load(&mut self, address: u64, size: u32) -> Result<u128, Fault> {
        self.check(address, size, false)?.load(address, size)
    }

    fn store(&mut self, address: u64, size: u32, value: u128) -> Result<(), Fault> {
        self.check(address, size, true)?.store(address, size, value)
    }

    fn compare_exchange(&mut self, address: u64, size: u32, expected: u64, new: u64) -> Result<u64, Fault> {
        self.check(address, size, false)?;
        self.check(address, size, true)?.compare_exchange(address, size, expected, new)
    }

    fn interrupted(&self) -> bool {
        false
    }
}
