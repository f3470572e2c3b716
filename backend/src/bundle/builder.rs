//! Makes a bundle, or a larger one from another.

use super::{Access, Block, Bundle, Counts, Exit, Hole, TRAMPOLINE_BYTES, name_of, position};
use crate::Code;
use crate::arena::{Counters, FIVE_BYTE_NOP, JUMP_BYTES, spans_lines};
use crate::code::Relocation;
use crate::encoding::anchor;
use crate::stubs::Stub;
use rvrun_ir::Link;
use std::mem::offset_of;
use zerocopy::IntoBytes;

/// Its trampoline, a jump and the padding before that. A head's prologue is as long.
const MOST_BYTES_FOR_AN_EXIT: usize = TRAMPOLINE_BYTES + 2 * JUMP_BYTES;

const NOP: u8 = 0x90;

pub struct BundleBuilder {
    /// Only its bytes are used. They start with room for the counts.
    code: Code,
    blocks: Vec<Block>,
    /// The jumps and calls that are not linked yet.
    exits: Vec<Exit>,
    accesses: Vec<Access>,
    notes: Vec<u128>,
    holes: [Vec<u16>; 3],
}

impl BundleBuilder {
    pub fn new(start: Option<Bundle>) -> BundleBuilder {
        let tables = start.map(|bundle| bundle.tables);
        let bytes = tables.map_or(&[0; size_of::<Counts>()][..], |tables| tables.code).to_vec();
        BundleBuilder {
            code: Code { bytes, ..Code::default() },
            blocks: tables.map_or(Vec::new(), |tables| tables.blocks.to_vec()),
            exits: start.map_or(Vec::new(), |bundle| [bundle.tables.exits, bundle.calls].concat()),
            accesses: tables.map_or(Vec::new(), |tables| tables.accesses.to_vec()),
            notes: tables.iter().flat_map(|tables| tables.notes).map(|note| note.get()).collect(),
            holes: std::array::from_fn(|kind| {
                start.iter().flat_map(|bundle| bundle.holes[kind]).map(|hole| hole.get()).collect()
            }),
        }
    }

    /// Adds the baseline's `code` for the block at `offset` from the base, with a note that
    /// `Arena::bundled` gives back. False if it has that block, or no room for it.
    pub fn add(&mut self, code: &Code, offset: u16, link: Link, note: u128) -> bool {
        let name = name_of(offset, link);
        let note_number = self.notes.iter().position(|&known| known == note).unwrap_or(self.notes.len());
        let (Err(place), Ok(note_number)) = (position(&self.blocks, name), u8::try_from(note_number)) else {
            return false;
        };
        if !self.has_room_for(code, offset) {
            return false;
        }
        self.notes.extend((usize::from(note_number) == self.notes.len()).then_some(note));
        let start = self.begin_block(offset, link);
        let counters = self.blocks.len() as u16;
        self.blocks.insert(place, Block { name, start, counters, note: note_number, is_called: 0 });

        let body = self.code.offset();
        self.code.bytes.extend_from_slice(&code.bytes);
        let counter = |field: usize| (usize::from(counters) * size_of::<Counters>() + field) as u32;
        for &(at, relocation) in &code.relocations {
            let hole = body + at;
            match relocation {
                Relocation::Guest(distance) => self.leave_hole(Hole::Guest, hole, distance + i64::from(offset)),
                Relocation::Host(address) => self.leave_hole(Hole::Host, hole, address.wrapping_sub(anchor()) as i64),
                Relocation::OwnStub => self.code.aim(hole + 4, u32::from(start) - TRAMPOLINE_BYTES as u32),
                Relocation::OwnCounter => self.aim_at_counter(hole, counter(offset_of!(Counters, countdown))),
                Relocation::OwnRuns => self.aim_at_counter(hole, counter(offset_of!(Counters, runs))),
                Relocation::Link { target, link, kind } => {
                    self.exits.push(Exit::new(hole as u16 + 4, (target + i64::from(offset)) as i32, link, kind));
                }
            }
        }
        let moved = |&(host, guest): &(u32, i32)| Access {
            host: (body + host) as u16,
            guest: (guest + i32::from(offset)) as i16,
        };
        self.accesses.extend(code.accesses.iter().map(moved));
        true
    }

