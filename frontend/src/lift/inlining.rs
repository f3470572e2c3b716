//! Chooses the calls whose callees a region takes in.
//!
//! Only a callee's usual paths are taken in. Where it strays from them, the region calls the rest
//! of it, from that block on, and that returns as the whole would have.

use super::plan::{Frame, Plan, Planner};
use rustc_hash::FxHashMap;
use std::collections::BinaryHeap;

/// Straight code of this many instructions at most, like an entry of a PLT, is inlined at any call.
const MAX_SHORT: usize = 24;

/// Other callees have no more instructions than this on their usual paths.
const MAX_CALLEE: usize = 64;

/// A path is not usual if its function runs this many times as often.
const RARE_PATH: u32 = 32;

/// A call is not worth it if the region's entry runs this many times as often.
const RARE_CALL: u32 = 4;

/// A region may grow by its own size, up to the second, and by the first. More delays large programs' other regions.
const GROWTH: [usize; 2] = [200, 1000];

/// A call that the region makes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    /// How often it is made, in the region's own counts.
    runs: u32,
    frame: usize,
    back: u64,
    callee: u64,
}

/// Inlines the most frequent calls first, for as long as the region has not grown too much.
pub(super) fn add_callees(plan: &mut Plan, planner: &mut Planner) {
    let entry_runs = planner.profile.runs(plan.entry()).unwrap_or(0);
    let mut budget = GROWTH[0] + plan.frames[0].instructions().min(GROWTH[1]);
    let mut calls: BinaryHeap<_> = calls_of(&plan.frames[0], 0, |runs| runs).collect();
    let mut bodies = FxHashMap::default();
    while let Some(call) = calls.pop() {
        let Some(body) = bodies.entry(call.callee).or_insert_with(|| body_of(planner, call.callee)) else { continue };
        let is_frequent = call.runs >= entry_runs / RARE_CALL;
        let is_worthwhile = is_short(body) || is_frequent && body.instructions() <= budget;
        let index = plan.frames.len();
        if !is_worthwhile || *plan.frames[call.frame].callees.entry(call.back).or_insert(index) != index {
            continue;
        }
        budget -= if is_short(body) { 0 } else { body.instructions() };
        let body_runs = u64::from(body.members[&body.entry].runs.unwrap_or(0)).max(1);
        calls.extend(calls_of(body, index, |runs| {
            (u64::from(call.runs) * body_runs.min(runs.into()) / body_runs) as u32
        }));
        plan.frames.push(Frame { caller: Some((call.frame, call.back)), ..body.clone() });
    }
}

fn calls_of(frame: &Frame, index: usize, scale: impl Fn(u32) -> u32) -> impl Iterator<Item = Call> {
    frame.members.values().flat_map(move |member| {
        let runs = scale(member.runs.unwrap_or(0));
        member.calls.iter().map(move |&(callee, back)| Call { runs, frame: index, back, callee })
    })
}

/// The usual paths of the function at `entry`, if they may be inlined.
fn body_of(planner: &mut Planner, entry: u64) -> Option<Frame> {
    let profile = planner.profile;
    let rare = profile.runs(entry).unwrap_or(0) / RARE_PATH;
    let is_usual = |pc| profile.runs(pc).is_none_or(|runs| runs > rare);
    let body = planner.reaches(entry).then(|| planner.gather(entry, MAX_CALLEE, is_usual))?;
    // A loop makes a call's cost small, and the cases of a switch would each be called.
    let is_plain =
        body.members.values().all(|member| !member.uses_vectors && (!member.jumps_indirectly || is_short(&body)));
    let is_small = !body.is_cut_short && body.instructions() <= MAX_CALLEE;
    (is_plain && (is_short(&body) || is_small && profile.observed(entry).is_some() && !body.has_cycle()))
        .then_some(body)
}

fn is_short(body: &Frame) -> bool {
    let first = &body.members[&body.entry];
    first.successors.is_empty() && first.calls.is_empty() && first.instructions <= MAX_SHORT
}
