//! Reads and writes the vector registers, under the mask and the policies for the other elements.

use super::{CHUNK, Site};
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::vector::shape::Group;
use rvrun_ir::{Cond, Type, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// Masks of more chunks than this would only crowd the host's registers.
const MAX_SPREAD_CHUNKS: usize = 4;

/// What straight code has just computed and the optimizer would not see through.
#[derive(Default)]
pub struct Facts {
    partials: SmallVec<[Partial; 4]>,
    pub(super) spreads: SmallVec<[Spread; 4]>,
    pub(super) vxrm: Option<u8>,
}

impl Lifter<'_> {
    /// Must follow any change to these registers that is not made through a `Site`.
    pub fn forget_vectors(&self, registers: Range<u8>) {
        let bytes = offsets::v(registers.start, self.target.isa)..offsets::v(registers.end, self.target.isa);
        let mut facts = self.vector_facts.borrow_mut();
        facts.partials.retain(|partial| !bytes.contains(&partial.offset));
        facts.spreads.retain(|spread| !registers.contains(&spread.register));
    }

    /// Must follow a change of `vxrm`. A constant is a better guess than the profile's.
    pub fn expect_vxrm(&self, value: Value) {
        self.vector_facts.borrow_mut().vxrm = None;
        if let Some(vxrm) = self.function().constant(value) {
            self.observed.update(|observed| observed.with_vxrm(vxrm as u8 & 3));
        }
    }
}

/// The chunk at `offset` is the first `bytes` of `low`, and then `rest`.
#[derive(Clone, Copy)]
struct Partial {
    offset: u32,
    bytes: usize,
    low: Value,
    rest: Value,
}

/// Bits of the mask in `register`, each over a lane of `size` bytes. It holds for elements below `vl`.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub register: u8,
    pub size: usize,
    pub chunk: usize,
    pub vl: usize,
    pub lanes: Value,
}

impl Site<'_, '_> {
    pub(super) fn offset(&self, register: u8, byte: usize) -> u32 {
        offsets::v(register, self.b.target.isa) + byte as u32
    }

    fn partial(&self, offset: u32) -> Option<Partial> {
        self.b.vector_facts.borrow().partials.iter().copied().find(|partial| partial.offset == offset)
    }

    /// A chunk of which only the first `bytes` matter.
    pub(super) fn get(&self, register: u8, chunk: usize, bytes: usize) -> Value {
        let offset = self.offset(register, CHUNK * chunk);
        match self.partial(offset) {
            Some(partial) if partial.bytes >= bytes => partial.low,
            _ => self.b.ld(Type::Vec, offset),
        }
    }

    /// A chunk of an operand, of which only the elements below `vl` matter.
    pub(super) fn read(&self, group: Group, chunk: usize) -> Value {
        self.get(group.first, chunk, self.used(group.size.into(), chunk))
    }

    /// A chunk of an operand whose elements are extended to `size` bytes.
    pub(super) fn read_extended(&self, group: Group, size: usize, chunk: usize, signed: bool) -> Value {
        if size == usize::from(group.size) {
            return self.read(group, chunk);
        }
        self.lanes(size).extend(self.read_extended(group, size / 2, chunk / 2, signed), signed, chunk % 2 == 1)
    }

    /// Stores a value to `byte` of the group at `register`, and forgets what that spoils.
    pub(super) fn store(&self, register: u8, byte: usize, value: Value) {
        let mut facts = self.b.vector_facts.borrow_mut();
        facts.partials.retain(|partial| partial.offset != self.offset(register, byte - byte % CHUNK));
        facts.spreads.retain(|spread| spread.register != register + (byte / self.vlenb()) as u8);
        self.b.st(value, self.offset(register, byte));
    }

    pub(super) fn fills_tail(&self) -> bool {
        self.b.target.isa.tail_ones && self.vtype.is_tail_agnostic()
    }

    pub(super) fn fills_inactive(&self) -> bool {
        self.b.target.isa.mask_ones && self.masked && self.vtype.is_mask_agnostic()
    }

    /// Sets the first `bytes` of a chunk. The others are part of the tail.
    pub(super) fn put(&self, register: u8, chunk: usize, bytes: usize, low: Value) {
        if bytes == CHUNK {
            return self.store(register, CHUNK * chunk, low);
        }
        let (simd, offset) = (self.lanes(1), self.offset(register, CHUNK * chunk));
        let rest = match self.partial(offset) {
            _ if self.fills_tail() => simd.splat(u64::MAX),
            Some(partial) if partial.bytes <= bytes => partial.rest,
            _ => self.b.ld(Type::Vec, offset),
        };
        self.store(register, CHUNK * chunk, simd.select(simd.low_bytes(bytes), low, rest));
        self.b.vector_facts.borrow_mut().partials.push(Partial { offset, bytes, low, rest });
    }

