//! What the property tests share: their settings, and the sets of passes that they try.

use proptest::test_runner::{Config, RngSeed};
use rvrun_opt::{PASSES, PassSet};

/// `cases` cases from a fixed seed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override both.
pub fn seeded(cases: u32) -> Config {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest::test_runner::contextualize_config(config)
}

/// No pass, each pass alone, and all of them, with their spellings in `--passes`.
pub fn pass_sets() -> impl Iterator<Item = (String, PassSet)> {
    let alone = PASSES.iter().map(|pass| format!("none,+{}", pass.name));
    ["none".into()].into_iter().chain(alone).chain(["all".into()]).map(|list: String| {
        let passes = PassSet::NONE.changed(&list).unwrap();
        (list, passes)
    })
}

/// Turns one number that proptest chose into many small choices.
pub struct Choices(pub u64);

impl Choices {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
        (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(32)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.bits() as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Often a value at which integer or floating-point ops behave specially.
    pub fn corner(&mut self) -> u64 {
        const BOX: u64 = 0xffff_ffff << 32;
        let small = self.below(200) as i64 - 100;
        let float =
            self.pick(&[0.0, -0.0, f64::INFINITY, f64::NAN, 1e-40, 1e-310, 2f64.powi(31), -2f64.powi(63), 3e38]);
        let float = self.pick(&[float, small as f64 / 4.0, small as f64 / 3.0]);
        let edge = self.pick(&[0, 1 << 7, 1 << 15, 1 << 31, 1 << 32, 1 << 63, -1i64 << 31, 0x7ff0 << 48]);
        let near_edge = edge.wrapping_add(self.pick(&[-1, 0, 0, 1])) as u64;
        let (single, any) = (u64::from((float as f32).to_bits()), self.bits());
        self.pick(&[small as u64, near_edge, near_edge, float.to_bits(), BOX | single, single << 32 | single, any, any])
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        bytes.chunks_mut(8).for_each(|word| word.copy_from_slice(&self.corner().to_le_bytes()[..word.len()]));
    }
}
