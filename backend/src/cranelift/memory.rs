//! Loads and stores of every size, and atomic ops.

use super::lowering::{Lowering, clif_type};
use super::marks::Access;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use rvrun_ir::{Form, Inst, MemOp, Op, Type, Value};

/// An access that may trap is neither removed nor moved, and is listed with its location.
pub const GUEST_MEMORY: MemFlagsData = MemFlagsData::new();

pub fn int_type(size: MemOp) -> clif::Type {
    clif::Type::int_with_byte_size(size.bytes() as u16).expect("the size is a power of two")
}

/// Lanes of that size. As floating-point numbers, the first is stored by a plain move.
fn number_lanes(size: MemOp) -> Form {
    match size {
        MemOp::U32 => Form::VF32,
        MemOp::U64 => Form::VF64,
        _ => Form::lanes(8 * size.bytes()),
    }
}

impl Lowering<'_> {
    /// A load `fills_lane` if it has no other use.
    pub fn access_guest(&mut self, inst: &Inst, fills_lane: bool) -> Option<clif::Value> {
        self.latest_access = Access {
            offset: self.guest_offset as i32,
            fills_lane: fills_lane || inst.form == Form::Vec && inst.mem_op() != MemOp::U128,
        };
        self.locate();
        let (size, (base, offset)) = (inst.mem_op(), self.base_and_offset(inst));
        let base = self.value(base);
        let old = match inst.op {
            Op::GuestLd => return Some(self.load(inst.form.ty(), size, GUEST_MEMORY, base, offset)),
            Op::GuestSt => {
                self.store(inst.arg(0), size, GUEST_MEMORY, base, offset);
                return None;
            }
            Op::MaskedLd | Op::MaskedSt => return self.access_lanes(inst, base),
            Op::Cmpxchg => {
                let [expected, new] = [1, 2].map(|index| self.narrowed(inst.arg(index), size));
                self.ins().atomic_cas(GUEST_MEMORY, base, expected, new)
            }
            op => {
                let operand = self.narrowed(inst.arg(1), size);
                let kind = if op == Op::Xchg { AtomicRmwOp::Xchg } else { AtomicRmwOp::Add };
                self.ins().atomic_rmw(int_type(size), GUEST_MEMORY, kind, base, operand)
            }
        };
        Some(self.widen(old, size))
    }

    /// Cranelift takes one added constant into an address, and would give a second one a register.
    fn base_and_offset(&self, access: &Inst) -> (Value, i32) {
        const MAX_STEPS: usize = 8;
        let start = (access.arg(usize::from(access.op == Op::GuestSt)), access.imm as i32);
        let inner = |&(base, offset): &(Value, i32)| {
            let sum = Some(&self.function[base]).filter(|inst| inst.op == Op::Add)?;
            let addend = i32::try_from(self.function.constant(sum.arg(1))? as i64).ok()?;
            Some((sum.arg(0), offset.checked_add(addend)?))
        };
        let steps = if matches!(access.op, Op::GuestLd | Op::GuestSt) { MAX_STEPS } else { 1 };
        std::iter::successors(Some(start), inner).take(steps).last().unwrap_or(start)
    }

    /// The low bytes of an `i64`.
    pub fn narrowed(&mut self, value: Value, size: MemOp) -> clif::Value {
        let ty = int_type(size);
        if let Some(bits) = self.function.constant(value) {
            return self.ins().iconst(ty, (bits as u64 & u64::MAX >> (64 - ty.bits())) as i64);
        }
        let value = self.value(value);
        if ty == types::I64 { value } else { self.ins().ireduce(ty, value) }
    }

    /// Extends an integer of `size` to an `i64`.
    pub fn widen(&mut self, value: clif::Value, size: MemOp) -> clif::Value {
        match size {
            MemOp::U64 => value,
            _ if size.is_signed() => self.ins().sextend(types::I64, value),
            _ => self.ins().uextend(types::I64, value),
        }
    }

    pub fn load(&mut self, ty: Type, size: MemOp, flags: MemFlagsData, base: clif::Value, offset: i32) -> clif::Value {
        match (ty, size) {
            _ if size.bytes() == ty.bytes() => self.ins().load(clif_type(ty.form()), flags, base, offset),
            (Type::Vec, MemOp::U64 | MemOp::U32) => {
                let low = self.ins().load(int_type(size), flags, base, offset);
                self.ins().scalar_to_vector(clif_type(Form::lanes(8 * size.bytes())), low)
            }
            (Type::Vec, _) => {
                let low = self.load(Type::I64, size, flags, base, offset);
                self.ins().scalar_to_vector(types::I64X2, low)
            }
            (_, MemOp::U8) => self.ins().uload8(types::I64, flags, base, offset),
            (_, MemOp::S8) => self.ins().sload8(types::I64, flags, base, offset),
            (_, MemOp::U16) => self.ins().uload16(types::I64, flags, base, offset),
            (_, MemOp::S16) => self.ins().sload16(types::I64, flags, base, offset),
            (_, MemOp::U32) => self.ins().uload32(flags, base, offset),
            _ => self.ins().sload32(flags, base, offset),
        }
    }

    pub fn store(&mut self, value: Value, size: MemOp, flags: MemFlagsData, base: clif::Value, offset: i32) {
        let stored = match self.function.type_of(value) {
            // The bits need not change registers first.
            ty if size.bytes() == ty.bytes() && self.function[value].op == Op::Bitcast => {
                return self.store(self.function[value].arg(0), size, flags, base, offset);
            }
            ty if size.bytes() == ty.bytes() || ty == Type::Wide => self.value(value),
            Type::Vec => {
                let lanes = self.operand(value, number_lanes(size));
                self.ins().extractlane(lanes, 0)
            }
            _ if let lane @ Inst { op: Op::GetLane, .. } = self.function[value]
                && lane.form.lane_bits() == 8 * size.bytes() =>
            {
                self.unary(&lane, |this, lanes| this.ins().extractlane(lanes, lane.imm as u8))
            }
            _ => self.narrowed(value, size),
        };
        self.ins().store(flags, stored, base, offset);
    }
}
