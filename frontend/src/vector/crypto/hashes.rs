//! GHASH, SHA-2 and SM3 on one element group.

use super::Groups;
use crate::crypto::sigma::{self, Word};
use crate::crypto::{clmul, sha256_rounds_on_host, sha256_schedule_on_host};

/// With its bytes reversed, a block has the coefficient of x^0 at the top, so a right shift multiplies by x.
#[inline(always)]
pub fn ghash_product(a: u128, b: u128) -> u128 {
    let halves = |block: u128| (block.swap_bytes() as u64, (block.swap_bytes() >> 64) as u64);
    let ((a_low, a_high), (b_low, b_high)) = (halves(a), halves(b));
    let middle = clmul(a_low, b_high) ^ clmul(a_high, b_low);
    let (low, high) = (clmul(a_low, b_low) ^ middle << 64, clmul(a_high, b_high) ^ middle >> 64);
    // The product has 255 bits, so it lies one place short of the top.
    let (excess, product) = (low << 1, high << 1 | low >> 127);
    // x^128 is 1 + x + x^2 + x^7. What that shifts out is excess once more.
    let excess = excess ^ excess << 127 ^ excess << 126 ^ excess << 121;
    (product ^ excess ^ excess >> 1 ^ excess >> 2 ^ excess >> 7).swap_bytes()
}

#[inline(always)]
pub fn sha2_schedule<W: Word>(g: Groups<[W; 4]>) -> [W; 4] {
    let ([w0, w1, w2, w3], [w4, w9, w10, w11], [w12, _, w14, w15]) = (g.d, g.a, g.b);
    let next = |oldest: W, old: W, middle: W, recent: W| {
        oldest.plus(W::SHA2.sig0.of(old)).plus(middle).plus(W::SHA2.sig1.of(recent))
    };
    let (w16, w17) = (next(w0, w1, w9, w14), next(w1, w2, w10, w15));
    [w16, w17, next(w2, w3, w11, w16), next(w3, w4, w12, w17)]
}

#[inline(always)]
pub fn sha256_schedule(g: Groups<[u32; 4]>) -> [u32; 4] {
    sha256_schedule_on_host(g.d, g.a, g.b).unwrap_or_else(|| sha2_schedule(g))
}

#[inline(always)]
pub fn sha256_rounds<const FIRST: usize>(g: Groups<[u32; 4]>) -> [u32; 4] {
    sha256_rounds_on_host(g.a, g.d, [g.b[FIRST], g.b[FIRST + 1], 0, 0]).unwrap_or_else(|| sha2_rounds::<_, FIRST>(g))
}

/// Two rounds, on the words of the schedule from `FIRST` on.
#[inline(always)]
pub fn sha2_rounds<W: Word, const FIRST: usize>(groups: Groups<[W; 4]>) -> [W; 4] {
    let ([f, e, b, a], [h, g, d, c], words) = (groups.a, groups.d, [groups.b[FIRST], groups.b[FIRST + 1]]);
    let [a, b, _, _, e, f, _, _] =
        words.into_iter().fold([a, b, c, d, e, f, g, h], |[a, b, c, d, e, f, g, h], word| {
            let first = h.plus(W::SHA2.sum1.of(e)).plus(choice(e, f, g)).plus(word);
            [first.plus(W::SHA2.sum0.of(a)).plus(majority(a, b, c)), a, b, c, d.plus(first), e, f, g]
        });
    [f, e, b, a]
}

#[inline(always)]
fn choice<W: Word>(chooser: W, yes: W, no: W) -> W {
    no ^ chooser & (yes ^ no)
}

#[inline(always)]
fn majority<W: Word>(x: W, y: W, z: W) -> W {
    choice(x ^ y, z, y)
}

/// The registers hold SM3's big-endian words as they lie in memory.
#[inline(always)]
fn swapped(mut words: [u32; 8]) -> [u32; 8] {
    for word in &mut words {
        *word = word.swap_bytes();
    }
    words
}

#[inline(always)]
pub fn sm3_schedule(g: Groups<[u32; 8]>) -> [u32; 8] {
    let mut w = [0; 24];
    w[..8].copy_from_slice(&swapped(g.b));
    w[8..16].copy_from_slice(&swapped(g.a));
    std::array::from_fn(|n| {
        let permuted = sigma::SM3_P1.of(w[n] ^ w[n + 7] ^ w[n + 13].rotate_left(15));
        w[n + 16] = permuted ^ w[n + 3].rotate_left(7) ^ w[n + 10];
        w[n + 16].swap_bytes()
    })
}

/// The two rounds from twice the immediate on.
#[inline(always)]
pub fn sm3_rounds(groups: Groups<[u32; 8]>) -> [u32; 8] {
    let w = swapped(groups.a);
    let round = |[a, b, c, d, e, f, g, h]: [u32; 8], step: usize| {
        let number = 2 * groups.round + step as u32;
        let (constant, left, right): (u32, _, _) = match number {
            ..16 => (0x79cc_4519, a ^ b ^ c, e ^ f ^ g),
            _ => (0x7a87_9d8a, majority(a, b, c), choice(e, f, g)),
        };
        let shared = a.rotate_left(12).plus(e).plus(constant.rotate_left(number)).rotate_left(7);
        let left = left.plus(d).plus(shared ^ a.rotate_left(12)).plus(w[step] ^ w[step + 4]);
        let right = right.plus(h).plus(shared).plus(w[step]);
        [left, a, b.rotate_left(9), c, sigma::SM3_P0.of(right), e, f.rotate_left(19), g]
    };
    swapped(round(round(swapped(groups.d), 0), 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SHA-256 on "abc", from the examples for FIPS 180. Hosts with SHA instructions never run this code.
    #[test]
    fn plain_steps_of_sha_256_are_right() {
        let (a, d) =
            ([0x9b05688c, 0x510e527f, 0xbb67ae85, 0x6a09e667], [0x5be0cd19, 0x1f83d9ab, 0xa54ff53a, 0x3c6ef372]);
        let state = sha2_rounds::<u32, 0>(Groups { a, b: [0x61626380 + 0x428a2f98, 0x71374491, 0, 0], d, round: 0 });
        assert_eq!(state, [0xfa2a4622, 0x78ce7989, 0x5d6aebcd, 0x5a6ad9ad]);
        let words = sha2_schedule::<u32>(Groups { a: [0; 4], b: [0, 0, 0, 24], d: [0x61626380, 0, 0, 0], round: 0 });
        assert_eq!(words, [0x61626380, 0x000f0000, 0x7da86405, 0x600003c6]);
    }
}
