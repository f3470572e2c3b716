//! Lanes of half precision, which are computed in single and rounded once more.
//!
//! A single has more than twice the bits, so rounding twice does harm only to a multiply-add, and
//! only if that lands halfway between two halves. The evaluator takes over there, and at a NaN.

use super::lowering::Lowering;
use super::stand_in::HostInstruction;
use super::vector_float::words;
use super::vector_shuffle::pattern;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::float::Format::{Half, Single};
use rvrun_ir::{Form, Inst, Op, Rounding};

/// How many more bits of fraction a single has.
const EXTRA: u32 = Single.fraction_bits() - Half.fraction_bits();

impl Lowering<'_> {
    pub fn half_lanes(&mut self, inst: &Inst) -> Option<clif::Value> {
        if matches!(inst.op, Op::FMin | Op::FMax) {
            return Some(self.extreme_halves(inst));
        }
        let (widen, narrow) = (HostInstruction::from_halves()?, HostInstruction::to_halves(inst.rounding())?);
        (inst.rounding() == Rounding::Dynamic && (inst.op != Op::Fma || self.has_fma)).then_some(())?;
        if inst.op == Op::FNarrow {
            let singles = self.operand(inst.arg(0), Form::VF32);
            return Some(self.evaluate_if_nan(inst, [singles; 2], types::I16X8, |this| {
                this.host_instruction(narrow, Form::VF16, [singles; 2])
            }));
        }
        let operands = |this: &mut Self, first: u8| -> Vec<_> {
            let operand = |&arg| {
                let mut halves = this.operand(arg, Form::V8);
                if first > 0 {
                    halves = this.shuffle_bytes(halves, halves, pattern(|byte| byte | first));
                }
                this.host_instruction(widen, Form::VF32, [halves; 2])
            };
            inst.args().iter().map(operand).collect()
        };
        let results = [0, 8].map(|first| {
            let operands = operands(self, first);
            self.arithmetic(inst.op, &operands)
        });
        let (done, nans) = (self.sibling_block(), self.ins().fcmp(FloatCC::Unordered, results[0], results[1]));
        let evaluate_if_any = |this: &mut Self, lanes| {
            let any = this.ins().vhigh_bits(types::I32, lanes);
            this.leave_if(any, |this| {
                let result = this.evaluate(inst).expect("the op has a result");
                this.ins().jump(done, &[result.into()]);
            });
        };
        if inst.op == Op::Fma {
            let ties = results.map(|singles| self.may_be_ties(singles));
            let doubtful = ties.into_iter().fold(nans, |all, ties| self.ins().bor(all, ties));
            let any = self.ins().vhigh_bits(types::I32, doubtful);
            // Most ties are true ones, as a product has few bits.
            self.detour_if(any, |this| {
                let wrong = results.into_iter().zip([0, 8]).fold(nans, |all, (sums, first)| {
                    let operands = operands(this, first);
                    let rounded = this.rounded_ties(sums, [operands[0], operands[1], operands[2]]);
                    this.ins().bor(all, rounded)
                });
                evaluate_if_any(this, wrong);
            });
        } else {
            evaluate_if_any(self, nans);
        }
        let [low, high] = results.map(|singles| self.host_instruction(narrow, Form::V8, [singles; 2]));
        let halves = self.shuffle_bytes(low, high, pattern(|byte| byte + byte / 8 * 8));
        self.ins().jump(done, &[halves.into()]);
        self.cursor.goto_bottom(done);
        Some(self.cursor.func.dfg.append_block_param(done, types::I8X16))
    }

    /// The ties that rounding has made. Taking the larger term from a sum is exact, and then misses the other.
    fn rounded_ties(&mut self, sums: clif::Value, [a, b, c]: [clif::Value; 3]) -> clif::Value {
        let ties = self.may_be_ties(sums);
        let ties = self.ins().sshr_imm_u(ties, 31);
        let ties = self.cast(ties, types::F32X4);
        // Other lanes may hold infinities, whose difference would raise a flag.
        let [sums, a, b, c] = [sums, a, b, c].map(|singles| self.ins().band(singles, ties));
        let product = self.ins().fmul(a, b);
        let [first, second] = [(product, c), (c, product)].map(|(term, other)| {
            let rest = self.ins().fsub(sums, term);
            self.ins().fcmp(FloatCC::NotEqual, rest, other)
        });
        self.ins().bor(first, second)
    }

    /// The top bit of a lane says. Between subnormal halves, a tie has more zeros than between others.
    fn may_be_ties(&mut self, singles: clif::Value) -> clif::Value {
        let bits = self.cast(singles, types::I32X4);
        let lost = self.ins().ishl_imm_u(bits, i64::from(32 - EXTRA));
        // Without the sign, and moved so that zero is the greatest and the next number the least.
        let moved = |bits: u32| words((2 * bits).wrapping_add(i32::MAX as u32));
        let (doubled, distance) = (self.ins().iadd(bits, bits), self.vector_constant(types::I32X4, moved(0)));
        let order = self.ins().iadd(doubled, distance);
        let least_normal = self.vector_constant(types::I32X4, moved(Single.power_of_two(-14) as u32));
        let is_tiny = self.ins().icmp(IntCC::SignedGreaterThan, least_normal, order);
        let (rest, zeros) = (self.ins().iadd(lost, lost), self.vector_constant(types::I32X4, 0));
        let (is_short, is_near) = (self.ins().icmp(IntCC::Equal, rest, zeros), self.ins().bor(lost, is_tiny));
        self.ins().band(is_short, is_near)
    }

    /// Numbers are in the order of their bits as integers, or in the reverse if both are negative.
    fn extreme_halves(&mut self, inst: &Inst) -> clif::Value {
        let ([a, b], lanes) = (self.operands(inst), |half: u64| words(half as u32 * 0x10001));
        let magnitude = self.vector_constant(types::I16X8, lanes(Half.sign_bit() - 1));
        let [first, second] = [a, b].map(|halves| self.ins().band(halves, magnitude));
        let (larger, infinity) =
            (self.ins().smax(first, second), self.vector_constant(types::I16X8, lanes(Half.infinity())));
        let is_nan = self.ins().icmp(IntCC::SignedGreaterThan, larger, infinity);
        let is_nan = self.cast(is_nan, types::I8X16);
        let has_nan = self.ins().vhigh_bits(types::I32, is_nan);
        self.evaluate_if(has_nan, inst, types::I16X8, |this| {
            let (least, most, zeros) =
                (this.ins().smin(a, b), this.ins().smax(a, b), this.vector_constant(types::I16X8, 0));
            let is_reversed = this.ins().icmp(IntCC::SignedLessThan, most, zeros);
            let [reversed, usual] = if inst.op == Op::FMin { [most, least] } else { [least, most] };
            this.ins().bitselect(is_reversed, reversed, usual)
        })
    }
}
