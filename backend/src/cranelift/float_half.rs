//! Half precision, which is computed in a wider format and rounded once more.
//!
//! Rounding twice does no harm: a single has more than twice the bits, and a double holds exactly any
//! multiply-add that could come out near a tie. NaNs go to the evaluator.

use super::float::is_in_rare_mode;
use super::lowering::{Lowering, clif_type};
use super::stand_in::HostInstruction;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::float::Format::{Double, Single};
use rvrun_ir::{Form, Inst, IntKind, MemOp, Op, Rounding, Value};

fn is_directed_sum(inst: &Inst) -> bool {
    matches!(inst.op, Op::FAdd | Op::FSub) && is_in_rare_mode(inst)
}

impl Lowering<'_> {
    pub fn half(&mut self, inst: &Inst) -> Option<clif::Value> {
        // However the single is rounded, it is exact or lies between the same two halves as these ops' exact result.
        // A sum is exact as a double.
        let is_directed =
            matches!(inst.op, Op::FMul | Op::FDiv | Op::Sqrt) && is_in_rare_mode(inst) || is_directed_sum(inst);
        let rounding = if is_directed || inst.op == Op::ToHalf { inst.rounding() } else { Rounding::Dynamic };
        let (widen, narrow) = (HostInstruction::from_halves()?, HostInstruction::to_halves(rounding)?);
        let number = match inst.op {
            Op::ToHalf => self.value(inst.arg(0)),
            Op::FromHalf => {
                let number = self.widened(widen, inst.arg(0), inst.form == Form::F64);
                return Some(self.evaluate_if_nan(inst, [number; 2], clif_type(inst.form), |_| number));
            }
            Op::ToInt if inst.rounding() != Rounding::Odd => {
                let number = self.widened(widen, inst.arg(0), true);
                return Some(self.round_to_int(inst, number));
            }
            Op::FSetcond | Op::FMin | Op::FMax => {
                let [a, b] = [0, 1].map(|index| self.widened(widen, inst.arg(index), false));
                return Some(self.evaluate_if_nan(inst, [a, b], types::I64, |this| {
                    let single = match inst.op {
                        Op::FSetcond => return this.compare_numbers(inst, a, b),
                        Op::FMin => this.ins().fmin(a, b),
                        _ => this.ins().fmax(a, b),
                    };
                    this.half_of(narrow, single)
                }));
            }
            _ if inst.rounding() != rounding => return None,
            // What a single cannot hold overflows a half anyway.
            Op::FromInt if inst.int_kind() == IntKind::U64 => {
                let integer = self.value(inst.arg(0));
                self.ins().fcvt_from_uint(types::F32, integer)
            }
            Op::FromInt => {
                let integer = self.integer_operand(inst);
                self.ins().fcvt_from_sint(types::F32, integer)
            }
            op => {
                let operands: Vec<_> = inst
                    .args()
                    .iter()
                    .map(|&arg| self.widened(widen, arg, op == Op::Fma || is_directed_sum(inst)))
                    .collect();
                if let [a, b, c] = operands[..] {
                    let product = self.ins().fmul(a, b);
                    self.ins().fadd(product, c)
                } else {
                    self.arithmetic(op, &operands)
                }
            }
        };
        Some(self.round_to_half(inst, narrow, number))
    }

    /// The other lanes are zeros, which raise no flag.
    fn widened(&mut self, widen: HostInstruction, half: Value, is_double: bool) -> clif::Value {
        let half = self.narrowed(half, MemOp::U16);
        let word = self.ins().uextend(types::I32, half);
        let halves = self.ins().scalar_to_vector(types::I32X4, word);
        let singles = self.host_instruction(widen, Form::VF32, [halves; 2]);
        let single = self.ins().extractlane(singles, 0);
        if is_double { self.ins().fpromote(types::F64, single) } else { single }
    }

    fn half_of(&mut self, narrow: HostInstruction, single: clif::Value) -> clif::Value {
        let singles = self.ins().splat(types::F32X4, single);
        let halves = self.host_instruction(narrow, Form::V16, [singles; 2]);
        let half = self.ins().extractlane(halves, 0);
        self.widen(half, MemOp::U16)
    }

    fn round_to_half(&mut self, inst: &Inst, narrow: HostInstruction, number: clif::Value) -> clif::Value {
        if self.cursor.func.dfg.value_type(number) == types::F32 {
            return self.evaluate_if_nan(inst, [number; 2], types::I64, |this| this.half_of(narrow, number));
        }
        // A double goes through a single whose last bit stands for all that are lost, if it is in that range.
        const LOST: i64 = (1 << (Double.fraction_bits() - Single.fraction_bits())) - 1;
        let [least, limit] = [-126, 127].map(|exponent| Double.power_of_two(exponent) as i64);
        let bits = self.cast(number, types::I64);
        let magnitude = self.ins().band_imm_s(bits, i64::MAX);
        let above = self.ins().iadd_imm_s(magnitude, -least);
        let is_outside = self.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, above, limit - least);
        let is_nonzero = self.ins().icmp_imm_s(IntCC::NotEqual, magnitude, 0);
        // The sign of a sum of zero depends on the mode.
        let is_rare = if is_directed_sum(inst) { is_outside } else { self.ins().band(is_outside, is_nonzero) };
        self.evaluate_if(is_rare, inst, types::I64, |this| {
            let lost = this.ins().band_imm_u(bits, LOST);
            let carried = this.ins().iadd_imm_u(lost, LOST);
            let sticky = this.ins().bor(bits, carried);
            let kept = this.ins().band_imm_s(sticky, !LOST);
            let double = this.cast(kept, types::F64);
            let single = this.ins().fdemote(types::F32, double);
            this.half_of(narrow, single)
        })
    }
}
