//! The guest's rounding mode and flags, which `mxcsr` keeps in the host's control register.

use super::lowering::{Lowering, OWN_MEMORY, clif_type};
use super::machine::{Call, Symbol};
use super::stand_in::{HostInstruction, MULTIPLY_ADD};
use crate::stubs::Stub;
use crate::thread::at;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::float::{Format, flags};
use rvrun_ir::{Form, Inst, Op, Rounding, Type};

impl Lowering<'_> {
    /// The result of a write means nothing.
    pub fn access_state(&mut self, inst: &Inst) -> clif::Value {
        match inst.op {
            Op::RdFlags => {
                self.call_stub(Stub::CollectFlags);
                self.state_byte(at::FLOAT_FLAGS)
            }
            Op::WrFlags => self.set_state(inst, at::FLOAT_FLAGS, flags::ALL),
            Op::RdMode => self.state_byte(at::FLOAT_MODE),
            // libm sets the mode that is already set on the way into and out of many functions.
            _ => {
                let (old, new) = (self.state_byte(at::FLOAT_MODE), self.value(inst.arg(0)));
                let differs = self.ins().icmp(IntCC::NotEqual, old, new);
                self.detour_if(differs, |this| {
                    this.call_stub(Stub::CollectFlags);
                    this.set_state(inst, at::FLOAT_MODE, 7);
                });
                old
            }
        }
    }

    /// Go, HotSpot and V8 spell out the default mode in every instruction, so it is usually the host's.
    pub fn in_static_mode(&mut self, inst: &Inst) -> clif::Value {
        let mode = self.state_byte(at::FLOAT_MODE);
        let differs = self.ins().icmp_imm_u(IntCC::NotEqual, mode, i64::from(inst.attr));
        self.evaluate_if(differs, inst, clif_type(inst.form), |this| {
            let dynamic = inst.with_attr(Rounding::Dynamic as u8);
            let result = this.float(&dynamic).or_else(|| this.evaluate(inst)).expect("the op has a result");
            this.cast(result, clif_type(inst.form))
        })
    }

    /// With AVX-512, an instruction can name its mode, but then raises no flags. They come from running it in
    /// the dynamic mode too, which gives the same ones except near overflow and underflow.
    pub fn in_own_mode(&mut self, inst: &Inst) -> Option<clif::Value> {
        let opcode = match (inst.op, inst.form) {
            (_, Form::F16) => return None,
            (Op::Sqrt, _) => 0x51,
            (Op::FAdd, _) => 0x58,
            (Op::FMul, _) => 0x59,
            (Op::Cvt, Form::F32) => 0x5a,
            (Op::FSub, _) => 0x5c,
            (Op::FDiv, _) => 0x5e,
            (Op::Fma, _) => MULTIPLY_ADD,
            _ => return None,
        };
        let source = self.function.type_of(inst.arg(0));
        let host = HostInstruction::rounded(opcode, source == Type::F64, inst.rounding())?;
        let lanes = |ty| if ty == Type::F64 { Form::VF64 } else { Form::VF32 };
        if inst.op == Op::Fma {
            let addend = self.value(inst.arg(2));
            self.store_own(addend, at::ADDEND);
        }
        let operands = [inst.arg(0), inst.arg(usize::from(inst.args().len() > 1))].map(|arg| {
            let number = self.value(arg);
            self.ins().splat(clif_type(lanes(source)), number)
        });
        let results = self.host_instruction(host, lanes(inst.form.ty()), operands);
        let (result, ty) = (self.ins().extractlane(results, 0), clif_type(inst.form));

        let format = Format::of_bits(inst.form.lane_bits());
        let (least, limit) =
            (2 * format.smallest_normal() as i64, (format.infinity() - format.smallest_normal()) as i64);
        let bits = self.cast(result, ty.as_int());
        let magnitude = self.ins().band_imm_u(bits, (format.sign_bit() - 1) as i64);
        let above = self.ins().iadd_imm_s(magnitude, -least);
        let is_outside = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, above, limit - least);
        let is_nonzero = self.ins().icmp_imm_u(IntCC::NotEqual, magnitude, 0);
        let is_near_limit = self.ins().band(is_outside, is_nonzero);
        Some(self.evaluate_if(is_near_limit, inst, ty, |this| {
            this.float(&inst.with_attr(Rounding::Dynamic as u8));
            result
        }))
    }

    fn state_byte(&mut self, place: i32) -> clif::Value {
        let address = self.address(place);
        self.ins().uload8(types::I64, OWN_MEMORY, address, 0)
    }

    fn set_state(&mut self, inst: &Inst, place: i32, mask: u8) -> clif::Value {
        let (address, value) = (self.address(place), self.value(inst.arg(0)));
        let byte = self.ins().band_imm_u(value, i64::from(mask));
        self.ins().istore8(OWN_MEMORY, byte, address, 0);
        self.call_stub(Stub::AcquireFloatState);
        byte
    }

    fn call_stub(&mut self, stub: Stub) {
        self.call_quietly(Symbol::Call(Call::Stub(stub)));
    }
}
