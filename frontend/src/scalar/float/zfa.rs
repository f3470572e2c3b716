//! Zfa: constants, rounding to whole numbers, extremes that keep a NaN, and modular conversion.

use super::number::{constant, from_bits, magnitude, operation, to_bits, with_sign_of};
use super::{compare, to_int};
use crate::lift::{Lifted, Lifter};
use crate::table::{Insn, Row};
use rvrun_ir::float::Format::{self, Double, Half, Single};
use rvrun_ir::float::Unit;
use rvrun_ir::{Cond, FloatCond, FloatState, Form, IntKind, Op, Rounding, Value};

#[rustfmt::skip]
macro_rules! additional {
    ($s:literal, $fmt:literal, $feature:ident, $f:expr) => { in_format!($s, $fmt, [ZFA | $feature], [
        "fminm."    " fd, fs1, fs2" "00101" "..... ..... 010 ..... 1010011" extreme($f, Op::FMin),
        "fmaxm."    " fd, fs1, fs2" "00101" "..... ..... 011 ..... 1010011" extreme($f, Op::FMax),
        "fround."   " fd, fs1, rm"  "01000" "00100 ..... ... ..... 1010011" round($f, false),
        "froundnx." " fd, fs1, rm"  "01000" "00101 ..... ... ..... 1010011" round($f, true),
        "fleq."     " rd, fs1, fs2" "10100" "..... ..... 100 ..... 1010011" compare($f, FloatCond::QuietLe),
        "fltq."     " rd, fs1, fs2" "10100" "..... ..... 101 ..... 1010011" compare($f, FloatCond::QuietLt),
    ]) };
}

pub static HALF_ROWS: &[Row] = &additional!("h", "10", ZFH, Half);
pub static SINGLE_ROWS: &[Row] = &additional!("s", "00", F, Single);
pub static DOUBLE_ROWS: &[Row] = &additional!("d", "01", D, Double);

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("fli.h fd, constant",       "1111010 00001 ..... 000 ..... 1010011", ZFA | ZFH or ZFA | ZVFH, load_constant(Half)),
    insn!("fli.s fd, constant",       "1111000 00001 ..... 000 ..... 1010011", ZFA, load_constant(Single)),
    insn!("fli.d fd, constant",       "1111001 00001 ..... 000 ..... 1010011", ZFA | D, load_constant(Double)),
    insn!("fcvtmod.w.d rd, fs1, rtz", "1100001 01000 ..... 001 ..... 1010011", ZFA | D, convert_modular),
];

/// The constant that differs between the formats.
pub const SMALLEST_NORMAL: usize = 1;

#[rustfmt::skip]
pub static CONSTANTS: [f32; 32] = [
    -1.0, f32::MIN_POSITIVE, 1.0 / 65536.0, 1.0 / 32768.0, 1.0 / 256.0, 1.0 / 128.0, 0.0625, 0.125,
    0.25, 0.3125, 0.375, 0.4375, 0.5, 0.625, 0.75, 0.875,
    1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0,
    8.0, 16.0, 128.0, 256.0, 32768.0, 65536.0, f32::INFINITY, f32::from_bits(Single.canonical_nan() as u32),
];

fn load_constant(format: Format) -> impl Fn(&Lifter, &Insn) {
    move |b, i| {
        let bits = match i.imm as usize {
            SMALLEST_NORMAL => format.smallest_normal(),
            index => Unit::new(format, Rounding::NearestEven, &mut FloatState::default())
                .convert(Single, CONSTANTS[index].to_bits().into()),
        };
        b.set_f(i.rd, constant(b, format, bits));
    }
}

fn extreme(format: Format, op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| {
        let numbers = [b.number(format, i.rs1), b.number(format, i.rs2)];
        let largest = b.binary(Op::Umax, magnitude(b, numbers[0]), magnitude(b, numbers[1]));
        let (infinity, nan) = (format.infinity() as i64, format.canonical_nan() as i64);
        b.set_f(i.rd, b.movcond(Cond::Leu, largest, infinity, operation(b, op, 0, &numbers), nan));
    }
}

