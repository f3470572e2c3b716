//! Turns guest code into IR: one block for the baseline, or a region for the optimizer.

mod inlining;
mod lifter;
mod member;
mod odds;
mod plan;
mod polls;

pub use crate::vector::Observed;
pub(crate) use lifter::{Illegal, Lifted, Lifter, apply};
pub use plan::Plan;

use crate::table::length_of;
use crate::{Isa, Mode};
use rvrun_ir::Function;

/// The guest's executable memory.
pub trait Code {
    /// The two bytes at `address`, if the guest may execute them.
    fn parcel(&self, address: u64) -> Option<u16>;

    /// The bits of the instruction at `pc`.
    #[inline]
    fn fetch(&self, pc: u64) -> Option<u32> {
        let low = u32::from(self.parcel(pc)?);
        if length_of(low) == 2 { Some(low) } else { Some(low | u32::from(self.parcel(pc.wrapping_add(2))?) << 16) }
    }
}

/// What the guest has been seen to do.
pub trait Profile {
    /// What has been seen at the start of the block at `pc`. None keeps the block out of a region.
    fn observed(&self, pc: u64) -> Option<Observed>;

    /// Whether some code calls `pc`.
    fn is_function(&self, _pc: u64) -> bool {
        false
    }

    /// How often control has jumped to `pc`, if that has been counted.
    fn runs(&self, _pc: u64) -> Option<u32> {
        None
    }
}

/// The code to lift and the processor to lift it for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub code: &'a dyn Code,
    pub isa: &'a Isa,
    pub mode: Mode,
}

/// Lifts the code from `pc` to its first jump, branch or call. There must be an instruction at `pc`.
pub fn block(target: Target, pc: u64, function: &mut Function) {
    Lifter::new(target, None, pc, function).lift_straight(pc, false);
}

/// Lifts the same and goes on after calls, which nearly always return. Regions are made of these.
pub fn run(target: Target, pc: u64, function: &mut Function) {
    Lifter::new(target, None, pc, function).lift_straight(pc, true);
}

/// Lifts the blocks of `plan`, specialized on what is known of the vector unit in each.
pub fn region(target: Target, plan: &Plan, function: &mut Function) {
    let mut starts = Lifter::new(target, Some(plan), plan.entry(), function).lift_region();
    let runs = |block| starts.get(&block)?.runs;
    odds::apply(function, runs, plan.frames[0].members[&plan.entry()].runs.unwrap_or(0));
    for (outer_head, head) in odds::separate_loops(function, runs) {
        starts.insert(outer_head, starts[&head]);
    }
    polls::insert(function, &starts);
}
