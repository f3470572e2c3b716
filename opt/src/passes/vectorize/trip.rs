//! What one trip of a loop does, as expressions of what it starts with. Branches become choices of values.

use super::Refusal;
use super::graph::{Field, Graph};
use crate::address::Address;
use crate::shape::Shape;
use crate::{Location, LocationMap};
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Effects, Form, Function, Inst, Loop, Op, Value};

const MAX_BLOCKS: usize = 24;
const MAX_OPS: usize = 1200;

/// A load from guest memory or a store to it.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Address,
    pub size: u32,
    /// What is loaded or stored.
    pub value: Value,
    pub is_store: bool,
    /// The offset of the guest instruction.
    pub place: i64,
}

#[derive(Clone, Default)]
pub struct Trip {
    /// What it leaves in `env`.
    pub written: LocationMap,
    pub accesses: Vec<Access>,
    /// The ops that raise floating-point flags, in the order of their nodes.
    pub raising: Vec<Value>,
    /// The `setcond` that holds if another trip follows.
    pub test: Option<Value>,
    /// The last trip leaves out some of the accesses or of the ops that raise flags.
    pub acts_after_test: bool,
    /// The last trip does not write these.
    pub written_after_test: Vec<Location>,
    /// What it leaves in `env` instead.
    pub left_at_test: Vec<Value>,
    /// On its longest path.
    pub instructions: usize,
}

/// How a block leads on to others of the same trip, or to the head.
enum Onward {
    Always(Block),
    Depending(Value, [Block; 2]),
}

struct Walk<'a> {
    function: &'a Function,
    graph: &'a mut Graph,
    cycle: &'a Loop,
    nodes: FxHashMap<Value, Value>,
    /// The blocks so far, each with the trip up to its end.
    walked: Vec<(Block, Trip, Onward)>,
}

impl Trip {
    pub fn of(function: &Function, shape: &Shape, cycle: &Loop, graph: &mut Graph) -> Result<Trip, Refusal> {
        let size: usize = cycle.body.iter().map(|&block| function[block].insts.len()).sum();
        if cycle.body.len() > MAX_BLOCKS || size > MAX_OPS {
            return Err("it is too long");
        }
        let mut blocks = cycle.body.clone();
        blocks.sort_by_key(|&block| shape.cfg.position(block));
        let mut walk = Walk { function, graph, cycle, nodes: FxHashMap::default(), walked: Vec::new() };
        for block in blocks {
            let mut trip = if block == cycle.head { Trip::default() } else { walk.join(block)? };
            let onward = walk.block(block, &mut trip)?;
            walk.walked.push((block, trip, onward));
        }
        walk.join(cycle.head)
    }

    /// Whether the two differ only in what they store.
    fn acts_like(&self, other: &Trip) -> bool {
        let outline = |access: &Access| (access.address, access.size, (!access.is_store).then_some(access.value));
        (self.test, &self.raising) == (other.test, &other.raising)
            && self.accesses.iter().map(outline).eq(other.accesses.iter().map(outline))
    }

    /// What `location` holds so far.
    fn content(&self, graph: &mut Graph, location: Location) -> Result<Value, Refusal> {
        match self.written.overlapping(Value::ENV, location.bytes()).next() {
            None => Ok(graph.node(Inst::env_load(location.access()))),
            Some((found, value)) if found == location => Ok(value),
            Some(_) => Err(MIXED_TYPES),
        }
    }
}

const OPAQUE: Refusal = "it has a call, a fence, an atomic op, vectors or a use of the floating-point state";
pub const MIXED_TYPES: Refusal = "a register is used as two types";

fn unite<T: Copy + Ord>(set: &mut Vec<T>, other: &[T]) {
    set.extend(other);
    set.sort_unstable();
    set.dedup();
}

