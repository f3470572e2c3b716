//! Expands loads and stores.
//!
//! An access may cover many elements, so after a fault `vstart` is not yet right. Nothing that the
//! instruction reads has changed by then, and its helper can do it again to find the element.

use super::simd::Simd;
use super::{CHUNK, Expanded, MAX_CHUNKS, Site};
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::table::Insn;
use crate::vector::VectorState;
use crate::vector::helper::ones;
use crate::vector::rows::memory::{Addressing, Encoding};
use crate::vector::shape::Group;
use rvrun_ir::{Cond, Edge, Inst, MemOp, Op, Type, Value};
use smallvec::SmallVec;

const PAGE: u64 = 4096;

/// The most elements that are accessed one by one, and the most that each get a branch.
const MAX_ELEMENTS: usize = 64;
const MAX_BRANCHES: usize = 16;

type Chunks = SmallVec<[Value; 8]>;

pub fn access(site: &Site, encoding: Encoding) -> Expanded {
    let base = site.b.x(site.insn.rs1);
    let most = match (site.is_selective(), site.run_time_vl) {
        (true, _) if encoding.is_store => MAX_BRANCHES,
        (_, Some(_)) => MAX_ELEMENTS / 2,
        _ => MAX_ELEMENTS,
    };
    match (encoding.addressing, encoding.is_store) {
        (Addressing::Mask, _) => site.access_mask(base, encoding.is_store)?,
        // The first active element need not be the one that may trap.
        (Addressing::FirstFault, _) if site.masked => return None,
        (Addressing::FirstFault, _) => {
            site.stay_in_page(base);
            site.load_contiguous(base);
        }
        (Addressing::Unit, false) => site.load_contiguous(base),
        (Addressing::Unit, true) => site.store_contiguous(base),
        (Addressing::Strided, false) if site.insn.rs2 == 0 && site.vl <= 64 => site.load_broadcast(base),
        _ if site.vl * encoding.fields > most => return None,
        (_, false) => site.load_elements(base, encoding),
        (_, true) => site.store_elements(base, encoding),
    }
    Some(())
}

/// Loads or stores whole registers, which needs no configuration.
pub fn whole(b: &Lifter, i: &Insn, encoding: Encoding, call_helper: &dyn Fn()) -> Expanded {
    let bytes = encoding.fields * b.target.isa.vlenb() as usize;
    (b.specializes() && bytes <= CHUNK * MAX_CHUNKS).then_some(())?;
    if !matches!(b.vector.get(), VectorState::Known { .. }) {
        b.unlikely(Cond::Ne, b.ld(Type::I64, offsets::VSTART), 0, || {
            call_helper();
            b.leave_region();
        });
    }
    let (base, first) = (b.x(i.rs1), offsets::v(i.rd, b.target.isa));
    for byte in (0..bytes as u32).step_by(CHUNK) {
        if encoding.is_store {
            b.guest_st(MemOp::U128, b.ld(Type::Vec, first + byte), base, byte.into());
        } else {
            b.st(b.guest_ld(Type::Vec, MemOp::U128, base, byte.into()), first + byte);
        }
    }
    Some(())
}

/// Powers of two that make up `bytes`, largest first, with their offsets.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    [16, 8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0).map(move |size| (bytes & !(2 * size - 1), size))
}

fn sized(size: usize) -> MemOp {
    MemOp::unsigned(size as u32)
}

impl Simd<'_, '_> {
    /// Loads lane `lane`. Lane 0 starts a new vector, whose other lanes are not defined.
    fn load_lane(self, vector: Option<Value>, lane: usize, base: Value, offset: usize) -> Value {
        let load = |ty| self.builder.guest_ld(ty, sized(self.size), base, offset as i64);
        match vector {
            Some(vector) => self.set(vector, lane, load(Type::I64)),
            None => load(Type::Vec),
        }
    }

    fn store_lane(self, vector: Value, lane: usize, base: Value, offset: usize) {
        let value = if lane == 0 { vector } else { self.get(vector, lane) };
        self.builder.guest_st(sized(self.size), value, base, offset as i64);
    }

    fn load_bytes(self, bytes: usize, base: Value, offset: usize) -> Value {
        let load = |vector, (at, size)| Some(self.sized(size).load_lane(vector, at / size, base, offset + at));
        pieces(bytes).fold(None, load).expect("there is a byte")
    }

    fn store_bytes(self, vector: Value, bytes: usize, base: Value, offset: usize) {
        pieces(bytes).for_each(|(at, size)| self.sized(size).store_lane(vector, at / size, base, offset + at));
    }

    /// The row of `count` lanes whose lane `n` is lane `place(n)` of `row`.
    fn rearranged(self, count: usize, place: impl Fn(usize) -> usize, row: impl Fn(usize) -> Value) -> Chunks {
        let bytes = count * self.size;
        let chunk = |start: usize| {
            let place = |byte| place((start + byte) / self.size) * self.size + byte % self.size;
            self.pick((bytes - start).min(CHUNK), place, &row)
        };
        (0..bytes).step_by(CHUNK).map(chunk).collect()
    }

