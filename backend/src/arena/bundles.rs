//! Places [bundles](crate::bundle), and finds things in their tables.

use super::{Arena, CACHE_LINE, Counters, HostCode, JUMP_BYTES, LinkSite, MAX_SLOTS, Site, counters_offset};
use crate::Tier;
use crate::bundle::{Block, Bundle, Exit, Hole, TRAMPOLINE_BYTES, Tables, name_of, position};
use crate::encoding::anchor;
use rvrun_ir::Link;
use std::sync::atomic::Ordering;

/// Bundles are numbered from zero in the order in which they were placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BundleId(u32);

impl BundleId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The address that follows a trampoline which has been called.
#[derive(Clone, Copy, Debug)]
pub struct Trampoline(pub(crate) usize);

#[derive(Clone, Copy)]
pub(super) struct Placed {
    start: u32,
    size: u32,
    /// The number of its first counters.
    counters: u32,
    base: u64,
}

/// A block of a placed bundle.
pub struct Bundled<'a> {
    pub pc: u64,
    pub link: Link,
    pub code: HostCode,
    pub counters: &'a Counters,
    pub note: u128,
    /// Whether its own bundle calls it.
    pub is_called: bool,
}

impl Placed {
    fn site_of(self, exit: Exit) -> LinkSite {
        LinkSite {
            site: Site { end: self.start + u32::from(exit.end), is_jump: exit.flags & Exit::IS_JUMP != 0 },
            target: self.base.wrapping_add_signed(exit.target.into()),
            link: exit.link(),
            is_call: exit.is_call(),
        }
    }

    fn entry_site_of(self, head: Block) -> LinkSite {
        self.site_of(Exit::jump(head.start + JUMP_BYTES as u16, head.offset().into(), Link::Head))
    }
}

impl Arena {
    /// Places `bundle` for the guest address `base`, with each head to count down from `countdown`.
    /// Each site that this adds to `links` must be patched before it runs. None if there is no room.
    pub fn place_bundle(
        &mut self,
        bundle: &Bundle,
        base: u64,
        countdown: i32,
        links: &mut Vec<LinkSite>,
    ) -> Option<BundleId> {
        let (size, blocks) = (bundle.kept.len(), bundle.block_count());
        if !self.make_room(size, blocks + bundle.calls.len(), Tier::Baseline) {
            return None;
        }
        let area = &mut self.areas[Tier::Baseline as usize];
        let start = area.used.end.next_multiple_of(CACHE_LINE);
        area.used.end = start + size;
        self.bundled_blocks += blocks;
        let counters = MAX_SLOTS - self.bundled_blocks;
        (counters..counters + blocks)
            .for_each(|number| self.counters_at(number).countdown.store(countdown, Ordering::Relaxed));

        // SAFETY: there is room for these bytes in the mapping, and nothing refers to them yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.mapping.at(start), size) };
        bytes.copy_from_slice(bundle.kept);
        let holes = |kind: Hole| bundle.holes[kind as usize].iter().map(|hole| usize::from(hole.get()));
        let distance = counters_offset(counters).wrapping_sub(start) as u32;
        for hole in holes(Hole::Counter) {
            let word = bytes[hole..].first_chunk_mut()?;
            *word = u32::from_le_bytes(*word).wrapping_add(distance).to_le_bytes();
        }
        for (kind, addend) in [(Hole::Guest, base), (Hole::Host, anchor() as u64)] {
            for hole in holes(kind) {
                let word = bytes[hole..].first_chunk_mut()?;
                *word = u64::from_le_bytes(*word).wrapping_add(addend).to_le_bytes();
            }
        }
        let placed = Placed { start: start as u32, size: size as u32, counters: counters as u32, base };
        links.extend(bundle.calls.iter().map(|&call| placed.site_of(call)));
        self.bundles.push(placed);
        Some(BundleId(self.bundles.len() as u32 - 1))
    }

