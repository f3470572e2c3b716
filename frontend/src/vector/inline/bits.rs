//! Expands the counting and reversing of bits.

use super::{CHUNK, Chunk};
use rvrun_ir::{Cond, Op, Value};

impl Chunk<'_, '_, '_> {
    pub fn reversed_bytes(&self) -> Value {
        self.pick(CHUNK, |byte| byte ^ (self.size - 1), |_| self.a())
    }

    /// What `table` gives for each byte with only its low half, and with only its high half.
    fn by_nibble(&self, a: Value, table: impl Fn(u8) -> u8) -> [Value; 2] {
        let bytes = self.sized(1);
        let look_up = |(nibbles, place): (Value, u8)| {
            self.shuffle(bytes.constant(|nibble| table((nibble as u8) << place).into()), self.splat(0), nibbles)
        };
        [(a, 0), (self.sized(2).shift(Op::Shrs, a, 4), 4)]
            .map(|(a, place)| (self.and(a, bytes.splat(15)), place))
            .map(look_up)
    }

    pub fn reversed_in_bytes(&self, a: Value) -> Value {
        let [low, high] = self.by_nibble(a, u8::reverse_bits);
        self.or(low, high)
    }

    pub fn population(&self, a: Value) -> Value {
        let [low, high] = self.by_nibble(a, |bits| bits.count_ones() as u8);
        let add_lower = |sums, step: u32| self.add(sums, self.shift(Op::Shls, sums, 8_i64 << step));
        let sums = (0..self.size.ilog2()).fold(self.add(low, high), add_lower);
        self.shift(Op::Shrs, sums, i64::from(self.bits() - 8))
    }

    pub fn trailing_zeros(&self) -> Value {
        self.zeros(u8::trailing_zeros, |byte| byte)
    }

    pub fn leading_zeros(&self) -> Value {
        self.zeros(u8::leading_zeros, |byte| self.size - 1 - byte)
    }

    /// The least count that any nibble gives. `passed` is how many bytes of a lane come before one.
    fn zeros(&self, count: fn(u8) -> u32, passed: impl Fn(usize) -> usize) -> Value {
        let bytes = self.sized(1);
        let [low, high] = self.by_nibble(self.a(), |bits| if bits == 0 { self.bits() } else { count(bits) } as u8);
        let counts =
            bytes.add(bytes.op(Op::Umin, low, high), bytes.constant(|byte| 8 * passed(byte % self.size) as u64));
        let halve = |counts, step: u32| bytes.op(Op::Umin, counts, self.shift(Op::Shrs, counts, 8_i64 << step));
        // The zeros that are shifted in clear all bytes but the lowest.
        (0..self.size.ilog2()).fold(counts, halve)
    }

    /// The bit that `vfclass` sets.
    pub fn class(&self) -> Value {
        let (a, bounds) = (self.a(), self.format().class_bounds());
        let (magnitude, is_negative) = (self.andc(a, self.signs()), self.cmp(Cond::Lt, a, self.splat(0)));
        let bit = |index: u32| match index {
            ..8 => self.xor(self.splat(1 << index), self.and(is_negative, self.splat(1 << index | 0x80 >> index))),
            _ => self.splat(1 << index),
        };
        let reach =
            |class, (bound, index)| self.select(self.cmp(Cond::Lt, magnitude, self.splat(bound)), class, bit(index));
        bounds.into_iter().zip(5..).fold(bit(4), reach)
    }
}
