//! Moves work that only rare paths need out of the usual one.
//!
//! A pure op gives the same result wherever its operands are visible, so one that only rarer blocks
//! use is made again in each of them. An extension of a word goes that way too if the usual path
//! needs only its low half, which the word itself has.

use super::mem_copy::is_free;
use crate::shape::Shape;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Form, Function, Inst, Op, Value};
use smallvec::SmallVec;

/// An op other than an extension is made again in this many blocks at most.
const MAX_COPIES: usize = 8;

/// What an op needs of the high half of an operand.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Never,
    IfResultIsWide,
    Always,
}

/// An operand of an instruction, or an argument of an edge.
#[derive(Clone, Copy)]
enum Site {
    Operand(Value, usize),
    Argument(usize, usize),
}

#[derive(Clone, Copy)]
struct Use {
    block: Block,
    site: Site,
}

impl Use {
    fn slot(self, function: &mut Function) -> &mut Value {
        match self.site {
            Site::Operand(user, index) => &mut function[user].args_mut()[index],
            Site::Argument(edge, index) => &mut function[self.block].edges[edge].args[index],
        }
    }
}

/// The uses of the ops that could move.
type Uses = FxHashMap<Value, SmallVec<[Use; 2]>>;

pub fn run(function: &mut Function) {
    let shape = with_blocks_on_rare_edges(function);
    let wide = needs_high_half(function, &shape);
    let mut uses = find_uses(function);
    // Users come first, so that what only a sunk op used can follow it.
    for &block in shape.cfg.order().iter().rev() {
        for position in (0..function[block].insts.len()).rev() {
            let value = function[block].insts[position];
            let inst = function[value];
            let Some(users) = inst.op.is_pure().then(|| uses.remove(&value)).flatten() else { continue };
            let is_rare = |used: &Use| is_rarer(&shape, used.block, block);
            let is_narrow = is_extension(&inst) && !wide.contains(value);
            if !is_narrow && (users.len() > MAX_COPIES || !users.iter().all(is_rare)) {
                continue;
            }
            let (rare, usual): (Vec<Use>, Vec<Use>) = users.into_iter().partition(is_rare);
            let mut new_uses = Vec::new();
            let mut copies = FxHashMap::default();
            for used in rare {
                *used.slot(function) = *copies.entry(used.block).or_insert_with(|| {
                    let copy = function.new_inst(inst);
                    function[used.block].insts.insert(0, copy);
                    new_uses
                        .extend((0..inst.args().len()).map(|index| Use { site: Site::Operand(copy, index), ..used }));
                    copy
                });
            }
            if inst.op == Op::Ext && !usual.is_empty() {
                // On the host this is free after an op on words.
                function[value].op = Op::Extu;
            } else {
                usual.iter().for_each(|used| *used.slot(function) = inst.arg(0));
                new_uses.extend(usual);
                function[block].insts.remove(position);
                for arg in inst.args() {
                    let is_other = |used: &mut Use| !matches!(used.site, Site::Operand(user, _) if user == value);
                    uses.get_mut(arg).into_iter().for_each(|users| users.retain(is_other));
                }
            }
            for used in new_uses {
                uses.get_mut(used.slot(function)).into_iter().for_each(|users| users.push(used));
            }
        }
    }
}

/// With more than one operand in a register, those would hold more registers than the result did.
fn can_move(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.op.is_pure() && inst.args().iter().filter(|&&arg| !is_free(function, arg)).count() <= 1
}

fn is_rarer(shape: &Shape, block: Block, than: Block) -> bool {
    shape.is_rare_edge(than, block) && !shape.loops.is_exit(block, than)
}

/// Gives each rare edge with arguments a block, where they can be made.
fn with_blocks_on_rare_edges(function: &mut Function) -> Shape {
    let shape = Shape::new(function);
    for &block in shape.cfg.order() {
        for index in 0..function[block].edges.len() {
            let edge = &function[block].edges[index];
            if function[block].edges.len() > 1 && !edge.args.is_empty() && shape.is_rare_edge(block, edge.target) {
                shape.split_edge(function, block, index, []);
            }
        }
    }
    if function.layout.len() == shape.cfg.order().len() { shape } else { Shape::new(function) }
}

fn is_extension(inst: &Inst) -> bool {
    inst.op == Op::Ext || matches!(inst.op, Op::Extract | Op::Sextract) && inst.field() == (0, 32)
}

fn find_uses(function: &Function) -> Uses {
    let mut uses = Uses::default();
    for &block in &function.layout {
        let mut note = |value: Value, site| {
            if can_move(function, value) {
                uses.entry(value).or_default().push(Use { block, site });
            }
        };
        for &user in &function[block].insts {
            function[user].args().iter().zip(0..).for_each(|(&arg, index)| note(arg, Site::Operand(user, index)));
        }
        for (edge, number) in function[block].edges.iter().zip(0..) {
            edge.args.iter().zip(0..).for_each(|(&arg, index)| note(arg, Site::Argument(number, index)));
        }
    }
    uses
}

fn need(function: &Function, user: Value, index: usize) -> Need {
    let inst = &function[user];
    let constant = || function.constant(inst.arg(1));
    match (inst.op, index) {
        (Op::Extrl, _) => Need::Never,
        (Op::Dup, _) if inst.form.lane_bits() < 64 => Need::Never,
        _ if inst.form != Form::I64 => Need::Always,
        (Op::Extract | Op::Sextract, _) if inst.field().0 + inst.field().1 <= 32 => Need::Never,
        (Op::GuestSt, 0) if inst.mem_op().bytes() <= 4 => Need::Never,
        (Op::Shl | Op::Shr | Op::Sar | Op::Rotl | Op::Rotr, 1) => Need::Never,
        (Op::Shl, _) if constant().is_some_and(|count| count % 64 >= 32) => Need::Never,
        (Op::And, 0) if constant().is_some_and(|mask| mask >> 32 == 0) => Need::Never,
        (Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not | Op::Andc | Op::Shl, _)
        | (Op::Movcond, 2 | 3) => Need::IfResultIsWide,
        _ => Need::Always,
    }
}

/// The values whose high half is needed. An extension's rare uses do not count, since they can have copies of it.
fn needs_high_half(function: &Function, shape: &Shape) -> EntitySet<Value> {
    // Each value's block, and its index if it is a parameter.
    let mut homes = SecondaryMap::with_default((function.entry(), 0));
    homes.resize(function.value_count());
    // Each value that is wanted whole, and where.
    let mut pending = Vec::new();
    let operands = |user: Value, wanted: Need| {
        let args = function[user].args().iter().enumerate();
        args.filter(move |&(index, &arg)| arg != Value::ENV && need(function, user, index) == wanted)
            .map(|(_, &arg)| arg)
    };
    for &block in &function.layout {
        function[block].params.iter().zip(0u32..).for_each(|(&param, index)| homes[param] = (block, index));
        for &value in &function[block].insts {
            homes[value].0 = block;
            pending.extend(operands(value, Need::Always).map(|arg| (arg, block)));
        }
    }
    let mut wide = EntitySet::with_capacity(function.value_count());
    while let Some((value, user)) = pending.pop() {
        let (block, index) = homes[value];
        if is_extension(&function[value]) && is_rarer(shape, user, block) || !wide.insert(value) {
            continue;
        }
        pending.extend(operands(value, Need::IfResultIsWide).map(|arg| (arg, block)));
        if function[value].op == Op::Param {
            let sources = shape.cfg.predecessors(block).iter();
            pending.extend(sources.map(|&(source, edge)| (function[source].edges[edge].args[index as usize], source)));
        }
    }
    wide
}
