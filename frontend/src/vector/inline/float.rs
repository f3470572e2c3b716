//! Expands floating point in single and double precision.
//!
//! A lane that is not active must raise no flag, so it computes with ones.

use super::simd::Simd;
use super::{CHUNK, Chunk, Expanded, Site, lanewise};
use crate::vector::helper::one;
use rvrun_ir::float::Format;
use rvrun_ir::{AttrKind, FloatCond, Form, Inst, IntKind, Op, Rounding, Type, Value};

impl Simd<'_, '_> {
    pub(super) fn float_form(self) -> Form {
        if self.size == 4 { Form::VF32 } else { Form::VF64 }
    }

    fn float_type(self) -> Type {
        if self.size == 4 { Type::F32 } else { Type::F64 }
    }

    pub fn float(self, op: Op, args: &[Value]) -> Value {
        let rounding = if op.info().attr == AttrKind::Round { Rounding::Dynamic as u8 } else { 0 };
        self.builder.emit(Inst::new(op, self.float_form(), args).with_attr(rounding))
    }

    pub fn negated(self, a: Value) -> Value {
        self.float(Op::FNeg, &[a])
    }

    pub fn holds(self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.builder.emit(Inst::new(Op::FCmp, self.float_form(), &[a, b]).with_attr(cond as u8))
    }

    pub(super) fn number(self, vector: Value, lane: usize) -> Value {
        let bits = self.get(vector, lane);
        self.builder.bitcast(self.float_type(), if self.size == 4 { self.builder.extrl(bits) } else { bits })
    }

    pub(super) fn bits_of(self, number: Value) -> Value {
        let b = self.builder;
        if self.size == 4 {
            b.op(Op::Extu, Form::I64, &[b.bitcast(Type::I32, number)])
        } else {
            b.bitcast(Type::I64, number)
        }
    }
}

impl Chunk<'_, '_, '_> {
    pub fn fa(&self) -> Value {
        self.harmless(self.site.layout.vs2.size.into(), &|c| c.a())
    }

    pub fn fb(&self) -> Value {
        self.harmless(self.site.sew(), &|c| c.b())
    }

    pub fn fd(&self) -> Value {
        self.harmless(self.size, &|c| c.d())
    }

    /// An operand whose numbers have `size` bytes, converted to this chunk's.
    fn harmless(&self, size: usize, read: &dyn Fn(&Chunk) -> Value) -> Value {
        if size == self.size {
            return self.site.or_else(size, self.index, read(self), one(Format::of_bits(self.bits())));
        }
        let singles = self.narrower().harmless(size, read);
        self.float(Op::FExt, &[self.pick(CHUNK / 2, |byte| (byte + CHUNK / 2 * self.index) % CHUNK, |_| singles)])
    }

    /// `a * b + c`, with the product or the addend negated.
    pub fn fused(&self, [a, b, c]: [Value; 3], negate_product: bool, negate_addend: bool) -> Value {
        let signed = |value, negate| if negate { self.negated(value) } else { value };
        self.float(Op::Fma, &[signed(a, negate_product), b, signed(c, negate_addend)])
    }

    /// Applies `scalar` to each lane of `source` below `vl`.
    fn by_lane(&self, source: Value, scalar: impl Fn(usize) -> Value) -> Value {
        let lanes = 0..self.site.used(self.size, self.index) / self.size;
        lanes.fold(source, |result, lane| self.set(result, lane, scalar(lane)))
    }
}

/// `vd` becomes `vs1 * vs2 + vd`.
pub fn accumulate(site: &Site, negate_product: bool, negate_addend: bool) -> Expanded {
    lanewise(site, |c| c.fused([c.fb(), c.fa(), c.fd()], negate_product, negate_addend))
}

/// `vd` becomes `vs1 * vd + vs2`.
pub fn multiply_add(site: &Site, negate_product: bool, negate_addend: bool) -> Expanded {
    lanewise(site, |c| c.fused([c.fb(), c.fd(), c.fa()], negate_product, negate_addend))
}

pub fn narrow_floats(site: &Site) -> Expanded {
    let singles = site.lanes(4);
    let interleave = |low, high| singles.pick(CHUNK, |byte| byte % 8 + byte / 8 * CHUNK, |chunk| [low, high][chunk]);
    site.narrow(&|c| singles.float(Op::FNarrow, &[c.fa()]), &interleave)
}

/// Runs a conversion at the wider of its two widths.
fn convert(site: &Site, operation: impl Fn(&Chunk) -> Value) -> Expanded {
    if site.layout.vd.size < site.layout.vs2.size {
        return site.narrow(&operation, &|low, high| site.truncate(low, high));
    }
    lanewise(site, operation)
}

fn int_kind(signed: bool, size: u8) -> IntKind {
    [[IntKind::U32, IntKind::U64], [IntKind::S32, IntKind::S64]][usize::from(signed)][usize::from(size == 8)]
}

pub fn to_integers(site: &Site, signed: bool, truncate: bool) -> Expanded {
    let rounding = if truncate { Rounding::TowardZero } else { Rounding::Dynamic } as u8;
    let kind = int_kind(signed, site.layout.vd.size);
    convert(site, |c| {
        let numbers = c.fa();
        if (c.size, kind) == (4, IntKind::S32) {
            return site.b.emit(Inst::new(Op::ToInts, Form::VF32, &[numbers]).with_attr(rounding));
        }
        let inst = |lane| Inst::new(Op::ToInt, c.float_type().form(), &[c.number(numbers, lane)]);
        c.by_lane(numbers, |lane| site.b.emit(inst(lane).with_attr(rounding).with_imm(kind as i64)))
    })
}

pub fn from_integers(site: &Site, signed: bool) -> Expanded {
    let (kind, result) = (int_kind(signed, site.layout.vs2.size), site.lanes(site.layout.vd.size.into()));
    convert(site, |c| {
        let integers = site.or_else(c.size, c.index, c.first(signed), 0);
        if (c.size, kind) == (4, IntKind::S32) {
            return c.float(Op::FromInts, &[integers]);
        }
        let inst = |lane| Inst::new(Op::FromInt, result.float_type().form(), &[c.get(integers, lane)]);
        c.by_lane(integers, |lane| {
            result.bits_of(site.b.emit(inst(lane).with_attr(Rounding::Dynamic as u8).with_imm(kind as i64)))
        })
    })
}
