//! Finds or makes the code for a place that a thread has reached.

use super::compiled::Compiled;
use super::optimizer::Job;
use super::translations::Key;
use super::{Engine, State, Strategy};
use crate::debug::Phase;
use rvrun_backend::{HostCode, Slot, Tier};
use rvrun_frontend::Cpu;
use rvrun_frontend::lift::{Observed, Target};
use rvrun_frontend::table::length_of;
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
    fn with_scratch<T>(&mut self, work: impl FnOnce(&mut State, &mut Compiled) -> T) -> T {
        let mut compiled = self.compiled.take().unwrap_or_default();
        let outcome = work(self, &mut compiled);
        self.compiled = Some(compiled);
        outcome
    }

    /// Fails unless there is a whole instruction at `pc`.
    pub(super) fn check_fetch(&mut self, pc: u64) -> Result<(), Refusal> {
        let mut parcel = |address| match self.code_map.parcel(address) {
            Some(parcel) => Ok(parcel),
            None if self.code_map.mutability(address).is_some() => Err(Refusal::Unreadable),
            None => Err(Refusal::NotExecutable(address)),
        };
        let length = length_of(parcel(pc)?.into());
        parcel(pc.wrapping_add(length - 2)).map(drop)
    }
}

impl Engine {
    pub(super) fn resolve_key(self: &Arc<Self>, state: &mut State, key: Key, cpu: &Cpu) -> Result<HostCode, Refusal> {
        let slot = state.translations.slot(key).ok_or(Refusal::ArenaFull)?;
        self.resolve(state, slot, cpu)
    }

    pub(super) fn resolve(self: &Arc<Self>, state: &mut State, slot: Slot, cpu: &Cpu) -> Result<HostCode, Refusal> {
        if state.is_draining || state.translations.is_full() {
            return Err(Refusal::ArenaFull);
        }
        let is_head = state.translations[slot].key.link == Link::Head;
        match state.translations.tier(slot) {
            None => state.with_scratch(|state, scratch| match self.load(state, slot, scratch) {
                Some(()) => Ok(()),
                None => self.translate(state, slot, cpu, scratch),
            })?,
            Some(Tier::Baseline) if is_head && state.translations.countdown(slot).load(Ordering::Relaxed) <= 0 => {
                if state.translations[slot].observed.as_mut().is_some_and(|observed| observed.learn(cpu)) {
                    state.translations.set_countdown(slot, SAMPLING_INTERVAL);
                // What code may assume can have changed since the cache was asked.
                } else if state.with_scratch(|state, scratch| self.load_optimized(state, slot, scratch)).is_none() {
                    self.request_optimization(state, slot);
                }
            }
            // Old baseline code, which a jump cache still led to, must come here each time.
            Some(Tier::Optimized) => state.translations.set_countdown(slot, 0),
            Some(Tier::Baseline) => {}
        }
        Ok(state.translations.code(slot))
    }

    fn translate(&self, state: &mut State, slot: Slot, cpu: &Cpu, compiled: &mut Compiled) -> Result<(), Refusal> {
        let key = state.translations[slot].key;
        state.check_fetch(key.pc)?;
        let observed = Observed::of(cpu);
        state.translations[slot].observed = Some(observed);
        if self.config.strategy == Strategy::Jit {
            let mut job = Job::lift_unprofiled(self, state, slot);
            // If the host lacks something that Cranelift needs, or the memory for it, the baseline steps in.
            if job.compile(self).is_ok() && job.install(self, state).is_ok() {
                return Ok(());
            }
        }
        let timer = self.observer.start(Phase::Baseline);
        let reader = state.code_map.reader(&mut compiled.source);
        let target = Target { code: &reader, isa: self.isa(), mode: key.mode };
        self.observer.lift_block(target, key.pc, &self.config.pipeline, &mut state.function);
        state.baseline.compile(&state.function, key.link, &mut compiled.code).expect("a lone block suits the baseline");
        compiled.blocks.clear();
        compiled.blocks.push((key.pc, observed, 0));
        if key.link == Link::Head {
            state.translations.set_countdown(slot, self.config.hot_count);
        }
        self.install(state, compiled, Tier::Baseline, slot).ok_or(Refusal::ArenaFull)?;
        if let Some(cache) = &mut state.cache {
            cache.store_block(key, compiled);
        }
        self.charge_helpers(state, slot, compiled.code.helper_calls());
        timer.stop_for(&state.function, &compiled.code);
        Ok(())
    }

    /// Charges the helper calls of the new block at `slot` to the head that led to it, which then turns hot sooner.
    fn charge_helpers(&self, state: &mut State, slot: Slot, calls: usize) {
        const MOST_BLOCKS: usize = 32;
        if calls == 0 {
            return;
        }
        let translations = &state.translations;
        let source = |&slot: &Slot| translations.sources(slot, Tier::Baseline).next();
        let mut path = std::iter::successors(Some(slot), source).take(MOST_BLOCKS);
        let Some(head) = path.find(|&slot| translations[slot].key.link == Link::Head) else { return };
        let entry = &mut state.translations[head];
        let before = entry.weight();
        entry.helper_calls = entry.helper_calls.saturating_add(calls.try_into().unwrap_or(u8::MAX));
        let (weight, is_requested) = (entry.weight(), entry.is_requested);
        let left = state.translations.countdown(head).load(Ordering::Relaxed).min(self.config.hot_count);
        if !is_requested {
            state.translations.set_countdown(head, left * before / weight);
        }
    }
}
