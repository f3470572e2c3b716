//! Integer ops on 128-bit vectors.

use super::integer::int_cc;
use super::lowering::{Lowering, clif_type};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{Form, Inst, MemOp, Op};

impl Lowering<'_> {
    pub fn vector(&mut self, inst: &Inst) -> Option<clif::Value> {
        let lane = MemOp::unsigned(inst.form.lane_bits() / 8);
        Some(match inst.op {
            Op::Mul if inst.form == Form::V8 => self.multiply_bytes(inst),
            Op::Cmp => self.binary(inst, |this, a, b| this.ins().icmp(int_cc(inst.cond()), a, b)),
            Op::SsAdd => self.binary(inst, |this, a, b| this.ins().sadd_sat(a, b)),
            Op::UsAdd => self.binary(inst, |this, a, b| this.ins().uadd_sat(a, b)),
            Op::SsSub => self.binary(inst, |this, a, b| this.ins().ssub_sat(a, b)),
            Op::UsSub => self.binary(inst, |this, a, b| this.ins().usub_sat(a, b)),
            Op::Avg => self.binary(inst, |this, a, b| this.ins().avg_round(a, b)),
            Op::MulRound if self.has_pmulhrsw => self.binary(inst, |this, a, b| this.ins().x86_pmulhrsw(a, b)),
            Op::SignBits => {
                let bits = self.unary(inst, |this, a| this.ins().vhigh_bits(types::I32, a));
                self.widen(bits, MemOp::U32)
            }
            Op::Bitsel => self.select_bits(inst),
            Op::Dup => self.splat(inst),
            Op::GetLane => {
                let element = self.unary(inst, |this, a| this.ins().extractlane(a, inst.imm as u8));
                self.widen(element, lane)
            }
            Op::SetLane => {
                let element = self.narrowed(inst.arg(1), lane);
                self.unary(inst, |this, a| this.ins().insertlane(a, element, inst.imm as u8))
            }
            Op::Shls | Op::Shrs | Op::Sars => {
                let ([a], count) = (self.operands(inst), self.narrowed(inst.arg(1), MemOp::U32));
                match inst.op {
                    Op::Shls => self.ins().ishl(a, count),
                    Op::Shrs => self.ins().ushr(a, count),
                    _ => self.ins().sshr(a, count),
                }
            }
            _ => return self.scalar_or_lanes(inst).or_else(|| self.rearrange(inst)),
        })
    }

    /// The host has no such multiplication, so the even and the odd bytes go through 16-bit lanes.
    fn multiply_bytes(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = [0, 1].map(|index| self.operand(inst.arg(index), Form::V16));
        let low_bytes = self.vector_constant(clif_type(Form::V16), u128::MAX / 0xffff * 0xff);
        let even = self.ins().imul(a, b);
        let (high_a, high_b) = (self.ins().band_not(a, low_bytes), self.ins().ushr_imm_u(b, 8));
        let (even, odd) = (self.ins().band(even, low_bytes), self.ins().imul(high_a, high_b));
        self.ins().bor(even, odd)
    }
}