    /// Finishes a destination of `registers` registers, of which `written` chunks have been put.
    pub(super) fn fill_tail(&self, register: u8, written: usize, registers: usize) {
        if self.fills_tail() {
            for chunk in written..registers * self.vlenb() / CHUNK {
                self.store(register, CHUNK * chunk, self.lanes(1).splat(u64::MAX));
            }
        }
    }

    /// Writes the active elements of a destination. `new` gives its chunks, in order.
    pub(super) fn write(&self, group: Group, mut new: impl FnMut(usize) -> Value) {
        let size = group.size.into();
        let simd = self.lanes(size);
        for chunk in 0..self.chunks(size) {
            let mut value = new(chunk);
            if self.masked {
                let old = if self.fills_inactive() { simd.splat(u64::MAX) } else { self.read(group, chunk) };
                value = simd.select(self.spread_v0(size, chunk), value, old);
            }
            self.put(group.first, chunk, self.used(size, chunk), value);
        }
        self.fill_tail(group.first, self.chunks(size), group.count.into());
    }

    /// Writes element 0 of `vd`.
    pub(super) fn write_first(&self, value: Value) {
        self.put(self.layout.vd.first, 0, self.layout.vd.size.into(), value);
        self.fill_tail(self.layout.vd.first, 1, 1);
    }

    pub(super) fn mask_word(&self, register: u8, word: usize) -> Value {
        self.b.ld(Type::I64, self.offset(register, 8 * word))
    }

    pub(super) fn find_spread(&self, register: u8, size: usize, chunk: usize) -> Option<Value> {
        let facts = self.b.vector_facts.borrow();
        let fits = |spread: &&Spread| (spread.register, spread.size, spread.chunk) == (register, size, chunk);
        facts.spreads.iter().filter(fits).find(|spread| spread.vl >= self.vl).map(|spread| spread.lanes)
    }

    pub(super) fn note_spread(&self, register: u8, size: usize, chunk: usize, lanes: Value) {
        if self.chunks(size) <= MAX_SPREAD_CHUNKS {
            self.b.vector_facts.borrow_mut().spreads.push(Spread { register, size, chunk, vl: self.vl, lanes });
        }
    }

    /// The bits of `v0` for a chunk, each over its lane. Lanes from `vl` on are not defined.
    pub(super) fn spread_v0(&self, size: usize, chunk: usize) -> Value {
        self.spread(0, size, chunk)
    }

    pub(super) fn spread(&self, register: u8, size: usize, chunk: usize) -> Value {
        let simd = self.lanes(size);
        if let Some(lanes) = self.find_spread(register, size, chunk) {
            return lanes;
        } else if let Some(narrow) = self.find_spread(register, size / 2, chunk / 2) {
            return simd.extend(narrow, true, chunk % 2 == 1);
        }
        // Each lane gets a copy of the part of the mask that its bit is in.
        let (first, width) = (chunk * simd.count(), 8 * size);
        let word = self.mask_word(register, first / 64);
        let copies = match size {
            1 => simd.pick(CHUNK, |byte| (first % 64 + byte) / 8, |_| simd.sized(8).dup(word)),
            _ if first % 64 < width => simd.dup(word),
            _ => simd.dup(self.b.shr(word, (first % 64 / width * width) as i64)),
        };
        let own_bit = simd.constant(|lane| 1 << ((first + lane) % width));
        let lanes = simd.cmp(Cond::Eq, simd.and(copies, own_bit), own_bit);
        self.note_spread(register, size, chunk, lanes);
        lanes
    }

    /// All ones in the active lanes of a chunk, or None if all are active.
    pub(super) fn active(&self, size: usize, chunk: usize) -> Option<Value> {
        let (simd, used) = (self.lanes(size), self.used(size, chunk));
        match (self.masked.then(|| self.spread_v0(size, chunk)), (used < CHUNK).then(|| simd.low_bytes(used))) {
            (Some(mask), Some(body)) => Some(simd.and(mask, body)),
            (mask, body) => mask.or(body),
        }
    }

    /// `value` with `filler` in the lanes that are not active.
    pub(super) fn or_else(&self, size: usize, chunk: usize, value: Value, filler: u64) -> Value {
        let simd = self.lanes(size);
        self.active(size, chunk).map_or(value, |active| match filler {
            0 => simd.and(value, active),
            _ => simd.select(active, value, simd.splat(filler)),
        })
    }
}
