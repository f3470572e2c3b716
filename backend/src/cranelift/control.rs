//! Calls, branches and the ways out of a function.

use super::lowering::{Lowering, OWN_MEMORY};
use super::machine::{Call, Exit, Symbol};
use crate::code::return_offset;
use crate::thread::at;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, BlockArg, BlockCall, ExceptionTableData, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use rvrun_ir::{Edge, Inst, Op, words};
use smallvec::SmallVec;

/// For each carried word, which result of a call in the convention `Tail` has the register of its argument.
const RESULTS: [u32; words::CARRIED.len()] = [4, 3, 2, 1, 5, 6];

impl Lowering<'_> {
    /// Runs `rare` in a cold block, which it must end, if `condition` holds.
    pub fn leave_if(&mut self, condition: clif::Value, rare: impl FnOnce(&mut Self)) {
        let (cold, rest) = (self.new_block(true), self.sibling_block());
        self.ins().brif(condition, cold, &[], rest, &[]);
        self.cursor.goto_bottom(cold);
        rare(self);
        self.cursor.goto_bottom(rest);
    }

    /// Makes a call that keeps every register.
    pub fn call_quietly(&mut self, symbol: Symbol) {
        let signature = self.signature(CallConv::PreserveAll, 0, 0);
        let callee = self.callee(symbol, signature);
        self.ins().call(callee, &[]);
    }

    /// The ops that neither compute, touch memory nor end a block.
    pub fn call(&mut self, inst: &Inst) -> Option<clif::Value> {
        match inst.op {
            // Without its optimizer, Cranelift keeps accesses in order.
            Op::Order => {}
            // A locked instruction is a cheaper barrier than the `mfence` that Cranelift would use.
            Op::Mb => {
                let (address, zero) = (self.address(at::OPERANDS), self.int(0));
                self.ins().atomic_rmw(types::I64, OWN_MEMORY, AtomicRmwOp::Add, address, zero);
            }
            Op::Call => return Some(self.call_helper(inst)),
            Op::Syscall => self.transfer(Call::System, inst),
            op => {
                let target = (op == Op::CallTb).then_some(inst.imm);
                self.transfer(Call::Guest { target, back: return_offset(self.function, inst) }, inst);
            }
        }
        None
    }

    fn call_helper(&mut self, inst: &Inst) -> clif::Value {
        let call = &self.function.calls[inst.imm as usize];
        self.with_resident_in_env(call.reads.iter().chain(&call.writes), |this| {
            let mut args = SmallVec::<[_; 5]>::from_elem(this.address(at::env(0)), 1);
            args.extend(inst.args().iter().map(|&arg| this.value(arg)));
            this.call_function(call.helper.code as *const (), &args)
        })
    }

    /// Calls a C function of integers.
    pub fn call_function(&mut self, function: *const (), args: &[clif::Value]) -> clif::Value {
        let signature = self.signature(CallConv::SystemV, args.len(), 1);
        let callee = self.callee(Symbol::Call(Call::Helper(function)), signature);
        let call = self.ins().call(callee, args);
        self.cursor.func.dfg.first_result(call)
    }

    /// Calls code that takes and gives the carried words. Only as a `try_call` does a call with so
    /// many results keep no register.
    fn transfer(&mut self, call: Call, inst: &Inst) {
        let (symbol, args, after) = (Symbol::Call(call), self.outgoing(), self.sibling_block());
        let signature = self.signature(CallConv::Tail, args.len(), RESULTS.len() + 1);
        let dfg = &mut self.cursor.func.dfg;
        self.carried = RESULTS.map(|_| Some(dfg.append_block_param(after, types::I64)));
        let edge = BlockCall::new(after, RESULTS.map(BlockArg::TryCallRet), &mut dfg.value_lists);
        let table = dfg.exception_tables.push(ExceptionTableData::new(signature, edge, []));
        if let Some(target) = self.announce(symbol, inst) {
            self.ins().try_call_indirect(target, &args, table);
        } else {
            let callee = self.callee(symbol, signature);
            self.ins().try_call(callee, &args, table);
        }
        self.cursor.goto_bottom(after);
    }

    /// If `symbol` is indirect, says so to the machine code, and returns the target of `inst`.
    fn announce(&mut self, symbol: Symbol, inst: &Inst) -> Option<clif::Value> {
        symbol.is_indirect().then(|| {
            self.call_quietly(symbol);
            self.value(inst.arg(0))
        })
    }

    fn exit(&mut self, exit: Exit, inst: &Inst) {
        let (symbol, args) = (Symbol::Exit(exit), self.outgoing());
        let signature = self.signature(CallConv::SystemV, args.len(), 0);
        if let Some(target) = self.announce(symbol, inst) {
            self.ins().call_indirect(signature, target, &args);
        } else {
            let callee = self.callee(symbol, signature);
            self.ins().call(callee, &args);
        }
        // This is never reached. With a trap in its place, Cranelift would take the block for cold.
        self.ins().return_(&[]);
    }

    pub fn end_block(&mut self, inst: &Inst, edges: &[Edge]) {
        match inst.op {
            Op::Br | Op::Brshared => {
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
                    let limit = self.load_own(types::I64, at::STACK_LIMIT);
                    self.ins().icmp_imm_s(IntCC::SignedLessThan, limit, 0)
                };
                self.ins().brif(condition, then, &then_args, otherwise, &otherwise_args);
            }
            Op::GotoTb => self.exit(Exit::Jump(inst.imm, inst.link()), inst),
            Op::GotoPtr => self.exit(Exit::Indirect, inst),
            Op::Ret => self.exit(Exit::Return, inst),
            _ => self.exit(Exit::Trap(inst.trap()), inst),
        }
    }
}
