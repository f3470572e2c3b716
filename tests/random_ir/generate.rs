//! Random functions that always end. Their ops come from the op table, so a new row is tested as
//! soon as it exists.

use crate::properties::Choices;
use proptest::prelude::*;
use rvrun_ir::{
    AttrKind, Block, Builder, Cond, Edge, Effects, Form, Function, Header, Helper, HelperCall, ImmKind, Inst, IntKind,
    Link, MemOp, Op, Trap, Type, Value,
};
use std::fmt;
use std::mem::offset_of;

pub const MEMORY_BYTES: usize = 80;
const BASE: u64 = 0x10000;

/// Accesses of every size crowd into these bytes of `env`.
const CROWDED: usize = 48;
/// These are accessed as whole registers, more than the host has.
const REGISTERS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
#[repr(C)]
pub struct Env {
    header: Header,
    /// How many more backward jumps may be taken.
    fuel: u64,
    memory: u64,
    bytes: [u8; CROWDED + 16 * (REGISTERS + 1)],
}

const BYTES: u32 = offset_of!(Env, bytes) as u32;

impl Env {
    pub fn new(choices: &mut Choices, memory: usize) -> Env {
        let mut env =
            Env { header: Header { pc: BASE, ..Header::default() }, fuel: 12, memory: memory as u64, bytes: [0; _] };
        env.header.float.mode = choices.pick(&[0, 0, 1, 2, 3]);
        choices.fill(&mut env.bytes);
        env
    }
}

/// Returns a hash of five bytes of `env` and, depending on it, overwrites five others.
pub const STIR: Helper = Helper { name: "stir", variant: 5, code: stir };

unsafe extern "C" fn stir(env: *mut Header, read: u64, written: u64, salt: u64, _: u64) -> u64 {
    // SAFETY: the generated functions run on an `Env`.
    let bytes = unsafe { &mut (*env.cast::<Env>()).bytes };
    let hash = bytes[read as usize..][..5].iter().fold(salt, |hash, &byte| Choices(hash ^ u64::from(byte)).bits());
    if hash % 4 != 0 {
        bytes[written as usize..][..5].copy_from_slice(&hash.to_le_bytes()[3..]);
    }
    hash
}

/// A function as the seeds of each block and of each op in it, which proptest can shrink.
#[derive(Clone)]
pub struct Sketch(Vec<(u64, Vec<u64>)>);

pub fn functions() -> impl Strategy<Value = Sketch> {
    let seed = || any::<u64>().no_shrink();
    prop::collection::vec((seed(), prop::collection::vec(seed(), 0..24)), 1..8).prop_map(Sketch)
}

impl fmt::Debug for Sketch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "\n{}", self.build())
    }
}

impl Sketch {
    pub fn build(&self) -> Function {
        let mut function = Function::default();
        let b = Builder::new(&mut function, BASE);
        let memory = b.ld(Type::I64, offset_of!(Env, memory) as u32);
        // The baseline takes no wide value, so most functions have none.
        let has_wide = self.0[0].0.is_multiple_of(3) && rvrun_host::has(rvrun_host::HostFeatures::AVX2);
        let types = &Type::ALL[..Type::ALL.len() - usize::from(!has_wide)];
        let mut maker = Maker { b, blocks: Vec::new(), values: Vec::new(), memory, choices: Choices(0), has_wide };
        for &(seed, _) in &self.0 {
            let (block, mut choices) = (maker.b.block(), Choices(!seed));
            maker.b.function()[block].cold = choices.below(6) == 0;
            (0..choices.below(3)).for_each(|_| _ = maker.b.param(block, choices.pick(types)));
            maker.blocks.push(block);
        }
        let first = maker.edge(0);
        maker.b.br(first);
        // The first block dominates the others, so they may use its values.
        let mut shared = 0;
        for (index, (seed, ops)) in self.0.iter().enumerate() {
            maker.b.switch_to(maker.blocks[index]);
            maker.values.truncate(shared);
            maker.values.extend(&maker.b.function()[maker.blocks[index]].params);
            for &seed in ops {
                maker.choices = Choices(seed);
                maker.op();
            }
            shared = if index == 0 { maker.values.len() } else { shared };
            maker.choices = Choices(*seed);
            maker.end(index);
        }
        drop(maker);
        function
    }
}

