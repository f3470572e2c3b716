//! Runs several trips of a scalar loop at once, each in a lane of a vector.
//!
//! The trips must be countable beforehand, and may depend on each other only through registers that step,
//! gather a sum or pass a value on. Checks show that no store reaches what a later trip of the same round
//! loads. The rounds then make the accesses and raise the flags that their trips would, and no others.
//! They compute no temporary, so the plain loop always runs the last trip, and whatever else is left.
//!
//! A fault would show that the trips were not in order, so it must be fatal, and no store may outlive it.
//! Other threads may see accesses to different bytes in any order. Among threads, therefore, a round
//! reaches no byte twice but to load and then store it, and has one store, which a fault leaves undone.

mod carried;
mod emit;
mod entry;
mod graph;
mod lanes;
mod memory;
mod motion;
mod round;
mod streams;
mod trip;

use crate::pipeline::{Assumptions, Context, Faults, Memory};
use crate::shape::Shape;
use graph::Graph;
use round::Round;
use rvrun_ir::{Function, Loop, Op};
use trip::Trip;

/// Why a loop is left alone.
type Refusal = &'static str;

pub fn run(function: &mut Function, context: &mut Context) {
    let Assumptions { faults, memory, .. } = context.assumed;
    if faults != Faults::Fatal || memory > Memory::Threaded {
        return;
    }
    let shape = Shape::new(function);
    // All are planned first, since a new loop changes the ways out of those before it.
    let plan = |cycle: &Loop| {
        let mut graph = Graph::default();
        let round = Trip::of(function, &shape, cycle, &mut graph)
            .and_then(|trip| Round::plan(&mut graph, &trip, memory == Memory::Threaded));
        round.map(|round| (graph, round))
    };
    let plans: Vec<_> = shape.inner_loops().map(|cycle| (cycle, plan(cycle))).collect();
    for (cycle, plan) in plans {
        let start =
            function[cycle.head].insts.iter().map(|&value| function[value]).find(|inst| inst.op == Op::InsnStart);
        let address = function.address(start.map_or(0, |start| start.imm));
        match plan {
            Ok((graph, round)) => {
                let (lanes, trips) = (round.lanes, round.least_trips);
                context
                    .explain("vectorize", format_args!("Loop at {address:#x}: {lanes} lanes, from {trips} trips on"));
                let entry = emit::emit(function, &graph, &round, cycle.head);
                for &(source, edge) in shape.cfg.predecessors(cycle.head).iter().filter(|edge| !cycle.contains(edge.0))
                {
                    function[source].edges[edge].target = entry;
                }
            }
            Err(reason) => context.explain("vectorize", format_args!("Loop at {address:#x}: left alone, as {reason}")),
        }
    }
}
