//! Shifts and rotations of lanes. Cranelift has only shifts of all lanes by one count.

use super::lowering::{Lowering, clif_type};
use super::stand_in::HostInstruction;
use super::vector::Shared;
use super::vector_shuffle::pattern;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Form, Inst, MemOp, Op, Value, eval};

/// The host's instruction with a count in each lane. Only its rotations take that modulo the width.
fn with_counts(op: Op, form: Form) -> Option<HostInstruction> {
    let is_wide = form != Form::V32;
    // VBMI implies the instructions on 16-bit lanes.
    let on_words = |opcode| HostInstruction::avx512(opcode, true).filter(|_| has(HostFeatures::AVX512VBMI));
    match (op, form) {
        (Op::Shr, Form::V16) => on_words(0x10),
        (Op::Sar, Form::V16) => on_words(0x11),
        (Op::Shl, Form::V16) => on_words(0x12),
        (Op::Rotl, Form::V16) => on_words(0x70).filter(|_| has(HostFeatures::AVX512VBMI2)),
        (Op::Rotr, Form::V16) => on_words(0x72).filter(|_| has(HostFeatures::AVX512VBMI2)),
        (_, Form::V8 | Form::V16) => None,
        (Op::Rotr, _) => HostInstruction::avx512(0x14, is_wide),
        (Op::Rotl, _) => HostInstruction::avx512(0x15, is_wide),
        (Op::Shr, _) => HostInstruction::avx2(0x45, is_wide),
        (Op::Sar, Form::V32) => HostInstruction::avx2(0x46, is_wide),
        (Op::Sar, _) => HostInstruction::avx512(0x46, is_wide),
        _ => HostInstruction::avx2(0x47, is_wide),
    }
}

/// For a rotation, the shift in its direction and the one back.
fn shifts_of(op: Op) -> Option<[Op; 2]> {
    match op {
        Op::Rotl => Some([Op::Shl, Op::Shr]),
        Op::Rotr => Some([Op::Shr, Op::Shl]),
        _ => None,
    }
}

/// The matrix by which the host's affine transformation does `op` to bytes. A row is a bit of the result.
fn matrix(op: Op, count: u64) -> u64 {
    let units = u64::from_le_bytes(std::array::from_fn(|bit| 1 << bit));
    let args = [units.into(), repeated(Form::V8, count), 0, 0];
    let images = eval::compute(&Inst::new(op, Form::V8, &[]), args, &mut Default::default()).to_le_bytes();
    u64::from_be_bytes(std::array::from_fn(|row| (0..8).map(|bit| (images[bit] >> row & 1) << bit).sum()))
}

fn repeated(form: Form, lane: u64) -> u128 {
    u128::MAX / ((1 << form.lane_bits()) - 1) * u128::from(lane)
}

