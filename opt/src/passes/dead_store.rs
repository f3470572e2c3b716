//! Removes stores to `env` that nothing can observe.
//!
//! Walking backwards, a location is dead from a store to it until a load that overlaps it, a helper
//! that may read it, a call or exit, or, if faults are precise, an access to guest memory. At a
//! branch it is dead only if it is dead both ways. A store whose bytes are all dead goes.

use super::host_regs::holds;
use super::write_back::{is_write_back, observes_all};
use crate::shape::widen;
use crate::{Faults, Location, LocationMap};
use cranelift_entity::{EntitySet, SecondaryMap};
use rvrun_ir::{Block, Cfg, Effects, EnvAccess, Function, Op, Type, Value};

type Dead = LocationMap<()>;

pub fn run(function: &mut Function, faults: Faults) {
    remove_idle_write_backs(function);
    holds::remove_idle(function);
    let cfg = Cfg::new(function);
    // None means that everything is dead. That is assumed of a back edge at first, and then corrected.
    let mut at_entry = SecondaryMap::<Block, Option<Dead>>::new();
    let mut removable = EntitySet::new();
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        removable.clear();
        for &block in cfg.order().iter().rev() {
            let mut successors = function[block].edges.iter().filter_map(|edge| at_entry[edge.target].as_ref());
            let mut dead = match successors.next() {
                Some(first) => first.clone(),
                None if function[block].edges.is_empty() => Dead::default(),
                None => every_stored_location(function),
            };
            successors.for_each(|other| intersect(&mut dead, other));
            walk(function, block, faults, &mut dead, &mut removable);
            let is_head = cfg.predecessors(block).iter().any(|edge| cfg.is_back_edge(edge.0, block));
            is_settled &= !is_head || at_entry[block].as_ref() == Some(&dead);
            at_entry[block] = Some(dead);
        }
    }
    function.retain_insts(|value, _| !removable.contains(value));
}

/// Keeps what is dead in both, even if as other locations.
fn intersect(dead: &mut Dead, other: &Dead) {
    if other.is_empty() {
        return dead.clear();
    }
    if dead.is_empty() || dead == other {
        return;
    }
    let theirs: Vec<_> =
        other.iter().filter(|&(location, ())| !has(dead, location) && is_covered(dead, location)).collect();
    dead.retain(|location, ()| has(other, location) || is_covered(other, location));
    theirs.into_iter().for_each(|(location, ())| dead.add(location, ()));
}

fn has(dead: &Dead, location: Location) -> bool {
    dead.values(location).next().is_some()
}

fn every_stored_location(function: &Function) -> Dead {
    let mut all = Dead::default();
    let stores = function.placed().map(|value| &function[value]).filter(|inst| inst.op.has(Effects::STORES_ENV));
    stores.filter_map(|store| store.env_access()).for_each(|access| all.add(Location::in_env(access), ()));
    all
}

fn walk(function: &Function, block: Block, faults: Faults, dead: &mut Dead, removable: &mut EntitySet<Value>) {
    for &value in function[block].insts.iter().rev() {
        let inst = &function[value];
        match (inst.op, inst.env_access().map(Location::in_env)) {
            (op, Some(location)) if op.has(Effects::LOADS_ENV) => dead.kill(location.base, location.bytes()),
            (_, Some(location)) => {
                if is_covered(dead, location) {
                    removable.insert(value);
                }
                dead.add(location, ());
            }
            (Op::Pass, _) => dead.add(Location::in_env(EnvAccess::whole(Type::I64, inst.imm as u32)), ()),
            (Op::Take, _) => dead.kill(Value::ENV, inst.imm..inst.imm + 8),
            (Op::Call, _) => {
                function.calls[inst.imm as usize].reads.iter().for_each(|range| dead.kill(Value::ENV, widen(range)))
            }
            (op, _) if observes_all(op, faults) => dead.clear(),
            _ => {}
        }
    }
}

/// Whether every byte of `location` lies in some dead one.
fn is_covered(dead: &Dead, location: Location) -> bool {
    let pieces = dead.overlapping(location.base, location.bytes()).map(|(piece, ())| piece.bytes());
    let reached =
        pieces.fold(
            location.bytes().start,
            |reached, piece| if piece.start <= reached { reached.max(piece.end) } else { reached },
        );
    reached >= location.bytes().end
}

/// Removes the write-backs whose loads are still there.
fn remove_idle_write_backs(function: &mut Function) {
    let mut previous = None;
    function.retain_insts(|value, inst| {
        !previous.replace((value, *inst)).is_some_and(|(loaded, load)| is_write_back(loaded, &load, inst))
    });
}
