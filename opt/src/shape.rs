//! A function's loops, and which of its blocks are cold.

use crate::Location;
use cranelift_entity::EntitySet;
use rvrun_ir::{Block, Cfg, Edge, Effects, Form, Function, Inst, Loop, Loops, Op, Value};
use std::ops::Range;

pub struct Shape {
    pub cfg: Cfg,
    pub loops: Loops,
    cold: EntitySet<Block>,
}

impl Shape {
    /// Also drops the blocks that cannot be reached.
    pub fn new(function: &mut Function) -> Shape {
        let cfg = Cfg::new(function);
        function.layout = cfg.order().to_vec();
        Shape { cold: cfg.cold_blocks(function), loops: Loops::new(&cfg), cfg }
    }

    pub fn is_cold(&self, block: Block) -> bool {
        self.cold.contains(block)
    }

    /// The natural loops that have none inside.
    pub fn inner_loops(&self) -> impl Iterator<Item = &Loop> {
        let owns = |cycle: &Loop, block: Block| self.loops.innermost(block).is_some_and(|own| own.head == cycle.head);
        self.loops
            .all
            .iter()
            .filter(move |cycle| cycle.is_natural && cycle.body.iter().all(|&block| owns(cycle, block)))
    }

    /// The blocks of the loop's usual trips, in order.
    pub fn usual_blocks(&self, cycle: &Loop) -> Vec<Block> {
        let mut blocks = cycle.body.clone();
        blocks.retain(|&block| self.is_cold(cycle.head) || !self.is_cold(block));
        blocks.sort_by_key(|&block| self.cfg.position(block));
        blocks
    }

    /// Puts a block of `insts` on an edge. The shape does not learn of it.
    pub fn split_edge(
        &self,
        function: &mut Function,
        source: Block,
        index: usize,
        insts: impl IntoIterator<Item = Value>,
    ) {
        let block = function.new_block();
        function.layout.push(block);
        function[block].insts.extend(insts);
        function.append(block, Inst::new(Op::Br, Form::None, &[]));
        let edge = std::mem::replace(&mut function[source].edges[index], Edge::from(block));
        function[block].cold = function[edge.target].cold || self.is_cold(edge.target);
        function[block].edges.push(edge);
    }

    /// The blocks of those trips round `cycle` that pass only through blocks which are `allowed`, in ascending order.
    pub fn cycles_through(&self, function: &Function, cycle: &Loop, allowed: impl Fn(Block) -> bool) -> Vec<Block> {
        let allowed: Vec<Block> = cycle.body.iter().copied().filter(|&block| allowed(block)).collect();
        let reached_by = |neighbours: &dyn Fn(Block, &mut Vec<Block>)| {
            let (mut reached, mut pending) = (vec![false; allowed.len()], Vec::new());
            neighbours(cycle.head, &mut pending);
            while let Some(block) = pending.pop() {
                if allowed.binary_search(&block).is_ok_and(|index| !std::mem::replace(&mut reached[index], true)) {
                    neighbours(block, &mut pending);
                }
            }
            reached
        };
        if !allowed.contains(&cycle.head) {
            return Vec::new();
        }
        let after = reached_by(&|block, out| out.extend(function[block].edges.iter().map(|edge| edge.target)));
        let before = reached_by(&|block, out| out.extend(self.cfg.predecessors(block).iter().map(|edge| edge.0)));
        (0..allowed.len()).filter(|&index| after[index] && before[index]).map(|index| allowed[index]).collect()
    }

    /// Whether control goes from `from` to `to` much less often than `from` runs.
    pub fn is_rare_edge(&self, from: Block, to: Block) -> bool {
        self.loops.is_exit(from, to) || self.is_cold(to) && !self.is_cold(from)
    }
}

/// The bytes of `env` that the loop may change.
pub fn written_in(function: &Function, cycle: &Loop) -> Vec<Range<i64>> {
    let mut written = Vec::new();
    for inst in cycle.body.iter().flat_map(|&block| &function[block].insts).map(|&value| &function[value]) {
        match inst.op {
            op if op.has(Effects::CLOBBERS_ALL) => return vec![0..i64::MAX; 1],
            op if op.has(Effects::STORES_ENV) => {
                written.extend(inst.env_access().map(|access| Location::in_env(access).bytes()))
            }
            Op::Call => written.extend(function.calls[inst.imm as usize].writes.iter().map(widen)),
            _ => {}
        }
    }
    written.sort_unstable_by_key(|range| (range.start, range.end));
    written.dedup();
    written
}

/// A helper's range of `env`, as the location map counts bytes.
pub fn widen(range: &Range<u32>) -> Range<i64> {
    range.start.into()..range.end.into()
}
