//! Expands fixed-point arithmetic, for the rounding mode that the profile has seen.

use super::{Chunk, Expanded, Site, lanewise};
use crate::cpu::offsets;
use rvrun_ir::{Cond, Op, Type, Value};

#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    NearestUp,
    NearestEven,
    Down,
    Odd,
}

impl Site<'_, '_> {
    /// It may bail out, so it comes before anything is changed.
    fn rounding(&self) -> Rounding {
        let checked = self.b.vector_facts.borrow().vxrm;
        let vxrm = checked.unwrap_or_else(|| {
            let guess = self.b.observed.get().vxrm;
            self.bail_out_if(Cond::Ne, self.b.ld(Type::I64, offsets::VXRM), i64::from(guess));
            self.b.vector_facts.borrow_mut().vxrm = Some(guess);
            guess
        });
        [Rounding::NearestUp, Rounding::NearestEven, Rounding::Down, Rounding::Odd][usize::from(vxrm & 3)]
    }
}

fn right_shift(signed: bool) -> Op {
    if signed { Op::Sars } else { Op::Shrs }
}

impl Chunk<'_, '_, '_> {
    /// Sets `vxsat` if an active lane of `evidence` is not zero.
    fn note_saturation(&self, evidence: Value) {
        let evidence = self.site.or_else(self.size, self.index, evidence, 0);
        self.site.b.st(self.or(self.site.b.ld(Type::Vec, offsets::VXSAT), evidence), offsets::VXSAT);
    }

    /// Shifts `a` right by what `shift` shifts by, and rounds.
    fn rounded(&self, a: Value, signed: bool, rounding: Rounding, shift: impl Fn(Op, Value) -> Value) -> Value {
        let (kept, one) = (shift(right_shift(signed), a), self.splat(1));
        let loses_bits = |a| self.cmp(Cond::Ne, a, shift(Op::Shls, shift(Op::Shrs, a)));
        // Doubling brings the highest lost bit to where the lowest kept one was.
        let half = || self.and(shift(Op::Shrs, self.add(a, a)), one);
        match rounding {
            _ if kept == a => a,
            Rounding::NearestUp => self.add(kept, half()),
            Rounding::NearestEven => self.add(kept, self.and(half(), self.or(loses_bits(self.add(a, a)), kept))),
            Rounding::Down => kept,
            Rounding::Odd => self.or(kept, self.and(loses_bits(a), one)),
        }
    }

    /// The rounded product of 64-bit fractions. Its lowest bit and all that is lost are in the low half.
    fn long_fractions(&self, rounding: Rounding) -> Value {
        let high = self.high_products(true);
        let low = self.rounded(self.binary(Op::Mul), false, rounding, |op, a| self.shift(op, a, 63));
        self.add(self.add(high, high), low)
    }

    /// `vs2` shifted right by the second operand, and rounded.
    fn scaled(&self, signed: bool, rounding: Rounding) -> Value {
        let a = self.first(signed);
        match self.scalar().and_then(|count| self.known(count)).map(|count| count as u32 % self.bits()) {
            Some(count @ 1..) if rounding == Rounding::NearestUp => {
                let doubled = self.shift(right_shift(signed), a, i64::from(count - 1));
                self.sub(doubled, self.shift(right_shift(signed), doubled, 1))
            }
            _ => self.rounded(a, signed, rounding, |op, a| self.shifted(op, a)),
        }
    }
}

