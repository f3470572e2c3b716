//! Makes a comparison that raises no flag out of one whose flags are saved before and restored after.
//!
//! That is how compilers spell `isless`, and the test before each square root. If nothing but
//! comparisons raises a flag or can see one between the read and the write, then without their
//! flags the write changes nothing.

use rvrun_ir::{Effects, Form, Function, Op, Value};

pub fn run(function: &mut Function) {
    let mut needless = Vec::new();
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        // The last read of the flags, and the comparisons since.
        let (mut saved, mut comparisons) = (None, Vec::<Value>::new());
        for place in 0..function[block].insts.len() {
            let value = function[block].insts[place];
            let inst = function[value];
            match inst.op {
                Op::RdFlags => (saved, comparisons) = (Some(value), Vec::new()),
                Op::FSetcond if saved.is_some() && inst.form != Form::F16 => comparisons.push(value),
                Op::WrFlags if saved == Some(inst.arg(0)) => {
                    for comparison in comparisons.drain(..) {
                        function[comparison].op = Op::FTest;
                    }
                    needless.push(value);
                }
                op if op.has(Effects::ORDERED) && op != Op::InsnStart => saved = None,
                _ => {}
            }
        }
    }
    if !needless.is_empty() {
        needless.sort_unstable();
        function.retain_insts(|value, _| needless.binary_search(&value).is_err());
    }
}
