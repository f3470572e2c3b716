//! The rounds of AES. Byte 0 of a state is its lowest.

use super::{field_product, sbox};

const MODULUS: u8 = 0x1b;
static SBOX: [u8; 256] = sbox((1, 0), MODULUS, (0x1f, 0x63));
static INVERSE_SBOX: [u8; 256] = sbox((0x4a, 0x05), MODULUS, (1, 0));

/// ShiftRows, SubBytes, MixColumns and AddRoundKey.
#[inline]
pub fn encrypt(state: u128, key: u128) -> u128 {
    host!("aes", "aesenc {}, {}", state, key).unwrap_or_else(|| mix(forward(state), [2, 3, 1, 1]) ^ key)
}

/// ShiftRows, SubBytes and AddRoundKey.
#[inline]
pub fn encrypt_last(state: u128, key: u128) -> u128 {
    host!("aes", "aesenclast {}, {}", state, key).unwrap_or_else(|| forward(state) ^ key)
}

/// InvShiftRows, InvSubBytes and AddRoundKey.
#[inline]
pub fn decrypt_last(state: u128, key: u128) -> u128 {
    host!("aes", "aesdeclast {}, {}", state, key).unwrap_or_else(|| backward(state) ^ key)
}

/// InvMixColumns.
#[inline]
pub fn unmix(state: u128) -> u128 {
    host!("aes", "aesimc {}, {}", state, state).unwrap_or_else(|| mix(state, [14, 11, 13, 9]))
}

/// The key schedule's SubWord. ShiftRows leaves four equal columns as they are.
#[inline]
pub fn substitute_word(word: u32) -> u32 {
    encrypt_last(u128::from(word) * (u128::MAX / u128::from(u32::MAX)), 0) as u32
}

/// The key schedule's RotWord, SubWord and constant, for a round from 0 to 9.
#[inline]
pub fn schedule_word(word: u32, round: usize) -> u32 {
    substitute_word(word.rotate_right(8)) ^ [0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36][round]
}

#[cold]
fn forward(state: u128) -> u128 {
    by_byte(state, |bytes, index| SBOX[usize::from(bytes[index * 5 % 16])])
}

#[cold]
fn backward(state: u128) -> u128 {
    by_byte(state, |bytes, index| INVERSE_SBOX[usize::from(bytes[index * 13 % 16])])
}

/// Multiplies each column by the circulant matrix whose first row is `factors`.
#[cold]
fn mix(state: u128, factors: [u8; 4]) -> u128 {
    by_byte(state, |bytes, index| {
        let term = |step: usize| field_product(bytes[index & 12 | (index + step) & 3], factors[step], MODULUS);
        term(0) ^ term(1) ^ term(2) ^ term(3)
    })
}

fn by_byte(state: u128, byte: impl Fn(&[u8; 16], usize) -> u8) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|index| byte(&state.to_le_bytes(), index)))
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
        .map(u128::swap_bytes);
        assert_eq!([forward(start), encrypt_last(start, 0)], [shifted; 2]);
        assert_eq!([mix(shifted, [2, 3, 1, 1]), encrypt(start, 0)], [mixed; 2]);
        assert_eq!([mix(mixed, [14, 11, 13, 9]), unmix(mixed)], [shifted; 2]);
        assert_eq!([backward(shifted), decrypt_last(shifted, 0)], [start; 2]);
        assert!((0..=255).all(|byte: u8| INVERSE_SBOX[usize::from(SBOX[usize::from(byte)])] == byte));
    }
}
