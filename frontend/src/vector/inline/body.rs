//! Which elements are in the body, below `vl`, and which of those are active.

use super::{CHUNK, Site};
use crate::vector::helper::ones;
use rvrun_ir::{Cond, Op, Value};

impl Site<'_, '_> {
    /// Whether the code must find out which elements are active.
    pub(super) fn is_selective(&self) -> bool {
        self.masked || self.run_time_vl.is_some()
    }

    /// All ones in the lanes of a chunk that come before lane `count` of the row, which is at most `most`.
    pub(super) fn lanes_below(&self, size: usize, chunk: usize, mut count: Value, most: usize) -> Value {
        // A byte counts only so far, and only if it starts at minus one.
        const SPAN: usize = 128;
        let (b, simd) = (self.b, self.lanes(size));
        let (mut first, start) = (chunk * simd.count(), -i64::from(size == 1 && most >= SPAN));
        if size == 1 && most > SPAN {
            let rest = b.binary(Op::Smax, b.sub(count, (first - first % SPAN) as i64), 0);
            (count, first) = (b.binary(Op::Smin, rest, SPAN as i64), first % SPAN);
        }
        let numbers = simd.constant(|lane| ((first + lane) as u64).wrapping_add_signed(start));
        simd.cmp(Cond::Gt, simd.dup(b.add(count, start)), numbers)
    }

    /// All ones in the lanes of a chunk that are in the body, or None if all are.
    pub(super) fn body(&self, size: usize, chunk: usize) -> Option<Value> {
        let used = self.used(size, chunk);
        match self.run_time_vl {
            Some(vl) => Some(self.lanes_below(size, chunk, vl, self.vl)),
            None => (used < CHUNK).then(|| self.lanes(size).low_bytes(used)),
        }
    }

    /// All ones in the active lanes of a chunk, or None if all are active.
    pub(super) fn active(&self, size: usize, chunk: usize) -> Option<Value> {
        match (self.masked.then(|| self.spread_v0(size, chunk)), self.body(size, chunk)) {
            (Some(mask), Some(body)) => Some(self.lanes(size).and(mask, body)),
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

    /// How many words of a mask may have bits of the body.
    pub(super) fn words(&self) -> usize {
        self.vl.div_ceil(64)
    }

    /// The bits of a word of a mask that are in the body.
    pub(super) fn body_bits(&self, word: usize) -> Value {
        let (b, first) = (self.b, 64 * word as i64);
        let Some(vl) = self.run_time_vl else { return b.int(ones(self.vl.saturating_sub(64 * word)) as i64) };
        let mut bits = b.shr(b.int(-1), b.unary(Op::Neg, vl));
        if word + 1 < self.words() {
            bits = b.movcond(Cond::Gtu, vl, first + 64, b.int(-1), bits);
        }
        if word > 0 { b.movcond(Cond::Gtu, vl, first, bits, 0) } else { bits }
    }

    /// The bits of a word of `register` that belong to active elements.
    pub(super) fn active_bits(&self, register: u8, word: usize) -> Value {
        let bits = self.b.and(self.mask_word(register, word), self.body_bits(word));
        if self.masked && register != 0 { self.b.and(bits, self.mask_word(0, word)) } else { bits }
    }
}
