//! The first half of `dead-store`: lets stores sink out of a loop, and into a rare exit.
//!
//! On each way out of the loop it loads and stores back every location that the loop stores to,
//! which changes nothing. `mem-copy` then turns those loads into moves, and the stores inside the
//! loop are dead. The same serves a store that only a rare exit keeps alive. Where a load is left,
//! the second half removes the pair.

use crate::shape::Shape;
use crate::{Assumptions, Faults, Location};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Effects, Function, Inst, Loop, Op, Value};

/// A loop's write-backs may be this many times its own ops. More would cost compile time out of proportion.
const MAX_GROWTH: usize = 2;

/// A store sinks into this many rare exits at most.
const MAX_EXITS: usize = 3;

/// The locations to write back on each edge.
type Planned = FxHashMap<(Block, usize), Vec<Location>>;

pub fn run(function: &mut Function, assumed: Assumptions) {
    // The backend removes the stores that only faults keep, if the exits have their own.
    let faults = if assumed.is_for_host { Faults::Fatal } else { assumed.faults };
    let shape = Shape::new(function);
    let mut planned = Planned::default();
    plan_rare_exits(function, &shape, faults, &mut planned);
    for cycle in &shape.loops.all {
        let Some((exits, stored)) = survey(function, &shape, cycle, faults) else { continue };
        exits.into_iter().for_each(|exit| planned.entry(exit).or_default().extend(&stored));
    }
    let mut planned: Vec<_> = planned.into_iter().collect();
    planned.sort_unstable();
    for ((source, index), mut locations) in planned {
        locations.sort_unstable();
        locations.dedup();
        let mut insts = Vec::new();
        for access in locations.into_iter().map(Location::access) {
            let content = function.new_inst(Inst::env_load(access));
            insts.extend([content, function.new_inst(Inst::env_store(access, content))]);
        }
        shape.split_edge(function, source, index, insts);
    }
}

/// Whether `next` only stores back or holds what `load`, whose result is `value`, has just loaded.
pub fn is_write_back(value: Value, load: &Inst, next: &Inst) -> bool {
    let location = |inst: &Inst| inst.env_access().map(Location::in_env);
    let is_same_place = next.op.has(Effects::STORES_ENV) && location(load) == location(next);
    load.op.has(Effects::LOADS_ENV) && (is_same_place || next.op == Op::Hold) && next.arg(0) == value
}

/// Whether all of `env` must be up to date at `op`.
pub fn observes_all(op: Op, faults: Faults) -> bool {
    op.has(Effects::READS_ALL) || faults == Faults::Precise && op.has(Effects::FAULTS)
}

/// Follows the code that runs straight on but for rare exits, and finds the stores that it overwrites.
fn plan_rare_exits(function: &Function, shape: &Shape, faults: Faults, planned: &mut Planned) {
    let mut visited = EntitySet::with_capacity(function.block_count());
    // The exits passed so far, and for each location how many there were at its last store.
    let (mut exits, mut stores) = (Vec::new(), FxHashMap::<Location, usize>::default());
    for &start in shape.cfg.order() {
        exits.clear();
        stores.clear();
        let mut next = Some(start);
        while let Some(block) = next.take().filter(|&block| visited.insert(block)) {
            for inst in function[block].insts.iter().map(|&value| &function[value]) {
                if observes_all(inst.op, faults) {
                    stores.clear();
                } else if let Some(location) =
                    inst.env_access().filter(|_| inst.op.has(Effects::STORES_ENV)).map(Location::in_env)
                    && let Some(before) = stores.insert(location, exits.len())
                    && exits.len() - before <= MAX_EXITS
                {
                    exits[before..].iter().for_each(|&exit| planned.entry(exit).or_default().push(location));
                }
            }
            let edges = &function[block].edges;
            let exit = (edges.len() == 2).then(|| edges.iter().position(|edge| shape.is_cold(edge.target))).flatten();
            exits.extend(exit.map(|index| (block, index)));
            let onward = if edges.len() == 1 { Some(0) } else { exit.map(|index| 1 - index) };
            next = onward.map(|index| edges[index].target).filter(|&target| shape.cfg.predecessors(target).len() == 1);
        }
    }
}

type Survey = (Vec<(Block, usize)>, Vec<Location>);

/// The edges that leave the loop's usual trips, and what those trips store. A trip that needs all
/// of `env` in any case is not one of them. None if nothing can sink.
fn survey(function: &Function, shape: &Shape, cycle: &Loop, faults: Faults) -> Option<Survey> {
    let is_quiet = |block: Block| function[block].insts.iter().all(|&value| !observes_all(function[value].op, faults));
    let usual = shape.cycles_through(function, cycle, |block| {
        (shape.is_cold(cycle.head) || !shape.is_cold(block)) && is_quiet(block)
    });
    let is_usual = |block: Block| usual.binary_search(&block).is_ok();
    let (mut exits, mut stored, mut size) = (Vec::new(), Vec::new(), 0);
    for &block in &usual {
        for inst in function[block].insts.iter().map(|&value| &function[value]) {
            if let Some(location) = inst.env_access().filter(|_| inst.op.has(Effects::STORES_ENV)).map(Location::in_env)
            {
                // Of a wide location and its halves, only what is stored last is in a register.
                stored.retain(|old: &Location| {
                    !(old.ty.is_vector() && location.ty.is_vector() && old.overlaps(&location.bytes()))
                });
                stored.push(location);
            }
        }
        size += function[block].insts.len();
        let leaving = function[block].edges.iter().enumerate().filter(|(_, edge)| !is_usual(edge.target));
        exits.extend(leaving.map(|(index, _)| (block, index)));
    }
    stored.sort_unstable();
    stored.dedup();
    (!stored.is_empty() && exits.len() * stored.len() <= MAX_GROWTH * size).then_some((exits, stored))
}
