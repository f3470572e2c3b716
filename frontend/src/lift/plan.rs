//! Chooses the blocks of a region.
//!
//! A region is what has run and is reachable from its entry without a call, up to a size, and the
//! callees that are [inlined](super::inlining). If the entry lies on a cycle, the region is only that
//! loop nest: what follows it gets its turn when it is hot itself, and is not compiled once for
//! every loop before it.

use super::member::Member;
use super::{Observed, Profile, Target, inlining};
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::Function;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// Offsets from the region's entry must fit 32 bits.
const MAX_DISTANCE: u64 = 1 << 30;

pub struct Plan {
    /// The region's own code, and then that of each inlined call.
    pub(super) frames: Vec<Frame>,
}

/// The blocks of one function.
#[derive(Clone)]
pub(super) struct Frame {
    pub entry: u64,
    pub members: FxHashMap<u64, Member>,
    /// Blocks were left out only for the size.
    pub is_cut_short: bool,
    /// The frame that this one returns to, and the address there.
    pub caller: Option<(usize, u64)>,
    /// The frame of each inlined call, by the address that it returns to.
    pub callees: FxHashMap<u64, usize>,
}

/// What a plan is made from.
pub(super) struct Planner<'a> {
    target: Target<'a>,
    pub profile: &'a dyn Profile,
    base: u64,
    scratch: Function,
}

impl Plan {
    /// Plans a region of about `max_instructions` at most. The entry always belongs to it.
    pub fn new(target: Target, profile: &dyn Profile, entry: u64, max_instructions: usize) -> Plan {
        let mut planner = Planner { target, profile, base: entry, scratch: Function::default() };
        let mut root = planner.gather(entry, max_instructions, |_| true);
        let carriers = root.leading_to(|_, member| member.needs_vector_state, |member| member.keeps_vector_state);
        let cycle = root.leading_to(|pc, _| pc == entry, |_| true);
        root.members.retain(|pc, member| {
            member.needs_vector_state |= carriers.contains(pc);
            cycle.is_empty() || cycle.contains(pc)
        });
        let mut plan = Plan { frames: vec![root] };
        inlining::add_callees(&mut plan, &mut planner);
        plan
    }

    pub fn entry(&self) -> u64 {
        self.frames[0].entry
    }

    /// The address of each of the region's blocks, what was seen there, and how often.
    pub fn blocks(&self) -> impl Iterator<Item = (u64, Observed, u32)> {
        let members = self.frames.iter().flat_map(|frame| &frame.members);
        members.map(|(&pc, member)| (pc, member.observed, member.runs.unwrap_or(0)))
    }

    /// Whether blocks were left out only for the region's size.
    pub fn is_cut_short(&self) -> bool {
        self.frames[0].is_cut_short
    }
}

impl Planner<'_> {
    pub fn reaches(&self, pc: u64) -> bool {
        pc.abs_diff(self.base) < MAX_DISTANCE && self.target.code.fetch(pc).is_some()
    }

    /// The block at `entry`, and those of its function that it leads to and that are `wanted`.
    pub fn gather(&mut self, entry: u64, max_instructions: usize, wanted: impl Fn(u64) -> bool) -> Frame {
        let (mut members, mut instructions, profile) = (FxHashMap::default(), 0, self.profile);
        let mut queue = VecDeque::from([(entry, profile.observed(entry).unwrap_or(Observed::NOTHING))]);
        let mut seen = FxHashSet::from_iter([entry]);
        while instructions < max_instructions
            && let Some((pc, observed)) = queue.pop_front()
        {
            let member = Member::at(self.target, pc, observed, profile.runs(pc), &mut self.scratch);
            instructions += member.instructions;
            for &next in &member.successors {
                // A jump to another function is a tail call, and that function has a region of its own.
                if seen.insert(next) && self.reaches(next) && !profile.is_function(next) && wanted(next) {
                    queue.extend(profile.observed(next).map(|observed| (next, observed)));
                }
            }
            members.insert(pc, member);
        }
        let is_cut_short = !queue.is_empty();
        Frame { entry, members, is_cut_short, caller: None, callees: FxHashMap::default() }
    }
}

impl Frame {
    pub fn instructions(&self) -> usize {
        self.members.values().map(|member| member.instructions).sum()
    }

    /// The members from which a path through members that `pass` leads to a goal.
    fn leading_to(&self, is_goal: impl Fn(u64, &Member) -> bool, pass: impl Fn(&Member) -> bool) -> FxHashSet<u64> {
        let mut goals: Vec<_> =
            self.members.iter().filter(|goal| is_goal(*goal.0, goal.1)).map(|goal| *goal.0).collect();
        let mut predecessors = FxHashMap::<u64, SmallVec<[u64; 2]>>::default();
        for (&pc, member) in self.members.iter().filter(|(_, member)| !goals.is_empty() && pass(member)) {
            member.successors.iter().for_each(|&next| predecessors.entry(next).or_default().push(pc));
        }
        let mut found = FxHashSet::default();
        while let Some(goal) = goals.pop() {
            goals.extend(predecessors.get(&goal).into_iter().flatten().filter(|&&pc| found.insert(pc)));
        }
        found
    }

    pub fn has_cycle(&self) -> bool {
        self.members.keys().any(|&start| self.leading_to(|pc, _| pc == start, |_| true).contains(&start))
    }
}
