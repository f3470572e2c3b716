//! Carries what is known across the edges into a block.
//!
//! A location keeps its value only if every edge brings that same value. Otherwise it may become a
//! parameter, for which every edge passes the location's content: by a load, where it is not known,
//! since `env` can always be read. Nothing is known yet of a back edge, so at the head of a loop
//! all that the loop could change becomes a parameter, and `copy-prop` removes the needless ones.

use super::recipe::Recipe;
use super::{BUDGETS, MemCopy, is_carried, is_free, register_class};
use crate::next_use::{FAR, NEVER};
use crate::shape::written_in;
use crate::{Location, LocationMap};
use rvrun_ir::{Block, Inst, Loop, Value};
use smallvec::SmallVec;
use std::cell::Cell;

/// A far use does not get the last registers, which the values made on the way will need.
const RESERVED: usize = 3;

type Edges = SmallVec<[(Block, usize); 4]>;

impl MemCopy<'_> {
    /// What is known at the start of `block`.
    pub(super) fn enter(&mut self, block: Block) -> LocationMap {
        let cfg = &self.shape.cfg;
        let forward: Edges =
            cfg.predecessors(block).iter().copied().filter(|edge| !cfg.is_back_edge(edge.0, block)).collect();
        let Some((&(first, _), others)) = forward.split_first() else { return LocationMap::default() };
        let mut known = self.at_exit[first].clone();
        known.retain(|location, value| {
            let brings = |source: Block| {
                self.at_exit[source].values(location).any(|other| self.function.same_value(value, other))
            };
            (is_free(self.function, value) || self.distance(location) != NEVER)
                && others.iter().all(|edge| brings(edge.0))
        });
        let parameters = match self.shape.loops.innermost(block) {
            Some(cycle) if cycle.head == block => self.choose_for_loop(cycle, &mut known),
            _ if others.is_empty() => return known,
            cycle => self.choose_for_join(block, &forward, cycle, &known),
        };
        for location in parameters {
            known.add(location, self.function.add_param(block, location.ty));
            forward.iter().for_each(|&edge| self.pass(edge, location));
        }
        known
    }

    /// Passes the parameters of the loops whose back edges leave `block`.
    pub(super) fn close_loops(&mut self, block: Block) {
        for index in 0..self.function[block].edges.len() {
            let head = self.function[block].edges[index].target;
            if self.shape.cfg.is_back_edge(block, head) {
                self.looped[head].clone().into_iter().for_each(|location| self.pass((block, index), location));
            }
        }
    }

    /// Leaves in `known` only the constants that the loop cannot change.
    fn choose_for_loop(&mut self, cycle: &Loop, known: &mut LocationMap) -> Vec<Location> {
        let written = written_in(self.function, cycle);
        let changes = |location: Location| written.iter().any(|bytes| location.overlaps(bytes));
        known.retain(|location, value| cycle.is_natural && is_free(self.function, value) && !changes(location));
        // What only the exits use is worth a register if that spares a store in each trip. A carried
        // word is worth one if the loop will not need it, or else each trip would load the word again.
        let is_used = |location: Location| self.distance(location) < FAR || changes(location);
        let used = self.uses.locations.iter().filter(|&&location| location.ty.is_int() && is_used(location));
        let spare = Cell::new(BUDGETS[0].saturating_sub(used.count() + 1));
        let chosen = self.nearest(known, |location| {
            is_used(location) || is_carried(location) && spare.replace(spare.get().saturating_sub(1)) > 0
        });
        self.looped[cycle.head].clone_from(&chosen);
        let recurring = chosen
            .iter()
            .copied()
            .filter(|&location| !location.ty.is_int() && changes(location) && self.distance(location) < FAR);
        self.recurring[cycle.head] = recurring.take(BUDGETS[1] - RESERVED).collect();
        chosen
    }

    fn choose_for_join(&self, block: Block, edges: &Edges, cycle: Option<&Loop>, known: &LocationMap) -> Vec<Location> {
        let looped = cycle.map_or(&[][..], |cycle| &self.looped[cycle.head]);
        let usual =
            edges.iter().map(|edge| edge.0).filter(|&source| self.shape.is_cold(block) || !self.shape.is_cold(source));
        self.nearest(known, |location| {
            let mut has = usual.clone().map(|source| Recipe::find(&self.at_exit[source], location).is_some());
            // What goes round the loop or is carried would be loaded anyway, so only the paths that lack it should pay.
            if looped.contains(&location) || is_carried(location) { has.any(|has| has) } else { has.all(|has| has) }
        })
    }

    /// The unknown locations that will be loaded and are `worthwhile`, the nearest first, while registers last.
    fn nearest(&self, known: &LocationMap, worthwhile: impl Fn(Location) -> bool) -> Vec<Location> {
        let mut spare = BUDGETS;
        for value in known.distinct_values().filter(|&value| !is_free(self.function, value)) {
            let spare = &mut spare[register_class(self.function.type_of(value))];
            *spare = spare.saturating_sub(1);
        }
        let wanted = self.uses.locations.iter().zip(&self.distances).filter(|&(_, &distance)| distance != NEVER);
        let mut chosen: Vec<Location> = wanted.map(|(&location, _)| location).collect();
        chosen.retain(|&location| known.values(location).next().is_none() && worthwhile(location));
        chosen.sort_by_key(|&location| self.distance(location));
        chosen.retain(|&location| {
            let spare = &mut spare[register_class(location.ty)];
            let reserved = if self.distance(location) < FAR || is_carried(location) { 0 } else { RESERVED };
            std::mem::replace(spare, spare.saturating_sub(1)) > reserved
        });
        chosen
    }

    /// Adds the content of `location` to the arguments of an edge.
    fn pass(&mut self, (source, index): (Block, usize), location: Location) {
        let known = self.at_exit[source].values(location).next();
        let value = known.unwrap_or_else(|| self.fetch_at_end(source, location));
        self.function[source].edges[index].args.push(value);
    }

    fn fetch_at_end(&mut self, block: Block, location: Location) -> Value {
        let mut added = Vec::new();
        let inst = match Recipe::find(&self.at_exit[block], location) {
            Some(recipe) => recipe.build(self.function, location.access(), &mut added),
            None => Inst::env_load(location.access()),
        };
        let value = self.function.new_inst(inst);
        let insts = &mut self.function[block].insts;
        insts.splice(insts.len() - 1..insts.len() - 1, added.into_iter().chain([value]));
        self.at_exit[block].add(location, value);
        value
    }
}
