//! Lowers unoptimized IR in one pass, for code that is still cold.
//!
//! Each guest register stays in `env` or in its home register, so the state is exact at every
//! instruction. Loads from `env` fold into operands, and a host register remembers which guest
//! register it mirrors. The common scalar ops are inline, and the evaluator computes the rest.
//! Nothing is allocated for an op.

mod control;
mod float;
mod integer;
mod memory;
mod registers;

use crate::code::Relocation;
use crate::stubs::{Stub, describe};
use crate::thread::{SPILL_SLOTS, at};
use crate::{Code, CompileError};
use cranelift_entity::EntityRef;
use registers::{Place, Registers};
use rvrun_ir::{Block, Effects, EnvAccess, Function, Inst, Link, Op, Type, Value};

/// Holds the tables that every compilation reuses.
#[derive(Default)]
pub struct Baseline {
    places: Vec<Place>,
    /// How many uses each value has left.
    uses: Vec<u16>,
    /// Has every value that has uses left and is not spilled.
    settled: Vec<Value>,
    block_offsets: Vec<u32>,
    /// The end of each jump to a block.
    block_jumps: Vec<(u32, Block)>,
}

/// One compilation.
struct Lowering<'a> {
    function: &'a Function,
    code: &'a mut Code,
    tables: &'a mut Baseline,
    registers: Registers,
    /// The offset of the guest instruction from the base.
    guest_offset: i32,
    /// The offset of the word of `env` that the next instruction stores this one's result to, or 0.
    destination: u32,
}

impl Baseline {
    /// Compiles `function` into `code`, to be entered as `link` says. Spill slots belong to
    /// the thread, so no value but a constant or an address may be live across a guest call. None may be wide.
    pub fn compile(&mut self, function: &Function, link: Link, code: &mut Code) -> Result<(), CompileError> {
        // The slots after the values' own carry the arguments of an edge.
        if 2 * function.value_count() > SPILL_SLOTS {
            return Err(CompileError("the function has too many values for the baseline".into()));
        }
        code.clear();
        self.prepare(function);
        let registers = Registers::default();
        let mut lowering = Lowering { function, code, tables: self, registers, guest_offset: 0, destination: 0 };
        if link == Link::Head {
            lowering.poll_and_count();
        }
        x64!(lowering.code; inc DWORD [rip + 0]);
        lowering.code.relocate(Relocation::OwnRuns);
        for &block in &function.layout {
            if block == function.entry() || lowering.lone_jump(block).is_none() {
                lowering.block(block);
            }
        }
        for &(end, block) in &self.block_jumps {
            code.aim(end, self.block_offsets[block.index()]);
        }
        Ok(())
    }

    fn prepare(&mut self, function: &Function) {
        self.places.clear();
        self.places.resize(function.value_count(), Place::Spilled);
        self.uses.clear();
        self.uses.resize(function.value_count(), 0);
        self.block_offsets.resize(function.block_count(), 0);
        self.block_jumps.clear();
        for &block in &function.layout {
            let mut count = |args: &[Value]| args.iter().for_each(|arg| self.uses[arg.index()] += 1);
            function[block].insts.iter().for_each(|&value| count(function[value].args()));
            function[block].edges.iter().for_each(|edge| count(&edge.args));
        }
    }
}

impl Lowering<'_> {
    fn block(&mut self, block: Block) {
        let function = self.function;
        self.tables.block_offsets[block.index()] = self.code.offset();
        let insts = &function[block].insts;
        for (index, &value) in insts.iter().enumerate() {
            let inst = &function[value];
            let store = insts.get(index + 1).map(|&next| &function[next]).filter(|next| next.op == Op::St);
            self.destination = store
                .filter(|store| store.arg(0) == value && store.form.ty().bits() == 64)
                .map_or(0, |store| store.imm as u32);
            self.registers.unlock();
            match inst.op {
                Op::InsnStart => self.guest_offset = inst.imm as i32,
                Op::Take => self.define_from_env(value, inst.imm as u32),
                Op::Pass => self.store_env(inst, EnvAccess::whole(Type::I64, inst.imm as u32)),
                Op::Split => {
                    self.copy_to_memory(inst.arg(0), spill_slot(value));
                    self.consume(inst);
                }
                Op::Hold => self.consume(inst),
                op if let Some(access) = inst.env_access() => {
                    if op.has(Effects::LOADS_ENV) {
                        self.load_env(value, access)
                    } else {
                        self.store_env(inst, access)
                    }
                }
                op if op.has(Effects::FAULTS) => self.access_guest(value, inst),
                op if op.has(Effects::ENDS) => self.end_block(block, inst),
                op if !op.is_computed() => self.call(value, inst),
                _ if self.integer(value, inst) || self.float(value, inst) => {}
                _ => {
                    self.evaluate(inst);
                    self.take_evaluated(value, inst);
                }
            }
        }
    }

    /// Calls the evaluator on `inst`. This changes neither the registers nor what is known of them.
    fn evaluate(&mut self, inst: &Inst) {
        for (&arg, place) in inst.args().iter().zip((at::OPERANDS..).step_by(16)) {
            self.copy_to_memory(arg, place);
        }
        self.code.call_evaluator(Stub::Evaluate, describe(inst));
    }

    fn take_evaluated(&mut self, value: Value, inst: &Inst) {
        self.consume(inst);
        match inst.result_type() {
            None => {}
            Some(Type::Vec) => self.code.copy_vector(spill_slot(value), at::OPERANDS),
            Some(_) => {
                let result = self.allocate();
                self.code.load(result, at::OPERANDS);
                self.define(value, result);
            }
        }
    }
}

fn spill_slot(value: Value) -> i32 {
    at::SPILLS + 16 * value.index() as i32
}
