//! Expands `vfrec7` and `vfrsqrt7` for normal numbers with normal results, which raise no flag.

use super::simd::Simd;
use super::{CHUNK, Chunk, Expanded, Site, lanewise};
use crate::vector::helper::estimate::ESTIMATES;
use crate::vector::helper::one;
use rvrun_ir::{Op, Value};

impl Simd<'_, '_> {
    /// The fraction that `table` has for the seven bits of `a` from `position` up.
    fn estimate(self, table: &[u8; 128], a: Value, position: u32) -> Value {
        let bytes = self.sized(1);
        let indices = self.and(self.shift(Op::Shrs, a, i64::from(position)), self.splat(127));
        let part = |first: usize| {
            let entries = bytes.constant(|byte| table[first + byte].into());
            bytes.shuffle(entries, bytes.splat(0), bytes.sub(indices, bytes.splat(first as u64)))
        };
        let found = (CHUNK..table.len()).step_by(CHUNK).fold(part(0), |found, first| self.or(found, part(first)));
        self.shift(Op::Shls, self.and(found, self.splat(127)), i64::from(self.format().fraction_bits() - 7))
    }
}

impl Site<'_, '_> {
    /// Bails out unless `bits` gives, for each active element, at least the least normal number and less than `limit`.
    fn expect_normal(&self, bits: impl Fn(&Chunk) -> Value, limit: u64) {
        let least = self.lanes(self.sew()).format().smallest_normal();
        let above = |c: &Chunk| self.or_else(c.size, c.index, c.sub(bits(c), c.splat(least)), 0);
        self.bail_out_above(self.sew(), &above, limit - least - 1);
    }
}

pub fn reciprocal(site: &Site) -> Expanded {
    let format = site.lanes(site.sew()).format();
    let limit = 2 * one(format) - format.smallest_normal();
    site.expect_normal(|c| c.andc(c.a(), c.signs()), limit);
    lanewise(site, |c| {
        // The sign is its own negation.
        let exponent = c.sub(c.splat(limit), c.and(c.a(), c.splat(format.sign_bit() | format.infinity())));
        c.or(exponent, c.estimate(&ESTIMATES[0], c.a(), format.fraction_bits() - 7))
    })
}

pub fn reciprocal_root(site: &Site) -> Expanded {
    let format = site.lanes(site.sew()).format();
    site.expect_normal(|c| c.a(), format.infinity());
    lanewise(site, |c| {
        let doubled = c.sub(c.splat(3 * one(format) - 1), c.a());
        let exponent = c.and(c.shift(Op::Shrs, doubled, 1), c.splat(format.infinity()));
        c.or(exponent, c.estimate(&ESTIMATES[1], c.a(), format.fraction_bits() - 6))
    })
}
