//! Lets a branch or a selection use the host's flags from a comparison of numbers.
//!
//! The IR has the comparison give an integer, and tests that. Without its optimizer, Cranelift would too.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, DataFlowGraph, InstructionData, Opcode};

pub fn merge_tests(function: &mut clif::Function) {
    let clif::function::FunctionStencil { layout, dfg, .. } = &mut function.stencil;
    for inst in layout.blocks().flat_map(|block| layout.block_insts(block)) {
        if let Some((cond, args)) = tested_comparison(dfg, inst) {
            dfg.insts[inst] = InstructionData::FloatCompare { opcode: Opcode::Fcmp, cond, args };
        }
    }
}

fn tested_comparison(dfg: &DataFlowGraph, test: clif::Inst) -> Option<(FloatCC, [clif::Value; 2])> {
    let source = |value| dfg.value_def(value).inst().map(|inst| dfg.insts[inst]);
    let InstructionData::IntCompare { cond: test @ (IntCC::Equal | IntCC::NotEqual), args, .. } = dfg.insts[test]
    else {
        return None;
    };
    let InstructionData::Unary { opcode: Opcode::Uextend, arg } = source(args[0])? else { return None };
    let InstructionData::FloatCompare { cond, args: numbers, .. } = source(arg)? else { return None };
    let is_zero = matches!(source(args[1])?, InstructionData::UnaryImm { imm, .. } if imm.bits() == 0);
    is_zero.then(|| (if test == IntCC::Equal { cond.complement() } else { cond }, numbers))
}
