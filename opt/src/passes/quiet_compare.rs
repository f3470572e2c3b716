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

#[cfg(test)]
mod tests {
    use rvrun_ir::{Builder, FloatCond, Form, Function, Inst, Op, Trap, Type};

    /// The floating-point ops that remain of `ops` between a read of the flags and a write, which may restore them.
    fn remaining(ops: &[Op], restores: bool) -> Vec<Op> {
        let mut function = Function::default();
        let b = Builder::new(&mut function, 0);
        let (number, flags) = (b.ld(Type::F64, 64), b.op(Op::RdFlags, Form::None, &[]));
        for &op in ops {
            b.st(b.emit(Inst::new(op, Form::F64, &[number, number]).with_attr(FloatCond::Lt as u8)), 72);
        }
        b.op(Op::WrFlags, Form::None, &[if restores { flags } else { b.int(0) }]);
        b.exit_tb(Trap::Yield, 0);
        super::run(&mut function);
        let ops = function.placed().map(|value| function[value].op);
        ops.filter(|op| ![Op::Ld, Op::St, Op::RdFlags, Op::ExitTb].contains(op)).collect()
    }

    #[test]
    fn only_comparisons_whose_flags_are_undone_become_quiet() {
        assert_eq!(remaining(&[Op::FSetcond, Op::FSetcond], true), [Op::FTest, Op::FTest]);
        assert_eq!(remaining(&[Op::FSetcond], false), [Op::FSetcond, Op::WrFlags]);
        assert_eq!(remaining(&[Op::FSetcond, Op::FDiv], true), [Op::FSetcond, Op::FDiv, Op::WrFlags]);
    }
}
