//! Prepares `mem-copy` for the words of `env` that code is entered and left with in registers.
//!
//! Each way in takes them and stores them, and each way out loads and passes them, which changes
//! nothing. `mem-copy` then turns those loads into moves, and the stores are dead unless a word
//! has had to leave its register.

use rvrun_ir::{Effects, EnvAccess, Form, Function, Inst, Op, Type, Value, words};

pub fn run(function: &mut Function) {
    for block in function.layout.clone() {
        let insts = std::mem::take(&mut function[block].insts);
        let mut rewritten = Vec::with_capacity(insts.len());
        if block == function.entry() {
            take_all(function, &mut rewritten);
        }
        for value in insts {
            let op = function[value].op;
            if op.has(Effects::READS_ALL) {
                pass_all(function, &mut rewritten);
            }
            rewritten.push(value);
            if op.has(Effects::CLOBBERS_ALL) {
                take_all(function, &mut rewritten);
            }
        }
        function[block].insts = rewritten;
    }
}

fn access(word: u32) -> EnvAccess {
    EnvAccess::whole(Type::I64, word)
}

fn take_all(function: &mut Function, out: &mut Vec<Value>) {
    let taken = words::CARRIED.map(|word| function.new_inst(Inst::new(Op::Take, Form::I64, &[]).with_imm(word.into())));
    out.extend(taken);
    out.extend(
        words::CARRIED.iter().zip(taken).map(|(&word, value)| function.new_inst(Inst::env_store(access(word), value))),
    );
}

fn pass_all(function: &mut Function, out: &mut Vec<Value>) {
    let loaded = words::CARRIED.map(|word| function.new_inst(Inst::env_load(access(word))));
    out.extend(loaded);
    let pass = |word: u32, value| Inst::new(Op::Pass, Form::I64, &[value]).with_imm(word.into());
    out.extend(words::CARRIED.iter().zip(loaded).map(|(&word, value)| function.new_inst(pass(word, value))));
}
