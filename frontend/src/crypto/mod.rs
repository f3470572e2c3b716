//! The primitives that the scalar and the vector cryptography instructions share.
//!
//! Each uses the host's instruction where it has one, and plain Rust where not.

/// Runs one SSE instruction on two blocks, and perhaps a third in `xmm0`, and gives the first one's
/// new value. It is None if the host lacks the feature.
macro_rules! host {
    ($feature:ident, $instruction:literal, $a:expr, $b:expr $(, $xmm0:expr)?) => {
        rvrun_host::has(rvrun_host::HostFeatures::$feature).then(|| {
            let mut a = $a.0;
            // SAFETY: the host has the instruction, which touches only its operands.
            unsafe {
                std::arch::asm!($instruction, inout(xmm_reg) a, in(xmm_reg) $b.0, $(in("xmm0") $xmm0.0,)? options(pure, nomem, nostack));
            }
            $crate::crypto::Block(a)
        })
    };
}

pub mod aes;
pub mod sigma;
pub mod sm4;

use std::arch::x86_64::{__m128i, _mm_xor_si128};
use std::mem::transmute;

/// 128 bits that stay in a vector register of the host, as a `u128` would not.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Block(__m128i);

impl Block {
    #[inline(always)]
    pub fn new(bits: u128) -> Block {
        // SAFETY: any bits make a block.
        unsafe { transmute(bits) }
    }

    #[inline(always)]
    pub fn of_words(words: [u32; 4]) -> Block {
        // SAFETY: any bits make a block.
        unsafe { transmute(words) }
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        // SAFETY: any bits make an integer.
        unsafe { transmute(self) }
    }

    #[inline(always)]
    pub fn words(self) -> [u32; 4] {
        // SAFETY: any bits make integers.
        unsafe { transmute(self) }
    }

    #[inline(always)]
    pub fn xor(self, other: Block) -> Block {
        // SAFETY: every x86-64 processor has SSE2.
        Block(unsafe { _mm_xor_si128(self.0, other.0) })
    }
}

/// The carry-less product.
#[inline]
pub fn clmul(a: u64, b: u64) -> u128 {
    let product = host!(PCLMUL, "pclmulqdq {}, {}, 0", Block::new(a.into()), Block::new(b.into()));
    product.map_or_else(|| plain_clmul(a, b), Block::bits)
}

#[cold]
fn plain_clmul(a: u64, b: u64) -> u128 {
    (0..64).fold(0, |product, bit| product ^ u128::from(a * (b >> bit & 1)) << bit)
}

/// Two rounds of SHA-256 on the first two of `words`, if the host has the instruction.
#[inline(always)]
pub fn sha256_rounds_on_host(feba: [u32; 4], hgdc: [u32; 4], words: [u32; 4]) -> Option<[u32; 4]> {
    let [feba, hgdc, words] = [Block::of_words(feba), Block::of_words(hgdc), Block::of_words(words)];
    host!(SHA, "sha256rnds2 {}, {}", hgdc, feba, words).map(Block::words)
}

/// Four words of SHA-256's schedule from the words 0 to 3, then 4 and 9 to 11, then 12 to 15.
#[inline(always)]
pub fn sha256_schedule_on_host(oldest: [u32; 4], middle: [u32; 4], recent: [u32; 4]) -> Option<[u32; 4]> {
    let partial = host!(SHA, "sha256msg1 {}, {}", Block::of_words(oldest), Block::of_words(middle))?;
    let sum = host!(NONE, "paddd {}, {}", partial, Block::of_words([middle[1], middle[2], middle[3], recent[0]]))?;
    host!(SHA, "sha256msg2 {}, {}", sum, Block::of_words(recent)).map(Block::words)
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_carry_less_products_are_right() {
        for product in [super::clmul, super::plain_clmul] {
            assert_eq!(product(0b111, 0b11), 0b1001);
            assert_eq!(product(u64::MAX, u64::MAX), u128::MAX / 3);
        }
    }
}
