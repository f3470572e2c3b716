//! Finds the row that an instruction's bits match, and takes out its operands.

use super::{Kind, Role, Row, rows};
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
    static BUCKETS: [OnceLock<Box<[Decoder]>>; 256 + 32] = [const { OnceLock::new() }; _];
    let (key_mask, key) = match length_of(bits) {
        4 => (0x707f, bits >> 2 & 31 | (bits >> 12 & 7) << 5),
        _ => (0xe003, 256 + (bits & 3 | (bits >> 13 & 7) << 2)),
    };
    let candidates = || rows().filter(|row| (bits ^ row.bits) & row.mask & key_mask == 0).map(Decoder::new).collect();
    let bucket = BUCKETS[key as usize].get_or_init(candidates);
    bucket.iter().find(|decoder| decoder.matches(bits)).map(|decoder| decoder.unpack(bits))
}

/// Takes all operands of one row out of an instruction without a branch. Code that runs once is
/// decoded once, so mispredictions would be most of the cost.
struct Decoder {
    row: &'static Row,
    mask: u32,
    bits: u32,
    /// Some of these bits must be set.
    nonzero: u32,
    /// Each run of bits is rotated to its place in one word, and masked.
    rotations: [u8; MAX_RUNS],
    masks: [u64; MAX_RUNS],
    biases: u64,
    bits_above_sign: u8,
}

const MAX_RUNS: usize = 8;

/// Where each field lies in that word.
const RD: u8 = 0;
const RS1: u8 = 6;
const RS2: u8 = 12;
const RS3: u8 = 18;
const MODE: u8 = 24;
const IMM: u8 = 32;

impl Decoder {
    fn new(row: &'static Row) -> Decoder {
        let (rotations, masks) = Default::default();
        let mut decoder = Decoder {
            row,
            mask: row.mask,
            bits: row.bits,
            nonzero: u32::MAX,
            rotations,
            masks,
            biases: 0,
            bits_above_sign: 0,
        };
        let mut count = 0;
        for operand in row.operands() {
            let places: &[u8] = match operand.role {
                Role::Rd => &[RD],
                Role::Rs1 => &[RS1],
                Role::Rs2 => &[RS2],
                Role::Rs3 => &[RS3],
                Role::RdAndRs1 => &[RD, RS1],
                Role::Mode => &[MODE],
                Role::Imm => &[IMM],
            };
            for &place in places {
                decoder.biases |= u64::from(operand.bias) << place;
                for &(from, length, to) in operand.runs {
                    decoder.rotations[count] = (place + to).wrapping_sub(from);
                    decoder.masks[count] = ((1 << length) - 1) << (place + to);
                    count += 1;
                }
            }
            decoder.nonzero &= if operand.nonzero { operand.mask() } else { u32::MAX };
            decoder.bits_above_sign |= operand.bits_above_sign();
        }
        decoder
    }

    /// No instruction is all zeros, so a row without such an operand passes the second test.
    #[inline]
    fn matches(&self, bits: u32) -> bool {
        (bits & self.mask == self.bits) & (bits & self.nonzero != 0)
    }

    #[inline]
    fn unpack(&self, bits: u32) -> Insn {
        let runs = self.rotations.iter().zip(self.masks);
        let word = runs
            .fold(self.biases, |word, (&rotation, mask)| word + (u64::from(bits).rotate_left(rotation.into()) & mask));
        let [rd, rs1, rs2, rs3, mode] = [RD, RS1, RS2, RS3, MODE].map(|place| (word >> place) as u8 & 63);
        let imm = ((word >> IMM) as i64) << self.bits_above_sign >> self.bits_above_sign;
        Insn { row: self.row, bits, rd, rs1, rs2, rs3, mode, imm }
    }
}
