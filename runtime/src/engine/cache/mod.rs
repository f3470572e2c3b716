//! Keeps translated code and its profile between runs.
//!
//! Each file that the guest maps has one cache file, in which code is found by its offset in the
//! guest's file. So programs share a library's code, wherever they map it. The guest's file only
//! suggests where to look: a record is used after its guest bytes have been compared with memory.
//!
//! A run reads the files as they were when it started, and writes new ones as it ends. Any failure
//! just leaves the cache out of use.

mod file;
mod folder;
mod identity;

pub use folder::CacheFolder;

use super::compiled::Compiled;
use super::translations::Key;
use file::{CacheFile, RecordId};
use folder::Access;
use rvrun_backend::Tier;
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
    has_run: bool,
    /// Records to be stored, and what it took to make them.
    pending: Vec<u8>,
    effort: usize,
}

/// What a run leaves to be written, taken out from under the engine's lock.
pub struct Leftovers {
    access: Access,
    modules: Vec<Module>,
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
            self.modules.push(Module { name, stored, is_new, has_run: false, pending: Vec::new(), effort: 0 });
            self.modules.len() - 1
        });
        self.mappings.push(Mapping { range, offset, module });
    }

    /// `mode` is what else this tier's code depends on.
    fn locate(&mut self, key: Key, tier: Tier, mode: impl Hash) -> Option<(&mut Module, RecordId)> {
        let mapping = self.mappings.iter().rev().find(|mapping| mapping.range.contains(&key.pc))?;
        let offset = u32::try_from(key.pc - mapping.range.start + mapping.offset).ok()?;
        // Optimized code serves both kinds of link.
        let variant = match tier {
            Tier::Baseline => identity::of_variant((tier, key.mode, key.link)),
            Tier::Optimized => identity::of_variant((tier, key.mode, mode)),
        };
        Some((&mut self.modules[mapping.module], RecordId { offset, variant }))
    }

    /// Fills `compiled` from a record for `key`, if there is one. Its source is still to be checked.
    pub fn load(&mut self, key: Key, tier: Tier, mode: impl Hash, compiled: &mut Compiled) -> bool {
        let Some((module, id)) = self.locate(key, tier, mode) else { return false };
        module.stored.find(id).is_some_and(|body| compiled.decode(key.pc, body).is_ok())
    }

    pub fn store(&mut self, key: Key, tier: Tier, mode: impl Hash, compiled: &Compiled) {
        let Some((module, id)) = self.locate(key, tier, mode) else { return };
        module.has_run = true;
        if (tier == Tier::Optimized || !module.is_new) && module.pending.len() < MAX_PENDING_BYTES {
            file::append_record(module.name, id, &mut module.pending, |out| compiled.encode(key.pc, out));
            module.effort += compiled.code.size() * TRANSLATING_A_BYTE[tier as usize];
        }
    }

    /// For a forked child: its parent stores what was made so far.
    pub fn forget_pending(&mut self) {
        for module in &mut self.modules {
            (module.pending, module.effort, module.has_run) = (Vec::new(), 0, false);
        }
    }

    pub fn take_leftovers(&mut self) -> Leftovers {
        let modules = self.modules.iter_mut().filter(|module| module.has_run).map(|module| Module {
            stored: CacheFile::new(module.name, None),
            pending: std::mem::take(&mut module.pending),
            effort: std::mem::take(&mut module.effort),
            has_run: std::mem::take(&mut module.has_run),
            ..*module
        });
        Leftovers { modules: modules.collect(), access: self.access.clone() }
    }
}

impl Leftovers {
    /// Merges the new records with each file as it is now, which another run may have replaced.
    pub fn write(self) {
        let mut writer = None;
        for module in self.modules {
            let content = self.access.read(module.name);
            let is_marked = content.is_some();
            // A small gain to a large file is written only now and then, so that writing costs no
            // more than translating again would.
            let size = content.as_ref().map_or(0, |content| content.len());
            let is_worthwhile = size < SMALL_FILE_BYTES || module.effort > fastrand::usize(..size * WRITING_A_BYTE);
            if !is_marked || module.effort > 0 && is_worthwhile {
                let Some(writer) = writer.get_or_insert_with(|| self.access.writer()) else { return };
                let stored = CacheFile::new(module.name, content);
                let merged = stored.merge(&module.pending);
                writer.replace(module.name, merged.size(), |out| merged.write(out));
            }
        }
    }
}
