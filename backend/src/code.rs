//! Compiled code that is not yet placed. It holds no address, of the guest or of the host.

use crate::Held;
use rvrun_ir::{Function, Inst, Link};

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
    /// What optimized code holds at the accesses from each offset on. Before the first it holds nothing.
    pub(crate) held: Vec<(u32, Held)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Relocation {
    /// Eight bytes: a guest address, by its offset from the base.
    Guest(i64),
    /// Eight bytes: a helper.
    Host(usize),
    /// The four bytes that end a jump or a call to other guest code.
    Link {
        target: i64,
        link: Link,
        kind: Transfer,
    },
    /// The four bytes that end a jump to the stub of the code's own slot.
    OwnStub,
    /// The four bytes that end an instruction which addresses a counter of the code's own slot.
    OwnCounter,
    OwnRuns,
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

    pub fn helper_calls(&self) -> usize {
        self.relocations.iter().filter(|relocation| matches!(relocation.1, Relocation::Host(_))).count()
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.relocations.clear();
        self.accesses.clear();
        self.held.clear();
    }
}

/// The offset from the base that a guest call expects to return to.
pub(crate) fn return_offset(function: &Function, call: &Inst) -> i64 {
    function[call.arg(call.args().len() - 1)].imm
}
