//! F, D, Zfh and Zfbfmin: floating point in single, double and half precision, and bfloat16.

/// Rows whose mnemonics hold a format's letter `$s`, and whose bits hold its `$fmt`.
macro_rules! in_format {
    ($s:literal, $fmt:literal, $features:tt, [$($name:literal $operands:literal $high:literal $low:literal $lifter:expr,)*]) => {
        [$(in_format!(@row concat!($name, $s, $operands), concat!($high, $fmt, $low), $features, $lifter),)*]
    };
    (@row $syntax:expr, $pattern:expr, [$($features:tt)*], $lifter:expr) => {
        insn!($syntax, $pattern, $($features)*, $lifter)
    };
}

mod number;
pub mod zfa;

use crate::lift::{Illegal, Lifted, Lifter};
use crate::table::{Insn, Row};
use number::{
    absolute, constant, form, from_bits, negated, operation, raw, saved, times_sign_of, to_bits, with_sign_of,
};
use rvrun_ir::float::Format::{self, Double, Half, Single};
use rvrun_ir::float::Unit;
use rvrun_ir::{Cond, FloatCond, Form, Header, Helper, HelperCall, Inst, IntKind, MemOp, Op, Rounding, Value};

/// The rows that every precision has.
#[rustfmt::skip]
macro_rules! precision {
    ($s:literal, $fmt:literal, $feature:ident, $f:expr) => { in_format!($s, $fmt, [$feature], [
        "fmadd."  " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1000011" fused($f, false, false),
        "fmsub."  " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1000111" fused($f, false, true),
        "fnmsub." " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1001011" fused($f, true, false),
        "fnmadd." " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1001111" fused($f, true, true),
        "fadd."   " fd, fs1, fs2, rm"      "00000" "..... ..... ... ..... 1010011" arithmetic($f, Op::FAdd),
        "fsub."   " fd, fs1, fs2, rm"      "00001" "..... ..... ... ..... 1010011" arithmetic($f, Op::FSub),
        "fmul."   " fd, fs1, fs2, rm"      "00010" "..... ..... ... ..... 1010011" arithmetic($f, Op::FMul),
        "fdiv."   " fd, fs1, fs2, rm"      "00011" "..... ..... ... ..... 1010011" arithmetic($f, Op::FDiv),
        "fsqrt."  " fd, fs1, rm"           "01011" "00000 ..... ... ..... 1010011" |b, i| rounded(b, i, form($f), Op::Sqrt, &[b.number($f, i.rs1)]),
        "fsgnj."  " fd, fs1, fs2"          "00100" "..... ..... 000 ..... 1010011" |b, i| inject_sign(b, i, $f),
        "fsgnjn." " fd, fs1, fs2"          "00100" "..... ..... 001 ..... 1010011" |b, i| inject_opposite_sign(b, i, $f),
        "fsgnjx." " fd, fs1, fs2"          "00100" "..... ..... 010 ..... 1010011" |b, i| multiply_signs(b, i, $f),
        "fmin."   " fd, fs1, fs2"          "00101" "..... ..... 000 ..... 1010011" extreme($f, Op::FMin),
        "fmax."   " fd, fs1, fs2"          "00101" "..... ..... 001 ..... 1010011" extreme($f, Op::FMax),
        "feq."    " rd, fs1, fs2"          "10100" "..... ..... 010 ..... 1010011" compare($f, FloatCond::Eq),
        "flt."    " rd, fs1, fs2"          "10100" "..... ..... 001 ..... 1010011" compare($f, FloatCond::Lt),
        "fle."    " rd, fs1, fs2"          "10100" "..... ..... 000 ..... 1010011" compare($f, FloatCond::Le),
        "fclass." " rd, fs1"               "11100" "00000 ..... 001 ..... 1010011" |b, i| classify(b, i, $f),
        "fcvt.w."  " rd, fs1, rm"          "11000" "00000 ..... ... ..... 1010011" to_int($f, IntKind::S32),
        "fcvt.wu." " rd, fs1, rm"          "11000" "00001 ..... ... ..... 1010011" to_int($f, IntKind::U32),
        "fcvt.l."  " rd, fs1, rm"          "11000" "00010 ..... ... ..... 1010011" to_int($f, IntKind::S64),
        "fcvt.lu." " rd, fs1, rm"          "11000" "00011 ..... ... ..... 1010011" to_int($f, IntKind::U64),
        "fcvt."   ".w fd, rs1, rm"         "11010" "00000 ..... ... ..... 1010011" from_int($f, IntKind::S32),
        "fcvt."   ".wu fd, rs1, rm"        "11010" "00001 ..... ... ..... 1010011" from_int($f, IntKind::U32),
        "fcvt."   ".l fd, rs1, rm"         "11010" "00010 ..... ... ..... 1010011" from_int($f, IntKind::S64),
        "fcvt."   ".lu fd, rs1, rm"        "11010" "00011 ..... ... ..... 1010011" from_int($f, IntKind::U64),
    ]) };
}

