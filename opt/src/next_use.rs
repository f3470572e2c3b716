//! How far it is to the next load of each location of `env`.
//!
//! This only guides `mem-copy` in choosing what to keep in registers, so an error here costs speed
//! and no more. Distances are counted in ops, along the shortest path.

use crate::passes::write_back::is_write_back;
use crate::shape::{Shape, widen};
use crate::{Location, LocationMap};
use cranelift_entity::{EntityRef, SecondaryMap};
use rvrun_ir::{Block, Effects, Function, Inst, Op, Value};
use std::ops::Range;

pub type Distance = u16;

/// The location is overwritten before it is loaded, or is never loaded.
pub const NEVER: Distance = Distance::MAX;

/// What a rare edge or a write-back adds, so that any use on the usual path is nearer.
pub const FAR: Distance = 8192;

pub struct NextUses {
    /// Numbers the locations that the function accesses.
    numbers: LocationMap<u16>,
    pub locations: Vec<Location>,
    /// A row for each block, with the distance from its start for each location.
    at_entry: Vec<Distance>,
    /// For each access, the distance from the start of its block to the next load of what it accessed.
    after_access: SecondaryMap<Value, Distance>,
}

/// Whether nothing is to be kept in registers across `inst`. Around a call on a cold path they
/// would be spilled, and the register allocator tends to put that on the hot one.
pub fn forgets_all(inst: &Inst, is_cold: bool) -> bool {
    inst.op.has(Effects::CLOBBERS_ALL) || inst.op == Op::Call && is_cold
}

fn farther(distance: Distance, by: usize) -> Distance {
    if distance == NEVER { NEVER } else { (usize::from(distance) + by).min(usize::from(NEVER) - 1) as Distance }
}

impl NextUses {
    pub fn new(function: &Function, shape: &Shape) -> NextUses {
        let accesses = function.placed().filter_map(|value| function[value].env_access());
        let mut locations: Vec<Location> = accesses.map(Location::in_env).collect();
        locations.sort_unstable();
        locations.dedup();
        let mut numbers = LocationMap::default();
        locations.iter().zip(0..).for_each(|(&location, number)| numbers.add(location, number));
        let at_entry = vec![NEVER; function.block_count() * locations.len()];
        let mut uses = NextUses { numbers, locations, at_entry, after_access: SecondaryMap::with_default(NEVER) };
        // A shortest path to a use crosses few back edges, so a few rounds find nearly all.
        let mut row = Vec::new();
        for _ in 0..if shape.loops.all.is_empty() { 1 } else { 3 } {
            for &block in shape.cfg.order().iter().rev() {
                uses.scan(function, shape, block, &mut row);
            }
        }
        uses
    }

    fn row(&self, block: Block) -> Range<usize> {
        block.index() * self.locations.len()..(block.index() + 1) * self.locations.len()
    }

    pub fn at_entry(&self, block: Block) -> &[Distance] {
        &self.at_entry[self.row(block)]
    }

    pub fn after_access(&self, access: Value) -> Distance {
        self.after_access[access]
    }

    /// The index of `location` in a row.
    pub fn number(&self, location: Location) -> usize {
        self.locations.binary_search(&location).expect("the function accesses the location")
    }

    fn scan(&mut self, function: &Function, shape: &Shape, block: Block, row: &mut Vec<Distance>) {
        let data = &function[block];
        row.clear();
        row.resize(self.locations.len(), NEVER);
        for edge in &data.edges {
            let length = data.insts.len() + if shape.is_rare_edge(block, edge.target) { FAR.into() } else { 0 };
            row.iter_mut()
                .zip(self.at_entry(edge.target))
                .for_each(|(ours, &theirs)| *ours = farther(theirs, length).min(*ours));
        }
        for (position, &value) in data.insts.iter().enumerate().rev() {
            let inst = &function[value];
            let set = |pairs: &mut dyn Iterator<Item = (Location, u16)>, distance, row: &mut [Distance]| {
                pairs.for_each(|(_, number)| row[usize::from(number)] = distance);
            };
            if let Some(location) = inst.env_access().map(Location::in_env) {
                self.after_access[value] = row[self.number(location)];
                if inst.op.has(Effects::LOADS_ENV) {
                    let distance =
                        if is_write_back(value, inst, &function[data.insts[position + 1]]) { FAR } else { 0 };
                    set(&mut self.numbers.covering(location), farther(distance, position), row);
                } else {
                    set(&mut self.numbers.overlapping(Value::ENV, location.bytes()), NEVER, row);
                }
            } else if forgets_all(inst, shape.is_cold(block)) {
                row.fill(NEVER);
            } else if inst.op == Op::Call {
                for range in &function.calls[inst.imm as usize].writes {
                    set(&mut self.numbers.overlapping(Value::ENV, widen(range)), NEVER, row);
                }
            }
        }
        let place = self.row(block);
        self.at_entry[place].copy_from_slice(row);
    }
}
