//! Appends instructions to a function.
//!
//! Methods take `&self`, so that calls nest: `b.add(b.shl(x, 1), y)`.

use crate::{
    Block, Cond, Edge, EnvAccess, Form, Function, Header, HelperCall, Inst, Link, MemOp, Op, Trap, Type, Value,
};
use std::cell::{Cell, RefCell, RefMut};

/// A value, or an integer that becomes a constant of the type that its place needs.
pub trait Operand: Copy {
    fn value(self, builder: &Builder, ty: Type) -> Value;
}

impl Operand for Value {
    #[inline]
    fn value(self, _: &Builder, _: Type) -> Value {
        self
    }
}

impl Operand for i64 {
    #[inline]
    fn value(self, builder: &Builder, ty: Type) -> Value {
        builder.constant(ty, self as u128)
    }
}

pub struct Builder<'f> {
    function: RefCell<&'f mut Function>,
    /// None once the block has ended.
    current: Cell<Option<Block>>,
}

macro_rules! binary_ops {
    ($($name:ident $op:ident),*) => {$(
        #[inline]
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            self.binary(Op::$op, a, b)
        }
    )*};
}

impl<'f> Builder<'f> {
    /// Empties `function` and starts its entry block.
    pub fn new(function: &'f mut Function, base: u64) -> Builder<'f> {
        function.reset(base);
        let builder = Builder::resume(function);
        builder.switch_to(builder.block());
        builder
    }

    /// Adds blocks to a finished function.
    pub fn resume(function: &'f mut Function) -> Builder<'f> {
        Builder { function: RefCell::new(function), current: Cell::new(None) }
    }

    #[inline]
    pub fn function(&self) -> RefMut<'_, Function> {
        RefMut::map(self.function.borrow_mut(), |function| &mut **function)
    }

    pub fn block(&self) -> Block {
        self.function().new_block()
    }

    pub fn cold_block(&self) -> Block {
        let block = self.block();
        self.function()[block].cold = true;
        block
    }

    pub fn param(&self, block: Block, ty: Type) -> Value {
        self.function().add_param(block, ty)
    }

    /// Lays out `block` next, and appends to it from now on.
    pub fn switch_to(&self, block: Block) {
        debug_assert!(self.has_ended());
        self.function().layout.push(block);
        self.current.set(Some(block));
    }

    /// Whether the last block has ended, and no other has been started.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.current.get().is_none()
    }

    #[inline]
    pub fn emit(&self, inst: Inst) -> Value {
        self.function().append(self.current.get().expect("a block is open"), inst)
    }

    #[inline]
    pub fn op(&self, op: Op, form: Form, args: &[Value]) -> Value {
        self.emit(Inst::new(op, form, args))
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.function().type_of(value)
    }

    #[inline]
    pub fn constant(&self, ty: Type, bits: u128) -> Value {
        self.function().new_constant(ty, bits)
    }

    #[inline]
    pub fn int(&self, value: impl Operand) -> Value {
        value.value(self, Type::I64)
    }

    #[inline]
    pub fn address(&self, address: u64) -> Value {
        let offset = self.offset_of(address);
        self.function().new_address(offset)
    }

    #[inline]
    fn offset_of(&self, address: u64) -> i64 {
        address.wrapping_sub(self.function().base) as i64
    }

    #[inline]
    pub fn insn_start(&self, address: u64) {
        self.emit(Inst::new(Op::InsnStart, Form::None, &[]).with_imm(self.offset_of(address)));
    }

    #[inline]
    pub fn ld(&self, ty: Type, offset: u32) -> Value {
        self.emit(Inst::env_load(EnvAccess::whole(ty, offset)))
    }

    #[inline]
    pub fn st(&self, value: impl Operand, offset: u32) {
        let value = self.int(value);
        self.emit(Inst::env_store(EnvAccess::whole(self.type_of(value), offset), value));
    }

    /// Loads an integer of up to 64 bits from `env`.
    pub fn ld_sized(&self, size: MemOp, offset: u32) -> Value {
        self.emit(Inst::env_load(EnvAccess { offset, size, ty: Type::I64 }))
    }

    /// Stores the low bytes of an `i64` to `env`.
    pub fn st_sized(&self, size: MemOp, value: impl Operand, offset: u32) {
        self.emit(Inst::env_store(EnvAccess { offset, size, ty: Type::I64 }, self.int(value)));
    }

    #[inline]
    pub fn guest_ld(&self, ty: Type, size: MemOp, base: Value, offset: i64) -> Value {
        self.emit(Inst::new(Op::GuestLd, ty.form(), &[base]).with_attr(size as u8).with_imm(offset))
    }

    #[inline]
    pub fn guest_st(&self, size: MemOp, value: Value, base: Value, offset: i64) {
        let inst = Inst::new(Op::GuestSt, self.type_of(value).form(), &[value, base]);
        self.emit(inst.with_attr(size as u8).with_imm(offset));
    }

