//! The list of passes, and the order in which they run.

use crate::passes::{const_fold, copy_prop, dead_store, liveness, mem_copy, quiet_compare, write_back};
use rvrun_ir::{Effects, Function, Op};
use std::time::{Duration, Instant};

/// What a fault in an access to guest memory must find in `env`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Faults {
    /// Nothing: a fault ends the process.
    Fatal,
    /// The exact state before the instruction.
    Precise,
}

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
}

pub const PASSES: [Pass; 6] = [
    Pass { name: "mem-copy", summary: "turns a load from env into a move of a value that is known to be there" },
    Pass { name: "copy-prop", summary: "replaces moves and needless block parameters by their sources" },
    Pass { name: "const-fold", summary: "computes constant ops and branches, and drops ops that change nothing" },
    Pass { name: "quiet-compare", summary: "drops the saving and restoring of flags around a comparison" },
    Pass { name: "dead-store", summary: "removes stores to env that nothing observes, and sinks others out of loops" },
    Pass { name: "liveness", summary: "removes ops whose results are unused, and marks last uses" },
];

type Step = fn(&mut Function, Faults);

/// Each step, and the pass that it belongs to.
const STEPS: &[(&str, Step)] = &[
    ("dead-store", write_back::run),
    ("mem-copy", |function, _| mem_copy::run(function)),
    ("copy-prop", |function, _| copy_prop::run(function)),
    ("const-fold", |function, _| const_fold::run(function)),
    ("copy-prop", |function, _| copy_prop::run(function)),
    ("quiet-compare", |function, _| quiet_compare::run(function)),
    // A load that nothing uses must not keep a store alive.
    ("liveness", |function, _| liveness::run(function)),
    ("dead-store", dead_store::run),
    ("liveness", |function, _| liveness::run(function)),
];

#[derive(Debug, thiserror::Error)]
#[error("there is no pass `{0}`")]
pub struct PassError(pub String);

/// Which passes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PassSet(u32);

fn index_of(name: &str) -> Option<usize> {
    PASSES.iter().position(|pass| pass.name == name)
}

impl PassSet {
    pub const NONE: PassSet = PassSet(0);
    pub const ALL: PassSet = PassSet((1 << PASSES.len()) - 1);

    /// Applies a list of changes from left to right: `none`, `all`, `-name`, and `+name` or `name`.
    pub fn changed(self, changes: &str) -> Result<PassSet, PassError> {
        changes.split(',').try_fold(self, |set, change| {
            let name = change.strip_prefix(['+', '-']).unwrap_or(change);
            match (change, index_of(name)) {
                ("none", _) => Ok(PassSet::NONE),
                ("all", _) => Ok(PassSet::ALL),
                (_, Some(index)) if change.starts_with('-') => Ok(PassSet(set.0 & !(1 << index))),
                (_, Some(index)) => Ok(PassSet(set.0 | 1 << index)),
                (_, None) => Err(PassError(name.into())),
            }
        })
    }

    pub fn contains(self, name: &str) -> bool {
        index_of(name).is_some_and(|index| self.0 & 1 << index != 0)
    }
}

/// What a pass has done. A count is negative where it added more than it removed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    pub ops_removed: i64,
    pub loads_removed: i64,
    pub stores_removed: i64,
    pub time: Duration,
}

/// Runs the chosen passes. `effects`, if given, sums what each of `PASSES` did.
pub fn optimize(
    function: &mut Function,
    passes: PassSet,
    faults: Faults,
    mut effects: Option<&mut [Effect; PASSES.len()]>,
) {
    check(function, "lifting");
    for &(name, step) in STEPS.iter().filter(|step| passes.contains(step.0)) {
        match (&mut effects, index_of(name)) {
            (Some(effects), Some(index)) => effects[index].measure(function, |function| step(function, faults)),
            _ => step(function, faults),
        }
        check(function, name);
    }
}

fn check(function: &Function, after: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = rvrun_ir::verify(function)
    {
        panic!("after {after}, {error}\n{function}");
    }
}

impl Effect {
    fn measure(&mut self, function: &mut Function, step: impl FnOnce(&mut Function)) {
        self.add_counts(function, 1);
        let start = Instant::now();
        step(function);
        self.time += start.elapsed();
        self.add_counts(function, -1);
    }

    fn add_counts(&mut self, function: &Function, sign: i64) {
        for op in function.placed().map(|value| function[value].op) {
            self.ops_removed += sign * i64::from(op != Op::InsnStart);
            self.loads_removed += sign * i64::from(op.has(Effects::LOADS_ENV));
            self.stores_removed += sign * i64::from(op.has(Effects::STORES_ENV));
        }
    }
}
