//! Ops on 256 bits, which Cranelift does not have.
//!
//! An instruction of AVX2 treats each half of its registers as its 128-bit form would. So a wide op is lowered
//! as its half is, under a mark, and `machine/wide.rs` changes the width of what comes out. That is right for
//! the ops that the table gives wide forms, since Cranelift keeps those to such instructions.

use super::lowering::{Lowering, clif_type};
use super::stand_in::HostInstruction;
use cranelift_codegen::ir as clif;
use rvrun_ir::{Form, Inst, Op, Type};

impl Lowering<'_> {
    /// Gives what is emitted next the width of `inst`, and returns the op to lower.
    pub fn enter(&mut self, inst: &Inst) -> Inst {
        let is_wide = inst.form.ty() == Type::Wide;
        self.set_width(is_wide);
        if is_wide { inst.half(false) } else { *inst }
    }

    pub fn set_width(&mut self, is_wide: bool) {
        if std::mem::replace(&mut self.is_wide, is_wide) != is_wide {
            self.locate();
        }
    }

    /// `join`, `low` and `high`.
    pub fn change_width(&mut self, inst: &Inst) -> clif::Value {
        let (first, last) = (inst.arg(0), inst.arg(inst.args().len() - 1));
        if let Some(bits) =
            self.function.constant(first).filter(|_| inst.op == Op::Join && self.function.same_value(first, last))
        {
            return self.vector_constant(clif_type(Form::Vec), bits);
        }
        self.set_width(false);
        let operands = [first, last].map(|operand| self.value(operand));
        self.between_widths(inst.op, operands)
    }

    /// One operand is given twice.
    pub fn between_widths(&mut self, op: Op, operands: [clif::Value; 2]) -> clif::Value {
        if op == Op::Low {
            return self.hidden(operands[0], clif_type(Form::Vec));
        }
        self.set_width(true);
        self.host_instruction(HostInstruction::between_widths(op), Form::Vec, operands)
    }
}