    /// Takes lanes from each of `fields` in turn. Pairs go first, as the host has instructions for them.
    fn interleaved(self, fields: &[Chunks], count: usize) -> Chunks {
        if fields.len() > 2 && fields.len().is_multiple_of(2) {
            let every_other = |first: usize| fields[first..].iter().step_by(2).cloned().collect::<Vec<_>>();
            let halves = [0, 1].map(|first| self.interleaved(&every_other(first), count));
            return self.interleaved(&halves, count * fields.len() / 2);
        }
        let (n, chunks) = (fields.len(), fields[0].len());
        let place = |lane| lane % n * chunks * self.count() + lane / n;
        self.rearranged(n * count, place, |chunk| fields[chunk / chunks][chunk % chunks])
    }

    /// The reverse of `interleaved`.
    fn separated(self, row: &Chunks, fields: usize, count: usize) -> Vec<Chunks> {
        if fields > 2 && fields.is_multiple_of(2) {
            let halves = self.separated(row, 2, count * fields / 2);
            let parts = [0, 1].map(|half| self.separated(&halves[half], fields / 2, count));
            return (0..fields).map(|field| parts[field % 2][field / 2].clone()).collect();
        }
        (0..fields).map(|field| self.rearranged(count, |lane| lane * fields + field, |chunk| row[chunk])).collect()
    }
}

impl Site<'_, '_> {
    fn size(&self) -> usize {
        self.layout.vd.size.into()
    }

    fn fields(&self) -> usize {
        self.shape.fields.into()
    }

    fn field(&self, field: usize) -> Group {
        self.layout.vd.part(field as u8, self.shape.fields)
    }

    fn contiguous_bytes(&self) -> usize {
        self.vl * self.size() * self.fields()
    }

    /// If one element of a page can be loaded, all can.
    fn stay_in_page(&self, base: Value) {
        self.bail_out_if(Cond::Gtu, self.b.and(base, PAGE as i64 - 1), PAGE as i64 - self.contiguous_bytes() as i64);
    }

    /// The chunks that `load` gives. If no element is active it does not run, and they are not defined.
    fn if_any_active(&self, load: impl FnOnce() -> Chunks) -> Chunks {
        if !self.masked {
            return load();
        }
        let (b, some, none, done) = (self.b, self.b.block(), self.b.block(), self.b.block());
        b.brcond(Cond::Ne, self.active_bits(0, 0), 0, some, none);
        b.switch_to(some);
        let chunks = load();
        b.br(Edge { target: done, args: chunks.iter().copied().collect() });
        b.switch_to(none);
        b.br(Edge { target: done, args: chunks.iter().map(|_| b.constant(Type::Vec, 0)).collect() });
        b.switch_to(done);
        chunks.iter().map(|_| b.param(done, Type::Vec)).collect()
    }

    /// `chunks` has those of one field after those of the other.
    fn write_fields(&self, chunks: &[Value]) {
        for (field, chunks) in chunks.chunks(self.chunks(self.size())).enumerate() {
            self.write(self.field(field), |chunk| chunks[chunk]);
        }
    }

    /// All ones in the lanes of a chunk of memory that belong to active segments.
    fn active_in_memory(&self, chunk: usize) -> Value {
        let (simd, fields) = (self.lanes(self.size()), self.fields());
        if let Some(vl) = self.run_time_vl.filter(|_| !self.masked) {
            let count = if fields == 1 { vl } else { self.b.binary(Op::Mul, vl, fields as i64) };
            return self.lanes_below(simd.size, chunk, count, self.vl * fields);
        }
        let place = |byte| (CHUNK * chunk + byte) / simd.size / fields * simd.size + byte % simd.size;
        simd.pick(CHUNK, place, |chunk| self.active(simd.size, chunk).expect("there is a mask"))
    }

    /// `op` is `MaskedLd` or `MaskedSt`.
    fn access_active(&self, op: Op, base: Value, chunk: usize, stored: Option<Value>) -> Value {
        let (base, offset) = self.b.untagged(base, (CHUNK * chunk) as i64);
        let args: Chunks = [base, self.active_in_memory(chunk)].into_iter().chain(stored).collect();
        self.b.emit(Inst::new(op, self.lanes(self.size()).form(), &args).with_imm(offset))
    }

    fn load_contiguous(&self, base: Value) {
        let (simd, bytes) = (self.lanes(self.size()), self.contiguous_bytes());
        let load = |chunk: usize| match self.is_selective() {
            true => self.access_active(Op::MaskedLd, base, chunk, None),
            false => simd.load_bytes((bytes - CHUNK * chunk).min(CHUNK), base, CHUNK * chunk),
        };
        if self.fields() == 1 && !self.fills_inactive() {
            return self.write(self.layout.vd, load);
        }
        let row = (0..bytes.div_ceil(CHUNK)).map(load).collect();
        self.write_fields(&simd.separated(&row, self.fields(), self.vl).into_iter().flatten().collect::<Chunks>());
    }

