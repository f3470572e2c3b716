//! The list of passes, and the order in which they run.

use crate::passes::*;
use crate::{Patterns, Report};
use cranelift_entity::EntitySet;
use rvrun_host::HostFeatures;
use rvrun_ir::{Function, Value};
use std::collections::BTreeSet;
use std::fmt::{self, Write};

/// Everything that the user can choose about optimized code.
#[derive(Clone, Debug, Hash)]
pub struct Pipeline {
    pub passes: PassSet,
    pub patterns: Patterns,
    /// Lets the rules that are marked `inexact` run.
    pub fp_contract: bool,
    /// Lets `flatten` compute evenly spaced rows, which slows more loops than it speeds up.
    pub index_rows: bool,
    /// The features that may be used, where the host has them.
    pub host: HostFeatures,
}

/// What optimized code relies on. Each only ever grows stricter, and code made before is then dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Assumptions {
    pub faults: Faults,
    pub memory: Memory,
    /// The code is to run, and not only to be read. Otherwise `host-regs` is left out.
    pub is_for_host: bool,
}

/// What else can reach guest memory, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    /// Nothing: there is one thread, and each byte has one address.
    #[default]
    Private,
    /// Other threads, or whatever writes a file that is mapped for reading only. Stores end with the
    /// process, and are seen at one address.
    Threaded,
    /// Other processes, the kernel in the background, or a second mapping.
    Shared,
    /// A device, for which every access counts.
    Device,
}

/// What a fault in an access to guest memory must find in `env`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Faults {
    /// Nothing: a fault ends the process.
    #[default]
    Fatal,
    /// The exact state before the instruction.
    Precise,
}

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
}

pub const PASSES: [Pass; 20] = [
    Pass { name: "lone-atomics", summary: "turns an atomic op into a load and a store while nothing shares memory" },
    Pass { name: "vectorize", summary: "runs several trips of a scalar loop at once, in the lanes of vectors" },
    Pass { name: "widen", summary: "makes one 256-bit op of two like ones on neighbouring chunks of vector registers" },
    Pass { name: "mem-copy", summary: "turns a load from env into a move of a value that is known to be there" },
    Pass { name: "copy-prop", summary: "replaces moves and needless block parameters by their sources" },
    Pass { name: "const-fold", summary: "computes constant ops and branches" },
    Pass { name: "merge-bytes", summary: "makes one access of the loads or stores that move a word bytewise" },
    Pass { name: "guest-copy", summary: "does what mem-copy does, for loads from guest memory" },
    Pass { name: "peephole", summary: "applies the rules of the .pattern files" },
    Pass { name: "quiet-compare", summary: "drops the saving and restoring of flags around a comparison" },
    Pass { name: "dead-store", summary: "removes stores to env that nothing observes, and sinks others out of loops" },
    Pass { name: "liveness", summary: "removes ops whose results are unused, and marks last uses" },
    Pass { name: "merge-shuffles", summary: "makes one shuffle of a chain of slides, blends and masks" },
    Pass {
        name: "sink-flags",
        summary: "moves a read of the floating-point flags to the side of a branch that uses it",
    },
    Pass { name: "flatten", summary: "takes row pointers and accumulated elements out of inner loops" },
    Pass { name: "last-trip", summary: "copies a crowded loop, so that only its last trip keeps temporaries" },
    Pass { name: "share", summary: "replaces an op by an equal one shortly before it" },
    Pass { name: "hoist", summary: "takes ops that are the same in each trip out of inner loops" },
    Pass { name: "sink", summary: "moves ops and sign extensions that only rare paths need into those paths" },
    Pass { name: HOST_REGS, summary: "keeps a0 to a5 in host registers between regions, and others for faults" },
];

const HOST_REGS: &str = "host-regs";

type Step = fn(&mut Function, &mut Context);

