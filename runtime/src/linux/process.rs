//! What threads share: a `Program` for each address space, a `Process` for each thread group.
//!
//! Locks nest in this order: threads, memory, limits, actions, stacks, brakes, stand-ins, and last the engine's.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;

use super::calls::StandIns;
use super::clone::StackPool;
use super::gdb::Debugger;
use super::halt::Brakes;
use super::limits::Limits;
use super::lock;
use super::memory::{AddressSpace, Layout};
use super::paths::{HostPath, Root};
use super::procfs::{self, Identity};
use super::signals::Actions;
use super::tags;
use crate::engine::Engine;

/// A loaded program. A child made with CLONE_VM shares its parent's.
pub struct Program {
    pub engine: Arc<Engine>,
    pub layout: Layout,
    pub memory: Mutex<AddressSpace>,
    pub stacks: Mutex<StackPool>,
    pub brakes: Mutex<Brakes>,
    pub stand_ins: Mutex<StandIns>,
    pub identity: Identity,
    pub root: Root,
    pub release: Option<OsString>,
    pub always_reports_faults: bool,
    pub debugger: Option<Debugger>,
    pub own_options: Vec<OsString>,
    /// Whether the kernel started rvrun as a binfmt_misc interpreter.
    pub is_interpreter: bool,
}

impl Program {
    /// The host's path for one that the guest gave relative to `directory`. `follows` says whether
    /// the call follows a final symbolic link.
    pub fn resolve(&self, directory: i32, path: HostPath, follows: bool) -> HostPath {
        let path = self.root.find(path, follows);
        follows.then(|| procfs::follow_exe(self, directory, &path)).flatten().unwrap_or(path)
    }
}

pub struct Process {
    pub program: Arc<Program>,
    /// The ids of the guest's live threads. The host's thread group also has rvrun's.
    pub threads: Mutex<FxHashSet<i32>>,
    pub limits: Mutex<Limits>,
    pub actions: Arc<Mutex<Actions>>,
    /// Whether the program, and so the engine, is another process's.
    borrows_program: AtomicBool,
}

impl Process {
    pub fn new(
        program: Arc<Program>,
        limits: Limits,
        actions: Arc<Mutex<Actions>>,
        borrows_program: bool,
    ) -> Arc<Self> {
        let (limits, borrows_program) = (Mutex::new(limits), AtomicBool::new(borrows_program));
        Arc::new(Self { program, threads: Mutex::default(), limits, actions, borrows_program })
    }

    pub fn has_thread(&self, id: i32) -> bool {
        lock(&self.threads).contains(&id)
    }

    pub fn borrows_program(&self) -> bool {
        self.borrows_program.load(Ordering::Relaxed)
    }

    /// Notes that a fork gave the process a copy of its own.
    pub fn own_program(&self) {
        self.borrows_program.store(false, Ordering::Relaxed);
    }

    /// Call this before the process ends or becomes another program.
    pub fn finish(&self) {
        tags::untag_robust_list();
        if !self.borrows_program() {
            self.program.engine.finish();
        }
    }

    /// Runs `action` while rvrun has no thread of its own. One that starts later inherits what the
    /// action did to this thread, such as a change of user.
    pub fn without_own_threads<T>(&self, action: impl FnOnce() -> T) -> T {
        let _paused = (!self.borrows_program()).then(|| self.program.engine.pause());
        action()
    }
}
