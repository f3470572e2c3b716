//! Builds the checks and the fast copy of a loop.

use super::escapes::{self, Place};
use super::plan::{Check, Plan};
use crate::address::Address;
use crate::shape::Loop;
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Builder, Cond, Edge, Form, Function, Inst, Op, Operand, Type, Value};
use std::ops::Range;

/// The copy does not poll. After this many trips it leaves one to the plain loop, which does.
const MAX_TRIPS: i64 = 1024;

/// A loop of up to so many ops is copied this many times in a row, and counts once for all of them.
const SHORT_LOOP: usize = 64;
const UNROLLING: usize = 4;

/// One copy of the loop's body.
struct Trip {
    head: Block,
    latch: Block,
    /// The numbers of its blocks.
    blocks: Range<usize>,
    values: FxHashMap<Value, Value>,
    /// What it passes to the next trip: the plain loop's arguments, and then the carried elements.
    passed: Edge,
}

/// Returns the head of the copy.
pub fn add_fast_loop(function: &mut Function, cycle: &Loop, plan: &Plan) -> Block {
    let size: usize = plan.blocks.iter().map(|&block| function[block].insts.len()).sum();
    let count = if size <= SHORT_LOOP { UNROLLING } else { 1 };
    let trips: Vec<Trip> = (0..count).map(|_| copy_trip(function, plan)).collect();
    let (first, last) = (&trips[0], &trips[count - 1]);
    let (latch, index) = plan.latch;
    let plain_again = function[latch].edges[index].clone();
    let mut entry = Edge { target: first.head, ..plain_again.clone() };
    entry.args.extend(plan.carried.iter().map(|&(_, store)| function[store].arg(0)));
    let fall_back = Edge { target: cycle.head, args: last.passed.args[..plain_again.args.len()].into() };

    let b = Builder::resume(function);
    let (check, failed, count_down, counted_out) = (b.block(), b.cold_block(), b.block(), b.cold_block());
    b.switch_to(check);
    plan.reloaded.iter().for_each(|&(param, load)| go_on_unless(&b, Cond::Ne, param, load, failed));
    let limits = plan.checks.iter().filter_map(|check| safe_trips(&b, check, failed));
    let rounds = match limits.reduce(|least, limit| b.binary(Op::Umin, limit, least)) {
        Some(limit) => {
            let rounds = b.shr(b.binary(Op::Umin, limit, MAX_TRIPS), i64::from(count.ilog2()));
            go_on_unless(&b, Cond::Eq, rounds, 0, failed);
            rounds
        }
        None => b.int(MAX_TRIPS / count as i64),
    };
    entry.args.push(rounds);
    b.br(entry);
    b.switch_to(failed);
    b.br(plain_again);

    b.switch_to(count_down);
    let left = b.add(b.param(first.head, Type::I64), -1);
    let mut again = Edge { target: first.head, ..last.passed.clone() };
    again.args.push(left);
    b.brcond(Cond::Ne, left, 0, again, counted_out);
    b.switch_to(counted_out);
    b.br(fall_back);

    function[latch].edges[index] = check.into();
    for (number, trip) in trips.iter().enumerate() {
        let next =
            trips.get(number + 1).map_or(count_down.into(), |next| Edge { target: next.head, ..trip.passed.clone() });
        function[trip.latch].edges[index] = next;
        drop_poll(function, trip.latch, index);
    }
    escapes::merge(function, &first.values, &|block| {
        let number = block.as_u32() as usize;
        match trips.iter().find(|trip| trip.blocks.contains(&number)) {
            Some(trip) => Place::Copy(&trip.values),
            None if cycle.contains(block) || number >= last.blocks.end => Place::Plain,
            None => Place::Outside,
        }
    });
    first.head
}

fn copy_trip(function: &mut Function, plan: &Plan) -> Trip {
    let first_new = function.block_count();
    let blocks: FxHashMap<Block, Block> = plan.blocks.iter().map(|&block| (block, function.new_block())).collect();
    let values = copy_blocks(function, plan, &blocks);
    let (head, latch) = (blocks[&plan.blocks[0]], blocks[&plan.latch.0]);
    let mut passed = function[latch].edges[plan.latch.1].clone();
    for &(load, store) in &plan.carried {
        let (previous, stored) = (function.add_param(head, function.type_of(load)), function[store].arg(0));
        function[values[&load]] = reading(&function[load], previous);
        passed.args.push(values.get(&stored).copied().unwrap_or(stored));
    }
    Trip { head, latch, blocks: first_new..function.block_count(), values, passed }
}

/// Makes `latch` always take its edge `index`, if the other is only for an interrupt.
fn drop_poll(function: &mut Function, latch: Block, index: usize) {
    if function.terminator(latch).op == Op::Brpoll && index == 1 {
        let poll = function[latch].insts[function[latch].insts.len() - 1];
        function[poll] = Inst::new(Op::Br, Form::None, &[]);
        function[latch].edges.remove(0);
    }
}

fn go_on_unless(b: &Builder, cond: Cond, value: Value, limit: impl Operand, failed: Block) {
    let next = b.block();
    b.brcond(cond, value, limit, failed, next);
    b.switch_to(next);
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
            } else {
                let exit = function.new_block();
                for &store in &plan.sunk {
                    let mut inst = function[store];
                    rename(inst.args_mut(), &values);
                    function.append(exit, inst);
                }
                function.append(exit, Inst::new(Op::Br, Form::None, &[]));
                // This keeps the ways out from being laid out inside the loop.
                function[exit].cold = true;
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
        go_on_unless(b, Cond::Ltu, room, needed, failed);
        return None;
    }
    let spare = b.add(b.binary(Op::Umax, room, needed), -needed);
    Some(b.shr(spare, i64::from(check.step.unsigned_abs().next_power_of_two().ilog2())))
}
