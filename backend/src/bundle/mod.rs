//! Baseline blocks that lie near each other in the guest, linked into one piece.
//!
//! To place and link a block costs a third of translating it. A bundle is placed by one copy, and
//! its blocks need no slots until something outside it jumps to them.
//!
//! ```text
//! bundle:  counts, code, trampolines, blocks, exits, accesses, notes | calls, holes
//! head:    trampoline, entry site, the block's own code
//! ```
//!
//! What precedes the bar stays in the arena. Offsets in the host's code count from the start of the
//! bundle, and those in the guest's from its base. A jump out of it leads to a trampoline, which has
//! the runtime link it. Jumps within it reach a head by its entry site, a no-op that can be patched.

mod builder;

pub use builder::BundleBuilder;

use crate::code::Transfer;
use rvrun_ir::Link;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unalign};

pub(crate) const TRAMPOLINE_BYTES: usize = 6;

#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
struct Counts {
    /// Where the code ends.
    code: u16,
    blocks: u16,
    exits: u16,
    accesses: u16,
    notes: u16,
    calls: u16,
    holes: [u16; 3],
}

#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C, packed)]
pub(crate) struct Block {
    /// As `name_of` gives it.
    pub name: u16,
    /// Of a head, this is its entry site.
    pub start: u16,
    /// The number of its counters.
    pub counters: u16,
    pub note: u8,
    /// Nonzero if a block of the bundle calls it.
    pub is_called: u8,
}

/// A jump or a call that leads out of the bundle.
#[derive(Clone, Copy, PartialEq, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C, packed)]
pub(crate) struct Exit {
    pub end: u16,
    pub target: i32,
    pub flags: u8,
}

#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C, packed)]
pub(crate) struct Access {
    pub host: u16,
    pub guest: i16,
}

/// What is added to a hole when the bundle is placed.
#[derive(Clone, Copy)]
pub(crate) enum Hole {
    /// Four bytes: the distance from the bundle to its counters.
    Counter,
    /// Eight bytes: the base.
    Guest,
    /// Eight bytes: `encoding::anchor`.
    Host,
}

/// The part of a bundle that is of use after it has been placed.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'a> {
    counts: Counts,
    pub code: &'a [u8],
    /// In the order of their names.
    pub blocks: &'a [Block],
    /// In the order of their trampolines.
    pub exits: &'a [Exit],
    pub accesses: &'a [Access],
    pub notes: &'a [Unalign<u128>],
}

/// What `BundleBuilder::write` wrote, in the same build of rvrun.
#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    pub(crate) tables: Tables<'a>,
    pub(crate) kept: &'a [u8],
    pub(crate) calls: &'a [Exit],
    pub(crate) holes: [&'a [Unalign<u16>]; 3],
}

/// Guest addresses are even, so the lowest bit can be the link.
pub(crate) fn name_of(offset: u16, link: Link) -> u16 {
    offset | link as u16
}

fn take<'a, T: FromBytes + Immutable>(bytes: &mut &'a [u8], count: u16) -> Option<&'a [T]> {
    let items;
    (items, *bytes) = <[T]>::ref_from_prefix_with_elems(bytes, count.into()).ok()?;
    Some(items)
}

impl Block {
    pub fn offset(self) -> u16 {
        self.name & !1
    }

    pub fn link(self) -> Link {
        Link::from_byte(self.name as u8 & 1)
    }
}

impl Exit {
    /// The lowest bit is the link.
    pub const IS_JUMP: u8 = 2;
    const IS_CALL: u8 = 4;

    pub fn new(end: u16, target: i32, link: Link, kind: Transfer) -> Exit {
        let kind = match kind {
            Transfer::Jump => Exit::IS_JUMP,
            Transfer::Branch => 0,
            Transfer::Call => Exit::IS_CALL,
        };
        Exit { end, target, flags: link as u8 | kind }
    }

    pub fn jump(end: u16, target: i32, link: Link) -> Exit {
        Exit::new(end, target, link, Transfer::Jump)
    }

    pub fn link(self) -> Link {
        Link::from_byte(self.flags & 1)
    }

    pub fn is_call(self) -> bool {
        self.flags & Exit::IS_CALL != 0
    }
}

impl<'a> Tables<'a> {
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Tables<'a>> {
        let (counts, _) = Counts::read_from_prefix(bytes).ok()?;
        let code = take(bytes, counts.code)?;
        take::<[u8; TRAMPOLINE_BYTES]>(bytes, counts.exits)?;
        Some(Tables {
            counts,
            code,
            blocks: take(bytes, counts.blocks)?,
            exits: take(bytes, counts.exits)?,
            accesses: take(bytes, counts.accesses)?,
            notes: take(bytes, counts.notes)?,
        })
    }
}

pub(crate) fn position(blocks: &[Block], name: u16) -> Result<usize, usize> {
    blocks.binary_search_by_key(&name, |block| block.name)
}

impl<'a> Bundle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Bundle<'a>> {
        let mut rest = bytes;
        let tables = Tables::take(&mut rest)?;
        let kept = &bytes[..bytes.len() - rest.len()];
        let calls = take(&mut rest, tables.counts.calls)?;
        let [counters, guests, hosts] = tables.counts.holes.map(|count| take(&mut rest, count));
        Some(Bundle { tables, kept, calls, holes: [counters?, guests?, hosts?] })
    }

    pub fn block_count(&self) -> usize {
        self.tables.blocks.len()
    }

    pub fn code_size(&self) -> usize {
        self.tables.code.len()
    }

    pub fn helper_calls(&self) -> usize {
        self.holes[Hole::Host as usize].len()
    }
}
