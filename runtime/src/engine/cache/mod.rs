//! Keeps translated code and its profile between runs.
//!
//! Each file that the guest maps has one cache file, in which code is found by its offset in the
//! guest's file. So programs share a library's code, wherever they map it. The guest's file only
//! suggests where to look: a record is used after its guest bytes have been compared with memory.
//!
//! A run reads the files as they were when it started, and writes new ones as it ends. Any failure
//! just leaves the cache out of use.

mod blocks;
mod file;
mod folder;
mod identity;

pub use folder::CacheFolder;

use super::code_map::CodeMap;
use super::compiled::Compiled;
use super::source::Source;
use super::translations::{Key, WINDOW_BYTES};
use blocks::NewBlocks;
use file::{CacheFile, RecordId};
use folder::Access;
use rvrun_backend::{Bundle, Tier};
use std::hash::Hash;
use std::ops::Range;
use std::os::fd::BorrowedFd;

/// About what making a byte of host code takes in each tier, and what rewriting a byte of a file takes, in nanoseconds.
const TRANSLATING_A_BYTE: [usize; 2] = [12, 500];
const WRITING_A_BYTE: usize = 1;

const SMALL_FILE_BYTES: usize = 64 << 10;

/// Bounds the memory of a run that translates without end.
const MAX_PENDING_BYTES: usize = 64 << 20;

pub struct Cache {
    access: Access,
    /// Covers rvrun's build, the host, and the settings that are fixed for the run.
    identity: u128,
    /// The latest come last.
    mappings: Vec<Mapping>,
    modules: Vec<Module>,
}

/// Executable pages of a guest's file.
struct Mapping {
    range: Range<u64>,
    offset: u64,
    module: usize,
}

/// A guest's file.
pub struct Module {
    name: u128,
    stored: CacheFile,
    /// No earlier run has mapped it. Most such files, like a test's binary, are never seen again,
    /// so their cheap baseline code is not kept yet.
    is_new: bool,
    gain: Gain,
}

/// What this run has to add to a module.
#[derive(Default)]
struct Gain {
    has_run: bool,
    /// Those of optimized code.
    records: Vec<u8>,
    blocks: NewBlocks,
    /// What it took to make them.
    effort: usize,
}

/// What a run leaves to be written, taken out from under the engine's lock.
pub struct Leftovers {
    access: Access,
    /// Each with the name of its module.
    gains: Vec<(u128, Gain)>,
}

impl Cache {
    /// `settings` must cover all that is fixed for the run and changes what code is made.
    pub fn open(folder: &CacheFolder, settings: impl Hash) -> Option<Cache> {
        let identity = identity::of_run(settings)?;
        Some(Cache { access: folder.access()?, identity, mappings: Vec::new(), modules: Vec::new() })
    }

    /// Notes that `range` maps `file` from `offset` on.
    pub fn add_mapping(&mut self, range: Range<u64>, file: BorrowedFd, offset: u64) {
        self.mappings.retain(|old| old.range.end <= range.start || range.end <= old.range.start);
        let Some(name) = identity::of_file(self.identity, file) else { return };
        let module = self.modules.iter().position(|module| module.name == name).unwrap_or_else(|| {
            let content = self.access.read(name);
            let (is_new, stored) = (content.is_none(), CacheFile::new(name, content));
            self.modules.push(Module { name, stored, is_new, gain: Gain::default() });
            self.modules.len() - 1
        });
        self.mappings.push(Mapping { range, offset, module });
    }

    /// The record for the code at `pc` that `variant` describes.
    fn locate(&mut self, pc: u64, variant: impl Hash) -> Option<(&mut Module, RecordId)> {
        let mapping = self.mappings.iter().rev().find(|mapping| mapping.range.contains(&pc))?;
        let offset = u32::try_from(pc - mapping.range.start + mapping.offset).ok()?;
        Some((&mut self.modules[mapping.module], RecordId { offset, variant: identity::of_variant(variant) }))
    }

    fn locate_bundle(&mut self, key: Key) -> Option<(&mut Module, RecordId)> {
        self.locate(key.window(), (Tier::Baseline, key.mode))
    }