fn round(format: Format, raises_inexact: bool) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        let (rounding, number) = (b.rounding(i.mode)?, b.number(format, i.rs1));
        let (nan, not_nan, done) = (b.cold_block(), b.block(), b.block());
        b.brcond(Cond::Gtu, magnitude(b, number), format.infinity() as i64, nan, not_nan);
        b.switch_to(nan);
        b.set_f(i.rd, operation(b, Op::FAdd, rounding as u8, &[number, number]));
        b.br(done);
        b.switch_to(not_nan);
        let whole = if raises_inexact {
            round_by_adding(b, format, rounding, number)
        } else if rounding == Rounding::Dynamic {
            let flags = b.op(Op::RdFlags, Form::None, &[]);
            let whole = round_by_adding(b, format, rounding, number);
            b.op(Op::WrFlags, Form::None, &[flags]);
            whole
        } else {
            round_bits(b, format, rounding, number)
        };
        b.set_f(i.rd, with_sign_of(b, whole, number));
        b.br(done);
        b.switch_to(done);
        Ok(())
    }
}

/// A sum with the power of two whose last place is 1 has no room for a fraction.
fn round_by_adding(b: &Lifter, format: Format, rounding: Rounding, number: Value) -> Value {
    let limit = format.power_of_two(format.fraction_bits() as i32);
    let shift = b.movcond(Cond::Ltu, magnitude(b, number), limit as i64, constant(b, format, limit), 0);
    let shift = with_sign_of(b, shift, number);
    let sum = operation(b, Op::FAdd, rounding as u8, &[number, shift]);
    operation(b, Op::FSub, rounding as u8, &[sum, shift])
}

/// Rounds the magnitude as an integer, which raises no flag and needs no change of the host's mode.
fn round_bits(b: &Lifter, format: Format, rounding: Rounding, number: Value) -> Value {
    let (one, half) = (format.power_of_two(0) as i64, format.power_of_two(-1) as i64);
    let (bits, width) = (magnitude(b, number), i64::from(format.fraction_bits()));
    let places = b.binary(Op::Smax, b.sub(b.int((one >> width) + width), b.shr(bits, width)), 0);
    let unit = b.shl(b.int(1), places);
    let fraction = b.sub(unit, 1);
    // What is added before the fraction is cut off, and the largest magnitude that becomes zero.
    let (carry, vanishing) = match rounding {
        Rounding::NearestEven => {
            let is_odd = b.and(b.shr(bits, places), 1);
            (b.and(b.add(b.shr(fraction, 1), is_odd), fraction), b.int(half))
        }
        Rounding::NearestAway => (b.shr(unit, 1), b.int(half - 1)),
        Rounding::Down | Rounding::Up => {
            let negative = b.sar(to_bits(b, number), 63);
            let outward = if rounding == Rounding::Down { negative } else { b.not(negative) };
            (b.and(fraction, outward), b.andc(b.int(one), outward))
        }
        _ => (b.int(0), b.int(one)),
    };
    let small = b.movcond(Cond::Gtu, bits, vanishing, b.int(one), 0);
    from_bits(b, format, b.movcond(Cond::Ltu, bits, one, small, b.andc(b.add(bits, carry), fraction)))
}

/// The saturating conversion raises the right flags, and for small numbers gives the right value.
fn convert_modular(b: &Lifter, i: &Insn) -> Lifted {
    to_int(Double, IntKind::S32)(b, i)?;
    let number = b.number(Double, i.rs1);
    b.unlikely(Cond::Geu, magnitude(b, number), Double.power_of_two(31) as i64, || {
        let wrap = helper!("fcvtmod", |bits| {
            const LAST_PLACE_IS_ONE: u32 = 1023 + 52;
            let (exponent, significand) = ((bits >> 52) as u32 & 0x7ff, bits << 12 >> 12 | 1 << 52);
            let whole = match exponent.checked_sub(LAST_PLACE_IS_ONE) {
                Some(count) => significand.unbounded_shl(count),
                None => significand >> (LAST_PLACE_IS_ONE - exponent),
            };
            if bits & Double.sign_bit() == 0 { whole } else { whole.wrapping_neg() }
        });
        b.set_w(i.rd, b.call(wrap, &[to_bits(b, number)]));
    });
    Ok(())
}
