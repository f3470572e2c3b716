//! How many low bits determine each `i64`, found in one walk in reverse postorder.

use cranelift_entity::SecondaryMap;
use rvrun_ir::{Block, Cfg, Form, Function, Inst, Op, Slot, Type, Value};

/// The count when the other bits are zeros, and when they copy the sign.
#[derive(Clone, Copy)]
pub struct Width {
    pub unsigned: u8,
    pub signed: u8,
}

impl Width {
    const FULL: Width = Width { unsigned: 64, signed: 64 };

    /// Either count may be too large.
    fn new(unsigned: u32, signed: u32) -> Width {
        Width { unsigned: unsigned.min(64) as u8, signed: signed.min(unsigned + 1).clamp(1, 64) as u8 }
    }

    pub fn extended(bits: u32, is_signed: bool) -> Width {
        if is_signed { Width::new(64, bits) } else { Width::new(bits, 64) }
    }

    fn either(self, other: Width) -> Width {
        Width { unsigned: self.unsigned.max(other.unsigned), signed: self.signed.max(other.signed) }
    }
}

pub struct Widths(SecondaryMap<Value, Width>);

impl Widths {
    pub fn new(function: &Function) -> Widths {
        let mut widths = SecondaryMap::with_default(Width::FULL);
        widths.resize(function.value_count());
        Widths(widths)
    }

    /// What a back edge passes has not been seen yet, and so counts as full.
    pub fn enter(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        for (index, &param) in function[block].params.iter().enumerate() {
            let passed = cfg.predecessors(block).iter().map(|&(source, edge)| function[source].edges[edge].args[index]);
            self.0[param] = passed.map(|arg| self.of(function, arg)).reduce(Width::either).unwrap_or(Width::FULL);
        }
    }

    pub fn assume(&mut self, value: Value, width: Width) {
        self.0[value] = width;
    }

    pub fn visit(&mut self, function: &Function, value: Value) {
        let inst = &function[value];
        if inst.result_type() == Some(Type::I64) {
            self.0[value] = self.of_result(function, inst);
        }
    }

    pub fn of(&self, function: &Function, value: Value) -> Width {
        match function.constant(value).map(|bits| bits as i64) {
            Some(bits) => Width::new(64 - bits.leading_zeros(), 65 - (bits ^ bits >> 63).leading_zeros()),
            None => self.0[value],
        }
    }

    fn of_result(&self, function: &Function, inst: &Inst) -> Width {
        let of = |index: usize| self.of(function, inst.arg(index));
        let (unsigned, signed) = (|index| u32::from(of(index).unsigned), |index| u32::from(of(index).signed));
        let count = || function.constant(inst.arg(1)).map(|count| count as u32 % 64);
        match inst.op {
            Op::Mov => of(0),
            Op::ToHalf => Width::extended(16, false),
            op if inst.form == Form::F16 && op.info().result == Some(Slot::Same) => Width::extended(16, false),
            Op::Extract | Op::Sextract => Width::extended(inst.field().1, inst.op == Op::Sextract),
            Op::Ext | Op::Extu => Width::extended(32, inst.op == Op::Ext),
            Op::GuestLd => Width::extended(8 * inst.mem_op().bytes(), inst.mem_op().is_signed()),
            Op::ToInt => Width::extended(inst.int_kind().bits(), true),
            Op::GetLane => Width::extended(inst.form.lane_bits(), false),
            Op::Setcond | Op::FSetcond | Op::FTest => Width::extended(1, false),
            Op::Clz | Op::Ctz | Op::Ctpop => Width::extended(7, false),
            Op::Or | Op::Xor | Op::Smin | Op::Smax | Op::Umin | Op::Umax => of(0).either(of(1)),
            Op::Movcond => of(2).either(of(3)),
            Op::And => Width::new(unsigned(0).min(unsigned(1)), signed(0).max(signed(1))),
            Op::Andc => Width::new(unsigned(0), signed(0).max(signed(1))),
            Op::Not => Width::new(64, signed(0)),
            Op::Neg => Width::new(64, signed(0) + 1),
            Op::Add => Width::new(unsigned(0).max(unsigned(1)) + 1, signed(0).max(signed(1)) + 1),
            Op::Sub => Width::new(64, signed(0).max(signed(1)) + 1),
            Op::Mul => Width::new(unsigned(0) + unsigned(1), signed(0) + signed(1)),
            Op::Shl => count().map_or(Width::FULL, |count| Width::new(unsigned(0) + count, signed(0) + count)),
            Op::Shr => Width::extended(unsigned(0).saturating_sub(count().unwrap_or(0)), false),
            Op::Sar => Width::extended(signed(0).saturating_sub(count().unwrap_or(0)), true),
            _ => inst
                .env_access()
                .map_or(Width::FULL, |load| Width::extended(8 * load.size.bytes(), load.size.is_signed())),
        }
    }
}
