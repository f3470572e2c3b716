//! The key schedules of AES, and SM4, on one element group.

use super::Groups;
use crate::crypto::{aes, sm4};
use std::ops::RangeInclusive;

/// The round that an immediate names. Flipping bit 3 brings any other number into range.
#[inline(always)]
fn round_in(range: RangeInclusive<usize>, immediate: u32) -> usize {
    let round = immediate as usize & 15;
    if range.contains(&round) { round } else { round ^ 8 }
}

/// Each word of a round key is the sum of the word before it and that of an older key.
#[inline(always)]
fn chain(mut word: u32, older: [u32; 4]) -> [u32; 4] {
    older.map(|old| {
        word ^= old;
        word
    })
}

#[inline(always)]
pub fn aes_128_key(g: Groups<[u32; 4]>) -> [u32; 4] {
    chain(aes::schedule_word(g.a[3], round_in(1..=10, g.round) - 1), g.a)
}

#[inline(always)]
pub fn aes_256_key(g: Groups<[u32; 4]>) -> [u32; 4] {
    let round = round_in(2..=14, g.round);
    chain(if round % 2 == 1 { aes::substitute_word(g.a[3]) } else { aes::schedule_word(g.a[3], round / 2 - 1) }, g.d)
}

#[inline(always)]
fn four_rounds(state: [u32; 4], keys: [u32; 4], diffuse: impl Fn(u32) -> u32) -> [u32; 4] {
    keys.into_iter().fold(state, |[oldest, x, y, z], key| {
        let mixed = (x ^ y ^ z ^ key).to_le_bytes().map(sm4::substitute);
        [x, y, z, oldest ^ diffuse(u32::from_le_bytes(mixed))]
    })
}

#[inline(always)]
pub fn sm4_rounds(g: Groups<[u32; 4]>) -> [u32; 4] {
    four_rounds(g.d, g.a, sm4::diffuse)
}

/// The bytes of the schedule's constants count up in sevens.
#[inline(always)]
pub fn sm4_key(g: Groups<[u32; 4]>) -> [u32; 4] {
    let constant =
        |word: u32| u32::from_be_bytes([0, 1, 2, 3].map(|byte| (7 * (16 * (g.round & 7) + 4 * word + byte)) as u8));
    four_rounds(g.a, [0, 1, 2, 3].map(constant), sm4::diffuse_key)
}