/// `op` is `Add` or `Sub`.
pub fn saturating(site: &Site, signed: bool, op: Op) -> Expanded {
    lanewise(site, |c| {
        let (a, b) = (c.a(), c.b());
        let wrapped = c.op(op, a, b);
        let result = match (c.size <= 2, signed, op) {
            (true, true, Op::Add) => c.op(Op::SsAdd, a, b),
            (true, true, _) => c.op(Op::SsSub, a, b),
            (true, false, Op::Add) => c.op(Op::UsAdd, a, b),
            (true, false, _) => c.op(Op::UsSub, a, b),
            (false, false, Op::Add) => c.add(a, c.op(Op::Umin, b, c.not(a))),
            (false, false, _) => c.sub(a, c.op(Op::Umin, b, a)),
            (false, true, _) => {
                let (changed, differ) = (c.xor(a, wrapped), c.xor(a, b));
                let overflow = if op == Op::Add { c.andc(changed, differ) } else { c.and(changed, differ) };
                let is_negative = |a| c.cmp(Cond::Lt, a, c.splat(0));
                c.select(is_negative(overflow), c.xor(is_negative(wrapped), c.signs()), wrapped)
            }
        };
        c.note_saturation(c.xor(result, wrapped));
        result
    })
}

/// `op` is `Add` or `Sub`.
pub fn averaging(site: &Site, signed: bool, op: Op) -> Expanded {
    let rounding = site.rounding();
    lanewise(site, |c| {
        let (a, b) = (c.a(), c.b());
        if (signed, op, rounding) == (false, Op::Add, Rounding::NearestUp) && c.size <= 2 {
            return c.op(Op::Avg, a, b);
        }
        // A sum is its bits without carries, plus twice the carries. So is a difference, with borrows.
        let (bits, carries) = (c.xor(a, b), if op == Op::Add { c.and(a, b) } else { c.andc(b, a) });
        let (floor, lost) = (c.op(op, c.shift(right_shift(signed), bits, 1), carries), c.and(bits, c.splat(1)));
        match rounding {
            Rounding::NearestUp => c.add(floor, lost),
            Rounding::NearestEven => c.add(floor, c.and(lost, floor)),
            Rounding::Down => floor,
            Rounding::Odd => c.or(floor, lost),
        }
    })
}

pub fn scaling(site: &Site, signed: bool) -> Expanded {
    let rounding = site.rounding();
    lanewise(site, |c| c.scaled(signed, rounding))
}

pub fn clipping(site: &Site, signed: bool) -> Expanded {
    let rounding = site.rounding();
    clip(site, signed, &|c| c.scaled(signed, rounding))
}

pub fn fractional_product(site: &Site) -> Expanded {
    let rounding = site.rounding();
    if site.sew() == 8 || site.sew() == 2 && rounding == Rounding::NearestUp {
        return lanewise(site, |c| {
            // Only the square of the least number gives the least number, which is the wrong one.
            let product = if c.size == 8 { c.long_fractions(rounding) } else { c.op(Op::MulRound, c.a(), c.b()) };
            let overflow = c.cmp(Cond::Eq, product, c.signs());
            c.note_saturation(overflow);
            c.xor(product, overflow)
        });
    }
    clip(site, true, &|c| {
        c.rounded(c.mul(c.sa(), c.sb()), true, rounding, |op, a| c.shift(op, a, 4 * c.size as i64 - 1))
    })
}

/// Saturates the lanes of twice SEW that `wide` gives.
fn clip(site: &Site, signed: bool, wide: &dyn Fn(&Chunk) -> Value) -> Expanded {
    let (narrow, most) = (site.lanes(site.sew()), u64::MAX >> (64 - 8 * site.sew()));
    let has_pack = site.sew() <= 2;
    let clamp = |c: &Chunk| {
        let value = wide(c);
        let from_least = if signed { c.add(value, c.splat(most / 2 + 1)) } else { value };
        c.note_saturation(c.and(from_least, c.splat(!most)));
        match signed {
            true if has_pack => value,
            true => c.op(Op::Smax, c.op(Op::Smin, value, c.splat(most / 2)), c.splat(!(most / 2))),
            false => c.op(Op::Umin, value, c.splat(most)),
        }
    };
    let pack = if !has_pack { Op::Pack } else { [Op::PackU, Op::PackS][usize::from(signed)] };
    site.narrow(&clamp, &|low, high| narrow.op(pack, low, high))
}
