//! IEEE 754 arithmetic in software, on Berkeley SoftFloat. Numbers travel as their bits.
//!
//! Every NaN result is the canonical one, conversions to integers saturate with a NaN counting as
//! the largest number, and tininess is detected after rounding.

use crate::{FloatCond, FloatState, IntKind, Op, Rounding};
use softfloat_sys as soft;

/// The exception flags.
pub mod flags {
    pub const INEXACT: u8 = 1;
    pub const UNDERFLOW: u8 = 2;
    pub const OVERFLOW: u8 = 4;
    pub const DIVIDE_BY_ZERO: u8 = 8;
    pub const INVALID: u8 = 16;
    pub const ALL: u8 = 31;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Half,
    Single,
    Double,
}

impl Format {
    #[inline]
    pub const fn of_bits(bits: u32) -> Format {
        match bits {
            16 => Format::Half,
            32 => Format::Single,
            64 => Format::Double,
            _ => panic!("no floating-point format has this width"),
        }
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        16 << self as u32
    }

    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        [10, 23, 52][self as usize]
    }

    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    #[inline]
    pub const fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    #[inline]
    pub const fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    /// The result must be a normal number.
    #[inline]
    pub const fn power_of_two(self, exponent: i32) -> u64 {
        (self.infinity() >> self.fraction_bits() >> 1).wrapping_add_signed(exponent as i64) << self.fraction_bits()
    }

    #[inline]
    pub const fn canonical_nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    #[inline]
    pub const fn is_nan(self, a: u64) -> bool {
        a & (self.sign_bit() - 1) > self.infinity()
    }

    #[inline]
    pub const fn is_signaling(self, a: u64) -> bool {
        self.is_nan(a) && a & (self.sign_bit() - 1) < self.canonical_nan()
    }

    /// An integer that orders numbers as their values do, with -0 just below +0.
    #[inline]
    pub const fn rank(self, a: u64) -> i64 {
        let magnitude = (a & (self.sign_bit() - 1)) as i64;
        if a & self.sign_bit() == 0 { magnitude } else { !magnitude }
    }

    /// One bit of ten: eight for the numbers from minus to plus infinity, then two for NaNs.
    #[inline]
    pub fn class(self, a: u64) -> u64 {
        let magnitude = a & (self.sign_bit() - 1);
        let index = self.class_bounds().iter().fold(4, |index, &bound| index + u64::from(magnitude >= bound));
        1 << if index < 8 && a & self.sign_bit() != 0 { 7 - index } else { index }
    }

    /// The smallest magnitude of each class after that of zero.
    #[inline]
    pub const fn class_bounds(self) -> [u64; 5] {
        [1, self.smallest_normal(), self.infinity(), self.infinity() + 1, self.canonical_nan()]
    }
}

/// Whether `Unit::arithmetic` does `op`.
#[inline]
pub fn is_arithmetic(op: Op) -> bool {
    matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Sqrt | Op::Fma)
}

/// Operations in one format and rounding mode, which raise flags in a `FloatState`.
pub struct Unit<'s> {
    format: Format,
    rounding: u8,
    state: &'s mut FloatState,
}

const fn half(bits: u64) -> soft::float16_t {
    soft::float16_t { v: bits as u16 }
}

const fn single(bits: u64) -> soft::float32_t {
    soft::float32_t { v: bits as u32 }
}

const fn double(bits: u64) -> soft::float64_t {
    soft::float64_t { v: bits }
}

/// Evaluates a call of SoftFloat in the unit's rounding mode and collects the flags that it raises.
macro_rules! rounded {
    ($unit:ident, $call:expr) => {{
        let rounding = $unit.rounding;
        // SAFETY: SoftFloat takes its operands by value and keeps its state in thread-locals.
        let (result, raised) = unsafe {
            soft::softfloat_roundingMode_write_helper(rounding);
            soft::softfloat_exceptionFlags_write_helper(0);
            ($call, soft::softfloat_exceptionFlags_read_helper())
        };
        $unit.state.flags |= raised;
        result
    }};
}

