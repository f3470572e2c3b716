//! One row of the instruction table. Its strings are parsed as the crate compiles.

use super::operand::OPERANDS;
use super::{Insn, Operand};
use crate::Features;
use crate::lift::{Lifted, Lifter};

const MAX_OPERANDS: usize = 5;

/// A mnemonic with this ending takes the `aqrl` operand in its place.
pub(super) const ORDERING_SUFFIX: &str = ".aqrl";

#[derive(Debug)]
pub struct Row {
    /// The mnemonic, and operands by their names in the table of operands: `lw rd, imm(rs1)`.
    pub syntax: &'static str,
    /// An instruction is this one if its bits under `mask` are `bits`. Any bit that is neither
    /// under the mask nor an operand's is ignored.
    pub mask: u32,
    pub bits: u32,
    /// The instruction needs all of these, unless it has an alternative: ask `is_available`.
    pub features: Features,
    alternative: Features,
    pub(crate) lifter: fn(&Lifter, &Insn) -> Lifted,
    operands: [u8; MAX_OPERANDS],
    operand_count: u8,
}

impl Row {
    pub(crate) const fn new(
        syntax: &'static str,
        pattern: &str,
        features: Features,
        lifter: fn(&Lifter, &Insn) -> Lifted,
    ) -> Row {
        let (mask, bits) = parse_pattern(pattern.as_bytes());
        let alternative = features;
        let mut row =
            Row { syntax, mask, bits, features, alternative, lifter, operands: [0; MAX_OPERANDS], operand_count: 0 };
        let mut rest = syntax.as_bytes();
        let mut in_mnemonic = true;
        while !rest.is_empty() {
            let mut length = 0;
            while length < rest.len() && (rest[length].is_ascii_alphanumeric() || rest[length] == b'_') {
                length += 1;
            }
            let (word, after) = rest.split_at(length);
            // `v0` is spelled out by the instructions that always use it.
            if if in_mnemonic { same(word, b"aqrl") } else { length > 0 && !same(word, b"v0") } {
                row.operands[row.operand_count as usize] = operand_named(word);
                row.operand_count += 1;
            }
            let [separator, after @ ..] = after else { break };
            in_mnemonic &= *separator != b' ';
            rest = after;
        }
        row
    }

    pub(crate) const fn or(self, alternative: Features) -> Row {
        Row { alternative, ..self }
    }

    /// Whether a processor with these extensions has the instruction.
    #[inline]
    pub fn is_available(&self, features: Features) -> bool {
        features.contains(self.features) || features.contains(self.alternative)
    }

    pub fn mnemonic(&self) -> &'static str {
        let word = self.syntax.split_once(' ').map_or(self.syntax, |(word, _)| word);
        word.strip_suffix(ORDERING_SUFFIX).unwrap_or(word)
    }

    /// The syntax after the mnemonic.
    pub fn operand_syntax(&self) -> &'static str {
        self.syntax.split_once(' ').map_or("", |(_, operands)| operands)
    }

    /// The operands, in the order of the syntax.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = &'static Operand> {
        self.operands.into_iter().take(self.operand_count.into()).map(|index| &OPERANDS[usize::from(index)])
    }
}

const fn parse_pattern(mut pattern: &[u8]) -> (u32, u32) {
    let (mut mask, mut bits, mut count) = (0, 0, 0);
    while let [symbol, rest @ ..] = pattern {
        if *symbol != b' ' {
            mask = mask << 1 | (*symbol != b'.') as u32;
            bits = bits << 1 | (*symbol == b'1') as u32;
            count += 1;
        }
        pattern = rest;
    }
    assert!(count == if bits & 3 == 3 { 32 } else { 16 }, "the pattern has the wrong number of bits");
    (mask, bits)
}

const fn operand_named(name: &[u8]) -> u8 {
    let mut index = 0;
    while index < OPERANDS.len() {
        if same(OPERANDS[index].name.as_bytes(), name) {
            return index as u8;
        }
        index += 1;
    }
    panic!("the syntax names an operand that does not exist")
}

const fn same(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([x, a @ ..], [y, b @ ..]) => *x == *y && same(a, b),
        _ => a.is_empty() && b.is_empty(),
    }
}
