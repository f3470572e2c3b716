//! What `--stats` counts and prints.

use super::Records;
use crate::lock;
use rvrun_backend::Code;
use rvrun_ir::{Function, Op};
use rvrun_opt::{Effect, PASSES};
use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub enum Phase {
    /// Lifting, lowering and linking a block.
    Baseline,
    /// Lifting a region.
    Lifting,
    Cranelift,
    /// Loading, checking and linking a unit from the cache.
    Cache,
}

#[derive(Clone, Copy, Default)]
struct Work {
    units: u64,
    instructions: u64,
    bytes: u64,
    time: Duration,
}

pub struct Stats {
    start: Instant,
    phases: [Work; 4],
    pub effects: [Effect; PASSES.len()],
}

impl Stats {
    pub fn new() -> Stats {
        Stats { start: Instant::now(), phases: Default::default(), effects: Default::default() }
    }
}

/// Times one phase, if statistics are wanted.
pub struct Timer<'a>(Option<(&'a Mutex<Records>, Phase, Instant)>);

impl<'a> Timer<'a> {
    pub fn start(records: Option<&'a Mutex<Records>>, phase: Phase) -> Timer<'a> {
        Timer(records.map(|records| (records, phase, Instant::now())))
    }

    pub fn stop(self) {
        self.record(|_| ());
    }

    /// Also counts so many units, of that size in all.
    pub fn stop_with(self, units: usize, bytes: usize) {
        self.record(|work| {
            work.units += units as u64;
            work.bytes += bytes as u64;
        });
    }

    /// Also counts `function`, which became `code`.
    pub fn stop_for(self, function: &Function, code: &Code) {
        self.record(|work| {
            work.units += 1;
            work.instructions += function.placed().filter(|&value| function[value].op == Op::InsnStart).count() as u64;
            work.bytes += code.size() as u64;
        });
    }

    fn record(self, count: impl FnOnce(&mut Work)) {
        if let Some((records, phase, start)) = self.0 {
            let time = start.elapsed();
            let work = &mut lock(records).stats.phases[phase as usize];
            work.time += time;
            count(work);
        }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ms = |time: Duration| time.as_secs_f64() * 1e3;
        let [baseline, lifting, cranelift, cache] = self.phases;
        writeln!(out, "rvrun statistics for process {}", std::process::id())?;
        writeln!(out, "{:<20}{:>12}{:>14}{:>12}", "tier", "units", "instructions", "host bytes")?;
        for (name, work) in [("baseline", baseline), ("optimized", cranelift)] {
            writeln!(out, "  {name:<18}{:>12}{:>14}{:>12}", work.units, work.instructions, work.bytes)?;
        }
        writeln!(out, "  {:<18}{:>12}{:>26}", "from the cache", cache.units, cache.bytes)?;
        writeln!(out, "{:<20}{:>12}{:>14}{:>12}", "removed by", "ops", "loads", "stores")?;
        for (pass, effect) in PASSES.iter().zip(&self.effects) {
            writeln!(
                out,
                "  {:<18}{:>12}{:>14}{:>12}",
                pass.name, effect.ops_removed, effect.loads_removed, effect.stores_removed
            )?;
        }
        writeln!(out, "{:<20}{:>12}", "time in", "ms")?;
        let passes = PASSES.iter().zip(&self.effects).map(|(pass, effect)| (pass.name, effect.time));
        let first = [("cache", cache.time), ("baseline", baseline.time), ("lifting regions", lifting.time)];
        let last = [("cranelift", cranelift.time), ("the whole run", self.start.elapsed())];
        first
            .into_iter()
            .chain(passes)
            .chain(last)
            .try_for_each(|(name, time)| writeln!(out, "  {name:<18}{:>12.2}", ms(time)))
    }
}
