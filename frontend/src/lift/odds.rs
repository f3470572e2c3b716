//! Tells the passes and the backend which way each branch of a region usually goes.
//!
//! The profile counts the jumps into each block, not those along each edge. So a target that others
//! jump to as well seems likelier than it is, but one that seems rare is rare.

use rvrun_ir::{Block, Builder, Cfg, Function, Loops, Op};

/// A block is cold if the other target of its branch has run this many times as often.
const RARITY: u64 = 8;

/// Marks the cold blocks, and makes the likelier target of a branch the second, which is laid out next.
pub(super) fn apply(function: &mut Function, runs: impl Fn(Block) -> Option<u32>, entry_runs: u32) {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    for &block in cfg.order() {
        let Some(&branch) = function[block].insts.last().filter(|&&last| function[last].op == Op::Brcond) else {
            continue;
        };
        let targets = [0, 1].map(|index| function[block].edges[index].target);
        let [Some(first), Some(second)] = targets.map(&runs) else { continue };
        let (rare, rare_runs, usual_runs) = if first < second { (0, first, second) } else { (1, second, first) };
        // However seldom a loop ends, what follows it runs as often as what led to it.
        let usual_runs = if loops.is_exit(block, targets[rare]) { usual_runs.min(entry_runs) } else { usual_runs };
        if u64::from(rare_runs) * RARITY < usual_runs.into() && !cfg.is_back_edge(block, targets[rare]) {
            function[targets[rare]].cold = true;
        }
        if first > second.saturating_mul(2) {
            function[block].edges.swap(0, 1);
            function[branch].attr = function[branch].cond().inverse() as u8;
        }
    }
}

/// Gives an outer loop a head of its own, where it shares one with an inner loop. The passes then
/// keep its values out of the inner loop's registers. Returns each new head and the block it leads to.
pub(super) fn separate_loops(function: &mut Function, runs: impl Fn(Block) -> Option<u32>) -> Vec<(Block, Block)> {
    const INNER_TRIPS: u32 = 4;
    let (cfg, mut heads) = (Cfg::new(function), Vec::new());
    for &head in cfg.order() {
        let is_back = |source: Block| cfg.is_back_edge(source, head);
        let is_outer = |source: Block| runs(source).zip(runs(head)).is_some_and(|(rare, all)| rare < all / INNER_TRIPS);
        let (outer, inner): (Vec<_>, Vec<_>) =
            cfg.predecessors(head).iter().partition(|edge| !is_back(edge.0) || is_outer(edge.0));
        if !inner.is_empty() && outer.iter().any(|edge: &&(Block, usize)| is_back(edge.0)) {
            let b = Builder::resume(function);
            let outer_head = b.block();
            b.switch_to(outer_head);
            b.br(head);
            outer.into_iter().for_each(|&(source, index)| b.function()[source].edges[index].target = outer_head);
            heads.push((outer_head, head));
        }
    }
    heads
}
