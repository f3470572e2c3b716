//! Machine code to IR, without running it.

use crate::{Error, Isa, PassSet};
use rvrun_frontend::Mode;
use rvrun_frontend::lift::{self, Code, Observed, Plan, Profile, Target};
use rvrun_ir::Function;
use rvrun_opt::{Assumptions, Faults, Memory, Pipeline, Report};

pub(crate) struct Bytes<'a> {
    bytes: &'a [u8],
    address: u64,
}

impl Bytes<'_> {
    pub fn new(bytes: &[u8], address: u64) -> Result<Bytes<'_>, Error> {
        let code = Bytes { bytes, address };
        code.fetch(address).filter(|_| address.is_multiple_of(2)).map(|_| code).ok_or(Error::NoInstruction)
    }
}

impl Code for Bytes<'_> {
    fn parcel(&self, address: u64) -> Option<u16> {
        let rest = self.bytes.get(address.wrapping_sub(self.address) as usize..)?;
        rest.first_chunk().copied().map(u16::from_le_bytes)
    }
}

/// Every block counts as one that runs.
impl Profile for Bytes<'_> {
    fn observed(&self, _: u64) -> Option<Observed> {
        Some(Observed::NOTHING)
    }
}

/// Lifts `code`, which lies at `address`, as one region for the processor `isa`.
///
/// The region has the blocks that the first instruction reaches by direct jumps and branches. If
/// it is itself the head of a loop, the region is that loop. Other jumps leave the region, and so
/// does an instruction that `isa` lacks, by a trap.
pub fn lift(code: &[u8], address: u64, isa: &Isa) -> Result<Function, Error> {
    let code = Bytes::new(code, address)?;
    let (target, mut function) = (Target { code: &code, isa, mode: Mode::default() }, Function::default());
    lift::region(target, &Plan::new(target, &code, address, usize::MAX), &mut function);
    Ok(function)
}

/// Runs `passes` on `function`, which must pass [`ir::verify`](rvrun_ir::verify).
///
/// As in a guest that has no handler for it, a fault in an access to memory may then leave stale registers.
/// Other threads may share its memory.
pub fn optimize(function: &mut Function, passes: PassSet) {
    let assumed = Assumptions { faults: Faults::Fatal, memory: Memory::Shared, is_for_host: false };
    Pipeline::of(passes).run(function, assumed, &mut Report::default());
}
