//! Removes the ops and block parameters whose values nothing needs, and finds last uses.
//!
//! A value is needed if an op that must stay uses it, or a needed value is made from it. Marking
//! from those roots also removes values that only feed each other round a loop.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;
use rvrun_ir::{Block, Cfg, Effects, Function, Op, Value};

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    function.layout.retain(|&block| cfg.is_reachable(block));
    let mut homes = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for &block in &function.layout {
        function[block].params.iter().enumerate().for_each(|(index, &param)| homes[param] = Some((block, index)));
    }
    let mut needed = EntitySet::with_capacity(function.value_count());
    let mut pending: Vec<Value> = function.placed().filter(|&value| function[value].must_stay()).collect();
    while let Some(value) = pending.pop() {
        if needed.insert(value) {
            pending.extend(function[value].args());
            if let Some((block, index)) = homes[value] {
                pending.extend(
                    cfg.predecessors(block).iter().map(|&(source, edge)| function[source].edges[edge].args[index]),
                );
            }
        }
    }
    function.retain_insts(|value, _| needed.contains(value));
    function.retain_params(|param| needed.contains(param));
}

/// For each instruction, the operands that no path uses again after it.
pub fn last_uses(function: &Function) -> SecondaryMap<Value, Vec<Value>> {
    let cfg = Cfg::new(function);
    let mut live_in = SecondaryMap::<Block, FxHashSet<Value>>::new();
    let mut last_uses = SecondaryMap::<Value, Vec<Value>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in cfg.order().iter().rev() {
            let data = &function[block];
            let mut live: FxHashSet<Value> =
                data.edges.iter().flat_map(|edge| &live_in[edge.target]).copied().collect();
            for &value in data.insts.iter().rev() {
                let inst = &function[value];
                live.remove(&value);
                let passed = data.edges.iter().filter(|_| inst.op.has(Effects::ENDS)).flat_map(|edge| &edge.args);
                let computed = |arg: &Value| !matches!(function[*arg].op, Op::Env | Op::Const | Op::Addr);
                last_uses[value] = inst
                    .args()
                    .iter()
                    .chain(passed)
                    .copied()
                    .filter(computed)
                    .filter(|&arg| live.insert(arg))
                    .collect();
            }
            data.params.iter().for_each(|param| _ = live.remove(param));
            changed |= live.len() != live_in[block].len();
            live_in[block] = live;
        }
    }
    last_uses
}
