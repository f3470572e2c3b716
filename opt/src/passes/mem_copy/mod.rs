//! Turns a load from `env` into a move of a value that is known to be there.
//!
//! Walking forwards, a location holds a value from a store or a load of it until a store that
//! overlaps it, a helper that may write it, or a call of guest code. No guest pointer reaches `env`,
//! so nothing else can change it. `joins` carries the relation from block to block.
//!
//! This is all the register allocation that the frontend gets, so it keeps no more values than the
//! host has registers for. When there are too many, the one whose next use is farthest goes: to
//! load it from `env` again is cheaper than to spill it as well.

mod joins;
mod recipe;

use crate::next_use::{Distance, NEVER, NextUses, forgets_all};
use crate::shape::{Shape, widen};
use crate::{Location, LocationMap};
use cranelift_entity::SecondaryMap;
pub use recipe::Recipe;
use rvrun_ir::{Block, Effects, Function, Op, Type, Value, words};

/// How many integers, and how many other values, are kept at once. Ops need some registers too.
pub const BUDGETS: [usize; 2] = [12, 11];

fn is_carried(location: Location) -> bool {
    location.ty == Type::I64 && location.size == 8 && words::CARRIED.contains(&(location.offset as u32))
}

pub fn register_class(ty: Type) -> usize {
    usize::from(!ty.is_int())
}

/// Constants and addresses take no register.
pub fn is_free(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Const | Op::Addr)
}

struct MemCopy<'a> {
    function: &'a mut Function,
    shape: &'a Shape,
    uses: &'a NextUses,
    /// What is known at the end of each block that has been walked.
    at_exit: SecondaryMap<Block, LocationMap>,
    /// The locations that each loop's head takes as parameters.
    looped: SecondaryMap<Block, Vec<Location>>,
    /// The next use of each location, from the start of the current block.
    distances: Vec<Distance>,
    /// For each loop's head, the vectors and numbers that a trip makes from the last one's. They are forgotten
    /// last, since the host takes several times as long to reload one as to compute it.
    recurring: SecondaryMap<Block, Vec<Location>>,
    /// The head of the current block's loop, or the entry.
    head: Block,
}

pub fn run(function: &mut Function) {
    let shape = Shape::new(function);
    let uses = NextUses::new(function, &shape);
    let (at_exit, looped, distances, recurring) = Default::default();
    let head = function.entry();
    let mut pass = MemCopy { function, shape: &shape, uses: &uses, at_exit, looped, distances, recurring, head };
    for &block in shape.cfg.order() {
        uses.at_entry(block).clone_into(&mut pass.distances);
        let mut known = pass.enter(block);
        pass.head = shape.loops.innermost(block).map_or(head, |cycle| cycle.head);
        pass.walk(block, &mut known);
        pass.at_exit[block] = known;
        pass.close_loops(block);
    }
}

impl MemCopy<'_> {
    fn walk(&mut self, block: Block, known: &mut LocationMap) {
        let insts = std::mem::take(&mut self.function[block].insts);
        let mut rewritten = Vec::with_capacity(insts.len());
        for value in insts {
            let inst = self.function[value];
            if let Some(access) = inst.env_access() {
                let location = Location::in_env(access);
                self.distances[self.uses.number(location)] = self.uses.after_access(value);
                if inst.op.has(Effects::LOADS_ENV) {
                    if let Some(recipe) = Recipe::find(known, location) {
                        self.function[value] = recipe.build(self.function, access, &mut rewritten);
                    }
                    self.remember(known, location, value);
                } else if self.changes_nothing(known, location, inst.arg(0)) {
                    continue;
                } else {
                    known.kill(location.base, location.bytes());
                    self.remember(known, location, inst.arg(0));
                }
            } else if forgets_all(&inst, self.shape.is_cold(block)) {
                known.clear();
            } else if matches!(inst.op, Op::Take | Op::Pass) {
                known.kill(Value::ENV, inst.imm..inst.imm + 8);
            } else if inst.op == Op::Call {
                self.function.calls[inst.imm as usize]
                    .writes
                    .iter()
                    .for_each(|range| known.kill(Value::ENV, widen(range)));
            }
            rewritten.push(value);
        }
        self.function[block].insts = rewritten;
    }

    /// Whether a store puts a constant where it is already. A move of one may be a write-back, which must stay.
    fn changes_nothing(&self, known: &LocationMap, location: Location, stored: Value) -> bool {
        is_free(self.function, stored) && known.values(location).any(|held| self.function.same_value(held, stored))
    }

    /// Records that `location` holds `value`, if that is of use and there is a register for it.
    fn remember(&self, known: &mut LocationMap, location: Location, mut value: Value) {
        while self.function[value].op == Op::Mov {
            value = self.function[value].arg(0);
        }
        if self.distance(location) == NEVER && !is_free(self.function, value) {
            return known.remove(location, value);
        }
        if known.values(location).next().is_none() {
            known.add(location, value);
            self.trim(known, register_class(location.ty));
        }
    }

    fn distance(&self, location: Location) -> Distance {
        self.distances[self.uses.number(location)]
    }

    /// Forgets values of `class`, the farthest first, until they fit its budget.
    fn trim(&self, known: &mut LocationMap, class: usize) {
        let competes =
            |&value: &Value| !is_free(self.function, value) && register_class(self.function.type_of(value)) == class;
        while known.len() > BUDGETS[class] && known.distinct_values().filter(competes).count() > BUDGETS[class] {
            let nearest_use = |&value: &Value| {
                let goes_round = known.locations(value).any(|location| self.recurring[self.head].contains(&location));
                (!goes_round, known.locations(value).map(|location| self.distance(location)).min())
            };
            let Some(farthest) = known.distinct_values().filter(competes).max_by_key(nearest_use) else { break };
            known.forget(farthest);
        }
    }
}
