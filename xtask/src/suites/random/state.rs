//! A case's state, as one block of the guest's memory: registers, the traps taken, and data.

use super::values::{FLAVORS, Flavor, boxed, element};
use crate::guest::Random;

pub const X: usize = 0;
pub const F: usize = 256;
pub const CSR: usize = 512;
pub const CSRS: [&str; 5] = ["vl", "vtype", "fcsr", "vcsr", "vstart"];
/// The address of the case's code.
pub const ENTRY: usize = CSR + 8 * CSRS.len();
/// The bytes in use of the list that follows, which has the address of each instruction that trapped.
pub const TRAPS: usize = ENTRY + 8;
pub const V: usize = 1024;

/// The bytes that an access may reach past its element's address: a segment, or a cache block.
pub const SLACK: usize = 64;

/// The parts whose place depends on the size of a vector register.
#[derive(Clone, Copy)]
pub struct Layout {
    pub vlenb: usize,
}

impl Layout {
    /// How far accesses may go either way from `origin`.
    pub fn reach(self) -> usize {
        16 * self.vlenb + 256
    }

    /// Eight registers' worth of indices within `reach`, in elements of `bytes` bytes.
    pub fn indices(self, bytes: usize) -> usize {
        V + (32 + 8 * bytes.ilog2() as usize) * self.vlenb
    }

    fn data(self) -> usize {
        self.indices(16)
    }

    pub fn origin(self) -> usize {
        self.data() + self.reach() + SLACK
    }

    pub fn size(self) -> usize {
        self.origin() + self.reach() + 2 * SLACK
    }

    /// A block whose numbers mostly have `bits` bits.
    pub fn random_block(self, random: &mut Random, bits: u32) -> Vec<u8> {
        let width = |random: &mut Random| random.pick(&[bits, bits, bits, bits, bits, (2 * bits).min(64), 16, 32, 64]);
        let mut block = Vec::new();
        for _ in 0..32 {
            let (flavor, bits) =
                (random.pick(&[Flavor::Integer, Flavor::Integer, Flavor::Noise]), random.pick(&[bits, 32, 64, 64]));
            block.extend(((element(random, flavor, bits) as i64) << (64 - bits) >> (64 - bits)).to_le_bytes());
        }
        for _ in 0..32 {
            let bits = width(random).max(16);
            block.extend(boxed(random, bits).to_le_bytes());
        }
        let flags = if random.one_in(4) { random.below(32) } else { 0 };
        let fcsr = random.pick(&[0, 0, 0, 1, 2, 3, 4]) << 5 | flags;
        let vcsr = random.below(4) << 1 | u64::from(random.one_in(4));
        block.extend([random.below(9), (bits.ilog2() as u64 - 3) << 3, fcsr, vcsr, 0].map(u64::to_le_bytes).concat());
        block.resize(V, 0);

        let fill = |block: &mut Vec<u8>, random: &mut Random, end: usize| {
            while block.len() < end {
                let (flavor, bits) = (random.pick(&FLAVORS), width(random));
                for _ in 0..(self.vlenb << random.below(4)) * 8 / bits as usize {
                    block.extend(&element(random, flavor, bits).to_le_bytes()[..bits as usize / 8]);
                }
            }
            block.truncate(end);
        };
        fill(&mut block, random, self.indices(1));
        for bytes in [1, 2, 4, 8] {
            for _ in 0..8 * self.vlenb / bytes {
                block.extend(&random.below(self.reach() as u64).to_le_bytes()[..bytes]);
            }
        }
        fill(&mut block, random, self.size());
        block
    }

    /// The name and the bytes of the register, or the part of memory, that holds `offset`.
    pub fn part(self, offset: usize) -> (String, std::ops::Range<usize>) {
        let within = |start: usize, size: usize, name: &dyn Fn(usize) -> String| {
            let index = (offset - start) / size;
            (name(index), start + index * size..start + (index + 1) * size)
        };
        match offset {
            ..F => within(X, 8, &|index| format!("x{index}")),
            F..CSR => within(F, 8, &|index| format!("f{index}")),
            CSR..ENTRY => within(CSR, 8, &|index| CSRS[index].into()),
            ENTRY..V => within(ENTRY, 8, &|_| "traps".into()),
            _ if offset < self.indices(1) => within(V, self.vlenb, &|index| format!("v{index}")),
            _ => within(0, 16, &|index| format!("memory at {:#x}", index * 16)),
        }
    }
}

pub fn word(block: &[u8], offset: usize) -> u64 {
    block[offset..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// The addresses of the instructions that trapped.
pub fn traps(block: &[u8]) -> impl Iterator<Item = u64> {
    (1..=word(block, TRAPS) as usize / 8).map(|index| word(block, TRAPS + 8 * index))
}
