//! Calls, branches and the ways out of a function.

use super::assembler::{RAX, RCX, RDI, RDX, Reg};
use super::{Lowering, spill_slot};
use crate::Code;
use crate::code::{Relocation, Transfer};
use crate::stubs::{self, JUMP_CACHE_MASK};
use crate::thread::at;
use cranelift_entity::EntityRef;
use rvrun_ir::{Block, Cond, Edge, Inst, Link, Op, Value};

/// Where a C function takes the arguments after its first.
const HELPER_ARGUMENTS: [Reg; 4] = [6, RDX, RCX, 8];

impl Code {
    /// One comparison catches both an interrupt and a host stack that has grown too deep.
    pub(crate) fn poll(&mut self) {
        x64!(self; cmp rsp, [r15 + at::STACK_LIMIT]; jb DWORD 0);
        self.relocate(Relocation::OwnStub);
    }

    /// Baseline code has no frame, so it pads the stack around a call.
    fn padded(&mut self, call: impl FnOnce(&mut Code)) {
        x64!(self; push rax);
        call(self);
        x64!(self; pop rcx);
    }

    fn call_host(&mut self, function: *const ()) {
        self.load_host_address(RAX, function);
        self.padded(|code| x64!(code; call rax));
    }

    /// Puts in `rax` the code for the guest address in `rdi`, or the stub that finds it.
    fn probe_jump_cache(&mut self) {
        x64!(self
            ; mov ecx, edi
            ; and ecx, JUMP_CACHE_MASK
            ; mov rax, [r15 + rcx * 8 + at::JUMP_CACHE + 8]
            ; cmp rdi, [r15 + rcx * 8 + at::JUMP_CACHE]
            ; je BYTE 0
        );
        self.skip(|code| code.load_host_address(RAX, stubs::look_up as *const ()));
    }
}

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
            Op::Mb => x64!(self.code; lock or DWORD [r15 + at::OPERANDS], BYTE 0),
            Op::Syscall => {
                self.spill_all();
                self.code.call_host(stubs::system_call as *const ());
            }
            Op::Call => {
                self.spill_all();
                inst.args().iter().zip(HELPER_ARGUMENTS).for_each(|(&arg, reg)| self.copy_to(arg, reg));
                x64!(self.code; lea rdi, [r15 + at::env(0)]);
                self.code.call_host(self.function.calls[inst.imm as usize].helper.code as *const ());
                let result = self.allocate();
                self.code.copy(result, RAX);
                self.define(value, result);
            }
            _ => self.call_guest(inst),
        }
    }

    fn call_guest(&mut self, inst: &Inst) {
        if inst.op == Op::CallPtr {
            self.copy_to(inst.arg(0), RDI);
            self.consume(&Inst::new(inst.op, inst.form, &inst.args()[..1]));
            self.spill_all();
            self.code.probe_jump_cache();
            self.code.padded(|code| x64!(code; call rax));
        } else {
            self.spill_all();
            self.code.padded(|code| {
                x64!(code; call DWORD 0);
                code.relocate(Relocation::Link { target: inst.imm, link: Link::Head, kind: Transfer::Call });
            });
        }
        self.copy_to(inst.args()[inst.args().len() - 1], RCX);
        x64!(self.code; cmp rax, rcx; je BYTE 1; ret);
    }

    pub(super) fn end_block(&mut self, block: Block, inst: &Inst) {
        let edges = &self.function[block].edges;
        match inst.op {
            Op::Brcond => self.compare(inst.arg(0), inst.arg(1)),
            Op::Brpoll => x64!(self.code; cmp QWORD [r15 + at::STACK_LIMIT], BYTE 0),
            Op::GotoPtr => self.copy_to(inst.arg(0), RDI),
            Op::Ret => self.copy_to(inst.arg(0), RCX),
            _ => {}
        }
        self.consume(inst);
        self.spill_all();
        match inst.op {
            Op::Br => self.take_edge(&edges[0]),
            Op::Brcond | Op::Brpoll => {
                let cond = if inst.op == Op::Brcond { inst.cond() } else { Cond::Lt };
                self.take_edge_if(cond, &edges[0]);
                self.take_edge(&edges[1]);
            }
            Op::GotoTb => {
                x64!(self.code; jmp DWORD 0);
                self.link(inst, Transfer::Jump);
            }
            Op::GotoPtr => {
                self.code.probe_jump_cache();
                x64!(self.code; jmp rax);
            }
            Op::Ret => x64!(self.code; mov rax, rcx; ret),
            _ => {
                self.code.load_constant(RDI, inst.attr.into());
                self.code.load_host_address(RAX, stubs::leave as *const ());
                x64!(self.code; jmp rax);
            }
        }
    }

    /// The `goto_tb` that is all of `block`. Edges take its place, and the block is not emitted.
    pub(super) fn lone_jump(&self, block: Block) -> Option<&'a Inst> {
        let (function, data) = (self.function, &self.function[block]);
        let first = &function[data.insts[0]];
        (first.op == Op::GotoTb && data.params.is_empty()).then_some(first)
    }

    fn link(&mut self, jump: &Inst, kind: Transfer) {
        self.code.relocate(Relocation::Link { target: jump.imm, link: jump.link(), kind });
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
