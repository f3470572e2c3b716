//! Tells the passes and the backend which way each branch of a region usually goes.
//!
//! The profile counts the jumps into each block, not those along each edge. So a target that others
//! jump to as well seems likelier than it is, but one that seems rare is rare.

use rvrun_ir::{Block, Cfg, Function, Loops, Op};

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
