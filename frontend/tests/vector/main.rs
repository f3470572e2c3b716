//! The vector instructions, by the evaluator.

#[path = "../hart/mod.rs"]
mod hart;

mod expansion;
mod faults;
mod float;
mod values;

/// A seeded source of test data.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
        mixed ^ mixed >> 32
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// An element of `bits` bits that is often at an edge, as an integer or as a floating-point number.
    fn element(&mut self, bits: u32) -> u64 {
        let fraction = [3, 10, 23, 52][bits.ilog2() as usize - 3];
        let sign = 1_u64 << (bits - 1);
        let infinity = sign - (1 << fraction);
        let (one, noise) = (infinity >> 1 & infinity, self.next());
        let near = |edge: u64| edge.wrapping_add(noise % 5).wrapping_sub(2);
        let magnitude = match self.below(10) {
            0 => near(0),
            1 => noise % 40,
            2 => near(self.pick(&[infinity, 1 << fraction, one, infinity | 1 << (fraction - 1)])),
            3 => near(one + (self.pick(&[7, 8, 15, 16, 31, 32, 63, 64]) << fraction)),
            4 | 5 => one + ((noise % (8 << fraction)) & (u64::MAX << self.below(fraction))),
            6 => noise % (2 << fraction),
            _ => noise,
        };
        (magnitude ^ self.pick(&[0, 0, sign])) & (sign | (sign - 1))
    }

    fn fill(&mut self, bytes: &mut [u8], size: usize) {
        for element in bytes.chunks_mut(size) {
            element.copy_from_slice(&self.element(8 * size as u32).to_le_bytes()[..size]);
        }
    }
}
