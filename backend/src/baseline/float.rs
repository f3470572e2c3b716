//! The common floating-point ops. A NaN, which the host treats differently, goes to the evaluator.

use super::Lowering;
use crate::Code;
use crate::assembler::{R11, RAX, Reg};
use crate::stubs::Stub;
use crate::thread::at;
use rvrun_host::{HostFeatures, has};
use rvrun_ir::float::flags;
use rvrun_ir::{Cond, FloatCond, Form, Inst, IntKind, Op, Rounding, Value};

/// One of two instructions, for singles and for doubles.
macro_rules! either {
    ($code:expr, $is_double:expr; $single:ident $double:ident $($operands:tt)*) => {
        if $is_double { x64!($code; $double $($operands)*) } else { x64!($code; $single $($operands)*) }
    };
}

impl Lowering<'_> {
    /// Lowers `inst` if it is one of these ops.
    pub(super) fn float(&mut self, value: Value, inst: &Inst) -> bool {
        if !matches!(inst.form, Form::F32 | Form::F64 | Form::None) {
            return false;
        }
        let (dynamic, double) = (inst.attr == Rounding::Dynamic as u8, inst.form == Form::F64);
        let host_has_mode = dynamic || inst.attr < Rounding::NearestAway as u8;
        let truncates = inst.attr == Rounding::TowardZero as u8;
        let result = match inst.op {
            Op::FNeg | Op::FAbs => self.change_sign(inst),
            Op::Copysign => self.copy_sign(inst),
            Op::Cvt if double => self.rounded(inst),
            Op::ToInt if inst.int_kind().is_signed() && (dynamic || truncates) => self.round_to_int(inst),
            Op::FromInt if inst.int_kind() != IntKind::U64 && (dynamic || double && inst.int_kind().bits() == 32) => {
                self.round_from_int(inst)
            }
            Op::RdFlags | Op::WrFlags | Op::RdMode | Op::WrMode => self.access_state(inst),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Sqrt | Op::Cvt if host_has_mode => self.rounded(inst),
            Op::Fma if host_has_mode && has(HostFeatures::FMA) => self.rounded(inst),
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

    fn copy_sign(&mut self, inst: &Inst) -> Reg {
        self.copy_to(inst.arg(1), R11);
        let (result, sign) = (self.change_sign(inst), inst.form.lane_bits() as i8 - 1);
        x64!(self.code; shr r11, sign; shl r11, sign; or Rq(result), r11);
        result
    }

    /// The result of a write means nothing.
    fn access_state(&mut self, inst: &Inst) -> Reg {
        let result = self.allocate();
        let set = |code: &mut Code, place: i32, mask: u8| {
            x64!(code; and r11d, mask.into(); mov [rbp + place], r11b);
            code.call_stub(Stub::AcquireFloatState);
        };
        inst.args().iter().for_each(|&arg| self.copy_to(arg, R11));
        match inst.op {
            Op::RdFlags => {
                self.code.call_stub(Stub::CollectFlags);
                x64!(self.code; movzx Rd(result), BYTE [rbp + at::FLOAT_FLAGS]);
            }
            Op::WrFlags => set(self.code, at::FLOAT_FLAGS, flags::ALL),
            Op::RdMode => x64!(self.code; movzx Rd(result), BYTE [rbp + at::FLOAT_MODE]),
            _ => {
                x64!(self.code; cmp r11b, [rbp + at::FLOAT_MODE]; je BYTE 0);
                self.code.skip(|code| {
                    code.call_stub(Stub::CollectFlags);
                    set(code, at::FLOAT_MODE, 7);
                });
            }
        }
        result
    }

    /// The host gives the smallest integer for a number that does not fit, and only that overflows when 1 is taken away.
    fn round_to_int(&mut self, inst: &Inst) -> Reg {
        let (result, double) = (self.load_operands(inst), inst.form == Form::F64);
        let (wide, truncates) = (inst.int_kind() == IntKind::S64, inst.rounding() == Rounding::TowardZero);
        match (wide, truncates) {
            (true, true) => either!(self.code, double; cvttss2si cvttsd2si rax, xmm0),
            (true, false) => either!(self.code, double; cvtss2si cvtsd2si rax, xmm0),
            (false, true) => either!(self.code, double; cvttss2si cvttsd2si eax, xmm0),
            (false, false) => either!(self.code, double; cvtss2si cvtsd2si eax, xmm0),
        }
        if wide {
            x64!(self.code; cmp rax, 1; jo DWORD 0)
        } else {
            x64!(self.code; cdqe; cmp eax, 1; jo DWORD 0)
        }
        self.with_fallback(inst, result, |code| code.copy(result, RAX));
        result
    }

    fn round_from_int(&mut self, inst: &Inst) -> Reg {
        self.copy_to(inst.arg(0), RAX);
        match inst.int_kind() {
            IntKind::S32 => x64!(self.code; cdqe),
            IntKind::U32 => x64!(self.code; mov eax, eax),
            _ => {}
        }
        let result = self.allocate();
        x64!(self.code; xorps xmm0, xmm0);
        either!(self.code, inst.form == Form::F64; cvtsi2ss cvtsi2sd xmm0, rax);
        x64!(self.code; movq Rq(result), xmm0);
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
        either!(self.code, form == Form::F64; ucomiss ucomisd xmm0, Rx(other));
        x64!(self.code; jp DWORD 0);
    }

    fn rounded(&mut self, inst: &Inst) -> Reg {
        let result = self.load_operands(inst);
        let double = inst.form == Form::F64;
        if inst.rounding() != Rounding::Dynamic && !(inst.op == Op::Cvt && double) {
            // If the host is in another mode, a NaN as an operand leads to the evaluator, and raises nothing.
            x64!(self.code; cmp BYTE [rbp + at::FLOAT_MODE], inst.attr as i8; je BYTE 0);
            self.code.skip(|code| x64!(code; pcmpeqd xmm0, xmm0));
        }
        match inst.op {
            Op::FAdd => either!(self.code, double; addss addsd xmm0, xmm1),
            Op::FSub => either!(self.code, double; subss subsd xmm0, xmm1),
            Op::FMul => either!(self.code, double; mulss mulsd xmm0, xmm1),
            Op::FDiv => either!(self.code, double; divss divsd xmm0, xmm1),
            Op::Sqrt => either!(self.code, double; sqrtss sqrtsd xmm0, xmm0),
            Op::Cvt => either!(self.code, double; cvtsd2ss cvtss2sd xmm0, xmm0),
            _ => either!(self.code, double; vfmadd213ss vfmadd213sd xmm0, xmm1, xmm2),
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
