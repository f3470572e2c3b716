//! The guest's extensions and parameters.

bitflags::bitflags! {
    /// Extensions of RV64I. A flag's name is the extension's.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        const I = 1 << 0;
        const M = 1 << 1;
        const A = 1 << 2;
        const F = 1 << 3;
        const D = 1 << 4;
        const C = 1 << 5;
        const V = 1 << 6;
        const ZICNTR = 1 << 7;
        const ZICOND = 1 << 8;
        const ZICSR = 1 << 9;
        const ZIFENCEI = 1 << 10;
        const ZBA = 1 << 11;
        const ZBB = 1 << 12;
        const ZBS = 1 << 13;
    }
}

impl Features {
    /// Some instructions of these are missing, so a guest must not be led to choose them.
    const INCOMPLETE: Features = Features::V;

    /// The extensions' names, in lower case.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase())
    }
}

/// The processor that the guest runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    pub features: Features,
    /// The bits of one vector register: a power of two from 128 to `MAX_VLEN`.
    pub vlen: u32,
}

impl Default for Isa {
    fn default() -> Isa {
        Isa { features: Features::all(), vlen: 128 }
    }
}

impl Isa {
    pub fn vlenb(&self) -> u32 {
        self.vlen / 8
    }

    /// The extensions that the guest is told of.
    pub fn advertised(&self) -> Features {
        self.features - Features::INCOMPLETE
    }
}
