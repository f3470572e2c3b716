//! Code that tests at run time whether a store reaches some bytes.

use crate::address::Address;
use rvrun_ir::{Builder, Op, Value};

/// `size` bytes, from `offset` past `pointer`.
#[derive(Clone, Copy)]
pub struct Bytes {
    pub pointer: Value,
    pub offset: i64,
    pub size: Value,
}

impl Bytes {
    pub fn of(b: &Builder, access: Value) -> Bytes {
        let inst = b.function()[access];
        Bytes { pointer: Address::pointer(&inst), offset: inst.imm, size: b.int(i64::from(inst.mem_op().bytes())) }
    }

    pub fn start(self, b: &Builder) -> Value {
        plus(b, self.pointer, self.offset)
    }
}

/// `room` runs from a store's back to the other bytes' front, in the direction in which the store moves.
/// They overlap when it is less than `needed`, and if the bytes lie behind, it is huge.
pub struct Gap {
    pub room: Value,
    pub needed: Value,
    step: i64,
}

impl Gap {
    /// For a store whose address moves by `step` in each trip.
    pub fn new(b: &Builder, store: Value, step: i64, other: Bytes) -> Gap {
        let (stored, size) = (Bytes::of(b, store), i64::from(b.function()[store].mem_op().bytes()));
        let (lower, upper) = if step > 0 { (stored, other) } else { (other, stored) };
        let room = b.add(b.sub(upper.pointer, lower.pointer), plus(b, upper.size, upper.offset - 1 - lower.offset));
        Gap { room, needed: plus(b, other.size, size - 1), step }
    }

    /// In how many more trips a store that moves surely misses the bytes.
    pub fn safe_trips(self, b: &Builder) -> Value {
        let spare = b.sub(b.binary(Op::Umax, self.room, self.needed), self.needed);
        b.shr(spare, i64::from(self.step.unsigned_abs().next_power_of_two().ilog2()))
    }
}

/// A sum that is folded here, since no pass comes after this one.
pub fn plus(b: &Builder, value: Value, addend: i64) -> Value {
    let constant = b.function().constant(value);
    match constant {
        Some(bits) => b.int(addend.wrapping_add(bits as i64)),
        None if addend == 0 => value,
        None => b.add(value, addend),
    }
}