    /// `assumed` is what else optimized code depends on. It serves both kinds of link.
    fn locate_optimized(&mut self, key: Key, assumed: impl Hash) -> Option<(&mut Module, RecordId)> {
        self.locate(key.pc, (Tier::Optimized, key.mode, assumed))
    }

    /// Fills `compiled` from a record for `key`, if there is one. Its source is still to be checked.
    pub fn load_optimized(&mut self, key: Key, assumed: impl Hash, compiled: &mut Compiled) -> Option<()> {
        let (module, id) = self.locate_optimized(key, assumed)?;
        compiled.decode(key.pc, module.stored.find(id)?).ok()
    }

    /// The bundle for the window of `key`, if `code_map` holds its `source`, and the addresses in
    /// the window that may have optimized code.
    pub fn load_bundle<'a>(
        &'a mut self,
        key: Key,
        source: &mut Source,
        code_map: &mut CodeMap,
    ) -> Option<(Bundle<'a>, impl Iterator<Item = u64> + use<'a>)> {
        let (Module { stored, gain, .. }, id) = self.locate_bundle(key)?;
        let body = stored.find(id).filter(|_| !gain.blocks.stale.contains(&id))?;
        let bundle = blocks::decode_bundle(body, key.window(), source)?;
        if !code_map.holds(source) {
            gain.blocks.stale.insert(id);
            return None;
        }
        let distances = stored.offsets_from(id.offset).map(move |offset| u64::from(offset.wrapping_sub(id.offset)));
        let in_window = distances.take_while(|&distance| distance < WINDOW_BYTES);
        Some((bundle, in_window.map(move |distance| key.window() + distance)))
    }

    pub fn store_block(&mut self, key: Key, compiled: &Compiled) {
        let Some((module, id)) = self.locate_bundle(key) else { return };
        module.gain.has_run = true;
        if !module.is_new && module.gain.admit(Tier::Baseline, compiled) {
            module.gain.blocks.add(id, key, compiled);
        }
    }

    pub fn store_optimized(&mut self, key: Key, assumed: impl Hash, compiled: &Compiled) {
        let Some((Module { name, gain, .. }, id)) = self.locate_optimized(key, assumed) else { return };
        gain.has_run = true;
        if gain.admit(Tier::Optimized, compiled) {
            file::append_record(*name, id, &mut gain.records, |out| compiled.encode(key.pc, out));
        }
    }

    /// For a forked child: its parent stores what was made so far.
    pub fn forget_pending(&mut self) {
        self.modules.iter_mut().for_each(|module| module.gain = Gain::default());
    }

    pub fn take_leftovers(&mut self) -> Leftovers {
        let modules = self.modules.iter_mut().filter(|module| module.gain.has_run);
        let gains = modules.map(|module| (module.name, std::mem::take(&mut module.gain)));
        Leftovers { gains: gains.collect(), access: self.access.clone() }
    }
}

impl Gain {
    /// Counts the effort of `compiled`, unless there is no room for it.
    fn admit(&mut self, tier: Tier, compiled: &Compiled) -> bool {
        let has_room = self.records.len() + self.blocks.size() < MAX_PENDING_BYTES;
        self.effort += usize::from(has_room) * compiled.code.size() * TRANSLATING_A_BYTE[tier as usize];
        has_room
    }
}

impl Leftovers {
    /// Merges the new records with each file as it is now, which another run may have replaced.
    pub fn write(self) {
        let mut writer = None;
        for (name, mut gain) in self.gains {
            let content = self.access.read(name);
            let is_marked = content.is_some();
            // A small gain to a large file is written only now and then, so that writing costs no
            // more than translating again would.
            let size = content.as_ref().map_or(0, |content| content.len());
            let is_worthwhile = size < SMALL_FILE_BYTES || gain.effort > fastrand::usize(..size * WRITING_A_BYTE);
            if !is_marked || gain.effort > 0 && is_worthwhile {
                let Some(writer) = writer.get_or_insert_with(|| self.access.writer()) else { return };
                let stored = CacheFile::new(name, content);
                gain.blocks.append_records(name, &stored, &mut gain.records);
                let merged = stored.merge(&gain.records);
                writer.replace(name, merged.size(), |out| merged.write(out));
            }
        }
    }
}
