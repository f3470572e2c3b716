//! Finds or makes the code for a place that a thread has reached.

use super::optimizer::Job;
use super::translations::Key;
use super::{Engine, State, Strategy};
use crate::debug::Phase;
use rvrun_backend::{HostCode, Slot, Tier};
use rvrun_frontend::Cpu;
use rvrun_frontend::lift::{Code, Observed, Target};
use rvrun_ir::Link;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A hot head is sampled this often for as long as its vector state is new. A prime is in step with no loop.
const SAMPLING_INTERVAL: i32 = 61;

/// Why there is no code.
pub enum Refusal {
    /// The instruction's bytes at this address may not be executed.
    NotExecutable(u64),
    /// They may, but reading them faulted.
    Unreadable,
    ArenaFull,
}

impl State {
    /// Fails unless there is a whole instruction at `pc`.
    pub(super) fn check_fetch(&mut self, pc: u64) -> Result<(), Refusal> {
        let reader = self.code_map.reader();
        if reader.fetch(pc).is_some() {
            return Ok(());
        }
        let address = if reader.parcel(pc).is_some() { pc.wrapping_add(2) } else { pc };
        drop(reader);
        Err(if self.code_map.is_executable(address) { Refusal::Unreadable } else { Refusal::NotExecutable(address) })
    }
}

impl Engine {
    pub(super) fn resolve_key(self: &Arc<Self>, state: &mut State, key: Key, cpu: &Cpu) -> Result<HostCode, Refusal> {
        let slot = state.translations.slot(key).ok_or(Refusal::ArenaFull)?;
        self.resolve(state, slot, cpu)
    }

    pub(super) fn resolve(self: &Arc<Self>, state: &mut State, slot: Slot, cpu: &Cpu) -> Result<HostCode, Refusal> {
        if state.is_draining {
            return Err(Refusal::ArenaFull);
        }
        let key = state.translations[slot].key;
        let counter = state.translations.arena.counter(slot);
        match state.translations.unit_at(slot).map(|unit| unit.tier) {
            None => self.translate(state, slot, cpu)?,
            Some(Tier::Baseline) if key.link == Link::Head && counter.load(Ordering::Relaxed) <= 0 => {
                if state.translations[slot].observed.as_mut().is_some_and(|observed| observed.learn(cpu)) {
                    state.translations.arena.set_counter(slot, SAMPLING_INTERVAL);
                } else {
                    self.request_optimization(state, slot);
                }
            }
            // Old baseline code, which a jump cache still led to, must come here each time.
            Some(Tier::Optimized) => counter.store(0, Ordering::Relaxed),
            Some(Tier::Baseline) => {}
        }
        Ok(state.translations.code(slot))
    }

    fn translate(&self, state: &mut State, slot: Slot, cpu: &Cpu) -> Result<(), Refusal> {
        let key = state.translations[slot].key;
        state.check_fetch(key.pc)?;
        state.translations[slot].observed = Some(Observed::of(cpu));
        if self.config.strategy == Strategy::Jit {
            let mut job = Job::lift_unprofiled(self, state, slot);
            // If the host lacks something that Cranelift needs, the baseline steps in.
            if job.compile(self).is_ok() {
                return if job.install(self, state) { Ok(()) } else { Err(Refusal::ArenaFull) };
            }
        }
        let timer = self.observer.start(Phase::Baseline);
        let reader = state.code_map.reader();
        let target = Target { code: &reader, isa: self.isa(), mode: key.mode };
        self.observer.lift_block(target, key.pc, self.config.passes, &mut state.function);
        let footprint = reader.into_footprint();
        state.baseline.compile(&state.function, key.link, &mut state.code).expect("a lone block suits the baseline");
        if key.link == Link::Head {
            state.translations.arena.set_counter(slot, self.config.hot_count);
        }
        let unit = state.translations.install(&state.code, Tier::Baseline, slot).ok_or(Refusal::ArenaFull)?;
        state.code_map.record(footprint, unit);
        self.observer.note_code(key.pc, Tier::Baseline, state.translations[unit].code, state.code.size());
        if !state.function.calls.is_empty() {
            self.hasten(state, slot);
        }
        timer.stop_for(&state.function, &state.code);
        Ok(())
    }

    /// Lets the head that led to the new block at `slot` turn hot sooner. The block calls helpers,
    /// which cost far more than the ops that optimized code has in their place.
    fn hasten(&self, state: &State, slot: Slot) {
        const CALLS_THAT_HALVE: i64 = 4;
        const MOST_SPEEDUP: i32 = 16;
        const MOST_BLOCKS: usize = 32;
        let translations = &state.translations;
        let source =
            |&slot: &Slot| translations.sources(slot).find(|unit| unit.tier == Tier::Baseline).map(|unit| unit.slot);
        let mut path = std::iter::successors(Some(slot), source).take(MOST_BLOCKS);
        if let Some(head) = path.find(|&slot| translations[slot].key.link == Link::Head) {
            let left = translations.arena.counter(head).load(Ordering::Relaxed);
            let fewer = i64::from(left) * CALLS_THAT_HALVE / (CALLS_THAT_HALVE + state.function.calls.len() as i64);
            translations.arena.set_counter(head, (fewer as i32).max(self.config.hot_count / MOST_SPEEDUP).min(left));
        }
    }
}
