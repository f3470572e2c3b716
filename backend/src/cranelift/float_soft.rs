//! Shorter ways than the evaluator's to the results that the host's instructions do not give.

use super::lowering::{Lowering, clif_type};
use crate::stubs::{self, Stub};
use crate::thread::at;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::float::{Format, Unit, is_arithmetic};
use rvrun_ir::{FloatState, Form, Header, Inst, Op, Rounding, eval};
use std::arch::naked_asm;
use std::mem::offset_of;

/// Defines a stub that stands in for `stubs::evaluate`, for operands of one format.
///
/// With a quiet NaN among them, and neither a signaling one nor an infinity, result and flags are fixed.
/// They are then taken from the description's upper half, which `evaluator_call` fills.
macro_rules! quiet_nan_stub {
    ($name:ident, $format:expr) => {
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            naked_asm!(
                "push rax; push rcx; push rdx",
                "movzx ecx, byte ptr [rbp + {description} + 4]",
                "xor edx, edx",
                // The top 32 bits of each operand, without the sign.
                "2: mov eax, [rbp + rcx + {top}]",
                "shl eax, {shift}",
                "sub eax, {infinity}",
                "jb 3f",
                "cmp eax, {quiet}",
                "jb 4f",
                "inc edx",
                "3: sub ecx, 16",
                "jae 2b",
                "test edx, edx",
                "jz 4f",
                "mov al, [rbp + {description} + 5]",
                "or [rbp + {flags}], al",
                "mov eax, 2; mov cl, [rbp + {description} + 6]; shl rax, cl",
                "mov edx, 1; mov cl, [rbp + {description} + 7]; shl rdx, cl",
                "sub rax, rdx",
                "mov [rbp + {result}], rax",
                "pop rdx; pop rcx; pop rax; ret",
                "4: mov dword ptr [rbp + {description} + 4], 0",
                "pop rdx; pop rcx; pop rax",
                "jmp {evaluate}",
                top = const at::OPERANDS + if $format.bits() == 64 { 4 } else { 0 },
                shift = const if $format.bits() == 16 { 17 } else { 1 },
                infinity = const ($format.infinity() << (65 - $format.bits()) >> 32) as i32,
                quiet = const ($format.canonical_nan() - $format.infinity()) << (65 - $format.bits()) >> 32,
                description = const at::DESCRIPTION,
                flags = const at::FLOAT_FLAGS,
                result = const at::OPERANDS,
                evaluate = sym stubs::evaluate,
            )
        }
    };
}

quiet_nan_stub!(on_halves, Format::Half);
quiet_nan_stub!(on_singles, Format::Single);
quiet_nan_stub!(on_doubles, Format::Double);

/// The stub that evaluates `inst`, and the description to give it.
pub fn evaluator_call(inst: &Inst) -> (Stub, i64) {
    let bits = match (inst.op, inst.form) {
        (Op::FromHalf, _) => 16,
        (Op::Cvt, form) => 32 + 64 - form.lane_bits(),
        (op, Form::F16 | Form::F32 | Form::F64)
            if is_arithmetic(op) || matches!(op, Op::FSetcond | Op::ToHalf | Op::ToInt) =>
        {
            inst.form.lane_bits()
        }
        _ => return (Stub::Evaluate, stubs::describe(inst)),
    };
    let (format, mut state) = (Format::of_bits(bits), FloatState::default());
    let result = eval::compute(inst, [format.canonical_nan().into(); 4], &mut state) as u64;
    // Each such result is one run of ones: twice its highest bit, less its lowest.
    let (highest, lowest) = result.checked_ilog2().map_or((0, 1), |highest| (highest, result.trailing_zeros()));
    let last_operand = 16 * (inst.args().len() as u8 - 1);
    let fixed = i64::from_le_bytes([0, 0, 0, 0, last_operand, state.flags, highest as u8, lowest as u8]);
    let stub = [Stub::EvaluateHalves, Stub::EvaluateSingles, Stub::EvaluateDoubles][format as usize];
    (stub, stubs::describe(inst) | fixed)
}

unsafe extern "C" fn arithmetic(state: *mut FloatState, a: u64, b: u64, c: u64, description: u32) -> u64 {
    let [op, bits, rounding, _] = description.to_le_bytes();
    // SAFETY: translated code passes its own state, and is waiting for this call.
    let mut unit = Unit::new(Format::of_bits(bits.into()), Rounding::from_byte(rounding), unsafe { &mut *state });
    unit.arithmetic(Op::ALL[usize::from(op)], [a, b, c])
}

impl Lowering<'_> {
    /// Scalar arithmetic in a mode that is seldom or never the host's. It is a plain call, which saves only live registers.
    pub fn in_software(&mut self, inst: &Inst) -> clif::Value {
        let ty = clif_type(inst.form);
        let mut args = [self.address(at::env(offset_of!(Header, float) as u32)); 5];
        for (place, &arg) in args[1..].iter_mut().zip(inst.args()) {
            let number = self.value(arg);
            let bits = self.cast(number, ty.as_int());
            *place = if ty == types::F32 { self.ins().uextend(types::I64, bits) } else { bits };
        }
        args[4] = self.int(u32::from_le_bytes([inst.op as u8, inst.form.lane_bits() as u8, inst.attr, 0]).into());
        let bits = self.call_function(arithmetic as *const (), &args);
        let bits = if ty == types::F32 { self.ins().ireduce(types::I32, bits) } else { bits };
        self.cast(bits, ty)
    }
}