impl Lowering<'_> {
    pub fn shift_lanes(&mut self, inst: &Inst) -> clif::Value {
        let ([a], form, counts) = (self.operands(inst), inst.form, inst.arg(1));
        let source = &self.function[counts];
        let (op, scalar) = match inst.op {
            Op::Shls => (Op::Shl, Some(counts)),
            Op::Shrs => (Op::Shr, Some(counts)),
            Op::Sars => (Op::Sar, Some(counts)),
            op => (op, ((source.op, source.form) == (Op::Dup, form)).then(|| source.arg(0))),
        };
        let mask = u64::from(form.lane_bits() - 1);
        let known = self.function.constant(scalar.unwrap_or(counts)).and_then(|bits| {
            let count = bits as u64 & mask;
            (scalar.is_some() || bits & repeated(form, mask) == repeated(form, count)).then_some(count)
        });
        match (known, scalar, with_counts(op, form)) {
            (Some(count), ..) => self.shift_by_constant(op, form, a, count),
            (_, None, Some(host)) if shifts_of(op).is_some() => {
                let counts = self.operand(counts, form);
                self.host_instruction(host, form, [a, counts])
            }
            (_, Some(count), None) if with_counts(Op::Shl, form).is_none() || op == Op::Sar => {
                let count = self.narrowed(count, MemOp::U32);
                self.shift_all(op, a, count)
            }
            // Even for one count this is faster, as the host moves that to a vector for each shift.
            (.., host) => {
                let source = scalar.unwrap_or(counts);
                let toward = self.counts(source, form, false);
                let Some([forth, back]) = shifts_of(op).filter(|_| host.is_none()) else {
                    return self.shift_each(op, form, a, toward);
                };
                let away = self.counts(source, form, true);
                let [kept, wrapped] = [(forth, toward), (back, away)].map(|(op, by)| self.shift_each(op, form, a, by));
                self.ins().bor(kept, wrapped)
            }
        }
    }

    fn lanes_of(&mut self, form: Form, lane: u64) -> clif::Value {
        self.vector_constant(clif_type(form), repeated(form, lane))
    }

    /// A scalar or a vector as counts below the width.
    fn counts(&mut self, source: Value, form: Form, is_negated: bool) -> clif::Value {
        self.shared(Shared::Counts { source, form, is_negated }, |this| {
            let counts = if this.function.type_of(source).is_vector() {
                this.operand(source, form)
            } else {
                let count = this.narrowed(source, MemOp::unsigned(form.lane_bits() / 8));
                this.ins().splat(clif_type(form), count)
            };
            let counts = if is_negated { this.ins().ineg(counts) } else { counts };
            let mask = this.lanes_of(form, u64::from(form.lane_bits() - 1));
            this.ins().band(counts, mask)
        })
    }

    fn shift_by_constant(&mut self, op: Op, form: Form, a: clif::Value, count: u64) -> clif::Value {
        let size = form.lane_bits() as u8 / 8;
        if let Some(host) = HostInstruction::affine().filter(|_| form == Form::V8) {
            let matrix = self.lanes_of(Form::V64, matrix(op, count));
            self.host_instruction(host, form, [a, matrix])
        } else if shifts_of(op).is_some() && count.is_multiple_of(8) {
            let bytes = if op == Op::Rotr { count as u8 / 8 } else { size - count as u8 / 8 };
            self.shuffle_bytes(a, a, pattern(|byte| byte - byte % size + (byte + bytes) % size))
        } else if let Some(host) = shifts_of(op).and(with_counts(op, form)) {
            let counts = self.lanes_of(form, count);
            self.host_instruction(host, form, [a, counts])
        } else if let Some([forth, back]) = shifts_of(op) {
            let away = u64::from(form.lane_bits()) - count;
            let [kept, wrapped] =
                [(forth, count), (back, away)].map(|(op, by)| self.shift_by_constant(op, form, a, by));
            self.ins().bor(kept, wrapped)
        } else {
            let count = self.int(count as i64);
            self.shift_all(op, a, count)
        }
    }

    fn shift_all(&mut self, op: Op, a: clif::Value, count: clif::Value) -> clif::Value {
        match (op, shifts_of(op)) {
            (_, Some([forth, back])) => {
                let away = self.ins().ineg(count);
                let [kept, wrapped] = [(forth, count), (back, away)].map(|(op, by)| self.shift_all(op, a, by));
                self.ins().bor(kept, wrapped)
            }
            (Op::Shl, _) => self.ins().ishl(a, count),
            (Op::Shr, _) => self.ins().ushr(a, count),
            _ => self.ins().sshr(a, count),
        }
    }

    /// The counts are below the width.
    fn shift_each(&mut self, op: Op, form: Form, a: clif::Value, counts: clif::Value) -> clif::Value {
        let bits = form.lane_bits();
        if let Some(host) = with_counts(op, form) {
            self.host_instruction(host, form, [a, counts])
        } else if form == Form::V64 {
            let [low, high] = [0, 1].map(|lane| {
                let count = self.ins().extractlane(counts, lane);
                self.shift_all(op, a, count)
            });
            let blended = self.shuffle_bytes(low, high, pattern(|byte| byte + byte / 8 * 16));
            self.cast(blended, clif_type(form))
        } else if let Some(host) = with_counts(op, Form::lanes(2 * bits)) {
            let shifted = self.shift_pairs(op, host, bits, [a, counts]);
            self.cast(shifted, clif_type(form))
        } else {
            (0..bits.ilog2()).map(|bit| 1 << bit).fold(a, |a, step| {
                let (moved, step) = (self.shift_by_constant(op, form, a, step), self.lanes_of(form, step));
                let bit = self.ins().band(counts, step);
                let is_set = self.ins().icmp(IntCC::Equal, bit, step);
                self.ins().bitselect(is_set, moved, a)
            })
        }
    }

    /// Shifts the even and the odd lanes of `bits` bits by `host`, which works on lanes of twice the width.
    fn shift_pairs(&mut self, op: Op, host: HostInstruction, bits: u32, operands: [clif::Value; 2]) -> clif::Value {
        let (wide, half) = (Form::lanes(2 * bits), i64::from(bits));
        let [a, counts] = operands.map(|operand| self.cast(operand, clif_type(wide)));
        let low = self.lanes_of(wide, (1 << bits) - 1);
        let (even_counts, odd_counts) = (self.ins().band(counts, low), self.ins().ushr_imm_u(counts, half));
        // Neither lane of a pair may shift bits into the other.
        let (even, odd) = match op {
            Op::Shl => (a, self.ins().band_not(a, low)),
            Op::Shr => (self.ins().band(a, low), a),
            _ => (self.ins().ishl_imm_u(a, half), a),
        };
        let [even, odd] = [[even, even_counts], [odd, odd_counts]].map(|pair| self.host_instruction(host, wide, pair));
        let even = if op == Op::Sar { self.ins().ushr_imm_u(even, half) } else { even };
        self.ins().bitselect(low, even, odd)
    }
}
