//! Runs guest code on the IR's evaluator, a block at a time. It is the reference for the compilers.

use super::Engine;
use super::resolve::Refusal;
use super::source::Source;
use super::translations::Key;
use crate::lock;
use rustc_hash::FxHashMap;
use rvrun_frontend::lift::Target;
use rvrun_frontend::{Cpu, memory};
use rvrun_ir::eval::{Evaluator, Exit, Fault, Machine};
use rvrun_ir::{Function, Link};
use std::collections::hash_map::Entry;

#[derive(Default)]
pub struct Interpreter {
    blocks: FxHashMap<u64, Function>,
    evaluator: Evaluator,
}

impl Interpreter {
    pub fn forget(&mut self) {
        self.blocks.clear();
    }

    pub fn run_block(&mut self, engine: &Engine, cpu: &mut Cpu) -> Result<Exit, Refusal> {
        let key = Key { pc: cpu.header.pc & !1, link: Link::Plain, mode: cpu.mode() };
        let block = match self.blocks.entry(key.pc) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(lift_block(engine, key)?),
        };
        // SAFETY: the block was lifted for a `Cpu`.
        Ok(unsafe { self.evaluator.run(block, cpu.as_env(), &mut GuestMemory) })
    }
}

fn lift_block(engine: &Engine, key: Key) -> Result<Function, Refusal> {
    let state = &mut *lock(&engine.state);
    state.check_fetch(key.pc)?;
    let slot = state
        .translations
        .slot(key)
        .filter(|_| !state.is_draining && !state.translations.is_full())
        .ok_or(Refusal::ArenaFull)?;
    let (mut source, mut block) = (Source::default(), Function::default());
    let reader = state.code_map.reader(&mut source);
    let target = Target { code: &reader, isa: engine.isa(), mode: key.mode };
    engine.observer.lift_block(target, key.pc, &engine.config.pipeline, &mut block);
    state.code_map.record(&source, state.translations.add_interpreted(slot));
    Ok(block)
}

pub struct GuestMemory;

/// Evaluates `$body` with `$word` as the unsigned integer of `$size` bytes.
macro_rules! by_size {
    ($size:expr, $word:ident => $body:expr) => {
        by_size!($size, $word => $body, 1 u8, 2 u16, 4 u32, _ u64)
    };
    ($size:expr, $word:ident => $body:expr, $($bytes:tt $ty:ty),*) => {
        match $size {
            $($bytes => { type $word = $ty; $body })*
        }
    };
}

impl Machine for GuestMemory {
    fn load(&mut self, address: u64, size: u32) -> Result<u128, Fault> {
        if size == 16 {
            return Ok(self.load(address, 8)? | self.load(address.wrapping_add(8), 8)? << 64);
        }
        by_size!(size, Word => memory::load::<Word>(address).map(u128::from))
    }

    fn store(&mut self, address: u64, size: u32, value: u128) -> Result<(), Fault> {
        if size == 16 {
            return memory::write(address, &value.to_le_bytes());
        }
        by_size!(size, Word => memory::store(address, value as Word))
    }

    fn compare_exchange(&mut self, address: u64, size: u32, expected: u64, new: u64) -> Result<u64, Fault> {
        by_size!(size, Word => memory::compare_exchange(address, expected as Word, new as Word).map(|old| u128::from(old) as u64))
    }

    /// A lone block has no loop of the guest's, and the hart polls between blocks.
    fn interrupted(&self) -> bool {
        false
    }
}
