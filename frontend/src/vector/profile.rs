//! What the vector unit has been seen to be set to, and the guards that let code rely on it.
//!
//! A guard that fails leaves the region. If that happens often, the runtime samples the state at
//! the exit and makes the region again with more guesses, until there are too many.

use super::state::{VectorState, Vtype};
use crate::Cpu;
use crate::cpu::offsets;
use crate::lift::Lifter;
use rvrun_ir::{Cond, Link, Type, Value};

/// How many configurations one place in the code is specialized for.
pub const MAX_GUESSES: usize = 4;

/// The states that a block has been entered with, for optimized code to speculate on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observed {
    vtypes: [u8; MAX_GUESSES],
    lengths: [u16; MAX_GUESSES],
    count: u8,
    pub(crate) vxrm: u8,
}

impl Observed {
    /// For a block that has not run.
    pub const NOTHING: Observed = Observed { vtypes: [0; _], lengths: [0; _], count: 0, vxrm: 0 };

    /// For keeping between runs.
    pub fn to_bits(self) -> u128 {
        let lengths = self.lengths.iter().flat_map(|length| length.to_le_bytes());
        let bytes = self.vtypes.into_iter().chain(lengths).chain([self.count, self.vxrm]);
        bytes.rev().fold(0, |bits, byte| bits << 8 | u128::from(byte))
    }

    pub fn from_bits(bits: u128) -> Observed {
        let bytes = bits.to_le_bytes();
        let (vtypes, rest) = bytes.split_at(MAX_GUESSES);
        let (lengths, rest) = rest.split_at(2 * MAX_GUESSES);
        Observed {
            vtypes: std::array::from_fn(|index| vtypes[index]),
            lengths: std::array::from_fn(|index| u16::from_le_bytes(lengths.as_chunks().0[index])),
            count: rest[0],
            vxrm: rest[1],
        }
    }

    pub fn of(cpu: &Cpu) -> Observed {
        let mut observed = Observed::NOTHING;
        observed.learn(cpu);
        observed
    }

    /// Takes one more sample. Returns whether it was news, so that another may be too.
    pub fn learn(&mut self, cpu: &Cpu) -> bool {
        self.vxrm = cpu.vxrm as u8;
        Vtype::new(cpu.vtype).is_some_and(|vtype| self.add(vtype, cpu.vl as u32))
    }

    /// These samples, and then those of `other`.
    pub fn and(mut self, other: Observed) -> Observed {
        other.guesses().for_each(|(vtype, vl)| _ = self.add(vtype, vl));
        self
    }

    pub(super) fn with_vxrm(self, vxrm: u8) -> Observed {
        Observed { vxrm, ..self }
    }

    fn add(&mut self, vtype: Vtype, vl: u32) -> bool {
        let is_news = self.has_room() && self.guesses().all(|guess| guess != (vtype, vl));
        if is_news {
            let index = usize::from(self.count);
            (self.vtypes[index], self.lengths[index]) = (vtype.bits() as u8, vl as u16);
            self.count += 1;
        }
        is_news
    }

    pub(super) fn has_room(&self) -> bool {
        usize::from(self.count) < MAX_GUESSES
    }

    pub(super) fn guesses(self) -> impl Iterator<Item = (Vtype, u32)> {
        let guess = move |index: usize| Some((Vtype::new(self.vtypes[index].into())?, self.lengths[index].into()));
        (0..self.count.into()).filter_map(guess)
    }
}

impl Lifter<'_> {
    /// Runs `right`, which must end its block, unless one of `objections` holds. Otherwise it goes on.
    pub(super) fn try_guess(&self, objections: &[(Cond, Value, u32)], is_last: bool, right: impl FnOnce()) {
        let wrong = if is_last { self.cold_block() } else { self.block() };
        for &(cond, value, constant) in objections {
            let next = self.block();
            self.brcond(cond, value, i64::from(constant), wrong, next);
            self.switch_to(next);
        }
        right();
        self.switch_to(wrong);
    }

    /// Leaves for `pc`, if more can be learnt there. Returns whether it did.
    pub(super) fn leave_to_learn(&self, pc: u64, observed: Observed) -> bool {
        let can_learn = observed.has_room() && self.entry() != Some(pc);
        if can_learn {
            self.goto_tb(pc, Link::Head);
        }
        can_learn
    }

    /// If the state is unknown in a region, checks the guesses and ends the block: the instruction is
    /// then lifted once more for each outcome. Returns whether it did so.
    pub fn speculate_on_vector_state(&self) -> bool {
        if !self.specializes() || self.vector.get() != VectorState::Unknown {
            return false;
        }
        let (observed, load) = (self.observed.get(), |offset| self.ld(Type::I64, offset));
        let mut guesses = observed.guesses().peekable();
        while let Some((vtype, vl)) = guesses.next() {
            let differs = |offset, expected: u64| self.xor(load(offset), expected as i64);
            let configuration = self.or(differs(offsets::VTYPE, vtype.bits()), differs(offsets::VL, vl.into()));
            let objection = (Cond::Ne, self.or(configuration, load(offsets::VSTART)), 0);
            self.try_guess(&[objection], guesses.peek().is_none(), || {
                self.br(self.continuation(self.pc(), VectorState::Known { vtype, vl: Some(vl) }));
            });
        }
        if !self.leave_to_learn(self.pc(), observed) {
            self.br(self.continuation(self.pc(), VectorState::Generic));
        }
        true
    }
}
