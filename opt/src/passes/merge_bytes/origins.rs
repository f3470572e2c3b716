//! Follows single bytes through the shifts, masks and `or`s of one block.

use rustc_hash::FxHashMap;
use rvrun_ir::{Form, Function, Inst, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Byte {
    Known(u8),
    /// That byte of that value.
    Of(Value, usize),
    /// Copies of its top bit.
    SignOf(Value, usize),
}

pub const ZERO: Byte = Byte::Known(0);

impl Byte {
    pub fn sign(self) -> Byte {
        match self {
            Byte::Known(bits) => Byte::Known((bits as i8 >> 7) as u8),
            Byte::Of(value, index) | Byte::SignOf(value, index) => Byte::SignOf(value, index),
        }
    }
}

#[derive(Default)]
pub struct Origins(FxHashMap<Value, [Byte; 8]>);

impl Origins {
    pub fn new(function: &Function, insts: &[Value]) -> Origins {
        let mut origins = Origins::default();
        for &value in insts {
            if let Some(bytes) = origins.follow(function, value) {
                let bytes = std::array::from_fn(|index| bytes[index].unwrap_or(Byte::Of(value, index)));
                origins.0.insert(value, bytes);
            }
        }
        origins
    }

    /// The bytes of an `i64`, from the lowest.
    pub fn of(&self, function: &Function, value: Value) -> [Byte; 8] {
        match function.constant(value) {
            Some(bits) => (bits as u64).to_le_bytes().map(Byte::Known),
            None => self.0.get(&value).copied().unwrap_or(std::array::from_fn(|index| Byte::Of(value, index))),
        }
    }

    /// None for each byte that is new in `value`.
    fn follow(&self, function: &Function, value: Value) -> Option<[Option<Byte>; 8]> {
        let inst: &Inst = Some(&function[value]).filter(|inst| inst.form == Form::I64)?;
        let operand = |index| self.of(function, inst.arg(index));
        let in_bytes = |bits: u32| bits.is_multiple_of(8).then_some(bits as usize / 8);
        let count = || in_bytes(function.constant(inst.arg(1))? as u32 % 64);
        let field = |bytes: [Byte; 8], start: usize, length: usize, is_signed: bool| {
            let above = if is_signed { bytes[start + length - 1].sign() } else { ZERO };
            std::array::from_fn(|index| Some(if index < length { bytes[start + index] } else { above }))
        };
        let combined = |neutral: Byte| {
            let (a, b) = (operand(0), operand(1));
            std::array::from_fn(|index| match (a[index], b[index]) {
                (kept, other) | (other, kept) if other == neutral => Some(kept),
                (ZERO, _) | (_, ZERO) if inst.op == Op::And => Some(ZERO),
                _ => None,
            })
        };
        Some(match inst.op {
            Op::GuestLd => {
                let loaded = std::array::from_fn(|index| Byte::Of(value, index));
                field(loaded, 0, inst.mem_op().bytes() as usize, inst.mem_op().is_signed())
            }
            Op::Mov => operand(0).map(Some),
            Op::Or => combined(ZERO),
            Op::And => combined(Byte::Known(0xff)),
            Op::Shl => {
                let (count, bytes) = (count()?, operand(0));
                std::array::from_fn(|index| Some(index.checked_sub(count).map_or(ZERO, |from| bytes[from])))
            }
            Op::Shr | Op::Sar => count().map(|count| field(operand(0), count, 8 - count, inst.op == Op::Sar))?,
            Op::Extract | Op::Sextract => {
                field(operand(0), in_bytes(inst.field().0)?, in_bytes(inst.field().1)?, inst.op == Op::Sextract)
            }
            _ => return None,
        })
    }
}

/// Neighbouring bytes of one value, in either order.
#[derive(Clone, Copy)]
pub struct Run {
    pub source: Value,
    /// Where they start in the source, once that is reversed if `is_reversed`.
    pub start: usize,
    pub is_reversed: bool,
}

impl Run {
    pub fn of(bytes: &[Byte]) -> Option<Run> {
        let &Byte::Of(source, first) = bytes.first()? else { return None };
        let goes = |step: isize| {
            let expected = |count: isize| Byte::Of(source, first.wrapping_add_signed(step * count));
            (0..).zip(bytes).all(|(count, &byte)| byte == expected(count))
        };
        let is_reversed = [false, true].into_iter().find(|&is_reversed| goes(if is_reversed { -1 } else { 1 }))?;
        Some(Run { source, start: if is_reversed { 7 - first } else { first }, is_reversed })
    }
}

/// Splits bytes into a count of zeros and what lies between those and an extension, and says whether that is signed.
pub fn without_padding(bytes: &[Byte; 8]) -> Option<(usize, &[Byte], bool)> {
    let start = bytes.iter().position(|&byte| byte != ZERO)?;
    let length = bytes[start..].iter().take_while(|byte| matches!(byte, Byte::Of(..))).count();
    let (middle, above) = bytes[start..].split_at(length);
    let is_signed = above.iter().any(|&byte| byte != ZERO);
    let extension = if is_signed { middle.last()?.sign() } else { ZERO };
    above.iter().all(|&byte| byte == extension).then_some((start, middle, is_signed))
}
