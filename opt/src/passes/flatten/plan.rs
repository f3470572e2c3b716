//! Finds a loop's chains of dependent loads, and how many levels of each stay the same from trip to trip.
//!
//! It supposes that stores with other bases miss those levels, and lists the checks that prove it.
//! If they hold for the addresses of one trip, the next trip loads the same values, and so uses the
//! same addresses, but for those that move by a constant step.

use crate::Location;
use crate::address::Address;
use crate::pipeline::{Assumptions, Faults, Memory};
use crate::shape::written_in;
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Block, Cfg, Effects, Form, Function, Inst, Loop, MemOp, Op, Value};

/// In a longer loop a few loads matter little, and the copy is slow to compile.
const MAX_OPS: usize = 400;
const MAX_CHECKS: usize = 12;
const MAX_STEP: u64 = 1 << 20;
/// Each takes two registers.
const MAX_WALKS: usize = 2;

pub struct Plan {
    /// The loop's blocks, each after those that dominate it.
    pub blocks: Vec<Block>,
    /// The back edge.
    pub latch: (Block, usize),
    /// The ops that need not run again: their values, or what they stored in `env`, are still there.
    pub hoisted: FxHashSet<Value>,
    /// The stores to `env` that the copy does only on its way out.
    pub sunk: Vec<Value>,
    /// Each load that reads what a store wrote in the trip before, and that store.
    pub carried: Vec<(Value, Value)>,
    pub checks: Vec<Check>,
    /// Each parameter that the back edge loads again from unchanged `env`, and that load. They are checked to be equal.
    pub reloaded: Vec<(Value, Value)>,
    /// Each store to guest memory, and what a trip adds to its address.
    pub stores: Vec<(Value, i64)>,
    /// The loads that a second copy replaces by arithmetic. There are none without a nest.
    pub walks: Vec<Walk>,
    /// The blocks of the loop and of those around it, through which the rows' spacing stays known.
    pub nest: Vec<Block>,
}

/// A load that takes the next row from a table in each trip.
pub struct Walk {
    pub load: Value,
    /// Its address moves by this, and by as much as the row of the earlier walk `parent` does.
    pub step: i64,
    pub parent: Option<usize>,
}

/// A store, whose address moves by `step` in each trip, must miss a load.
pub struct Check {
    pub store: Value,
    pub step: i64,
    pub load: Value,
}

#[derive(Clone, Copy)]
struct Facts {
    /// What each trip adds to the value, if that is a constant.
    step: Option<i64>,
    /// The last load of the longest chain that leads to the value.
    last_load: Option<Value>,
    /// That chain's length.
    levels: u32,
    /// It has been computed whenever a trip is complete.
    always_runs: bool,
}

const OUTSIDE: Facts = Facts { step: Some(0), last_load: None, levels: 0, always_runs: true };

/// Whether an op may change guest memory, or its mappings, other than by a plain store.
pub fn is_opaque(op: Op) -> bool {
    let is_plain = matches!(op, Op::InsnStart | Op::GuestLd | Op::GuestSt) || op.is_computed() || op.has(Effects::ENDS);
    op.has(Effects::ORDERED) && !is_plain
}

pub struct Survey<'a> {
    function: &'a Function,
    blocks: Vec<Block>,
    latch: (Block, usize),
    /// Each op, and the address of its guest instruction.
    ops: Vec<(Value, u64)>,
    stores: Vec<Value>,
    /// The ops that run in every trip, before any way out of it.
    before_exits: Vec<Value>,
    reloaded: Vec<(Value, Value)>,
    facts: FxHashMap<Value, Facts>,
}

