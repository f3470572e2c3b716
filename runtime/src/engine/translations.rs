//! The table of translated code, and the links between its pieces.
//!
//! An [`Entry`] is a way into guest code. Every direct jump to it is listed there, and is patched
//! whenever its code changes: from the stub to baseline code, to optimized code, and back.

use hashbrown::HashTable;
use rvrun_backend::{Arena, Code, HostCode, LinkSite, Site, Slot, Tier};
use rvrun_frontend::Mode;
use rvrun_frontend::lift::{Observed, Profile};
use rvrun_ir::Link;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub pc: u64,
    pub link: Link,
    pub mode: Mode,
}

pub struct Entry {
    pub key: Key,
    pub unit: Option<UnitId>,
    /// The state when the code first ran. None if it has not.
    pub observed: Option<Observed>,
    /// How often it had run when a region with it was made, perhaps by another process.
    pub earlier_runs: u32,
    /// Some code calls it.
    pub is_function: bool,
    /// It is hot, and waits for the optimizer.
    pub is_requested: bool,
    /// How many regions have been made from here.
    pub optimizations: u8,
    /// How many helpers the baseline calls in the blocks that this head leads to.
    pub helper_calls: u8,
    last_jump: Option<u32>,
}

impl Entry {
    /// How many runs of plain code one run of this head counts as. A helper costs tens of times more
    /// than the ops that optimized code has in its place.
    pub fn weight(&self) -> i32 {
        1 + i32::from(self.helper_calls) / 4
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnitId(u32);

/// One translation.
pub struct Unit {
    pub tier: Tier,
    pub slot: Slot,
    /// The interpreter's units have no code of their own, and lead back to the stub.
    pub code: HostCode,
    is_discarded: bool,
}

/// A direct jump, in its target's list.
struct Jump {
    site: Site,
    owner: UnitId,
    previous: Option<u32>,
}

pub struct Translations {
    pub arena: Arena,
    /// Finds an entry by its key.
    slots: HashTable<Slot>,
    entries: Vec<Entry>,
    units: Vec<Unit>,
    jumps: Vec<Jump>,
    new_links: Vec<LinkSite>,
    /// Something did not fit.
    is_full: bool,
}

impl Translations {
    pub fn new(arena: Arena) -> Translations {
        // Room that is not used costs no page, and spares a short run the copies of growing.
        const ROOM: usize = 1 << 16;
        Translations {
            arena,
            slots: HashTable::with_capacity(ROOM / 16),
            entries: Vec::with_capacity(ROOM),
            units: Vec::with_capacity(ROOM),
            jumps: Vec::with_capacity(ROOM),
            new_links: Vec::new(),
            is_full: false,
        }
    }

    /// # Safety
    /// No thread may be running translated code, or return to it.
    pub unsafe fn reset(&mut self) {
        // SAFETY: the caller vouches for it.
        unsafe { self.arena.reset() };
        (self.slots, self.entries, self.units, self.jumps, self.is_full) = Default::default();
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn find(&self, key: Key) -> Option<Slot> {
        self.slots.find(key.hash(), |&slot| self[slot].key == key).copied()
    }

    /// Finds or makes the slot for `key`. None if the arena is full.
    pub fn slot(&mut self, key: Key) -> Option<Slot> {
        if let Some(known) = self.find(key) {
            return Some(known);
        }
        let slot = self.arena.new_slot();
        self.is_full |= slot.is_none();
        let slot = slot?;
        self.entries.push(Entry {
            key,
            unit: None,
            observed: None,
            earlier_runs: 0,
            is_function: false,
            is_requested: false,
            optimizations: 0,
            helper_calls: 0,
            last_jump: None,
        });
        // The table itself would grow by reading the entries out of order, and twice as often.
        let hash = |slot: &Slot| self.entries[slot.index()].key.hash();
        if self.slots.len() == self.slots.capacity() {
            self.slots = HashTable::with_capacity(3 * self.entries.len());
            (0..slot.index()).map(Slot::from_index).for_each(|old| _ = self.slots.insert_unique(hash(&old), old, hash));
        }
        self.slots.insert_unique(key.hash(), slot, hash);
        Some(slot)
    }

    pub fn unit_at(&self, slot: Slot) -> Option<&Unit> {
        self[slot].unit.map(|unit| &self[unit])
    }

    /// Where a jump to `slot` should lead.
    pub fn code(&self, slot: Slot) -> HostCode {
        self.unit_at(slot).map_or_else(|| self.arena.stub(slot), |unit| unit.code)
    }

    pub fn units_of(&self, tier: Tier) -> impl Iterator<Item = UnitId> {
        (0..self.units.len() as u32).map(UnitId).filter(move |&unit| self[unit].tier == tier)
    }

    /// The units in use that jump to `slot`.
    pub fn sources(&self, slot: Slot) -> impl Iterator<Item = &Unit> {
        let jump = |index: Option<u32>| index.map(|index| &self.jumps[index as usize]);
        let owners =
            std::iter::successors(jump(self[slot].last_jump), move |last| jump(last.previous)).map(|jump| jump.owner);
        owners.filter(|&owner| self[self[owner].slot].unit == Some(owner)).map(|owner| &self[owner])
    }

    /// Makes a unit that only records that `slot` is being interpreted.
    pub fn add_interpreted(&mut self, slot: Slot) -> UnitId {
        // These take no room in the arena, so nothing else would bound their number.
        const MAX_UNITS: usize = 1 << 19;
        self.is_full |= self.units.len() >= MAX_UNITS;
        self.units.push(Unit { tier: Tier::Baseline, slot, code: self.arena.stub(slot), is_discarded: false });
        UnitId(self.units.len() as u32 - 1)
    }

    /// Places and links `code`, and makes it the code of `slot`. None if the arena is full.
    pub fn install(&mut self, code: &Code, tier: Tier, slot: Slot) -> Option<UnitId> {
        if !self.arena.make_room_for(code, tier) {
            // The guest cannot go on without baseline code.
            self.is_full |= tier == Tier::Baseline || self.arena.is_crowded(tier);
            return None;
        }
        let (key, unit) = (self[slot].key, UnitId(self.units.len() as u32));
        let mut links = std::mem::take(&mut self.new_links);
        let code = self.arena.place(code, tier, key.pc, slot, &mut links);
        self.units.push(Unit { tier, slot, code, is_discarded: false });
        for LinkSite { site, target, link, is_call } in links.drain(..) {
            let target = self.slot(Key { pc: target, link, ..key })?;
            self.arena.patch(site, self.code(target));
            let index = self.jumps.len() as u32;
            let previous = self[target].last_jump.replace(index);
            self.jumps.push(Jump { site, owner: unit, previous });
            self[target].is_function |= is_call;
        }
        self.new_links = links;
        self.bind(slot, Some(unit));
        if tier == Tier::Optimized {
            // Optimized code polls and need not count, so it serves both kinds of link.
            let twin = self.slot(key.twin())?;
            self.bind(twin, Some(unit));
        }
        Some(unit)
    }

    /// Takes `units` out of use. Returns whether any was still in it, or may still be running.
    pub fn discard(&mut self, units: &[UnitId]) -> bool {
        let mut any = false;
        for &unit in units {
            if std::mem::replace(&mut self.units[unit.0 as usize].is_discarded, true) {
                continue;
            }
            any = true;
            let own = self[unit].slot;
            for slot in [Some(own), self.find(self[own].key.twin())].into_iter().flatten() {
                if self[slot].unit == Some(unit) {
                    self.bind(slot, None);
                    (self[slot].is_requested, self[slot].optimizations) = (false, 0);
                }
            }
        }
        any
    }

    fn bind(&mut self, slot: Slot, unit: Option<UnitId>) {
        self[slot].unit = unit;
        let code = self.code(slot);
        // The list is rebuilt without the jumps of discarded code, lest it grow with every rewrite.
        let mut next = self[slot].last_jump.take();
        while let Some(index) = next {
            let jump = &mut self.jumps[index as usize];
            next = jump.previous;
            if !self.units[jump.owner.0 as usize].is_discarded {
                self.arena.patch(jump.site, code);
                jump.previous = self.entries[slot.index()].last_jump.replace(index);
            }
        }
    }
}

impl Key {
    /// Code is translated a function at a time, so near addresses get near buckets. The top bits tell them apart.
    fn hash(self) -> u64 {
        const NEAR: u64 = 256;
        let mix = |value: u64| value.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mix(self.pc ^ self.link as u64) >> 57 << 57 | ((mix(self.pc / NEAR) >> 32) + self.pc % NEAR / 4)
    }

    /// The same code by the other kind of link.
    pub fn twin(self) -> Key {
        Key { link: if self.link == Link::Head { Link::Plain } else { Link::Head }, ..self }
    }
}

/// What has run in one mode.
pub struct History<'a> {
    pub translations: &'a Translations,
    pub entry: Key,
}

impl Profile for History<'_> {
    fn observed(&self, pc: u64) -> Option<Observed> {
        let entry = |link| self.translations.find(Key { pc, link, ..self.entry }).map(|slot| &self.translations[slot]);
        let head = entry(Link::Head);
        // A jump to another function is a tail call, and that function has a region of its own.
        if pc != self.entry.pc && head.is_some_and(|head| head.is_function) {
            return None;
        }
        [entry(Link::Plain), head].into_iter().filter_map(|entry| entry?.observed).reduce(|plain, head| head.and(plain))
    }

    fn runs(&self, pc: u64) -> Option<u32> {
        let translations = self.translations;
        let slots =
            [Link::Plain, Link::Head].into_iter().filter_map(|link| translations.find(Key { pc, link, ..self.entry }));
        let (now, earlier) = slots.fold((0, 0), |(now, earlier), slot| {
            (translations.arena.runs(slot).saturating_add(now), translations[slot].earlier_runs.max(earlier))
        });
        Some(now.max(earlier))
    }
}

impl Index<Slot> for Translations {
    type Output = Entry;

    fn index(&self, slot: Slot) -> &Entry {
        &self.entries[slot.index()]
    }
}

impl IndexMut<Slot> for Translations {
    fn index_mut(&mut self, slot: Slot) -> &mut Entry {
        &mut self.entries[slot.index()]
    }
}

impl Index<UnitId> for Translations {
    type Output = Unit;

    fn index(&self, unit: UnitId) -> &Unit {
        &self.units[unit.0 as usize]
    }
}
