//! The parts of an SM4 round.

static SBOX: [u8; 256] = rvrun_ir::eval::aes::sbox((0xcb, 0xd3), 0xf5, (0xcb, 0xd3));

#[inline]
pub fn substitute(byte: u8) -> u8 {
    SBOX[usize::from(byte)]
}

/// The linear step of a round of the cipher.
#[inline]
pub fn diffuse(word: u32) -> u32 {
    word ^ word.rotate_left(2) ^ word.rotate_left(10) ^ word.rotate_left(18) ^ word.rotate_left(24)
}

/// The linear step of a round of the key schedule.
#[inline]
pub fn diffuse_key(word: u32) -> u32 {
    word ^ word.rotate_left(13) ^ word.rotate_left(23)
}
