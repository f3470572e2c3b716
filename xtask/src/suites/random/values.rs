//! Operands that find faults: the edges of every integer and floating-point format.

use crate::guest::Random;

/// What the elements of a register look like.
#[derive(Clone, Copy)]
pub enum Flavor {
    Integer,
    Float,
    /// Numbers whose sums and products stay finite, so that a whole vector takes a fast path.
    Tame,
    Noise,
}

pub const FLAVORS: [Flavor; 4] = [Flavor::Integer, Flavor::Float, Flavor::Tame, Flavor::Noise];

/// An element of `bits` bits.
pub fn element(random: &mut Random, flavor: Flavor, bits: u32) -> u64 {
    let value = match flavor {
        Flavor::Noise => random.bits(),
        Flavor::Float | Flavor::Tame if bits > 8 => float(random, bits, matches!(flavor, Flavor::Tame)),
        _ => integer(random, bits),
    };
    value & u64::MAX >> (64 - bits)
}

/// The content of a floating-point register. Most narrow numbers are boxed.
pub fn boxed(random: &mut Random, bits: u32) -> u64 {
    let flavor = random.pick(&[Flavor::Float, Flavor::Float, Flavor::Tame]);
    let ones = if random.one_in(12) { !(1 << random.below(64)) } else { u64::MAX };
    element(random, flavor, bits) | ones & u64::MAX.unbounded_shl(bits)
}

fn integer(random: &mut Random, bits: u32) -> u64 {
    let near = |random: &mut Random, value: u64| value.wrapping_add(random.below(3)).wrapping_sub(1);
    let power = 1_u64 << random.below(bits.into());
    match random.below(8) {
        0 => near(random, 0),
        1 => near(random, 1 << (bits - 1)),
        2 => near(random, power),
        3 => near(random, power.wrapping_neg()),
        4 => random.below(8),
        5 => random.below(140),
        6 => (random.bits() as i64 >> random.below(64)) as u64,
        _ => random.bits(),
    }
}

fn float(random: &mut Random, bits: u32, tame: bool) -> u64 {
    let width = match bits {
        16 => random.pick(&[10, 10, 10, 7]),
        32 => 23,
        _ => 52,
    };
    let top = (1 << (bits - 1 - width)) - 1;
    let one: u64 = top / 2;
    let exponent = match random.below(8) {
        _ if tame => one - 3 + random.below(7),
        0 | 1 => random.pick(&[0, 0, 1, 2]),
        2 | 3 => top - random.pick(&[0, 0, 1, 2]),
        // The limits of the integers and of the narrower formats.
        4 => one + random.pick(&[6, 7, 8, 10, 14, 15, 16, 23, 30, 31, 32, 52, 62, 63, 64, 127, 128]),
        5 => one.saturating_sub(random.pick(&[14, 15, 24, 25, 126, 127, 149, 150])),
        6 => one - 2 + random.below(5),
        _ => random.below(top),
    };
    let place = random.below(width.into());
    let fraction = match random.below(7) {
        0 | 1 => 0,
        2 => 1 << place,
        3 => u64::MAX << place,
        4 => u64::MAX,
        5 => random.bits() << place,
        _ => random.bits(),
    };
    random.below(2) << (bits - 1) | exponent.min(top) << width | fraction & ((1 << width) - 1)
}
