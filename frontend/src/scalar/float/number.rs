//! Floating-point numbers as values of the IR, and the registers that hold them.
//!
//! The IR has no type for a half: it is an `i64` of 16 bits. A single is stored as two words, the
//! number and the ones of its NaN box. The optimizer then forwards the box as a constant, and the
//! check of it folds away.

use crate::cpu::offsets;
use crate::lift::{Illegal, Lifter};
use rvrun_ir::float::Format::{self, Double, Half, Single};
use rvrun_ir::{Cond, Form, Inst, MemOp, Op, Rounding, Type, Value};

impl Lifter<'_> {
    /// A floating-point register. A number that is not NaN-boxed counts as the canonical NaN.
    pub fn number(&self, format: Format, register: u8) -> Value {
        let number = raw(self, format, register);
        let nan_box = match format {
            Half => self.sar(self.ld(Type::I64, offsets::f(register)), 16),
            Single => self.ld_sized(MemOp::S32, offsets::f(register) + 4),
            Double => return number,
        };
        self.movcond(Cond::Eq, nan_box, -1, number, format.canonical_nan() as i64)
    }

    /// Likewise for a bfloat16, as the bits of a single in the low word.
    pub fn bfloat16(&self, register: u8) -> Value {
        let boxed = self.ld(Type::I64, offsets::f(register));
        self.movcond(Cond::Eq, self.sar(boxed, 16), -1, self.shl(boxed, 16), Single.canonical_nan() as i64)
    }

    /// Sets a register to a half, a single or a double, by the type of `number`.
    pub fn set_f(&self, register: u8, number: Value) {
        let format = format_of(self, number);
        self.st(if format == Half { self.or(number, -1 << 16) } else { number }, offsets::f(register));
        if format == Single {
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

pub fn form(format: Format) -> Form {
    [Form::F16, Form::F32, Form::F64][format as usize]
}

fn format_of(b: &Lifter, number: Value) -> Format {
    match b.type_of(number) {
        Type::F64 => Double,
        Type::F32 => Single,
        _ => Half,
    }
}

/// The low bits of a register, whatever its box holds.
pub fn raw(b: &Lifter, format: Format, register: u8) -> Value {
    match format {
        Half => b.extract(b.ld(Type::I64, offsets::f(register)), 0, 16),
        _ => b.ld(form(format).ty(), offsets::f(register)),
    }
}

/// As `raw`, for a store. A register is saved as a double whatever it holds, and the host stalls on
/// one load of two words that have just been stored. So a recent single is taken a word at a time.
pub fn saved(b: &Lifter, format: Format, register: u8) -> Value {
    const RECENT_OPS: usize = 32;
    let nan_box = offsets::f(register) + 4;
    let holds_single = {
        let function = b.function();
        let block = function.layout[function.layout.len() - 1];
        let mut recent = function[block].insts.iter().rev().take(RECENT_OPS).map(|&value| &function[value]);
        format == Double && recent.any(|inst| inst.op == Op::St32 && inst.imm == nan_box.into())
    };
    if !holds_single {
        return raw(b, format, register);
    }
    b.or(b.ld_sized(MemOp::U32, offsets::f(register)), b.shl(b.ld_sized(MemOp::U32, nan_box), 32))
}

/// The bits of a number, with its sign extended.
pub fn to_bits(b: &Lifter, number: Value) -> Value {
    match format_of(b, number) {
        Half => b.sextract(number, 0, 16),
        Single => b.ext(b.bitcast(Type::I32, number)),
        Double => b.bitcast(Type::I64, number),
    }
}

/// The bits of a number, without its sign.
pub fn magnitude(b: &Lifter, number: Value) -> Value {
    b.extract(to_bits(b, number), 0, format_of(b, number).bits() - 1)
}

/// The number in the low bits of an integer.
pub fn from_bits(b: &Lifter, format: Format, bits: Value) -> Value {
    match format {
        Half => b.extract(bits, 0, 16),
        Single => b.bitcast(Type::F32, b.extrl(bits)),
        Double => b.bitcast(Type::F64, bits),
    }
}

pub fn constant(b: &Lifter, format: Format, bits: u64) -> Value {
    b.constant(form(format).ty(), bits.into())
}

/// A floating-point op in the format of its first operand.
pub fn operation(b: &Lifter, op: Op, attr: u8, args: &[Value]) -> Value {
    b.emit(Inst::new(op, form(format_of(b, args[0])), args).with_attr(attr))
}

const HALF_SIGN: i64 = Half.sign_bit() as i64;

pub fn negated(b: &Lifter, number: Value) -> Value {
    if format_of(b, number) == Half { b.xor(number, HALF_SIGN) } else { b.unary(Op::FNeg, number) }
}

pub fn absolute(b: &Lifter, number: Value) -> Value {
    if format_of(b, number) == Half { b.and(number, !HALF_SIGN) } else { b.unary(Op::FAbs, number) }
}

pub fn with_sign_of(b: &Lifter, number: Value, other: Value) -> Value {
    match format_of(b, number) {
        Half => times_sign_of(b, absolute(b, number), other),
        _ => b.binary(Op::Copysign, number, other),
    }
}

pub fn times_sign_of(b: &Lifter, number: Value, other: Value) -> Value {
    match format_of(b, number) {
        Half => b.xor(number, b.and(other, HALF_SIGN)),
        format => from_bits(b, format, b.xor(to_bits(b, number), b.and(to_bits(b, other), format.sign_bit() as i64))),
    }
}
