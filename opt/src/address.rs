//! The address of an access to guest memory, as a base and a constant offset.

use rvrun_ir::{Function, Inst, Op, Value};

/// Longer chains of additions are not followed, which keeps the passes linear.
const MAX_STEPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// `env`, which no guest pointer equals, stands for the function's own guest address.
    pub base: Value,
    pub offset: i64,
}

impl Address {
    /// What `value` is a copy of.
    pub fn source(function: &Function, mut value: Value) -> Value {
        while function[value].op == Op::Mov {
            value = function[value].arg(0);
        }
        value
    }

    /// The operand of a guest load or store to which its offset is added.
    pub fn pointer(access: &Inst) -> Value {
        access.arg(usize::from(access.op == Op::GuestSt))
    }

    pub fn of(function: &Function, access: &Inst) -> Address {
        let Address { base, offset } = Address::split(function, Address::pointer(access));
        Address { base, offset: offset.wrapping_add(access.imm) }
    }

    pub fn split(function: &Function, pointer: Value) -> Address {
        let mut address = Address { base: Address::source(function, pointer), offset: 0 };
        for _ in 0..MAX_STEPS {
            let inst = &function[address.base];
            let operand = |index| Address::source(function, inst.arg(index));
            let with_addend = |index: usize| Some((operand(1 - index), function.constant(operand(index))? as i64));
            let (base, addend) = match inst.op {
                Op::Addr => (Value::ENV, inst.imm),
                Op::Add if let Some(parts) = with_addend(1).or_else(|| with_addend(0)) => parts,
                _ => break,
            };
            address = Address { base, offset: address.offset.wrapping_add(addend) };
        }
        address
    }
}
