//! Drops a comparison of numbers whose outcome is still in the host's flags.
//!
//! Cranelift compares anew for each use: for the check of a NaN, for the integer, and for the branch.

use super::{End, Item, Listing};
use iced_x86::{Instruction, Mnemonic};

fn comparison(item: &Item) -> Option<Instruction> {
    let Item::Plain(instruction) = item else { return None };
    let is_fixed = instruction.op1_register().is_xmm() || instruction.is_ip_rel_memory_operand();
    (matches!(instruction.mnemonic(), Mnemonic::Vucomiss | Mnemonic::Vucomisd) && is_fixed).then_some(*instruction)
}

/// Whether `item` surely changes no flag and no vector register.
fn is_neutral(item: &Item) -> bool {
    use Mnemonic::*;
    matches!(item, Item::Plain(instruction) if matches!(instruction.mnemonic(), Mov | Movzx | Seta | Setae | Setnp | Sete))
}

pub fn remove_repeated(listing: &mut Listing) {
    let blocks = &mut listing.blocks;
    if !blocks.iter().flat_map(|block| &block.items).any(|item| comparison(item).is_some()) {
        return;
    }
    let mut sources = vec![Vec::new(); blocks.len()];
    (0..blocks.len())
        .for_each(|index| blocks[index].end.targets().iter().for_each(|&target| sources[target].push(index)));
    // What the flags hold at the end of each block so far.
    let mut latest: Vec<Option<Instruction>> = vec![None; blocks.len()];
    for index in 0..blocks.len() {
        let first = blocks[index].items.iter().find(|item| !is_neutral(item)).and_then(comparison);
        let (having, lacking): (Vec<usize>, Vec<usize>) =
            sources[index].iter().partition(|&&source| latest[source] == first);
        // A detour that comes back here is laid out later. It can make the comparison itself.
        let can_add = |&source: &usize| source > index && matches!(blocks[source].end, End::Jump(_));
        let mut held = first.filter(|_| index != 0 && !having.is_empty() && lacking.iter().all(can_add));
        for source in lacking {
            blocks[source].items.extend(held.map(Item::Plain));
        }
        blocks[index].items.retain(|item| {
            let own = comparison(item);
            let is_repeated = own.is_some() && own == held;
            held = if is_neutral(item) { held } else { own };
            !is_repeated
        });
        latest[index] = held;
    }
}
