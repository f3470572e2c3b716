//! The floating-point ops that only vectors have. As with scalars, the evaluator takes over at a NaN.

use super::lowering::{Lowering, clif_type};
use super::stand_in::HostInstruction;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{FloatCond, Form, Inst, Op, Rounding};

/// The same 32 bits in each lane.
pub const fn words(word: u32) -> u128 {
    u128::MAX / u32::MAX as u128 * word as u128
}

impl Lowering<'_> {
    pub fn vector_float(&mut self, inst: &Inst) -> Option<clif::Value> {
        let result = match (inst.op, inst.rounding()) {
            (Op::FCmp, _) => return Some(self.compare_lanes(inst)),
            (Op::ToInts, rounding) if rounding != Rounding::Odd => return Some(self.round_lanes(inst)),
            (Op::FNarrow, Rounding::Dynamic) => {
                let doubles = self.operand(inst.arg(0), Form::VF64);
                self.ins().fvdemote(doubles)
            }
            (Op::FromInts, Rounding::Dynamic) => {
                let integers = self.operand(inst.arg(0), Form::V32);
                self.ins().fcvt_from_sint(types::F32X4, integers)
            }
            _ => return None,
        };
        Some(self.evaluate_if_nan(inst, [result, result], clif_type(inst.form), |_| result))
    }

    pub fn widen_lanes(&mut self, inst: &Inst) -> Option<clif::Value> {
        if inst.form == Form::VF64 {
            let singles = self.operand(inst.arg(0), Form::VF32);
            return Some(self.ins().fvpromote_low(singles));
        }
        let (widen, halves) = (HostInstruction::from_halves()?, self.value(inst.arg(0)));
        Some(self.host_instruction(widen, Form::VF32, [halves; 2]))
    }

    fn compare_lanes(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = self.operands(inst);
        let cond = match inst.float_cond() {
            FloatCond::Eq => FloatCC::Equal,
            FloatCond::Lt | FloatCond::QuietLt => FloatCC::LessThan,
            FloatCond::Le | FloatCond::QuietLe => FloatCC::LessThanOrEqual,
        };
        self.evaluate_if_nan(inst, [a, b], clif_type(inst.form).as_int(), |this| this.ins().fcmp(cond, a, b))
    }

    /// The host gives the least integer for all that is out of range, with no flag but the right one.
    fn round_lanes(&mut self, inst: &Inst) -> clif::Value {
        let [mut numbers] = self.operands(inst);
        if inst.rounding() == Rounding::Dynamic {
            // Adding 2 to the 23rd leaves no fraction. Larger numbers have none, and get a zero instead.
            let bits = self.cast(numbers, types::I32X4);
            let [sign, integral] = [1 << 31, 0x4b00_0000].map(|word| self.vector_constant(types::I32X4, words(word)));
            let (magnitude, sign) = (self.ins().band_not(bits, sign), self.ins().band(bits, sign));
            let is_small = self.ins().icmp(IntCC::SignedLessThan, magnitude, integral);
            let shift = self.ins().band(is_small, integral);
            let shift = self.ins().bor(shift, sign);
            let shift = self.cast(shift, types::F32X4);
            let shifted = self.ins().fadd(numbers, shift);
            numbers = self.ins().fsub(shifted, shift);
        }
        let numbers = self.round_for_truncation(numbers, inst.rounding());
        let integers = self.ins().x86_cvtt2dq(types::I32X4, numbers);
        let least = self.vector_constant(types::I32X4, words(1 << 31));
        let is_least = self.ins().icmp(IntCC::Equal, integers, least);
        let is_outside = self.ins().vhigh_bits(types::I32, is_least);
        self.evaluate_if(is_outside, inst, types::I32X4, |_| integers)
    }
}
