//! A function's loops, and which of its blocks are cold.

use crate::Location;
use cranelift_entity::{EntitySet, SecondaryMap};
use rvrun_ir::{Block, Cfg, Effects, Function, Op};
use std::ops::Range;

pub struct Shape {
    pub cfg: Cfg,
    /// Outer loops come before the loops inside them.
    pub loops: Vec<Loop>,
    cold: EntitySet<Block>,
    /// The index of each block's innermost loop.
    innermost: SecondaryMap<Block, Option<u32>>,
    depths: SecondaryMap<Block, u16>,
}

/// The target of a back edge, and the later blocks that lead to that edge.
pub struct Loop {
    pub head: Block,
    /// In ascending order.
    pub body: Vec<Block>,
    /// It is entered only through its head.
    pub is_natural: bool,
}

impl Shape {
    /// Also drops the blocks that cannot be reached.
    pub fn new(function: &mut Function) -> Shape {
        let cfg = Cfg::new(function);
        function.layout = cfg.order().to_vec();
        let (mut loops, mut innermost, mut depths) =
            (Vec::new(), SecondaryMap::new(), SecondaryMap::<Block, u16>::new());
        for &head in cfg.order() {
            let sources = |block| cfg.predecessors(block).iter().map(|edge| edge.0);
            let mut pending: Vec<Block> = sources(head).filter(|&source| cfg.is_back_edge(source, head)).collect();
            if pending.is_empty() {
                continue;
            }
            let (mut found, index) = (Loop { head, body: vec![head], is_natural: true }, Some(loops.len() as u32));
            innermost[head] = index;
            while let Some(block) = pending.pop() {
                if cfg.position(block) < cfg.position(head) {
                    found.is_natural = false;
                } else if std::mem::replace(&mut innermost[block], index) != index {
                    found.body.push(block);
                    pending.extend(sources(block));
                }
            }
            found.body.iter().for_each(|&block| depths[block] += 1);
            found.body.sort_unstable();
            loops.push(found);
        }
        Shape { cold: cfg.cold_blocks(function), cfg, loops, innermost, depths }
    }

    pub fn is_cold(&self, block: Block) -> bool {
        self.cold.contains(block)
    }

    pub fn innermost_loop(&self, block: Block) -> Option<&Loop> {
        self.innermost[block].map(|index| &self.loops[index as usize])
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

    /// Whether the edge is taken much less often than its source runs.
    pub fn is_rare_edge(&self, from: Block, to: Block) -> bool {
        self.depths[to] < self.depths[from] || self.is_cold(to) && !self.is_cold(from)
    }
}

impl Loop {
    pub fn contains(&self, block: Block) -> bool {
        self.body.binary_search(&block).is_ok()
    }

    /// The bytes of `env` that the loop may change.
    pub fn written(&self, function: &Function) -> Vec<Range<i64>> {
        let mut written = Vec::new();
        for inst in self.body.iter().flat_map(|&block| &function[block].insts).map(|&value| &function[value]) {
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
}

/// A helper's range of `env`, as the location map counts bytes.
pub fn widen(range: &Range<u32>) -> Range<i64> {
    range.start.into()..range.end.into()
}
