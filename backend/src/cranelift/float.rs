//! Floating-point ops, on the host's instructions where those give the same bits and flags.
//!
//! They differ only where a NaN comes in or goes out, so each op checks for that and then has the
//! evaluator redo it. The check also keeps Cranelift from deleting an op whose flags are all that
//! is wanted of it. Arithmetic shares its checks, in `float_check`.

use super::lowering::{Lowering, clif_type};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::float::{Format, is_arithmetic};
use rvrun_ir::{FloatCond, Form, Inst, IntKind, MemOp, Op, Rounding, Type};
use smallvec::SmallVec;

/// Whether `inst` rounds in a static mode that the host has. Conversions between numbers and integers
/// mostly manage without the host's mode.
fn needs_static_mode(inst: &Inst) -> bool {
    let rounds = match inst.op {
        op if is_arithmetic(op) => true,
        Op::Cvt => inst.form == Form::F32,
        _ => false,
    };
    rounds && inst.attr < Rounding::NearestAway as u8
}

/// Whether a scalar op names a mode that is seldom or never the host's.
pub fn is_in_rare_mode(inst: &Inst) -> bool {
    inst.form.ty() != Type::Vec && inst.attr != Rounding::Dynamic as u8 && inst.attr != Rounding::NearestEven as u8
}

/// Whether a conversion from an integer never rounds.
pub fn is_exact(inst: &Inst) -> bool {
    inst.form == Form::F64 && inst.int_kind().bits() == 32
}

