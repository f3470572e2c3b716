//! What the lifter knows of the vector unit's configuration.
//!
//! A region holds a version of a block for each state that it is reached in. Where the state is
//! known, instructions expand inline. Elsewhere they call helpers, which read it at run time.

use crate::table::Insn;
use crate::{Cpu, Isa};

/// A legal value of the `vtype` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vtype(u8);

impl Vtype {
    pub fn new(bits: u64) -> Option<Vtype> {
        let vtype = Vtype(u8::try_from(bits).ok()?);
        // With ELEN = 64, a fractional register must hold one element of every width that it allows.
        (vtype.sew_log2() <= 6 && vtype.lmul_log2() >= -3 && vtype.ratio_log2() <= 6).then_some(vtype)
    }

    /// The thread's `vtype`. If that is illegal, this is some legal one.
    #[inline]
    pub fn of(cpu: &Cpu) -> Vtype {
        Vtype(cpu.vtype as u8)
    }

    /// Every pair of SEW and LMUL.
    pub fn all() -> impl Iterator<Item = Vtype> {
        (0..32).filter_map(Vtype::new)
    }

    pub fn bits(self) -> u64 {
        self.0.into()
    }

    pub fn is_tail_agnostic(self) -> bool {
        self.0 & 0x40 != 0
    }

    pub fn is_mask_agnostic(self) -> bool {
        self.0 & 0x80 != 0
    }

    /// The element width in bytes.
    #[inline]
    pub fn sew(self) -> usize {
        1 << (self.0 >> 3 & 3)
    }

    /// Of the registers that VLMAX elements of `size` bytes take.
    pub fn emul_log2(self, size: usize) -> i32 {
        3 + size.ilog2() as i32 - self.ratio_log2()
    }

    /// Of the element width in bits.
    fn sew_log2(self) -> i32 {
        3 + i32::from(self.0 >> 3 & 7)
    }

    fn lmul_log2(self) -> i32 {
        i32::from((self.0 << 5) as i8 >> 5)
    }

    /// Of SEW / LMUL.
    fn ratio_log2(self) -> i32 {
        self.sew_log2() - self.lmul_log2()
    }

    pub fn vlmax(self, isa: &Isa) -> u32 {
        isa.vlen >> self.ratio_log2()
    }
}

/// What is known of `vl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Exactly(u32),
    /// It is at least one.
    UpTo(u32),
}

impl Length {
    pub fn most(self) -> u32 {
        let (Length::Exactly(most) | Length::UpTo(most)) = self;
        most
    }

    pub fn at_most(self, vlmax: u32) -> Length {
        match self {
            Length::UpTo(most) if most.min(vlmax) > 1 => Length::UpTo(most.min(vlmax)),
            _ => Length::Exactly(self.most().min(vlmax)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorState {
    /// Nothing is known yet, and the profile may be tried.
    Unknown,
    /// Nothing is known, and nothing is to be guessed.
    Generic,
    /// `vstart` is zero.
    Known { vtype: Vtype, vl: Option<Length> },
}

impl VectorState {
    /// `vtype` and `vl`, if something is known of both.
    pub fn configuration(self) -> Option<(Vtype, Length)> {
        match self {
            VectorState::Known { vtype, vl } => Some((vtype, vl?)),
            _ => None,
        }
    }
}

pub enum StateUse {
    Reads,
    Replaces,
}

/// What `insn` does with the configuration.
pub fn state_use(insn: &Insn) -> Option<StateUse> {
    let is_vector = insn.row.features.contains(crate::Features::V) && !super::rows::memory::ignores_configuration(insn);
    is_vector.then(|| if super::config::replaces_state(insn) { StateUse::Replaces } else { StateUse::Reads })
}
