//! Floating-point ops, on the host's instructions where those give the same bits and flags.
//!
//! They differ only where a NaN comes in or goes out, so each op checks for that and then has the
//! evaluator redo it. The check also keeps Cranelift from deleting an op whose flags are all that
//! is wanted of it.

use super::lowering::{Lowering, OWN_MEMORY, clif_type};
use crate::thread::at;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{FloatCond, Form, Inst, IntKind, MemOp, Op, Rounding, Type};

impl Lowering<'_> {
    pub fn float(&mut self, inst: &Inst) -> Option<clif::Value> {
        Some(match inst.op {
            Op::FNeg => self.unary(inst, |this, a| this.ins().fneg(a)),
            Op::FAbs => self.unary(inst, |this, a| this.ins().fabs(a)),
            Op::Copysign => self.binary(inst, |this, a, b| this.ins().fcopysign(a, b)),
            Op::FMin | Op::FMax => self.extreme(inst),
            Op::FSetcond => self.compare_floats(inst),
            Op::ToInt if !matches!(inst.rounding(), Rounding::NearestAway | Rounding::Odd) => self.round_to_int(inst),
            Op::FCmp | Op::FExt | Op::FNarrow | Op::ToInts | Op::FromInts => self.vector_float(inst)?,
            Op::RdMode => {
                let thread = self.thread();
                self.ins().uload8(types::I64, OWN_MEMORY, thread, at::FLOAT_MODE)
            }
            _ => {
                let result = self.rounded(inst)?;
                self.evaluate_if_nan(inst, [result, result], clif_type(inst.form), |_| result)
            }
        })
    }

    pub fn evaluate_if_nan(
        &mut self,
        inst: &Inst,
        [a, b]: [clif::Value; 2],
        ty: clif::Type,
        usual: impl FnOnce(&mut Self) -> clif::Value,
    ) -> clif::Value {
        let mut unordered = self.ins().fcmp(FloatCC::Unordered, a, b);
        if inst.form.ty() == Type::Vec {
            unordered = self.ins().vany_true(unordered);
        }
        self.evaluate_if(unordered, inst, ty, usual)
    }

    /// The ops whose result is a rounded number. The host rounds only in the dynamic mode.
    fn rounded(&mut self, inst: &Inst) -> Option<clif::Value> {
        let widens =
            inst.form == Form::F64 && (inst.op == Op::Cvt || inst.op == Op::FromInt && inst.int_kind().bits() == 32);
        if inst.rounding() != Rounding::Dynamic && !widens {
            return None;
        }
        let ty = clif_type(inst.form);
        Some(match inst.op {
            Op::FAdd => self.binary(inst, |this, a, b| this.ins().fadd(a, b)),
            Op::FSub => self.binary(inst, |this, a, b| this.ins().fsub(a, b)),
            Op::FMul => self.binary(inst, |this, a, b| this.ins().fmul(a, b)),
            Op::FDiv => self.binary(inst, |this, a, b| this.ins().fdiv(a, b)),
            Op::Sqrt => self.unary(inst, |this, a| this.ins().sqrt(a)),
            Op::Fma if self.has_fma => {
                let [a, b, c] = self.operands(inst);
                self.ins().fma(a, b, c)
            }
            Op::Cvt => {
                let source = self.value(inst.arg(0));
                if widens { self.ins().fpromote(ty, source) } else { self.ins().fdemote(ty, source) }
            }
            Op::FromInt => {
                let kind = inst.int_kind();
                let size =
                    if kind.is_signed() { MemOp::signed(kind.bits() / 8) } else { MemOp::unsigned(kind.bits() / 8) };
                let low = self.narrowed(inst.arg(0), size);
                let int = self.widen(low, size);
                if kind == IntKind::U64 {
                    self.ins().fcvt_from_uint(ty, int)
                } else {
                    self.ins().fcvt_from_sint(ty, int)
                }
            }
            _ => return None,
        })
    }

    fn extreme(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = self.operands(inst);
        self.evaluate_if_nan(inst, [a, b], clif_type(inst.form), |this| {
            if inst.op == Op::FMin { this.ins().fmin(a, b) } else { this.ins().fmax(a, b) }
        })
    }

    fn compare_floats(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = self.operands(inst);
        let cond = match inst.float_cond() {
            FloatCond::Eq => FloatCC::UnorderedOrEqual,
            FloatCond::Lt | FloatCond::QuietLt => FloatCC::UnorderedOrLessThan,
            FloatCond::Le | FloatCond::QuietLe => FloatCC::UnorderedOrLessThanOrEqual,
        };
        self.evaluate_if_nan(inst, [a, b], types::I64, |this| {
            let holds = this.ins().fcmp(cond, a, b);
            this.ins().uextend(types::I64, holds)
        })
    }

    fn number(&mut self, form: Form, value: f64) -> clif::Value {
        if form == Form::F32 { self.ins().f32const(value as f32) } else { self.ins().f64const(value) }
    }

    /// Converts inline only numbers that fit the integer however they are rounded.
    fn round_to_int(&mut self, inst: &Inst) -> clif::Value {
        let ([number], kind, form) = (self.operands(inst), inst.int_kind(), inst.form);
        // From this size on, every number is an integer.
        let integral = if form == Form::F32 { 1u64 << 23 } else { 1 << 52 } as f64;
        let mut limit = [i32::MAX as f64, u32::MAX as f64, i64::MAX as f64, i64::MAX as f64][kind as usize];
        if inst.rounding() == Rounding::Dynamic {
            limit = limit.min(integral);
        }
        let (magnitude, limit) = (self.ins().fabs(number), self.number(form, limit));
        let mut outside = self.ins().fcmp(FloatCC::UnorderedOrLessThanOrEqual, limit, magnitude);
        if !kind.is_signed() {
            let zero = self.number(form, 0.0);
            let negative = self.ins().fcmp(FloatCC::UnorderedOrLessThan, number, zero);
            outside = self.ins().bor(outside, negative);
        }
        self.evaluate_if(outside, inst, types::I64, |this| {
            // Each of these raises the inexact flag, as the conversion must.
            let rounded = match inst.rounding() {
                Rounding::Down => this.ins().floor(number),
                Rounding::Up => this.ins().ceil(number),
                Rounding::NearestEven => this.ins().nearest(number),
                Rounding::Dynamic => {
                    let integral = this.number(form, integral);
                    let shift = this.ins().fcopysign(integral, number);
                    let shifted = this.ins().fadd(number, shift);
                    this.ins().fsub(shifted, shift)
                }
                _ => number,
            };
            // This conversion can trap, so it stays even if its result is unused.
            let int = this.ins().fcvt_to_sint(types::I64, rounded);
            if kind != IntKind::U32 {
                return int;
            }
            let word = this.ins().ireduce(types::I32, int);
            this.widen(word, MemOp::S32)
        })
    }
}
