//! Ops that move bytes between lanes, or change the width of lanes.

use super::lowering::{Lowering, clif_type};
use super::stand_in::HostInstruction;
use super::vector::Shared;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{Form, Inst, Op, Value};

/// For each byte of a vector, its place in two others. Any greater place stands for zero.
pub type Pattern = [u8; 16];

pub fn pattern(place: impl Fn(u8) -> u8) -> Pattern {
    std::array::from_fn(|byte| place(byte as u8))
}

impl Lowering<'_> {
    pub fn rearrange(&mut self, inst: &Inst) -> Option<clif::Value> {
        let bits = inst.form.lane_bits();
        Some(match inst.op {
            Op::Shuffle => self.shuffle(inst),
            Op::ExtLowS | Op::ExtLowU if let Some(extended) = self.extend_at_once(inst) => extended,
            Op::ExtLowS | Op::ExtLowU | Op::ExtHighS | Op::ExtHighU => {
                let narrow = self.operand(inst.arg(0), Form::lanes(bits / 2));
                match inst.op {
                    Op::ExtLowS => self.ins().swiden_low(narrow),
                    Op::ExtLowU => self.ins().uwiden_low(narrow),
                    Op::ExtHighS => self.ins().swiden_high(narrow),
                    _ => self.ins().uwiden_high(narrow),
                }
            }
            Op::Pack => {
                let size = bits as u8 / 8;
                self.shuffle_by(inst.arg(0), inst.arg(1), pattern(|byte| byte / size * 2 * size + byte % size))
            }
            Op::PackS | Op::PackU => {
                let [low, high] = [0, 1].map(|index| self.operand(inst.arg(index), Form::lanes(2 * bits)));
                if inst.op == Op::PackS { self.ins().snarrow(low, high) } else { self.ins().unarrow(low, high) }
            }
            _ => return None,
        })
    }

    /// One instruction does for several extensions in a row, and for a wide one.
    fn extend_at_once(&mut self, inst: &Inst) -> Option<clif::Value> {
        let inner = |outer: &Inst| {
            let source = self.function[outer.arg(0)];
            let keeps_sign = source.op == outer.op || source.op == Op::ExtLowU && outer.op == Op::ExtLowS;
            (keeps_sign && 2 * source.form.lane_bits() == outer.form.lane_bits()).then_some(source)
        };
        let first = std::iter::successors(Some(*inst), inner).last().filter(|first| self.is_wide || first != inst)?;
        let host =
            HostInstruction::extension(first.form.lane_bits() / 2, inst.form.lane_bits(), first.op == Op::ExtLowS)?;
        let is_wide = self.is_wide;
        self.set_width(false);
        let narrow = self.value(first.arg(0));
        self.set_width(is_wide);
        Some(self.host_instruction(host, inst.form, [narrow; 2]))
    }

    fn shuffle(&mut self, inst: &Inst) -> clif::Value {
        if let Some(places) = self.function.constant(inst.arg(2)) {
            return self.shuffle_by(inst.arg(0), inst.arg(1), places.to_le_bytes());
        }
        let [first, second, places] = self.operands(inst);
        let is_within =
            |mask: Value| self.function.constant(mask).is_some_and(|bits| bits & !(u128::MAX / 255 * 15) == 0);
        let source = &self.function[inst.arg(2)];
        if self.has_pmulhrsw && source.op == Op::And && is_within(source.arg(1)) {
            return self.ins().x86_pshufb(first, places);
        }
        let from_first = self.look_up(first, inst.arg(2), 0);
        if self.function.constant(inst.arg(1)) == Some(0) {
            return from_first;
        }
        let from_second = self.look_up(second, inst.arg(2), 16);
        self.ins().bor(from_first, from_second)
    }

    /// The bytes of `table` at `places`, where it starts at `start`, and zeros for other places.
    fn look_up(&mut self, table: clif::Value, places: Value, start: u8) -> clif::Value {
        // The host gives zero for a place with its top bit set.
        let adjusted = self.shared(Shared::Places { source: places, start }, |this| {
            let mut within = this.operand(places, Form::V8);
            if start != 0 {
                let starts = this.vector_constant(types::I8X16, u128::from_le_bytes([start; 16]));
                within = this.ins().isub(within, starts);
            }
            let bias = this.vector_constant(types::I8X16, u128::from_le_bytes([0x70; 16]));
            this.ins().uadd_sat(within, bias)
        });
        self.ins().x86_pshufb(table, adjusted)
    }

    fn shuffle_by(&mut self, first: Value, second: Value, places: Pattern) -> clif::Value {
        let a = self.operand(first, Form::V8);
        if first != second {
            let b = self.operand(second, Form::V8);
            return self.shuffle_bytes(a, b, places);
        }
        self.shuffle_bytes(a, a, places.map(|place| if place < 32 { place % 16 } else { place }))
    }

    pub fn shuffle_bytes(&mut self, a: clif::Value, b: clif::Value, places: Pattern) -> clif::Value {
        let (a, b) = (self.cast(a, types::I8X16), self.cast(b, types::I8X16));
        let immediate = self.cursor.func.dfg.immediates.push(places.map(|place| place % 32).as_slice().into());
        let shuffled = self.ins().shuffle(a, b, immediate);
        if places.iter().all(|&place| place < 32) {
            return shuffled;
        }
        let kept = u128::from_le_bytes(places.map(|place| if place < 32 { 0xff } else { 0 }));
        let kept = self.vector_constant(types::I8X16, kept);
        self.ins().band(shuffled, kept)
    }

    /// A constant mask of whole 16-bit lanes needs no register: the host blends by an immediate.
    pub fn select_bits(&mut self, inst: &Inst) -> clif::Value {
        if let Some(mask) = self.function.constant(inst.arg(0)).map(u128::to_le_bytes)
            && mask.chunks(2).all(|lane| lane == [0, 0] || lane == [0xff, 0xff])
        {
            let [ones, zeros] = [1, 2].map(|index| self.operand(inst.arg(index), Form::V8));
            return self.shuffle_bytes(ones, zeros, pattern(|byte| byte + (!mask[usize::from(byte)] & 16)));
        }
        // In the lanes of the comparison that made the mask, Cranelift sees that it can blend.
        let form = match self.function[inst.arg(0)] {
            Inst { op: Op::Cmp, form, .. } => form,
            _ => Form::V8,
        };
        let [mask, ones, zeros] = [0, 1, 2].map(|index| self.operand(inst.arg(index), form));
        self.ins().bitselect(mask, ones, zeros)
    }

    /// A lane that is cast to a floating-point number need not pass through an integer register.
    pub fn lane_as_number(&mut self, cast: &Inst) -> Option<clif::Value> {
        let (source, form) = match (cast.form, self.function[cast.arg(0)]) {
            (Form::F32, low @ Inst { op: Op::Extrl, .. }) => (self.function[low.arg(0)], Form::VF32),
            (Form::F64, source) => (source, Form::VF64),
            _ => return None,
        };
        (source.op == Op::GetLane && source.form.lane_bits() == form.lane_bits()).then(|| {
            let numbers = self.operand(source.arg(0), form);
            self.ins().extractlane(numbers, source.imm as u8)
        })
    }

    /// Copies a scalar into each lane. A floating-point number need not leave its register for that.
    pub fn splat(&mut self, inst: &Inst) -> clif::Value {
        let source = match self.function[inst.arg(0)] {
            extended @ Inst { op: Op::Extu, .. } => self.function[extended.arg(0)],
            other => other,
        };
        let (element, form) = match (source.op, source.form, inst.form) {
            (Op::Bitcast, Form::I32, Form::V32) => (self.value(source.arg(0)), Form::VF32),
            (Op::Bitcast, Form::I64, Form::V64) => (self.value(source.arg(0)), Form::VF64),
            (.., form) => (self.narrowed(inst.arg(0), rvrun_ir::MemOp::unsigned(form.lane_bits() / 8)), form),
        };
        self.ins().splat(clif_type(form), element)
    }
}
