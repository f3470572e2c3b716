//! What the vector unit has been seen to be set to, and the guards that let code rely on it.
//!
//! A guard that fails leaves the region. If that happens often, the runtime samples the state at
//! the exit and makes the region again with more guesses, until there are too many.

use super::state::{Length, VectorState, Vtype};
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::{Cpu, Isa};
use rvrun_ir::{Cond, Link, Type, Value};
use smallvec::SmallVec;

/// How many configurations are remembered for one place in the code.
const MAX_SAMPLES: usize = 4;

/// How many a place is specialized for: those, and two ranges of lengths.
pub const MAX_GUESSES: usize = MAX_SAMPLES + 2;

/// Short lengths get a range of their own, but not one of fewer bytes than this.
const MIN_RANGE_BYTES: u32 = 64;

pub(super) type Guesses = SmallVec<[(Vtype, Length); MAX_GUESSES]>;

/// The states that a block has been entered with, for optimized code to speculate on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observed {
    vtypes: [u8; MAX_SAMPLES],
    lengths: [u16; MAX_SAMPLES],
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
        let (vtypes, rest) = bytes.split_at(MAX_SAMPLES);
        let (lengths, rest) = rest.split_at(2 * MAX_SAMPLES);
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
        other.samples().for_each(|(vtype, vl)| _ = self.add(vtype, vl));
        self
    }

    pub(super) fn with_vxrm(self, vxrm: u8) -> Observed {
        Observed { vxrm, ..self }
    }

    fn add(&mut self, vtype: Vtype, vl: u32) -> bool {
        let is_news = self.has_room() && self.samples().all(|sample| sample != (vtype, vl));
        if is_news {
            let index = usize::from(self.count);
            (self.vtypes[index], self.lengths[index]) = (vtype.bits() as u8, vl as u16);
            self.count += 1;
        }
        is_news
    }

    pub(super) fn has_room(&self) -> bool {
        usize::from(self.count) < MAX_SAMPLES
    }

    fn samples(self) -> impl Iterator<Item = (Vtype, u32)> {
        let sample = move |index: usize| Some((Vtype::new(self.vtypes[index].into())?, self.lengths[index].into()));
        (0..self.count.into()).filter_map(sample)
    }

    /// The configurations to specialize for, in the order in which to try them.
    pub(super) fn guesses(self, isa: &Isa) -> Guesses {
        let mut guesses = Guesses::new();
        for (vtype, _) in self.samples() {
            if guesses.iter().all(|guess| guess.0 != vtype) {
                guesses.extend(self.lengths(vtype, isa).map(|length| (vtype, length)));
            }
        }
        guesses
    }

    /// A power of two is likely to come again. Other lengths are likely what is left of an array.
    pub(super) fn lengths(self, vtype: Vtype, isa: &Isa) -> impl Iterator<Item = Length> {
        let vlmax = vtype.vlmax(isa);
        let seen = move || self.samples().filter(move |sample| sample.0 == vtype).map(|sample| sample.1);
        let is_partial = move |vl: &u32| (1..vlmax).contains(vl);
        let has_odd = seen().filter(is_partial).any(|vl| vl < 4 || !vl.is_power_of_two());
        let varies = has_odd && seen().filter(is_partial).count() > 1;
        let is_open = has_odd || self.count == 0 || !self.has_room() && seen().any(|vl| is_partial(&vl));

        let mut lengths = SmallVec::<[_; MAX_GUESSES]>::new();
        lengths.extend(seen().filter(|vl| !varies || !is_partial(vl)).map(Length::Exactly));
        // A strip-mined loop makes all its trips but the last with whole registers.
        lengths.extend((varies || self.count == 0).then_some(Length::Exactly(vlmax)));
        let longest = seen().max().unwrap_or(0);
        let short = (longest + longest / 2).next_power_of_two().max(MIN_RANGE_BYTES / vtype.sew() as u32);
        lengths.extend((varies && short < vlmax).then_some(Length::UpTo(short)));
        let has_whole = lengths.contains(&Length::Exactly(vlmax));
        lengths.extend(is_open.then(|| Length::UpTo(vlmax).at_most(vlmax - u32::from(has_whole && vlmax == 2))));
        lengths.into_iter()
    }
}

impl Lifter<'_> {
    /// For each guess that is right, runs `right`, which must end its block. Goes on if none is.
    ///
    /// `length` is `vl` before it is limited to VLMAX, and `objection` is not zero if `vtype` is another.
    pub(super) fn try_guesses(
        &self,
        guesses: &[(Vtype, Length)],
        length: Value,
        objection: impl Fn(Vtype) -> Option<Value>,
        right: impl Fn(Vtype, Length),
    ) {
        let is_new = |&index: &usize| !guesses[..index].contains(&guesses[index]);
        let mut distinct = (0..guesses.len()).filter(is_new).map(|index| guesses[index]).peekable();
        while let Some((vtype, vl)) = distinct.next() {
            let wrong = if distinct.peek().is_none() { self.cold_block() } else { self.block() };
            let unless = |cond, value, constant: u32| {
                let next = self.block();
                self.brcond(cond, value, i64::from(constant), wrong, next);
                self.switch_to(next);
            };
            match vl {
                Length::Exactly(vl) if vl == vtype.vlmax(self.target.isa) => unless(Cond::Ltu, length, vl),
                Length::Exactly(vl) => unless(Cond::Ne, length, vl),
                Length::UpTo(most) => unless(Cond::Geu, self.sub(length, 1), most),
            }
            objection(vtype).into_iter().for_each(|objection| unless(Cond::Ne, objection, 0));
            right(vtype, vl);
            self.switch_to(wrong);
        }
    }

    /// Leaves for `pc` if more can be learnt there, or if a range has covered nearly all. Returns whether it did.
    pub(super) fn leave_to_learn(&self, pc: u64, observed: Observed) -> bool {
        let has_range = || observed.guesses(self.target.isa).iter().any(|guess| matches!(guess.1, Length::UpTo(_)));
        let leaves = (observed.has_room() || has_range()) && self.entry() != Some(pc);
        if leaves {
            self.goto_tb(pc, Link::Head);
        }
        leaves
    }

    /// If the state is unknown in a region, checks the guesses and ends the block: the instruction is
    /// then lifted once more for each outcome. Returns whether it did so.
    pub fn speculate_on_vector_state(&self) -> bool {
        if !self.specializes() || self.vector.get() != VectorState::Unknown {
            return false;
        }
        let (observed, load) = (self.observed.get(), |offset| self.ld(Type::I64, offset));
        self.try_guesses(
            &observed.guesses(self.target.isa),
            load(offsets::VL),
            |vtype| Some(self.or(self.xor(load(offsets::VTYPE), vtype.bits() as i64), load(offsets::VSTART))),
            |vtype, vl| self.br(self.continuation(self.pc(), VectorState::Known { vtype, vl: Some(vl) })),
        );
        if !self.leave_to_learn(self.pc(), observed) {
            self.br(self.continuation(self.pc(), VectorState::Generic));
        }
        true
    }
}
