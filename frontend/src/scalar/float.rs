//! F and D: floating point in single and double precision.
//!
//! A single is stored as two words, the number and the ones of its NaN box. The optimizer then
//! forwards the box as a constant, and the check of it folds away.

use crate::cpu::offsets;
use crate::lift::{Illegal, Lifted, Lifter};
use crate::table::{Insn, Row};
use rvrun_ir::float::Format;
use rvrun_ir::{Cond, FloatCond, Header, Helper, HelperCall, Inst, IntKind, MemOp, Op, Rounding, Type, Value};

/// The rows that every precision has.
#[rustfmt::skip]
macro_rules! precision {
    ($s:literal, $fmt:literal, $feature:ident, $ty:expr) => { precision!(@rows $s, $fmt, $feature, [
        "fmadd."  " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1000011" fused($ty, false, false),
        "fmsub."  " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1000111" fused($ty, false, true),
        "fnmsub." " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1001011" fused($ty, true, false),
        "fnmadd." " fd, fs1, fs2, fs3, rm" "....." "..... ..... ... ..... 1001111" fused($ty, true, true),
        "fadd."   " fd, fs1, fs2, rm"      "00000" "..... ..... ... ..... 1010011" arithmetic($ty, Op::FAdd),
        "fsub."   " fd, fs1, fs2, rm"      "00001" "..... ..... ... ..... 1010011" arithmetic($ty, Op::FSub),
        "fmul."   " fd, fs1, fs2, rm"      "00010" "..... ..... ... ..... 1010011" arithmetic($ty, Op::FMul),
        "fdiv."   " fd, fs1, fs2, rm"      "00011" "..... ..... ... ..... 1010011" arithmetic($ty, Op::FDiv),
        "fsqrt."  " fd, fs1, rm"           "01011" "00000 ..... ... ..... 1010011" |b, i| rounded(b, i, $ty, Op::Sqrt, &[b.f($ty, i.rs1)]),
        "fsgnj."  " fd, fs1, fs2"          "00100" "..... ..... 000 ..... 1010011" |b, i| inject_sign(b, i, $ty),
        "fsgnjn." " fd, fs1, fs2"          "00100" "..... ..... 001 ..... 1010011" |b, i| inject_opposite_sign(b, i, $ty),
        "fsgnjx." " fd, fs1, fs2"          "00100" "..... ..... 010 ..... 1010011" |b, i| multiply_signs(b, i, $ty),
        "fmin."   " fd, fs1, fs2"          "00101" "..... ..... 000 ..... 1010011" extreme($ty, Op::FMin),
        "fmax."   " fd, fs1, fs2"          "00101" "..... ..... 001 ..... 1010011" extreme($ty, Op::FMax),
        "feq."    " rd, fs1, fs2"          "10100" "..... ..... 010 ..... 1010011" compare($ty, FloatCond::Eq),
        "flt."    " rd, fs1, fs2"          "10100" "..... ..... 001 ..... 1010011" compare($ty, FloatCond::Lt),
        "fle."    " rd, fs1, fs2"          "10100" "..... ..... 000 ..... 1010011" compare($ty, FloatCond::Le),
        "fclass." " rd, fs1"               "11100" "00000 ..... 001 ..... 1010011" |b, i| classify(b, i, $ty),
        "fcvt.w."  " rd, fs1, rm"          "11000" "00000 ..... ... ..... 1010011" to_int($ty, IntKind::S32),
        "fcvt.wu." " rd, fs1, rm"          "11000" "00001 ..... ... ..... 1010011" to_int($ty, IntKind::U32),
        "fcvt.l."  " rd, fs1, rm"          "11000" "00010 ..... ... ..... 1010011" to_int($ty, IntKind::S64),
        "fcvt.lu." " rd, fs1, rm"          "11000" "00011 ..... ... ..... 1010011" to_int($ty, IntKind::U64),
        "fcvt."   ".w fd, rs1, rm"         "11010" "00000 ..... ... ..... 1010011" from_int($ty, IntKind::S32),
        "fcvt."   ".wu fd, rs1, rm"        "11010" "00001 ..... ... ..... 1010011" from_int($ty, IntKind::U32),
        "fcvt."   ".l fd, rs1, rm"         "11010" "00010 ..... ... ..... 1010011" from_int($ty, IntKind::S64),
        "fcvt."   ".lu fd, rs1, rm"        "11010" "00011 ..... ... ..... 1010011" from_int($ty, IntKind::U64),
    ]) };
    (@rows $s:literal, $fmt:literal, $feature:ident, [$($name:literal $operands:literal $high:literal $low:literal $lifter:expr,)*]) => {
        [$(insn!(concat!($name, $s, $operands), concat!($high, $fmt, $low), $feature, $lifter),)*]
    };
}

