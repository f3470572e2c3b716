//! The primitives that the scalar and the vector cryptography instructions share.
//!
//! Each uses the host's instruction where it has one, and plain Rust where not.

/// Runs one SSE instruction of two 128-bit operands, and perhaps a third in `xmm0`. It gives the first one's new value.
macro_rules! host {
    ($feature:tt, $instruction:literal, $a:expr, $b:expr $(, $xmm0:expr)?) => {
        std::arch::is_x86_feature_detected!($feature).then(|| {
            use std::{arch::x86_64::__m128i, mem::transmute};
            // SAFETY: the host has the instruction, which touches only its operands. Any bits suit both types.
            unsafe {
                let (mut a, b) = (transmute::<u128, __m128i>($a), transmute::<u128, __m128i>($b));
                std::arch::asm!($instruction, inout(xmm_reg) a, in(xmm_reg) b, $(in("xmm0") transmute::<u128, __m128i>($xmm0),)? options(pure, nomem, nostack));
                transmute::<__m128i, u128>(a)
            }
        })
    };
}

pub mod aes;
pub mod sigma;
pub mod sm4;

/// The carry-less product.
#[inline]
pub fn clmul(a: u64, b: u64) -> u128 {
    host!("pclmulqdq", "pclmulqdq {}, {}, 0", a.into(), b.into()).unwrap_or_else(|| plain_clmul(a, b))
}

#[cold]
fn plain_clmul(a: u64, b: u64) -> u128 {
    (0..64).fold(0, |product, bit| product ^ u128::from(a * (b >> bit & 1)) << bit)
}

/// Two rounds of SHA-256, if the words are its size and the host has the instruction.
#[inline(always)]
pub fn sha256_rounds_on_host<W: sigma::Word>(feba: [W; 4], hgdc: [W; 4], words: [W; 2]) -> Option<[W; 4]> {
    let pack = |words: &[W]| words.iter().rev().fold(0, |packed, &word| packed << 32 | u128::from(word.into()));
    if size_of::<W>() != 4 {
        return None;
    }
    let packed = host!("sha", "sha256rnds2 {}, {}", pack(&hgdc), pack(&feba), pack(&words))?;
    Some([0, 32, 64, 96].map(|place| W::from((packed >> place) as u32)))
}

/// The product in the field of 256 elements in which x^8 equals `modulus`.
const fn field_product(mut a: u8, mut b: u8, modulus: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        (a, b) = ((a << 1) ^ ((a >> 7) * modulus), b >> 1);
    }
    product
}

/// A map of bytes that multiplies by a polynomial modulo x^8 + 1, then adds a constant.
type Affine = (u8, u8);

/// An S-box that is an inversion in the field of `modulus`, between two affine maps.
const fn sbox(before: Affine, modulus: u8, after: Affine) -> [u8; 256] {
    let mut table = [0; 256];
    let mut index = 0;
    while index < table.len() {
        // The inverse is the 254th power, and 254 is 2 + 4 + ... + 128.
        let (mut square, mut inverse, mut steps) = (field_product(index as u8, before.0, 1) ^ before.1, 1, 7);
        while steps > 0 {
            square = field_product(square, square, modulus);
            inverse = field_product(inverse, square, modulus);
            steps -= 1;
        }
        table[index] = field_product(inverse, after.0, 1) ^ after.1;
        index += 1;
    }
    table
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
