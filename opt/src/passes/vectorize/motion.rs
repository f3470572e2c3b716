//! How each expression changes from trip to trip, and what part each register plays in the loop.

use super::Refusal;
use super::graph::{Field, Graph};
use super::trip::{MIXED_TYPES, Trip};
use crate::Location;
use crate::address::Address;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use rvrun_ir::{Effects, Form, Inst, Op, Type, Value};

/// Greater steps are not followed, so that no count of trips makes one overflow.
const MAX_STEP: i64 = 1 << 24;

/// A register that a trip both reads and writes.
#[derive(Clone, Copy)]
pub struct Carried {
    pub location: Location,
    /// Its nodes at the start and at the end of a trip.
    pub start: Value,
    pub next: Value,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It moves by this much in each trip, if it does in the first.
    Stepping(i64),
    /// It only gathers values by this op, in any order. It may be extended from a word on the way.
    Gathering { op: Op, is_word: bool },
    /// It passes on a value that does not depend on it.
    Lagging,
}

pub struct Motion {
    pub carried: Vec<Carried>,
    /// For each node, one bit for each of `carried` that it is made from.
    sources: SecondaryMap<Value, u64>,
    steps: FxHashMap<Value, Option<i64>>,
    /// The loop's last trip does not set all other registers.
    pub needs_whole_trip: bool,
}

impl Motion {
    pub fn of(graph: &Graph, trip: &Trip) -> Result<Motion, Refusal> {
        let mut motion = Motion::with_carried(graph, trip)?;
        for index in 0..motion.carried.len() {
            motion.carried[index].role = motion.own_role(graph, trip, index)?;
        }
        // One that is set from a register that steps, or from nothing that changes, steps too.
        for index in 0..motion.carried.len() {
            let Carried { location, next, role, .. } = motion.carried[index];
            if role == Role::Lagging && location.ty == Type::I64 {
                motion.carried[index].role = motion
                    .step(graph, next)
                    .filter(|&step| step == 0 || location.size == 8)
                    .map_or(role, Role::Stepping);
                motion.steps.clear();
            }
        }
        motion.check_order(trip)?;
        let is_carried = |location: &Location| motion.carried.iter().any(|carried| carried.location == *location);
        motion.needs_whole_trip = trip.acts_after_test || !trip.written_after_test.iter().all(is_carried);
        Ok(motion)
    }

    /// Finds the registers that are carried, and leaves their roles open.
    fn with_carried(graph: &Graph, trip: &Trip) -> Result<Motion, Refusal> {
        let (mut carried, mut sources) = (Vec::new(), SecondaryMap::new());
        let mut is_used = SecondaryMap::new();
        let left = trip.written.distinct_values().chain(trip.left_at_test.iter().copied());
        effects(trip).chain(left).for_each(|root| is_used[root] = true);
        for node in graph.all().rev() {
            if is_used[node] {
                graph[node].args().iter().for_each(|&arg| is_used[arg] = true);
            }
        }
        for node in graph.all().filter(|&node| is_used[node]) {
            sources[node] = graph[node].args().iter().fold(0, |bits, &arg| bits | sources[arg]);
            let Some(read) = graph[node].env_access().map(Location::in_env) else { continue };
            match trip.written.overlapping(Value::ENV, read.bytes()).next() {
                Some((location, _)) if location != read => return Err(MIXED_TYPES),
                Some((_, next)) if next == node => {}
                Some((location, next)) => {
                    sources[node] = 1u64.checked_shl(carried.len() as u32).ok_or("it is too long")?;
                    carried.push(Carried { location, start: node, next, role: Role::Lagging });
                }
                None => {}
            }
        }
        Ok(Motion { carried, sources, steps: FxHashMap::default(), needs_whole_trip: false })
    }

    fn own_role(&self, graph: &Graph, trip: &Trip, index: usize) -> Result<Role, Refusal> {
        let Carried { location, start, next, .. } = self.carried[index];
        if self.sources[next] >> index & 1 == 0 {
            return Ok(Role::Lagging);
        }
        let is_extension = matches!(graph[next].op, Op::Extract | Op::Sextract) && graph[next].field().0 == 0;
        let sum = Address::split(&graph.nodes, if is_extension { graph[next].arg(0) } else { next });
        if location.size == 8 && sum.base == start && (-MAX_STEP..MAX_STEP).contains(&sum.offset) {
            return Ok(Role::Stepping(sum.offset));
        }
        // A pointer whose stride is in a register is taken to go from one element to the next.
        let mut through = trip.accesses.iter().filter(|access| access.address.base == start);
        if let (Op::Add, Some(first)) = (graph[next].op, through.next())
            && through.all(|access| access.bytes() == first.bytes())
            && graph[next].args().iter().any(|&stride| graph[stride].op == Op::Ld && self.sources[stride] == 0)
            && graph[next].args().contains(&start)
        {
            return Ok(Role::Stepping(first.size.into()));
        }
        let (mut op, mut is_word) = (None, false);
        match (self.gathers(graph, next, index, &mut op, &mut is_word), op) {
            (true, Some(op)) if location.size == 8 => Ok(Role::Gathering { op, is_word }),
            _ => Err(DEPENDENT),
        }
    }

