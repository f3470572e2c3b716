//! The state of one guest thread. It is the `env` of the IR.

use crate::Isa;
use crate::vector::{Sticky, VectorFile, Vtype};
use rvrun_ir::{Header, Rounding, float};
use std::mem::offset_of;

pub const MAX_VLEN: u32 = 1024;
pub(crate) const NO_RESERVATION: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Cpu {
    pub header: Header,
    /// `x[0]` is never written.
    pub x: [u64; 32],
    /// Narrower numbers are NaN-boxed.
    pub f: [u64; 32],
    /// The address of the last `lr`. Bit 0 is set if it took a word, not a doubleword.
    reserved_address: u64,
    reserved_value: u64,
    pub vl: u64,
    pub vtype: u64,
    pub vstart: u64,
    pub vxrm: u64,
    pub(crate) vxsat: Sticky,
    pub masking: PointerMasking,
    pub(crate) isa: Isa,
    pub(crate) v: VectorFile,
}

// The words that a backend carries are `a0` to `a5`, which compilers use first, and the resident one is `sp`.
const _: () = assert!(offsets::x(0) == rvrun_ir::words::offset(0));

impl Cpu {
    /// The bit of `vtype` that says that it is illegal.
    pub const VILL: u64 = 1 << 63;

    pub fn new(isa: &Isa) -> Cpu {
        Cpu {
            header: Header::default(),
            x: [0; 32],
            f: [0; 32],
            reserved_address: NO_RESERVATION,
            reserved_value: 0,
            vl: 0,
            vtype: Cpu::VILL,
            vstart: 0,
            vxrm: 0,
            vxsat: Sticky::new(false),
            masking: PointerMasking::default(),
            isa: *isa,
            v: VectorFile::ZERO,
        }
    }

    pub fn fcsr(&self) -> u32 {
        u32::from(self.header.float.mode) << 5 | u32::from(self.header.float.flags)
    }

    pub fn set_fcsr(&mut self, fcsr: u32) {
        self.header.float.flags = fcsr as u8 & float::flags::ALL;
        self.header.float.mode = fcsr as u8 >> 5;
    }

    pub fn vcsr(&self) -> u64 {
        self.vxrm << 1 | u64::from(self.vxsat.is_set())
    }

    pub fn set_vcsr(&mut self, vcsr: u64) {
        (self.vxrm, self.vxsat) = (vcsr >> 1 & 3, Sticky::new(vcsr & 1 != 0));
    }

    /// Sets `vtype` and `vl` as `vsetvl` does. Translated code relies on the two being consistent.
    pub fn configure_vectors(&mut self, vtype: u64, requested: u64) {
        let legal = Vtype::new(vtype).map(|legal| (vtype, requested.min(legal.vlmax(&self.isa).into())));
        (self.vtype, self.vl) = legal.unwrap_or((Cpu::VILL, 0));
    }

    pub fn vlenb(&self) -> u64 {
        self.isa.vlenb().into()
    }

    /// All 32 vector registers.
    pub fn vector_bytes(&self) -> &[u8] {
        &self.v.0[..32 * self.vlenb() as usize]
    }

    pub fn vector_bytes_mut(&mut self) -> &mut [u8] {
        let length = 32 * self.vlenb() as usize;
        &mut self.v.0[..length]
    }

    /// Makes the next `sc` fail, as every return from the kernel does.
    pub fn drop_reservation(&mut self) {
        self.reserved_address = NO_RESERVATION;
    }

    /// What code must be specialized on to run this thread as it is now.
    pub fn mode(&self) -> Mode {
        let rounding = match self.header.float.mode {
            0..4 => Some(Rounding::Dynamic),
            4 => Some(Rounding::NearestAway),
            _ => None,
        };
        Mode { rounding, tag_bits: self.masking.tag_bits }
    }

    /// The pointer that translated code and helpers know as `env`.
    pub fn as_env(&mut self) -> *mut Header {
        std::ptr::from_mut(self).cast()
    }
}

/// Supm: the top bits of a data address may hold a tag, which accesses ignore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PointerMasking {
    /// 0, 7 or 16. It is a part of the `Mode`.
    pub tag_bits: u8,
}

impl PointerMasking {
    #[inline(always)]
    pub fn untagged(self, address: u64) -> u64 {
        ((address << self.tag_bits) as i64 >> self.tag_bits) as u64
    }
}

/// The part of a thread's state that changes so rarely that all code is specialized on it.
/// An instruction that may change it leaves by `Trap::Yield`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode {
    /// What a dynamic rounding mode stands for: the host has only four. None if `frm` is reserved.
    pub(crate) rounding: Option<Rounding>,
    pub(crate) tag_bits: u8,
}

impl Default for Mode {
    fn default() -> Mode {
        Mode { rounding: Some(Rounding::Dynamic), tag_bits: 0 }
    }
}

/// Where each register lies in `env`.
pub(crate) mod offsets {
    use super::{Cpu, Isa, offset_of};

    pub const RESERVED_ADDRESS: u32 = offset_of!(Cpu, reserved_address) as u32;
    pub const RESERVED_VALUE: u32 = offset_of!(Cpu, reserved_value) as u32;
    pub const VL: u32 = offset_of!(Cpu, vl) as u32;
    pub const VTYPE: u32 = offset_of!(Cpu, vtype) as u32;
    pub const VSTART: u32 = offset_of!(Cpu, vstart) as u32;
    pub const VXRM: u32 = offset_of!(Cpu, vxrm) as u32;
    pub const VXSAT: u32 = offset_of!(Cpu, vxsat) as u32;

    pub const fn x(register: u8) -> u32 {
        offset_of!(Cpu, x) as u32 + 8 * register as u32
    }

    pub const fn f(register: u8) -> u32 {
        offset_of!(Cpu, f) as u32 + 8 * register as u32
    }

    pub fn v(register: u8, isa: &Isa) -> u32 {
        offset_of!(Cpu, v) as u32 + isa.vlenb() * u32::from(register)
    }
}