impl Walk<'_> {
    fn block(&mut self, block: Block, trip: &mut Trip) -> Result<Onward, Refusal> {
        let (data, mut place) = (&self.function[block], 0);
        if !data.params.is_empty() {
            return Err(OPAQUE);
        }
        for &value in &data.insts {
            let mut inst = self.function[value];
            for arg in inst.args_mut().iter_mut().filter(|arg| **arg != Value::ENV) {
                *arg = self.operand(*arg).ok_or(OPAQUE)?;
            }
            if inst.op == Op::InsnStart {
                (place, trip.instructions) = (inst.imm, trip.instructions + 1);
            } else if inst.op.has(Effects::ENDS) {
                return self.end(block, &inst, trip);
            } else {
                let node = self.op(inst, place, trip)?;
                self.nodes.insert(value, node);
            }
        }
        unreachable!("a block ends")
    }

    fn operand(&mut self, value: Value) -> Option<Value> {
        match self.function.constant(value) {
            Some(bits) => Some(self.graph.constant(self.function.type_of(value), bits)),
            None if self.function[value].op == Op::Addr => Some(self.graph.node(self.function[value])),
            None => self.nodes.get(&value).copied(),
        }
    }

    fn op(&mut self, inst: Inst, place: i64, trip: &mut Trip) -> Result<Value, Refusal> {
        let graph = &mut *self.graph;
        if inst.form.ty().is_vector() {
            return Err(OPAQUE);
        } else if let Some(access) = inst.env_access() {
            let location = Location::in_env(access);
            let old = trip.content(graph, location)?;
            if inst.op.has(Effects::LOADS_ENV) {
                let is_narrow = access.size.bytes() < access.ty.bytes();
                let extension = Field::low(8 * access.size.bytes(), access.size.is_signed());
                return Ok(if is_narrow { graph.field(old, extension) } else { old });
            }
            trip.written.remove(location, old);
            trip.written.add(location, inst.arg(0));
            trip.written_after_test.extend(trip.test.map(|_| location));
            return Ok(inst.arg(0));
        }
        trip.acts_after_test |= trip.test.is_some() && !inst.op.is_pure();
        match inst.op {
            Op::GuestLd | Op::GuestSt => {
                let (is_store, stores) =
                    (inst.op == Op::GuestSt, trip.accesses.iter().filter(|old| old.is_store).count());
                let value = if is_store { inst.arg(0) } else { graph.access(inst, stores) };
                let (mut address, size) = (Address::of(&graph.nodes, &inst), inst.mem_op().bytes());
                if address.base == Value::ENV {
                    address = Address {
                        base: graph.node(Inst::new(Op::Addr, Form::None, &[]).with_imm(address.offset)),
                        offset: 0,
                    };
                }
                trip.accesses.push(Access { address, size, value, is_store, place });
                Ok(value)
            }
            // An address that is made from a load, even in name only, keeps its own load after that one.
            Op::Movcond if graph.known_int(inst.arg(0)).is_none() => Ok(graph.access(inst, usize::MAX)),
            op if op.is_pure() => Ok(graph.node(inst)),
            op if op.is_computed() && !inst.args().is_empty() && inst.result_type().is_some() => {
                let node = graph.node(inst);
                if let Err(index) = trip.raising.binary_search(&node) {
                    trip.raising.insert(index, node);
                }
                Ok(node)
            }
            _ => Err(OPAQUE),
        }
    }

    fn end(&mut self, block: Block, branch: &Inst, trip: &mut Trip) -> Result<Onward, Refusal> {
        let targets: Vec<Block> = self.function[block].edges.iter().map(|edge| edge.target).collect();
        let is_inside = |target: Block| self.cycle.contains(target);
        let (onward, cond) = match (branch.op, &targets[..]) {
            (Op::Br, &[onward]) => return Ok(Onward::Always(onward)),
            (Op::Brpoll, &[interrupted, onward]) if !is_inside(interrupted) => return Ok(Onward::Always(onward)),
            (Op::Brcond, &[then, otherwise]) if is_inside(then) && is_inside(otherwise) => {
                let test = self.graph.setcond(branch.cond(), branch.arg(0), branch.arg(1));
                return Ok(Onward::Depending(test, [then, otherwise]));
            }
            (Op::Brcond, &[onward, _]) if is_inside(onward) => (onward, branch.cond()),
            (Op::Brcond, &[_, onward]) => (onward, branch.cond().inverse()),
            _ => return Err(OPAQUE),
        };
        trip.left_at_test = trip.written.distinct_values().collect();
        match trip.test.replace(self.graph.setcond(cond, branch.arg(0), branch.arg(1))) {
            None => Ok(Onward::Always(onward)),
            Some(_) => Err("it has more than one way out"),
        }
    }

    /// The trip up to the start of `target`, by whichever path.
    fn join(&mut self, target: Block) -> Result<Trip, Refusal> {
        let leads = |onward: &Onward| match onward {
            Onward::Always(block) => *block == target,
            Onward::Depending(_, blocks) => blocks.contains(&target),
        };
        let sources: Vec<&Trip> = self.walked.iter().filter(|old| leads(&old.2)).map(|old| &old.1).collect();
        let (&first, others) = sources.split_first().expect("a block of a natural loop is reached from its head");
        let mut joined = first.clone();
        if others.is_empty() {
            return Ok(joined);
        }
        let mut locations: Vec<Location> =
            sources.iter().flat_map(|trip| trip.written.iter()).map(|pair| pair.0).collect();
        locations.sort_unstable();
        locations.dedup();
        if locations.array_windows().any(|[low, high]| low.overlaps(&high.bytes())) {
            return Err(MIXED_TYPES);
        }
        for other in others {
            if !first.acts_like(other) {
                return Err("its paths differ in their accesses, floating-point ops or ways out");
            }
            joined.acts_after_test |= other.acts_after_test;
            unite(&mut joined.written_after_test, &other.written_after_test);
            unite(&mut joined.left_at_test, &other.left_at_test);
            joined.instructions = joined.instructions.max(other.instructions);
        }
        joined.written.clear();
        for location in locations {
            joined.written.add(location, self.choose(target, |graph, trip| trip.content(graph, location))?);
        }
        for index in 0..joined.accesses.len() {
            joined.accesses[index].value = self.choose(target, |_, trip| Ok(trip.accesses[index].value))?;
        }
        Ok(joined)
    }

    /// Chooses among what `pick` gives at the ends of the blocks that lead to `target`, as the branches do.
    fn choose(
        &mut self,
        target: Block,
        pick: impl Fn(&mut Graph, &Trip) -> Result<Value, Refusal>,
    ) -> Result<Value, Refusal> {
        // For the blocks from which `target` is reached.
        let mut chosen = FxHashMap::<Block, Value>::default();
        for (block, trip, onward) in self.walked.iter().rev() {
            let mut along = |next: Block| match next == target {
                true => pick(self.graph, trip).map(Some),
                false => Ok(chosen.get(&next).copied()),
            };
            let value = match *onward {
                Onward::Always(next) => along(next)?,
                Onward::Depending(test, [then, otherwise]) => match (along(then)?, along(otherwise)?) {
                    (Some(then), Some(otherwise))
                        if self.graph.nodes.type_of(then) != self.graph.nodes.type_of(otherwise) =>
                    {
                        return Err(MIXED_TYPES);
                    }
                    (Some(then), Some(otherwise)) => Some(self.graph.select(test, then, otherwise)),
                    (then, otherwise) => then.or(otherwise),
                },
            };
            chosen.extend(value.map(|value| (*block, value)));
        }
        Ok(chosen[&self.cycle.head])
    }
}
