//! Turns atomic ops into a load and a store, and drops barriers, while memory is private.
//!
//! Nothing else can then reach memory between the two, and signals are taken only at polls. The store
//! is made even if a comparison fails, so the same pages fault. Where the frontend has spelled out both
//! ways behind a `brshared`, only one stays.
//!
//! In shared memory, a barrier with no store since the last one has none to hold back, and is only an `order`.

use crate::pipeline::{Context, Memory};
use rvrun_ir::{Cond, Effects, Form, Function, Inst, MemOp, Op, Value};

pub fn run(function: &mut Function, context: &mut Context) {
    let is_private = context.assumed.memory == Memory::Private;
    for block in function.layout.clone() {
        if let Some(&branch) = function[block].insts.last().filter(|&&last| function[last].op == Op::Brshared) {
            function[block].edges.remove(usize::from(!is_private));
            function[branch].op = Op::Br;
        }
    }
    if !is_private {
        return weaken_repeated_barriers(function);
    }
    function.retain_insts(|_, inst| inst.op != Op::Mb);
    let is_atomic = |inst: &Inst| matches!(inst.op, Op::Xchg | Op::FetchAdd | Op::Cmpxchg);
    for block in function.layout.clone() {
        if function[block].insts.iter().any(|&value| is_atomic(&function[value])) {
            for value in std::mem::take(&mut function[block].insts) {
                function[block].insts.push(value);
                if is_atomic(&function[value]) {
                    split(function, value, |function, inst| function.append(block, inst));
                }
            }
        }
    }
}

fn weaken_repeated_barriers(function: &mut Function) {
    for block in function.layout.clone() {
        let mut is_fenced = false;
        for place in 0..function[block].insts.len() {
            let value = function[block].insts[place];
            match function[value].op {
                Op::Mb if is_fenced => function[value].op = Op::Order,
                Op::Mb => is_fenced = true,
                Op::InsnStart | Op::GuestLd | Op::Order => {}
                op => is_fenced &= !op.has(Effects::ORDERED),
            }
        }
    }
}

/// Makes `old` the load, and appends the rest.
fn split(function: &mut Function, old: Value, append: impl Fn(&mut Function, Inst) -> Value) {
    let atomic = function[old];
    let (address, size) = (atomic.arg(0), atomic.mem_op());
    function[old] = Inst::new(Op::GuestLd, Form::I64, &[address]).with_attr(atomic.attr);
    let new = match atomic.op {
        Op::Xchg => atomic.arg(1),
        Op::FetchAdd => append(function, Inst::new(Op::Add, Form::I64, &[old, atomic.arg(1)])),
        _ => {
            let extension =
                Inst::new(if size.is_signed() { Op::Sextract } else { Op::Extract }, Form::I64, &[atomic.arg(1)]);
            let expected = append(function, extension.with_field(0, 8 * size.bytes()));
            let choice = Inst::new(Op::Movcond, Form::I64, &[old, expected, atomic.arg(2), old]);
            append(function, choice.with_attr(Cond::Eq as u8))
        }
    };
    append(function, Inst::new(Op::GuestSt, Form::I64, &[new, address]).with_attr(MemOp::unsigned(size.bytes()) as u8));
}
