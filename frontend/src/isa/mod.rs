//! The guest's extensions and parameters.

mod features;
mod options;

pub use features::{EXTENSIONS, Extension, Features};
pub use options::IsaError;

/// The size of a cache block, as Zic64b has it.
pub const CACHE_BLOCK_BYTES: u64 = 64;

/// The processor that the guest runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    pub features: Features,
    /// The bits of one vector register: a power of two from 128 to `MAX_VLEN`.
    pub vlen: u32,
    /// Tail-agnostic elements become all ones instead of staying as they were.
    pub tail_ones: bool,
    /// So do mask-agnostic ones.
    pub mask_ones: bool,
}

impl Default for Isa {
    fn default() -> Isa {
        Isa { features: Features::all(), vlen: 128, tail_ones: false, mask_ones: false }
    }
}

impl Isa {
    pub fn vlenb(&self) -> u32 {
        self.vlen / 8
    }
}