impl Lowering<'_> {
    pub fn float(&mut self, inst: &Inst) -> Option<clif::Value> {
        Some(match inst.op {
            _ if is_in_rare_mode(inst)
                && let Some(result) = self.in_own_mode(inst) =>
            {
                result
            }
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Sqrt
                if inst.form == Form::F16
                    && is_in_rare_mode(inst)
                    && let Some(result) = self.half(inst) =>
            {
                result
            }
            op if is_in_rare_mode(inst) && is_arithmetic(op) => self.in_software(inst),
            _ if needs_static_mode(inst) => self.in_static_mode(inst),
            Op::FromInt if inst.rounding() != Rounding::Dynamic || is_exact(inst) => self.round_from_int(inst),
            _ if inst.form == Form::F16 || matches!(inst.op, Op::ToHalf | Op::FromHalf) => self.half(inst)?,
            _ if inst.form == Form::VF16 => self.half_lanes(inst)?,
            Op::FNeg => self.unary(inst, |this, a| this.ins().fneg(a)),
            Op::FAbs => self.unary(inst, |this, a| this.ins().fabs(a)),
            Op::Copysign => self.binary(inst, |this, a, b| this.ins().fcopysign(a, b)),
            Op::FMin | Op::FMax => self.extreme(inst),
            Op::FTest => self.binary(inst, |this, a, b| this.compare_numbers(inst, a, b)),
            Op::FSetcond => self.binary(inst, |this, a, b| {
                // In the order of the comparison proper, so that the host need make only one.
                let unordered = this.ins().fcmp(FloatCC::Unordered, b, a);
                this.detour_if(unordered, |this| _ = this.evaluate(inst));
                this.compare_numbers(inst, a, b)
            }),
            Op::ToInt if inst.rounding() != Rounding::Odd => self.unary(inst, |this, a| this.round_to_int(inst, a)),
            Op::FCmp | Op::FNarrow | Op::ToInts | Op::FromInts => self.vector_float(inst)?,
            Op::RdFlags | Op::WrFlags | Op::RdMode | Op::WrMode => self.access_state(inst),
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
            unordered = self.ins().vhigh_bits(types::I32, unordered);
        }
        self.evaluate_if(unordered, inst, ty, usual)
    }

    /// Runs `rare` out of line if `condition` holds, and goes on either way.
    pub fn detour_if(&mut self, condition: clif::Value, rare: impl FnOnce(&mut Self)) {
        let done = self.sibling_block();
        self.leave_if(condition, |this| {
            rare(this);
            this.ins().jump(done, &[]);
        });
        self.ins().jump(done, &[]);
        self.cursor.goto_bottom(done);
    }

    /// The ops whose result is a rounded number. The host rounds only in the dynamic mode.
    pub fn rounded(&mut self, inst: &Inst) -> Option<clif::Value> {
        Some(match inst.op {
            Op::Cvt if inst.form == Form::F64 => {
                let single = self.value(inst.arg(0));
                self.ins().fpromote(types::F64, single)
            }
            Op::FExt => self.widen_lanes(inst)?,
            _ if inst.rounding() != Rounding::Dynamic => return None,
            Op::Fma if !self.has_fma => return None,
            op if is_arithmetic(op) => {
                let operands: SmallVec<[_; 3]> = inst.args().iter().map(|&arg| self.operand(arg, inst.form)).collect();
                self.arithmetic(op, &operands)
            }
            Op::Cvt => {
                let source = self.value(inst.arg(0));
                self.ins().fdemote(types::F32, source)
            }
            Op::FromInt => {
                let (ty, integer) = (clif_type(inst.form), self.integer_operand(inst));
                match inst.int_kind() {
                    IntKind::U64 => self.ins().fcvt_from_uint(ty, integer),
                    _ => self.ins().fcvt_from_sint(ty, integer),
                }
            }
            _ => return None,
        })
    }

    pub fn arithmetic(&mut self, op: Op, operands: &[clif::Value]) -> clif::Value {
        match (op, operands) {
            (Op::FAdd, &[a, b]) => self.ins().fadd(a, b),
            (Op::FSub, &[a, b]) => self.ins().fsub(a, b),
            (Op::FMul, &[a, b]) => self.ins().fmul(a, b),
            (Op::FDiv, &[a, b]) => self.ins().fdiv(a, b),
            (Op::Sqrt, &[a]) => self.ins().sqrt(a),
            (Op::Fma, &[a, b, c]) => self.ins().fma(a, b, c),
            _ => unreachable!("{op:?} is not arithmetic"),
        }
    }

    /// The operand of a conversion from an integer, extended to 64 bits.
    pub fn integer_operand(&mut self, inst: &Inst) -> clif::Value {
        let kind = inst.int_kind();
        let size = if kind.is_signed() { MemOp::signed(kind.bits() / 8) } else { MemOp::unsigned(kind.bits() / 8) };
        let low = self.narrowed(inst.arg(0), size);
        self.widen(low, size)
    }

    /// For a static mode, or an integer that is never rounded.
    fn round_from_int(&mut self, inst: &Inst) -> clif::Value {
        let (kind, ty, integer) = (inst.int_kind(), clif_type(inst.form), self.integer_operand(inst));
        let convert = |this: &mut Self| match inst.form {
            Form::F16 => {
                let half = this.half(&inst.with_attr(Rounding::Dynamic as u8));
                half.or_else(|| this.evaluate(inst)).expect("the op has a result")
            }
            _ => this.ins().fcvt_from_sint(ty, integer),
        };
        if is_exact(inst) {
            return convert(self);
        }
        // The mode does not matter for an integer that fits the fraction, as in libm's `floor`.
        let limit = 1 << Format::of_bits(inst.form.lane_bits()).fraction_bits();
        let biased = if kind.is_signed() { self.ins().iadd_imm_s(integer, limit) } else { integer };
        let too_large = self.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, biased, 2 * limit);
        self.evaluate_if(too_large, inst, ty, convert)
    }

    fn extreme(&mut self, inst: &Inst) -> clif::Value {
        let [a, b] = self.operands(inst);
        if inst.form.ty() != Type::Vec {
            return self.scalar_extreme(inst, a, b);
        }
        self.evaluate_if_nan(inst, [a, b], clif_type(inst.form), |this| {
            // Cranelift's `fmax` on lanes subtracts, which gives -0 when rounding down. Equal
            // numbers differ at most in the sign of zero, which combining their bits settles.
            let [a_is_less, b_is_less] = [(a, b), (b, a)].map(|(x, y)| {
                let less = this.ins().fcmp(FloatCC::LessThan, x, y);
                this.cast(less, clif_type(inst.form))
            });
            if inst.op == Op::FMin {
                let [a, b] = [(a, b_is_less), (b, a_is_less)].map(|(x, loses)| this.ins().band_not(x, loses));
                this.ins().bor(a, b)
            } else {
                let [a, b] = [(a, a_is_less), (b, b_is_less)].map(|(x, loses)| this.ins().bor(x, loses));
                this.ins().band(a, b)
            }
        })
    }

    fn scalar_extreme(&mut self, inst: &Inst, a: clif::Value, b: clif::Value) -> clif::Value {
        let (unordered, done) = (self.ins().fcmp(FloatCC::Unordered, a, b), self.sibling_block());
        self.leave_if(unordered, |this| {
            // A quiet comparison raises the same flags, and has a short way through the evaluator.
            this.evaluate(&Inst::new(Op::FSetcond, inst.form, inst.args()).with_attr(FloatCond::QuietLt as u8));
            let bits = this
                .ins()
                .iconst(clif_type(inst.form).as_int(), Format::of_bits(inst.form.lane_bits()).canonical_nan() as i64);
            let nan = this.cast(bits, clif_type(inst.form));
            let number = [a, b].into_iter().fold(nan, |other, operand| {
                let is_number = this.ins().fcmp(FloatCC::Ordered, operand, operand);
                this.ins().select(is_number, operand, other)
            });
            this.ins().jump(done, &[number.into()]);
        });
        let number = if inst.op == Op::FMin { self.ins().fmin(a, b) } else { self.ins().fmax(a, b) };
        self.ins().jump(done, &[number.into()]);
        self.cursor.goto_bottom(done);
        self.cursor.func.dfg.append_block_param(done, clif_type(inst.form))
    }

    /// This raises no flag that counts, so Cranelift may merge it into a branch.
    pub fn compare_numbers(&mut self, inst: &Inst, a: clif::Value, b: clif::Value) -> clif::Value {
        let holds = match inst.float_cond() {
            FloatCond::Eq if a == b => self.ins().fcmp(FloatCC::Ordered, a, a),
            FloatCond::Eq => self.ins().fcmp(FloatCC::Equal, b, a),
            FloatCond::Lt | FloatCond::QuietLt => self.ins().fcmp(FloatCC::GreaterThan, b, a),
            FloatCond::Le | FloatCond::QuietLe => self.ins().fcmp(FloatCC::GreaterThanOrEqual, b, a),
        };
        self.ins().uextend(types::I64, holds)
    }

    /// Cranelift makes both numbers before it selects one. The check of a NaN box all but never fails,
    /// so its NaN is made out of line.
    pub fn check_box(&mut self, inst: &Inst) -> Option<clif::Value> {
        let format = match inst.form {
            Form::F32 => Format::Single,
            Form::I64 => Format::Half,
            _ => return None,
        };
        self.function.constant(inst.arg(3)).filter(|&bits| bits == format.canonical_nan().into())?;
        let (fails, done) = (self.compare(inst.cond().inverse(), inst.arg(0), inst.arg(1)), self.sibling_block());
        let give = |this: &mut Self, index| {
            let number = this.value(inst.arg(index));
            this.ins().jump(done, &[number.into()]);
        };
        self.leave_if(fails, |this| give(this, 3));
        give(self, 2);
        self.cursor.goto_bottom(done);
        Some(self.cursor.func.dfg.append_block_param(done, clif_type(inst.form)))
    }

    fn number(&mut self, form: Form, value: f64) -> clif::Value {
        if form == Form::F32 { self.ins().f32const(value as f32) } else { self.ins().f64const(value) }
    }

    /// Cranelift's scalar conversion checks the range again, with a branch that is taken. The one on lanes
    /// does not, and gives the least integer for all that is out of range.
    fn truncate_single(&mut self, inst: &Inst, number: clif::Value) -> clif::Value {
        let copies = self.ins().splat(types::F32X4, number);
        let integers = self.ins().x86_cvtt2dq(types::I32X4, copies);
        let word = self.ins().extractlane(integers, 0);
        let is_least = self.ins().icmp_imm_u(IntCC::Equal, word, 1 << 31);
        self.evaluate_if(is_least, inst, types::I64, |this| this.widen(word, MemOp::S32))
    }

    /// What gives the integer for a static mode when it is truncated. This raises the inexact flag, as a conversion must.
    pub fn round_for_truncation(&mut self, number: clif::Value, rounding: Rounding) -> clif::Value {
        match rounding {
            Rounding::Down => self.ins().floor(number),
            Rounding::Up => self.ins().ceil(number),
            Rounding::NearestEven => self.ins().nearest(number),
            Rounding::NearestAway => {
                let whole = self.ins().trunc(number);
                let fraction = self.ins().fsub(number, whole);
                let doubled = self.ins().fadd(fraction, fraction);
                let carry = self.ins().trunc(doubled);
                self.ins().fadd(whole, carry)
            }
            _ => number,
        }
    }

    /// Converts inline only numbers that fit the integer however they are rounded.
    pub fn round_to_int(&mut self, inst: &Inst, number: clif::Value) -> clif::Value {
        let (kind, form) = (inst.int_kind(), inst.form);
        if (form, kind, inst.rounding()) == (Form::F32, IntKind::S32, Rounding::TowardZero) {
            return self.truncate_single(inst, number);
        }
        // From this size on, every number is an integer.
        let integral = if form == Form::F32 { 1u64 << 23 } else { 1 << 52 } as f64;
        let mut limit = [i32::MAX as f64, u32::MAX as f64, i64::MAX as f64, i64::MAX as f64][kind as usize];
        if inst.rounding() == Rounding::Dynamic {
            limit = limit.min(integral);
        }
        // The top 32 bits order the magnitudes well enough, and put negative numbers and NaNs above them.
        let (top, limit) = if form == Form::F32 {
            (self.cast(number, types::I32), (limit as f32).to_bits())
        } else {
            let bits = self.cast(number, types::I64);
            let high = self.ins().ushr_imm_u(bits, 32);
            (self.ins().ireduce(types::I32, high), (limit.to_bits() >> 32) as u32)
        };
        let top = if kind.is_signed() { self.ins().band_imm_u(top, i64::from(i32::MAX)) } else { top };
        let outside = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, top, i64::from(limit));
        self.evaluate_if(outside, inst, types::I64, |this| {
            let rounded = match inst.rounding() {
                Rounding::Dynamic => {
                    let integral = this.number(form, integral);
                    let shift = this.ins().fcopysign(integral, number);
                    let shifted = this.ins().fadd(number, shift);
                    this.ins().fsub(shifted, shift)
                }
                rounding => this.round_for_truncation(number, rounding),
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
