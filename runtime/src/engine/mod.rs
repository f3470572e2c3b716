//! Translates guest code and runs it, in two tiers.
//!
//! A block gets baseline code when it is first reached. Function entries, loop heads and targets
//! of indirect jumps count their runs; when one is hot, a background thread optimizes the region
//! that it starts, and every jump to it is patched. The engine knows nothing of system calls.
//!
//! One lock guards all translations. Translated code takes it only to reach new code.

mod cache;
mod code_map;
mod compiled;
mod debugging;
mod faults;
mod hart;
mod harts;
mod interpreter;
mod loading;
mod optimizer;
mod page_copy;
mod resolve;
mod source;
mod translations;
mod worker;

pub use cache::CacheFolder;
pub use faults::recover_fault;
pub use hart::{Flow, Hart, Stop};
pub use harts::Interrupter;
pub use worker::Paused;
pub(crate) use worker::without_signals;

use crate::debug::{Diagnostics, Observer, Traces};
use crate::lock;
use cache::Cache;
use code_map::CodeMap;
use compiled::Compiled;
use harts::Harts;
use rvrun_backend::{Arena, Baseline, CompileError, Tier};
use rvrun_frontend::Isa;
use rvrun_ir::Function;
use rvrun_opt::{Assumptions, Faults, Memory, Pipeline};
use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use translations::{Translations, UnitId};

/// How guest code is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// The baseline first, and the optimizer for what is hot.
    #[default]
    Tiered,
    /// The IR's evaluator.
    Interpreter,
    Baseline,
    /// Everything is optimized before it first runs.
    Jit,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub isa: Isa,
    pub strategy: Strategy,
    /// Its host features govern the whole process, from `Engine::new` on.
    pub pipeline: Pipeline,
    /// How often a head runs before it is optimized.
    pub hot_count: i32,
    /// Where code is kept between runs. Only `Strategy::Tiered` uses it.
    pub cache: Option<CacheFolder>,
    pub diagnostics: Diagnostics,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            isa: Isa::default(),
            strategy: Strategy::default(),
            pipeline: Pipeline::default(),
            hot_count: 16_000,
            cache: None,
            diagnostics: Diagnostics::default(),
        }
    }
}

