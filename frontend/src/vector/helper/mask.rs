//! The instructions on masks, a word at a time.

use super::run::Run;
use crate::vector::shape::Shaped;

/// The driver of a logical operation on `vs2` and `vs1`.
#[inline(always)]
pub fn logic<S>(_: S, run: &mut Run, operation: impl Fn(u64, u64) -> u64) {
    run.write_mask(|run, word| operation(run.mask_word(run.vs2, word), run.mask_word(run.vs1, word)));
}

/// The driver of `vmsbf` and its like. `operation` gets the bits before the first set one, and that one.
#[inline(always)]
pub fn around_first<S>(_: S, run: &mut Run, operation: impl Fn(u64, u64) -> u64) {
    let mut found = false;
    run.write_mask(|run, word| {
        let set = set_bits(run, word);
        let first = set & set.wrapping_neg();
        let result = if found { 0 } else { operation(first.wrapping_sub(1), first) };
        found |= set != 0;
        result
    });
}

#[inline(always)]
fn set_bits(run: &Run, word: usize) -> u64 {
    run.mask_word(run.vs2, word) & run.active(word)
}

pub fn count(run: &mut Run) {
    run.scalar = run.words().map(|word| u64::from(set_bits(run, word).count_ones())).sum();
}

pub fn find_first(run: &mut Run) {
    let first = run.words().map(|word| (word, set_bits(run, word))).find(|&(_, set)| set != 0);
    run.scalar = first.map_or(u64::MAX, |(word, set)| 64 * word as u64 + u64::from(set.trailing_zeros()));
}

/// The driver of `viota`.
#[inline(always)]
pub fn running_count(shape: impl Shaped, run: &mut Run) {
    let mut count = 0;
    super::each(shape, run, |lane| {
        count += lane.a;
        count - lane.a
    });
}
