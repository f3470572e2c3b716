//! Expands floating point.
//!
//! A lane that is not active must raise no flag, so it computes with zeros, and divides by one.

use super::lanewise::Operation;
use super::simd::Simd;
use super::{CHUNK, Chunk, Expanded, Site, lanewise};
use crate::vector::helper::{Arithmetic, Source, one};
use crate::vector::shape::Numbers;
use rvrun_ir::float::{Format, Unit};
use rvrun_ir::{AttrKind, Cond, FloatCond, FloatState, Form, Inst, IntKind, Op, Rounding, Type, Value};
use smallvec::SmallVec;

impl Simd<'_, '_> {
    pub(super) fn float_form(self) -> Form {
        [Form::VF16, Form::VF32, Form::VF64][self.size / 4]
    }

    pub(super) fn format(self) -> Format {
        Format::of_bits(self.bits())
    }

    pub(super) fn float_type(self) -> Type {
        if self.size == 4 { Type::F32 } else { Type::F64 }
    }

    pub fn float(self, op: Op, args: &[Value]) -> Value {
        let rounding = if op.info().attr == AttrKind::Round { Rounding::Dynamic as u8 } else { 0 };
        self.builder.emit(Inst::new(op, self.float_form(), args).with_attr(rounding))
    }

    pub fn holds(self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.builder.emit(Inst::new(Op::FCmp, self.float_form(), &[a, b]).with_attr(cond as u8))
    }

    /// A lane as a scalar. The IR has a half as its bits.
    pub(super) fn number(self, vector: Value, lane: usize) -> Value {
        let (b, bits) = (self.builder, self.get(vector, lane));
        match self.size {
            2 => bits,
            4 => b.bitcast(Type::F32, b.extrl(bits)),
            _ => b.bitcast(Type::F64, bits),
        }
    }

    pub(super) fn bits_of(self, number: Value) -> Value {
        let b = self.builder;
        match self.size {
            2 => number,
            4 => b.op(Op::Extu, Form::I64, &[b.bitcast(Type::I32, number)]),
            _ => b.bitcast(Type::I64, number),
        }
    }
}

impl Site<'_, '_> {
    /// Fails in the rounding mode that the host lacks.
    pub(super) fn need_host_mode(&self) -> Expanded {
        (self.b.target.mode.rounding == Some(Rounding::Dynamic)).then_some(())
    }

    /// Bails out if `operation` gives a lane that is above `limit` as an unsigned integer.
    pub(super) fn bail_out_above(&self, size: usize, operation: &dyn Fn(&Chunk) -> Value, limit: u64) {
        let simd = self.lanes(size);
        self.with_chunks(size, operation, |chunk| {
            let largest = (1..self.chunks(size)).fold(chunk(0), |all, next| simd.op(Op::Umax, all, chunk(next)));
            let is_above = simd.cmp(Cond::Gtu, largest, simd.splat(limit));
            self.bail_out_if(Cond::Ne, self.b.op(Op::SignBits, Form::V8, &[is_above]), 0);
        });
    }
}

impl Chunk<'_, '_, '_> {
    pub fn fa(&self) -> Value {
        self.harmless(Source::A, false)
    }

    pub fn fb(&self) -> Value {
        self.harmless(Source::B, false)
    }

    /// An operand, converted to this chunk's numbers.
    fn harmless(&self, source: Source, is_divisor: bool) -> Value {
        let (size, read): (_, Operation) = match source {
            Source::A => (self.site.layout.vs2.size.into(), |c| c.a()),
            Source::B => (self.site.sew(), |c| c.b()),
            Source::D => (self.size, |c| c.d()),
        };
        if size == self.size {
            return self.site.or_else(size, self.index, read(self), if is_divisor { one(self.format()) } else { 0 });
        }
        let narrow = self.narrower().harmless(source, is_divisor);
        if self.site.shape.numbers == Numbers::Brain {
            return self.shift(Op::Shls, self.extend(narrow, false, self.index % 2 == 1), 16);
        }
        self.float(Op::FExt, &[self.pick(CHUNK / 2, |byte| (byte + CHUNK / 2 * self.index) % CHUNK, |_| narrow)])
    }

    /// Integers in the order of the halves of `source`, with one zero.
    fn ranks(&self, source: Source) -> Value {
        let halves = self.harmless(source, false);
        let (magnitude, sign) = (self.andc(halves, self.signs()), self.shift(Op::Sars, halves, 15));
        self.sub(self.xor(magnitude, sign), sign)
    }

    /// The magnitudes of the larger operands, which are above infinity's where there is a NaN.
    fn largest(&self) -> Value {
        self.op(Op::Smax, self.andc(self.fa(), self.signs()), self.andc(self.fb(), self.signs()))
    }
}

/// As `lanewise`, for an operation that needs the host's floating point.
pub fn computing(site: &Site, operation: impl Fn(&Chunk) -> Value) -> Expanded {
    site.need_host_mode()?;
    lanewise(site, operation)
}

