//! Chooses the blocks and their order. It is Cranelift's, with the cold ones last, but for what shortens a loop's trip.

use super::{Block, End, Exit, Item, Listing};
use rvrun_ir::Link;

/// A block of moves is no longer than this.
const MAX_MOVES: usize = 8;
/// An unrolled loop holds no more instructions and trips than these.
const MAX_UNROLLED: usize = 48;
const MAX_TRIPS: usize = 4;

impl Listing {
    /// Where `block` leads, if it is a direct exit and nothing more. A jump to it goes there instead.
    pub(super) fn lone_jump(&self, block: usize) -> Option<(i64, Link)> {
        match self.blocks[block].end {
            End::Exit(Exit::Jump(target, link)) if block != 0 && self.frame == 0 => {
                self.blocks[block].items.is_empty().then_some((target, link))
            }
            _ => None,
        }
    }
}

/// Has every jump to an empty block go where that one goes.
pub fn skip_empty_blocks(listing: &mut Listing) {
    for index in 0..listing.blocks.len() {
        let mut end = listing.blocks[index].end;
        for target in end.targets_mut() {
            // Every cycle polls, so this ends.
            while let (End::Jump(next), []) = (listing.blocks[*target].end, &listing.blocks[*target].items[..]) {
                *target = next;
            }
        }
        listing.blocks[index].end = end;
    }
}

/// Repeats the body of each small loop, so that it polls and jumps back less often. Returns the
/// copies, each with the block that it is to follow.
pub fn unroll(listing: &mut Listing) -> Vec<(usize, usize)> {
    let mut copies = Vec::new();
    for head in 1..listing.blocks.len() {
        let End::Branch(condition, targets) = listing.blocks[head].end else { continue };
        let polls = |&target: &usize| {
            let block = &listing.blocks[target];
            matches!(block.items[..], [Item::Poll]) && block.end.targets().contains(&head)
        };
        let Some(onward) = targets.iter().position(polls) else { continue };
        let (items, mut last) = (listing.blocks[head].items.clone(), head);
        if items.iter().any(|item| matches!(item, Item::Call(_))) {
            continue;
        }
        for _ in 1..(MAX_UNROLLED / items.len().max(1)).min(MAX_TRIPS) {
            let copy = listing.blocks.len();
            listing.blocks[last].end.targets_mut()[onward] = copy;
            listing.blocks.push(Block { items: items.clone(), end: End::Branch(condition, targets) });
            copies.push((copy, head));
            last = copy;
        }
    }
    copies
}

/// The blocks to emit.
pub fn order(listing: &Listing, copies: &[(usize, usize)]) -> Vec<usize> {
    let blocks = &listing.blocks;
    let (mut entries, mut pending) = (vec![0; blocks.len()], vec![0]);
    while let Some(index) = pending.pop() {
        entries[index] += 1;
        pending.extend(blocks[index].end.targets().iter().filter(|_| entries[index] == 1));
    }
    // Moves between the branch that goes round a loop and its head cost a jump in each trip, unless
    // they stand before the head.
    let mut places: Vec<usize> = (0..blocks.len()).map(|index| 2 * index + 1).collect();
    let mut has_moves = vec![false; blocks.len()];
    for index in 1..blocks.len() {
        if let (End::Branch(_, [other, next]), End::Jump(head)) = (blocks[index - 1].end, blocks[index].end)
            && (next, entries[index]) == (index, 1)
            && (1..index).contains(&head)
            && other > index
            && blocks[index].items.len() <= MAX_MOVES
            && !std::mem::replace(&mut has_moves[head], true)
        {
            places[index] = 2 * head;
        }
    }
    copies.iter().for_each(|&(copy, original)| places[copy] = places[original]);
    let is_emitted = |&index: &usize| entries[index] > 0 && listing.lone_jump(index).is_none();
    let mut order: Vec<usize> = (0..blocks.len()).filter(is_emitted).collect();
    order.sort_by_key(|&index| places[index]);
    order
}
