//! Makes one region: lifts it under the engine's lock, compiles it without, and installs it.

use super::code_map::{Footprint, Reader};
use super::translations::{History, Key};
use super::{Engine, State};
use crate::debug::Phase;
use rvrun_backend::{Code, CompileError, Cranelift, Slot, Tier};
use rvrun_frontend::lift::{self, Observed, Plan, Profile, Target};
use rvrun_ir::{Function, Link};
use rvrun_opt::Faults;

/// Smaller regions repeat so much of each other that compiling takes longer in all, and in much
/// larger ones Cranelift's time for each instruction climbs.
const MAX_INSTRUCTIONS: usize = 8000;

/// Without a profile, a region takes in code that never runs.
const MAX_UNPROFILED_INSTRUCTIONS: usize = 500;

/// How often one region is made again to take in its exits that have turned out hot.
const MAX_OPTIMIZATIONS: u8 = 3;

/// The memory that one job after another reuses.
#[derive(Default)]
pub struct Optimizer {
    cranelift: Option<Cranelift>,
    function: Function,
    code: Code,
}

pub struct Job {
    optimizer: Box<Optimizer>,
    key: Key,
    plan: Plan,
    footprint: Footprint,
    faults: Faults,
    is_traced: bool,
}

/// Takes in every block.
struct Unprofiled(u64, Observed);

impl Profile for Unprofiled {
    fn observed(&self, pc: u64) -> Option<Observed> {
        Some(if pc == self.0 { self.1 } else { Observed::NOTHING })
    }
}

impl Job {
    /// Lifts a region that has the hot head `slot` in it.
    pub fn lift(engine: &Engine, state: &mut State, slot: Slot) -> Job {
        let translations = &state.translations;
        let hot = translations[slot].key;
        // If this is the exit of a region, that region is better made again than copied from here on.
        let parents =
            translations.sources(slot).filter(|unit| unit.tier == Tier::Optimized).map(|unit| &translations[unit.slot]);
        let is_exit = !translations[slot].is_function;
        let parent =
            parents.filter(|entry| is_exit && entry.optimizations < MAX_OPTIMIZATIONS).map(|entry| entry.key).next();
        let attempt = |state: &mut State, key: Key| {
            let profile = History { translations: &state.translations, entry: key };
            let (optimizer, reader) = (&mut state.optimizer, state.code_map.reader());
            let plan = Plan::new(target(engine, &reader, key), &profile, key.pc, MAX_INSTRUCTIONS);
            let suits = key == hot || !plan.is_cut_short() && plan.blocks().any(|pc| pc == hot.pc);
            suits.then(|| Job::new(engine, optimizer.take(), reader, key, plan, state.faults))
        };
        parent
            .and_then(|parent| attempt(state, parent))
            .or_else(|| attempt(state, hot))
            .expect("a head's own region has it")
    }

    /// Lifts the region that `slot` starts, before any of it has run.
    pub fn lift_unprofiled(engine: &Engine, state: &mut State, slot: Slot) -> Job {
        let (entry, reader) = (&state.translations[slot], state.code_map.reader());
        let profile = Unprofiled(entry.key.pc, entry.observed.unwrap_or(Observed::NOTHING));
        let plan = Plan::new(target(engine, &reader, entry.key), &profile, entry.key.pc, MAX_UNPROFILED_INSTRUCTIONS);
        Job::new(engine, state.optimizer.take(), reader, entry.key, plan, state.faults)
    }

    fn new(
        engine: &Engine,
        optimizer: Option<Box<Optimizer>>,
        reader: Reader,
        key: Key,
        plan: Plan,
        faults: Faults,
    ) -> Job {
        let mut optimizer = optimizer.unwrap_or_default();
        let timer = engine.observer.start(Phase::Lifting);
        lift::region(target(engine, &reader, key), &plan, &mut optimizer.function);
        timer.stop();
        let is_traced = engine.observer.trace_lifted(&optimizer.function, &reader);
        Job { optimizer, key, plan, footprint: reader.into_footprint(), faults, is_traced }
    }

    pub fn compile(&mut self, engine: &Engine) -> Result<(), CompileError> {
        let Optimizer { cranelift, function, code } = &mut *self.optimizer;
        let passes = engine.config.passes;
        engine.observer.with_effects(|effects| rvrun_opt::optimize(function, passes, self.faults, effects));
        if self.is_traced {
            engine.observer.trace_optimized(function, passes);
        }
        let timer = engine.observer.start(Phase::Cranelift);
        let cranelift = match cranelift {
            Some(cranelift) => cranelift,
            None => cranelift.insert(Cranelift::new()?),
        };
        cranelift.compile(function, code)?;
        timer.stop_for(function, code);
        Ok(())
    }

    /// Puts the compiled region to use, unless it has gone stale meanwhile or does not fit.
    pub fn install(self, engine: &Engine, state: &mut State) -> bool {
        let optimizer = state.optimizer.insert(self.optimizer);
        let translations = &mut state.translations;
        let is_valid = self.faults == state.faults && state.code_map.is_current(&self.footprint) && !state.is_draining;
        let Some(slot) = translations.find(self.key).filter(|_| is_valid) else { return false };
        let Some(unit) = translations.install(&optimizer.code, Tier::Optimized, slot) else { return false };
        state.code_map.record(self.footprint, unit);
        engine.observer.note_code(self.key.pc, Tier::Optimized, translations[unit].code, optimizer.code.size());
        translations[slot].optimizations = translations[slot].optimizations.saturating_add(1);
        // The other heads in the region start counting afresh: most will not be reached from outside it again.
        for pc in self.plan.blocks() {
            if let Some(head) = translations.find(Key { pc, link: Link::Head, ..self.key }) {
                let is_replaced = translations.unit_at(head).is_some_and(|unit| unit.tier == Tier::Optimized);
                translations[head].is_requested = false;
                translations.arena.set_counter(head, if is_replaced { 0 } else { engine.config.hot_count });
            }
        }
        true
    }
}

fn target<'a>(engine: &'a Engine, reader: &'a Reader, key: Key) -> Target<'a> {
    Target { code: reader, isa: engine.isa(), mode: key.mode }
}