/// Each step, and the pass that it belongs to.
const STEPS: &[(&str, Step)] = &[
    ("lone-atomics", lone_atomics::run),
    ("vectorize", vectorize::run),
    ("widen", widen::run),
    ("last-trip", |function, context| last_trip::run(function, context.assumed.faults)),
    ("dead-store", |function, context| write_back::run(function, context.assumed)),
    (HOST_REGS, |function, context| {
        host_regs::holds::insert(function, context.assumed.faults);
        host_regs::carried::run(function);
    }),
    ("mem-copy", |function, _| mem_copy::run(function)),
    ("copy-prop", |function, _| copy_prop::run(function)),
    ("const-fold", |function, _| const_fold::run(function)),
    ("merge-bytes", merge_bytes::run),
    ("guest-copy", guest_copy::run),
    // An inlined callee's return address has come back from its stack.
    ("const-fold", |function, _| const_fold::run(function)),
    ("copy-prop", |function, _| copy_prop::run(function)),
    ("peephole", peephole::run_early),
    ("quiet-compare", |function, _| quiet_compare::run(function)),
    // A load that nothing uses must not keep a store alive.
    ("liveness", |function, _| liveness::run(function)),
    ("dead-store", |function, context| dead_store::run(function, context.assumed.faults)),
    ("liveness", |function, _| liveness::run(function)),
    ("peephole", peephole::run_late),
    ("merge-shuffles", |function, context| {
        if merge_shuffles::run(function) {
            context.tidy(function);
        }
    }),
    ("sink-flags", |function, _| sink_flags::run(function)),
    ("flatten", flatten::run),
    ("share", |function, _| share::run(function)),
    ("sink", |function, _| sink::run(function)),
    ("hoist", |function, context| hoist::run(function, context.assumed.is_for_host)),
    (HOST_REGS, |function, _| host_regs::splits::run(function)),
];

#[derive(Debug, thiserror::Error)]
#[error("there is no pass `{0}`")]
pub struct PassError(pub String);

/// Which passes run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

impl Default for Pipeline {
    fn default() -> Pipeline {
        Pipeline::of(PassSet::ALL)
    }
}

impl Pipeline {
    /// These passes, with the built-in rules and all that the host has.
    pub fn of(passes: PassSet) -> Pipeline {
        Pipeline {
            passes,
            patterns: Patterns::default(),
            fp_contract: false,
            index_rows: false,
            host: HostFeatures::ALL,
        }
    }

    pub fn run(&self, function: &mut Function, assumed: Assumptions, report: &mut Report) {
        check(function, "lifting");
        let mut effects = report.effects.take();
        let mut context =
            Context { pipeline: self, assumed, report, deferred: EntitySet::new(), looping_rules: BTreeSet::new() };
        let is_on = |name| self.passes.contains(name) && (name != HOST_REGS || assumed.is_for_host);
        for &(name, step) in STEPS.iter().filter(|step| is_on(step.0)) {
            match (&mut effects, index_of(name)) {
                (Some(effects), Some(index)) => {
                    effects[index].measure(function, |function| step(function, &mut context))
                }
                _ => step(function, &mut context),
            }
            check(function, name);
            context.report.watcher.iter_mut().for_each(|watcher| watcher(name, function));
        }
        report.effects = effects;
    }
}

/// What the steps share while they work on one function.
pub(crate) struct Context<'c, 'r> {
    pub pipeline: &'c Pipeline,
    pub assumed: Assumptions,
    pub report: &'c mut Report<'r>,
    /// The ops that the peepholes must look at again.
    pub deferred: EntitySet<Value>,
    pub looping_rules: BTreeSet<&'c str>,
}

impl Context<'_, '_> {
    /// Removes the moves and the unused ops that a late pass has left, unless those passes are off.
    pub fn tidy(&self, function: &mut Function) {
        for (name, pass) in [("copy-prop", copy_prop::run as fn(&mut Function)), ("liveness", liveness::run)] {
            if self.pipeline.passes.contains(name) {
                pass(function);
            }
        }
    }

    /// Notes a decision of `pass`, if that is wanted.
    pub fn explain(&mut self, pass: &str, line: fmt::Arguments) {
        if self.report.explained != PassSet::NONE && self.report.explained.contains(pass) {
            _ = writeln!(self.report.notes, "{line}");
        }
    }
}

fn check(function: &Function, after: &str) {
    if cfg!(debug_assertions)
        && let Err(error) = rvrun_ir::verify(function)
    {
        panic!("after {after}, {error}\n{function}");
    }
}
