//! The scalar ops that work in general registers.

use super::Lowering;
use crate::assembler::{R11, RAX, RCX, RDX, Reg, Source};
use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Cond, Form, Inst, MemOp, Op, Type, Value};

/// `$op target, $operand` at the width of the form. A 32-bit result clears the high half.
macro_rules! sized {
    ($code:expr, $wide:expr; $op:ident $target:expr $(, $($operand:tt)*)?) => {
        if $wide { x64!($code; $op Rq($target) $(, $($operand)*)?) } else { x64!($code; $op Rd($target) $(, $($operand)*)?) }
    };
}

/// `$op target, target` at the width of the form.
macro_rules! in_place {
    ($code:expr, $wide:expr; $op:ident $target:expr) => {
        if $wide { x64!($code; $op Rq($target), Rq($target)) } else { x64!($code; $op Rd($target), Rd($target)) }
    };
}

impl Lowering<'_> {
    /// Lowers `inst` if it is one of these ops.
    pub(super) fn integer(&mut self, value: Value, inst: &Inst) -> bool {
        if inst.form.ty() == Type::Vec {
            return false;
        }
        let result = match (inst.op, inst.form) {
            (Op::Mov | Op::Bitcast | Op::Extu, _) => self.register(inst.arg(0)),
            (Op::Ext, _) => self.extended(MemOp::S32, inst.arg(0)),
            (Op::Extrl, _) => self.extended(MemOp::U32, inst.arg(0)),
            (Op::Extract | Op::Sextract, _) => self.field(inst),
            (Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::Mul | Op::Andc, _) => self.arithmetic(inst),
            (Op::Shl | Op::Shr | Op::Sar | Op::Rotl | Op::Rotr, _) => self.shift(inst),
            (Op::Neg | Op::Not | Op::Bswap, _) => self.unary(inst),
            (Op::Clz, _) if has(HostFeatures::LZCNT) => self.unary(inst),
            (Op::Ctz, _) if has(HostFeatures::BMI) => self.unary(inst),
            (Op::Ctpop, _) if has(HostFeatures::POPCNT) => self.unary(inst),
            (Op::Mulsh | Op::Muluh, Form::I64) => self.multiply_high(inst),
            (Op::Div | Op::Divu | Op::Rem | Op::Remu, _) => self.divide(inst),
            (Op::Setcond, _) => {
                let result = self.allocate();
                self.compare(inst.arg(0), inst.arg(1));
                self.code.set_if(inst.cond(), result);
                result
            }
            (Op::Movcond, _) => self.select(inst.cond(), [0, 1, 2, 3].map(|index| inst.arg(index))),
            (Op::Smin, Form::I64) => self.select(Cond::Lt, [0, 1, 0, 1].map(|index| inst.arg(index))),
            (Op::Smax, Form::I64) => self.select(Cond::Gt, [0, 1, 0, 1].map(|index| inst.arg(index))),
            (Op::Umin, Form::I64) => self.select(Cond::Ltu, [0, 1, 0, 1].map(|index| inst.arg(index))),
            (Op::Umax, Form::I64) => self.select(Cond::Gtu, [0, 1, 0, 1].map(|index| inst.arg(index))),
            _ => return false,
        };
        self.consume(inst);
        self.define(value, result);
        true
    }

    /// Sets the flags.
    pub(super) fn compare(&mut self, a: Value, b: Value) {
        match (self.source(b), self.source(a)) {
            (Source::Immediate(0), Source::Register(a)) => x64!(self.code; test Rq(a), Rq(a)),
            (Source::Immediate(b), Source::Memory(place)) => with_memory!(self.code; (cmp QWORD) [rbp] + place, b),
            (b, _) => {
                let a = self.register(a);
                with_source!(self.code; cmp a, b);
            }
        }
    }

    fn select(&mut self, cond: Cond, [a, b, then, otherwise]: [Value; 4]) -> Reg {
        let then = self.register(then);
        let result = self.allocate();
        self.copy_to(otherwise, result);
        self.compare(a, b);
        self.code.copy_if(cond, result, then);
        result
    }

    fn extended(&mut self, size: MemOp, value: Value) -> Reg {
        let source = self.source(value);
        let result = self.allocate_result(value);
        self.code.extend_from(size, result, source);
        result
    }

    fn field(&mut self, inst: &Inst) -> Reg {
        let ((position, length), signed) = (inst.field(), inst.op == Op::Sextract);
        if let (0, 8 | 16 | 32) = (position, length) {
            return self
                .extended(if signed { MemOp::signed(length / 8) } else { MemOp::unsigned(length / 8) }, inst.arg(0));
        }
        let result = self.scratch_copy(inst.arg(0));
        x64!(self.code; shl Rq(result), (64 - position - length) as i8);
        if signed {
            x64!(self.code; sar Rq(result), (64 - length) as i8);
        } else {
            x64!(self.code; shr Rq(result), (64 - length) as i8);
        }
        result
    }

    fn arithmetic(&mut self, inst: &Inst) -> Reg {
        let source = self.source(inst.arg(1));
        if let (Op::Add, Form::I64, Source::Immediate(addend)) = (inst.op, inst.form, source)
            && self.reusable(inst.arg(0)).is_none()
        {
            let (base, result) = (self.register(inst.arg(0)), self.allocate_result(inst.arg(0)));
            with_memory!(self.code; (lea Rq(result),) [Rq(base)] + addend);
            return result;
        }
        let result = self.scratch_copy(inst.arg(0));
        match inst.op {
            Op::Add => with_source!(self.code; add result, source),
            Op::Sub => with_source!(self.code; sub result, source),
            Op::And => with_source!(self.code; and result, source),
            Op::Or => with_source!(self.code; or result, source),
            Op::Xor => with_source!(self.code; xor result, source),
            op => {
                self.code.extend_from(MemOp::U64, RAX, source);
                if op == Op::Mul {
                    x64!(self.code; imul Rq(result), rax)
                } else {
                    x64!(self.code; not rax; and Rq(result), rax)
                }
            }
        }
        if inst.form == Form::I32 {
            x64!(self.code; mov Rd(result), Rd(result));
        }
        result
    }

    fn shift(&mut self, inst: &Inst) -> Reg {
        let count = self.immediate(inst.arg(1));
        if count.is_none() {
            self.copy_to(inst.arg(1), RAX);
        }
        let (result, wide) = (self.scratch_copy(inst.arg(0)), inst.form == Form::I64);
        macro_rules! by_count {
            ($op:ident) => {
                match count {
                    Some(count) => sized!(self.code, wide; $op result, count as i8),
                    // The count must be in `rcx`, which is a home.
                    None => {
                        x64!(self.code; xchg rax, rcx);
                        sized!(self.code, wide; $op if result == RCX { RAX } else { result }, cl);
                        x64!(self.code; xchg rax, rcx);
                    }
                }
            };
        }
        match inst.op {
            Op::Shl => by_count!(shl),
            Op::Shr => by_count!(shr),
            Op::Sar => by_count!(sar),
            Op::Rotl => by_count!(rol),
            _ => by_count!(ror),
        }
        result
    }

    fn unary(&mut self, inst: &Inst) -> Reg {
        let (result, wide) = (self.scratch_copy(inst.arg(0)), inst.form == Form::I64);
        match inst.op {
            Op::Neg => sized!(self.code, wide; neg result),
            Op::Not => sized!(self.code, wide; not result),
            Op::Bswap => sized!(self.code, wide; bswap result),
            Op::Clz => in_place!(self.code, wide; lzcnt result),
            Op::Ctz => in_place!(self.code, wide; tzcnt result),
            _ => in_place!(self.code, wide; popcnt result),
        }
        result
    }

    fn multiply_high(&mut self, inst: &Inst) -> Reg {
        let result = self.allocate();
        self.copy_to(inst.arg(0), RAX);
        self.copy_to(inst.arg(1), result);
        self.code.copy(R11, RDX);
        if inst.op == Op::Mulsh {
            x64!(self.code; imul Rq(result))
        } else {
            x64!(self.code; mul Rq(result))
        }
        self.code.copy(result, RDX);
        self.code.copy(RDX, R11);
        result
    }

    /// The host traps on a divisor of 0 and may on -1, so those go to the evaluator.
    fn divide(&mut self, inst: &Inst) -> Reg {
        let (result, wide) = (self.allocate(), inst.form == Form::I64);
        self.copy_to(inst.arg(0), RAX);
        self.copy_to(inst.arg(1), result);
        x64!(self.code; lea r11, [Rq(result) + 1]);
        sized!(self.code, wide; cmp R11, BYTE 1);
        self.code.jump_if(Cond::Leu);
        self.with_fallback(inst, result, |code| {
            code.copy(R11, RDX);
            match (matches!(inst.op, Op::Div | Op::Rem), wide) {
                (true, true) => x64!(code; cqo; idiv Rq(result)),
                (true, false) => x64!(code; cdq; idiv Rd(result)),
                (false, true) => x64!(code; xor edx, edx; div Rq(result)),
                (false, false) => x64!(code; xor edx, edx; div Rd(result)),
            }
            code.copy(result, if matches!(inst.op, Op::Div | Op::Divu) { RAX } else { RDX });
            code.copy(RDX, R11);
        });
        result
    }
}
