//! Gives the last trip of a crowded loop code of its own, so that the others need not keep their temporaries.
//!
//! Whatever a trip leaves in `env` could be seen after the loop, so it takes a register or a store.
//! But if the loop's test depends only on what a trip starts with, it can be made first, with the
//! poll. A trip that passes is sure to be followed by another, and may drop each store that no
//! trip loads without having stored it. Any other trip runs the original code and leaves. A fault
//! would show what was dropped, so precise code gets none of this.

use super::mem_copy::{BUDGETS, Recipe, register_class};
use crate::shape::Shape;
use crate::{Faults, Location, LocationMap};
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Block, Edge, Effects, Form, Function, Inst, Loop, Op, Value};

/// A loop is copied only if that drops the stores to so many locations.
const MIN_DROPPED: usize = 4;

pub fn run(function: &mut Function, faults: Faults) {
    if faults == Faults::Precise {
        return;
    }
    let shape = Shape::new(function);
    for cycle in shape.loops.all.iter().filter(|cycle| cycle.is_natural) {
        if let Some(path) = Path::of(function, cycle)
            && let Some(trip) = Trip::of(function, &path)
        {
            let head = trip.add_to(function, &path);
            for &(source, edge) in shape.cfg.predecessors(cycle.head).iter().filter(|edge| !cycle.contains(edge.0)) {
                function[source].edges[edge].target = head;
            }
        }
    }
}

/// A loop that runs straight to one test, and from there by a poll to its head.
struct Path {
    head: Block,
    ops: Vec<Value>,
    last: Block,
    /// Which edge of `last` goes round.
    onward: usize,
}

impl Path {
    fn of(function: &Function, cycle: &Loop) -> Option<Path> {
        let (mut last, mut ops) = (cycle.head, Vec::new());
        for _ in &cycle.body {
            let (&end, rest) = function[last].insts.split_last().filter(|_| function[last].params.is_empty())?;
            ops.extend(rest);
            match function[end].op {
                Op::Br => last = function[last].edges[0].target,
                Op::Brcond => break,
                _ => return None,
            }
        }
        let mut inside = function[last].edges.iter().enumerate().filter(|(_, edge)| cycle.contains(edge.target));
        let (Some((onward, edge)), None) = (inside.next(), inside.next()) else { return None };
        let poll = &function[edge.target];
        let is_poll = poll.params.is_empty() && matches!(poll.insts[..], [only] if function[only].op == Op::Brpoll);
        let observes = |&value: &Value| function[value].op == Op::Call || function[value].op.has(Effects::READS_ALL);
        let goes_round = is_poll && poll.edges[1].target == cycle.head && !cycle.contains(poll.edges[0].target);
        (function.terminator(last).op == Op::Brcond && goes_round && !ops.iter().any(observes)).then_some(Path {
            head: cycle.head,
            ops,
            last,
            onward,
        })
    }
}

/// The ops of a trip that is not the last, which stand in no block yet.
struct Trip {
    ops: Vec<Value>,
    /// The test, and the ops that it needs.
    test: Inst,
    before_test: Vec<Value>,
}

fn location(function: &Function, value: Value) -> Option<Location> {
    function[value].env_access().map(Location::in_env)
}

impl Trip {
    /// None if the loop is not crowded, has too little to drop, or cannot be tested first.
    fn of(function: &mut Function, path: &Path) -> Option<Trip> {
        let touched: FxHashSet<Location> = path.ops.iter().filter_map(|&value| location(function, value)).collect();
        let count = |class| touched.iter().filter(|location| register_class(location.ty) == class).count();
        (0..BUDGETS.len()).find(|&class| count(class) > BUDGETS[class])?;

        let (mut ops, mut copies) = (Vec::new(), FxHashMap::default());
        let mut known = LocationMap::default();
        let [mut stored, mut loaded, mut inputs]: [LocationMap<()>; 3] = Default::default();
        // The loads that see what the trip started with.
        let mut first_loads = FxHashSet::default();
        for &value in &path.ops {
            let (mut inst, place) = (copied(function[value], &copies), location(function, value));
            let recipe = place.and_then(|place| Recipe::find(&known, place));
            match (place, inst.env_access(), recipe) {
                (Some(place), ..) if inst.op.has(Effects::STORES_ENV) => {
                    known.kill(Value::ENV, place.bytes());
                    known.add(place, inst.arg(0));
                    stored.add(place, ());
                }
                // Only ops on integers will move, so `mem-copy` is left to count the other registers.
                (_, Some(access), Some(recipe)) if access.ty.is_int() => {
                    inst = recipe.build(function, access, &mut ops)
                }
                (Some(place), _, recipe) => {
                    loaded.add(place, ());
                    if recipe.is_none() {
                        inputs.add(place, ());
                    }
                }
                _ => {}
            }
            let copy = if inst.op == Op::Mov { inst.arg(0) } else { function.new_inst(inst) };
            ops.extend((inst.op != Op::Mov).then_some(copy));
            copies.insert(value, copy);
            if inst.op.has(Effects::LOADS_ENV) && place.is_some_and(|place| !touches(&stored, place)) {
                first_loads.insert(copy);
            }
        }
        stored.iter().filter(|&(place, ())| !touches(&inputs, place)).nth(MIN_DROPPED - 1)?;

        let test = copied(*function.terminator(path.last), &copies);
        let before_test = needed(function, &ops, test.args(), |_| false);
        before_test.iter().all(|value| function[*value].op.is_pure() || first_loads.contains(value)).then_some(())?;
        let stays = |value: Value| {
            function[value].must_stay() && location(function, value).is_none_or(|place| touches(&loaded, place))
        };
        let mut ops = needed(function, &ops, &[], stays);
        shorten_lives(function, &mut ops, |value| {
            location(function, value).is_some_and(|place| !touches(&stored, place))
        });
        Some(Trip { ops, test, before_test })
    }