    /// An op of one operand, in the form of that operand's type.
    #[inline]
    pub fn unary(&self, op: Op, a: Value) -> Value {
        self.op(op, self.type_of(a).form(), &[a])
    }

    /// An op of two operands, in the form of the first one's type.
    #[inline]
    pub fn binary(&self, op: Op, a: Value, b: impl Operand) -> Value {
        let ty = self.type_of(a);
        self.op(op, ty.form(), &[a, b.value(self, ty)])
    }

    binary_ops!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, andc Andc, shl Shl, shr Shr, sar Sar);

    pub fn not(&self, a: Value) -> Value {
        self.unary(Op::Not, a)
    }

    #[inline]
    pub fn extract(&self, a: Value, position: u32, length: u32) -> Value {
        self.emit(Inst::new(Op::Extract, Form::I64, &[a]).with_field(position, length))
    }

    #[inline]
    pub fn sextract(&self, a: Value, position: u32, length: u32) -> Value {
        self.emit(Inst::new(Op::Sextract, Form::I64, &[a]).with_field(position, length))
    }

    /// The low half of an `i64`, as an `i32`.
    pub fn extrl(&self, a: Value) -> Value {
        self.op(Op::Extrl, Form::I32, &[a])
    }

    /// An `i32`, sign-extended to an `i64`.
    pub fn ext(&self, a: Value) -> Value {
        self.op(Op::Ext, Form::I64, &[a])
    }

    pub fn bitcast(&self, to: Type, a: Value) -> Value {
        self.op(Op::Bitcast, to.form(), &[a])
    }

    /// One lane of a vector, with zeros above it.
    pub fn get_lane(&self, form: Form, vector: Value, lane: usize) -> Value {
        self.emit(Inst::new(Op::GetLane, form, &[vector]).with_imm(lane as i64))
    }

    pub fn set_lane(&self, form: Form, vector: Value, lane: usize, value: Value) -> Value {
        self.emit(Inst::new(Op::SetLane, form, &[vector, value]).with_imm(lane as i64))
    }

    pub fn setcond(&self, cond: Cond, a: Value, b: impl Operand) -> Value {
        self.emit(Inst::new(Op::Setcond, Form::I64, &[a, self.int(b)]).with_attr(cond as u8))
    }

    pub fn movcond(&self, cond: Cond, a: Value, b: impl Operand, then: Value, otherwise: impl Operand) -> Value {
        let ty = self.type_of(then);
        let args = [a, self.int(b), then, otherwise.value(self, ty)];
        self.emit(Inst::new(Op::Movcond, ty.form(), &args).with_attr(cond as u8))
    }

    pub fn call(&self, call: HelperCall, args: &[Value]) -> Value {
        let index = self.function().calls.len();
        self.function().calls.push(call);
        self.emit(Inst::new(Op::Call, Form::None, args).with_imm(index as i64))
    }

    /// Calls the guest function at `target`, and goes on only if it returns to `returns_to`.
    pub fn call_tb(&self, target: u64, returns_to: Value) {
        self.emit(Inst::new(Op::CallTb, Form::None, &[returns_to]).with_imm(self.offset_of(target)));
    }

    /// Ends the block with `inst`.
    #[inline]
    pub fn end(&self, inst: Inst, edges: impl IntoIterator<Item = Edge>) {
        self.emit(inst);
        if let Some(block) = self.current.take() {
            self.function()[block].edges.extend(edges);
        }
    }

    pub fn br(&self, edge: impl Into<Edge>) {
        self.end(Inst::new(Op::Br, Form::None, &[]), [edge.into()]);
    }

    pub fn brcond(&self, cond: Cond, a: Value, b: impl Operand, then: impl Into<Edge>, otherwise: impl Into<Edge>) {
        let inst = Inst::new(Op::Brcond, Form::I64, &[a, self.int(b)]).with_attr(cond as u8);
        self.end(inst, [then.into(), otherwise.into()]);
    }

    pub fn brpoll(&self, interrupted: Block, otherwise: Block) {
        self.end(Inst::new(Op::Brpoll, Form::None, &[]), [interrupted.into(), otherwise.into()]);
    }

    pub fn goto_tb(&self, target: u64, link: Link) {
        self.end(Inst::new(Op::GotoTb, Form::None, &[]).with_attr(link as u8).with_imm(self.offset_of(target)), []);
    }

    /// Hands control to the runtime, with the guest at `pc`.
    pub fn exit_tb(&self, trap: Trap, pc: u64) {
        self.st(self.address(pc), Header::PC);
        self.end(Inst::new(Op::ExitTb, Form::None, &[]).with_attr(trap as u8), []);
    }

    /// Runs `rare` in a cold block when the condition holds. Unless it ends its block, both ways go on together.
    pub fn unlikely(&self, cond: Cond, a: Value, b: impl Operand, rare: impl FnOnce()) {
        let (cold, rest) = (self.cold_block(), self.block());
        self.brcond(cond, a, b, cold, rest);
        self.switch_to(cold);
        rare();
        if !self.has_ended() {
            self.br(rest);
        }
        self.switch_to(rest);
    }
}
