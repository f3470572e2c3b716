//! The vectors that go round the loop, and the registers that are made of them afterwards.

use super::graph::Field;
use super::lanes::Lanes;
use super::motion::{Carried, Role};
use crate::widths::Width;
use rvrun_ir::{Inst, Op, Type, Value};

/// A parameter of the loop on lanes.
pub struct Param {
    pub node: Value,
    pub first: Value,
    pub next: Value,
}

impl Lanes<'_> {
    /// Finds how many bits each integer takes. The entry makes sure that the carried ones start with no more.
    pub fn measure(&mut self) -> Option<()> {
        let carried = self.motion.carried.clone();
        // Each sweep settles at least one more of the registers that lag.
        for _ in 0..=carried.iter().filter(|carried| carried.role == Role::Lagging).count() {
            for &register in &carried {
                if let Some((bits, is_signed)) = self.extent(register) {
                    self.widths.assume(register.start, Width::extended(bits, is_signed));
                }
            }
            for node in self.graph.all() {
                if self.graph[node].env_access().is_none() {
                    self.widths.visit(&self.graph.nodes, node);
                }
            }
        }
        for register in carried.into_iter().filter(|carried| !matches!(carried.role, Role::Stepping(_))) {
            (u32::from(register.location.size) == register.location.ty.bytes()).then_some(())?;
            self.params.insert(register.start, self.graph.param(Type::Vec));
            if let Some((bits, is_signed)) = self.extent(register) {
                let next = self.widths.of(&self.graph.nodes, register.next);
                (bits <= self.bits && (!is_signed || u32::from(next.signed) <= bits)).then_some(())?;
                self.entry.require_fit(self.graph, register.start, bits, is_signed);
            }
        }
        Some(())
    }

    /// How many low bits make a carried integer that has lanes, and whether its sign extends them.
    fn extent(&self, register: Carried) -> Option<(u32, bool)> {
        let next = self.widths.of(&self.graph.nodes, register.next);
        match register.role {
            _ if register.location.ty != Type::I64 => None,
            Role::Stepping(_) => None,
            // Cutting a word off a wider minimum would depend on the order.
            Role::Gathering { op: Op::Smin | Op::Smax | Op::Umin | Op::Umax, is_word: true } if self.bits > 32 => {
                Some((128, true))
            }
            Role::Gathering { is_word, .. } => Some((if is_word { 32 } else { self.bits.max(32) }, true)),
            Role::Lagging if next.unsigned < 64 => Some((u32::from(next.unsigned).max(1), false)),
            Role::Lagging => Some((next.signed.into(), true)),
        }
    }

    /// The last lane of the round before, and then all but the last of this one's.
    pub fn lagging(&mut self, register: Carried) -> Option<Value> {
        let (before, now, size) = (self.params[&register.start], self.whole(register.next)?, i64::from(self.bits / 8));
        let source = |byte: usize| match byte as i64 - size {
            place @ 0.. => Some((now, place)),
            place => Some((before, 16 + place)),
        };
        Some(self.gather(std::array::from_fn(source), false))
    }

    /// None if some register has no lanes of this width.
    pub fn loop_params(&mut self) -> Option<Vec<Param>> {
        let mut params = Vec::new();
        for register in self.motion.carried.clone() {
            let first = match register.role {
                Role::Stepping(_) => continue,
                Role::Gathering { op: Op::Add | Op::Xor, .. } => {
                    let zeros = self.constant(|_| 0);
                    self.op(Op::SetLane, &[zeros, register.start])
                }
                _ => self.dup(register.start),
            };
            params.push(Param { node: self.params[&register.start], first, next: self.whole(register.next)? });
        }
        Some(params)
    }

    /// The stores that leave the carried registers as the next round's first trip needs them, or, if the plain
    /// loop `repeats` a trip, as this round's last did.
    pub fn results(&mut self, repeats: bool) -> Option<Vec<Inst>> {
        let done = self.graph.with_int(Op::Add, self.counter, self.count() - i64::from(repeats));
        let mut stores = Vec::new();
        for register in self.motion.carried.clone() {
            let value = match register.role {
                Role::Stepping(0) => continue,
                Role::Stepping(step) => self.graph.advance(register.start, done, step),
                Role::Lagging => {
                    let vector = self.whole(if repeats { register.start } else { register.next })?;
                    self.scalar(register, vector, self.count() - 1)
                }
                Role::Gathering { op, .. } => {
                    let total = self.total(register, op, repeats)?;
                    self.scalar(register, total, 0)
                }
            };
            stores.push(Inst::env_store(register.location.access(), value));
        }
        Some(stores)
    }

    /// Has in its first lane what all lanes have gathered.
    fn total(&mut self, register: Carried, op: Op, repeats: bool) -> Option<Value> {
        let (before, mut lanes, last) = (self.params[&register.start], self.whole(register.next)?, self.count() - 1);
        if repeats {
            let is_last = self.constant(|lane| -i64::from(lane == last));
            lanes = self.op(Op::Bitsel, &[is_last, before, lanes]);
        }
        for bytes in [8, 4].into_iter().filter(|&bytes| 8 * bytes >= self.bits).collect::<Vec<_>>() {
            let others = self.gather(std::array::from_fn(|byte| Some((lanes, byte as i64 ^ i64::from(bytes)))), false);
            lanes = self.op(op, &[lanes, others]);
        }
        Some(lanes)
    }

    fn scalar(&mut self, register: Carried, vector: Value, lane: i64) -> Value {
        let bits = self.graph.node(Inst::new(Op::GetLane, self.form(), &[vector]).with_imm(lane));
        match self.extent(register) {
            Some((length, is_signed)) => self.graph.field(bits, Field::low(length, is_signed)),
            None => self.graph.with_type(bits, register.location.ty),
        }
    }
}
