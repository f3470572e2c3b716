//! The profile that regions are planned from.

use super::{Key, Translations};
use rvrun_frontend::Mode;
use rvrun_frontend::lift::{Observed, Profile};
use rvrun_ir::Link;
use std::sync::atomic::Ordering;

/// What has run in one mode.
pub struct History<'a> {
    pub translations: &'a Translations,
    pub mode: Mode,
}

impl History<'_> {
    fn keys(&self, pc: u64) -> [Key; 2] {
        [Link::Head, Link::Plain].map(|link| Key { pc, link, mode: self.mode })
    }
}

impl Profile for History<'_> {
    fn observed(&self, pc: u64) -> Option<Observed> {
        let translations = self.translations;
        let observed = |key| {
            let seen = translations.find(key).and_then(|slot| translations[slot].observed);
            seen.or_else(|| translations.bundled(key).map(|block| Observed::from_bits(block.note)))
        };
        self.keys(pc).into_iter().filter_map(observed).reduce(Observed::and)
    }

    fn is_function(&self, pc: u64) -> bool {
        let (translations, [head, _]) = (self.translations, self.keys(pc));
        translations.find(head).is_some_and(|slot| translations[slot].is_function)
            || translations.bundled(head).is_some_and(|block| block.is_called)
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
