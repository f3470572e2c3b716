//! Brings results into their destination, under the mask and the policies for the other elements.

use super::run::{Run, ones};
use crate::vector::VectorFile;
use std::arch::x86_64::*;

/// The low bits of `bits`, each spread over an element of `size` bytes.
#[inline]
#[target_feature(enable = "sse2")]
pub fn spread(bits: u64, size: usize) -> __m128i {
    const SELECTORS: [[i64; 2]; 4] = [
        [0x8040_2010_0804_0201_u64 as i64; 2],
        [0x0808_0404_0202_0101, 0x8080_4040_2020_1010_u64 as i64],
        [0x0202_0202_0101_0101, 0x0808_0808_0404_0404],
        [0x0101_0101_0101_0101, 0x0202_0202_0202_0202],
    ];
    let [low, high] = SELECTORS[size.trailing_zeros() as usize & 3];
    let selector = _mm_set_epi64x(high, low);
    let copies = |byte: u64| ((byte & 0xff) * 0x0101_0101_0101_0101) as i64;
    let bytes = _mm_set_epi64x(copies(if size == 1 { bits >> 8 } else { bits }), copies(bits));
    _mm_cmpeq_epi8(_mm_and_si128(bytes, selector), selector)
}

/// All ones in the first `count` bytes.
#[inline]
#[target_feature(enable = "sse2")]
fn first_bytes(count: usize) -> __m128i {
    _mm_cmpgt_epi8(_mm_set1_epi8(count as i8), _mm_set_epi64x(0x0f0e_0d0c_0b0a_0908, 0x0706_0504_0302_0100))
}

/// The top bit of each element of `size` bytes.
#[inline]
#[target_feature(enable = "sse2")]
fn top_bits(chunk: __m128i, size: usize) -> u64 {
    (match size {
        1 => _mm_movemask_epi8(chunk),
        2 => _mm_movemask_epi8(_mm_packs_epi16(chunk, _mm_setzero_si128())),
        4 => _mm_movemask_ps(_mm_castsi128_ps(chunk)),
        _ => _mm_movemask_pd(_mm_castsi128_pd(chunk)),
    }) as u64
}