    /// Returns the new head.
    fn add_to(self, function: &mut Function, path: &Path) -> Block {
        let [test, poll, trip] = [(); 3].map(|()| function.new_block());
        function.layout.extend([test, poll, trip]);
        function[test].cold = function[path.head].cold;
        let mut copies = FxHashMap::default();
        for value in self.before_test {
            copies.insert(value, function.append(test, copied(function[value], &copies)));
        }
        function.append(test, copied(self.test, &copies));
        function[test].edges.extend([0, 1].map(|edge| Edge::from(if edge == path.onward { poll } else { path.head })));
        function.append(poll, Inst::new(Op::Brpoll, Form::None, &[]));
        function[poll].edges.extend([path.head, trip].map(Edge::from));
        function[trip].insts = self.ops;
        function.append(trip, Inst::new(Op::Br, Form::None, &[]));
        function[trip].edges.push(test.into());
        // The original would go round only after a poll has failed.
        let old_poll = function[path.last].edges[path.onward].target;
        function[path.last].edges[path.onward] = function[old_poll].edges[0].clone();
        test
    }
}

fn touches(set: &LocationMap<()>, place: Location) -> bool {
    set.overlapping(Value::ENV, place.bytes()).next().is_some()
}

fn copied(mut inst: Inst, copies: &FxHashMap<Value, Value>) -> Inst {
    inst.args_mut().iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
    inst
}

/// Those of `ops` that `stay` or that `roots` are, and all that they are made from.
fn needed(function: &Function, ops: &[Value], roots: &[Value], stays: impl Fn(Value) -> bool) -> Vec<Value> {
    let mut wanted: FxHashSet<Value> = roots.iter().copied().collect();
    let mut found = Vec::new();
    for &value in ops.iter().rev() {
        if wanted.contains(&value) || stays(value) {
            wanted.extend(function[value].args());
            found.push(value);
        }
    }
    found.reverse();
    found
}

/// Compilers load early, for a processor with twice the registers. So each op on integers that frees a
/// register moves up to its operands, and takes along the loads that are `is_fixed` in the loop.
fn shorten_lives(function: &Function, ops: &mut [Value], is_fixed: impl Fn(Value) -> bool) {
    let mut uses = FxHashMap::<Value, usize>::default();
    ops.iter().flat_map(|&value| function[value].args()).for_each(|&arg| *uses.entry(arg).or_default() += 1);
    let fixed: FxHashSet<Value> = ops.iter().copied().filter(|&value| is_fixed(value)).collect();
    let mut places = FxHashMap::<Value, usize>::default();
    for (position, &value) in ops.iter().enumerate().filter(|(_, value)| !fixed.contains(value)) {
        let operands = || function[value].args().iter().filter_map(|arg| Some((*places.get(arg)?, uses[arg])));
        let moves =
            function[value].op.is_pure() && function.type_of(value).is_int() && operands().any(|(_, uses)| uses == 1);
        let place = operands().map(|(place, _)| place).max().filter(|_| moves).unwrap_or(position);
        places.insert(value, place);
    }
    for &value in ops.iter().filter(|value| !fixed.contains(value)) {
        let place = places[&value];
        for &load in function[value].args().iter().filter(|&arg| fixed.contains(arg)) {
            places.entry(load).and_modify(|first| *first = place.min(*first)).or_insert(place);
        }
    }
    ops.sort_by_key(|value| places[value]);
}
