//! The rounds of AES. Byte 0 of a state is its lowest.

use super::{Block, field_product, sbox};

const MODULUS: u8 = 0x1b;
static SBOX: [u8; 256] = sbox((1, 0), MODULUS, (0x1f, 0x63));
static INVERSE_SBOX: [u8; 256] = sbox((0x4a, 0x05), MODULUS, (1, 0));

/// ShiftRows, SubBytes, MixColumns and AddRoundKey.
#[inline]
pub fn encrypt(state: Block, key: Block) -> Block {
    host!(AES, "aesenc {}, {}", state, key).unwrap_or_else(|| mix(forward(state), [2, 3, 1, 1]).xor(key))
}

/// ShiftRows, SubBytes and AddRoundKey.
#[inline]
pub fn encrypt_last(state: Block, key: Block) -> Block {
    host!(AES, "aesenclast {}, {}", state, key).unwrap_or_else(|| forward(state).xor(key))
}

/// InvShiftRows, InvSubBytes and AddRoundKey.
#[inline]
pub fn decrypt_last(state: Block, key: Block) -> Block {
    host!(AES, "aesdeclast {}, {}", state, key).unwrap_or_else(|| backward(state).xor(key))
}

/// InvShiftRows, InvSubBytes, AddRoundKey and InvMixColumns.
#[inline]
pub fn decrypt(state: Block, key: Block) -> Block {
    unmix(decrypt_last(state, key))
}

/// InvMixColumns.
#[inline]
pub fn unmix(state: Block) -> Block {
    host!(AES, "aesimc {}, {}", state, state).unwrap_or_else(|| mix(state, [14, 11, 13, 9]))
}

/// The key schedule's SubWord. ShiftRows leaves four equal columns as they are.
#[inline]
pub fn substitute_word(word: u32) -> u32 {
    encrypt_last(Block::of_words([word; 4]), Block::new(0)).words()[0]
}

/// The key schedule's RotWord, SubWord and constant, for a round from 0 to 9.
#[inline]
pub fn schedule_word(word: u32, round: usize) -> u32 {
    substitute_word(word.rotate_right(8)) ^ [0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36][round]
}

#[cold]
fn forward(state: Block) -> Block {
    by_byte(state, |bytes, index| SBOX[usize::from(bytes[index * 5 % 16])])
}

#[cold]
fn backward(state: Block) -> Block {
    by_byte(state, |bytes, index| INVERSE_SBOX[usize::from(bytes[index * 13 % 16])])
}

/// Multiplies each column by the circulant matrix whose first row is `factors`.
#[cold]
fn mix(state: Block, factors: [u8; 4]) -> Block {
    by_byte(state, |bytes, index| {
        let term = |step: usize| field_product(bytes[index & 12 | (index + step) & 3], factors[step], MODULUS);
        term(0) ^ term(1) ^ term(2) ^ term(3)
    })
}

fn by_byte(state: Block, byte: impl Fn(&[u8; 16], usize) -> u8) -> Block {
    Block::new(u128::from_le_bytes(std::array::from_fn(|index| byte(&state.bits().to_le_bytes(), index))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first round of the example in FIPS 197, appendix C.1.
    #[test]
    fn plain_and_host_rounds_are_right() {
        let [start, shifted, mixed] = [
            0x00102030405060708090a0b0c0d0e0f0,
            0x6353e08c0960e104cd70b751bacad0e7,
            0x5f72641557f5bc92f7be3b291db9f91a,
        ]
        .map(|text: u128| Block::new(text.swap_bytes()));
        let zero = Block::new(0);
        let check = |both: [Block; 2], expected: Block| assert_eq!(both.map(Block::bits), [expected.bits(); 2]);
        check([forward(start), encrypt_last(start, zero)], shifted);
        check([mix(shifted, [2, 3, 1, 1]), encrypt(start, zero)], mixed);
        check([mix(mixed, [14, 11, 13, 9]), unmix(mixed)], shifted);
        check([backward(shifted), decrypt_last(shifted, zero)], start);
        assert!((0..=255).all(|byte: u8| INVERSE_SBOX[usize::from(SBOX[usize::from(byte)])] == byte));
    }
}
