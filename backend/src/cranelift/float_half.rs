//! Half precision, which is computed in double and rounded once more.
//!
//! Rounding twice does no harm: a double has more than twice the bits, and holds exactly any
//! multiply-add that could come out near a tie. Infinities, NaNs and tiny results go to the evaluator.

use super::lowering::{Lowering, clif_type};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, immediates::Ieee64, types};
use rvrun_ir::float::Format::{Double, Half};
use rvrun_ir::{Form, Inst, IntKind, Op, Rounding};

/// How many more bits of fraction a double has.
const EXTRA: i64 = (Double.fraction_bits() - Half.fraction_bits()) as i64;
/// How much larger a double's exponent is biased.
const REBIAS: i32 = 1023 - 15;
const SIGN: i64 = Half.sign_bit() as i64;

impl Lowering<'_> {
    pub fn half(&mut self, inst: &Inst) -> Option<clif::Value> {
        let rounds = !matches!(inst.op, Op::FromHalf | Op::FSetcond | Op::FMin | Op::FMax | Op::ToInt);
        if rounds && inst.rounding() != Rounding::Dynamic || inst.op == Op::ToInt && inst.rounding() == Rounding::Odd {
            return None;
        }
        let double = match inst.op {
            Op::FromInt if inst.int_kind() == IntKind::U64 => {
                let integer = self.value(inst.arg(0));
                self.ins().fcvt_from_uint(types::F64, integer)
            }
            Op::FromInt => {
                let integer = self.integer_operand(inst);
                self.ins().fcvt_from_sint(types::F64, integer)
            }
            Op::ToHalf => {
                let number = self.value(inst.arg(0));
                if inst.form == Form::F32 { self.ins().fpromote(types::F64, number) } else { number }
            }
            _ => return Some(self.on_finite_halves(inst)),
        };
        Some(self.round_to_half(inst, double))
    }

    fn on_finite_halves(&mut self, inst: &Inst) -> clif::Value {
        let halves: Vec<_> = inst.args().iter().map(|&arg| self.value(arg)).collect();
        // Only an exponent of all ones carries into the sign.
        let carries = halves.iter().fold(self.int(0), |carries, &half| {
            let exponent = self.ins().band_imm_u(half, Half.infinity() as i64);
            let next = self.ins().iadd_imm_u(exponent, Half.smallest_normal() as i64);
            self.ins().bor(carries, next)
        });
        let special = self.ins().band_imm_u(carries, SIGN);
        self.evaluate_if(special, inst, clif_type(inst.form), |this| {
            let doubles: Vec<_> = halves.iter().map(|&half| this.half_to_double(half)).collect();
            let (a, b) = (doubles[0], doubles[doubles.len().min(2) - 1]);
            let result = match inst.op {
                Op::FromHalf => return if inst.form == Form::F32 { this.ins().fdemote(types::F32, a) } else { a },
                Op::FSetcond => return this.compare_numbers(inst, a, b),
                Op::ToInt => return this.round_to_int(inst, a),
                Op::FAdd => this.ins().fadd(a, b),
                Op::FSub => this.ins().fsub(a, b),
                Op::FMul => this.ins().fmul(a, b),
                Op::FDiv => this.ins().fdiv(a, b),
                Op::Sqrt => this.ins().sqrt(a),
                Op::FMin => this.ins().fmin(a, b),
                Op::FMax => this.ins().fmax(a, b),
                _ => {
                    let product = this.ins().fmul(a, b);
                    this.ins().fadd(product, doubles[2])
                }
            };
            this.round_to_half(inst, result)
        })
    }

    fn scaled(&mut self, double: clif::Value, exponent: i32) -> clif::Value {
        let factor = self.ins().f64const(Ieee64::with_bits(Double.power_of_two(exponent)));
        self.ins().fmul(double, factor)
    }

    fn half_to_double(&mut self, half: clif::Value) -> clif::Value {
        let raised = self.ins().ishl_imm_u(half, 48);
        let spread = self.ins().sshr_imm_u(raised, 48 - EXTRA);
        let bits = self.ins().band_imm_s(spread, i64::MIN | (SIGN - 1) << EXTRA);
        let tiny = self.cast(bits, types::F64);
        self.scaled(tiny, REBIAS)
    }

    /// Adding a number whose last place is the half's makes the host round, and raise the inexact flag.
    fn round_to_half(&mut self, inst: &Inst, double: clif::Value) -> clif::Value {
        let rebias = i64::from(REBIAS) << Double.fraction_bits();
        let [smallest, largest] = [Half.smallest_normal(), Half.infinity() - 1].map(|half| (half as i64) << EXTRA);
        let bits = self.cast(double, types::I64);
        let magnitude = self.ins().band_imm_s(bits, i64::MAX);
        let above = self.ins().iadd_imm_s(magnitude, -(rebias + smallest));
        let outside = self.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, above, largest - smallest);
        let nonzero = self.ins().icmp_imm_s(IntCC::NotEqual, magnitude, 0);
        let rare = self.ins().band(outside, nonzero);
        self.evaluate_if(rare, inst, types::I64, |this| {
            let power = this.ins().band_imm_s(bits, -(Double.smallest_normal() as i64));
            let power = this.cast(power, types::F64);
            let shift = this.scaled(power, EXTRA as i32);
            let shifted = this.ins().fadd(double, shift);
            let rounded = this.ins().fsub(shifted, shift);
            let tiny = this.scaled(rounded, -REBIAS);
            let tiny = this.cast(tiny, types::I64);
            let [magnitude, sign] = [(tiny, EXTRA, SIGN - 1), (bits, 48, SIGN)].map(|(bits, count, mask)| {
                let lowered = this.ins().ushr_imm_u(bits, count);
                this.ins().band_imm_u(lowered, mask)
            });
            this.ins().bor(magnitude, sign)
        })
    }
}
