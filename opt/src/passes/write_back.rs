//! The first half of `dead-store`: lets stores sink out of a loop.
//!
//! On each way out of the loop it loads and stores back every location that the loop stores to,
//! which changes nothing. `mem-copy` then turns those loads into moves, and the stores inside the
//! loop are dead. Where a load is left, the second half removes the pair.

use crate::shape::{Loop, Shape};
use crate::{Faults, Location};
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Edge, Effects, Form, Function, Inst, Op, Value};

/// A loop's write-backs may be this many times its own ops. More would cost compile time out of proportion.
const MAX_GROWTH: usize = 2;

pub fn run(function: &mut Function, faults: Faults) {
    let shape = Shape::new(function);
    let mut planned = FxHashMap::<(Block, usize), Vec<Location>>::default();
    for cycle in &shape.loops {
        let Some((exits, stored)) = survey(function, &shape, cycle, faults) else { continue };
        exits.into_iter().for_each(|exit| planned.entry(exit).or_default().extend(&stored));
    }
    let mut planned: Vec<_> = planned.into_iter().collect();
    planned.sort_unstable();
    for ((source, index), mut locations) in planned {
        locations.sort_unstable();
        locations.dedup();
        let block = function.new_block();
        function.layout.push(block);
        for access in locations.into_iter().map(Location::access) {
            let content = function.append(block, Inst::env_load(access));
            function.append(block, Inst::env_store(access, content));
        }
        function.append(block, Inst::new(Op::Br, Form::None, &[]));
        let edge = std::mem::replace(&mut function[source].edges[index], Edge::from(block));
        function[block].cold = function[edge.target].cold || shape.is_cold(edge.target);
        function[block].edges.push(edge);
    }
}

/// Whether `next` only stores back what `load`, whose result is `value`, has just loaded.
pub fn is_write_back(value: Value, load: &Inst, next: &Inst) -> bool {
    let location = |inst: &Inst| inst.env_access().map(Location::in_env);
    load.op.has(Effects::LOADS_ENV)
        && next.op.has(Effects::STORES_ENV)
        && next.arg(0) == value
        && location(load) == location(next)
}

type Survey = (Vec<(Block, usize)>, Vec<Location>);

/// The edges that leave the loop's usual trips, and what those trips store. A trip that needs all
/// of `env` in any case is not one of them. None if nothing can sink.
fn survey(function: &Function, shape: &Shape, cycle: &Loop, faults: Faults) -> Option<Survey> {
    let observes_all = |op: Op| op.has(Effects::READS_ALL) || faults == Faults::Precise && op.has(Effects::FAULTS);
    let is_quiet = |block: Block| function[block].insts.iter().all(|&value| !observes_all(function[value].op));
    let usual = shape.cycles_through(function, cycle, |block| {
        (shape.is_cold(cycle.head) || !shape.is_cold(block)) && is_quiet(block)
    });
    let is_usual = |block: Block| usual.binary_search(&block).is_ok();
    let (mut exits, mut stored, mut size) = (Vec::new(), Vec::new(), 0);
    for &block in &usual {
        for inst in function[block].insts.iter().map(|&value| &function[value]) {
            stored.extend(inst.env_access().filter(|_| inst.op.has(Effects::STORES_ENV)).map(Location::in_env));
        }
        size += function[block].insts.len();
        let leaving = function[block].edges.iter().enumerate().filter(|(_, edge)| !is_usual(edge.target));
        exits.extend(leaving.map(|(index, _)| (block, index)));
    }
    stored.sort_unstable();
    stored.dedup();
    (!stored.is_empty() && exits.len() * stored.len() <= MAX_GROWTH * size).then_some((exits, stored))
}
