//! The instructions that move elements about.

use super::run::{Run, ones};
use crate::vector::VectorFile;
use crate::vector::file::element;
use crate::vector::shape::Shaped;
use rvrun_host::{HostFeatures, has};
use std::arch::x86_64::{_pdep_u64, _pext_u64};

const RESULT: usize = VectorFile::RESULT;

pub fn slide_up(run: &mut Run) {
    if run.is_empty() {
        return;
    }
    let (size, distance) = (run.vtype.sew(), run.scalar.min(run.vl as u64) as usize);
    let moved = run.vs2..run.vs2 + (run.vl - distance) * size;
    if run.masked || run.start > distance {
        let from = run.vs2.checked_sub(distance * size).unwrap_or_else(|| {
            run.copy(run.vs2, RESULT + distance * size, moved.len());
            RESULT
        });
        // The elements below the distance stay as they are, even inactive ones.
        run.start = run.start.max(distance);
        run.merge(from, size);
        return run.fill_agnostic(size);
    }
    run.cpu.v.0.copy_within(moved, run.vd + distance * size);
    run.finish(size);
}

pub fn slide_down(run: &mut Run) {
    let (size, distance) = (run.vtype.sew(), run.scalar.min(run.vlmax() as u64) as usize);
    let available = run.vl.min(run.vlmax() - distance);
    let in_place = !run.masked && run.start == 0;
    let (from, to) = (run.vs2 + distance * size, if in_place { run.vd } else { RESULT });
    run.cpu.v.0.copy_within(from..from + available * size, to);
    if available < run.vl {
        run.cpu.v.0[to + available * size..to + run.vl * size].fill(0);
    }
    if in_place { run.finish(size) } else { run.commit(size) }
}

pub fn slide_one_up(run: &mut Run) {
    let size = run.vtype.sew();
    run.cpu.v.set(RESULT, 8, run.scalar);
    run.copy(run.vs2, RESULT + size, run.vl * size);
    run.commit(size);
}

pub fn slide_one_down(run: &mut Run) {
    let size = run.vtype.sew();
    run.copy(run.vs2 + size, RESULT, run.vl * size);
    run.cpu.v.set(RESULT + run.vl.saturating_sub(1) * size, 8, run.scalar);
    run.commit(size);
}

/// `vrgather` with one index for all elements.
pub fn broadcast(run: &mut Run) {
    let size = run.vtype.sew();
    let is_inside = run.scalar < run.vlmax() as u64;
    run.scalar = if is_inside { run.cpu.v.get(run.vs2 + run.scalar as usize * size, size) } else { 0 };
    let copies = run.second_operand(size).0;
    for chunk in 0..(run.vl * size).div_ceil(16) {
        run.copy(copies, RESULT + 16 * chunk, 16);
    }
    run.commit(size);
}

/// The driver of `vrgather` with a vector of indices.
#[inline(always)]
pub fn gather<S: Shaped>(_: S, run: &mut Run) {
    #[inline(always)]
    fn at<S: Shaped, const SEW: usize>(run: &mut Run) {
        let index_size = const { S::SHAPE.vs1.size(SEW) };
        let (vd, vs2, vs1, vlmax) = (run.vd, run.vs2, run.vs1, run.vlmax());
        if run.masked || run.start > 0 {
            run.for_active(|file, at| {
                let index = file.get(vs1 + at * index_size, index_size) as usize;
                let found = file.get(vs2 + (index & (vlmax - 1)) * SEW, SEW);
                file.set(vd + at * SEW, SEW, std::hint::select_unpredictable(index < vlmax, found, 0));
            });
        } else {
            // The destination is apart from both sources, so each lies wholly before or after it.
            let (before, rest) = run.cpu.v.0.split_at_mut(vd);
            let (results, after) = rest.split_at_mut(run.vl * SEW);
            let from = |start: usize| if start < vd { &before[start..] } else { &after[start - vd - run.vl * SEW..] };
            let source = &from(vs2).as_chunks::<SEW>().0[..vlmax];
            let indices = &from(vs1)[..run.vl * index_size];
            let find = |at: usize| {
                // SAFETY: there are as many indices as results.
                let index =
                    element(unsafe { indices.get_unchecked(at * index_size..(at + 1) * index_size) }, index_size);
                source.get(index as usize).copied().unwrap_or([0; SEW])
            };
            let (fours, rest) = results.as_chunks_mut::<SEW>().0.as_chunks_mut::<4>();
            fours
                .iter_mut()
                .zip((0..).step_by(4))
                .for_each(|(four, at)| *four = [find(at), find(at + 1), find(at + 2), find(at + 3)]);
            rest.iter_mut().zip(4 * fours.len()..).for_each(|(result, at)| *result = find(at));
        }
        run.finish(SEW);
    }
    by_sew!(run, at::<S>(run));
}

