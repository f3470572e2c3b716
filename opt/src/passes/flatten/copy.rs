//! Builds the checks and the fast copy of a loop.

use super::escapes;
use super::plan::{Check, Plan};
use crate::address::Address;
use crate::shape::Loop;
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Builder, Cond, Edge, Form, Function, Inst, Op, Type, Value};

/// The copy does not poll. After this many trips it leaves one to the plain loop, which does.
const MAX_TRIPS: i64 = 1024;

/// Returns the head of the copy.
pub fn add_fast_loop(function: &mut Function, cycle: &Loop, plan: &Plan) -> Block {
    let first_new = function.block_count();
    let blocks: FxHashMap<Block, Block> = plan.blocks.iter().map(|&block| (block, function.new_block())).collect();
    let count_down = function.new_block();
    let fast_head = blocks[&cycle.head];
    let values = copy_blocks(function, plan, &blocks);
    let copied = first_new..function.block_count();

    let (latch, index) = plan.latch;
    let plain_again = function[latch].edges[index].clone();
    let copy_of = |value: Value| values.get(&value).copied().unwrap_or(value);
    let mut entry = Edge { target: fast_head, ..plain_again.clone() };
    let mut again = function[blocks[&latch]].edges[index].clone();
    let fall_back = Edge { target: cycle.head, ..again.clone() };
    for &(load, store) in &plan.carried {
        let previous = function.add_param(fast_head, function.type_of(load));
        function[values[&load]] = reading(&function[load], previous);
        entry.args.push(function[store].arg(0));
        again.args.push(copy_of(function[store].arg(0)));
    }

    let b = Builder::resume(function);
    let (check, failed) = (b.block(), b.cold_block());
    b.function()[latch].edges[index] = check.into();
    b.switch_to(failed);
    b.br(plain_again);
    b.switch_to(check);
    let limits = plan.checks.iter().filter_map(|check| safe_trips(&b, check, failed));
    let trips = limits.fold(b.int(MAX_TRIPS), |least, limit| b.binary(Op::Umin, limit, least));
    entry.args.push(trips);
    if plan.checks.iter().any(|check| check.step != 0) {
        b.brcond(Cond::Eq, trips, 0, failed, entry)
    } else {
        b.br(entry)
    }

    b.switch_to(count_down);
    let left = b.add(b.param(fast_head, Type::I64), -1);
    again.args.push(left);
    let out_of_trips = b.cold_block();
    b.brcond(Cond::Ne, left, 0, again, out_of_trips);
    b.switch_to(out_of_trips);
    b.br(fall_back);

    let fast_latch = blocks[&latch];
    function[fast_latch].edges[index] = count_down.into();
    if function.terminator(fast_latch).op == Op::Brpoll && index == 1 {
        let poll = function[fast_latch].insts[function[fast_latch].insts.len() - 1];
        function[poll] = Inst::new(Op::Br, Form::None, &[]);
        function[fast_latch].edges.remove(0);
    }
    let is_plain = |block: Block| cycle.contains(block) || block.as_u32() as usize >= copied.end;
    escapes::merge(function, &values, &is_plain, &|block| copied.contains(&(block.as_u32() as usize)));
    fast_head
}

/// Fills `blocks`, and returns the copy of each value that has one.
fn copy_blocks(function: &mut Function, plan: &Plan, blocks: &FxHashMap<Block, Block>) -> FxHashMap<Value, Value> {
    let mut values = FxHashMap::default();
    for block in &plan.blocks {
        let (original, copy) = (function[*block].clone(), blocks[block]);
        for &param in &original.params {
            values.insert(param, function.add_param(copy, function.type_of(param)));
        }
        let rename = |args: &mut [Value], values: &FxHashMap<Value, Value>| {
            args.iter_mut().for_each(|arg| *arg = values.get(arg).copied().unwrap_or(*arg));
        };
        for &value in original.insts.iter().filter(|value| !plan.hoisted.contains(value) && !plan.sunk.contains(value))
        {
            let mut inst = function[value];
            rename(inst.args_mut(), &values);
            values.insert(value, function.append(copy, inst));
        }
        (function[copy].edges, function[copy].cold) = (original.edges, original.cold);
        for index in 0..function[copy].edges.len() {
            let mut edge = function[copy].edges[index].clone();
            rename(&mut edge.args, &values);
            if let Some(&target) = blocks.get(&edge.target) {
                edge.target = target;
            } else if !plan.sunk.is_empty() {
                let exit = function.new_block();
                for &store in &plan.sunk {
                    let mut inst = function[store];
                    rename(inst.args_mut(), &values);
                    function.append(exit, inst);
                }
                function.append(exit, Inst::new(Op::Br, Form::None, &[]));
                function[exit].cold = function[edge.target].cold;
                function[exit].edges.push(std::mem::replace(&mut edge, exit.into()));
                function.layout.push(exit);
            }
            function[copy].edges[index] = edge;
        }
        function.layout.push(copy);
    }
    values
}

/// The op that gives what `load` would, after `stored` was stored there.
fn reading(load: &Inst, stored: Value) -> Inst {
    let size = load.mem_op();
    if size.bytes() == load.form.ty().bytes() {
        return Inst::new(Op::Mov, load.form, &[stored]);
    }
    Inst::new(if size.is_signed() { Op::Sextract } else { Op::Extract }, Form::I64, &[stored])
        .with_field(0, 8 * size.bytes())
}

/// For a store that moves, how many more trips it surely misses the load. One that stays is checked here and now.
///
/// `room` runs from the store's back to the load's front, in the direction in which the store moves.
/// The two overlap when it is less than their sizes together, and if the load lies behind, it is huge.
fn safe_trips(b: &Builder, check: &Check, failed: Block) -> Option<Value> {
    let (store, load) = {
        let function = b.function();
        (function[check.store], function[check.load])
    };
    let (lower, upper) = if check.step < 0 { (load, store) } else { (store, load) };
    let pointers_apart = b.sub(Address::pointer(&upper), Address::pointer(&lower));
    let room = b.add(pointers_apart, upper.imm + i64::from(upper.mem_op().bytes()) - 1 - lower.imm);
    let needed = i64::from(store.mem_op().bytes() + load.mem_op().bytes()) - 1;
    if check.step == 0 {
        let next = b.block();
        b.brcond(Cond::Ltu, room, needed, failed, next);
        b.switch_to(next);
        return None;
    }
    let spare = b.add(b.binary(Op::Umax, room, needed), -needed);
    Some(b.shr(spare, i64::from(check.step.unsigned_abs().next_power_of_two().ilog2())))
}
