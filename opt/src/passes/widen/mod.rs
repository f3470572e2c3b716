//! Makes one 256-bit op of two like ones on neighbouring chunks of vector registers, in inner loops.
//!
//! A wide op means its two halves, so `pairs` need only keep the order of what overlaps. The rest is for speed.
//! The host stalls on a wide load of what two stores have just written, and `mem-copy` carries a location
//! only as it is loaded. So each load gets the width of the store before it, and is then split or joined.

mod pairs;

use crate::pipeline::{Context, Memory};
use crate::shape::Shape;
use rustc_hash::FxHashMap;
use rvrun_host::HostFeatures;
use rvrun_ir::{Block, Effects, EnvAccess, Form, Function, Inst, Op, Type, Value};

/// A loop must get shorter by so many ops.
const MIN_GAIN: i32 = 2;

/// The bytes of a wide value, and the alignment in `env` of a *slot*, which holds one.
const SLOT: u32 = Type::Wide.bytes();

pub fn run(function: &mut Function, context: &mut Context) {
    let has_vectors = || function.placed().any(|value| function[value].form == Form::Vec);
    let is_allowed =
        context.pipeline.host.detected().contains(HostFeatures::AVX2) && context.assumed.memory != Memory::Device;
    if !is_allowed || !has_vectors() {
        return;
    }
    let shape = Shape::new(function);
    for cycle in shape.inner_loops() {
        let blocks = shape.usual_blocks(cycle);
        let before: Vec<Vec<(Value, Inst)>> = blocks
            .iter()
            .map(|&block| function[block].insts.iter().map(|&value| (value, function[value])).collect())
            .collect();
        let paired: i32 = blocks.iter().map(|&block| pairs::pair_up(function, block)).sum();
        let mut slots = Slots::at_end(function, &blocks);
        let entering = slots.entering();
        if paired - blocks.iter().map(|&block| slots.match_loads(function, block)).sum::<i32>() < MIN_GAIN {
            for (&block, insts) in blocks.iter().zip(before) {
                function[block].insts = insts.iter().map(|pair| pair.0).collect();
                insts.into_iter().for_each(|(value, inst)| function[value] = inst);
            }
            continue;
        }
        for &(source, edge) in shape.cfg.predecessors(cycle.head).iter().filter(|edge| !cycle.contains(edge.0)) {
            let mut insts = Vec::new();
            for &slot in &entering {
                let joined = join_loads(function, slot, &mut insts);
                let joined = function.new_inst(joined);
                insts.extend([joined, function.new_inst(Inst::env_store(EnvAccess::whole(Type::Wide, slot), joined))]);
            }
            shape.split_edge(function, source, edge, insts);
        }
    }
}

#[derive(Clone, Copy)]
struct Slot {
    /// It was last stored whole, or is never stored and is loaded whole.
    is_wide: bool,
    is_stored: bool,
    is_loaded_first: bool,
}

/// By their offsets.
struct Slots(FxHashMap<u32, Slot>);

/// For an access to a whole chunk or slot: the slot, and whether it is to all of it.
fn slot_of(inst: &Inst) -> Option<(u32, bool)> {
    let access = inst.env_access().filter(|access| access.ty.is_vector() && access.offset % access.ty.bytes() == 0)?;
    Some((access.offset / SLOT * SLOT, access.ty == Type::Wide))
}

/// Adds the loads of a slot's halves to `before`.
fn join_loads(function: &mut Function, slot: u32, before: &mut Vec<Value>) -> Inst {
    let halves =
        [slot, slot + SLOT / 2].map(|offset| function.new_inst(Inst::env_load(EnvAccess::whole(Type::Vec, offset))));
    before.extend(halves);
    Inst::new(Op::Join, Form::Wide, &halves)
}

impl Slots {
    fn at_end(function: &Function, blocks: &[Block]) -> Slots {
        let mut slots = FxHashMap::default();
        for inst in blocks.iter().flat_map(|&block| &function[block].insts).map(|&value| &function[value]) {
            let (Some((offset, is_wide)), is_store) = (slot_of(inst), inst.op.has(Effects::STORES_ENV)) else {
                continue;
            };
            let slot = slots.entry(offset).or_insert(Slot { is_wide, is_stored: false, is_loaded_first: !is_store });
            slot.is_stored |= is_store;
            slot.is_wide = if is_store { is_wide } else { slot.is_wide || is_wide && !slot.is_stored };
        }
        Slots(slots)
    }

    /// Those that the first trip loads whole.
    fn entering(&self) -> Vec<u32> {
        let mut offsets: Vec<u32> =
            self.0.iter().filter(|pair| pair.1.is_wide && pair.1.is_loaded_first).map(|pair| *pair.0).collect();
        offsets.sort_unstable();
        offsets
    }

    /// Returns how many ops that adds on the host.
    fn match_loads(&mut self, function: &mut Function, block: Block) -> i32 {
        let (mut insts, mut added) = (Vec::new(), 0);
        for value in std::mem::take(&mut function[block].insts) {
            let inst = function[value];
            match slot_of(&inst).and_then(|(offset, is_wide)| Some((offset, is_wide, self.0.get_mut(&offset)?))) {
                Some((_, is_wide, slot)) if inst.op.has(Effects::STORES_ENV) => slot.is_wide = is_wide,
                Some((offset, true, Slot { is_wide: false, .. })) => {
                    function[value] = join_loads(function, offset, &mut insts);
                    added += 1;
                }
                Some((offset, false, Slot { is_wide: true, .. })) => {
                    let (whole, is_high) =
                        (Inst::env_load(EnvAccess::whole(Type::Wide, offset)), inst.imm != offset.into());
                    let whole = function.new_inst(whole);
                    insts.push(whole);
                    function[value] = Inst::half_of(whole, is_high);
                    added += i32::from(is_high);
                }
                _ => {}
            }
            insts.push(value);
        }
        function[block].insts = insts;
        added
    }
}