#[inline(always)]
fn chosen(run: &Run, word: usize) -> u64 {
    run.body(word) & run.mask_word(run.vs1, word)
}

/// Packs the chosen elements of eight bytes at a time. Returns how many bytes they all take.
#[target_feature(enable = "bmi2,popcnt")]
fn compress_by_words<const SEW: usize>(run: &mut Run) -> usize {
    let total = SEW * run.words().map(|word| chosen(run, word).count_ones() as usize).sum::<usize>();
    let (tail, lane, mut packed) = (run.cpu.v.get(run.vd + total, 8), ones(8 * SEW), 0);
    for word in run.words() {
        let bits = chosen(run, word);
        for first in (0..(run.vl - 64 * word).min(64)).step_by(8 / SEW) {
            let lowest = _pdep_u64(bits >> first, u64::MAX / lane);
            let elements = run.cpu.v.get(run.vs2 + (64 * word + first) * SEW, 8);
            run.cpu.v.set(run.vd + packed, 8, _pext_u64(elements, lowest * lane));
            packed += SEW * lowest.count_ones() as usize;
        }
    }
    run.cpu.v.set(run.vd + total, 8, tail);
    total
}

/// The driver of `vcompress`.
#[inline(always)]
pub fn compress<S: Shaped>(_: S, run: &mut Run) {
    #[inline(always)]
    fn at<S: Shaped, const SEW: usize>(run: &mut Run) {
        let (vd, vs2, mut packed) = (run.vd, run.vs2, 0);
        if SEW <= 2 && has(HostFeatures::BMI2) && has(HostFeatures::POPCNT) {
            // SAFETY: the host has both features.
            packed = unsafe { compress_by_words::<SEW>(run) };
        } else {
            run.for_selected(chosen, |file, index| {
                file.set(vd + packed, SEW, file.get(vs2 + index * SEW, SEW));
                packed += SEW;
            });
        }
        if !run.is_empty() {
            run.fill_tail(packed, run.group_bytes(const { S::SHAPE.vd.size(SEW) }));
        }
    }
    by_sew!(run, at::<S>(run));
}

pub fn to_first(run: &mut Run) {
    run.set_first(run.vtype.sew(), run.scalar);
}

pub fn first_to_integer(run: &mut Run) {
    let spare = 64 - 8 * run.vtype.sew();
    run.scalar = ((run.cpu.v.get(run.vs2, 8) << spare) as i64 >> spare) as u64;
}

pub fn first_to_float(run: &mut Run) {
    run.scalar = run.cpu.v.get(run.vs2, 8) | !ones(8 * run.vtype.sew());
}

pub fn move_whole(run: &mut Run) {
    let (skipped, bytes) = (run.start * run.vtype.sew(), ((run.bits >> 15 & 7) as usize + 1) * run.vlenb());
    if skipped == 0 {
        run.copy(run.vs2, run.vd, bytes);
    } else if skipped < bytes {
        run.cpu.v.0.copy_within(run.vs2 + skipped..run.vs2 + bytes, run.vd + skipped);
    }
}
