//! In precise code, keeps a value that only a fault needs in its register.
//!
//! The backend drops a store to a word of `env` if a register has the value at every access until
//! the word is overwritten. So before the last such access this loads the word and `hold`s it,
//! which changes nothing. `mem-copy` turns the load into a move if it has a register to spare.

use crate::Faults;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use rvrun_ir::{Block, Cfg, Effects, EnvAccess, Form, Function, Inst, Op, Type, words};

pub fn insert(function: &mut Function, faults: Faults) {
    if faults != Faults::Precise {
        return;
    }
    // One bit for each word that some path overwrites before it has loaded it or accessed guest memory.
    let mut doomed_at_entry = SecondaryMap::<Block, u32>::new();
    let cfg = Cfg::new(function);
    // The first walk finds what lies beyond the back edges.
    for is_last in [false, true] {
        for &block in cfg.order().iter().rev() {
            let mut doomed = function[block].edges.iter().fold(0, |doomed, edge| doomed | doomed_at_entry[edge.target]);
            for position in (0..function[block].insts.len()).rev() {
                let inst = function[function[block].insts[position]];
                match inst.env_access().and_then(|access| words::index(access.offset)) {
                    Some(word) if inst.op == Op::St => doomed |= 1 << word,
                    Some(word) => doomed &= !(1 << word),
                    None if inst.op.has(Effects::READS_ALL) => doomed = 0,
                    None if inst.op.has(Effects::FAULTS) => {
                        let held = std::mem::take(&mut doomed);
                        for word in (0..words::COUNT).filter(|word| is_last && held & 1 << word != 0) {
                            hold(function, block, position, words::offset(word));
                        }
                    }
                    None => {}
                }
            }
            doomed_at_entry[block] = doomed;
        }
    }
}

fn hold(function: &mut Function, block: Block, position: usize, offset: u32) {
    if offset != words::RESIDENT {
        let content = function.new_inst(Inst::env_load(EnvAccess::whole(Type::I64, offset)));
        let hold = function.new_inst(Inst::new(Op::Hold, Form::I64, &[content]));
        function[block].insts.splice(position..position, [content, hold]);
    }
}

/// Removes the holds of values that have not come from a store, or take no register.
pub fn remove_idle(function: &mut Function) {
    let is_idle =
        |inst: &Inst| inst.op == Op::Hold && matches!(function[inst.arg(0)].op, Op::Ld | Op::Const | Op::Addr);
    let idle: FxHashSet<_> = function.placed().filter(|&value| is_idle(&function[value])).collect();
    function.retain_insts(|value, _| !idle.contains(&value));
}
