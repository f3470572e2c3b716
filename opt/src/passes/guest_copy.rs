//! Turns a load from guest memory into a move of a value that is known to be there.
//!
//! Stores all stay, in order. A load goes only if the same bytes were accessed before it on every
//! path, so it could not have faulted. What is known is forgotten at:
//! - a store that is not apart from it. Two accesses are apart only if they have the same base and
//!   differ within a page, since a page may be mapped twice;
//! - a fence, an atomic op, a call or a system call;
//! - the head of a loop, which may be waiting for another thread, and where signals are taken;
//! - in shared memory, a load that is not apart: it may see a newer value, and no later load may
//!   then see an older one.
//!
//! This runs before the peepholes, which may erase the dependency of an address on a load.

use super::mem_copy::Recipe;
use crate::address::Address;
use crate::pipeline::{Context, Memory};
use crate::{Location, LocationMap};
use cranelift_entity::SecondaryMap;
use rvrun_ir::{Block, Cfg, Effects, EnvAccess, Form, Function, Inst, Op, Type, Value};

const PAGE: i32 = 4096;

/// A value is kept for this many guest instructions. After that, to load it again is cheaper than the register.
const LIFETIME: u32 = 24;

/// Added to offsets, which `Recipe` takes as unsigned.
const BIAS: i64 = 1 << 30;

#[derive(Clone, Default)]
struct Known {
    locations: LocationMap,
    /// Counts guest instructions.
    clock: u32,
}

struct GuestCopy<'a> {
    function: &'a mut Function,
    is_shared: bool,
    /// When each value was last in a guest register.
    last_seen: SecondaryMap<Value, u32>,
}

pub fn run(function: &mut Function, context: &mut Context) {
    if context.assumed.memory == Memory::Device {
        return;
    }
    let cfg = Cfg::new(function);
    let is_shared = context.assumed.memory != Memory::Private;
    let mut pass = GuestCopy { function, is_shared, last_seen: SecondaryMap::new() };
    // A back edge comes from a block that has not been walked, and so brings nothing.
    let mut at_exit = SecondaryMap::<Block, Known>::new();
    for &block in cfg.order() {
        let mut sources = cfg.predecessors(block).iter().map(|edge| &at_exit[edge.0]);
        let mut known = sources.next().cloned().unwrap_or_default();
        for other in sources {
            known.locations.retain(|location, value| other.locations.values(location).any(|held| held == value));
            known.clock = known.clock.max(other.clock);
        }
        pass.walk(block, &mut known);
        at_exit[block] = known;
    }
}

fn are_apart(a: Location, b: Location) -> bool {
    let gap = a.offset.wrapping_sub(b.offset).rem_euclid(PAGE);
    a.base == b.base && (i32::from(b.size)..=PAGE - i32::from(a.size)).contains(&gap)
}

impl GuestCopy<'_> {
    fn walk(&mut self, block: Block, known: &mut Known) {
        let mut index = 0;
        while let Some(&value) = self.function[block].insts.get(index) {
            match self.function[value].op {
                Op::InsnStart => known.clock += 1,
                Op::GuestLd | Op::GuestSt => {
                    let added = self.access(value, known);
                    if !added.is_empty() {
                        self.function[block].insts.splice(index..index, added.iter().copied());
                        index += added.len();
                    }
                }
                op if op.has(Effects::ORDERED) && !op.has(Effects::FLOAT) && !op.has(Effects::ENDS) => {
                    known.locations.clear()
                }
                _ => {}
            }
            index += 1;
        }
    }

    /// Returns the ops that must come before `value`, if it has been replaced.
    fn access(&mut self, value: Value, Known { locations, clock }: &mut Known) -> Vec<Value> {
        let (inst, mut added) = (self.function[value], Vec::new());
        let Some(location) = self.location(&inst) else {
            locations.clear();
            return added;
        };
        let is_store = inst.op == Op::GuestSt;
        locations.retain(|_, held| clock.saturating_sub(self.last_seen[held]) <= LIFETIME);
        let held = if is_store {
            Address::source(self.function, inst.arg(0))
        } else if let Some(replacement) = self.replacement(&inst, location, locations, &mut added) {
            self.function[value] = replacement;
            self.last_seen[Address::source(self.function, value)] = *clock;
            return added;
        } else {
            value
        };
        if is_store || self.is_shared {
            locations.retain(|other, _| are_apart(location, other));
        }
        locations.add(location, held);
        self.last_seen[held] = *clock;
        added
    }

    fn location(&self, inst: &Inst) -> Option<Location> {
        let Address { base, offset } = Address::of(self.function, inst);
        let (size, ty) = (inst.mem_op().bytes() as u8, inst.form.ty());
        (offset.unsigned_abs() < BIAS as u64 / 2).then(|| Location { base, offset: (offset + BIAS) as i32, size, ty })
    }

    fn replacement(
        &mut self,
        load: &Inst,
        location: Location,
        known: &LocationMap,
        added: &mut Vec<Value>,
    ) -> Option<Inst> {
        let bits = 8 * u32::from(location.size);
        if location.ty == Type::Vec && bits < 128 {
            let whole = known.values(location).next()?;
            let mask = self.function.new_constant(Type::Vec, (1 << bits) - 1);
            return Some(Inst::new(Op::And, Form::Vec, &[whole, mask]));
        }
        let access = EnvAccess { size: load.mem_op(), ..location.access() };
        Some(Recipe::find(known, location)?.build(self.function, access, added))
    }
}
