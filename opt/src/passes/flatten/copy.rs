//! Builds the checks and the fast copies of a loop.

use super::escapes::{self, Place};
use super::overlap::{Bytes, Gap, plus};
use super::plan::{Plan, Walk};
use super::spacing::{self, Ways};
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Builder, Cond, Edge, Form, Function, Inst, Loop, Op, Operand, Type, Value};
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
    /// What it passes to the next trip: the plain loop's arguments, the carried elements, and then
    /// each computed row with its stride.
    passed: Edge,
}

/// Returns the heads of the copies: one that loads the rows of the plan's walks, and perhaps one that computes them.
pub fn add_fast_loops(function: &mut Function, cycle: &Loop, plan: &Plan) -> Vec<Block> {
    let size: usize = plan.blocks.iter().map(|&block| function[block].insts.len()).sum();
    let count = if size <= SHORT_LOOP { UNROLLING } else { 1 };
    let mut copy = |walks| Vec::from_iter((0..count).map(|_| copy_trip(function, plan, walks)));
    let (loading, computing) = (copy(&[]), if plan.walks.is_empty() { Vec::new() } else { copy(&plan.walks) });
    let (latch, index) = plan.latch;
    let plain_again = function[latch].edges[index].clone();
    let mut passed = plain_again.clone();
    passed.args.extend(plan.carried.iter().map(|&(_, store)| function[store].arg(0)));
    let enter = |trips: &[Trip], carried: &[Value], more: &[Value]| Edge {
        target: trips[0].head,
        args: carried[..passed.args.len()].iter().chain(more).copied().collect(),
    };

    let b = Builder::resume(function);
    let (check, failed) = (b.block(), b.cold_block());
    b.switch_to(check);
    let limits = make_checks(&b, plan, failed);
    let rounds = fewest_rounds(&b, b.int(MAX_TRIPS / count as i64), &limits, count);
    require_rounds(&b, rounds, 1, failed);
    if let Some(last) = computing.last() {
        let ways = Ways { plain: failed, loading: b.block() };
        let known = spacing::consult(&b, plan, ways);
        let rounds = fewest_rounds(&b, rounds, &known.limits, count);
        require_rounds(&b, rounds, 2, known.give_up);
        // The other copy takes over where the record ends.
        let computed = fewest_rounds(&b, plus(&b, rounds, -1), &[known.trips], count);
        let left = b.sub(rounds, computed);
        b.br(enter(&computing, &passed.args, &[known.rows, vec![computed]].concat()));
        close(&b, plan, &computing, enter(&loading, &last.passed.args, &[left]));
        b.switch_to(ways.loading);
    }
    b.br(enter(&loading, &passed.args, &[rounds]));
    let (first, last) = (&loading[0], &loading[count - 1]);
    close(&b, plan, &loading, Edge { target: cycle.head, args: last.passed.args[..plain_again.args.len()].into() });
    b.switch_to(failed);
    b.br(plain_again);

    function[latch].edges[index] = check.into();
    escapes::merge(function, &first.values, &|block| {
        let number = block.as_u32() as usize;
        match loading.iter().chain(&computing).find(|trip| trip.blocks.contains(&number)) {
            Some(trip) => Place::Copy(&trip.values),
            None if cycle.contains(block) || number >= last.blocks.end => Place::Plain,
            None => Place::Outside,
        }
    });
    if !computing.is_empty() {
        let added = first.blocks.start as u32..function.block_count() as u32;
        spacing::carry(function, plan, added.map(Block::from_u32));
    }
    [loading, computing].iter().filter_map(|trips| Some(trips.first()?.head)).collect()
}

/// Tests the stores that stay here and now. For those that move, returns in how many more trips they miss their loads.
fn make_checks(b: &Builder, plan: &Plan, failed: Block) -> Vec<Value> {
    plan.reloaded.iter().for_each(|&(param, load)| go_on_unless(b, Cond::Ne, param, load, failed));
    let mut limits = Vec::new();
    for check in &plan.checks {
        match Gap::new(b, check.store, check.step, Bytes::of(b, check.load)) {
            gap if check.step == 0 => go_on_unless(b, Cond::Ltu, gap.room, gap.needed, failed),
            gap => limits.push(gap.safe_trips(b)),
        }
    }
    limits
}

/// `rounds` of `count` trips each, or as many as fit in each of `limits`.
fn fewest_rounds(b: &Builder, rounds: Value, limits: &[Value], count: usize) -> Value {
    let trips = limits.iter().copied().reduce(|least, limit| b.binary(Op::Umin, limit, least));
    trips.map_or(rounds, |trips| b.binary(Op::Umin, b.shr(trips, i64::from(count.ilog2())), rounds))
}

fn require_rounds(b: &Builder, rounds: Value, least: i64, failed: Block) {
    if b.function().constant(rounds).is_none() {
        go_on_unless(b, Cond::Ltu, rounds, least, failed);
    }
}

/// Joins `trips` into a loop whose last parameter counts its rounds down, and which then takes `onward`.
fn close(b: &Builder, plan: &Plan, trips: &[Trip], onward: Edge) {
    let (head, count_down, counted_out) = (trips[0].head, b.block(), b.cold_block());
    b.switch_to(count_down);
    let left = b.add(b.param(head, Type::I64), -1);
    let mut again = Edge { target: head, ..trips[trips.len() - 1].passed.clone() };
    again.args.push(left);
    b.brcond(Cond::Ne, left, 0, again, counted_out);
    b.switch_to(counted_out);
    b.br(onward);
    for (number, trip) in trips.iter().enumerate() {
        let next =
            trips.get(number + 1).map_or(count_down.into(), |next| Edge { target: next.head, ..trip.passed.clone() });
        b.function()[trip.latch].edges[plan.latch.1] = next;
        drop_poll(&mut b.function(), trip.latch, plan.latch.1);
    }
}

/// The rows of `walks` are computed, not loaded.
fn copy_trip(function: &mut Function, plan: &Plan, walks: &[Walk]) -> Trip {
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
    for walk in walks {
        let [previous, stride] = [(); 2].map(|()| function.add_param(head, Type::I64));
        function[values[&walk.load]] = Inst::new(Op::Add, Form::I64, &[previous, stride]);
        passed.args.extend([values[&walk.load], stride]);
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

pub fn go_on_unless(b: &Builder, cond: Cond, value: Value, limit: impl Operand, failed: Block) {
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
