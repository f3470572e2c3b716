//! What is worked out before the loop on lanes: how many trips it may take, and whether it may run at all.

use super::Refusal;
use super::graph::{Field, Graph};
use super::motion::{Motion, Role};
use super::streams::Stream;
use super::trip::Trip;
use rustc_hash::FxHashSet;
use rvrun_ir::{Cond, Op, Value};

/// With steps of 24 bits, this keeps every distance from overflowing.
const MAX_TRIPS: i64 = (1 << 31) - 1;

const UNCOUNTED: Refusal = "its trips cannot be counted beforehand";

#[derive(Clone)]
pub struct Entry {
    /// The `setcond` that must hold for `count` to be right.
    pub is_counted: Value,
    /// So many trips are sure to be followed by another.
    count: Value,
    /// The plain loop must go on with this trip at the latest, to leave every register as it should be.
    pub last: Value,
    /// The other `setcond`s that must hold.
    pub checks: Vec<Value>,
    trusted: FxHashSet<Value>,
}

impl Entry {
    pub fn new(graph: &mut Graph, motion: &mut Motion, trip: &Trip) -> Result<Entry, Refusal> {
        // The plain loop must be sure to pass its test once more, which a bound in memory could change.
        let test = trip.test.filter(|&test| !(motion.needs_whole_trip && graph.has_load(test))).ok_or(UNCOUNTED)?;
        let (is_counted, count) = count_trips(graph, motion, test).ok_or(UNCOUNTED)?;
        // Any lower count is right too.
        let count = graph.with_int(Op::And, count, MAX_TRIPS);
        let last = graph.with_int(Op::Add, count, -i64::from(motion.needs_whole_trip));
        let mut entry = Entry { is_counted, count, last, checks: Vec::new(), trusted: FxHashSet::default() };
        graph[test].clone().args().iter().for_each(|&side| entry.trust_step(graph, motion, side));
        for carried in motion.carried.clone() {
            if let Role::Stepping(step) = carried.role {
                let stepped = graph.with_int(Op::Add, carried.start, step);
                entry.require(graph, Cond::Eq, stepped, carried.next);
                entry.trust_step(graph, motion, carried.next);
            }
        }
        Ok(entry)
    }

    pub fn require(&mut self, graph: &mut Graph, cond: Cond, a: Value, b: Value) {
        let check = graph.setcond(cond, a, b);
        let is_sure = graph.known_int(check) == Some(1) || (cond, a) == (Cond::Eq, b);
        if !is_sure && !self.checks.contains(&check) {
            self.checks.push(check);
        }
    }

    /// `node` must be its own low bits, extended.
    pub fn require_fit(&mut self, graph: &mut Graph, node: Value, bits: u32, is_signed: bool) {
        let extended = graph.field(node, Field::low(bits, is_signed));
        self.require(graph, Cond::Eq, extended, node);
    }

    /// Makes sure that `node` moves as `Motion::step` says: an extension that cuts off no bit in the last trip never does.
    pub fn trust_step(&mut self, graph: &mut Graph, motion: &mut Motion, node: Value) {
        if !self.trusted.insert(node) {
            return;
        }
        let inst = graph[node];
        inst.args().iter().for_each(|&arg| self.trust_step(graph, motion, arg));
        if let (Some(field), Some(step)) = (Field::of(&inst), motion.step(graph, node).filter(|&step| step != 0)) {
            let end = graph.advance(node, self.count, step);
            self.require_fit(graph, end, field.length, field.is_signed);
        }
    }

    /// Makes sure that a round of `lanes` trips may do all its loads first. If a trip is repeated, the stores must
    /// also leave what it has loaded as it was. Among threads, two loads of a byte must not change places either.
    pub fn keep_apart(&mut self, graph: &mut Graph, streams: &[Stream], lanes: i64, repeats: bool, has_threads: bool) {
        for (index, first) in streams.iter().enumerate() {
            for second in streams[index + 1..].iter().filter(|second| has_threads || first.is_store || second.is_store)
            {
                let (store, other) = if second.is_store { (second, first) } else { (first, second) };
                let is_update = store.is_store && !other.is_store && other.order.end <= store.order.start;
                if other.step != store.step {
                    self.apart_throughout(graph, store, other);
                } else {
                    self.apart_in_round(
                        graph,
                        store,
                        other,
                        [if is_update && !repeats { 1 } else { 1 - lanes }, lanes - 1],
                    );
                }
            }
        }
    }

    /// `other` must miss what `store` reaches from `lags[0]` to `lags[1]` trips before it.
    fn apart_in_round(&mut self, graph: &mut Graph, store: &Stream, other: &Stream, lags: [i64; 2]) {
        let [near, far] = lags.map(|lag| lag * store.step);
        let reached = store.bytes.start - near.max(far)..store.bytes.end - near.min(far);
        let distance =
            if other.base == store.base { graph.int(0) } else { graph.binary(Op::Sub, other.base, store.base) };
        let room = graph.with_int(Op::Add, distance, other.bytes.end - 1 - reached.start);
        let needed = graph.int(other.size() + reached.end - reached.start - 1);
        self.require(graph, Cond::Geu, room, needed);
    }

    fn apart_throughout(&mut self, graph: &mut Graph, store: &Stream, other: &Stream) {
        let lowest = graph.advance(store.base, self.last, store.step.min(0));
        let highest = graph.advance(other.base, self.last, other.step.max(0));
        let distance = graph.binary(Op::Sub, highest, lowest);
        let room = graph.with_int(Op::Add, distance, other.bytes.end - 1 - store.bytes.start);
        let sizes = graph.int(store.size() + other.size() - 1);
        let needed = graph.advance(sizes, self.last, store.step.abs() + other.step.abs());
        self.require(graph, Cond::Geu, room, needed);
    }
}

/// What must hold, and in how many trips in a row `test` is then sure to.
fn count_trips(graph: &mut Graph, motion: &mut Motion, test: Value) -> Option<(Value, Value)> {
    let inst = Some(graph[test]).filter(|inst| inst.op == Op::Setcond)?;
    let (a, b) = (inst.arg(0), inst.arg(1));
    let (moving, bound, step, cond) = match (motion.step(graph, a)?, motion.step(graph, b)?) {
        (0, 0) => return None,
        (step, 0) => (a, b, step, inst.cond()),
        (0, step) => (b, a, step, inst.cond().swapped()),
        _ => return None,
    };
    let (lower, upper, cond) = if step > 0 { (moving, bound, cond) } else { (bound, moving, cond.swapped()) };
    let distance = graph.binary(Op::Sub, upper, lower);
    let slack = match cond {
        Cond::Ne => return Some((graph.int(1), graph.with_int(Op::Divu, distance, step.abs()))),
        Cond::Lt | Cond::Ltu => graph.with_int(Op::Add, distance, -1),
        Cond::Le | Cond::Leu => distance,
        _ => return None,
    };
    let more = graph.with_int(Op::Divu, slack, step.abs());
    Some((test, graph.with_int(Op::Add, more, 1)))
}
