//! Takes code from the cache.

use super::compiled::Compiled;
use super::{Engine, State};
use crate::debug::Phase;
use rvrun_backend::{BundleId, Slot, Tier};

impl Engine {
    /// Gives `slot` the best code that the cache has for it, if any.
    pub(super) fn load(&self, state: &mut State, slot: Slot, scratch: &mut Compiled) -> Option<()> {
        self.load_optimized(state, slot, scratch).or_else(|| {
            let bundle = state.translations.bundle_for(state.translations[slot].key);
            let bundle = bundle.or_else(|| self.load_bundle(state, slot, scratch))?;
            state.translations.adopt(bundle, slot).then_some(())
        })
    }

    pub(super) fn load_optimized(&self, state: &mut State, slot: Slot, compiled: &mut Compiled) -> Option<()> {
        let (key, cache) = (state.translations[slot].key, state.cache.as_mut()?);
        let timer = self.observer.start(Phase::Cache);
        cache.load_optimized(key, state.assumed, compiled).filter(|()| state.code_map.holds(&compiled.source))?;
        self.install(state, compiled, Tier::Optimized, slot)?;
        timer.stop_with(1, compiled.code.size());
        Some(())
    }

    fn load_bundle(&self, state: &mut State, slot: Slot, Compiled { source, .. }: &mut Compiled) -> Option<BundleId> {
        let State { cache, code_map, translations, .. } = state;
        let (key, timer) = (translations[slot].key, self.observer.start(Phase::Cache));
        let (bundle, optimized) = cache.as_mut()?.load_bundle(key, source, code_map)?;
        // No run may be long enough to make a head hot. By starting at random, some run finds it hot
        // after about as many entries in all. Helpers make it worth optimizing sooner.
        let hot_count = self.config.hot_count / (1 + bundle.helper_calls() / bundle.block_count()) as i32;
        let (id, unit) = translations.install_bundle(&bundle, key, fastrand::i32(hot_count / 16..=hot_count))?;
        code_map.record(source, unit);
        optimized.for_each(|pc| translations.expose_head(id, pc));
        self.observer.note_bundle(&translations.arena, id);
        timer.stop_with(bundle.block_count(), bundle.code_size());
        Some(id)
    }
}
