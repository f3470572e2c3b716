//! Calls, branches and the ways out of a function.

use super::finish::Symbol;
use super::lowering::{CONVENTION, Lowering, OWN_MEMORY};
use crate::stubs::{self, JUMP_CACHE_MASK};
use crate::thread::at;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, TrapCode, types};
use cranelift_codegen::isa::CallConv;
use rvrun_ir::{Edge, Inst, Op, Trap};
use smallvec::SmallVec;

/// Marks the end of a call that does not return.
const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

impl Lowering<'_> {
    /// Runs `rare` in a cold block, which it must end, if `condition` holds.
    pub fn leave_if(&mut self, condition: clif::Value, rare: impl FnOnce(&mut Self)) {
        let (cold, rest, thread) = (self.new_block(true), self.sibling_block(), self.thread);
        self.ins().brif(condition, cold, &[], rest, &[]);
        self.cursor.goto_bottom(cold);
        rare(self);
        self.cursor.goto_bottom(rest);
        self.thread = thread;
    }

    fn exit(&mut self, trap: Trap) {
        let trap = self.int(trap as i64);
        self.never_return(Symbol::Host(stubs::leave as *const ()), &[trap]);
    }

    fn never_return(&mut self, callee: Symbol, args: &[clif::Value]) {
        self.call_symbol(callee, CONVENTION, args, false);
        self.ins().trap(UNREACHABLE);
    }

    /// The code for the guest address `pc`, or the stub that finds it.
    fn probe_jump_cache(&mut self, pc: clif::Value) -> clif::Value {
        let thread = self.thread();
        let index = self.ins().band_imm_u(pc, i64::from(JUMP_CACHE_MASK));
        let offset = self.ins().ishl_imm_u(index, 3);
        let entry = self.ins().iadd(thread, offset);
        let code = self.ins().load(types::I64, OWN_MEMORY, entry, at::JUMP_CACHE + 8);
        let tag = self.ins().load(types::I64, OWN_MEMORY, entry, at::JUMP_CACHE);
        let hit = self.ins().icmp(IntCC::Equal, pc, tag);
        let (missed, found) = (self.new_block(true), self.sibling_block());
        self.ins().brif(hit, found, &[code.into()], missed, &[]);
        self.cursor.goto_bottom(missed);
        let stub = self.symbol_value(Symbol::Host(stubs::look_up as *const ()));
        self.ins().jump(found, &[stub.into()]);
        self.cursor.goto_bottom(found);
        self.cursor.func.dfg.append_block_param(found, types::I64)
    }

    /// The ops that neither compute, touch memory nor end a block.
    pub fn call(&mut self, inst: &Inst) -> Option<clif::Value> {
        match inst.op {
            // Without its optimizer, Cranelift keeps accesses in order.
            Op::Order => {}
            // A locked instruction is a cheaper barrier than the `mfence` that Cranelift would use.
            Op::Mb => {
                let thread = self.thread();
                let (address, zero) = (self.ins().iadd_imm_s(thread, i64::from(at::OPERANDS)), self.int(0));
                self.ins().atomic_rmw(types::I64, OWN_MEMORY, AtomicRmwOp::Add, address, zero);
            }
            Op::Syscall => {
                self.call_symbol(Symbol::Host(stubs::system_call as *const ()), CallConv::SystemV, &[], false);
                self.thread = None;
            }
            Op::Call => {
                let thread = self.thread();
                let mut args = SmallVec::<[_; 5]>::from_elem(self.ins().iadd_imm_s(thread, i64::from(at::env(0))), 1);
                args.extend(inst.args().iter().map(|&arg| self.value(arg)));
                let helper = Symbol::Host(self.function.calls[inst.imm as usize].helper.code as *const ());
                let call = self.call_symbol(helper, CallConv::SystemV, &args, true);
                self.thread = None;
                return Some(self.cursor.func.dfg.first_result(call));
            }
            _ => self.call_guest(inst),
        }
        None
    }

    fn call_guest(&mut self, inst: &Inst) {
        let call = if inst.op == Op::CallPtr {
            let pc = self.value(inst.arg(0));
            let (code, signature) = (self.probe_jump_cache(pc), self.signature(CONVENTION, 1, true));
            self.ins().call_indirect(signature, code, &[pc])
        } else {
            self.call_symbol(Symbol::Call(inst.imm), CONVENTION, &[], true)
        };
        self.thread = None;
        let (returned, expected) =
            (self.cursor.func.dfg.first_result(call), self.value(inst.args()[inst.args().len() - 1]));
        let elsewhere = self.ins().icmp(IntCC::NotEqual, returned, expected);
        // A block of its own for each call keeps the edge free of moves.
        self.leave_if(elsewhere, |this| _ = this.ins().return_(&[returned]));
    }

    pub fn end_block(&mut self, inst: &Inst, edges: &[Edge]) {
        match inst.op {
            Op::Br => {
                let (target, args) = self.edge(&edges[0]);
                self.ins().jump(target, &args);
            }
            Op::Brcond | Op::Brpoll => {
                // Cranelift lays out the second edge next, which should be the one that goes round a loop.
                let is_flipped = inst.op == Op::Brcond && self.function.terminator(edges[0].target).op == Op::Brpoll;
                let (order, cond) = if is_flipped { ([1, 0], inst.cond().inverse()) } else { ([0, 1], inst.cond()) };
                let [(then, then_args), (otherwise, otherwise_args)] = order.map(|index| self.edge(&edges[index]));
                let condition = if inst.op == Op::Brcond {
                    self.compare(cond, inst.arg(0), inst.arg(1))
                } else {
                    let thread = self.thread();
                    let limit = self.ins().load(types::I64, OWN_MEMORY, thread, at::STACK_LIMIT);
                    self.ins().icmp_imm_s(IntCC::SignedLessThan, limit, 0)
                };
                self.ins().brif(condition, then, &then_args, otherwise, &otherwise_args);
            }
            Op::GotoTb => self.never_return(Symbol::Jump(inst.imm, inst.link()), &[]),
            Op::GotoPtr => {
                let pc = self.value(inst.arg(0));
                let code = self.probe_jump_cache(pc);
                // The return is never reached. With a trap in its place, Cranelift would take the block for cold.
                let call = self.call_symbol(Symbol::IndirectJump, CONVENTION, &[pc, code], true);
                let result = self.cursor.func.dfg.first_result(call);
                self.ins().return_(&[result]);
            }
            Op::Ret => {
                let pc = self.value(inst.arg(0));
                self.ins().return_(&[pc]);
            }
            _ => self.exit(inst.trap()),
        }
    }
}
