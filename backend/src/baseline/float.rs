//! The common floating-point ops. A NaN, which the host treats differently, goes to the evaluator.

use super::Lowering;
use super::assembler::{RAX, Reg};
use rvrun_ir::{Cond, FloatCond, Form, Inst, Op, Rounding, Value};
use std::arch::is_x86_feature_detected;

impl Lowering<'_> {
    /// Lowers `inst` if it is one of these ops.
    pub(super) fn float(&mut self, value: Value, inst: &Inst) -> bool {
        if !matches!(inst.form, Form::F32 | Form::F64) {
            return false;
        }
        let dynamic = inst.attr == Rounding::Dynamic as u8;
        let result = match inst.op {
            Op::FNeg | Op::FAbs => self.change_sign(inst),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Sqrt | Op::Cvt if dynamic => self.rounded(inst),
            Op::Fma if dynamic && is_x86_feature_detected!("fma") => self.rounded(inst),
            Op::FSetcond => self.compare_floats(inst),
            _ => return false,
        };
        self.consume(inst);
        self.define(value, result);
        true
    }

    fn change_sign(&mut self, inst: &Inst) -> Reg {
        let (result, sign) = (self.scratch_copy(inst.arg(0)), inst.form.lane_bits() as i8 - 1);
        if inst.op == Op::FNeg {
            x64!(self.code; btc Rq(result), BYTE sign)
        } else {
            x64!(self.code; btr Rq(result), BYTE sign)
        }
        result
    }

    /// Puts the operands in `xmm0` and up, and takes a register for the result.
    fn load_operands(&mut self, inst: &Inst) -> Reg {
        for (&arg, xmm) in inst.args().iter().zip(0u8..) {
            self.copy_to(arg, RAX);
            x64!(self.code; movq Rx(xmm), rax);
        }
        self.allocate()
    }

    /// Sets the flags by `xmm0` and `other`, and starts a jump that a NaN takes.
    fn jump_if_unordered(&mut self, form: Form, other: u8) {
        if form == Form::F64 {
            x64!(self.code; ucomisd xmm0, Rx(other))
        } else {
            x64!(self.code; ucomiss xmm0, Rx(other))
        }
        x64!(self.code; jp DWORD 0);
    }

    fn rounded(&mut self, inst: &Inst) -> Reg {
        let result = self.load_operands(inst);
        let double = inst.form == Form::F64;
        macro_rules! either {
            ($single:ident $double:ident $($operands:tt)*) => {
                if double { x64!(self.code; $double $($operands)*) } else { x64!(self.code; $single $($operands)*) }
            };
        }
        match inst.op {
            Op::FAdd => either!(addss addsd xmm0, xmm1),
            Op::FSub => either!(subss subsd xmm0, xmm1),
            Op::FMul => either!(mulss mulsd xmm0, xmm1),
            Op::FDiv => either!(divss divsd xmm0, xmm1),
            Op::Sqrt => either!(sqrtss sqrtsd xmm0, xmm0),
            Op::Cvt => either!(cvtsd2ss cvtss2sd xmm0, xmm0),
            _ => either!(vfmadd213ss vfmadd213sd xmm0, xmm1, xmm2),
        }
        self.jump_if_unordered(inst.form, 0);
        self.with_fallback(inst, result, |code| {
            if double { x64!(code; movq Rq(result), xmm0) } else { x64!(code; movd Rd(result), xmm0) }
        });
        result
    }

    fn compare_floats(&mut self, inst: &Inst) -> Reg {
        let result = self.load_operands(inst);
        self.jump_if_unordered(inst.form, 1);
        let cond = match inst.float_cond() {
            FloatCond::Eq => Cond::Eq,
            FloatCond::Lt | FloatCond::QuietLt => Cond::Ltu,
            FloatCond::Le | FloatCond::QuietLe => Cond::Leu,
        };
        self.with_fallback(inst, result, |code| code.set_if(cond, result));
        result
    }
}
