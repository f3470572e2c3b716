//! Makes every cycle of a region poll for interrupts, so that a signal gets into any loop.
//!
//! The poll stands on the edge that closes the cycle. There a trip is complete, so leaving needs
//! no value from the trip before.

use super::lifter::Start;
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Builder, Cfg, Function, Trap};

/// `starts` has the guest address of each block that begins an instruction. A cycle through none of
/// them lies within one instruction, and ends by itself.
pub(super) fn insert(function: &mut Function, starts: &FxHashMap<Block, Start>) {
    let cfg = Cfg::new(function);
    let b = Builder::resume(function);
    for &head in cfg.order() {
        let mut back_edges = cfg.predecessors(head).iter().filter(|edge| cfg.is_back_edge(edge.0, head)).peekable();
        let (Some(start), Some(_)) = (starts.get(&head), back_edges.peek()) else { continue };
        let leave = b.cold_block();
        for &(source, index) in back_edges {
            let poll = b.block();
            b.function()[source].edges[index].target = poll;
            b.switch_to(poll);
            b.brpoll(leave, head);
        }
        b.switch_to(leave);
        b.exit_tb(Trap::Yield, start.pc);
    }
}
