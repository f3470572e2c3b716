//! The rounds of AES, and the parts of its key schedule.

use super::Block;
use rvrun_ir::eval::aes as plain;
use std::ops::RangeInclusive;

/// What each round of the key schedule adds.
pub const ROUND_CONSTANTS: [u32; 10] = [0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36];

/// ShiftRows, SubBytes, MixColumns and AddRoundKey.
#[inline]
pub fn encrypt(state: Block, key: Block) -> Block {
    host!(AES, "aesenc {}, {}", state, key)
        .unwrap_or_else(|| Block::new(plain::mix(plain::forward(state.bits()))).xor(key))
}

/// ShiftRows, SubBytes and AddRoundKey.
#[inline]
pub fn encrypt_last(state: Block, key: Block) -> Block {
    host!(AES, "aesenclast {}, {}", state, key).unwrap_or_else(|| Block::new(plain::forward(state.bits())).xor(key))
}

/// InvShiftRows, InvSubBytes and AddRoundKey.
#[inline]
pub fn decrypt_last(state: Block, key: Block) -> Block {
    host!(AES, "aesdeclast {}, {}", state, key).unwrap_or_else(|| Block::new(plain::backward(state.bits())).xor(key))
}

/// InvShiftRows, InvSubBytes, AddRoundKey and InvMixColumns.
#[inline]
pub fn decrypt(state: Block, key: Block) -> Block {
    unmix(decrypt_last(state, key))
}

/// InvMixColumns.
#[inline]
pub fn unmix(state: Block) -> Block {
    host!(AES, "aesimc {}, {}", state, state).unwrap_or_else(|| Block::new(plain::unmix(state.bits())))
}

/// The key schedule's SubWord. ShiftRows leaves four equal columns as they are.
#[inline]
pub fn substitute_word(word: u32) -> u32 {
    encrypt_last(Block::of_words([word; 4]), Block::new(0)).words()[0]
}

/// The key schedule's RotWord, SubWord and constant, for a round from 0 to 9.
#[inline]
pub fn schedule_word(word: u32, round: usize) -> u32 {
    substitute_word(word.rotate_right(8)) ^ ROUND_CONSTANTS[round]
}

/// The round that an immediate names. Flipping bit 3 brings any other number into range.
#[inline(always)]
fn round_in(range: RangeInclusive<usize>, immediate: u32) -> usize {
    let round = immediate as usize & 15;
    if range.contains(&round) { round } else { round ^ 8 }
}

/// The round of `schedule_word` that the immediate of `vaeskf1` asks for.
#[inline(always)]
pub fn short_key_round(immediate: u32) -> usize {
    round_in(1..=10, immediate) - 1
}

/// Likewise for `vaeskf2`, whose odd rounds only substitute.
#[inline(always)]
pub fn long_key_round(immediate: u32) -> Option<usize> {
    let round = round_in(2..=14, immediate);
    round.is_multiple_of(2).then(|| round / 2 - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_rounds_are_the_evaluators() {
        let (bits, key) = (0x00102030405060708090a0b0c0d0e0f0, 0x5f72641557f5bc92f7be3b291db9f91a);
        let rounds = [encrypt, encrypt_last, decrypt_last, decrypt];
        let (shifted, back) = (plain::forward(bits), plain::backward(bits) ^ key);
        assert_eq!(
            rounds.map(|round| round(Block::new(bits), Block::new(key)).bits()),
            [plain::mix(shifted) ^ key, shifted ^ key, back, plain::unmix(back)]
        );
    }
}
