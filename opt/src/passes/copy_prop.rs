//! Replaces each move by its source, and each block parameter that can be only one value by that value.
//!
//! If every edge passes a parameter either itself or one other value, then that value reaches it on
//! every path, so its definition dominates the block.

use crate::substitution::Substitution;
use rvrun_ir::{Cfg, Function, Op};

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    function.layout.retain(|&block| cfg.is_reachable(block));
    let mut copies = Substitution::default();
    for &value in cfg.order().iter().flat_map(|&block| &function[block].insts) {
        if function[value].op == Op::Mov {
            copies.replace(value, function[value].arg(0));
        }
    }
    // Replacing the parameter of an inner loop can leave that of an outer one with one value.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in cfg.order() {
            for (index, &param) in function[block].params.iter().enumerate() {
                let passed =
                    cfg.predecessors(block).iter().map(|&(source, edge)| function[source].edges[edge].args[index]);
                let mut others = passed.map(|arg| copies.resolve(arg)).filter(|&arg| arg != param);
                if !copies.is_replaced(param)
                    && let Some(first) = others.next()
                    && others.all(|other| function.same_value(first, other))
                {
                    copies.replace(param, first);
                    changed = true;
                }
            }
        }
    }
    copies.apply(function);
}
