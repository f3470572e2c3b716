//! A function's loops.

use crate::{Block, Cfg};
use cranelift_entity::SecondaryMap;

/// The target of a back edge, and the later blocks that lead to that edge.
pub struct Loop {
    pub head: Block,
    /// In ascending order.
    pub body: Vec<Block>,
    /// It is entered only through its head.
    pub is_natural: bool,
}

impl Loop {
    pub fn contains(&self, block: Block) -> bool {
        self.body.binary_search(&block).is_ok()
    }
}

pub struct Loops {
    /// Outer loops come before the loops inside them.
    pub all: Vec<Loop>,
    /// The index of each block's innermost loop.
    innermost: SecondaryMap<Block, Option<u32>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let (mut all, mut innermost) = (Vec::new(), SecondaryMap::new());
        for &head in cfg.order() {
            let sources = |block| cfg.predecessors(block).iter().map(|edge| edge.0);
            let mut pending: Vec<Block> = sources(head).filter(|&source| cfg.is_back_edge(source, head)).collect();
            if pending.is_empty() {
                continue;
            }
            let (mut found, index) = (Loop { head, body: vec![head], is_natural: true }, Some(all.len() as u32));
            innermost[head] = index;
            while let Some(block) = pending.pop() {
                if cfg.position(block) < cfg.position(head) {
                    found.is_natural = false;
                } else if std::mem::replace(&mut innermost[block], index) != index {
                    found.body.push(block);
                    pending.extend(sources(block));
                }
            }
            found.body.sort_unstable();
            all.push(found);
        }
        Loops { all, innermost }
    }

    pub fn innermost(&self, block: Block) -> Option<&Loop> {
        self.innermost[block].map(|index| &self.all[index as usize])
    }

    /// Whether `to` lies outside the innermost loop of `from`.
    pub fn is_exit(&self, from: Block, to: Block) -> bool {
        self.innermost(from).is_some_and(|cycle| !cycle.contains(to))
    }
}