/// Compares two operands, and inverts the result if `is_inverted`.
pub fn comparison(site: &Site, cond: FloatCond, [left, right]: [Source; 2], is_inverted: bool) -> Expanded {
    let finish = |c: &Chunk, holds| if is_inverted { c.not(holds) } else { holds };
    if site.sew() > 2 {
        return lanewise(site, |c| finish(c, c.holds(cond, c.harmless(left, false), c.harmless(right, false))));
    }
    site.bail_out_above(2, &|c| c.largest(), Format::Half.infinity());
    let cond = match cond {
        FloatCond::Eq => Cond::Eq,
        FloatCond::Lt | FloatCond::QuietLt => Cond::Lt,
        FloatCond::Le | FloatCond::QuietLe => Cond::Le,
    };
    lanewise(site, |c| finish(c, c.cmp(cond, c.ranks(left), c.ranks(right))))
}

pub fn arithmetic(site: &Site, Arithmetic { op, sources, negated }: Arithmetic) -> Expanded {
    computing(site, |c| {
        let operand = |index: usize| match c.harmless(sources[index], (op, index) == (Op::FDiv, 1)) {
            number if negated[index] && c.size == 2 => c.xor(number, c.signs()),
            number if negated[index] => c.float(Op::FNeg, &[number]),
            number => number,
        };
        c.float(op, &(0..sources.len()).map(operand).collect::<SmallVec<[_; 3]>>())
    })
}

/// Rounds the numbers that `wide` gives at twice SEW.
fn round_to_narrow(site: &Site, wide: impl Fn(&Chunk) -> Value) -> Expanded {
    let narrow = site.lanes(site.sew());
    let join = |low, high| narrow.pick(CHUNK, |byte| byte % 8 + byte / 8 * CHUNK, |chunk| [low, high][chunk]);
    site.narrow(&|c| narrow.float(Op::FNarrow, &[wide(c)]), &join)
}

pub fn narrow_floats(site: &Site) -> Expanded {
    site.need_host_mode()?;
    round_to_narrow(site, |c| c.fa())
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

/// Converts through 32 bits, and leaves to the helper the numbers that may not fit 16.
fn to_short_integers(site: &Site, signed: bool, rounding: u8) -> Expanded {
    let source = site.lanes(site.layout.vs2.size.into());
    let (most, ignored) = if signed { (0x7fff, source.format().sign_bit()) } else { (0xffff, 0) };
    let mut state = FloatState::default();
    let limit = Unit::new(source.format(), Rounding::TowardZero, &mut state).round_from_int(IntKind::S32, most);
    let magnitudes = |c: &Chunk| c.andc(c.fa(), c.splat(ignored));
    site.bail_out_above(source.size, &magnitudes, limit);
    let convert = |c: &Chunk| site.b.emit(Inst::new(Op::ToInts, Form::VF32, &[c.fa()]).with_attr(rounding));
    site.narrow(&convert, &|low, high| site.truncate(low, high))
}

pub fn to_integers(site: &Site, signed: bool, truncate: bool) -> Expanded {
    let rounding = if truncate { Rounding::TowardZero } else { site.b.target.mode.rounding? };
    (site.sew() > 1).then(|| to_integers_in(site, signed, rounding))?
}

pub fn to_integers_in(site: &Site, signed: bool, rounding: Rounding) -> Expanded {
    let rounding = rounding as u8;
    if site.layout.vd.size == 2 {
        return to_short_integers(site, signed, rounding);
    }
    let kind = int_kind(signed, site.layout.vd.size);
    convert(site, |c| {
        let numbers = c.fa();
        if (c.size, kind) == (4, IntKind::S32) {
            return site.b.emit(Inst::new(Op::ToInts, Form::VF32, &[numbers]).with_attr(rounding));
        }
        let inst = |lane| Inst::new(Op::ToInt, c.float_type().form(), &[c.number(numbers, lane)]);
        c.by_lane(|lane| site.b.emit(inst(lane).with_attr(rounding).with_imm(kind as i64)))
    })
}

pub fn from_integers(site: &Site, signed: bool) -> Expanded {
    let (size, result) = (site.layout.vs2.size, site.lanes(site.layout.vd.size.into()));
    let rounding = site.b.target.mode.rounding?;
    // Narrow integers are not negative once they are extended by zeros.
    let kind = int_kind(signed || size < 4, size);
    if result.size == 2 {
        site.need_host_mode()?;
        // What a single cannot hold overflows a half anyway.
        let singles = |c: &Chunk| c.float(Op::FromInts, &[site.or_else(c.size, c.index, c.first(signed), 0)]);
        return (site.sew() == 2 && kind == IntKind::S32).then(|| round_to_narrow(site, singles))?;
    }
    convert(site, |c| {
        let integers = site.or_else(c.size, c.index, c.first(signed), 0);
        if (c.size, kind, rounding) == (4, IntKind::S32, Rounding::Dynamic) {
            return c.float(Op::FromInts, &[integers]);
        }
        let inst = |lane| Inst::new(Op::FromInt, result.float_type().form(), &[c.get(integers, lane)]);
        c.by_lane(|lane| result.bits_of(site.b.emit(inst(lane).with_attr(rounding as u8).with_imm(kind as i64))))
    })
}
