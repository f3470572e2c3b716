//! Replaces a pure op by an equal one that comes shortly before it in its block.
//!
//! From further back, the result would hold a register for longer than making it again takes.

use crate::substitution::Substitution;
use rustc_hash::FxHashMap;
use rvrun_ir::{Effects, Form, Function, Inst, Op, Value};

/// In ops.
const REACH: usize = 48;

pub fn run(function: &mut Function) {
    let mut copies = Substitution::default();
    // Equal constants are made anew for each use, so the first stands for all.
    let mut constants = FxHashMap::<(Op, Form, u128), Value>::default();
    let mut recent = FxHashMap::<Inst, (Value, usize)>::default();
    for &block in &function.layout {
        recent.clear();
        for (position, &value) in function[block].insts.iter().enumerate() {
            let mut inst = function[value];
            if inst.op.has(Effects::CLOBBERS_ALL) || inst.op == Op::Call {
                recent.clear();
            } else if inst.op.is_pure() {
                for arg in inst.args_mut() {
                    *arg = copies.resolve(*arg);
                    let source = &function[*arg];
                    if let Some(bits) =
                        function.constant(*arg).or((source.op == Op::Addr).then_some(source.imm as u128))
                    {
                        *arg = *constants.entry((source.op, source.form, bits)).or_insert(*arg);
                    }
                }
                let earlier = recent.entry(inst).or_insert((value, position));
                if earlier.0 != value && position - earlier.1 <= REACH {
                    copies.replace(value, earlier.0);
                    earlier.1 = position;
                } else {
                    *earlier = (value, position);
                }
            }
        }
    }
    copies.apply(function);
}