/// Calls the function for the unit's format, with numbers and then other arguments.
macro_rules! by_format {
    ($unit:ident, $half:ident $single:ident $double:ident ($($number:expr),*; $($other:expr),*) $(.$field:ident)?) => {
        rounded!($unit, match $unit.format {
            Format::Half => soft::$half($(half($number),)* $($other),*)$(.$field)? as u64,
            Format::Single => soft::$single($(single($number),)* $($other),*)$(.$field)? as u64,
            Format::Double => soft::$double($(double($number),)* $($other),*)$(.$field)? as u64,
        })
    };
}

impl<'s> Unit<'s> {
    #[inline]
    pub fn new(format: Format, rounding: Rounding, state: &'s mut FloatState) -> Unit<'s> {
        let rounding = if rounding == Rounding::Dynamic { state.mode } else { rounding as u8 };
        Unit { format, rounding, state }
    }

    /// An op takes as many of the operands as it needs.
    #[inline]
    pub fn arithmetic(&mut self, op: Op, [a, b, c]: [u64; 3]) -> u64 {
        match op {
            Op::FAdd => self.add(a, b),
            Op::FSub => self.sub(a, b),
            Op::FMul => self.mul(a, b),
            Op::FDiv => self.div(a, b),
            Op::Sqrt => self.sqrt(a),
            Op::Fma => self.fma(a, b, c),
            _ => unreachable!("{op:?} is not arithmetic"),
        }
    }

    #[inline]
    pub fn add(&mut self, a: u64, b: u64) -> u64 {
        by_format!(self, f16_add f32_add f64_add (a, b;).v)
    }

    #[inline]
    pub fn sub(&mut self, a: u64, b: u64) -> u64 {
        by_format!(self, f16_sub f32_sub f64_sub (a, b;).v)
    }

    #[inline]
    pub fn mul(&mut self, a: u64, b: u64) -> u64 {
        by_format!(self, f16_mul f32_mul f64_mul (a, b;).v)
    }

    #[inline]
    pub fn div(&mut self, a: u64, b: u64) -> u64 {
        by_format!(self, f16_div f32_div f64_div (a, b;).v)
    }

    #[inline]
    pub fn sqrt(&mut self, a: u64) -> u64 {
        by_format!(self, f16_sqrt f32_sqrt f64_sqrt (a;).v)
    }

    /// `a * b + c`, rounded once.
    #[inline]
    pub fn fma(&mut self, a: u64, b: u64, c: u64) -> u64 {
        by_format!(self, f16_mulAdd f32_mulAdd f64_mulAdd (a, b, c;).v)
    }

    pub fn compare(&mut self, cond: FloatCond, a: u64, b: u64) -> bool {
        0 != match cond {
            FloatCond::Eq => by_format!(self, f16_eq f32_eq f64_eq (a, b;)),
            FloatCond::Lt => by_format!(self, f16_lt f32_lt f64_lt (a, b;)),
            FloatCond::Le => by_format!(self, f16_le f32_le f64_le (a, b;)),
            FloatCond::QuietLt => by_format!(self, f16_lt_quiet f32_lt_quiet f64_lt_quiet (a, b;)),
            FloatCond::QuietLe => by_format!(self, f16_le_quiet f32_le_quiet f64_le_quiet (a, b;)),
        }
    }

    /// The smaller number, with -0 below +0. One NaN is ignored.
    pub fn min(&mut self, a: u64, b: u64) -> u64 {
        self.pick(a, b, true)
    }

    /// The larger number, with -0 below +0. One NaN is ignored.
    pub fn max(&mut self, a: u64, b: u64) -> u64 {
        self.pick(a, b, false)
    }

    fn pick(&mut self, a: u64, b: u64, smaller: bool) -> u64 {
        let format = self.format;
        if format.is_signaling(a) || format.is_signaling(b) {
            self.state.flags |= flags::INVALID;
        }
        match (format.is_nan(a), format.is_nan(b)) {
            (true, true) => format.canonical_nan(),
            (false, true) => a,
            (false, false) if (format.rank(a) < format.rank(b)) == smaller => a,
            _ => b,
        }
    }

    /// Converts `a` from `source` to the unit's format.
    pub fn convert(&mut self, source: Format, a: u64) -> u64 {
        rounded!(
            self,
            match (source, self.format) {
                (Format::Half, Format::Single) => soft::f16_to_f32(half(a)).v.into(),
                (Format::Half, Format::Double) => soft::f16_to_f64(half(a)).v,
                (Format::Single, Format::Half) => soft::f32_to_f16(single(a)).v.into(),
                (Format::Single, Format::Double) => soft::f32_to_f64(single(a)).v,
                (Format::Double, Format::Half) => soft::f64_to_f16(double(a)).v.into(),
                (Format::Double, Format::Single) => soft::f64_to_f32(double(a)).v.into(),
                _ => a,
            }
        )
    }

    /// Rounds the single `a` to the upper half of its bits.
    #[inline]
    pub fn round_to_bfloat16(&mut self, a: u64) -> u64 {
        const SINGLE: Format = Format::Single;
        let (sign, magnitude) = (a & SINGLE.sign_bit(), a & (SINGLE.sign_bit() - 1));
        if SINGLE.is_nan(a) {
            self.state.flags |= if SINGLE.is_signaling(a) { flags::INVALID } else { 0 };
            return SINGLE.canonical_nan() >> 16;
        }
        let rounded_above = |places: u32| {
            let carry = match (Rounding::from_byte(self.rounding), sign != 0) {
                (Rounding::NearestEven, _) => (1 << (places - 1)) - 1 + (magnitude >> places & 1),
                (Rounding::NearestAway, _) => 1 << (places - 1),
                (Rounding::Down, true) | (Rounding::Up, false) => (1 << places) - 1,
                _ => 0,
            };
            (magnitude + carry) >> places << places
        };
        let result = rounded_above(16);
        if result != magnitude {
            // With an unbounded exponent, the largest subnormals would keep one more place.
            let underflow = if rounded_above(15) < SINGLE.smallest_normal() { flags::UNDERFLOW } else { 0 };
            let overflow = if result == SINGLE.infinity() { flags::OVERFLOW } else { 0 };
            self.state.flags |= flags::INEXACT | underflow | overflow;
        }
        (sign | result) >> 16
    }

    /// Rounds `a` to an integer. A 32-bit result has its sign extended, even an unsigned one.
    pub fn round_to_int(&mut self, kind: IntKind, a: u64) -> u64 {
        let mode = self.rounding;
        let result = match kind {
            IntKind::S32 => by_format!(self, f16_to_i32 f32_to_i32 f64_to_i32 (a; mode, true)),
            IntKind::U32 => by_format!(self, f16_to_ui32 f32_to_ui32 f64_to_ui32 (a; mode, true)),
            IntKind::S64 => by_format!(self, f16_to_i64 f32_to_i64 f64_to_i64 (a; mode, true)),
            IntKind::U64 => by_format!(self, f16_to_ui64 f32_to_ui64 f64_to_ui64 (a; mode, true)),
        };
        if kind.bits() == 32 { result as i32 as u64 } else { result }
    }

    /// The number nearest to the integer in the low bits of `a`.
    pub fn round_from_int(&mut self, kind: IntKind, a: u64) -> u64 {
        match kind {
            IntKind::S32 => by_format!(self, i32_to_f16 i32_to_f32 i32_to_f64 (; a as i32).v),
            IntKind::U32 => by_format!(self, ui32_to_f16 ui32_to_f32 ui32_to_f64 (; a as u32).v),
            IntKind::S64 => by_format!(self, i64_to_f16 i64_to_f32 i64_to_f64 (; a as i64).v),
            IntKind::U64 => by_format!(self, ui64_to_f16 ui64_to_f32 ui64_to_f64 (; a).v),
        }
    }
}
