//! Floating point on one element: by the host where that is exact, and in software otherwise.
//!
//! The host's results and flags are RISC-V's unless the result is a NaN. Then the operation is done
//! again in software, which raises at least the flags that the host did. Half precision is computed
//! in single, which has so many more bits that rounding twice does no harm.

use super::host::{Host, Register};
use super::run::ones;
use rvrun_ir::float::{Format, Unit, flags};
use rvrun_ir::{FloatCond, FloatState, Header, IntKind, Rounding};
use std::cell::Cell;

/// Numbers travel as their bits, and each operation is told their width.
pub struct Fpu {
    host: Option<Host>,
    pub rounding: Rounding,
    raised: Cell<u8>,
}

/// The host's result, if there is one and it is no NaN.
#[inline(always)]
fn number(result: Option<Register>, bits: u32) -> Option<u64> {
    result.map(Register::bits).filter(|&result| !Format::of_bits(bits).is_nan(result))
}

impl Fpu {
    #[inline(always)]
    pub fn new(header: &Header) -> Fpu {
        Fpu { host: Host::of(header), ..Fpu::without_host(header) }
    }

    #[inline(always)]
    pub fn without_host(header: &Header) -> Fpu {
        let rounding = Rounding::from_byte(header.float.mode.min(Rounding::NearestAway as u8));
        Fpu { host: None, rounding, raised: Cell::new(0) }
    }

    /// The flags that software has raised. The host keeps its own.
    #[inline]
    pub fn raised(&self) -> u8 {
        self.raised.get()
    }

    #[inline]
    pub fn raise(&self, flags: u8) {
        self.raised.set(self.raised.get() | flags);
    }

    #[cold]
    #[inline(never)]
    pub fn soft(&self, bits: u32, rounding: Rounding, operation: &dyn Fn(&mut Unit) -> u64) -> u64 {
        let mut state = FloatState::default();
        let result = operation(&mut Unit::new(Format::of_bits(bits), rounding, &mut state));
        self.raise(state.flags);
        result
    }

    #[inline(always)]
    pub fn add(&self, bits: u32, a: u64, b: u64) -> u64 {
        let (x, y) = (Register::new(a), Register::new(b));
        let fast = self.host.map(|host| match bits {
            16 => host.single_to_half(host.add32(host.half_to_single(x), host.half_to_single(y))),
            32 => host.add32(x, y),
            _ => host.add64(x, y),
        });
        number(fast, bits).unwrap_or_else(|| self.soft(bits, self.rounding, &move |unit| unit.add(a, b)))
    }

    #[inline(always)]
    pub fn compare(&self, bits: u32, cond: FloatCond, a: u64, b: u64) -> bool {
        let format = Format::of_bits(bits);
        if format.is_nan(a) || format.is_nan(b) {
            return self.soft(bits, self.rounding, &move |unit| unit.compare(cond, a, b).into()) != 0;
        }
        let are_zeros = (a | b) & !format.sign_bit() == 0;
        match cond {
            FloatCond::Eq => (a == b) | are_zeros,
            FloatCond::Lt | FloatCond::QuietLt => (format.rank(a) < format.rank(b)) & !are_zeros,
            FloatCond::Le | FloatCond::QuietLe => (format.rank(a) <= format.rank(b)) | are_zeros,
        }
    }

    #[inline(always)]
    pub fn extreme(&self, bits: u32, smaller: bool, a: u64, b: u64) -> u64 {
        let format = Format::of_bits(bits);
        if format.is_nan(a) || format.is_nan(b) {
            return self.soft(bits, self.rounding, &move |unit| if smaller { unit.min(a, b) } else { unit.max(a, b) });
        }
        if (format.rank(a) < format.rank(b)) == smaller { a } else { b }
    }

    /// Converts to the next wider or narrower format.
    #[inline(always)]
    pub fn convert(&self, from: u32, to: u32, a: u64) -> u64 {
        let fast = self.host.map(|host| match (from, to) {
            (16, _) => host.half_to_single(Register::new(a)),
            (_, 16) => host.single_to_half(Register::new(a)),
            (32, _) => host.single_to_double(Register::new(a)),
            _ => host.double_to_single(Register::new(a)),
        });
        number(fast, to)
            .unwrap_or_else(|| self.soft(to, self.rounding, &move |unit| unit.convert(Format::of_bits(from), a)))
    }

