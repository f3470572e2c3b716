//! Integers that new code reads and writes in any block of a scope. They end up as block parameters.
//!
//! Until then they are accesses at negative offsets of `env`, which no valid function has.

use cranelift_entity::EntitySet;
use rvrun_ir::{Block, Builder, Form, Function, Inst, Op, Operand, Type, Value};

#[derive(Clone, Copy)]
pub struct Variable(pub usize);

impl Variable {
    pub fn get(self, b: &Builder) -> Value {
        b.emit(Inst::new(Op::Ld, Form::I64, &[Value::ENV]).with_imm(!self.0 as i64))
    }

    pub fn set(self, b: &Builder, value: impl Operand) {
        b.emit(Inst::new(Op::St, Form::I64, &[b.int(value), Value::ENV]).with_imm(!self.0 as i64));
    }
}

/// Gives each block of `scope` a parameter for each of `count` variables. All are zero where the scope is entered.
pub fn promote(function: &mut Function, scope: &EntitySet<Block>, count: usize) {
    let zero = function.new_constant(Type::I64, 0);
    for block in function.layout.clone() {
        let mut values = vec![zero; count];
        if scope.contains(block) {
            values.fill_with(|| function.add_param(block, Type::I64));
            let mut insts = std::mem::take(&mut function[block].insts);
            insts.retain(|&value| {
                let inst = function[value];
                match (inst.op, values.get_mut(!inst.imm as usize)) {
                    (Op::Ld, Some(held)) => function[value] = Inst::new(Op::Mov, Form::I64, &[*held]),
                    (Op::St, Some(held)) => *held = inst.arg(0),
                    _ => {}
                }
                inst.op != Op::St || inst.imm >= 0
            });
            function[block].insts = insts;
        }
        let inward = function[block].edges.iter_mut().filter(|edge| scope.contains(edge.target));
        inward.for_each(|edge| edge.args.extend_from_slice(&values));
    }
}
