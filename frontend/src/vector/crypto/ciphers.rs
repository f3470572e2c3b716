//! The key schedules of AES, and SM4, on one element group.

use super::Groups;
use crate::crypto::{aes, sm4};

/// Each word of a round key is the sum of the word before it and that of an older key.
#[inline(always)]
fn chain(word: u32, [w, x, y, z]: [u32; 4]) -> [u32; 4] {
    [word ^ w, word ^ w ^ x, word ^ w ^ x ^ y, word ^ w ^ x ^ y ^ z]
}

#[inline(always)]
pub fn aes_128_key(g: Groups<[u32; 4]>) -> [u32; 4] {
    chain(aes::schedule_word(g.a[3], aes::short_key_round(g.round)), g.a)
}

#[inline(always)]
pub fn aes_256_key(g: Groups<[u32; 4]>) -> [u32; 4] {
    let round = aes::long_key_round(g.round);
    chain(round.map_or_else(|| aes::substitute_word(g.a[3]), |round| aes::schedule_word(g.a[3], round)), g.d)
}

#[inline(always)]
fn four_rounds(state: [u32; 4], keys: [u32; 4], step: &sm4::Round) -> [u32; 4] {
    let round = |[oldest, x, y, z]: [u32; 4], key: u32| {
        let mixed = key ^ x ^ y ^ z;
        let share = |place: u32| step.share((mixed >> place) as u8, place);
        [x, y, z, oldest ^ share(0) ^ share(8) ^ share(16) ^ share(24)]
    };
    round(round(round(round(state, keys[0]), keys[1]), keys[2]), keys[3])
}

#[inline(always)]
pub fn sm4_rounds(g: Groups<[u32; 4]>) -> [u32; 4] {
    four_rounds(g.d, g.a, &sm4::CIPHER)
}

/// The bytes of the schedule's constants count up in sevens.
#[inline(always)]
pub fn sm4_key(g: Groups<[u32; 4]>) -> [u32; 4] {
    let byte = |number: u32| (7 * (16 * (g.round & 7) + number)) as u8;
    let word = |first: u32| u32::from_be_bytes([byte(first), byte(first + 1), byte(first + 2), byte(first + 3)]);
    four_rounds(g.a, [word(0), word(4), word(8), word(12)], &sm4::KEY_SCHEDULE)
}
