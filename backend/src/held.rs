//! Which words of `env` are in registers, and not in memory, at an access that may fault.

use crate::assembler::{RSP, Reg};
use crate::convention::home_of;
use rvrun_ir::words;

/// Four bits for each word: its register, or `rsp` for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held(pub(crate) [u8; words::COUNT / 2]);

impl Held {
    pub(crate) const NONE: Held = Held([RSP << 4 | RSP; _]);

    pub(crate) fn new(register: impl Fn(usize) -> Option<Reg>) -> Held {
        let bits = |word| register(word).unwrap_or(RSP);
        Held(std::array::from_fn(|pair| bits(2 * pair + 1) << 4 | bits(2 * pair)))
    }

    /// What the baseline holds everywhere.
    pub(crate) fn homes() -> Held {
        Held::new(|word| home_of(words::offset(word)))
    }

    /// This, and the resident word.
    pub(crate) fn and_resident(self) -> Held {
        Held::new(|word| if words::offset(word) == words::RESIDENT { Held::homes() } else { self }.register(word))
    }

    pub(crate) fn register(self, word: usize) -> Option<Reg> {
        Some(self.0[word / 2] >> (word % 2 * 4) & 15).filter(|&register| register != RSP)
    }

    /// One bit for each word that is held.
    pub(crate) fn words(self) -> u32 {
        (0..words::COUNT).map(|word| u32::from(self.register(word).is_some()) << word).sum()
    }

    /// Brings `words` up to date from `registers`, which are in the order of their encodings.
    pub fn recover(self, registers: &[u64; 16], words: &mut [u64; words::COUNT]) {
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.register(index).map_or(*word, |register| registers[usize::from(register)]);
        }
    }
}