impl Run<'_> {
    /// The chunks that hold the elements of word `word` below `vl`: their offsets and first bits.
    #[inline(always)]
    fn chunks(&self, word: usize, size: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (shift, count) = (size.trailing_zeros(), (self.vl - 64 * word).min(64));
        (0..(count << shift).div_ceil(16))
            .map(move |chunk| (((64 * word) << shift) + 16 * chunk, (16 * chunk) >> shift))
    }

    /// Copies the active elements of `RESULT` to `vd`, and finishes.
    pub fn commit(&mut self, size: usize) {
        if !self.is_empty() {
            self.merge(VectorFile::RESULT, size);
            self.finish(size);
        }
    }

    /// Copies the active elements from the offset `from` to `vd`.
    pub fn merge(&mut self, from: usize, size: usize) {
        if !self.masked && self.start == 0 {
            let (whole, rest) = (self.vl * size / 16 * 16, self.vl * size % 16);
            self.copy(from, self.vd, whole);
            if rest > 0 {
                // SAFETY: every x86-64 processor has SSE2.
                self.blend(from, whole, unsafe { first_bytes(rest) });
            }
            return;
        }
        for word in self.words() {
            let active = self.active(word);
            for (offset, bit) in self.chunks(word, size) {
                // SAFETY: every x86-64 processor has SSE2.
                self.blend(from, offset, unsafe { spread(active >> bit, size) });
            }
        }
    }

    /// Copies the `taken` bits of a chunk to `vd`.
    #[inline(always)]
    fn blend(&mut self, from: usize, offset: usize, taken: __m128i) {
        let (old, new) = (self.cpu.v.chunk(self.vd + offset), self.cpu.v.chunk(from + offset));
        // SAFETY: every x86-64 processor has SSE2.
        let merged = unsafe { _mm_or_si128(_mm_and_si128(taken, new), _mm_andnot_si128(taken, old)) };
        self.cpu.v.set_chunk(self.vd + offset, merged);
    }

    /// Copies at least `bytes` bytes, in whole chunks.
    #[inline(always)]
    pub fn copy(&mut self, from: usize, to: usize, bytes: usize) {
        for chunk in 0..bytes.div_ceil(16) {
            self.cpu.v.set_chunk(to + 16 * chunk, self.cpu.v.chunk(from + 16 * chunk));
        }
    }

    /// Sets the active bits of the mask `vd` from the elements of `RESULT`.
    pub fn commit_mask(&mut self, size: usize) {
        self.write_mask(|run, word| {
            // SAFETY: every x86-64 processor has SSE2.
            let bits = |offset| unsafe { top_bits(run.cpu.v.chunk(VectorFile::RESULT + offset), size) };
            run.chunks(word, size).fold(0, |word, (offset, bit)| word | bits(offset) << bit)
        });
    }

    /// Sets the active bits of the mask `vd` from the words that `new` gives, in order.
    #[inline(always)]
    pub fn write_mask(&mut self, mut new: impl FnMut(&Run, usize) -> u64) {
        if self.is_empty() {
            return;
        }
        for word in self.words() {
            let active = self.active(word);
            let filled = if self.fills_inactive() { self.body(word) } else { 0 };
            let merged = new(self, word) & active | (self.mask_word(self.vd, word) | filled) & !active;
            self.cpu.v.set(self.vd + 8 * word, 8, merged);
        }
        // The tail of a mask is agnostic whatever `vtype` says.
        if self.cpu.isa.tail_ones {
            for word in self.vl / 64..self.vlenb() / 8 {
                let tail = !ones(self.vl.saturating_sub(64 * word));
                self.cpu.v.set(self.vd + 8 * word, 8, self.mask_word(self.vd, word) | tail);
            }
        }
    }

    /// Fills `CARRIES` from `v0`, or with zeros if the instruction does not use it.
    pub fn spread_carries(&mut self, size: usize) {
        for word in self.words() {
            let bits = if crate::vector::shape::uses_v0(self.bits) { self.mask_word(0, word) } else { 0 };
            for (offset, bit) in self.chunks(word, size) {
                // SAFETY: every x86-64 processor has SSE2.
                self.cpu.v.set_chunk(VectorFile::CARRIES + offset, unsafe { spread(bits >> bit, size) });
            }
        }
    }

    #[inline(always)]
    fn fills_inactive(&self) -> bool {
        self.cpu.isa.mask_ones && self.masked && self.vtype.is_mask_agnostic()
    }

    /// Sets the agnostic elements of `vd` to ones, if the processor does that.
    #[inline(always)]
    pub fn finish(&mut self, size: usize) {
        if (self.cpu.isa.tail_ones || self.cpu.isa.mask_ones) && !self.is_empty() {
            self.fill_agnostic(size);
        }
    }

    #[inline(never)]
    pub fn fill_agnostic(&mut self, size: usize) {
        if self.fills_inactive() {
            for word in self.words() {
                let inactive = self.body(word) & !self.active(word);
                for (offset, bit) in self.chunks(word, size) {
                    // SAFETY: every x86-64 processor has SSE2.
                    let filled =
                        unsafe { _mm_or_si128(self.cpu.v.chunk(self.vd + offset), spread(inactive >> bit, size)) };
                    self.cpu.v.set_chunk(self.vd + offset, filled);
                }
            }
        }
        self.fill_tail(self.vl * size, self.group_bytes(size));
    }

    /// The bytes of the registers that hold a group of elements of `size` bytes.
    #[inline(always)]
    pub fn group_bytes(&self, size: usize) -> usize {
        (self.vlmax() * size).max(self.vlenb())
    }

    /// Treats the bytes of `vd` from `from` to `to` as its tail.
    #[inline(always)]
    pub fn fill_tail(&mut self, from: usize, to: usize) {
        if self.cpu.isa.tail_ones && self.vtype.is_tail_agnostic() && from < to {
            self.cpu.v.0[self.vd + from..self.vd + to].fill(0xff);
        }
    }
}
