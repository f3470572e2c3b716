//! What the passes tell of their work.

use crate::{PASSES, PassSet};
use rvrun_ir::{Effects, Function, Op};
use std::time::{Duration, Instant};

/// Is given a pass's name, and the function as that pass has left it.
pub type Watcher<'a> = &'a mut dyn FnMut(&str, &Function);

/// Says what is wanted, and collects it. The default wants only warnings.
#[derive(Default)]
pub struct Report<'a> {
    /// Sums what each of `PASSES` did.
    pub effects: Option<&'a mut [Effect; PASSES.len()]>,
    pub watcher: Option<Watcher<'a>>,
    /// These passes add a line to `notes` for each decision.
    pub explained: PassSet,
    pub notes: String,
    /// What the user must be told in any case.
    pub warnings: Vec<String>,
}

/// What a pass has done. A count is negative where it added more than it removed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    pub ops_removed: i64,
    pub loads_removed: i64,
    pub stores_removed: i64,
    pub time: Duration,
}

impl Effect {
    pub(crate) fn measure(&mut self, function: &mut Function, step: impl FnOnce(&mut Function)) {
        let (before, start) = (Counts::of(function), Instant::now());
        step(function);
        self.time += start.elapsed();
        let after = Counts::of(function);
        self.ops_removed += before.ops - after.ops;
        self.loads_removed += before.loads - after.loads;
        self.stores_removed += before.stores - after.stores;
    }
}

/// How many ops a function has. Loads and stores are those of `env` and of guest memory together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub ops: i64,
    pub loads: i64,
    pub stores: i64,
    pub multiplies: i64,
    pub divisions: i64,
}

impl Counts {
    pub fn of(function: &Function) -> Counts {
        let mut counts = Counts::default();
        for op in function.placed().map(|value| function[value].op) {
            counts.ops += i64::from(op != Op::InsnStart);
            counts.loads += i64::from(matches!(op, Op::GuestLd | Op::MaskedLd) || op.has(Effects::LOADS_ENV));
            counts.stores += i64::from(matches!(op, Op::GuestSt | Op::MaskedSt) || op.has(Effects::STORES_ENV));
            counts.multiplies += i64::from(matches!(op, Op::Mul | Op::Mulsh | Op::Muluh));
            counts.divisions += i64::from(matches!(op, Op::Div | Op::Divu | Op::Rem | Op::Remu));
        }
        counts
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.ops += other.ops;
        self.loads += other.loads;
        self.stores += other.stores;
        self.multiplies += other.multiplies;
        self.divisions += other.divisions;
    }
}