    fn has_room_for(&self, code: &Code, offset: u16) -> bool {
        let reaches = |&(_, relocation): &(u32, Relocation)| match relocation {
            Relocation::Link { target, .. } => i32::try_from(target + i64::from(offset)).is_ok(),
            _ => true,
        };
        let for_exits = (self.exits.len() + code.relocations.len() + 1) * MOST_BYTES_FOR_AN_EXIT;
        self.code.size() + code.size() + for_exits <= u16::MAX.into()
            && code.relocations.iter().all(reaches)
            && code.accesses.iter().all(|&(_, guest)| i16::try_from(guest + i32::from(offset)).is_ok())
    }

    /// Emits what precedes a block's own code, and returns where jumps enter it.
    fn begin_block(&mut self, offset: u16, link: Link) -> u16 {
        if link == Link::Head {
            self.pad_for_site(TRAMPOLINE_BYTES);
            self.code.call_stub(Stub::EnterTrampoline);
            self.code.bytes.extend(FIVE_BYTE_NOP);
            return (self.code.size() - JUMP_BYTES) as u16;
        }
        let jump_here = Exit::jump(self.code.offset() as u16, offset.into(), link);
        if self.exits.pop_if(|last| *last == jump_here).is_some() {
            self.code.bytes.truncate(self.code.size() - JUMP_BYTES);
        }
        self.code.offset() as u16
    }

    /// Keeps a site that starts `distance` bytes from here within a cache line, as `Arena::patch` needs.
    fn pad_for_site(&mut self, distance: usize) {
        while spans_lines(self.code.size() + distance) {
            self.code.bytes.push(NOP);
        }
    }

    /// Has `exit` go by a jump that can be patched, unless it can be itself.
    fn make_patchable(&mut self, exit: &mut Exit) {
        if spans_lines(usize::from(exit.end) - JUMP_BYTES) {
            self.pad_for_site(0);
            self.code.aim(exit.end.into(), self.code.offset());
            x64!(&mut self.code; jmp DWORD 0);
            (exit.end, exit.flags) = (self.code.offset() as u16, exit.flags | Exit::IS_JUMP);
        }
    }

    fn leave_hole(&mut self, kind: Hole, hole: u32, value: i64) {
        self.code.bytes[hole as usize..][..8].copy_from_slice(&value.to_le_bytes());
        self.holes[kind as usize].push(hole as u16);
    }

    fn aim_at_counter(&mut self, hole: u32, counter: u32) {
        self.code.aim(hole + 4, counter);
        self.holes[Hole::Counter as usize].push(hole as u16);
    }

    /// Points `exit` at its block. False if that is not in the bundle.
    fn link(&mut self, exit: Exit) -> bool {
        let name = u16::try_from(exit.target).map(|offset| name_of(offset, exit.link()));
        let Ok(Ok(index)) = name.map(|name| position(&self.blocks, name)) else { return false };
        self.blocks[index].is_called |= u8::from(exit.is_call());
        self.code.aim(exit.end.into(), self.blocks[index].start.into());
        true
    }

    pub fn write(mut self, out: &mut Vec<u8>) {
        let mut exits = std::mem::take(&mut self.exits);
        exits.retain(|&exit| !self.link(exit));
        exits.iter_mut().for_each(|exit| self.make_patchable(exit));
        let (calls, exits): (Vec<_>, Vec<_>) = exits.into_iter().partition(|exit| exit.is_call());
        let counts = Counts {
            code: self.code.offset() as u16,
            blocks: self.blocks.len() as u16,
            exits: exits.len() as u16,
            accesses: self.accesses.len() as u16,
            notes: self.notes.len() as u16,
            calls: calls.len() as u16,
            holes: self.holes.each_ref().map(|holes| holes.len() as u16),
        };
        self.code.bytes[..size_of::<Counts>()].copy_from_slice(counts.as_bytes());
        for exit in &exits {
            self.code.aim(exit.end.into(), self.code.offset());
            self.code.call_stub(Stub::EnterTrampoline);
        }
        let tables = [
            self.blocks.as_bytes(),
            exits.as_bytes(),
            self.accesses.as_bytes(),
            self.notes.as_bytes(),
            calls.as_bytes(),
        ];
        let holes = self.holes.iter().map(|holes| holes.as_bytes());
        [&self.code.bytes[..]].into_iter().chain(tables).chain(holes).for_each(|part| out.extend_from_slice(part));
    }
}
