//! The loads and stores of a round. None reaches beyond the first and the last byte that its trips would.

use super::lanes::Lanes;
use super::streams::Stream;
use super::trip::Access;
use rvrun_ir::{Form, Inst, MemOp, Op, Type, Value};

/// Elements that lie further apart cost more to gather than the round saves.
const MAX_SPAN: i64 = 64;

/// Any greater place in a shuffle gives zero.
const ZERO: u8 = 32;

/// A byte of a vector, or None for zero.
type Source = Option<(Value, i64)>;

impl Lanes<'_> {
    /// The pointer of `access` in the round's first trip, and the offset from it of the round's lowest element.
    fn locate(&mut self, access: &Access, step: i64) -> (Value, i64) {
        let pointer = self.graph.advance(access.address.base, self.counter, step);
        (pointer, access.address.offset + (self.count() - 1) * step.min(0))
    }

    /// Where the element of `lane` lies from the lowest one.
    fn position(&self, lane: i64, step: i64) -> i64 {
        lane * step - (self.count() - 1) * step.min(0)
    }

    fn access(&mut self, op: Op, args: &[Value], offset: i64, bytes: i64, place: i64) -> Value {
        let inst = Inst::new(op, Form::Vec, args).with_attr(MemOp::unsigned(bytes as u32) as u8).with_imm(offset);
        let node = self.graph.access(inst, 0);
        self.places.entry(node).or_insert(place);
        node
    }

    /// The elements that the load `node` gives, extended to whole lanes.
    pub fn load(&mut self, node: Value) -> Option<Value> {
        let access = *self.trip.accesses.iter().find(|access| !access.is_store && access.value == node)?;
        let (step, is_signed) =
            (self.motion.step(self.graph, access.address.base)?, self.graph[node].mem_op().is_signed());
        let (size, lane_size) = (i64::from(access.size), i64::from(self.bits / 8));
        let span =
            Some((self.count() - 1) * step.abs() + size).filter(|&span| span <= MAX_SPAN && size <= lane_size)?;
        let ((pointer, lowest), piece) = (self.locate(&access, step), 1 << span.min(16).ilog2());
        let starts: Vec<i64> = (0..span).step_by(piece as usize).map(|start| start.min(span - piece)).collect();
        let pieces: Vec<Value> = starts
            .iter()
            .map(|start| self.access(Op::GuestLd, &[pointer], lowest + start, piece, access.place))
            .collect();
        if step == size {
            let (op, widths) =
                (if is_signed { Op::ExtLowS } else { Op::ExtLowU }, access.size.ilog2() + 4..=self.bits.ilog2());
            return Some(widths.fold(pieces[0], |narrow, log| self.graph.op(op, Form::lanes(1 << log), &[narrow])));
        }
        // A signed element goes to the top of its lane, and is shifted down.
        let padding = if is_signed { lane_size - size } else { 0 };
        let sources = std::array::from_fn(|byte| {
            let (lane, within) = (byte as i64 / lane_size, byte as i64 % lane_size - padding);
            let at = Some(self.position(lane, step) + within).filter(|_| (0..size).contains(&within))?;
            Some((pieces[(at / piece) as usize], at - starts[(at / piece) as usize]))
        });
        let gathered = self.gather(sources, true);
        Some(self.shift(Op::Sars, gathered, 8 * padding as u32))
    }

    /// The stores of one stream, the lowest first.
    pub fn store(&mut self, stream: &Stream) -> Option<Vec<Value>> {
        let total = Some(self.count() * stream.size()).filter(|&total| total <= MAX_SPAN)?;
        let mut sources = vec![None; total as usize];
        for access in &stream.accesses {
            let vector = self.low(access.value, 8 * access.size)?;
            for (lane, within) in
                (0..self.count()).flat_map(|lane| (0..access.size.into()).map(move |byte| (lane, byte)))
            {
                let at = self.position(lane, stream.step) + access.address.offset - stream.bytes.start + within;
                sources[at as usize] = Some((vector, lane * i64::from(self.bits / 8) + within));
            }
        }
        let first = stream.accesses.iter().min_by_key(|access| access.address.offset)?;
        let ((pointer, lowest), mut done, mut stores) = (self.locate(first, stream.step), 0, Vec::new());
        while done < total {
            let piece = 1 << (total - done).min(16).ilog2();
            let bytes =
                std::array::from_fn(|byte| sources[done as usize..][..piece as usize].get(byte).copied().flatten());
            let vector = self.gather(bytes, false);
            stores.push(self.access(Op::GuestSt, &[vector, pointer], lowest + done, piece, first.place));
            done += piece;
        }
        Some(stores)
    }

    /// A vector of these bytes. Unless it `needs_zeros`, those without a source may be anything.
    pub fn gather(&mut self, sources: [Source; 16], needs_zeros: bool) -> Value {
        let mut vectors = Vec::new();
        for &(vector, _) in sources.iter().flatten() {
            if !vectors.contains(&vector) {
                vectors.push(vector);
            }
        }
        let (mut gathered, mut places) = (vectors[0], sources.map(|source| source.map_or(0, |source| source.1 as u8)));
        let is_in_place =
            sources.iter().zip(0..).all(|(source, byte)| source.map_or(!needs_zeros, |source| source.1 == byte));
        if vectors.len() == 1 && is_in_place {
            return gathered;
        }
        for &next in &vectors[usize::from(vectors.len() > 1)..] {
            let is_last = Some(&next) == vectors.last();
            let pattern = std::array::from_fn(|byte| match sources[byte] {
                Some((vector, place)) if vector == next && next != vectors[0] => 16 + place as u8,
                None if needs_zeros && is_last => ZERO,
                _ => places[byte],
            });
            let pattern = self.graph.constant(Type::Vec, u128::from_le_bytes(pattern));
            (gathered, places) =
                (self.op(Op::Shuffle, &[gathered, next, pattern]), std::array::from_fn(|byte| byte as u8));
        }
        gathered
    }
}
