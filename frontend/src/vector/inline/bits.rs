//! Expands rotations, and the counting and reversing of bits.

use super::{CHUNK, Chunk};
use rvrun_ir::{Cond, Op, Value};

impl Chunk<'_, '_, '_> {
    /// `toward` is the shift in the direction of the rotation, and `back` the other.
    pub fn rotated(&self, toward: Op, back: Op) -> Value {
        let by = |a, count: Value| match self.known(count).map(|count| count as usize % (8 * self.size)) {
            Some(bits) if bits.is_multiple_of(8) => {
                let bytes = if toward == Op::Shrs { bits / 8 } else { self.size - bits / 8 };
                self.pick(CHUNK, |byte| byte - byte % self.size + (byte + bytes) % self.size, |_| a)
            }
            _ => self.or(self.shift(toward, a, count), self.shift(back, a, self.builder.unary(Op::Neg, count))),
        };
        self.scalar().map_or_else(|| self.by_counts(self.a(), self.b(), by), |count| by(self.a(), count))
    }

    pub fn reversed_bytes(&self) -> Value {
        self.pick(CHUNK, |byte| byte ^ (self.size - 1), |_| self.a())
    }

    /// What `table` gives for the low and for the high half of each byte.
    fn by_nibble(&self, a: Value, table: impl Fn(u8) -> u8) -> [Value; 2] {
        let bytes = self.sized(1);
        let look_up =
            |nibbles| self.shuffle(bytes.constant(|nibble| table(nibble as u8).into()), self.splat(0), nibbles);
        [self.and(a, bytes.splat(15)), bytes.shift(Op::Shrs, a, 4)].map(look_up)
    }

    pub fn reversed_in_bytes(&self, a: Value) -> Value {
        let [low, high] = self.by_nibble(a, |nibble| nibble.reverse_bits() >> 4);
        self.or(self.shift(Op::Shls, low, 4), high)
    }

    pub fn population(&self, a: Value) -> Value {
        let [low, high] = self.by_nibble(a, |nibble| nibble.count_ones() as u8);
        let add_lower = |sums, step: u32| self.add(sums, self.shift(Op::Shls, sums, 8_i64 << step));
        let sums = (0..self.size.ilog2()).fold(self.add(low, high), add_lower);
        self.shift(Op::Shrs, sums, i64::from(self.bits() - 8))
    }

    pub fn trailing_zeros(&self, a: Value) -> Value {
        self.population(self.andc(self.sub(a, self.splat(1)), a))
    }

    pub fn leading_zeros(&self) -> Value {
        self.trailing_zeros(self.reversed_in_bytes(self.reversed_bytes()))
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
