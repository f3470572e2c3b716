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
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A hot head is sampled this often for as long as its vector state is new. A prime is in step with no loop.
const SAMPLING_INTERVAL: i32 = 61;

/// How many blocks come out of the cache along with the one that was asked for.
const PREFETCHED_BLOCKS: usize = 64;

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
        let key = state.translations[slot].key;
        let counter = state.translations.arena.counter(slot);
        match state.translations.unit_at(slot).map(|unit| unit.tier) {
            None => {
                let mut compiled = std::mem::take(&mut state.compiled);
                let loaded = self.load(state, slot, &mut compiled);
                let outcome = if loaded { Ok(()) } else { self.translate(state, slot, cpu, &mut compiled) };
                state.compiled = compiled;
                outcome?;
            }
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

    /// Installs the code of `slot` from the cache, and the blocks that it jumps to: earlier runs
    /// have reached them, and each would cost a trip to the runtime.
    fn load(&self, state: &mut State, slot: Slot, compiled: &mut Compiled) -> bool {
        let mut pending = SmallVec::<[Slot; 16]>::from_elem(slot, 1);
        for _ in 0..PREFETCHED_BLOCKS {
            let Some(next) = pending.pop() else { break };
            if state.translations[next].unit.is_none() && self.load_one(state, next, compiled) == Some(Tier::Baseline) {
                let key = state.translations[next].key;
                let targets = compiled.code.jumps().map(|(offset, link)| Key {
                    pc: key.pc.wrapping_add_signed(offset),
                    link,
                    ..key
                });
                pending.extend(targets.filter_map(|target| state.translations.find(target)));
            }
        }
        state.translations[slot].unit.is_some()
    }

    fn load_one(&self, state: &mut State, slot: Slot, compiled: &mut Compiled) -> Option<Tier> {
        let (key, cache) = (state.translations[slot].key, state.cache.as_mut()?);
        let timer = self.observer.start(Phase::Cache);
        let mut is_usable =
            |&tier: &Tier| cache.load(key, tier, state.assumed, compiled) && state.code_map.holds(&compiled.source);
        let tier = [Tier::Optimized, Tier::Baseline].into_iter().find(&mut is_usable)?;
        if key.link == Link::Head && tier == Tier::Baseline {
            // No run may be long enough to make this hot. By starting at random, some run finds it
            // hot after about as many entries in all.
            let hot_count = self.config.hot_count;
            state.translations.arena.set_counter(slot, fastrand::i32(hot_count / 16..=hot_count));
        }
        self.install(state, compiled, tier, slot)?;
        if tier == Tier::Baseline {
            self.charge_helpers(state, slot, compiled.code.helper_calls());
        }
        timer.stop_with(&compiled.code);
        Some(tier)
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
            state.translations.arena.set_counter(slot, self.config.hot_count);
        }
        self.install(state, compiled, Tier::Baseline, slot).ok_or(Refusal::ArenaFull)?;
        if let Some(cache) = &mut state.cache {
            cache.store(key, Tier::Baseline, state.assumed, compiled);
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
        let source =
            |&slot: &Slot| translations.sources(slot).find(|unit| unit.tier == Tier::Baseline).map(|unit| unit.slot);
        let mut path = std::iter::successors(Some(slot), source).take(MOST_BLOCKS);
        let Some(head) = path.find(|&slot| translations[slot].key.link == Link::Head) else { return };
        let entry = &mut state.translations[head];
        let before = entry.weight();
        entry.helper_calls = entry.helper_calls.saturating_add(calls.try_into().unwrap_or(u8::MAX));
        let (weight, is_requested) = (entry.weight(), entry.is_requested);
        let left = state.translations.arena.counter(head).load(Ordering::Relaxed).min(self.config.hot_count);
        if !is_requested {
            state.translations.arena.set_counter(head, left * before / weight);
        }
    }
}
