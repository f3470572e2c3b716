//! Reads and writes the vector registers, under the mask and the policies for the other elements.

use super::{CHUNK, Site};
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::vector::shape::Group;
use crate::vector::state::Length;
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
    /// A bit for each register that has been written a chunk at a time.
    chunked: u32,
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

    /// Must come before a change of `vl`.
    pub fn forget_length(&self) {
        if let Some((_, Length::UpTo(_))) = self.vector.get().configuration() {
            let mut facts = self.vector_facts.borrow_mut();
            facts.partials.clear();
            facts.spreads.clear();
        }
    }

    /// Must follow a change of `vxrm`. A constant is a better guess than the profile's.
    pub fn expect_vxrm(&self, value: Value) {
        self.vector_facts.borrow_mut().vxrm = None;
        if let Some(vxrm) = self.function().constant(value) {
            self.observed.update(|observed| observed.with_vxrm(vxrm as u8 & 3));
        }
    }
}

/// The first bytes of a chunk.
#[derive(Clone, Copy)]
struct Extent {
    most: usize,
    /// If they end at a `vl` that is known only at run time: the size of the elements, and which of their chunks it is.
    cut: Option<(usize, usize)>,
}

impl Extent {
    fn bytes(most: usize) -> Extent {
        Extent { most, cut: None }
    }

    fn covers(self, other: Extent) -> bool {
        match (self.cut, other.cut) {
            (None, _) => self.most >= other.most,
            (Some((size, chunk)), None) => chunk == 0 && size >= other.most,
            (Some((size, chunk)), Some(other)) => size >= other.0 && chunk <= other.1,
        }
    }
}

/// The chunk at `offset` is `low` within `extent`, and then `rest`.
#[derive(Clone, Copy)]
struct Partial {
    offset: u32,
    extent: Extent,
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

    fn extent(&self, size: usize, chunk: usize) -> Extent {
        Extent { most: self.used(size, chunk), cut: self.run_time_vl.map(|_| (size, chunk)) }
    }

    /// A chunk of which only the first `bytes` matter.
    pub(super) fn get(&self, register: u8, chunk: usize, bytes: usize) -> Value {
        self.get_within(register, chunk, Extent::bytes(bytes))
    }

    fn get_within(&self, register: u8, chunk: usize, extent: Extent) -> Value {
        let offset = self.offset(register, CHUNK * chunk);
        match self.partial(offset) {
            Some(partial) if partial.extent.covers(extent) => partial.low,
            _ => self.b.ld(Type::Vec, offset),
        }
    }

    /// A chunk of an operand, of which only the elements below `vl` matter.
    pub(super) fn read(&self, group: Group, chunk: usize) -> Value {
        self.get_within(group.first, chunk, self.extent(group.size.into(), chunk))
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
        let changed = register + (byte / self.vlenb()) as u8;
        facts.spreads.retain(|spread| spread.register != changed);
        facts.chunked |= u32::from(self.b.type_of(value) == Type::Vec) << changed;
        self.b.st(value, self.offset(register, byte));
    }

    pub(super) fn fills_tail(&self) -> bool {
        self.b.target.isa.tail_ones && self.vtype.is_tail_agnostic()
    }

    pub(super) fn fills_inactive(&self) -> bool {
        self.b.target.isa.mask_ones && self.masked && self.vtype.is_mask_agnostic()
    }

    /// Sets the first bytes of a chunk. The others are part of the tail.
    fn put(&self, register: u8, chunk: usize, extent: Extent, low: Value) {
        let (simd, offset) = (self.lanes(1), self.offset(register, CHUNK * chunk));
        let body = extent.cut.map_or_else(
            || (extent.most < CHUNK).then(|| simd.low_bytes(extent.most)),
            |(size, chunk)| self.body(size, chunk),
        );
        let Some(body) = body else { return self.store(register, CHUNK * chunk, low) };
        let rest = match self.partial(offset) {
            _ if self.fills_tail() => simd.splat(u64::MAX),
            Some(partial) if extent.covers(partial.extent) => partial.rest,
            _ => self.b.ld(Type::Vec, offset),
        };
        self.store(register, CHUNK * chunk, simd.select(body, low, rest));
        self.b.vector_facts.borrow_mut().partials.push(Partial { offset, extent, low, rest });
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
            self.put(group.first, chunk, self.extent(size, chunk), value);
        }
        self.fill_tail(group.first, self.chunks(size), group.count.into());
    }

    /// Writes element 0 of `vd`.
    pub(super) fn write_first(&self, value: Value) {
        self.put(self.layout.vd.first, 0, Extent::bytes(self.layout.vd.size.into()), value);
        self.fill_tail(self.layout.vd.first, 1, 1);
    }

    pub(super) fn mask_word(&self, register: u8, word: usize) -> Value {
        self.b.ld(Type::I64, self.offset(register, 8 * word))
    }

    /// If the register holds elements too, it is written as they are: the host stalls on a load of a
    /// chunk that has just been stored in part.
    pub(super) fn set_mask_word(&self, register: u8, word: usize, bits: Value) {
        if self.b.vector_facts.borrow().chunked >> register & 1 == 0 {
            return self.store(register, 8 * word, bits);
        }
        let chunk = self.get(register, word / 2, CHUNK);
        self.store(register, CHUNK * (word / 2), self.lanes(8).set(chunk, word % 2, bits));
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
}
