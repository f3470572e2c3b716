//! Computes the ops whose operands are constants, and the choices whose conditions are.
//!
//! Results come from the evaluator, so folding cannot disagree with running. A folded op becomes a
//! move, which `copy-prop` removes, and a branch with one outcome becomes a jump.

use crate::address::Address;
use rvrun_ir::eval::{compute, holds};
use rvrun_ir::{Cfg, FloatState, Form, Function, Inst, Op, Type, Value};

pub fn run(function: &mut Function) {
    for &block in Cfg::new(function).order() {
        for index in 0..function[block].insts.len() {
            let value = function[block].insts[index];
            if function[value].op == Op::Brcond
                && let Some(taken) = decide(function, &function[value])
            {
                function[block].edges.remove(usize::from(taken));
                function[value] = Inst::new(Op::Br, Form::None, &[]);
            } else if let Some(result) = fold(function, value) {
                function[value] = Inst::new(Op::Mov, function.type_of(value).form(), &[result]);
            }
        }
    }
}

/// The constant, the guest address or the chosen operand that `value` always equals.
#[inline]
pub fn fold(function: &mut Function, value: Value) -> Option<Value> {
    let inst = function[value];
    if !inst.op.is_pure() || inst.op == Op::Mov {
        return None;
    }
    match inst.op {
        _ if inst.form.ty() == Type::Wide => undone(function, &inst),
        Op::Movcond => decide(function, &inst).map(|holds| inst.arg(if holds { 2 } else { 3 })),
        Op::Bitsel if let Some(mask @ (0 | u128::MAX)) = constant(function, inst.arg(0)) => {
            Some(inst.arg(if mask == 0 { 2 } else { 1 }))
        }
        Op::Add
            if inst.args().iter().any(|&arg| function[Address::source(function, arg)].op == Op::Addr)
                && let Address { base: Value::ENV, offset } = Address::split(function, value) =>
        {
            Some(function.new_address(offset))
        }
        _ => {
            let mut args = [0; 4];
            for (bits, &arg) in args.iter_mut().zip(inst.args()) {
                *bits = constant(function, arg)?;
            }
            Some(function.new_constant(function.type_of(value), compute(&inst, args, &mut FloatState::default())))
        }
    }
}

/// What a half of two joined vectors is, or the join of a wide value's halves.
fn undone(function: &Function, inst: &Inst) -> Option<Value> {
    let source = |index: usize| &function[Address::source(function, inst.arg(index))];
    match (inst.op, source(0).op) {
        (Op::Low | Op::High, Op::Join) => Some(source(0).arg(usize::from(inst.op == Op::High))),
        (Op::Join, Op::Low) if source(1).op == Op::High => {
            let [low, high] = [0, 1].map(|index| Address::source(function, source(index).arg(0)));
            (low == high).then_some(low)
        }
        _ => None,
    }
}

fn constant(function: &Function, value: Value) -> Option<u128> {
    function.constant(Address::source(function, value))
}

/// The outcome of the comparison of an op's first two operands, if it is always the same.
fn decide(function: &Function, inst: &Inst) -> Option<bool> {
    let [a, b] = [0, 1].map(|index| Address::source(function, inst.arg(index)));
    match (function.constant(a), function.constant(b)) {
        (Some(a), Some(b)) => Some(holds(inst.cond(), a as u64, b as u64, 64)),
        _ => function.same_value(a, b).then(|| holds(inst.cond(), 0, 0, 64)),
    }
}