impl Config {
    fn open_cache(&self) -> Option<Cache> {
        // With no `..`, a new setting cannot be left out of the cache's key by mistake.
        let Config { isa, pipeline, strategy, cache, diagnostics, hot_count: _ } = self;
        let shows_code = diagnostics.needs_blocks() || diagnostics.traces.intersects(Traces::OF_CODE);
        Cache::open(cache.as_ref().filter(|_| *strategy == Strategy::Tiered && !shows_code)?, (isa, pipeline))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot map memory for translated code: {0}")]
    Arena(io::Error),
    #[error("cannot write {0}")]
    Log(io::Error),
    #[error(transparent)]
    Compile(#[from] CompileError),
}

/// The translations of one process, which all its threads share.
pub struct Engine {
    config: Config,
    observer: Observer,
    state: Mutex<State>,
    /// The host addresses of translated code.
    arena: Range<usize>,
    harts: Harts,
    /// Wakes the worker.
    work: Condvar,
    /// Held from `pause` until its guard drops.
    pausing: Mutex<()>,
}

/// What the engine's lock guards.
struct State {
    code_map: CodeMap,
    translations: Translations,
    cache: Option<Cache>,
    assumed: Assumptions,
    /// The arena is full, and is emptied as soon as every thread is out of it.
    is_draining: bool,
    worker: worker::Worker,
    /// The optimizer, while it is not in use.
    optimizer: Option<Box<optimizer::Optimizer>>,
    /// Scratch space for the baseline.
    baseline: Baseline,
    function: Function,
    compiled: Option<Box<Compiled>>,
}

impl Engine {
    pub fn new(config: Config) -> Result<Arc<Engine>, Error> {
        config.pipeline.host.allow_only();
        let arena = Arena::new().map_err(Error::Arena)?;
        let addresses = arena.addresses();
        let state = State {
            code_map: CodeMap::default(),
            translations: Translations::new(arena),
            cache: config.open_cache(),
            assumed: Assumptions { is_for_host: true, ..Assumptions::default() },
            is_draining: false,
            worker: worker::Worker::new(),
            optimizer: None,
            baseline: Baseline::default(),
            function: Function::default(),
            compiled: None,
        };
        Ok(Arc::new(Engine {
            observer: Observer::new(&config.diagnostics, &config.pipeline).map_err(Error::Log)?,
            config,
            state: Mutex::new(state),
            arena: addresses,
            harts: Harts::default(),
            work: Condvar::new(),
            pausing: Mutex::new(()),
        }))
    }

    pub fn isa(&self) -> &Isa {
        &self.config.isa
    }

    pub(crate) fn observer(&self) -> &Observer {
        &self.observer
    }

    /// Lets the guest execute the pages of `range`, which the host must be able to read.
    /// They are `mutable` if their bytes can change while they stay mapped.
    pub fn map_code(&self, range: Range<u64>, mutable: bool) {
        let mut state = lock(&self.state);
        let stale = state.code_map.map(range, mutable);
        self.discard(state, stale);
    }

    /// Forbids the guest to execute the pages of `range`, and drops their translations.
    pub fn unmap_code(&self, range: Range<u64>) {
        let mut state = lock(&self.state);
        let stale = state.code_map.unmap(range);
        self.discard(state, stale);
    }

    /// Makes every thread run the guest's code as it is in memory now.
    pub fn flush_icache(&self) {
        let mut state = lock(&self.state);
        let stale = state.code_map.find_changes();
        self.discard(state, stale);
    }

    /// Makes every hart's `run` return `Stop::Interrupted` soon.
    pub fn interrupt_all(&self) {
        self.harts.interrupt_all();
    }

    /// Waits until every thread has been out of translated code. The caller must not be in it.
    pub fn recall_threads(&self) {
        self.harts.wait_for(self.harts.start_epoch());
    }

    /// From now on, a `Stop::MemoryFault` comes with exact registers.
    pub fn require_precise_faults(&self) {
        self.assume(|assumed| Assumptions { faults: Faults::Precise, ..assumed });
    }

    /// Says what else can reach guest memory from now on. It must be said before that can happen.
    pub fn share_memory(&self, memory: Memory) {
        self.assume(|assumed| Assumptions { memory: assumed.memory.max(memory), ..assumed });
    }

    /// Drops the optimized code, if it relies on more than it now may.
    fn assume(&self, change: impl FnOnce(Assumptions) -> Assumptions) {
        let mut state = lock(&self.state);
        let assumed = change(state.assumed);
        let has_changed = std::mem::replace(&mut state.assumed, assumed) != assumed;
        let stale = if has_changed { state.translations.units_of(Tier::Optimized).collect() } else { Vec::new() };
        self.discard(state, stale);
    }

    /// Says which file `range` maps, from `offset` on: for the cache, and for the names in traces.
    pub fn note_mapped_file(&self, range: Range<u64>, file: BorrowedFd, offset: u64) {
        if let Some(cache) = &mut lock(&self.state).cache {
            cache.add_mapping(range.clone(), file, offset);
        }
        self.observer.note_mapped_file(range, file, offset);
    }

    /// Writes the cache, and prints the statistics if they were asked for.
    pub fn finish(&self) {
        let leftovers = lock(&self.state).cache.as_mut().map(Cache::take_leftovers);
        if let Some(leftovers) = leftovers {
            leftovers.write();
        }
        self.observer.finish();
    }

    /// Drops `stale` and waits until no thread runs it. The caller must not be in translated code.
    fn discard(&self, mut state: MutexGuard<State>, stale: Vec<UnitId>) {
        // Another thread may have dropped the same code first, and still be waiting.
        let epoch = if state.translations.discard(&stale) { self.harts.start_epoch() } else { self.harts.epoch() };
        drop(state);
        self.harts.wait_for(epoch);
    }

    /// Empties a full arena. The caller must not be in translated code.
    fn make_room(&self) {
        let mut state = lock(&self.state);
        if !state.translations.is_full() || std::mem::replace(&mut state.is_draining, true) {
            drop(state);
            return std::thread::yield_now();
        }
        let epoch = self.harts.start_epoch();
        drop(state);
        self.harts.wait_for(epoch);
        let mut state = lock(&self.state);
        state.worker.forget_requests();
        state.code_map.forget_pages();
        // SAFETY: every thread has left translated code, and is given none while the arena drains.
        unsafe { state.translations.reset() };
        state.is_draining = false;
    }
}