pub static SINGLE_ROWS: &[Row] = &precision!("s", "00", F, Type::F32);
pub static DOUBLE_ROWS: &[Row] = &precision!("d", "01", D, Type::F64);

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("flw fd, imm(rs1)",        "............ ..... 010 ..... 0000111", F, load_float(Type::F32)),
    insn!("fld fd, imm(rs1)",        "............ ..... 011 ..... 0000111", D, load_float(Type::F64)),
    insn!("fsw fs2, store_imm(rs1)", "....... ..... ..... 010 ..... 0100111", F, store_float(Type::F32)),
    insn!("fsd fs2, store_imm(rs1)", "....... ..... ..... 011 ..... 0100111", D, store_float(Type::F64)),
    insn!("fmv.x.w rd, fs1",         "1110000 00000 ..... 000 ..... 1010011", F, |b, i| b.set_x(i.rd, b.ext(to_bits(b, raw(b, Type::F32, i.rs1))))),
    insn!("fmv.x.d rd, fs1",         "1110001 00000 ..... 000 ..... 1010011", D, |b, i| b.set_x(i.rd, to_bits(b, raw(b, Type::F64, i.rs1)))),
    insn!("fmv.w.x fd, rs1",         "1111000 00000 ..... 000 ..... 1010011", F, |b, i| b.set_f(i.rd, b.bitcast(Type::F32, b.extrl(b.x(i.rs1))))),
    insn!("fmv.d.x fd, rs1",         "1111001 00000 ..... 000 ..... 1010011", D, |b, i| b.set_f(i.rd, b.bitcast(Type::F64, b.x(i.rs1)))),
    insn!("fcvt.s.d fd, fs1, rm",    "0100000 00001 ..... ... ..... 1010011", D, |b, i| rounded(b, i, Type::F32, Op::Cvt, &[b.f(Type::F64, i.rs1)])),
    insn!("fcvt.d.s fd, fs1, rm",    "0100001 00000 ..... ... ..... 1010011", D, |b, i| rounded(b, i, Type::F64, Op::Cvt, &[b.f(Type::F32, i.rs1)])),
];

impl Lifter<'_> {
    /// A floating-point register. A single that is not NaN-boxed counts as the canonical NaN.
    pub fn f(&self, ty: Type, register: u8) -> Value {
        let number = raw(self, ty, register);
        if ty == Type::F64 {
            return number;
        }
        let nan_box = self.ld_sized(MemOp::S32, offsets::f(register) + 4);
        self.movcond(Cond::Eq, nan_box, -1, number, Format::Single.canonical_nan() as i64)
    }

    pub fn set_f(&self, register: u8, number: Value) {
        self.st(number, offsets::f(register));
        if self.type_of(number) == Type::F32 {
            self.st_sized(MemOp::U32, -1, offsets::f(register) + 4);
        }
    }

    /// The rounding mode that an `rm` field asks for.
    pub fn rounding(&self, rm: u8) -> Result<Rounding, Illegal> {
        match rm {
            0..5 => Ok(Rounding::from_byte(rm)),
            7 => self.target.mode.rounding.ok_or(Illegal),
            _ => Err(Illegal),
        }
    }
}

/// The low bits of a register, whatever its box holds.
fn raw(b: &Lifter, ty: Type, register: u8) -> Value {
    b.ld(ty, offsets::f(register))
}

fn to_bits(b: &Lifter, number: Value) -> Value {
    b.bitcast(if b.type_of(number) == Type::F32 { Type::I32 } else { Type::I64 }, number)
}

pub fn load_float(ty: Type) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_f(i.rd, b.guest_ld(ty, MemOp::unsigned(ty.bytes()), b.x(i.rs1), i.imm))
}

pub fn store_float(ty: Type) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.guest_st(MemOp::unsigned(ty.bytes()), raw(b, ty, i.rs2), b.x(i.rs1), i.imm)
}

