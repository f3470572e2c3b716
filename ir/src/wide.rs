//! Ops on `wide` values. Each means two ops on vectors, one for each half.

use crate::{Effects, Form, Function, Inst, MemOp, Op, Type, Value};

impl Function {
    pub fn has_wide_values(&self) -> bool {
        let params = self.layout.iter().flat_map(|&block| self[block].params.iter().copied());
        self.placed().chain(params).any(|value| self[value].form.ty() == Type::Wide)
    }
}

impl Inst {
    /// `low` or `high`.
    pub fn half_of(wide: Value, is_high: bool) -> Inst {
        Inst::new(if is_high { Op::High } else { Op::Low }, Form::Wide, &[wide])
    }

    /// What a wide op does for one half of its result, given that half of its wide operands. It keeps their names.
    pub fn half(self, is_high: bool) -> Inst {
        let mut half = self;
        half.form = self.form.half();
        match self.op {
            Op::ExtAllS => half.op = if is_high { Op::ExtHighS } else { Op::ExtLowS },
            Op::ExtAllU => half.op = if is_high { Op::ExtHighU } else { Op::ExtLowU },
            Op::GuestLd | Op::GuestSt => half.attr = MemOp::U128 as u8,
            _ => {}
        }
        if is_high && (self.op.has(Effects::FAULTS) || self.env_access().is_some()) {
            half.imm += i64::from(Type::Vec.bytes());
        }
        half
    }

    /// The wide op whose low half this is, if there is one.
    pub fn widened(self) -> Option<Inst> {
        let mut wide = self;
        wide.form = Form::WIDE.into_iter().find(|form| form.half() == self.form)?;
        match self.op {
            Op::ExtLowS => wide.op = Op::ExtAllS,
            Op::ExtLowU => wide.op = Op::ExtAllU,
            Op::GuestLd | Op::GuestSt => wide.attr = MemOp::U256 as u8,
            _ => {}
        }
        (wide.op.info().forms.contains(&wide.form) && wide.half(false) == self).then_some(wide)
    }
}
