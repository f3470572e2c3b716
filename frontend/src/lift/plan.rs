//! Chooses the blocks of a region.
//!
//! A region is what has run and is reachable from its entry without a call, up to a size. If the
//! entry lies on a cycle, the region is only that loop nest: what follows it gets its turn when it
//! is hot itself, and is not compiled once for every loop before it.

use super::{Observed, Profile, Target};
use crate::table::decode;
use crate::vector::{StateUse, state_use};
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Effects, Function, Op};
use smallvec::SmallVec;
use std::collections::VecDeque;

/// Offsets from the entry must fit 32 bits.
const MAX_DISTANCE: u64 = 1 << 30;

/// A callee that is straight code of this many instructions at most, like an entry of a PLT, is inlined.
const MAX_INLINED: usize = 24;

pub struct Plan {
    entry: u64,
    members: FxHashMap<u64, Member>,
    /// Whether each function that a member calls is inlined.
    callees: FxHashMap<u64, bool>,
    is_cut_short: bool,
}

pub(super) struct Member {
    pub observed: Observed,
    pub runs: Option<u32>,
    /// Some path from here uses the vector unit's configuration before it sets it.
    pub needs_vector_state: bool,
    keeps_vector_state: bool,
    successors: SmallVec<[u64; 2]>,
}

impl Plan {
    /// Plans a region of about `max_instructions` at most. The entry always belongs to it.
    pub fn new(target: Target, profile: &dyn Profile, entry: u64, max_instructions: usize) -> Plan {
        let mut plan =
            Plan { entry, members: FxHashMap::default(), callees: FxHashMap::default(), is_cut_short: false };
        let mut scratch = Function::default();
        let mut queue = VecDeque::from([(entry, profile.observed(entry).unwrap_or(Observed::NOTHING))]);
        let mut instructions = 0;
        let mut seen = FxHashSet::from_iter([entry]);
        while instructions < max_instructions
            && let Some((pc, observed)) = queue.pop_front()
        {
            super::run(target, pc, &mut scratch);
            let member = Member { runs: profile.runs(pc), ..Member::of(target, &scratch, observed, &mut instructions) };
            for &next in &member.successors {
                if seen.insert(next) && next.abs_diff(entry) < MAX_DISTANCE && target.code.fetch(next).is_some() {
                    queue.extend(profile.observed(next).map(|observed| (next, observed)));
                }
            }
            plan.members.insert(pc, member);
            let calls = scratch.placed().map(|value| scratch[value]).filter(|inst| inst.op == Op::CallTb);
            let callees: SmallVec<[u64; 4]> = calls.map(|call| scratch.address(call.imm)).collect();
            for callee in callees.into_iter().filter(|callee| callee.abs_diff(entry) < MAX_DISTANCE) {
                plan.callees.entry(callee).or_insert_with(|| is_short(target, callee, &mut scratch));
            }
        }
        plan.is_cut_short = !queue.is_empty();

        let mut predecessors = FxHashMap::<u64, SmallVec<[u64; 2]>>::default();
        for (&pc, member) in &plan.members {
            member.successors.iter().for_each(|&next| predecessors.entry(next).or_default().push(pc));
        }
        // The members from which a path through members that `pass` leads to one of `goals`.
        let leading_to = |mut goals: Vec<u64>, pass: &dyn Fn(u64) -> bool| {
            let mut found = FxHashSet::default();
            while let Some(goal) = goals.pop() {
                goals.extend(predecessors.get(&goal).into_iter().flatten().filter(|&&pc| pass(pc) && found.insert(pc)));
            }
            found
        };
        let users = plan.members.iter().filter(|(_, member)| member.needs_vector_state).map(|(&pc, _)| pc).collect();
        let carriers = leading_to(users, &|pc| plan.members[&pc].keeps_vector_state);
        let cycle = leading_to(vec![entry], &|_| true);
        plan.members.retain(|pc, member| {
            member.needs_vector_state |= carriers.contains(pc);
            cycle.is_empty() || cycle.contains(pc)
        });
        plan
    }

    pub fn entry(&self) -> u64 {
        self.entry
    }

    /// The address of each of the region's blocks, what was seen there, and how often.
    pub fn blocks(&self) -> impl Iterator<Item = (u64, Observed, u32)> {
        self.members.iter().map(|(&pc, member)| (pc, member.observed, member.runs.unwrap_or(0)))
    }

    /// Whether blocks were left out only for the region's size.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    pub(super) fn inlines(&self, callee: u64) -> bool {
        self.callees.get(&callee) == Some(&true)
    }

    pub(super) fn member(&self, pc: u64) -> Option<&Member> {
        self.members.get(&pc)
    }
}

/// Whether the code at `pc` runs straight to a return or an indirect jump, and leaves the vector unit alone.
fn is_short(target: Target, pc: u64, scratch: &mut Function) -> bool {
    super::block(target, pc, scratch);
    let mut instructions = 0;
    let member = Member::of(target, scratch, Observed::NOTHING, &mut instructions);
    let ends_indirectly = matches!(scratch.terminator(scratch.entry()).op, Op::Ret | Op::GotoPtr);
    ends_indirectly && instructions <= MAX_INLINED && member.keeps_vector_state && !member.needs_vector_state
}

impl Member {
    /// Describes the lone block that `block` holds, and counts its instructions.
    fn of(target: Target, block: &Function, observed: Observed, instructions: &mut usize) -> Member {
        let mut member = Member {
            observed,
            runs: None,
            needs_vector_state: false,
            keeps_vector_state: true,
            successors: SmallVec::new(),
        };
        for inst in block.placed().map(|value| &block[value]) {
            match inst.op {
                Op::GotoTb => member.successors.push(block.address(inst.imm)),
                Op::InsnStart => {
                    *instructions += 1;
                    match target.code.fetch(block.address(inst.imm)).and_then(decode).and_then(|insn| state_use(&insn))
                    {
                        Some(StateUse::Reads) => member.needs_vector_state |= member.keeps_vector_state,
                        Some(StateUse::Replaces) => member.keeps_vector_state = false,
                        None => {}
                    }
                }
                op => member.keeps_vector_state &= !op.has(Effects::CLOBBERS_ALL),
            }
        }
        member
    }
}
