//! The table of translated code, and the links between its pieces.
//!
//! An [`Entry`] is a way into guest code. Every direct jump to it is listed there, and is patched
//! whenever its code changes: from the stub to baseline code, to optimized code, and back.

mod bundles;
mod history;

pub use bundles::WINDOW_BYTES;
pub use history::History;

use hashbrown::HashTable;
use rvrun_backend::{Arena, BundleId, Code, Counters, HostCode, LinkSite, Site, Slot, Tier};
use rvrun_frontend::Mode;
use rvrun_frontend::lift::Observed;
use rvrun_ir::Link;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicI32, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub pc: u64,
    pub link: Link,
    pub mode: Mode,
}

pub struct Entry {
    pub key: Key,
    unit: Option<UnitId>,
    /// Its stub, while it has no unit.
    code: HostCode,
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
struct Unit {
    tier: Tier,
    origin: Origin,
    is_discarded: bool,
}

#[derive(Clone, Copy)]
enum Origin {
    /// It was made for this slot.
    Slot(Slot),
    Bundle(BundleId),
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
    bundles: bundles::Bundles,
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
            bundles: bundles::Bundles::default(),
            new_links: Vec::new(),
            is_full: false,
        }
    }

    /// # Safety
    /// No thread may be running translated code, or return to it.
    pub unsafe fn reset(&mut self) {
        // SAFETY: the caller vouches for it.
        unsafe { self.arena.reset() };
        (self.slots, self.entries, self.units, self.jumps, self.bundles, self.is_full) = Default::default();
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
            code: self.arena.stub(slot),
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

    /// That of the code of `slot`, if it has any.
    pub fn tier(&self, slot: Slot) -> Option<Tier> {
        self[slot].unit.map(|unit| self.unit(unit).tier)
    }

    /// Where a jump to `slot` should lead.
    pub fn code(&self, slot: Slot) -> HostCode {
        self[slot].code
    }

    /// Those that the baseline's code for `key` counts in.
    pub fn counters(&self, key: Key) -> Option<&Counters> {
        self.bundled(key).map(|block| block.counters).or_else(|| Some(self.arena.counters(self.find(key)?)))
    }

    /// That of the baseline's code which `slot` has, or had before it was optimized.
    pub fn countdown(&self, slot: Slot) -> &AtomicI32 {
        let unit = self[slot].unit.map(|unit| self.unit(unit));
        let is_alone = matches!(unit, Some(Unit { tier: Tier::Baseline, origin: Origin::Slot(_), .. }));
        let block = if is_alone { None } else { self.bundled(self[slot].key) };
        &block.map_or(self.arena.counters(slot), |block| block.counters).countdown
    }

    pub fn set_countdown(&self, slot: Slot, count: i32) {
        self.countdown(slot).store(count, Ordering::Relaxed);
    }

    pub fn units_of(&self, tier: Tier) -> impl Iterator<Item = UnitId> {
        (0..self.units.len() as u32).map(UnitId).filter(move |&unit| self.unit(unit).tier == tier)
    }

    /// The slots whose own code, of that `tier`, jumps to `slot`.
    pub fn sources(&self, slot: Slot, tier: Tier) -> impl Iterator<Item = Slot> {
        let jump = |index: Option<u32>| index.map(|index| &self.jumps[index as usize]);
        let owners =
            std::iter::successors(jump(self[slot].last_jump), move |last| jump(last.previous)).map(|jump| jump.owner);
        owners.filter_map(move |owner| match self.unit(owner).origin {
            Origin::Slot(source) if self.unit(owner).tier == tier && self[source].unit == Some(owner) => Some(source),
            _ => None,
        })
    }

    fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0 as usize]
    }

    fn add_unit(&mut self, tier: Tier, origin: Origin) -> UnitId {
        self.units.push(Unit { tier, origin, is_discarded: false });
        UnitId(self.units.len() as u32 - 1)
    }

    /// Makes a unit that only records that `slot` is being interpreted.
    pub fn add_interpreted(&mut self, slot: Slot) -> UnitId {
        // These take no room in the arena, so nothing else would bound their number.
        const MAX_UNITS: usize = 1 << 19;
        self.is_full |= self.units.len() >= MAX_UNITS;
        self.add_unit(Tier::Baseline, Origin::Slot(slot))
    }

    /// Places and links `code`, and makes it the code of `slot`. None if the arena is full.
    pub fn install(&mut self, code: &Code, tier: Tier, slot: Slot) -> Option<UnitId> {
        if !self.arena.make_room_for(code, tier) {
            // The guest cannot go on without baseline code.
            self.is_full |= tier == Tier::Baseline || self.arena.is_crowded(tier);
            return None;
        }
        let (key, unit) = (self[slot].key, self.add_unit(tier, Origin::Slot(slot)));
        let code = self.arena.place(code, tier, key.pc, slot, &mut self.new_links);
        self.link_new_sites(unit, key.mode)?;
        self.bind(slot, Some((unit, code)));
        if tier == Tier::Optimized {
            // Optimized code polls and need not count, so it serves both kinds of link.
            let twin = self.slot(key.twin())?;
            self.bind(twin, Some((unit, code)));
        }
        Some(unit)
    }

    fn link_new_sites(&mut self, owner: UnitId, mode: Mode) -> Option<()> {
        let mut sites = std::mem::take(&mut self.new_links);
        sites.drain(..).try_for_each(|site| self.link(site, owner, mode).map(drop))?;
        self.new_links = sites;
        Some(())
    }

    /// Has `site` follow its target's slot from now on, and returns that. None if the arena is full.
    fn link(&mut self, site: LinkSite, owner: UnitId, mode: Mode) -> Option<Slot> {
        let target = self.slot(Key::of(site, mode))?;
        self.arena.patch(site.site, self.code(target));
        let index = self.jumps.len() as u32;
        let previous = self[target].last_jump.replace(index);
        self.jumps.push(Jump { site: site.site, owner, previous });
        // A region also calls into the middle of what it has inlined.
        self[target].is_function |= site.is_call && self.unit(owner).tier == Tier::Baseline;
        Some(target)
    }

    /// Takes `units` out of use. Returns whether any was still in it, or may still be running.
    pub fn discard(&mut self, units: &[UnitId]) -> bool {
        let mut any = false;
        for &unit in units {
            if std::mem::replace(&mut self.units[unit.0 as usize].is_discarded, true) {
                continue;
            }
            any = true;
            match self.unit(unit).origin {
                Origin::Slot(own) => self.unbind(unit, self.find(self[own].key.twin()).into_iter().chain([own])),
                Origin::Bundle(bundle) => {
                    let slots = self.withdraw(bundle);
                    self.unbind(unit, slots);
                }
            }
        }
        any
    }

    fn unbind(&mut self, unit: UnitId, slots: impl IntoIterator<Item = Slot>) {
        for slot in slots {
            if self[slot].unit == Some(unit) {
                self.bind(slot, None);
                (self[slot].is_requested, self[slot].optimizations) = (false, 0);
            }
        }
    }

    fn bind(&mut self, slot: Slot, target: Option<(UnitId, HostCode)>) {
        let (unit, code) = target.unzip();
        let code = code.unwrap_or(self.arena.stub(slot));
        (self[slot].unit, self[slot].code) = (unit, code);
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
    fn of(site: LinkSite, mode: Mode) -> Key {
        Key { pc: site.target, link: site.link, mode }
    }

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
