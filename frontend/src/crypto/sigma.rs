//! The functions of SHA-2 and SM3 that mix the bits of one word.

use std::ops::{BitAnd, BitXor, Shr};

/// The exclusive or of two right rotations of a word and a third, or else a right shift.
#[derive(Clone, Copy)]
pub struct Sigma {
    pub counts: [u32; 3],
    pub last_shifts: bool,
}

const fn rotating(counts: [u32; 3]) -> Sigma {
    Sigma { counts, last_shifts: false }
}

const fn shifting(counts: [u32; 3]) -> Sigma {
    Sigma { counts, last_shifts: true }
}

pub struct Sha2 {
    pub sum0: Sigma,
    pub sum1: Sigma,
    pub sig0: Sigma,
    pub sig1: Sigma,
}

#[rustfmt::skip]
pub const SHA256: Sha2 = Sha2 { sum0: rotating([2, 13, 22]), sum1: rotating([6, 11, 25]), sig0: shifting([7, 18, 3]), sig1: shifting([17, 19, 10]) };
#[rustfmt::skip]
pub const SHA512: Sha2 = Sha2 { sum0: rotating([28, 34, 39]), sum1: rotating([14, 18, 41]), sig0: shifting([1, 8, 7]), sig1: shifting([19, 61, 6]) };
pub const SM3_P0: Sigma = rotating([0, 32 - 9, 32 - 17]);
pub const SM3_P1: Sigma = rotating([0, 32 - 15, 32 - 23]);

impl Sigma {
    #[inline(always)]
    pub fn of<W: Word>(self, word: W) -> W {
        let [first, second, last] = self.counts;
        word.rotated(first) ^ word.rotated(second) ^ if self.last_shifts { word >> last } else { word.rotated(last) }
    }
}

/// The word of a hash function.
pub trait Word: Copy + BitAnd<Output = Self> + BitXor<Output = Self> + Shr<u32, Output = Self> {
    const SHA2: Sha2;
    fn plus(self, other: Self) -> Self;
    fn rotated(self, count: u32) -> Self;
}

macro_rules! word {
    ($ty:ty, $sha2:ident) => {
        impl Word for $ty {
            const SHA2: Sha2 = $sha2;

            #[inline(always)]
            fn plus(self, other: $ty) -> $ty {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn rotated(self, count: u32) -> $ty {
                self.rotate_right(count)
            }
        }
    };
}

word!(u32, SHA256);
word!(u64, SHA512);