    fn store_contiguous(&self, base: Value) {
        let (simd, bytes) = (self.lanes(self.size()), self.contiguous_bytes());
        let store = |chunk: usize, value| match self.is_selective() {
            true => _ = self.access_active(Op::MaskedSt, base, chunk, Some(value)),
            false => simd.store_bytes(value, (bytes - CHUNK * chunk).min(CHUNK), base, CHUNK * chunk),
        };
        if self.fields() == 1 {
            return (0..self.chunks(simd.size)).for_each(|chunk| store(chunk, self.read(self.layout.vd, chunk)));
        }
        let field = |field| (0..self.chunks(simd.size)).map(|chunk| self.read(self.field(field), chunk)).collect();
        let row = simd.interleaved(&(0..self.fields()).map(field).collect::<Vec<_>>(), self.vl);
        row.into_iter().enumerate().for_each(|(chunk, value)| store(chunk, value));
    }

    fn access_mask(&self, base: Value, is_store: bool) -> Expanded {
        let (b, register, bytes) = (self.b, self.layout.vd.first, self.vl.div_ceil(8));
        self.need_exact_vl().filter(|()| bytes.is_power_of_two() && bytes <= 8 && !b.target.isa.tail_ones)?;
        let word = self.mask_word(register, 0);
        if is_store {
            b.guest_st(sized(bytes), word, base, 0);
        } else {
            let loaded = b.guest_ld(Type::I64, sized(bytes), base, 0);
            self.store(register, 0, b.or(b.and(word, !ones(8 * bytes) as i64), loaded));
        }
        Some(())
    }

    /// With `x0` as the stride, one access may serve all elements.
    fn load_broadcast(&self, base: Value) {
        let simd = self.lanes(self.size());
        let load = |field| simd.dup(self.b.guest_ld(Type::I64, sized(simd.size), base, (field * simd.size) as i64));
        for (field, copies) in self.if_any_active(|| (0..self.fields()).map(load).collect()).into_iter().enumerate() {
            self.write(self.field(field), |_| copies);
        }
    }

    /// The address of each segment, which is computed when it is asked for.
    fn addresses(&self, base: Value, encoding: Encoding) -> impl Iterator<Item = Value> {
        let (b, indices, mut next) = (self.b, self.lanes(encoding.size), base);
        (0..self.vl).map(move |segment| match encoding.addressing {
            Addressing::Indexed => {
                let chunk = self.read(self.layout.vs2, segment / indices.count());
                b.add(base, indices.get(chunk, segment % indices.count()))
            }
            _ if segment == 0 => base,
            _ => {
                next = b.add(next, b.x(self.insn.rs2));
                next
            }
        })
    }

    /// Gives the comparison that says whether an element is active, unless it is sure to be.
    fn activity(&self) -> impl Fn(usize) -> Option<(Cond, Value, i64)> {
        let bits = self.masked.then(|| self.active_bits(0, 0));
        move |element| match bits {
            Some(bits) => Some((Cond::Ne, self.b.and(bits, 1_i64 << element), 0)),
            None => self.run_time_vl.filter(|_| element > 0).map(|vl| (Cond::Gtu, vl, element as i64)),
        }
    }

    /// An inactive element is loaded from where an active one is, which needs no branch.
    fn load_elements(&self, base: Value, encoding: Encoding) {
        let (simd, activity) = (self.lanes(self.size()), self.activity());
        let if_active = |other, (segment, address)| {
            activity(segment).map_or(address, |(cond, a, b)| self.b.movcond(cond, a, b, address, other))
        };
        let addresses = || self.addresses(base, encoding).enumerate();
        self.write_fields(&self.if_any_active(|| {
            let mut safe = self.masked.then(|| addresses().fold(base, if_active));
            let mut fields = vec![Chunks::new(); self.fields()];
            for (segment, address) in addresses() {
                let (address, lane) =
                    (if_active(*safe.get_or_insert(address), (segment, address)), segment % simd.count());
                for (field, chunks) in fields.iter_mut().enumerate() {
                    let so_far = if lane == 0 { None } else { chunks.pop() };
                    chunks.push(simd.load_lane(so_far, lane, address, field * simd.size));
                }
            }
            fields.into_iter().flatten().collect()
        }));
    }

    fn store_elements(&self, base: Value, encoding: Encoding) {
        let (b, simd, activity) = (self.b, self.lanes(self.size()), self.activity());
        for (segment, address) in self.addresses(base, encoding).enumerate() {
            let skipped = activity(segment).map(|(cond, left, right)| {
                let (active, next) = (b.block(), b.block());
                b.brcond(cond, left, right, active, next);
                b.switch_to(active);
                next
            });
            for field in 0..self.fields() {
                let chunk = self.read(self.field(field), segment / simd.count());
                simd.store_lane(chunk, segment % simd.count(), address, field * simd.size);
            }
            if let Some(next) = skipped {
                b.br(next);
                b.switch_to(next);
            }
        }
    }
}
