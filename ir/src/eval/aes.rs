//! The steps of AES, in plain Rust. Byte 0 of a state is its lowest.

const MODULUS: u8 = 0x1b;
static SBOX: [u8; 256] = sbox((1, 0), MODULUS, (0x1f, 0x63));
static INVERSE_SBOX: [u8; 256] = sbox((0x4a, 0x05), MODULUS, (1, 0));

/// ShiftRows and SubBytes.
#[cold]
pub fn forward(state: u128) -> u128 {
    by_byte(state, |bytes, index| SBOX[usize::from(bytes[index * 5 % 16])])
}

/// InvShiftRows and InvSubBytes.
#[cold]
pub fn backward(state: u128) -> u128 {
    by_byte(state, |bytes, index| INVERSE_SBOX[usize::from(bytes[index * 13 % 16])])
}

/// MixColumns.
#[cold]
pub fn mix(state: u128) -> u128 {
    multiply_columns(state, [2, 3, 1, 1])
}

/// InvMixColumns.
#[cold]
pub fn unmix(state: u128) -> u128 {
    multiply_columns(state, [14, 11, 13, 9])
}

/// By the circulant matrix whose first row is `factors`.
fn multiply_columns(state: u128, factors: [u8; 4]) -> u128 {
    by_byte(state, |bytes, index| {
        let term = |step: usize| field_product(bytes[index & 12 | (index + step) & 3], factors[step], MODULUS);
        term(0) ^ term(1) ^ term(2) ^ term(3)
    })
}

fn by_byte(state: u128, byte: impl Fn(&[u8; 16], usize) -> u8) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|index| byte(&state.to_le_bytes(), index)))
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
pub type Affine = (u8, u8);

/// An S-box that is an inversion in the field of `modulus`, between two affine maps.
pub const fn sbox(before: Affine, modulus: u8, after: Affine) -> [u8; 256] {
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
    use super::*;

    /// The first round of the example in FIPS 197, appendix C.1.
    #[test]
    fn a_round_is_right() {
        let [start, shifted, mixed] = [
            0x00102030405060708090a0b0c0d0e0f0,
            0x6353e08c0960e104cd70b751bacad0e7,
            0x5f72641557f5bc92f7be3b291db9f91a,
        ]
        .map(u128::swap_bytes);
        assert_eq!([forward(start), mix(shifted), unmix(mixed), backward(shifted)], [shifted, mixed, shifted, start]);
        assert!((0..=255).all(|byte: u8| INVERSE_SBOX[usize::from(SBOX[usize::from(byte)])] == byte));
    }
}
