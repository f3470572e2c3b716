//! What the IR knows of `env`: its header, and the helpers that work on it.

use smallvec::SmallVec;
use std::mem::offset_of;
use std::ops::Range;

/// The start of every `env`. The guest's own state follows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Header {
    /// Where the guest goes on. It is up to date only outside translated code.
    pub pc: u64,
    /// The address that a `Trap::Misaligned` is about.
    pub fault_address: u64,
    /// Only the floating-point ops reach this, since a backend may keep part of it in the host's unit.
    pub float: FloatState,
    /// The host's unit rounds in the dynamic mode now, and its flags count, but for the invalid one.
    /// A helper may then compute on it.
    pub is_float_on_host: bool,
}

impl Header {
    pub const PC: u32 = offset_of!(Header, pc) as u32;
    pub const FAULT_ADDRESS: u32 = offset_of!(Header, fault_address) as u32;
}

/// The sticky exception flags and the dynamic rounding mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct FloatState {
    /// The bits of `float::flags`.
    pub flags: u8,
    /// Three bits, of which the first five values are those of `Rounding`.
    pub mode: u8,
}

/// A host function that translated code calls with `env` and up to four integers.
pub type HelperFn = unsafe extern "C" fn(*mut Header, u64, u64, u64, u64) -> u64;

#[derive(Clone, Copy, Debug)]
pub struct Helper {
    pub name: &'static str,
    /// Tells apart the helpers of one name, such as those for each element width.
    pub variant: u8,
    pub code: HelperFn,
}

/// Ranges of bytes of `env`.
pub type EnvRanges = SmallVec<[Range<u32>; 6]>;

/// One call of a helper, and all of `env` that it may touch. Any helper may raise floating-point flags.
#[derive(Clone, Debug)]
pub struct HelperCall {
    pub helper: Helper,
    pub reads: EnvRanges,
    /// It need not write all of these bytes.
    pub writes: EnvRanges,
}

impl HelperCall {
    /// A call that touches nothing in `env`.
    pub fn new(helper: Helper) -> HelperCall {
        HelperCall { helper, reads: EnvRanges::new(), writes: EnvRanges::new() }
    }

    pub fn reading(mut self, range: Range<u32>) -> HelperCall {
        self.reads.push(range);
        self
    }

    pub fn writing(mut self, range: Range<u32>) -> HelperCall {
        self.writes.push(range);
        self
    }
}
