//! Shows what the engine and the guest do: traces, statistics, symbols for `perf`, and backtraces.

mod blocks;
mod counts;
mod log;
mod perf;
mod registers;
mod stats;
mod symbols;
mod trace;
mod unwind;

pub(crate) use blocks::OneInstruction;
pub use log::Destination;
pub use stats::Phase;
pub(crate) use trace::GuestCode;
pub use trace::{Traces, guest_addresses, instruction_line, optimized_listing};
pub(crate) use unwind::{FileMapping, backtrace};

use crate::lock;
use counts::Counts;
use log::Log;
use perf::PerfFile;
use rvrun_ir::Function;
use rvrun_opt::{Assumptions, Pipeline, Report};
use stats::{Stats, Timer};
use std::collections::BTreeSet;
use std::io::Write;
use std::ops::{Range, RangeInclusive};
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::{fmt, io};
use symbols::Symbols;

/// What to show.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    pub traces: Traces,
    /// If there are any, only code with an instruction in one of these is traced.
    pub filter: Vec<RangeInclusive<u64>>,
    pub stats: bool,
    /// Count the instructions that the guest executes.
    pub counts: bool,
    pub one_instruction_per_block: bool,
    /// Name translated code for `perf report`, in /tmp/perf-PID.map.
    pub perf_map: bool,
    /// Record translated code for `perf inject`, in jit-PID.dump.
    pub jit_dump: bool,
    pub destination: Destination,
    /// Where to wait for gdb.
    pub debugger: Option<Endpoint>,
}

#[derive(Clone, Debug)]
pub enum Endpoint {
    /// On the loopback interface. The kernel chooses one for 0.
    Port(u16),
    Socket(PathBuf),
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Endpoint::Port(port) => write!(out, "127.0.0.1:{port}"),
            Endpoint::Socket(path) => path.display().fmt(out),
        }
    }
}

impl Diagnostics {
    /// Whether what is asked for is about single blocks, so that no regions may be made.
    pub fn needs_blocks(&self) -> bool {
        self.counts || self.one_instruction_per_block || self.traces.intersects(Traces::OF_RUNS | Traces::NOCHAIN)
    }

    /// Whether something is written as the process ends.
    pub fn reports_at_end(&self) -> bool {
        self.stats || self.counts || self.perf_map || self.jit_dump
    }

    fn names_code(&self) -> bool {
        let named = Traces::IN_ASM | Traces::OUT_ASM | Traces::EXEC;
        self.counts || self.perf_map || self.jit_dump || self.traces.intersects(named)
    }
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
    counts: Counts,
    perf_files: Vec<PerfFile>,
    /// The code that was last lifted passed the filter, and has not yet been placed.
    awaits_host_code: bool,
    /// The warnings that have been given.
    warnings: BTreeSet<String>,
}

/// Keeps the observer's lock, across a `fork`.
pub(crate) type Held<'a> = MutexGuard<'a, Records>;

impl Records {
    fn write(&self, text: &str) {
        if let Some(log) = &self.log {
            log.write(text);
        }
    }

    /// Gives a forked child records of its own.
    pub fn after_fork(&mut self) {
        self.counts.reset();
        self.perf_files.retain_mut(|file| file.after_fork().is_ok());
    }
}

impl Observer {
    pub fn new(diagnostics: &Diagnostics, pipeline: &Pipeline) -> io::Result<Observer> {
        let is_wanted = diagnostics.stats || diagnostics.counts || !diagnostics.traces.is_empty();
        let formats = [(diagnostics.perf_map, perf::Format::Map), (diagnostics.jit_dump, perf::Format::Dump)];
        let perf_files = formats.into_iter().filter(|format| format.0).map(|format| PerfFile::create(format.1));
        let records = Records {
            log: is_wanted.then(|| Log::open(&diagnostics.destination)).transpose()?,
            symbols: Symbols::default(),
            stats: Stats::new(),
            counts: Counts::default(),
            perf_files: perf_files.collect::<io::Result<_>>()?,
            awaits_host_code: false,
            warnings: BTreeSet::new(),
        };
        if diagnostics.traces.contains(Traces::PEEPHOLE) {
            records.write(&pipeline.patterns.summary());
        }
        Ok(Observer { diagnostics: diagnostics.clone(), records: Mutex::new(records) })
    }

    pub fn traces(&self) -> Traces {
        self.diagnostics.traces
    }

    pub fn prints_at_end(&self) -> bool {
        self.diagnostics.stats || self.diagnostics.counts
    }

    pub fn hold(&self) -> Held<'_> {
        lock(&self.records)
    }

    /// Writes to the log in one piece.
    pub fn write(&self, text: &str) {
        self.hold().write(text);
    }

    pub fn note_mapped_file(&self, range: Range<u64>, file: BorrowedFd, offset: u64) {
        if self.diagnostics.names_code() {
            self.hold().symbols.add_file(range, file, offset);
        }
    }

    pub fn start(&self, phase: Phase) -> Timer<'_> {
        Timer::start(self.diagnostics.stats.then_some(&self.records), phase)
    }

    /// Runs the passes, and shows what is wanted of their work.
    pub fn optimize(&self, function: &mut Function, pipeline: &Pipeline, assumed: Assumptions, is_traced: bool) {
        // Only one region is optimized at a time, and the guest must not wait for the lock meanwhile.
        let mut effects = self.diagnostics.stats.then(|| self.hold().stats.effects);
        let explained = if is_traced { self.traces().explained_passes() } else { Default::default() };
        let mut report = Report { effects: effects.as_mut(), explained, ..Report::default() };
        pipeline.run(function, assumed, &mut report);
        let Report { notes, warnings, .. } = report;
        for warning in warnings.into_iter().filter(|warning| self.hold().warnings.insert(warning.clone())) {
            _ = writeln!(io::stderr(), "rvrun: {warning}");
        }
        if let Some(effects) = effects {
            self.hold().stats.effects = effects;
        }
        if is_traced {
            self.write(&notes);
            self.trace_optimized(function, pipeline.passes);
        }
    }

    pub fn finish(&self) {
        let mut records = self.hold();
        records.perf_files.iter_mut().for_each(PerfFile::flush);
        if self.diagnostics.stats {
            records.write(&records.stats.to_string());
        }
        if self.diagnostics.counts {
            records.write(&records.counts.to_string());
        }
    }
}