fn rounding_op(b: &Lifter, i: &Insn, ty: Type, op: Op, args: &[Value]) -> Result<Inst, Illegal> {
    Ok(Inst::new(op, ty.form(), args).with_attr(b.rounding(i.mode)? as u8))
}

fn rounded(b: &Lifter, i: &Insn, ty: Type, op: Op, args: &[Value]) -> Lifted {
    b.set_f(i.rd, b.emit(rounding_op(b, i, ty, op, args)?));
    Ok(())
}

fn arithmetic(ty: Type, op: Op) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| rounded(b, i, ty, op, &[b.f(ty, i.rs1), b.f(ty, i.rs2)])
}

fn fused(ty: Type, negate_product: bool, negate_addend: bool) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        let signed = |register, negate| if negate { b.unary(Op::FNeg, b.f(ty, register)) } else { b.f(ty, register) };
        rounded(b, i, ty, Op::Fma, &[signed(i.rs1, negate_product), b.f(ty, i.rs2), signed(i.rs3, negate_addend)])
    }
}

fn extreme(ty: Type, op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_f(i.rd, b.binary(op, b.f(ty, i.rs1), b.f(ty, i.rs2)))
}

// With one register as both sources, these three are the usual move, negation and absolute value.

fn inject_sign(b: &Lifter, i: &Insn, ty: Type) {
    let number = b.f(ty, i.rs1);
    b.set_f(i.rd, if i.rs1 == i.rs2 { number } else { b.binary(Op::Copysign, number, b.f(ty, i.rs2)) });
}

fn inject_opposite_sign(b: &Lifter, i: &Insn, ty: Type) {
    let negated = b.unary(Op::FNeg, b.f(ty, i.rs2));
    b.set_f(i.rd, if i.rs1 == i.rs2 { negated } else { b.binary(Op::Copysign, b.f(ty, i.rs1), negated) });
}

fn multiply_signs(b: &Lifter, i: &Insn, ty: Type) {
    let number = b.f(ty, i.rs1);
    if i.rs1 == i.rs2 {
        return b.set_f(i.rd, b.unary(Op::FAbs, number));
    }
    let sign = b.and(to_bits(b, b.f(ty, i.rs2)), Format::of_bits(ty.bits()).sign_bit() as i64);
    b.set_f(i.rd, b.bitcast(ty, b.xor(to_bits(b, number), sign)));
}

fn compare(ty: Type, cond: FloatCond) -> impl Fn(&Lifter, &Insn) {
    move |b, i| {
        let inst = Inst::new(Op::FSetcond, ty.form(), &[b.f(ty, i.rs1), b.f(ty, i.rs2)]);
        b.set_x(i.rd, b.emit(inst.with_attr(cond as u8)));
    }
}

fn to_int(ty: Type, kind: IntKind) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        b.set_x(i.rd, b.emit(rounding_op(b, i, ty, Op::ToInt, &[b.f(ty, i.rs1)])?.with_imm(kind as i64)));
        Ok(())
    }
}

fn from_int(ty: Type, kind: IntKind) -> impl Fn(&Lifter, &Insn) -> Lifted {
    move |b, i| {
        b.set_f(i.rd, b.emit(rounding_op(b, i, ty, Op::FromInt, &[b.x(i.rs1)])?.with_imm(kind as i64)));
        Ok(())
    }
}

fn classify(b: &Lifter, i: &Insn, ty: Type) {
    extern "C" fn code(_: *mut Header, number: u64, bits: u64, _: u64, _: u64) -> u64 {
        class_of(Format::of_bits(bits as u32), number)
    }
    let number = to_bits(b, b.f(ty, i.rs1));
    let number = if ty == Type::F32 { b.ext(number) } else { number };
    let call = HelperCall::new(Helper { name: "fclass", variant: 0, code });
    b.set_x(i.rd, b.call(call, &[number, b.int(i64::from(ty.bits()))]));
}

/// The one bit that `fclass` sets: eight for the numbers from minus to plus infinity, then two for NaNs.
pub fn class_of(format: Format, number: u64) -> u64 {
    let rank = match number & (format.sign_bit() - 1) {
        _ if format.is_nan(number) => return 1 << if format.is_signaling(number) { 8 } else { 9 },
        0 => 0,
        magnitude if magnitude >> format.fraction_bits() == 0 => 1,
        magnitude if magnitude < format.infinity() => 2,
        _ => 3,
    };
    1 << if number & format.sign_bit() == 0 { 4 + rank } else { 3 - rank }
}
