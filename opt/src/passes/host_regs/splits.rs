//! Keeps the register allocator from putting moves inside loops.
//!
//! It gives one register to as many of a parameter's arguments as it can, in no useful order, and a
//! `pass` fixes that register. So a value from outside a loop can take the place of the one that
//! goes round it. A `split` wherever a value crosses into or out of a loop leaves the move there.

use crate::passes::mem_copy::is_free;
use crate::shape::Shape;
use cranelift_entity::SecondaryMap;
use rvrun_ir::{Block, Effects, Form, Function, Inst, Op, Type, Value};

pub fn run(function: &mut Function) {
    let shape = Shape::new(function);
    if shape.loops.all.is_empty() {
        return;
    }
    // A loop with a call has its registers fixed in any case.
    let mut heads = SecondaryMap::<Block, Option<Block>>::new();
    for cycle in &shape.loops.all {
        let usual = cycle.body.iter().filter(|&&block| !shape.is_cold(block));
        let calls =
            usual.flat_map(|&block| &function[block].insts).any(|&value| function[value].op.has(Effects::CLOBBERS_ALL));
        cycle.body.iter().for_each(|&block| heads[block] = (!calls).then_some(cycle.head));
    }
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &function.layout {
        function[block].params.iter().chain(&function[block].insts).for_each(|&value| homes[value] = heads[block]);
    }
    // What a loop only reads belongs to it too.
    for &block in function.layout.iter().filter(|&&block| heads[block].is_some() && !shape.is_cold(block)) {
        for &arg in function[block].insts.iter().flat_map(|&value| function[value].args()) {
            homes[arg] = homes[arg].or(heads[block]);
        }
    }
    for &block in shape.cfg.order() {
        let mut splits = Vec::new();
        let split = |function: &mut Function, value: Value, user: Block, splits: &mut Vec<Value>| {
            if homes[value] == heads[user] || is_free(function, value) || function.type_of(value) != Type::I64 {
                return value;
            }
            splits.push(function.new_inst(Inst::new(Op::Split, Form::I64, &[value])));
            splits[splits.len() - 1]
        };
        // The passes of a call or an exit stay together.
        let mut rewritten = Vec::new();
        let mut first_pass = 0;
        for value in std::mem::take(&mut function[block].insts) {
            if function[value].op == Op::Pass {
                function[value].args_mut()[0] = split(function, function[value].arg(0), block, &mut splits);
                rewritten.splice(first_pass..first_pass, splits.drain(..));
            } else {
                first_pass = rewritten.len() + 1;
            }
            rewritten.push(value);
        }
        function[block].insts = rewritten;
        for index in 0..function[block].edges.len() {
            let mut edge = function[block].edges[index].clone();
            edge.args.iter_mut().for_each(|arg| *arg = split(function, *arg, edge.target, &mut splits));
            if !splits.is_empty() {
                function[block].edges[index] = edge;
                shape.split_edge(function, block, index, splits.drain(..));
            }
        }
    }
}