    /// Whether `node` is made from the carried register `index` by one op and values that do not depend on that.
    fn gathers(&self, graph: &Graph, node: Value, index: usize, op: &mut Option<Op>, is_word: &mut bool) -> bool {
        let inst = &graph[node];
        let depends: Vec<bool> = inst.args().iter().map(|&arg| self.sources[arg] >> index & 1 != 0).collect();
        let (own, onward) = match (inst.op, &depends[..]) {
            _ if inst.form != Form::I64 => return false,
            _ if node == self.carried[index].start => return true,
            (Op::Sextract, _) if inst.field() == (0, 32) => {
                *is_word = true;
                (None, 0..1)
            }
            (Op::Movcond, [false, false, true, true]) => (None, 2..4),
            (Op::Sub, [true, false]) => (Some(Op::Add), 0..1),
            (Op::Add | Op::And | Op::Or | Op::Xor | Op::Smin | Op::Smax | Op::Umin | Op::Umax, &[first, second])
                if first != second =>
            {
                (Some(inst.op), usize::from(second)..usize::from(second) + 1)
            }
            _ => return false,
        };
        own.is_none_or(|own| *op.get_or_insert(own) == own)
            && inst.args()[onward].iter().all(|&arg| self.gathers(graph, arg, index, op, is_word))
    }

    /// Nothing may see a sum before it is whole, and no values may go round among the registers that lag.
    fn check_order(&self, trip: &Trip) -> Result<(), Refusal> {
        let mask = |wanted: fn(Role) -> bool| -> u64 {
            self.carried.iter().enumerate().map(|(index, carried)| u64::from(wanted(carried.role)) << index).sum()
        };
        let (sums, mut lagging) =
            (mask(|role| matches!(role, Role::Gathering { .. })), mask(|role| role == Role::Lagging));
        let mut seen = effects(trip).fold(0, |bits, root| bits | self.sources[root]);
        for (index, carried) in self.carried.iter().enumerate() {
            seen |= self.sources[carried.next] & !(1 << index);
        }
        let is_free = |lagging: u64, index: usize| {
            lagging >> index & 1 != 0 && self.sources[self.carried[index].next] & lagging == 0
        };
        while let Some(index) = (0..self.carried.len()).find(|&index| is_free(lagging, index)) {
            lagging &= !(1 << index);
        }
        if seen & sums == 0 && lagging == 0 { Ok(()) } else { Err(DEPENDENT) }
    }

    pub fn carried_at(&self, start: Value) -> Option<Carried> {
        self.carried.iter().copied().find(|carried| carried.start == start)
    }

    /// How much `node` grows in each trip, if that is constant. That holds as long as no extension in
    /// it cuts off a bit, and as no store reaches what it loads.
    pub fn step(&mut self, graph: &Graph, node: Value) -> Option<i64> {
        if let Some(&step) = self.steps.get(&node) {
            return step;
        }
        let step = self.step_of(graph, node, &graph[node]).filter(|step| (-MAX_STEP..MAX_STEP).contains(step));
        self.steps.insert(node, step);
        step
    }

    fn step_of(&mut self, graph: &Graph, node: Value, inst: &Inst) -> Option<i64> {
        match self.carried_at(node).map(|carried| carried.role) {
            Some(Role::Stepping(step)) => return Some(step),
            Some(_) => return None,
            None if inst.op.has(Effects::FLOAT) => return None,
            None => {}
        }
        let steps: Option<Vec<i64>> = inst.args().iter().map(|&arg| self.step(graph, arg)).collect();
        let factor = |index: usize| graph.known_int(inst.arg(index));
        match (inst.op, &steps?[..]) {
            (_, steps) if steps.iter().all(|&step| step == 0) => Some(0),
            _ if inst.form != Form::I64 => None,
            (Op::Add, [a, b]) => Some(a + b),
            (Op::Sub, [a, b]) => Some(a - b),
            (Op::Neg, [a]) => Some(-a),
            (Op::Mul, [a, 0]) => a.checked_mul(factor(1)?),
            (Op::Mul, [0, b]) => b.checked_mul(factor(0)?),
            (Op::Shl, [a, 0]) => a.checked_mul(1 << (factor(1)? & 63)),
            (Op::Extract | Op::Sextract, &[a]) => Field::of(inst).filter(|field| field.position == 0).map(|_| a),
            _ => None,
        }
    }
}

const DEPENDENT: Refusal = "a trip needs a result of the one before";

/// The nodes that a trip computes for other reasons than to leave them in a register.
fn effects(trip: &Trip) -> impl Iterator<Item = Value> {
    let accessed = trip.accesses.iter().flat_map(|access| [access.address.base, access.value]);
    accessed.chain(trip.raising.iter().copied()).chain(trip.test)
}
