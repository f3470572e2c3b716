//! Counts the instructions that the guest executes, by function, extension and mnemonic.

use rustc_hash::FxHashMap;
use rvrun_frontend::table::Row;
use std::cmp::Reverse;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// Instructions that are executed together.
struct Run {
    /// Translated code adds to this, so it must never move.
    executions: Box<AtomicU64>,
    function: String,
    rows: Vec<&'static Row>,
}

#[derive(Default)]
pub struct Counts(Vec<Run>);

impl Counts {
    /// Returns the address of the counter for a new run of instructions.
    pub fn add(&mut self, function: &str, rows: Vec<&'static Row>) -> u64 {
        let run = self.0.push_mut(Run { executions: Box::default(), function: function.into(), rows });
        run.executions.as_ptr().expose_provenance() as u64
    }

    pub fn reset(&mut self) {
        self.0.iter().for_each(|run| run.executions.store(0, Ordering::Relaxed));
    }

    /// All instructions and the vector instructions of each group, the largest group first.
    fn grouped<'a>(&'a self, group: impl Fn(&'a Run, &'a Row) -> String) -> Vec<(String, [u64; 2])> {
        let mut groups = FxHashMap::<String, [u64; 2]>::default();
        for run in &self.0 {
            let executions = run.executions.load(Ordering::Relaxed);
            for row in run.rows.iter().filter(|_| executions != 0) {
                let [all, vector] = groups.entry(group(run, row)).or_default();
                *all += executions;
                *vector += if row.mnemonic().starts_with('v') { executions } else { 0 };
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_cached_key(|(name, [all, _])| (Reverse(*all), name.clone()));
        groups
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let by_function = self.grouped(|run, _| run.function.clone());
        let total: u64 = by_function.iter().map(|(_, [all, _])| all).sum();
        writeln!(out, "process {} executed {total} instructions", std::process::id())?;
        let mut extensions = FxHashMap::default();
        for row in self.0.iter().flat_map(|run| &run.rows) {
            let name = || row.features.without_implied().names().collect::<Vec<_>>().join("+");
            extensions.entry(row.features).or_insert_with(name);
        }
        let tables = [
            ("extension", self.grouped(|_, row| extensions[&row.features].clone())),
            ("function", by_function),
            ("mnemonic", self.grouped(|_, row| row.mnemonic().into())),
        ];
        for (title, groups) in tables {
            writeln!(out, "{:>14}{:>8}{:>14}  by {title}", "instructions", "%", "vector")?;
            for (name, [all, vector]) in groups {
                writeln!(out, "{all:>14}{:>8.2}{vector:>14}  {name}", 100.0 * all as f64 / total as f64)?;
            }
        }
        Ok(())
    }
}
