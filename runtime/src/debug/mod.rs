//! Shows what the engine does: traces of each region, and statistics at the end.

mod log;
mod stats;
mod symbols;
mod trace;

pub use log::Destination;
pub use stats::Phase;
pub use trace::Traces;

use crate::lock;
use log::Log;
use rvrun_opt::{Effect, PASSES};
use stats::{Stats, Timer};
use std::io;
use std::ops::{Range, RangeInclusive};
use std::os::fd::BorrowedFd;
use std::sync::{Mutex, MutexGuard};
use symbols::Symbols;

/// What to show.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    pub traces: Traces,
    /// If there are any, only regions with an instruction in one of these are traced.
    pub filter: Vec<RangeInclusive<u64>>,
    pub stats: bool,
    pub destination: Destination,
}

/// The engine reports to this. It does nothing unless something is to be shown.
pub(crate) struct Observer {
    diagnostics: Diagnostics,
    records: Mutex<Records>,
}

pub(crate) struct Records {
    log: Option<Log>,
    symbols: Symbols,
    stats: Stats,
}

/// Keeps the observer's lock, across a `fork`.
pub(crate) type Held<'a> = MutexGuard<'a, Records>;

impl Records {
    fn write(&self, text: &str) {
        if let Some(log) = &self.log {
            log.write(text);
        }
    }
}

impl Observer {
    pub fn new(diagnostics: &Diagnostics) -> io::Result<Observer> {
        let is_wanted = diagnostics.stats || !diagnostics.traces.is_empty();
        let log = is_wanted.then(|| Log::open(&diagnostics.destination)).transpose()?;
        let records = Records { log, symbols: Symbols::default(), stats: Stats::new() };
        Ok(Observer { diagnostics: diagnostics.clone(), records: Mutex::new(records) })
    }

    pub fn hold(&self) -> Held<'_> {
        lock(&self.records)
    }

    pub fn note_mapped_file(&self, range: Range<u64>, file: BorrowedFd, offset: u64) {
        if self.diagnostics.traces.contains(Traces::IN_ASM) {
            self.hold().symbols.add_file(range, file, offset);
        }
    }

    pub fn start(&self, phase: Phase) -> Timer<'_> {
        Timer::start(self.diagnostics.stats.then_some(&self.records), phase)
    }

    /// Runs `optimize` with a place for the passes' effects, if they are wanted.
    pub fn with_effects(&self, optimize: impl FnOnce(Option<&mut [Effect; PASSES.len()]>)) {
        if !self.diagnostics.stats {
            return optimize(None);
        }
        // Only one region is optimized at a time, and the guest must not wait for the lock meanwhile.
        let mut effects = self.hold().stats.effects;
        optimize(Some(&mut effects));
        self.hold().stats.effects = effects;
    }

    pub fn finish(&self) {
        if self.diagnostics.stats {
            let records = self.hold();
            records.write(&records.stats.to_string());
        }
    }
}
