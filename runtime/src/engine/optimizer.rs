//! Makes one region: lifts it under the engine's lock, compiles it without, and installs it.

use super::code_map::{CodeMap, Reader};
use super::compiled::Compiled;
use super::source::Source;
use super::translations::{History, Key};
use super::{Engine, State};
use crate::debug::Phase;
use rvrun_backend::{CompileError, Cranelift, Slot, Tier};
use rvrun_frontend::lift::{self, Observed, Plan, Profile, Target};
use rvrun_ir::{Function, Link};
use rvrun_opt::{Assumptions, Faults};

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
    compiled: Compiled,
}

pub struct Job {
    optimizer: Box<Optimizer>,
    key: Key,
    assumed: Assumptions,
    is_traced: bool,
}

/// Why a compiled region was not installed.
#[derive(PartialEq, Eq)]
pub enum Unused {
    Stale,
    NoRoom,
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
        let parents = translations.sources(slot, Tier::Optimized).map(|parent| &translations[parent]);
        let is_exit = !translations[slot].is_function;
        let parent =
            parents.filter(|entry| is_exit && entry.optimizations < MAX_OPTIMIZATIONS).map(|entry| entry.key).next();
        let mut plan_from = |key: Key| {
            let profile = History { translations: &state.translations, mode: key.mode };
            (key, plan(engine, &mut state.code_map, key, &profile, MAX_INSTRUCTIONS))
        };
        let has_hot = |(_, plan): &(Key, Plan)| !plan.is_cut_short() && plan.blocks().any(|(pc, ..)| pc == hot.pc);
        let (key, plan) = parent.map(&mut plan_from).filter(has_hot).unwrap_or_else(|| plan_from(hot));
        Job::new(engine, state, key, &plan)
    }

    /// Lifts the region that `slot` starts, before any of it has run.
    pub fn lift_unprofiled(engine: &Engine, state: &mut State, slot: Slot) -> Job {
        let (key, observed) = (state.translations[slot].key, state.translations[slot].observed);
        let profile = Unprofiled(key.pc, observed.unwrap_or(Observed::NOTHING));
        let plan = plan(engine, &mut state.code_map, key, &profile, MAX_UNPROFILED_INSTRUCTIONS);
        Job::new(engine, state, key, &plan)
    }

    fn new(engine: &Engine, state: &mut State, key: Key, plan: &Plan) -> Job {
        let mut optimizer = state.optimizer.take().unwrap_or_default();
        let Optimizer { function, compiled, .. } = &mut *optimizer;
        let timer = engine.observer.start(Phase::Lifting);
        let reader = state.code_map.reader(&mut compiled.source);
        lift::region(target(engine, &reader, key), plan, function);
        timer.stop();
        compiled.blocks = plan.blocks().collect();
        let is_traced = engine.observer.trace_lifted(function, &reader);
        Job { optimizer, key, assumed: state.assumed, is_traced }
    }

    pub fn compile(&mut self, engine: &Engine) -> Result<(), CompileError> {
        let Optimizer { cranelift, function, compiled: Compiled { code, .. } } = &mut *self.optimizer;
        engine.observer.optimize(function, &engine.config.pipeline, self.assumed, self.is_traced);
        let timer = engine.observer.start(Phase::Cranelift);
        let cranelift = match cranelift {
            Some(cranelift) => cranelift,
            None => cranelift.insert(Cranelift::new()?),
        };
        cranelift.compile(function, Link::Head, self.assumed.faults == Faults::Precise, code)?;
        timer.stop_for(function, code);
        Ok(())
    }

    /// Puts the compiled region to use.
    pub fn install(self, engine: &Engine, state: &mut State) -> Result<(), Unused> {
        let outcome = self.try_install(engine, state);
        state.optimizer = Some(self.optimizer);
        outcome
    }

    fn try_install(&self, engine: &Engine, state: &mut State) -> Result<(), Unused> {
        let compiled = &self.optimizer.compiled;
        let is_valid = self.assumed == state.assumed && state.code_map.holds(&compiled.source) && !state.is_draining;
        let slot = state.translations.find(self.key).filter(|_| is_valid).ok_or(Unused::Stale)?;
        engine.install(state, compiled, Tier::Optimized, slot).ok_or(Unused::NoRoom)?;
        if let Some(cache) = &mut state.cache {
            cache.store_optimized(self.key, self.assumed, compiled);
        }
        let translations = &mut state.translations;
        translations[slot].optimizations = translations[slot].optimizations.saturating_add(1);
        // The other heads in the region start counting afresh: most will not be reached from outside it again.
        for &(pc, ..) in &compiled.blocks {
            if let Some(head) = translations.find(Key { pc, link: Link::Head, ..self.key }) {
                let is_replaced = translations.tier(head) == Some(Tier::Optimized);
                translations[head].is_requested = false;
                let count = engine.config.hot_count / translations[head].weight();
                translations.set_countdown(head, if is_replaced { 0 } else { count });
            }
        }
        Ok(())
    }
}

fn plan(engine: &Engine, code_map: &mut CodeMap, key: Key, profile: &dyn Profile, max_instructions: usize) -> Plan {
    Plan::new(target(engine, &code_map.reader(&mut Source::default()), key), profile, key.pc, max_instructions)
}

fn target<'a>(engine: &'a Engine, reader: &'a Reader, key: Key) -> Target<'a> {
    Target { code: reader, isa: engine.isa(), mode: key.mode }
}
