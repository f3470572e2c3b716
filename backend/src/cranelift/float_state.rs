//! The guest's rounding mode and flags, which `mxcsr` keeps in the host's control register.

use super::lowering::{Lowering, OWN_MEMORY, clif_type};
use super::machine::{Call, Symbol};
use crate::stubs::Stub;
use crate::thread::at;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::float::flags;
use rvrun_ir::{Form, Inst, Op, Rounding};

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
        let form = if inst.op == Op::ToHalf { Form::F16 } else { inst.form };
        self.evaluate_if(differs, inst, clif_type(form), |this| {
            let dynamic = inst.with_attr(Rounding::Dynamic as u8);
            let result = this.float(&dynamic).or_else(|| this.evaluate(inst)).expect("the op has a result");
            this.cast(result, clif_type(form))
        })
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
