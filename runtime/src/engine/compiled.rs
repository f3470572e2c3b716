//! A translation that is ready to be installed: fresh from either tier, or out of the cache.

use super::source::Source;
use super::translations::{Key, UnitId};
use super::{Engine, State};
use bytes::{Buf, BufMut, TryGetError};
use rvrun_backend::{Code, Slot, Tier};
use rvrun_frontend::lift::Observed;
use rvrun_ir::Link;

#[derive(Default)]
pub struct Compiled {
    pub code: Code,
    pub source: Source,
    /// The guest's blocks that it has, what was seen at each, and how often. This is the profile.
    pub blocks: Vec<(u64, Observed, u32)>,
}

impl Compiled {
    /// Writes every guest address as an offset from `base`, which a region keeps within 32 bits.
    pub fn encode(&self, base: u64, out: &mut Vec<u8>) {
        let offset = |address: u64| address.wrapping_sub(base) as i32;
        self.source.encode(base, out);
        out.put_u32_le(self.blocks.len() as u32);
        for &(pc, observed, runs) in &self.blocks {
            // Addresses are even, so the lowest bit can say that something was seen.
            let has_seen = observed != Observed::NOTHING;
            out.put_i32_le(offset(pc) | i32::from(has_seen));
            out.put_u16_le(runs.try_into().unwrap_or(u16::MAX));
            if has_seen {
                out.put_u128_le(observed.to_bits());
            }
        }
        self.code.encode(out);
    }

    pub fn decode(&mut self, base: u64, mut input: &[u8]) -> Result<(), TryGetError> {
        let address = |offset: i32| base.wrapping_add_signed(offset.into());
        self.source.decode(base, &mut input)?;
        self.blocks.clear();
        for _ in 0..input.try_get_u32_le()? {
            let (word, runs) = (input.try_get_i32_le()?, input.try_get_u16_le()?);
            let observed =
                if word & 1 != 0 { Observed::from_bits(input.try_get_u128_le()?) } else { Observed::NOTHING };
            self.blocks.push((address(word & !1), observed, runs.into()));
        }
        self.code.decode(&mut input)
    }
}

impl Engine {
    /// Makes `compiled` the code of `slot`. The code map must hold its source. None if the arena is full.
    pub(super) fn install(&self, state: &mut State, compiled: &Compiled, tier: Tier, slot: Slot) -> Option<UnitId> {
        let translations = &mut state.translations;
        let key = translations[slot].key;
        let unit = translations.install(&compiled.code, tier, slot)?;
        state.code_map.record(&compiled.source, unit);
        self.observer.note_code(key.pc, tier, translations.code(slot), compiled.code.size());
        for &(pc, observed, runs) in &compiled.blocks {
            let block = if pc == key.pc { slot } else { translations.slot(Key { pc, link: Link::Plain, ..key })? };
            translations[block].observed.get_or_insert(observed);
            translations[block].earlier_runs = translations[block].earlier_runs.max(runs);
        }
        Some(unit)
    }
}