impl<'a> Survey<'a> {
    /// None for a loop that is not worth a look.
    pub fn new(
        function: &'a Function,
        cfg: &Cfg,
        cycle: &Loop,
        dominates: &dyn Fn(Block, Block) -> bool,
    ) -> Option<Survey<'a>> {
        let mut back_edges = cfg.predecessors(cycle.head).iter().filter(|edge| cycle.contains(edge.0));
        let (Some(&latch), None) = (back_edges.next(), back_edges.next()) else { return None };
        let all = || cycle.body.iter().flat_map(|&block| function[block].insts.iter().copied());
        let with_op = |op: Op| all().filter(move |&value| function[value].op == op);
        if all().nth(MAX_OPS).is_some() || with_op(Op::GuestLd).next().is_none() {
            return None;
        }
        let mut blocks = cycle.body.clone();
        blocks.sort_by_key(|&block| cfg.position(block));
        let stores = with_op(Op::GuestSt).collect();
        let mut survey = Survey {
            function,
            blocks: blocks.clone(),
            latch,
            ops: Vec::new(),
            stores,
            before_exits: Vec::new(),
            reloaded: Vec::new(),
            facts: FxHashMap::default(),
        };
        let (written, mut place) = (written_in(function, cycle), function.base);
        let is_steady_load = |inst: &Inst| {
            let location = inst.env_access().filter(|_| inst.op.has(Effects::LOADS_ENV)).map(Location::in_env);
            location.is_some_and(|location| !written.iter().any(|bytes| location.overlaps(bytes)))
        };
        for block in blocks {
            let always_runs = dominates(block, latch.0);
            let leaves = |other: &&Block| function[**other].edges.iter().any(|edge| !cycle.contains(edge.target));
            if always_runs && cycle.body.iter().filter(leaves).all(|&exit| dominates(block, exit)) {
                survey.before_exits.extend(&function[block].insts);
            }
            for (index, &param) in function[block].params.iter().enumerate() {
                let is_counted = block == cycle.head && function[param].form == Form::I64;
                let step = match is_counted.then(|| function[latch.0].edges[latch.1].args[index]) {
                    Some(next) if is_steady_load(&function[next]) => {
                        survey.reloaded.push((param, next));
                        Some(0)
                    }
                    next => next
                        .map(|next| Address::split(function, next))
                        .filter(|next| next.base == param)
                        .map(|next| next.offset),
                };
                survey.facts.insert(param, Facts { step, always_runs, ..OUTSIDE });
            }
            for &value in &function[block].insts {
                let inst = &function[value];
                let step = match inst.op {
                    _ if is_steady_load(inst) => Some(0),
                    Op::GuestLd => {
                        (always_runs && survey.is_fixed(inst) && survey.rivals(inst).next().is_none()).then_some(0)
                    }
                    _ => survey.step_of(inst),
                };
                let longest =
                    inst.args().iter().map(|&arg| survey.of(arg)).max_by_key(|facts| facts.levels).unwrap_or(OUTSIDE);
                let (last_load, levels) = if inst.op == Op::GuestLd {
                    (Some(value), longest.levels + 1)
                } else {
                    (longest.last_load, longest.levels)
                };
                survey.facts.insert(value, Facts { step, last_load, levels, always_runs });
                place = if inst.op == Op::InsnStart { function.address(inst.imm) } else { place };
                survey.ops.push((value, place));
            }
        }
        let has_chain = survey.ends_of_chains().next().is_some();
        has_chain.then_some(survey)
    }

    fn of(&self, value: Value) -> Facts {
        self.facts.get(&value).copied().unwrap_or(OUTSIDE)
    }

    fn pointer(&self, access: Value) -> Facts {
        self.of(Address::pointer(&self.function[access]))
    }

    fn is_fixed(&self, access: &Inst) -> bool {
        self.of(Address::pointer(access)).step == Some(0)
    }

    fn step_of(&self, inst: &Inst) -> Option<i64> {
        let step = |index: usize| self.of(inst.arg(index)).step;
        let constant = |index: usize| self.function.constant(inst.arg(index)).map(|bits| bits as i64);
        match (inst.op, inst.form) {
            (op, _) if op.is_pure() && (0..inst.args().len()).all(|index| step(index) == Some(0)) => Some(0),
            (Op::Mov, Form::I64) => step(0),
            (Op::Add, Form::I64) => Some(step(0)?.wrapping_add(step(1)?)),
            (Op::Sub, Form::I64) => Some(step(0)?.wrapping_sub(step(1)?)),
            (Op::Shl, Form::I64) => Some(step(0)?.wrapping_shl(constant(1)? as u32)),
            (Op::Mul, Form::I64) => Some(step(0)?.wrapping_mul(constant(1)?)),
            _ => None,
        }
    }

    /// The stores that surely overlap `load`.
    fn rivals(&self, load: &Inst) -> impl Iterator<Item = Value> {
        let address = Address::of(self.function, load);
        self.stores.iter().copied().filter(move |&store| {
            let (other, size) =
                (Address::of(self.function, &self.function[store]), self.function[store].mem_op().bytes());
            let overlapping = 1 - i64::from(size)..load.mem_op().bytes().into();
            other.base == address.base && overlapping.contains(&other.offset.wrapping_sub(address.offset))
        })
    }

    /// The store whose value the load at `index` reads in the next trip.
    fn source_of(&self, index: usize) -> Option<Value> {
        let load = &self.function[self.ops[index].0];
        let mut rivals = self.rivals(load);
        let (Some(value), None) = (rivals.next(), rivals.next()) else { return None };
        let store = &self.function[value];
        let extent = |inst: &Inst| (Address::of(self.function, inst), inst.form, inst.mem_op().bytes());
        let is_whole = load.form != Form::Vec || load.mem_op() == MemOp::U128;
        let follows = self.ops[index..].iter().any(|op| op.0 == value);
        (extent(load) == extent(store) && is_whole && self.is_fixed(load) && follows && self.of(value).always_runs)
            .then_some(value)
    }

    fn accesses(&self) -> impl Iterator<Item = (Value, u64)> {
        self.ops.iter().copied().filter(|op| matches!(self.function[op.0].op, Op::GuestLd | Op::GuestSt))
    }

    fn leads_to_address(&self, load: Value) -> bool {
        self.accesses().any(|access| self.pointer(access.0).last_load == Some(load))
    }

    /// The accesses whose addresses come from loads of the loop, and which lead to no other address.
    fn ends_of_chains(&self) -> impl Iterator<Item = (Value, u64)> {
        self.accesses().filter(move |&(access, _)| self.pointer(access).levels > 0 && !self.leads_to_address(access))
    }

    /// The loads that lead to the address of `access`, the last first.
    fn chain(&self, access: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(self.pointer(access).last_load, |&load| self.pointer(load).last_load)
    }

    /// How many of the loads that lead to the address of `access` give the same value in each trip.
    fn escape_level(&self, access: Value) -> usize {
        self.chain(access).filter(|&load| self.of(load).step == Some(0)).count()
    }

    /// The loads of row pointers whose addresses move evenly, if the rows of the earlier ones do.
    fn walks(&self) -> Vec<Walk> {
        let mut walks: Vec<Walk> = Vec::new();
        let mut motions = FxHashMap::<Value, (i64, Option<usize>)>::default();
        for &(value, _) in self.ops.iter().filter(|op| self.of(op.0).always_runs) {
            let inst = &self.function[value];
            let motion = |index: usize| {
                let arg = inst.arg(index);
                self.of(arg).step.map(|step| (step, None)).or_else(|| motions.get(&arg).copied())
            };
            let is_row = || inst.mem_op() == MemOp::U64 && self.leads_to_address(value) && walks.len() < MAX_WALKS;
            let found = match (inst.op, inst.form) {
                (Op::Mov, Form::I64) => motion(0),
                (Op::Add, Form::I64) if let (Some(a), Some(b)) = (motion(0), motion(1)) => {
                    a.1.and(b.1).is_none().then_some((a.0.wrapping_add(b.0), a.1.or(b.1)))
                }
                (Op::GuestLd, Form::I64) if is_row() => {
                    motion(0).filter(|&motion| motion != (0, None)).map(|(step, parent)| {
                        walks.push(Walk { load: value, step, parent });
                        (0, Some(walks.len() - 1))
                    })
                }
                _ => None,
            };
            motions.extend(found.map(|motion| (value, motion)));
        }
        walks
    }

    /// The plan, or the reason for which there is none. Without a `nest`, every row that changes is loaded.
    pub fn plan(&self, assumed: Assumptions, nest: Option<Vec<Block>>) -> Result<Plan, String> {
        if assumed.memory != Memory::Private {
            return Err("memory is shared, so a table may change at any time".into());
        }
        if let Some((_, place)) = self.ops.iter().find(|op| is_opaque(self.function[op.0].op)) {
            return Err(format!("the call, fence or atomic op at {place:#x} may change a table"));
        }
        let mut steps = Vec::new();
        for (store, place) in self.accesses().filter(|access| self.function[access.0].op == Op::GuestSt) {
            match self.pointer(store) {
                Facts { step: Some(step), always_runs: true, .. } if step.unsigned_abs() <= MAX_STEP => {
                    steps.push((store, step))
                }
                _ => return Err(format!("the store at {place:#x} may go anywhere")),
            }
        }
        let (walks, nest) = nest.map(|nest| (self.walks(), nest)).unwrap_or_default();
        if walks.is_empty() && self.ends_of_chains().all(|(access, _)| self.escape_level(access) == 0) {
            return Err("each trip takes other rows".into());
        }
        let (mut carried, mut checks) = (Vec::new(), Vec::new());
        for (index, &(load, _)) in self.ops.iter().enumerate() {
            if self.function[load].op != Op::GuestLd || !self.of(load).always_runs {
                continue;
            }
            let source = self.source_of(index);
            carried.extend(source.map(|store| (load, store)));
            // Where the bases are the same, the offsets have settled it.
            let base = |access: Value| Address::of(self.function, &self.function[access]).base;
            if source.is_some() || self.of(load).step == Some(0) {
                let others = steps.iter().filter(|&&(store, _)| base(store) != base(load));
                checks.extend(others.map(|&(store, step)| Check { store, step, load }));
            }
        }
        if checks.len() > MAX_CHECKS {
            return Err(format!("it would take {} checks", checks.len()));
        }
        let hoisted: FxHashSet<_> = self.ops.iter().map(|op| op.0).filter(|&value| self.can_hoist(value)).collect();
        let can_sink = |value: &Value| {
            assumed.faults == Faults::Fatal && !hoisted.contains(value) && self.is_lone_env_store(*value, Effects::PURE)
        };
        let sunk = self.before_exits.iter().copied().filter(can_sink).collect();
        Ok(Plan {
            stores: steps,
            walks,
            nest,
            blocks: self.blocks.clone(),
            latch: self.latch,
            hoisted,
            sunk,
            carried,
            checks,
            reloaded: self.reloaded.clone(),
        })
    }

    fn can_hoist(&self, value: Value) -> bool {
        let (inst, facts) = (&self.function[value], self.of(value));
        // A load from `env` stays, since `mem-copy` found no register for it.
        let is_same_each_trip = match inst.env_access() {
            Some(_) => self.is_lone_env_store(value, Effects::STORES_ENV) && self.of(inst.arg(0)).step == Some(0),
            None => facts.step == Some(0),
        };
        facts.always_runs && is_same_each_trip
    }

    /// Whether `value` stores to bytes of `env` that no other op of the loop with these effects touches.
    fn is_lone_env_store(&self, value: Value, effects: Effects) -> bool {
        let store = &self.function[value];
        let Some(bytes) = store.env_access().map(|access| Location::in_env(access).bytes()) else { return false };
        let others = self.ops.iter().filter(|op| op.0 != value).map(|op| &self.function[op.0]);
        let mut touched = others.filter(|other| other.op.has(effects)).filter_map(Inst::env_access);
        store.op.has(Effects::STORES_ENV) && touched.all(|other| !Location::in_env(other).overlaps(&bytes))
    }

    /// The lines of `-d flatten`.
    pub fn explain(&self, plan: &Result<Plan, String>) -> String {
        let start = self.ops.iter().find(|op| self.function[op.0].op == Op::InsnStart).unwrap_or(&self.ops[0]).1;
        let mut text = match plan {
            Ok(plan) => format!("Loop at {start:#x}: flattened, under {} check(s)\n", plan.checks.len()),
            Err(reason) => format!("Loop at {start:#x}: left alone, since {reason}\n"),
        };
        for (access, place) in self.ends_of_chains() {
            let (levels, safe) =
                (self.pointer(access).levels + 1, plan.as_ref().map_or(0, |_| self.escape_level(access)));
            let fate = match plan {
                Ok(plan) if plan.carried.iter().any(|pair| pair.0 == access) => ", element carried in a register",
                Ok(plan) if plan.hoisted.contains(&access) => ", element loaded once",
                _ => "",
            };
            let is_computed = |load: &Value| plan.iter().flat_map(|plan| &plan.walks).any(|walk| walk.load == *load);
            let rows = match self.chain(access).filter(is_computed).count() {
                0 => String::new(),
                count => format!(", {count} level(s) by arithmetic if evenly spaced"),
            };
            let kind = if self.function[access].op == Op::GuestLd { "load" } else { "store" };
            text += &format!("  {kind} at {place:#x}: {levels} dimensions, escape level {safe}{rows}{fate}\n");
        }
        text
    }
}
