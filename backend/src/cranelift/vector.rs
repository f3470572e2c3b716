//! Integer ops on 128-bit vectors.

use super::integer::int_cc;
use super::lowering::Lowering;
use super::stand_in::HostInstruction;
use super::vector_shuffle::pattern;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{Form, Inst, MemOp, Op, Value};

/// A vector that ops near each other can share.
#[derive(Clone, Copy, PartialEq)]
pub enum Shared {
    Constant(clif::Type, u128),
    Counts { source: Value, form: Form, is_negated: bool },
    OddBytes(Value),
    Places { source: Value, start: u8 },
}

/// Those that the current block has used last, the oldest first, each with whether it is wide and the number of instructions by then.
pub type Recent = Vec<((Shared, bool), clif::Value, usize)>;

/// A shared vector holds a register, so there are few, and only while they are in use.
const MAX_SHARED: usize = 4;
const MAX_IDLE_INSTRUCTIONS: usize = 40;

impl Lowering<'_> {
    pub fn vector(&mut self, inst: &Inst) -> Option<clif::Value> {
        let lane = MemOp::unsigned(inst.form.lane_bits() / 8);
        Some(match inst.op {
            Op::Mul if inst.form == Form::V8 => self.multiply_bytes(inst),
            Op::Smin | Op::Smax | Op::Umin | Op::Umax if let Some(host) = extreme(inst) => {
                let operands = self.operands(inst);
                self.host_instruction(host, inst.form, operands)
            }
            op if let Some(host) = HostInstruction::aes(op) => {
                let operands = [0, inst.args().len() - 1].map(|index| self.value(inst.arg(index)));
                self.host_instruction(host, inst.form, operands)
            }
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
            Op::Shls | Op::Shrs | Op::Sars | Op::Shl | Op::Shr | Op::Sar | Op::Rotl | Op::Rotr => {
                self.shift_lanes(inst)
            }
            _ => return self.scalar_or_lanes(inst).or_else(|| self.rearrange(inst)),
        })
    }

    pub fn shared(&mut self, what: Shared, make: impl FnOnce(&mut Self) -> clif::Value) -> clif::Value {
        let (what, block, func) = ((what, self.is_wide), self.cursor.current_block(), &self.cursor.func);
        self.recent.retain(|&(_, value, used)| {
            let is_here = func.layout.inst_block(func.dfg.value_def(value).unwrap_inst()) == block;
            is_here && func.dfg.num_insts() - used <= MAX_IDLE_INSTRUCTIONS
        });
        let value = match self.recent.iter().position(|recent| recent.0 == what) {
            Some(place) => self.recent.remove(place).1,
            None => make(self),
        };
        if self.recent.len() == MAX_SHARED {
            self.recent.remove(0);
        }
        self.recent.push((what, value, self.cursor.func.dfg.num_insts()));
        value
    }

    pub fn vector_constant(&mut self, ty: clif::Type, bits: u128) -> clif::Value {
        self.shared(Shared::Constant(ty, bits), |this| {
            let constant = this.cursor.func.dfg.constants.insert(bits.to_le_bytes().as_slice().into());
            this.ins().vconst(ty, constant)
        })
    }

    /// The host has no such multiplication, so the even and the odd bytes go through 16-bit lanes.
    fn multiply_bytes(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = [0, 1].map(|index| self.operand(inst.arg(index), Form::V16));
        let even = self.ins().imul(a, b);
        let odd_of_b = self.shared(Shared::OddBytes(inst.arg(1)), |this| {
            let odd_bytes = this.vector_constant(types::I16X8, u128::MAX / 0xffff * 0xff00);
            this.ins().band(b, odd_bytes)
        });
        let odd = if self.has_pmulhrsw {
            let [a, odd_of_b] = [a, odd_of_b].map(|operand| self.cast(operand, types::I8X16));
            self.ins().x86_pmaddubsw(a, odd_of_b)
        } else {
            let [a, b] = [a, odd_of_b].map(|operand| self.ins().ushr_imm_u(operand, 8));
            self.ins().imul(a, b)
        };
        if self.is_wide {
            // The host's shuffle of two vectors would not keep to each half.
            let even_bytes = self.vector_constant(types::I16X8, u128::MAX / 0xffff * 0xff);
            let (even, odd) = (self.ins().band(even, even_bytes), self.ins().ishl_imm_u(odd, 8));
            return self.ins().bor(even, odd);
        }
        self.shuffle_bytes(even, odd, pattern(|byte| byte + byte % 2 * 15))
    }
}

/// The host's minimum or maximum of 64-bit lanes, which Cranelift does not use.
fn extreme(inst: &Inst) -> Option<HostInstruction> {
    let opcode = match inst.op {
        _ if inst.form != Form::V64 => return None,
        Op::Smin => 0x39,
        Op::Umin => 0x3b,
        Op::Smax => 0x3d,
        _ => 0x3f,
    };
    HostInstruction::avx512(opcode, true)
}
