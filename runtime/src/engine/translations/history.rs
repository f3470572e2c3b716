//! The profile that regions are planned from.

use super::{Key, Translations};
use rvrun_frontend::lift::{Observed, Profile};
use rvrun_ir::Link;
use std::sync::atomic::Ordering;

/// What has run in one mode.
pub struct History<'a> {
    pub translations: &'a Translations,
    pub entry: Key,
}

impl History<'_> {
    fn keys(&self, pc: u64) -> [Key; 2] {
        [Link::Head, Link::Plain].map(|link| Key { pc, link, ..self.entry })
    }
}

impl Profile for History<'_> {
    fn observed(&self, pc: u64) -> Option<Observed> {
        let translations = self.translations;
        let [head, plain] = self.keys(pc).map(|key| {
            let (entry, block) = (translations.find(key).map(|slot| &translations[slot]), translations.bundled(key));
            let is_function =
                entry.is_some_and(|entry| entry.is_function) || block.as_ref().is_some_and(|block| block.is_called);
            let bundled = block.map(|block| Observed::from_bits(block.note));
            (entry.and_then(|entry| entry.observed).or(bundled), is_function)
        });
        // A jump to another function is a tail call, and that function has a region of its own.
        if pc != self.entry.pc && head.1 {
            return None;
        }
        [head.0, plain.0].into_iter().flatten().reduce(Observed::and)
    }

    fn runs(&self, pc: u64) -> Option<u32> {
        let (translations, keys) = (self.translations, self.keys(pc).into_iter());
        let counters = keys.clone().filter_map(|key| translations.counters(key));
        let now = counters.fold(0, |sum, counters| counters.runs.load(Ordering::Relaxed).saturating_add(sum));
        Some(
            keys.filter_map(|key| translations.find(key))
                .map(|slot| translations[slot].earlier_runs)
                .fold(now, u32::max),
        )
    }
}