fn env_offset(choices: &mut Choices, size: u32) -> u32 {
    let anywhere = choices.below(CROWDED - size as usize + 1) as u32;
    let register = (CROWDED + 16 * choices.below(REGISTERS)) as u32;
    BYTES + choices.pick(&[anywhere, anywhere & !(size - 1), anywhere & !(size - 1), anywhere & !15, register])
}

struct Maker<'f> {
    b: Builder<'f>,
    blocks: Vec<Block>,
    /// Those that may be used here.
    values: Vec<Value>,
    /// The address of guest memory.
    memory: Value,
    choices: Choices,
    has_wide: bool,
}

impl Maker<'_> {
    fn value(&mut self, ty: Type) -> Value {
        let recent: Vec<Value> =
            self.values.iter().rev().copied().filter(|&value| self.b.type_of(value) == ty).collect();
        match self.choices.below(8) {
            0 if ty == Type::I64 && self.choices.below(4) == 0 => {
                self.b.address(BASE + 2 * self.choices.below(9) as u64)
            }
            0 | 1 if ty == Type::Wide => {
                let halves = [self.value(Type::Vec), self.value(Type::Vec)];
                self.b.op(Op::Join, Form::Wide, &[halves[0], self.choices.pick(&halves)])
            }
            0 | 1 => self.b.constant(ty, u128::from(self.choices.corner()) << 64 | u128::from(self.choices.corner())),
            2..5 if !recent.is_empty() => recent[0],
            5 | 6 if !recent.is_empty() => self.choices.pick(&recent),
            _ => self.b.ld(ty, env_offset(&mut self.choices, ty.bytes())),
        }
    }

    fn op(&mut self) {
        let kinds: [fn(Op) -> bool; 5] = [
            |op| op.has(Effects::LOADS_ENV) || op.has(Effects::STORES_ENV),
            |op| matches!(op, Op::Ld | Op::St),
            |op| op.is_pure() && op.info().forms.contains(&Form::I64),
            |op| op.is_computed(),
            |op| op.has(Effects::FAULTS) || matches!(op, Op::Call | Op::Mb | Op::Order),
        ];
        let kind = kinds[self.choices.pick(&[0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4])];
        let ops: Vec<Op> = Op::ALL.iter().copied().filter(|&op| kind(op) && !self.forms(op).is_empty()).collect();
        let op = self.choices.pick(&ops);
        let value = if op == Op::Call { self.call() } else { self.table_op(op) };
        let Some(ty) = self.b.function()[value].result_type() else { return };
        self.values.push(value);
        if self.choices.below(2) == 0 {
            self.b.st(value, env_offset(&mut self.choices, ty.bytes()));
        }
    }

    fn forms(&self, op: Op) -> Vec<Form> {
        op.info().forms.iter().copied().filter(|form| self.has_wide || form.ty() != Type::Wide).collect()
    }

    fn call(&mut self) -> Value {
        let [read, written] = [(); 2].map(|()| self.choices.below(CROWDED - 5) as u32);
        let call =
            HelperCall::new(STIR).reading(BYTES + read..BYTES + read + 5).writing(BYTES + written..BYTES + written + 5);
        let args = [self.b.int(i64::from(read)), self.b.int(i64::from(written)), self.value(Type::I64)];
        self.b.call(call, &args)
    }

    fn table_op(&mut self, op: Op) -> Value {
        let (info, form) = (op.info(), self.choices.pick(&self.forms(op)));
        let operand =
            |slot: &rvrun_ir::Slot| if *slot == rvrun_ir::Slot::Env { Value::ENV } else { self.value(slot.ty(form)) };
        let mut inst = Inst::new(op, form, &info.args.iter().map(operand).collect::<Vec<_>>());
        inst.attr = self.choices.below(info.attr.words().len().max(1)) as u8;
        if info.attr == AttrKind::Round && self.choices.below(2) == 0 {
            inst.attr = rvrun_ir::Rounding::Dynamic as u8;
        }
        inst.imm = match info.imm {
            ImmKind::Field => {
                let any = 1 + self.choices.below(64) as u32;
                let length = self.choices.pick(&[8, 16, 32, 32, any]);
                let position = self.choices.below(65 - length as usize) as u32;
                inst.with_field(self.choices.pick(&[0, 0, position]), length).imm
            }
            ImmKind::Lane => self.choices.below(form.lane_count() as usize) as i64,
            ImmKind::Integer => self.choices.below(IntKind::ALL.len()) as i64,
            _ => inst.env_access().map_or(0, |access| env_offset(&mut self.choices, access.size.bytes()).into()),
        };
        if op.has(Effects::FAULTS) {
            self.aim_at_memory(&mut inst);
        } else if op == Op::WrMode {
            inst.args_mut()[0] = self.b.and(inst.arg(0), 3);
        }
        self.b.emit(inst)
    }

    fn aim_at_memory(&mut self, inst: &mut Inst) {
        let size = match inst.form {
            Form::I64 => {
                self.choices.pick(&[MemOp::U8, MemOp::S8, MemOp::U16, MemOp::S16, MemOp::U32, MemOp::S32, MemOp::U64])
            }
            Form::Vec => MemOp::unsigned(self.choices.pick(&[1, 2, 4, 8, 16, 16])),
            form => MemOp::unsigned(form.ty().bytes()),
        };
        let anywhere = self.choices.below(32) as i64;
        let aligned = anywhere & -i64::from(size.bytes());
        if inst.op.info().attr == AttrKind::Size {
            inst.attr = size as u8;
        }
        let base = if inst.op.info().imm == ImmKind::Offset {
            inst.imm = self.choices.pick(&[anywhere, aligned, aligned]);
            if self.choices.below(4) == 0 { self.b.add(self.memory, 8) } else { self.memory }
        } else {
            self.b.add(self.memory, aligned)
        };
        let place = usize::from(inst.op == Op::GuestSt);
        inst.args_mut()[place] = base;
    }

    fn edge(&mut self, target: usize) -> Edge {
        let params = self.b.function()[self.blocks[target]].params.clone();
        Edge {
            target: self.blocks[target],
            args: params.iter().map(|&param| self.value(self.b.type_of(param))).collect(),
        }
    }

    fn end(&mut self, index: usize) {
        let (first, second) = (self.b.block(), self.b.block());
        if self.choices.below(8) == 0 {
            self.b.brpoll(first, second);
        } else {
            let (cond, a, b) = (self.choices.pick(Cond::ALL), self.value(Type::I64), self.value(Type::I64));
            self.b.brcond(cond, a, b, first, second);
        }
        let anywhere = self.choices.below(self.blocks.len() + 1);
        for (block, target) in [(first, anywhere), (second, index + 1)] {
            self.b.switch_to(block);
            self.go_to(target, target <= index);
        }
    }

    /// One past the last block is the way out.
    fn go_to(&mut self, target: usize, burns_fuel: bool) {
        if target == self.blocks.len() {
            return self.leave();
        }
        if burns_fuel {
            let place = offset_of!(Env, fuel) as u32;
            let fuel = self.b.sub(self.b.ld(Type::I64, place), 1);
            self.b.st(fuel, place);
            self.b.unlikely(Cond::Le, fuel, 0, || self.b.exit_tb(Trap::Yield, BASE + 2));
        }
        let edge = self.edge(target);
        self.b.br(edge);
    }

    fn leave(&mut self) {
        let (pc, next) = (self.value(Type::I64), self.b.address(BASE + 4));
        match self.choices.below(6) {
            0 => self.b.call_tb(BASE + 6, next),
            1 => _ = self.b.op(Op::CallPtr, Form::None, &[pc, next]),
            2 => _ = self.b.op(Op::Syscall, Form::None, &[]),
            3 => return self.b.end(Inst::new(self.choices.pick(&[Op::Ret, Op::GotoPtr]), Form::None, &[pc]), []),
            4 => return self.b.exit_tb(self.choices.pick(Trap::ALL), BASE + 8),
            _ => {}
        }
        self.b.goto_tb(BASE + 4, Link::Head);
    }
}
