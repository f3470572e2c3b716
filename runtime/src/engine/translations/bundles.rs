//! The bundles that have come from the cache. Each is one unit, and a block of it gets an entry
//! only when a jump from outside or a count that has run out leads to it.

use super::{Key, Origin, Translations, UnitId};
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_backend::{Bundle, BundleId, Bundled, Entrance, LinkSite, Site, Slot, Tier};
use rvrun_frontend::Mode;
use rvrun_frontend::lift::Observed;

/// A bundle has the blocks that start in one aligned window of this size, which divides a page's.
pub const WINDOW_BYTES: u64 = 2048;

#[derive(Default)]
pub(super) struct Bundles {
    in_use: FxHashMap<(u64, Mode), BundleId>,
    /// The unit and the mode of each.
    all: Vec<(UnitId, Mode)>,
    /// The sites that have been linked since their bundle was placed.
    linked: FxHashSet<Site>,
}

impl Key {
    /// The base of the bundle that would have this code.
    pub fn window(self) -> u64 {
        self.pc & !(WINDOW_BYTES - 1)
    }
}

impl Translations {
    /// The bundle in use for the window of `key`.
    pub fn bundle_for(&self, key: Key) -> Option<BundleId> {
        self.bundles.in_use.get(&(key.window(), key.mode)).copied()
    }

    pub(super) fn bundled(&self, key: Key) -> Option<Bundled<'_>> {
        self.arena.bundled(self.bundle_for(key)?, key.pc, key.link)
    }

    /// Places `bundle` for the window of `key`, and links its calls. None if the arena is full.
    pub fn install_bundle(&mut self, bundle: &Bundle, key: Key, countdown: i32) -> Option<(BundleId, UnitId)> {
        let id = self.arena.place_bundle(bundle, key.window(), countdown, &mut self.new_links);
        self.is_full |= id.is_none();
        let (id, unit) = (id?, self.add_unit(Tier::Baseline, Origin::Bundle(id?)));
        self.bundles.all.push((unit, key.mode));
        self.bundles.in_use.insert((key.window(), key.mode), id);
        self.link_new_sites(unit, key.mode)?;
        Some((id, unit))
    }

    /// Gives `slot` its block of `bundle`, if there is one.
    pub fn adopt(&mut self, bundle: BundleId, slot: Slot) -> bool {
        let key = self[slot].key;
        let Some(Bundled { code, note, is_called, .. }) = self.arena.bundled(bundle, key.pc, key.link) else {
            return false;
        };
        self[slot].observed.get_or_insert_with(|| Observed::from_bits(note));
        self[slot].is_function |= is_called;
        self.bind(slot, Some((self.bundles.all[bundle.index()].0, code)));
        true
    }

    /// Has the jumps within `bundle` to its head at `pc` follow that head's slot, which may get other code.
    pub fn expose_head(&mut self, bundle: BundleId, pc: u64) {
        self.arena.entry_site(bundle, pc).and_then(|site| self.link_late(bundle, site));
    }

    /// Where a thread that has come by `entrance` wants to go. There is no slot if the arena is full.
    pub fn arrive(&mut self, entrance: Entrance) -> (Key, Option<Slot>) {
        match entrance {
            Entrance::Slot(slot) => (self[slot].key, Some(slot)),
            Entrance::Trampoline(trampoline) => {
                let (bundle, site) = self.arena.site_before(trampoline);
                (Key::of(site, self.bundles.all[bundle.index()].1), self.link_late(bundle, site))
            }
        }
    }

    fn link_late(&mut self, bundle: BundleId, site: LinkSite) -> Option<Slot> {
        let (unit, mode) = self.bundles.all[bundle.index()];
        if self.bundles.linked.insert(site.site) { self.link(site, unit, mode) } else { self.slot(Key::of(site, mode)) }
    }

    /// Takes `bundle` out of use, and returns the slots of its blocks.
    pub(super) fn withdraw(&mut self, bundle: BundleId) -> Vec<Slot> {
        let mode = self.bundles.all[bundle.index()].1;
        let blocks = self.arena.blocks_of(bundle).0;
        let keys: Vec<_> = blocks.map(|block| Key { pc: block.pc, link: block.link, mode }).collect();
        self.bundles.in_use.remove(&(keys[0].window(), mode));
        keys.into_iter().filter_map(|key| self.find(key)).collect()
    }
}
