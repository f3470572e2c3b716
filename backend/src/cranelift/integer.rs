//! Scalar integer ops, and moves between types.

use super::lowering::{Lowering, clif_type};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{Cond, Inst, MemOp, Op, Value};

pub fn int_cc(cond: Cond) -> IntCC {
    match cond {
        Cond::Eq => IntCC::Equal,
        Cond::Ne => IntCC::NotEqual,
        Cond::Lt => IntCC::SignedLessThan,
        Cond::Ge => IntCC::SignedGreaterThanOrEqual,
        Cond::Le => IntCC::SignedLessThanOrEqual,
        Cond::Gt => IntCC::SignedGreaterThan,
        Cond::Ltu => IntCC::UnsignedLessThan,
        Cond::Geu => IntCC::UnsignedGreaterThanOrEqual,
        Cond::Leu => IntCC::UnsignedLessThanOrEqual,
        Cond::Gtu => IntCC::UnsignedGreaterThan,
    }
}

impl Lowering<'_> {
    pub fn integer(&mut self, inst: &Inst) -> Option<clif::Value> {
        Some(match inst.op {
            Op::Ext | Op::Extu => {
                let word = self.value(inst.arg(0));
                self.widen(word, if inst.op == Op::Ext { MemOp::S32 } else { MemOp::U32 })
            }
            Op::Extrl => self.narrowed(inst.arg(0), MemOp::U32),
            Op::Bitcast => self.lane_as_number(inst).unwrap_or_else(|| self.operand(inst.arg(0), inst.form)),
            Op::Extract | Op::Sextract => self.field(inst),
            Op::Setcond => {
                let holds = self.compare(inst.cond(), inst.arg(0), inst.arg(1));
                self.ins().uextend(types::I64, holds)
            }
            Op::Div | Op::Divu | Op::Rem | Op::Remu => self.divide(inst),
            Op::Mulsh => self.binary(inst, |this, a, b| this.ins().smulhi(a, b)),
            Op::Muluh => self.binary(inst, |this, a, b| this.ins().umulhi(a, b)),
            Op::Shl => self.binary(inst, |this, a, b| this.ins().ishl(a, b)),
            Op::Shr => self.binary(inst, |this, a, b| this.ins().ushr(a, b)),
            Op::Sar => self.binary(inst, |this, a, b| this.ins().sshr(a, b)),
            Op::Rotl => self.binary(inst, |this, a, b| this.ins().rotl(a, b)),
            Op::Rotr => self.binary(inst, |this, a, b| this.ins().rotr(a, b)),
            Op::Clz => self.unary(inst, |this, a| this.ins().clz(a)),
            Op::Ctz => self.unary(inst, |this, a| this.ins().ctz(a)),
            Op::Ctpop => self.unary(inst, |this, a| this.ins().popcnt(a)),
            Op::Bswap => self.unary(inst, |this, a| this.ins().bswap(a)),
            _ => return self.scalar_or_lanes(inst),
        })
    }

    /// The ops that Cranelift has alike for scalars and for lanes.
    pub fn scalar_or_lanes(&mut self, inst: &Inst) -> Option<clif::Value> {
        Some(match inst.op {
            Op::Add => self.binary(inst, |this, a, b| this.ins().iadd(a, b)),
            Op::Sub => self.binary(inst, |this, a, b| this.ins().isub(a, b)),
            Op::Mul => self.binary(inst, |this, a, b| this.ins().imul(a, b)),
            Op::Smin => self.binary(inst, |this, a, b| this.ins().smin(a, b)),
            Op::Smax => self.binary(inst, |this, a, b| this.ins().smax(a, b)),
            Op::Umin => self.binary(inst, |this, a, b| this.ins().umin(a, b)),
            Op::Umax => self.binary(inst, |this, a, b| this.ins().umax(a, b)),
            Op::And => self.binary(inst, |this, a, b| this.ins().band(a, b)),
            Op::Or => self.binary(inst, |this, a, b| this.ins().bor(a, b)),
            Op::Xor => self.binary(inst, |this, a, b| this.ins().bxor(a, b)),
            Op::Andc => self.binary(inst, |this, a, b| this.ins().band_not(a, b)),
            Op::Neg => self.unary(inst, |this, a| this.ins().ineg(a)),
            Op::Not => self.unary(inst, |this, a| this.ins().bnot(a)),
            _ => return None,
        })
    }

    pub fn unary(&mut self, inst: &Inst, op: impl FnOnce(&mut Self, clif::Value) -> clif::Value) -> clif::Value {
        let [a] = self.operands(inst);
        op(self, a)
    }

    pub fn binary(
        &mut self,
        inst: &Inst,
        op: impl FnOnce(&mut Self, clif::Value, clif::Value) -> clif::Value,
    ) -> clif::Value {
        let [a, b] = self.operands(inst);
        op(self, a, b)
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> clif::Value {
        let [a, b] = [a, b].map(|value| self.value(value));
        self.ins().icmp(int_cc(cond), a, b)
    }

    pub fn select(&mut self, inst: &Inst) -> clif::Value {
        let [then, otherwise] = [2, 3].map(|index| self.operand(inst.arg(index), inst.form));
        let holds = self.compare(inst.cond(), inst.arg(0), inst.arg(1));
        self.ins().select(holds, then, otherwise)
    }

    fn field(&mut self, inst: &Inst) -> clif::Value {
        let ((position, length), signed) = (inst.field(), inst.op == Op::Sextract);
        let extension = |bits: u32| if signed { MemOp::signed(bits / 8) } else { MemOp::unsigned(bits / 8) };
        let shift_right = |this: &mut Self, value, count: u32| match (count, signed) {
            (0, _) => value,
            (_, true) => this.ins().sshr_imm_u(value, i64::from(count)),
            (_, false) => this.ins().ushr_imm_u(value, i64::from(count)),
        };
        let end = position + length;
        if matches!(end, 32 | 64) || position == 0 && matches!(length, 8 | 16) {
            let low = self.narrowed(inst.arg(0), extension(end));
            let shifted = shift_right(self, low, position);
            return self.widen(shifted, extension(end));
        }
        let value = self.value(inst.arg(0));
        if !signed && length < 32 {
            let shifted = shift_right(self, value, position);
            return self.ins().band_imm_u(shifted, (1i64 << length) - 1);
        }
        let raised = self.ins().ishl_imm_u(value, i64::from(64 - end));
        shift_right(self, raised, 64 - length)
    }

    /// The host traps on a divisor of 0 and may on -1, so those go to the evaluator.
    fn divide(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = self.operands(inst);
        let next = self.ins().iadd_imm_u(b, 1);
        let special = self.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, next, 1);
        self.evaluate_if(special, inst, clif_type(inst.form), |this| match inst.op {
            Op::Div => this.ins().sdiv(a, b),
            Op::Divu => this.ins().udiv(a, b),
            Op::Rem => this.ins().srem(a, b),
            _ => this.ins().urem(a, b),
        })
    }
}
