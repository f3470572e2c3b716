//! Builds ops on vectors whose lanes have one size.

use super::CHUNK;
use crate::lift::Lifter;
use rvrun_ir::{Cond, Form, Inst, Op, Operand, Type, Value};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct Simd<'s, 'a> {
    pub builder: &'s Lifter<'a>,
    /// The bytes of a lane.
    pub size: usize,
}

macro_rules! lane_ops {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(self, a: Value, b: Value) -> Value {
            self.op(Op::$op, a, b)
        }
    )*};
}

impl Simd<'_, '_> {
    pub fn bits(self) -> u32 {
        8 * self.size as u32
    }

    pub fn form(self) -> Form {
        Form::lanes(self.bits())
    }

    pub fn count(self) -> usize {
        CHUNK / self.size
    }

    pub fn sized(self, size: usize) -> Self {
        Simd { size, ..self }
    }

    pub fn known(self, value: Value) -> Option<u64> {
        self.builder.function().constant(value).map(|bits| bits as u64)
    }

    pub fn constant(self, lane: impl Fn(usize) -> u64) -> Value {
        let cut = |index| u128::from(lane(index) & u64::MAX >> (64 - self.bits())) << (index * 8 * self.size);
        self.builder.constant(Type::Vec, (0..self.count()).map(cut).sum())
    }

    pub fn splat(self, lane: u64) -> Value {
        self.constant(|_| lane)
    }

    /// The top bit of each lane.
    pub fn signs(self) -> Value {
        self.splat(1 << (self.bits() - 1))
    }

    /// All ones in the first `bytes` bytes.
    pub fn low_bytes(self, bytes: usize) -> Value {
        self.builder.constant(Type::Vec, u128::MAX.unbounded_shr(8 * (CHUNK - bytes) as u32))
    }

    pub fn dup(self, scalar: Value) -> Value {
        self.known(scalar).map_or_else(|| self.builder.op(Op::Dup, self.form(), &[scalar]), |lane| self.splat(lane))
    }

    pub fn op(self, op: Op, a: Value, b: Value) -> Value {
        let form = if op.info().forms.contains(&Form::Vec) { Form::Vec } else { self.form() };
        self.builder.op(op, form, &[a, b])
    }

    lane_ops!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, andc Andc);

    pub fn not(self, a: Value) -> Value {
        self.builder.not(a)
    }

    pub fn cmp(self, cond: Cond, a: Value, b: Value) -> Value {
        self.builder.emit(Inst::new(Op::Cmp, self.form(), &[a, b]).with_attr(cond as u8))
    }

    pub fn select(self, mask: Value, ones: Value, zeros: Value) -> Value {
        self.builder.op(Op::Bitsel, Form::Vec, &[mask, ones, zeros])
    }

    /// `op` is `Shls`, `Shrs` or `Sars`.
    pub fn shift(self, op: Op, a: Value, count: impl Operand) -> Value {
        let count = self.builder.int(count);
        match self.known(count).map(|count| count as u32 % self.bits()) {
            Some(0) => a,
            _ => self.op(op, a, count),
        }
    }

    pub fn get(self, vector: Value, lane: usize) -> Value {
        self.builder.get_lane(self.form(), vector, lane)
    }

    pub fn set(self, vector: Value, lane: usize, value: Value) -> Value {
        self.builder.set_lane(self.form(), vector, lane, value)
    }

    /// Extends one half of a vector whose lanes have half the size.
    pub fn extend(self, a: Value, signed: bool, high: bool) -> Value {
        let op = [[Op::ExtLowU, Op::ExtHighU], [Op::ExtLowS, Op::ExtHighS]][usize::from(signed)][usize::from(high)];
        self.builder.op(op, self.form(), &[a])
    }

    /// Byte `n` of the result is byte `pattern[n]` of `a` and then `b`, or zero if there is none.
    pub fn shuffle(self, a: Value, b: Value, pattern: Value) -> Value {
        self.builder.op(Op::Shuffle, Form::Vec, &[a, b, pattern])
    }

    /// Lane `lane` in every lane.
    pub fn broadcast(self, a: Value, lane: usize) -> Value {
        let source = self.builder.function()[a];
        if (source.op, source.form) == (Op::Dup, self.form()) {
            return a;
        }
        self.pick(CHUNK, |byte| lane * self.size + byte % self.size, |_| a)
    }

    /// A vector whose byte `n` is byte `place(n)` of a row of chunks. Only the first `bytes` matter.
    pub fn pick(self, bytes: usize, place: impl Fn(usize) -> usize, chunk: impl Fn(usize) -> Value) -> Value {
        let mut sources = SmallVec::<[usize; 8]>::new();
        for source in (0..bytes).map(|byte| place(byte) / CHUNK) {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        let first = chunk(sources[0]);
        let pattern = |from: &dyn Fn(usize) -> usize| self.sized(1).constant(|byte| from(byte) as u64);
        if sources.len() == 1 {
            let is_in_place = (0..bytes).all(|byte| place(byte) % CHUNK == byte);
            return if is_in_place { first } else { self.shuffle(first, first, pattern(&|byte| place(byte) % CHUNK)) };
        }
        sources[1..].iter().fold(first, |gathered, &source| {
            let from = |byte| match place(byte) / CHUNK {
                found if found == source => CHUNK + place(byte) % CHUNK,
                _ if source == sources[1] => place(byte) % CHUNK,
                _ => byte,
            };
            self.shuffle(gathered, chunk(source), pattern(&from))
        })
    }
}
