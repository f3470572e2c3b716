//! Expands the instructions that work on each element by itself.

use super::simd::Simd;
use super::{Expanded, Site};
use crate::vector::shape::{Part, uses_v0};
use rvrun_ir::{Cond, Op, Value};
use std::cell::OnceCell;
use std::ops::Deref;

/// The operands of one chunk of work. They are loaded when asked for, and extended to its lanes.
pub struct Chunk<'c, 's, 'a> {
    pub(super) site: &'c Site<'s, 'a>,
    simd: Simd<'s, 'a>,
    pub(super) index: usize,
    scalar: &'c Scalar,
}

/// The scalar operand, and its copies, which all chunks share.
pub(super) struct Scalar {
    value: Option<Value>,
    copies: OnceCell<Value>,
}

impl<'s, 'a> Deref for Chunk<'_, 's, 'a> {
    type Target = Simd<'s, 'a>;

    fn deref(&self) -> &Simd<'s, 'a> {
        &self.simd
    }
}

pub type Operation = fn(&Chunk) -> Value;

impl<'c, 's, 'a> Chunk<'c, 's, 'a> {
    /// The same elements, or more of them, in the chunk that has them in lanes of half the size.
    pub(super) fn narrower(&self) -> Chunk<'c, 's, 'a> {
        Chunk { simd: self.sized(self.size / 2), index: self.index / 2, ..*self }
    }

    pub fn a(&self) -> Value {
        self.first(false)
    }

    pub fn sa(&self) -> Value {
        self.first(true)
    }

    pub fn b(&self) -> Value {
        self.second(false)
    }

    pub fn sb(&self) -> Value {
        self.second(true)
    }

    /// The old destination.
    pub fn d(&self) -> Value {
        self.site.read(self.site.layout.vd, self.index)
    }

    /// All ones where `v0` carries.
    pub fn carry(&self) -> Value {
        if uses_v0(self.site.insn.bits) { self.site.spread_v0(self.size, self.index) } else { self.splat(0) }
    }

    pub(super) fn first(&self, signed: bool) -> Value {
        self.site.read_extended(self.site.layout.vs2, self.size, self.index, signed)
    }

    pub(super) fn second(&self, signed: bool) -> Value {
        let (b, bits) = (self.site.b, 8 * self.site.sew() as u32);
        let Some(scalar) = self.scalar.value else {
            return self.site.read_extended(self.site.layout.vs1, self.size, self.index, signed);
        };
        *self.scalar.copies.get_or_init(|| match signed {
            _ if bits == self.bits() => self.dup(scalar),
            true => self.dup(b.sextract(scalar, 0, bits)),
            false => self.dup(b.extract(scalar, 0, bits)),
        })
    }

    pub(super) fn scalar(&self) -> Option<Value> {
        self.scalar.value
    }

    /// The element numbers.
    pub fn indices(&self) -> Value {
        self.constant(|lane| (self.index * self.count() + lane) as u64)
    }

    /// `op` on the two operands.
    pub fn binary(&self, op: Op) -> Value {
        self.op(op, self.a(), self.b())
    }

    pub fn compare(&self, cond: Cond) -> Value {
        self.cmp(cond, self.a(), self.b())
    }

    /// Shifts `a` as far as the second operand says. `op` is `Shls`, `Shrs` or `Sars`.
    pub fn shifted(&self, op: Op, a: Value) -> Value {
        match self.scalar.value {
            Some(count) => self.shift(op, a, count),
            None if op == Op::Shls => self.op(Op::Shl, a, self.b()),
            None if op == Op::Shrs => self.op(Op::Shr, a, self.b()),
            None => self.op(Op::Sar, a, self.b()),
        }
    }

    /// A vector of what `scalar` gives for each lane below `vl`.
    pub(super) fn by_lane(&self, scalar: impl Fn(usize) -> Value) -> Value {
        let lanes = 1..self.site.used(self.size, self.index) / self.size;
        lanes.fold(self.dup(scalar(0)), |result, lane| self.set(result, lane, scalar(lane)))
    }

    /// The high halves of the products of 64-bit lanes.
    pub(super) fn high_products(&self, signed: bool) -> Value {
        let (op, first) = (if signed { Op::Mulsh } else { Op::Muluh }, self.a());
        let second = |lane| self.scalar().unwrap_or_else(|| self.get(self.b(), lane));
        self.by_lane(|lane| self.builder.binary(op, self.get(first, lane), second(lane)))
    }

    /// Whether `x` and the carry together are more than `y`.
    pub fn exceeds(&self, x: Value, y: Value) -> Value {
        self.or(self.cmp(Cond::Gtu, x, y), self.and(self.cmp(Cond::Eq, x, y), self.carry()))
    }
}

impl Site<'_, '_> {
    /// Gives `work` a function that runs `operation` on a chunk with lanes of `size` bytes.
    pub(super) fn with_chunks(
        &self,
        size: usize,
        operation: &dyn Fn(&Chunk) -> Value,
        work: impl FnOnce(&dyn Fn(usize) -> Value),
    ) {
        let scalar = Scalar { value: self.scalar(), copies: OnceCell::new() };
        work(&|index| operation(&Chunk { site: self, simd: self.lanes(size), index, scalar: &scalar }));
    }

    /// Works at twice SEW, and lets `pack` make one chunk of two.
    pub(super) fn narrow(&self, operation: &dyn Fn(&Chunk) -> Value, pack: &dyn Fn(Value, Value) -> Value) -> Expanded {
        let wide = Some(2 * self.sew()).filter(|&wide| wide <= 8)?;
        self.with_chunks(wide, operation, |chunk| {
            self.write(self.layout.vd, |index| {
                let low = chunk(2 * index);
                pack(low, if 2 * index + 1 < self.chunks(wide) { chunk(2 * index + 1) } else { low })
            });
        });
        Some(())
    }

    pub(super) fn truncate(&self, low: Value, high: Value) -> Value {
        self.lanes(self.sew()).op(Op::Pack, low, high)
    }
}

/// Works at the width of the destination, or at SEW if that is a mask.
pub fn lanewise(site: &Site, operation: impl Fn(&Chunk) -> Value) -> Expanded {
    fn expand(site: &Site, operation: &dyn Fn(&Chunk) -> Value) {
        match site.shape.vd {
            Part::Mask => site.with_chunks(site.sew(), operation, |chunk| site.write_compared(chunk)),
            _ => site.with_chunks(site.layout.vd.size.into(), operation, |chunk| site.write(site.layout.vd, chunk)),
        }
    }
    expand(site, &operation);
    Some(())
}

/// Works at twice SEW, and keeps the low half of each lane.
pub fn narrowing(site: &Site, operation: Operation) -> Expanded {
    site.narrow(&operation, &|low, high| site.truncate(low, high))
}

/// The high half of the product of `vs2` and the second operand.
pub fn high_product(site: &Site, first_signed: bool, second_signed: bool) -> Expanded {
    if site.sew() < 8 {
        let product = |c: &Chunk| c.mul(c.first(first_signed), c.second(second_signed));
        return site
            .narrow(&|c| c.shift(Op::Shrs, product(c), 4 * c.size as i64), &|low, high| site.truncate(low, high));
    }
    lanewise(site, |c| {
        let product = c.high_products(second_signed);
        // As an unsigned number, a negative one is too large by 2 to the 64th.
        if first_signed == second_signed {
            product
        } else {
            c.sub(product, c.and(c.b(), c.cmp(Cond::Lt, c.a(), c.splat(0))))
        }
    })
}
