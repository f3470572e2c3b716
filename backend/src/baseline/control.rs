//! Calls, branches and the ways out of a function.

use super::{Lowering, spill_slot};
use crate::Code;
use crate::assembler::{RAX, Reg};
use crate::code::{Relocation, Transfer, return_offset};
use crate::stubs::Stub;
use crate::thread::at;
use cranelift_entity::EntityRef;
use rvrun_ir::{Block, Cond, Edge, Inst, Op, Value};

/// Where `Stub::CallHelper` takes a helper's arguments.
const HELPER_ARGUMENTS: [Reg; 4] = [3, 12, 13, 14];

impl<'a> Lowering<'a> {
    /// What makes a block a head. The runtime sorts out which of the two sent it to its stub.
    pub(super) fn poll_and_count(&mut self) {
        self.code.poll();
        x64!(self.code; dec DWORD [rip + 0]);
        self.code.relocate(Relocation::OwnCounter);
        x64!(self.code; js DWORD 0);
        self.code.relocate(Relocation::OwnStub);
    }

    /// Emits `usual`, and has the jump that was just emitted lead to the evaluator instead.
    pub(super) fn with_fallback(&mut self, inst: &Inst, result: Reg, usual: impl FnOnce(&mut Code)) {
        let to_fallback = self.code.offset();
        usual(self.code);
        x64!(self.code; jmp DWORD 0);
        let to_end = self.code.offset();
        self.code.aim(to_fallback, to_end);
        self.evaluate(inst);
        self.code.load(result, at::OPERANDS);
        self.code.aim(to_end, self.code.offset());
    }

    /// The ops that neither compute, touch memory nor end a block.
    pub(super) fn call(&mut self, value: Value, inst: &Inst) {
        match inst.op {
            Op::Order => {}
            Op::Mb => x64!(self.code; lock or DWORD [rbp + at::OPERANDS], BYTE 0),
            Op::Syscall => {
                self.spill_all();
                self.code.call_stub(Stub::SystemCall);
            }
            Op::Call => {
                self.spill_all();
                inst.args().iter().zip(HELPER_ARGUMENTS).for_each(|(&arg, reg)| self.copy_to(arg, reg));
                self.code.load_host_address(RAX, self.function.calls[inst.imm as usize].helper.code as *const ());
                self.code.call_stub(Stub::CallHelper);
                let result = self.allocate();
                self.code.copy(result, RAX);
                self.define(value, result);
            }
            _ => self.call_guest(inst),
        }
    }

    fn call_guest(&mut self, inst: &Inst) {
        self.prepare_transfer(inst, inst.op == Op::CallPtr);
        self.code.call_guest((inst.op == Op::CallTb).then_some(inst.imm), return_offset(self.function, inst));
        x64!(self.code; je BYTE 1; ret);
    }

    /// Empties the registers, and puts the target of `inst` in `rax` if it `is_indirect`.
    fn prepare_transfer(&mut self, inst: &Inst, is_indirect: bool) {
        if is_indirect {
            self.copy_to(inst.arg(0), RAX);
        }
        self.consume(inst);
        self.spill_all();
    }

    pub(super) fn end_block(&mut self, block: Block, inst: &Inst) {
        let edges = &self.function[block].edges;
        match inst.op {
            Op::Brcond => self.compare(inst.arg(0), inst.arg(1)),
            Op::Brpoll => self.code.test_doorbell(),
            _ => {}
        }
        self.prepare_transfer(inst, matches!(inst.op, Op::GotoPtr | Op::Ret));
        match inst.op {
            Op::Br | Op::Brshared => self.take_edge(&edges[0]),
            Op::Brcond | Op::Brpoll => {
                let cond = if inst.op == Op::Brcond { inst.cond() } else { Cond::Ltu };
                self.take_edge_if(cond, &edges[0]);
                self.take_edge(&edges[1]);
            }
            Op::GotoTb => {
                x64!(self.code; jmp DWORD 0);
                self.link(inst, Transfer::Jump);
            }
            Op::GotoPtr => self.code.jump_indirect(),
            Op::Ret => x64!(self.code; ret),
            _ => self.code.leave(inst.trap()),
        }
    }

    /// The `goto_tb` that is all of `block`. Edges take its place, and the block is not emitted.
    pub(super) fn lone_jump(&self, block: Block) -> Option<&'a Inst> {
        let (function, data) = (self.function, &self.function[block]);
        let first = &function[data.insts[0]];
        (first.op == Op::GotoTb && data.params.is_empty()).then_some(first)
    }

    fn link(&mut self, jump: &Inst, kind: Transfer) {
        self.code.link(jump.imm, jump.link(), kind);
    }

    /// Has the jump that was just emitted lead to `target`.
    fn lead_to(&mut self, target: Block, kind: Transfer) {
        match self.lone_jump(target) {
            Some(jump) => self.link(jump, kind),
            None => self.tables.block_jumps.push((self.code.offset(), target)),
        }
    }

    fn take_edge_if(&mut self, cond: Cond, edge: &Edge) {
        if edge.args.is_empty() {
            self.code.jump_if(cond);
            return self.lead_to(edge.target, Transfer::Branch);
        }
        self.code.jump_if(cond.inverse());
        let to_end = self.code.offset();
        self.take_edge(edge);
        self.code.aim(to_end, self.code.offset());
    }

    fn take_edge(&mut self, edge: &Edge) {
        // An argument may itself be one of the parameters, so all go by way of spare slots.
        let spares = (self.function.value_count()..).map(|index| spill_slot(Value::new(index)));
        for (&arg, spare) in edge.args.iter().zip(spares.clone()) {
            self.copy_to_memory(arg, spare);
        }
        for (&param, spare) in self.function[edge.target].params.iter().zip(spares) {
            self.code.copy_vector(spill_slot(param), spare);
        }
        x64!(self.code; jmp DWORD 0);
        self.lead_to(edge.target, Transfer::Jump);
    }
}
