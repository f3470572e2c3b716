//! One instruction.

use crate::{Cond, Effects, FloatCond, Form, IntKind, Link, MemOp, Op, Rounding, Trap, Type, Value};

/// An op with its operands. The op's row in the table says what `attr` and `imm` mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub form: Form,
    pub attr: u8,
    arity: u8,
    operands: [Value; 4],
    pub imm: i64,
}

/// The bytes of `env` that a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnvAccess {
    pub offset: u32,
    pub size: MemOp,
    /// The type of the value, which an integer access may be narrower than.
    pub ty: Type,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, form: Form, args: &[Value]) -> Inst {
        let mut operands = [Value::ENV; 4];
        operands[..args.len()].copy_from_slice(args);
        Inst { op, form, attr: 0, arity: args.len() as u8, operands, imm: 0 }
    }

    #[inline]
    pub fn with_attr(self, attr: u8) -> Inst {
        Inst { attr, ..self }
    }

    #[inline]
    pub fn with_imm(self, imm: i64) -> Inst {
        Inst { imm, ..self }
    }

    #[inline]
    pub fn with_field(self, position: u32, length: u32) -> Inst {
        self.with_imm(i64::from(position | length << 8))
    }

    #[inline]
    pub fn env_load(EnvAccess { offset, size, ty }: EnvAccess) -> Inst {
        let op = match size {
            _ if size.bytes() == ty.bytes() => Op::Ld,
            MemOp::U8 => Op::Ld8U,
            MemOp::S8 => Op::Ld8S,
            MemOp::U16 => Op::Ld16U,
            MemOp::S16 => Op::Ld16S,
            MemOp::U32 => Op::Ld32U,
            _ => Op::Ld32S,
        };
        Inst::new(op, ty.form(), &[Value::ENV]).with_imm(offset.into())
    }

    #[inline]
    pub fn env_store(EnvAccess { offset, size, ty }: EnvAccess, value: Value) -> Inst {
        let op = match size.bytes() {
            bytes if bytes == ty.bytes() => Op::St,
            1 => Op::St8,
            2 => Op::St16,
            _ => Op::St32,
        };
        Inst::new(op, ty.form(), &[value, Value::ENV]).with_imm(offset.into())
    }

    #[inline]
    pub fn args(&self) -> &[Value] {
        &self.operands[..self.arity as usize]
    }

    #[inline]
    pub fn args_mut(&mut self) -> &mut [Value] {
        &mut self.operands[..self.arity as usize]
    }

    #[inline]
    pub fn arg(&self, index: usize) -> Value {
        debug_assert!(index < self.arity as usize);
        self.operands[index]
    }

    #[inline]
    pub fn result_type(&self) -> Option<Type> {
        self.op.info().result.map(|slot| slot.ty(self.form))
    }

    /// Whether the instruction matters even if nothing uses its result.
    #[inline]
    pub fn must_stay(&self) -> bool {
        self.op.has(Effects::ORDERED) && !matches!(self.op, Op::RdFlags | Op::RdMode)
            || self.op.has(Effects::STORES_ENV)
            || self.op.has(Effects::STAYS)
    }

    /// For a load from `env` or a store to it, what it touches.
    #[inline]
    pub fn env_access(&self) -> Option<EnvAccess> {
        let ty = self.form.ty();
        let size = match self.op {
            Op::Ld | Op::St => MemOp::unsigned(ty.bytes()),
            Op::Ld8U | Op::St8 => MemOp::U8,
            Op::Ld8S => MemOp::S8,
            Op::Ld16U | Op::St16 => MemOp::U16,
            Op::Ld16S => MemOp::S16,
            Op::Ld32U | Op::St32 => MemOp::U32,
            Op::Ld32S => MemOp::S32,
            _ => return None,
        };
        Some(EnvAccess { offset: self.imm as u32, size, ty })
    }

    /// The position and the length of a bit field.
    #[inline]
    pub fn field(&self) -> (u32, u32) {
        (self.imm as u32 & 0xff, self.imm as u32 >> 8)
    }

    pub fn cond(&self) -> Cond {
        Cond::from_byte(self.attr)
    }

    pub fn float_cond(&self) -> FloatCond {
        FloatCond::from_byte(self.attr)
    }

    pub fn mem_op(&self) -> MemOp {
        MemOp::from_byte(self.attr)
    }

    pub fn rounding(&self) -> Rounding {
        Rounding::from_byte(self.attr)
    }

    pub fn link(&self) -> Link {
        Link::from_byte(self.attr)
    }

    pub fn trap(&self) -> Trap {
        Trap::from_byte(self.attr)
    }

    pub fn int_kind(&self) -> IntKind {
        IntKind::from_byte(self.imm as u8)
    }
}

impl EnvAccess {
    /// An access to a whole value of type `ty`.
    #[inline]
    pub const fn whole(ty: Type, offset: u32) -> EnvAccess {
        EnvAccess { offset, size: MemOp::unsigned(ty.bytes()), ty }
    }

    #[inline]
    pub const fn bytes(self) -> std::ops::Range<u32> {
        self.offset..self.offset + self.size.bytes()
    }
}