    #[inline]
    fn tables(&self, bundle: BundleId) -> (Placed, Tables<'_>) {
        let placed = self.bundles[bundle.index()];
        // SAFETY: these bytes are in use in the mapping, and only `&mut self` writes to it.
        let mut bytes =
            unsafe { std::slice::from_raw_parts(self.mapping.at(placed.start as usize), placed.size as usize) };
        (placed, Tables::take(&mut bytes).expect("it was whole when it was placed"))
    }

    #[inline]
    fn find_block(&self, bundle: BundleId, pc: u64, link: Link) -> Option<(Placed, Tables<'_>, Block)> {
        let (placed, tables) = self.tables(bundle);
        let name = name_of(pc.wrapping_sub(placed.base).try_into().ok()?, link);
        Some((placed, tables, tables.blocks[position(tables.blocks, name).ok()?]))
    }

    #[inline]
    fn describe(&self, placed: Placed, tables: &Tables, block: Block) -> Bundled<'_> {
        let prologue = if block.link() == Link::Head { JUMP_BYTES } else { 0 };
        Bundled {
            pc: placed.base + u64::from(block.offset()),
            link: block.link(),
            code: HostCode(self.address(placed.start as usize + usize::from(block.start) + prologue)),
            counters: self.counters_at(placed.counters as usize + usize::from(block.counters)),
            note: tables.notes[usize::from(block.note)].get(),
            is_called: block.is_called != 0,
        }
    }

    #[inline]
    pub fn bundled(&self, bundle: BundleId, pc: u64, link: Link) -> Option<Bundled<'_>> {
        self.find_block(bundle, pc, link).map(|(placed, tables, block)| self.describe(placed, &tables, block))
    }

    /// The blocks of `bundle`, and the address at which the last of their code ends.
    pub fn blocks_of(&self, bundle: BundleId) -> (impl Iterator<Item = Bundled<'_>>, usize) {
        let (placed, tables) = self.tables(bundle);
        let end = self.address(placed.start as usize + tables.code.len());
        (tables.blocks.iter().map(move |&block| self.describe(placed, &tables, block)), end)
    }

    /// The site by which `bundle` reaches its own head at `pc`.
    pub fn entry_site(&self, bundle: BundleId, pc: u64) -> Option<LinkSite> {
        self.find_block(bundle, pc, Link::Head).map(|(placed, _, head)| placed.entry_site_of(head))
    }

    /// The bundle that lies at `offset` in the arena, and how far into it that is.
    fn bundle_at(&self, offset: usize) -> Option<(BundleId, usize)> {
        let index = self.bundles.partition_point(|placed| placed.start as usize <= offset).checked_sub(1)?;
        Some((BundleId(index as u32), offset - self.bundles[index].start as usize))
    }

    /// The exit that has led to `trampoline`, or else the entry site of the head that has.
    pub fn site_before(&self, trampoline: Trampoline) -> (BundleId, LinkSite) {
        let (bundle, end) = self.bundle_at(trampoline.0 - self.address(0)).expect("only a bundle has trampolines");
        let (placed, tables) = self.tables(bundle);
        let site = match end.checked_sub(tables.code.len() + TRAMPOLINE_BYTES) {
            Some(distance) => placed.site_of(tables.exits[distance / TRAMPOLINE_BYTES]),
            None => placed.entry_site_of(
                *tables.blocks.iter().find(|block| usize::from(block.start) == end).expect("a head follows it"),
            ),
        };
        (bundle, site)
    }

    /// The guest instruction of the access at `offset` in the arena, if that lies in a bundle.
    pub(super) fn bundled_access_at(&self, offset: usize) -> Option<u64> {
        let (bundle, host) = self.bundle_at(offset)?;
        let (placed, tables) = self.tables(bundle);
        let index = tables.accesses.binary_search_by_key(&host, |access| access.host.into()).ok()?;
        Some(placed.base.wrapping_add_signed(tables.accesses[index].guest.into()))
    }
}
