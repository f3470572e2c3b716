//! Moves a read of the floating-point flags past a branch, to the side that uses it.
//!
//! After `quiet-compare`, often only a rare exit needs the register that saved the flags. Reading them
//! is slow, and they are the same there if nothing after the read in its block can change them.

use rvrun_ir::{Block, Cfg, Effects, Function, Op, Value};

pub fn run(function: &mut Function) {
    let is_inert =
        |op: Op| !op.has(Effects::ORDERED) || op.has(Effects::FAULTS) || matches!(op, Op::InsnStart | Op::Brcond);
    let last_read = |block: Block| {
        let last = function[block].insts.iter().rfind(|&&value| !is_inert(function[value].op))?;
        (function[*last].op == Op::RdFlags).then_some((block, *last))
    };
    let reads: Vec<_> = function.layout.iter().filter_map(|&block| last_read(block)).collect();
    if reads.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    for (block, read) in reads {
        let users: Vec<_> = function.layout.iter().copied().filter(|&user| uses(function, user, read)).collect();
        if let [user] = users[..]
            && matches!(cfg.predecessors(user), [(source, _)] if *source == block)
        {
            function[block].insts.retain(|&value| value != read);
            function[user].insts.insert(0, read);
        }
    }
}

fn uses(function: &Function, block: Block, used: Value) -> bool {
    let data = &function[block];
    data.insts.iter().any(|&value| function[value].args().contains(&used))
        || data.edges.iter().any(|edge| edge.args.contains(&used))
}
