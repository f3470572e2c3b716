//! The seven-bit estimates of a reciprocal and of a reciprocal square root.

use super::Lane;
use super::fpu::{Fpu, one};
use super::run::ones;
use rvrun_ir::Rounding;
use rvrun_ir::float::{Format, flags};

/// The specification's two tables. An entry is the exact result for the middle of its interval, rounded.
pub static ESTIMATES: [[u8; 128]; 2] = {
    let mut tables = [[0; 128]; 2];
    let mut index = 0;
    while index < 128 {
        let doubled_reciprocal = (1_usize << 17) / (257 + 2 * index);
        // The index starts with the exponent's lowest bit, and the bias is odd.
        let doubled_root = ((1_usize << (24 + index / 64)) / (129 + 2 * (index % 64))).isqrt();
        tables[0][index] = (doubled_reciprocal.div_ceil(2) - 128) as u8;
        tables[1][index] = (doubled_root.div_ceil(2) - 128) as u8;
        index += 1;
    }
    tables
};

/// A number that is finite and not zero. A subnormal one has an exponent of zero or less.
struct Normalized {
    exponent: i64,
    fraction: u64,
    bias: i64,
}

/// Takes `a` apart, or gives the result that both estimates have for a zero, an infinity or a NaN.
#[inline(always)]
fn normalize(fpu: &Fpu, format: Format, a: u64) -> Result<Normalized, u64> {
    let (sign, magnitude, width) = (a & format.sign_bit(), a & !format.sign_bit(), format.fraction_bits());
    if format.is_nan(a) {
        fpu.raise(if format.is_signaling(a) { flags::INVALID } else { 0 });
        return Err(format.canonical_nan());
    } else if magnitude == 0 {
        fpu.raise(flags::DIVIDE_BY_ZERO);
        return Err(sign | format.infinity());
    } else if magnitude == format.infinity() {
        return Err(sign);
    }
    let shift = width.saturating_sub(magnitude.ilog2());
    Ok(Normalized {
        exponent: (magnitude << shift >> width) as i64 - i64::from(shift),
        fraction: magnitude << shift & ones(width as usize),
        bias: (one(format) >> width) as i64,
    })
}

#[inline(always)]
pub fn reciprocal(fpu: &Fpu, lane: Lane) -> u64 {
    let format = Format::of_bits(lane.bits);
    let (sign, width) = (lane.a & format.sign_bit(), format.fraction_bits());
    let Normalized { exponent, fraction, bias } = match normalize(fpu, format, lane.a) {
        Ok(number) => number,
        Err(result) => return result,
    };
    if exponent < -1 {
        fpu.raise(flags::OVERFLOW | flags::INEXACT);
        let inward = if sign == 0 { Rounding::Down } else { Rounding::Up };
        return sign | (format.infinity() - u64::from([inward, Rounding::TowardZero].contains(&fpu.rounding)));
    }
    let estimate = u64::from(ESTIMATES[0][(fraction >> (width - 7)) as usize]) << (width - 7);
    match 2 * bias - 1 - exponent {
        subnormal @ ..=0 => sign | (1 << width | estimate) >> (1 - subnormal),
        normal => sign | (normal as u64) << width | estimate,
    }
}

#[inline(always)]
pub fn reciprocal_root(fpu: &Fpu, lane: Lane) -> u64 {
    let format = Format::of_bits(lane.bits);
    if lane.a > format.sign_bit() && !format.is_nan(lane.a) {
        fpu.raise(flags::INVALID);
        return format.canonical_nan();
    }
    let width = format.fraction_bits();
    normalize(fpu, format, lane.a).map_or_else(std::convert::identity, |Normalized { exponent, fraction, bias }| {
        let index = (exponent as usize & 1) << 6 | (fraction >> (width - 6)) as usize;
        ((3 * bias - 1 - exponent) as u64 / 2) << width | u64::from(ESTIMATES[1][index]) << (width - 7)
    })
}
