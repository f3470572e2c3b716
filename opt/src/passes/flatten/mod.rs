//! Takes row pointers out of inner loops, and keeps an accumulated element in a register.
//!
//! In `c[i][j] += a[i][k] * b[k][j]`, a compiler must load `c[i]`, `a[i]` and `c[i][j]` in every trip,
//! since the store might change them. Here the plain loop runs the first trip. A check then shows
//! that no store can reach what that trip loaded, and a copy of the loop without those loads runs the
//! rest. If the check fails, the plain loop goes on.
//!
//! `b[k]` differs in each trip. Under `--index-rows`, a second copy computes it if `spacing` finds the rows evenly spaced.
//!
//! No load runs earlier than it did, and every store stays, so a fault finds the same state. The
//! check compares addresses, so memory must be private.

mod copy;
mod escapes;
mod overlap;
mod plan;
mod spacing;
mod variables;

use crate::pipeline::Context;
use crate::shape::Shape;
use cranelift_entity::EntitySet;
use plan::Survey;
use rvrun_ir::{Block, Cfg, Function, Loop, Op};

/// Each copy costs a new look at the whole function.
const MAX_LOOPS: usize = 8;
const MAX_BLOCKS: usize = 32;
const MAX_NEST_BLOCKS: usize = 64;

pub fn run(function: &mut Function, context: &mut Context) {
    let mut seen = EntitySet::new();
    let flattened = (0..MAX_LOOPS).take_while(|_| flatten_next(function, context, &mut seen)).count();
    if flattened > 0 {
        context.tidy(function);
    }
}

/// Flattens one more loop, if there is one that allows it.
fn flatten_next(function: &mut Function, context: &mut Context, seen: &mut EntitySet<Block>) -> bool {
    let shape = Shape::new(function);
    let dominates = std::cell::LazyCell::new(|| shape.cfg.dominance());
    let heads =
        shape.loops.all.iter().filter(|cycle| cycle.is_natural && seen.insert(cycle.head)).map(|cycle| cycle.head);
    for cycle in heads.filter_map(|head| inner_loop(&shape.cfg, head)) {
        let cycle = &cycle;
        let Some(survey) = Survey::new(function, &shape.cfg, cycle, &|a, b| (*dominates)(a, b)) else { continue };
        let nest = context.pipeline.index_rows.then(|| nest(function, &shape, cycle)).flatten();
        let plan = survey.plan(context.assumed, nest);
        if context.report.explained.contains("flatten") {
            context.report.notes += &survey.explain(&plan);
        }
        if let Ok(plan) = plan {
            seen.extend(copy::add_fast_loops(function, cycle, &plan));
            return true;
        }
    }
    false
}

/// The shortest way round `head` that has no loop inside it.
///
/// A region starts where it turned hot, which is mostly an inner loop. The loops around that one then share its head.
fn inner_loop(cfg: &Cfg, head: Block) -> Option<Loop> {
    let body_of = |latch: Block| {
        let (mut body, mut pending) = (vec![head], vec![latch]);
        while let Some(block) = pending.pop() {
            let sources = cfg.predecessors(block).iter().map(|edge| edge.0);
            if body.contains(&block) {
                continue;
            } else if body.len() == MAX_BLOCKS || sources.clone().any(|source| cfg.is_back_edge(source, block)) {
                return None;
            }
            body.push(block);
            pending.extend(sources);
        }
        body.sort_unstable();
        Some(body)
    };
    let latches = cfg.predecessors(head).iter().map(|edge| edge.0).filter(|&source| cfg.is_back_edge(source, head));
    latches.filter_map(body_of).min_by_key(Vec::len).map(|body| Loop { head, body, is_natural: true })
}

/// The blocks of the widest loop around `inner` whose trips need pass no call, and no other loop that stores.
fn nest(function: &Function, shape: &Shape, inner: &Loop) -> Option<Vec<Block>> {
    let is_allowed = |block: Block| {
        // A store is guarded each time that it runs.
        let may_store = shape.loops.innermost(block).is_some_and(|cycle| cycle.contains(inner.head));
        let mut ops = function[block].insts.iter().map(|&value| function[value].op);
        ops.all(|op| !plan::is_opaque(op) && (may_store || op != Op::GuestSt))
    };
    let around = shape.loops.all.iter().filter(|cycle| cycle.contains(inner.head));
    around.map(|cycle| shape.cycles_through(function, cycle, is_allowed)).find(|blocks| {
        let has_inner = inner.body.iter().all(|block| blocks.contains(block));
        (inner.body.len() + 1..=MAX_NEST_BLOCKS).contains(&blocks.len()) && has_inner
    })
}
