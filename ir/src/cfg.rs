//! The shape of a function's control flow: order, predecessors and dominators.

use crate::{Block, Function};
use cranelift_entity::{EntityRef, EntitySet};
use smallvec::SmallVec;

const UNREACHED: u32 = u32::MAX;

/// Describes the blocks that the entry reaches.
pub struct Cfg {
    order: Vec<Block>,
    /// Each block's index in `order`.
    positions: Vec<u32>,
    predecessors: Vec<SmallVec<[(Block, usize); 2]>>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut positions = vec![UNREACHED; function.block_count()];
        let mut order = Vec::with_capacity(function.layout.len());
        let mut stack = vec![(function.entry(), 0)];
        positions[function.entry().index()] = 0;
        while let Some((block, next)) = stack.pop() {
            let Some(edge) = function[block].edges.get(next) else {
                order.push(block);
                continue;
            };
            stack.push((block, next + 1));
            if std::mem::replace(&mut positions[edge.target.index()], 0) == UNREACHED {
                stack.push((edge.target, 0));
            }
        }
        order.reverse();
        let mut predecessors = vec![SmallVec::new(); function.block_count()];
        for (position, &block) in order.iter().enumerate() {
            positions[block.index()] = position as u32;
            for (index, edge) in function[block].edges.iter().enumerate() {
                predecessors[edge.target.index()].push((block, index));
            }
        }
        Cfg { order, positions, predecessors }
    }

    /// The blocks in reverse postorder: only an edge that closes a cycle goes backwards in it.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions[block.index()] as usize
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions[block.index()] != UNREACHED
    }

    /// The edges into `block`, each as its source and its index there.
    pub fn predecessors(&self, block: Block) -> &[(Block, usize)] {
        &self.predecessors[block.index()]
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    /// The blocks that run rarely: those marked cold that a conditional branch chooses, and all
    /// that only they lead to.
    pub fn cold_blocks(&self, function: &Function) -> EntitySet<Block> {
        let mut cold = EntitySet::with_capacity(function.block_count());
        for &block in &self.order[1..] {
            let mut sources = self.predecessors(block).iter().filter(|edge| !self.is_back_edge(edge.0, block));
            if sources
                .all(|&(source, _)| cold.contains(source) || function[block].cold && function[source].edges.len() > 1)
            {
                cold.insert(block);
            }
        }
        cold
    }

    /// Computes the dominator tree, and returns a test of whether one block dominates another.
    pub fn dominance(&self) -> impl Fn(Block, Block) -> bool {
        // Positions throughout: a block's immediate dominator comes before it.
        let mut parents = vec![None; self.order.len()];
        parents[0] = Some(0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (position, &block) in self.order.iter().enumerate().skip(1) {
                let known = self.predecessors(block).iter().map(|&(source, _)| self.position(source));
                let parent = known.filter(|&source| parents[source].is_some()).reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = parents[*later].unwrap_or(0);
                    }
                    a
                });
                changed |= std::mem::replace(&mut parents[position], parent) != parent;
            }
        }
        // Number the tree so that each subtree is one interval.
        let mut sizes = vec![1; parents.len()];
        for position in (1..parents.len()).rev() {
            sizes[parents[position].unwrap_or(0)] += sizes[position];
        }
        let (mut starts, mut next_child) = (vec![0; parents.len()], vec![1; parents.len()]);
        for position in 1..parents.len() {
            let parent = parents[position].unwrap_or(0);
            starts[position] = next_child[parent];
            next_child[parent] += sizes[position];
            next_child[position] = starts[position] + 1;
        }
        move |a, b| {
            let (a, b) = (self.position(a), self.position(b));
            (starts[a]..starts[a] + sizes[a]).contains(&starts[b])
        }
    }
}