pub static HALF_ROWS: &[Row] = &precision!("h", "10", ZFH, Half);
pub static SINGLE_ROWS: &[Row] = &precision!("s", "00", F, Single);
pub static DOUBLE_ROWS: &[Row] = &precision!("d", "01", D, Double);

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("fld fd, imm(rs1)",        "............ ..... 011 ..... 0000111",  D, load_float(Double)),
    insn!("flw fd, imm(rs1)",        "............ ..... 010 ..... 0000111",  F, load_float(Single)),
    insn!("flh fd, imm(rs1)",        "............ ..... 001 ..... 0000111",  ZFHMIN or ZFBFMIN, load_float(Half)),
    insn!("fsd fs2, store_imm(rs1)", "....... ..... ..... 011 ..... 0100111", D, store_float(Double)),
    insn!("fsw fs2, store_imm(rs1)", "....... ..... ..... 010 ..... 0100111", F, store_float(Single)),
    insn!("fsh fs2, store_imm(rs1)", "....... ..... ..... 001 ..... 0100111", ZFHMIN or ZFBFMIN, store_float(Half)),
    insn!("fmv.x.d rd, fs1",         "1110001 00000 ..... 000 ..... 1010011", D, move_out(Double)),
    insn!("fmv.x.w rd, fs1",         "1110000 00000 ..... 000 ..... 1010011", F, move_out(Single)),
    insn!("fmv.x.h rd, fs1",         "1110010 00000 ..... 000 ..... 1010011", ZFHMIN or ZFBFMIN, move_out(Half)),
    insn!("fmv.d.x fd, rs1",         "1111001 00000 ..... 000 ..... 1010011", D, move_in(Double)),
    insn!("fmv.w.x fd, rs1",         "1111000 00000 ..... 000 ..... 1010011", F, move_in(Single)),
    insn!("fmv.h.x fd, rs1",         "1111010 00000 ..... 000 ..... 1010011", ZFHMIN or ZFBFMIN, move_in(Half)),
    insn!("fcvt.s.d fd, fs1, rm",    "0100000 00001 ..... ... ..... 1010011", D, convert(Double, Op::Cvt, Form::F32)),
    insn!("fcvt.d.s fd, fs1, rm",    "0100001 00000 ..... ... ..... 1010011", D, convert(Single, Op::Cvt, Form::F64)),
    insn!("fcvt.s.h fd, fs1, rm",    "0100000 00010 ..... ... ..... 1010011", ZFHMIN, convert(Half, Op::FromHalf, Form::F32)),
    insn!("fcvt.d.h fd, fs1, rm",    "0100001 00010 ..... ... ..... 1010011", ZFHMIN | D, convert(Half, Op::FromHalf, Form::F64)),
    insn!("fcvt.h.s fd, fs1, rm",    "0100010 00000 ..... ... ..... 1010011", ZFHMIN, convert(Single, Op::ToHalf, Form::F32)),
    insn!("fcvt.h.d fd, fs1, rm",    "0100010 00001 ..... ... ..... 1010011", ZFHMIN | D, convert(Double, Op::ToHalf, Form::F64)),
    insn!("fcvt.s.bf16 fd, fs1, rm", "0100000 00110 ..... ... ..... 1010011", ZFBFMIN, from_bfloat16),
    insn!("fcvt.bf16.s fd, fs1, rm", "0100010 01000 ..... ... ..... 1010011", ZFBFMIN, to_bfloat16),
];

fn size(format: Format) -> MemOp {
    MemOp::unsigned(format.bits() / 8)
}

pub fn load_float(format: Format) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_f(i.rd, b.guest_ld(form(format).ty(), size(format), b.x(i.rs1), i.imm))
}

pub fn store_float(format: Format) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.guest_st(size(format), saved(b, format, i.rs2), b.x(i.rs1), i.imm)
}

fn move_out(format: Format) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, to_bits(b, raw(b, format, i.rs1)))
}

fn move_in(format: Format) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_f(i.rd, from_bits(b, format, b.x(i.rs1)))
}

fn rounding_op(b: &Lifter, i: &Insn, form: Form, op: Op, args: &[Value]) -> Result<Inst, Illegal> {
    Ok(Inst::new(op, form, args).with_attr(b.rounding(i.mode)? as u8))
}

fn rounded(b: &Lifter, i: &Insn, form: Form, op: Op, args: &[Value]) -> Lifted {
    b.set_f(i.rd, b.emit(rounding_op(b, i, form, op, args)?));
    Ok(())
}

