//! Compiled code that is not yet placed. It holds no address, of the guest or of the host.

use rvrun_ir::Link;

#[derive(Debug, thiserror::Error)]
#[error("cannot compile: {0}")]
pub struct CompileError(pub(crate) String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    Baseline,
    Optimized,
}

#[derive(Default)]
pub struct Code {
    pub(crate) bytes: Vec<u8>,
    /// Holes in the bytes, by their offsets.
    pub(crate) relocations: Vec<(u32, Relocation)>,
    /// For each access to guest memory, in order: its offset here, and its instruction's from the base.
    pub(crate) accesses: Vec<(u32, i32)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Relocation {
    /// Eight bytes: a guest address, by its offset from the base.
    Guest(i64),
    /// Eight bytes: a function of rvrun itself.
    Host(usize),
    /// The four bytes that end a jump or a call to other guest code.
    Link { target: i64, link: Link, kind: Transfer },
    /// The four bytes that end a jump to the stub of the code's own slot.
    OwnStub,
    /// The four bytes that end an instruction which addresses the counter of the code's own slot.
    OwnCounter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Jump,
    Branch,
    Call,
}

impl Code {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.relocations.clear();
        self.accesses.clear();
    }
}
