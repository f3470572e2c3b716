//! Takes row pointers out of inner loops, and keeps an accumulated element in a register.
//!
//! In `c[i][j] += a[i][k] * b[k][j]`, a compiler must load `c[i]`, `a[i]` and `c[i][j]` in every trip,
//! since the store might change them. Here the plain loop runs the first trip. A check then shows
//! that no store can reach what that trip loaded, and a copy of the loop without those loads runs the
//! rest. If the check fails, the plain loop goes on.
//!
//! No load runs earlier than it did, and every store stays, so a fault finds the same state. The
//! check compares addresses, so memory must be private.

mod copy;
mod escapes;
mod plan;

use super::{copy_prop, liveness};
use crate::pipeline::Context;
use crate::shape::{Loop, Shape};
use cranelift_entity::EntitySet;
use plan::Survey;
use rvrun_ir::{Block, Function};

/// Each copy costs a new look at the whole function.
const MAX_LOOPS: usize = 8;

pub fn run(function: &mut Function, context: &mut Context) {
    let mut seen = EntitySet::new();
    let flattened = (0..MAX_LOOPS).take_while(|_| flatten_next(function, context, &mut seen)).count();
    for (name, tidy) in [("copy-prop", copy_prop::run as fn(&mut Function)), ("liveness", liveness::run)] {
        if flattened > 0 && context.pipeline.passes.contains(name) {
            tidy(function);
        }
    }
}

/// Flattens one more loop, if there is one that allows it.
fn flatten_next(function: &mut Function, context: &mut Context, seen: &mut EntitySet<Block>) -> bool {
    let shape = Shape::new(function);
    let dominates = std::cell::LazyCell::new(|| shape.cfg.dominance());
    let is_innermost = |cycle: &&Loop| {
        cycle.is_natural
            && cycle.body.iter().all(|&block| shape.innermost_loop(block).is_some_and(|own| own.head == cycle.head))
    };
    for cycle in shape.loops.iter().filter(is_innermost).filter(|cycle| seen.insert(cycle.head)) {
        let Some(survey) = Survey::new(function, &shape.cfg, cycle, &|a, b| (*dominates)(a, b)) else { continue };
        let plan = survey.plan(context.assumed);
        if context.report.explained.contains("flatten") {
            context.report.notes += &survey.explain(&plan);
        }
        if let Ok(plan) = plan {
            let fast_head = copy::add_fast_loop(function, cycle, &plan);
            seen.insert(fast_head);
            return true;
        }
    }
    false
}