    /// Narrows to half the width, rounding to odd.
    #[inline(always)]
    pub fn narrow_to_odd(&self, from: u32, a: u64) -> u64 {
        let (wide, narrow) = (Format::of_bits(from), Format::of_bits(from / 2));
        let dropped = wide.fraction_bits() - narrow.fraction_bits();
        let rebias = (one(wide) >> dropped) - one(narrow);
        let magnitude = ((a & !wide.sign_bit()) >> dropped).wrapping_sub(rebias);
        if !(1 << narrow.fraction_bits()..narrow.infinity()).contains(&magnitude) {
            return self.soft(from / 2, Rounding::Odd, &move |unit| unit.convert(wide, a));
        }
        let inexact = a & ones(dropped as usize) != 0;
        self.raise(if inexact { flags::INEXACT } else { 0 });
        (a & wide.sign_bit()) >> (from / 2) | magnitude | u64::from(inexact)
    }

    /// Narrows a single to bfloat16, which is its upper half.
    #[inline(always)]
    pub fn narrow_to_brain(&self, a: u64) -> u64 {
        let mut state = FloatState::default();
        let result = Unit::new(Format::Single, self.rounding, &mut state).round_to_bfloat16(a);
        self.raise(state.flags);
        result
    }

    /// Rounds a number of `from` bits to an integer of `to` bits, saturating.
    #[inline(always)]
    pub fn round_to_int(&self, from: u32, to: u32, signed: bool, truncate: bool, a: u64) -> u64 {
        let format = Format::of_bits(from);
        let most = ones(to as usize - usize::from(signed));
        // Below this, no way of rounding leaves the range. Unsigned, the sign bit counts as magnitude.
        let exponent = u64::from(to - 1 - u32::from(signed || to == 64));
        let safe = (one(format) + (exponent << format.fraction_bits())).min(format.infinity());
        match self.host {
            Some(host) if (if signed { a & !format.sign_bit() } else { a }) < safe => {
                let double = match from {
                    16 => host.single_to_double(host.half_to_single(Register::new(a))),
                    32 => host.single_to_double(Register::new(a)),
                    _ => Register::new(a),
                };
                (if truncate { host.truncate(double) } else { host.round(double) }) as u64
            }
            _ => self.soft_to_int(format, most, signed, if truncate { Rounding::TowardZero } else { self.rounding }, a),
        }
    }

    #[inline(never)]
    fn soft_to_int(&self, format: Format, most: u64, signed: bool, rounding: Rounding, a: u64) -> u64 {
        let mut state = FloatState::default();
        let kind = if signed { IntKind::S64 } else { IntKind::U64 };
        let wide = Unit::new(format, rounding, &mut state).round_to_int(kind, a);
        let clamped = if signed { (wide as i64).clamp(!most as i64, most as i64) as u64 } else { wide.min(most) };
        self.raise(if clamped == wide { state.flags } else { flags::INVALID });
        clamped
    }

    /// The number of `bits` bits nearest to an integer, whose sign is extended if it has one.
    #[inline(always)]
    pub fn round_from_int(&self, bits: u32, signed: bool, a: u64) -> u64 {
        let kind = if signed { IntKind::S64 } else { IntKind::U64 };
        let Some(host) = self.host else {
            return self.soft(bits, self.rounding, &move |unit| unit.round_from_int(kind, a));
        };
        // The host takes only signed integers. Halving keeps the lowest bit, which rounding may need.
        let (is_huge, half) = (!signed && a >> 63 != 0, (a >> 1 | a & 1) as i64);
        match (bits, is_huge) {
            (16, _) => host.single_to_half(host.single_of(a as i64)),
            (32, false) => host.single_of(a as i64),
            (32, true) => host.add32(host.single_of(half), host.single_of(half)),
            (_, false) => host.double_of(a as i64),
            (_, true) => host.add64(host.double_of(half), host.double_of(half)),
        }
        .bits()
    }
}

/// The bits of 1.0.
#[inline]
pub const fn one(format: Format) -> u64 {
    format.infinity() >> 1 & format.infinity()
}