fn arithmetic(format: Format, op: Op) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| rounded(b, i, form(format), op, &[b.number(format, i.rs1), b.number(format, i.rs2)])
}

fn fused(format: Format, negate_product: bool, negate_addend: bool) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        let args = [(i.rs1, negate_product), (i.rs2, false), (i.rs3, negate_addend)].map(|(register, negate)| {
            let number = b.number(format, register);
            if negate { negated(b, number) } else { number }
        });
        rounded(b, i, form(format), Op::Fma, &args)
    }
}

fn extreme(format: Format, op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_f(i.rd, operation(b, op, 0, &[b.number(format, i.rs1), b.number(format, i.rs2)]))
}

// With one register as both sources, these three are the usual move, negation and absolute value.

fn inject_sign(b: &Lifter, i: &Insn, format: Format) {
    let number = b.number(format, i.rs1);
    b.set_f(i.rd, if i.rs1 == i.rs2 { number } else { with_sign_of(b, number, b.number(format, i.rs2)) });
}

fn inject_opposite_sign(b: &Lifter, i: &Insn, format: Format) {
    let other = b.number(format, i.rs2);
    b.set_f(i.rd, negated(b, if i.rs1 == i.rs2 { other } else { with_sign_of(b, b.number(format, i.rs1), other) }));
}

fn multiply_signs(b: &Lifter, i: &Insn, format: Format) {
    let number = b.number(format, i.rs1);
    if i.rs1 == i.rs2 {
        return b.set_f(i.rd, absolute(b, number));
    }
    b.set_f(i.rd, times_sign_of(b, number, b.number(format, i.rs2)));
}

fn compare(format: Format, cond: FloatCond) -> impl Fn(&Lifter, &Insn) {
    move |b, i| {
        b.set_x(i.rd, operation(b, Op::FSetcond, cond as u8, &[b.number(format, i.rs1), b.number(format, i.rs2)]));
    }
}

fn convert(source: Format, op: Op, form: Form) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| rounded(b, i, form, op, &[b.number(source, i.rs1)])
}

fn to_int(format: Format, kind: IntKind) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        let inst = rounding_op(b, i, form(format), Op::ToInt, &[b.number(format, i.rs1)])?;
        b.set_x(i.rd, b.emit(inst.with_imm(kind as i64)));
        Ok(())
    }
}

fn from_int(format: Format, kind: IntKind) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        b.set_f(i.rd, b.emit(rounding_op(b, i, form(format), Op::FromInt, &[b.x(i.rs1)])?.with_imm(kind as i64)));
        Ok(())
    }
}

/// A bfloat16 is the upper half of a single. Multiplying by one changes only a NaN, as a conversion must.
fn from_bfloat16(b: &Lifter, i: &Insn) -> Lifted {
    let bits = b.bfloat16(i.rs1);
    rounded(b, i, Form::F32, Op::FMul, &[from_bits(b, Single, bits), constant(b, Single, Single.power_of_two(0))])
}

fn to_bfloat16(b: &Lifter, i: &Insn) -> Lifted {
    unsafe extern "C" fn code(env: *mut Header, single: u64, rounding: u64, _: u64, _: u64) -> u64 {
        // SAFETY: `env` starts with the header of the running thread, which is waiting for this call.
        let state = unsafe { &mut (*env).float };
        Unit::new(Single, Rounding::from_byte(rounding as u8), state).round_to_bfloat16(single)
    }
    let args = [to_bits(b, b.number(Single, i.rs1)), b.int(b.rounding(i.mode)? as i64)];
    b.set_f(i.rd, b.call(HelperCall::new(Helper { name: "fcvt_bf16", variant: 0, code }), &args));
    Ok(())
}

/// For all but a normal number, it counts the bounds that the magnitude reaches, which gives the bit of a
/// positive number or a NaN. The bits of the negative numbers mirror those of the positive.
fn classify(b: &Lifter, i: &Insn, format: Format) {
    let signed = to_bits(b, b.number(format, i.rs1));
    b.set_x(i.rd, b.movcond(Cond::Lt, signed, 0, b.int(1 << 1), 1 << 6));
    let width = format.bits() - 1 - format.fraction_bits();
    let above = b.sub(b.extract(signed, format.fraction_bits(), width), 1);
    b.unlikely(Cond::Geu, above, (1_i64 << width) - 2, || {
        let bits = b.extract(signed, 0, format.bits() - 1);
        let reach = |index, bound| b.add(index, b.setcond(Cond::Geu, bits, bound as i64));
        let index = format.class_bounds().into_iter().fold(b.int(4), reach);
        let mirrored = b.xor(index, b.shr(b.sar(signed, 63), 61));
        b.set_x(i.rd, b.shl(b.int(1), b.movcond(Cond::Ltu, index, 8, mirrored, index)));
    });
}
