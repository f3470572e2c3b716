//! Finds the row that an instruction's bits match, and takes out its operands.

use super::{Kind, Row, rows};
use crate::Features;
use crate::scalar::csr;
use std::sync::OnceLock;

/// A decoded instruction. Operands that it lacks are zero.
#[derive(Clone, Copy, Debug)]
pub struct Insn {
    pub row: &'static Row,
    pub bits: u32,
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    pub rs3: u8,
    /// See `Role::Mode`.
    pub mode: u8,
    pub imm: i64,
}

impl Insn {
    /// The extensions that it needs and a processor with `features` lacks.
    pub fn missing_features(&self, features: Features) -> Features {
        let register = self.row.operands().find(|operand| operand.kind == Kind::Csr).and_then(|_| csr(self.imm));
        let own = if self.row.is_available(features) { Features::empty() } else { self.row.features };
        register.map_or(own, |register| own | register.feature) - features
    }
}

/// The length in bytes of the instruction that starts with these bits.
#[inline]
pub fn length_of(bits: u32) -> u64 {
    if bits & 3 == 3 { 4 } else { 2 }
}

/// Decodes an instruction of any extension. A compressed one is in the low half of `bits`.
#[inline]
pub fn decode(bits: u32) -> Option<Insn> {
    // A short run decodes few kinds of instruction, so each bucket is filled when it is first needed.
    static BUCKETS: [OnceLock<Box<[&Row]>>; 256 + 32] = [const { OnceLock::new() }; _];
    let (key_mask, key) = match length_of(bits) {
        4 => (0x707f, bits >> 2 & 31 | (bits >> 12 & 7) << 5),
        _ => (0xe003, 256 + (bits & 3 | (bits >> 13 & 7) << 2)),
    };
    let candidates = || rows().filter(|row| (bits ^ row.bits) & row.mask & key_mask == 0).collect();
    let bucket = BUCKETS[key as usize].get_or_init(candidates);
    bucket.iter().filter(|row| bits & row.mask == row.bits).find_map(|&row| {
        let mut insn = Insn { row, bits, rd: 0, rs1: 0, rs2: 0, rs3: 0, mode: 0, imm: 0 };
        for operand in row.operands() {
            operand.fill(&mut insn, operand.extract(bits)?);
        }
        Some(insn)
    })
}
