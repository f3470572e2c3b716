//! Moves work that only rare paths need out of the usual one.
//!
//! A pure op gives the same result wherever its operands are visible, so one that only rarer blocks
//! use is made again in each of them. An extension of a word goes that way too if the usual path
//! needs only its low half, which the word itself has.

use crate::shape::Shape;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Form, Function, Inst, Op, Value};
use smallvec::SmallVec;

/// An op is made again in this many blocks at most.
const MAX_COPIES: usize = 8;

/// What a use needs of the high half of an `i64`.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Never,
    /// If the high half of this value is needed.
    With(Value),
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
    need: Need,
}

impl Use {
    fn slot(self, function: &mut Function) -> &mut Value {
        match self.site {
            Site::Operand(user, index) => &mut function[user].args_mut()[index],
            Site::Argument(edge, index) => &mut function[self.block].edges[edge].args[index],
        }
    }
}

type Uses = SecondaryMap<Value, SmallVec<[Use; 2]>>;

pub fn run(function: &mut Function) {
    let shape = with_blocks_on_rare_edges(function);
    let mut uses = find_uses(function);
    let wide = needs_high_half(function, &shape, &uses);
    // Users come first, so that what only a sunk op used can follow it.
    for &block in shape.cfg.order().iter().rev() {
        for position in (0..function[block].insts.len()).rev() {
            let value = function[block].insts[position];
            let inst = function[value];
            let is_narrow = is_extension(&inst) && !wide.contains(value);
            // With more, the operands would hold more registers than the result did.
            let operands = inst.args().iter().filter(|&&arg| !matches!(function[arg].op, Op::Const | Op::Addr));
            if !inst.op.is_pure() || operands.count() > 1 {
                continue;
            }
            let is_rare = |used: &Use| is_rarer(&shape, used.block, block);
            if !is_narrow && (uses[value].len() > MAX_COPIES || !uses[value].iter().all(is_rare)) {
                continue;
            }
            let (rare, usual): (Vec<Use>, Vec<Use>) = std::mem::take(&mut uses[value]).into_iter().partition(is_rare);
            inst.args().iter().for_each(|&arg| {
                uses[arg].retain(|used| !matches!(used.site, Site::Operand(user, _) if user == value))
            });
            let mut copies = FxHashMap::default();
            for used in rare {
                *used.slot(function) =
                    *copies.entry(used.block).or_insert_with(|| copy_into(function, inst, used.block, &mut uses));
            }
            if inst.op == Op::Ext && !usual.is_empty() {
                // On the host this is free after an op on words.
                function[value].op = Op::Extu;
                uses[inst.arg(0)].push(Use { block, site: Site::Operand(value, 0), need: Need::Always });
                continue;
            }
            for used in usual {
                *used.slot(function) = inst.arg(0);
                uses[inst.arg(0)].push(used);
            }
            function[block].insts.remove(position);
        }
    }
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

fn copy_into(function: &mut Function, inst: Inst, block: Block, uses: &mut Uses) -> Value {
    let copy = function.new_inst(inst);
    function[block].insts.insert(0, copy);
    for (index, &arg) in inst.args().iter().enumerate() {
        uses[arg].push(Use { block, site: Site::Operand(copy, index), need: Need::Always });
    }
    copy
}

fn is_extension(inst: &Inst) -> bool {
    inst.op == Op::Ext || matches!(inst.op, Op::Extract | Op::Sextract) && inst.field() == (0, 32)
}

fn find_uses(function: &Function) -> Uses {
    let mut uses = Uses::new();
    for &block in &function.layout {
        for &user in &function[block].insts {
            for (index, &arg) in function[user].args().iter().enumerate().filter(|(_, arg)| **arg != Value::ENV) {
                uses[arg].push(Use { block, site: Site::Operand(user, index), need: need(function, user, index) });
            }
        }
        for (number, edge) in function[block].edges.iter().enumerate() {
            for (index, (&arg, &param)) in edge.args.iter().zip(&function[edge.target].params).enumerate() {
                uses[arg].push(Use { block, site: Site::Argument(number, index), need: Need::With(param) });
            }
        }
    }
    uses
}

fn need(function: &Function, user: Value, index: usize) -> Need {
    let inst = &function[user];
    let constant = || function.constant(inst.arg(1));
    match (inst.op, index) {
        (Op::Extrl, _) => Need::Never,
        (Op::Dup, _) if inst.form != Form::V64 => Need::Never,
        _ if inst.form != Form::I64 => Need::Always,
        (Op::Extract | Op::Sextract, _) if inst.field().0 + inst.field().1 <= 32 => Need::Never,
        (Op::GuestSt, 0) if inst.mem_op().bytes() <= 4 => Need::Never,
        (Op::Shl | Op::Shr | Op::Sar | Op::Rotl | Op::Rotr, 1) => Need::Never,
        (Op::Shl, _) if constant().is_some_and(|count| count % 64 >= 32) => Need::Never,
        (Op::And, 0) if constant().is_some_and(|mask| mask >> 32 == 0) => Need::Never,
        (Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not | Op::Andc | Op::Shl, _)
        | (Op::Movcond, 2 | 3) => Need::With(user),
        _ => Need::Always,
    }
}

/// The values whose high half is needed. An extension's rare uses do not count, if they can have copies of it.
fn needs_high_half(function: &Function, shape: &Shape, uses: &Uses) -> EntitySet<Value> {
    let mut sources = SecondaryMap::<Value, SmallVec<[Value; 2]>>::new();
    let mut pending = Vec::new();
    for &block in &function.layout {
        for &value in function[block].params.iter().chain(&function[block].insts) {
            let is_rare = |used: &&Use| is_rarer(shape, used.block, block);
            let can_sink = is_extension(&function[value]) && uses[value].iter().filter(is_rare).count() <= MAX_COPIES;
            for used in uses[value].iter().filter(|used| !(can_sink && is_rare(used))) {
                match used.need {
                    Need::Never => {}
                    Need::With(result) => sources[result].push(value),
                    Need::Always => pending.push(value),
                }
            }
        }
    }
    let mut wide = EntitySet::with_capacity(function.value_count());
    while let Some(value) = pending.pop() {
        if wide.insert(value) {
            pending.extend(&sources[value]);
        }
    }
    wide
}
