//! Computes before an inner loop what is the same in each of its trips.
//!
//! A pure op cannot fault, so it may run where it otherwise would not have. Its result then holds a
//! register for the whole loop, so a cheap op moves only while there are registers to spare.

use super::mem_copy::{is_free, register_class};
use crate::shape::Shape;
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Edge, Effects, Form, Function, Inst, Loop, Op, Type, Value};

/// How many registers of each class a loop may fill. Some ops need one more for a moment.
const REGISTERS: [usize; 2] = [12, 14];

/// So many ops cost more than loading their result from the stack would.
const WORTH_A_SPILL: usize = 3;

pub fn run(function: &mut Function, is_for_host: bool) {
    let shape = Shape::new(function);
    for cycle in shape.inner_loops() {
        let Some(ops) = usual_ops(function, &shape, cycle) else { continue };
        let hoisted = hoist(function, cycle, &ops, is_for_host);
        if hoisted.is_empty() {
            continue;
        }
        let before = function.new_block();
        function.layout.push(before);
        let types: Vec<Type> = function[cycle.head].params.iter().map(|&param| function.type_of(param)).collect();
        let args = types.into_iter().map(|ty| function.add_param(before, ty)).collect();
        function[before].insts = hoisted;
        function.append(before, Inst::new(Op::Br, Form::None, &[]));
        function[before].edges.push(Edge { target: cycle.head, args });
        function[before].cold = function[cycle.head].cold;
        for &(source, edge) in shape.cfg.predecessors(cycle.head).iter().filter(|edge| !cycle.contains(edge.0)) {
            function[source].edges[edge].target = before;
        }
    }
}

/// The ops of the loop's usual trips, in order. None if it calls.
fn usual_ops(function: &Function, shape: &Shape, cycle: &Loop) -> Option<Vec<Value>> {
    let ops: Vec<Value> =
        shape.usual_blocks(cycle).into_iter().flat_map(|block| function[block].insts.clone()).collect();
    let calls = |&value: &Value| function[value].op.has(Effects::CLOBBERS_ALL) || function[value].op == Op::Call;
    (!ops.iter().any(calls)).then_some(ops)
}

/// Takes ops out of the loop, and returns them in order.
fn hoist(function: &mut Function, cycle: &Loop, ops: &[Value], is_for_host: bool) -> Vec<Value> {
    let inside: FxHashSet<Value> = cycle
        .body
        .iter()
        .flat_map(|&block| function[block].params.iter().chain(&function[block].insts))
        .copied()
        .collect();
    // How many ops each invariant takes to make.
    let mut costs = FxHashMap::<Value, usize>::default();
    let mut wanted = Vec::new();
    for &value in ops {
        let (inst, cost) =
            (&function[value], |arg| if inside.contains(arg) { costs.get(arg).copied() } else { Some(0) });
        match inst.args().iter().map(cost).sum::<Option<usize>>().filter(|_| inst.op.is_pure()) {
            Some(cost) => _ = costs.insert(value, (cost + usize::from(!is_free_on_host(inst))).min(WORTH_A_SPILL)),
            None => wanted.extend(inst.args().iter().filter(|arg| costs.get(arg).is_some_and(|&cost| cost > 0))),
        }
    }
    let mut spare = spare_registers(function, cycle, ops, &inside);
    let mut take_register = |function: &Function, value: Value| {
        let spare = &mut spare[register_class(function.type_of(value))];
        std::mem::replace(spare, spare.saturating_sub(1)) > 0
    };
    wanted.sort_by_key(|value: &Value| (std::cmp::Reverse(costs[value]), *value));
    wanted.dedup();
    wanted.retain(|&value| take_register(function, value) || costs[&value] == WORTH_A_SPILL);
    let mut moved = FxHashSet::default();
    while let Some(value) = wanted.pop() {
        if inside.contains(&value) && moved.insert(value) {
            wanted.extend(function[value].args());
        }
    }
    cycle.body.iter().for_each(|&block| function[block].insts.retain(|value| !moved.contains(value)));
    let mut hoisted: Vec<Value> = ops.iter().copied().filter(|value| moved.contains(value)).collect();

    // The backend makes a guest address anew at each use, unless it is given a copy.
    let mut copies = FxHashMap::<i64, Option<Value>>::default();
    for &user in ops.iter().filter(|value| is_for_host && !moved.contains(value)) {
        for index in 0..function[user].args().len() {
            let address = function[user].arg(index);
            if function[address].op == Op::Addr {
                let copy = *copies.entry(function[address].imm).or_insert_with(|| {
                    take_register(function, address).then(|| {
                        hoisted.push(function.new_inst(Inst::new(Op::Split, Form::I64, &[address])));
                        hoisted[hoisted.len() - 1]
                    })
                });
                function[user].args_mut()[index] = copy.unwrap_or(address);
            }
        }
    }
    hoisted
}

/// Whether the op is no instruction, or becomes a part of its user's.
fn is_free_on_host(inst: &Inst) -> bool {
    matches!(inst.op, Op::Mov | Op::Extrl | Op::Low | Op::FNeg) || inst.op == Op::Bitcast && inst.form == Form::Vec
}

/// About how many registers of each class are free throughout the loop.
fn spare_registers(function: &Function, cycle: &Loop, ops: &[Value], inside: &FxHashSet<Value>) -> [usize; 2] {
    let edges = || cycle.body.iter().flat_map(|&block| &function[block].edges);
    let exits = edges().filter(|edge| !cycle.contains(edge.target)).flat_map(|edge| &function[edge.target].insts);
    let at_end = edges().flat_map(|edge| &edge.args[..]).chain(exits.flat_map(|&value| function[value].args()));
    let from_outside = ops.iter().flat_map(|&value| function[value].args()).filter(|arg| !inside.contains(arg));
    let needs_register = |&value: &Value| value != Value::ENV && !is_free(function, value);
    let mut live: FxHashSet<Value> = at_end.chain(from_outside).copied().filter(needs_register).collect();
    let class = |value: Value| register_class(function.type_of(value));
    let mut counts = [0; 2];
    live.iter().for_each(|&value| counts[class(value)] += 1);
    let mut most = counts;
    for &value in ops.iter().rev() {
        if live.remove(&value) {
            counts[class(value)] -= 1;
        }
        let born = function[value].args().iter().copied().filter(|arg| needs_register(arg) && live.insert(*arg));
        born.for_each(|arg| counts[class(arg)] += 1);
        most = [0, 1].map(|class| most[class].max(counts[class]));
    }
    [0, 1].map(|class| REGISTERS[class].saturating_sub(most[class]))
}
