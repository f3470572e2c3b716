//! Expands integer division, which the host has only for scalars.

use super::simd::Simd;
use super::{Expanded, Site, lanewise};
use rvrun_ir::{Cond, Op, Value};

/// Long division takes seven ops for each bit, which pays only for bytes.
const MAX_LONG_CHUNKS: usize = 8;
/// With more elements, the host's divider sets the pace. The helper also skips the inactive ones.
const MAX_SCALARS: usize = 4;
const MAX_MASKED_SCALARS: usize = 2;

/// `op` is a scalar division or remainder.
pub fn division(site: &Site, op: Op) -> Expanded {
    let (b, simd, signed) = (site.b, site.lanes(site.sew()), matches!(op, Op::Div | Op::Rem));
    let pays = simd.size < 8 || !site.masked || site.vl <= MAX_SCALARS;
    if let Some(scalar) = site.scalar().filter(|_| pays) {
        let element = simd.extended(scalar, signed);
        let magnitude = if signed { b.binary(Op::Smax, element, b.unary(Op::Neg, element)) } else { element };
        let reciprocal = b.binary(Op::Divu, b.int(-1), magnitude);
        let divisor = Divisor::new(simd, simd.dup(scalar), signed);
        // Below 64 bits, the reciprocal multiplies in lanes of twice the width.
        let factor = match simd.size {
            8 => reciprocal,
            size => simd.sized(2 * size).dup(b.shr(reciprocal, i64::from(64 - simd.bits()))),
        };
        lanewise(site, |c| divisor.divide(op, c.a(), |a| simd.by_reciprocal(a, divisor.magnitude, factor)))
    } else if simd.size == 1 && site.chunks(simd.size) <= MAX_LONG_CHUNKS {
        lanewise(site, |c| {
            let divisor = Divisor::new(simd, c.b(), signed);
            divisor.divide(op, c.a(), |a| simd.by_steps(a, divisor.magnitude))
        })
    } else {
        (site.vl <= if site.masked { MAX_MASKED_SCALARS } else { MAX_SCALARS }).then_some(())?;
        lanewise(site, |c| {
            let (first, second) = (c.a(), c.b());
            let element = |vector, lane| simd.extended(c.get(vector, lane), signed);
            c.by_lane(|lane| b.binary(op, element(first, lane), element(second, lane)))
        })
    }
}

struct Divisor<'s, 'a> {
    simd: Simd<'s, 'a>,
    lanes: Value,
    magnitude: Value,
    /// All ones in the negative lanes, if the division is signed.
    sign: Option<Value>,
    is_zero: Value,
}

impl<'s, 'a> Divisor<'s, 'a> {
    fn new(simd: Simd<'s, 'a>, lanes: Value, signed: bool) -> Divisor<'s, 'a> {
        let sign = signed.then(|| simd.cmp(Cond::Lt, lanes, simd.splat(0)));
        let is_zero = simd.cmp(Cond::Eq, lanes, simd.splat(0));
        Divisor { simd, lanes, magnitude: simd.negated_if(sign, lanes), sign, is_zero }
    }

    /// `unsigned` divides magnitudes, and may give anything for a divisor of zero.
    fn divide(&self, op: Op, a: Value, unsigned: impl Fn(Value) -> Value) -> Value {
        let simd = self.simd;
        let sign = self.sign.map(|_| simd.cmp(Cond::Lt, a, simd.splat(0)));
        let signs_differ = sign.zip(self.sign).map(|(first, second)| simd.xor(first, second));
        let quotient = simd.negated_if(signs_differ, unsigned(simd.negated_if(sign, a)));
        match op {
            Op::Div | Op::Divu => simd.or(quotient, self.is_zero),
            _ => simd.sub(a, simd.mul(quotient, self.lanes)),
        }
    }
}

impl Simd<'_, '_> {
    fn extended(self, element: Value, signed: bool) -> Value {
        match signed {
            _ if self.size == 8 => element,
            true => self.builder.sextract(element, 0, self.bits()),
            false => self.builder.extract(element, 0, self.bits()),
        }
    }

    fn negated_if(self, mask: Option<Value>, a: Value) -> Value {
        mask.map_or(a, |mask| self.sub(self.xor(a, mask), mask))
    }

    /// The reciprocal is rounded down, so the high half of the product may be one short.
    fn by_reciprocal(self, a: Value, divisor: Value, reciprocal: Value) -> Value {
        let estimate = if self.size == 8 {
            let high = |lane| self.builder.binary(Op::Muluh, self.get(a, lane), reciprocal);
            self.set(self.dup(high(0)), 1, high(1))
        } else {
            let (wide, half) = (self.sized(2 * self.size), i64::from(self.bits()));
            let low = wide.splat((1 << half) - 1);
            let [even, odd] = [wide.and(a, low), wide.shift(Op::Shrs, a, half)].map(|a| wide.mul(a, reciprocal));
            wide.or(wide.shift(Op::Shrs, even, half), wide.andc(odd, low))
        };
        self.sub(estimate, self.cmp(Cond::Geu, self.sub(a, self.mul(estimate, divisor)), divisor))
    }

    /// Long division. The dividend's bits leave `digits` at the top as the quotient's enter at the bottom.
    fn by_steps(self, a: Value, divisor: Value) -> Value {
        let step = |(rest, digits), _| {
            let rest = self.sub(self.add(rest, rest), self.cmp(Cond::Lt, digits, self.splat(0)));
            let reduced = self.sub(rest, divisor);
            let rest = self.op(Op::Umin, rest, reduced);
            (rest, self.sub(self.add(digits, digits), self.cmp(Cond::Eq, rest, reduced)))
        };
        (0..self.bits()).fold((self.splat(0), a), step).1
    }
}
