//! The parts of an SM4 round.

const SBOX: [u8; 256] = rvrun_ir::eval::aes::sbox((0xcb, 0xd3), 0xf5, (0xcb, 0xd3));

/// For each lowest byte of a word, what substituting it and then the linear step add to the result.
pub struct Round([u32; 256]);

pub static CIPHER: Round = Round::rotating_by(&[0, 2, 10, 18, 24]);
pub static KEY_SCHEDULE: Round = Round::rotating_by(&[0, 13, 23]);

impl Round {
    /// The linear step is the sum of these rotations.
    const fn rotating_by(counts: &[u32]) -> Round {
        let (mut shares, mut index) = ([0; 256], 0);
        while index < shares.len() * counts.len() {
            shares[index % 256] ^= (SBOX[index % 256] as u32).rotate_left(counts[index / 256]);
            index += 1;
        }
        Round(shares)
    }

    /// The share of a byte that lies `place` bits up in its word.
    #[inline(always)]
    pub fn share(&self, byte: u8, place: u32) -> u32 {
        self.0[usize::from(byte)].rotate_left(place)
    }
}
