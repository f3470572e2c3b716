//! Floating-point arithmetic, a chunk at a time on the host. Lanes that are not active compute with
//! zeros, which raises no flag that counts.

use super::commit::spread;
use super::fpu::Fpu;
use super::host::{Host, Register};
use super::run::{Run, ones};
use crate::vector::VectorFile;
use crate::vector::shape::{Numbers, Shape, Shaped};
use rvrun_ir::Op;
use rvrun_ir::float::Format;
use std::arch::x86_64::*;

/// Named as in a `Lane`.
#[derive(Clone, Copy)]
pub enum Source {
    A,
    B,
    D,
}

/// An op of the IR, and its operands.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub op: Op,
    pub sources: &'static [Source],
    pub negated: [bool; 3],
}

impl Arithmetic {
    pub const fn new(op: Op, sources: &'static [Source]) -> Arithmetic {
        Arithmetic { op, sources, negated: [false; 3] }
    }

    /// For a multiply-add.
    pub const fn negating(self, product: bool, addend: bool) -> Arithmetic {
        Arithmetic { negated: [product, false, addend], ..self }
    }
}

/// Where each source's elements start, how far apart they are, and their size.
type Places = [(usize, usize, usize); 3];

#[inline(always)]
pub fn floats<S: Shaped>(_: S, run: &mut Run, arithmetic: Arithmetic) {
    #[inline(always)]
    fn at<S: Shaped, const SEW: usize>(run: &mut Run, arithmetic: Arithmetic) {
        let [a, b, size] = const { [S::SHAPE.vs2.size(SEW), S::SHAPE.vs1.size(SEW), S::SHAPE.vd.size(SEW)] };
        let ((second, step), count) = (run.second_operand(b), 16 / size);
        let places = [(run.vs2, a, a), (second, b * step, b), (run.vd, size, size)];
        let host = Host::of(&run.cpu.header);
        for word in run.words() {
            let active = run.active(word);
            for first in (64 * word..run.vl.min(64 * word + 64)).step_by(count) {
                let active = active >> (first % 64) & ones(count);
                // SAFETY: every x86-64 processor has SSE2.
                let result = host.and_then(
                    #[inline(always)]
                    |host| unsafe { on_host(host, &run.cpu.v, S::SHAPE.numbers, arithmetic, places, first, active) },
                );
                match result {
                    Some(chunk) => run.cpu.v.set_chunk(VectorFile::RESULT + first * size, chunk),
                    None => in_software(run, &S::SHAPE, arithmetic, places, first, active),
                }
            }
        }
        run.commit(size);
    }
    by_sew!(run, at::<S>(run, arithmetic));
}

/// The chunk of results from element `first` on, unless the host's may be wrong.
///
/// # Safety
/// The host must have SSE2.
#[inline(always)]
unsafe fn on_host(
    host: Host,
    file: &VectorFile,
    numbers: Numbers,
    arithmetic: Arithmetic,
    places: Places,
    first: usize,
    active: u64,
) -> Option<__m128i> {
    let size = places[Source::D as usize].2;
    let (working, mut halves) = (size.max(4), [Register::new(0); 2]);
    // SAFETY: the caller vouches for SSE2.
    unsafe {
        for (part, half) in halves[..working / size].iter_mut().enumerate() {
            let (active, mut operands) = (spread(active >> (4 * part), working), [Register::new(0); 3]);
            for (index, &source) in arithmetic.sources.iter().enumerate() {
                let (start, step, size) = places[source as usize];
                let at = start + (first + 4 * part) * step;
                let narrow = Register::new(file.get(at, 8));
                let mut operand = match size {
                    _ if size == working => file.chunk(at),
                    2 if numbers == Numbers::Brain => _mm_unpacklo_epi16(_mm_setzero_si128(), narrow.0),
                    2 => host.half_to_single(narrow).0,
                    _ => host.single_to_double(narrow).0,
                };
                if arithmetic.negated[index] {
                    operand = _mm_xor_si128(
                        operand,
                        if working == 4 { _mm_set1_epi32(i32::MIN) } else { _mm_set1_epi64x(i64::MIN) },
                    );
                }
                operands[index] = Register(_mm_and_si128(operand, active));
            }
            let result = host.compute(arithmetic.op, working, operands);
            let mut doubtful = if working == 4 { host.unordered32(result) } else { host.unordered64(result) }.0;
            if size == 2 && arithmetic.op == Op::Fma {
                doubtful = _mm_or_si128(doubtful, may_be_tie(result.0));
            }
            if _mm_movemask_epi8(_mm_and_si128(doubtful, active)) != 0 {
                return None;
            } else if size > 2 {
                return Some(result.0);
            }
            *half = host.single_to_half(result);
        }
        Some(_mm_unpacklo_epi64(halves[0].0, halves[1].0))
    }
}

/// Rounding a multiply-add twice does harm, but only if the single lands halfway between two halves.
#[inline]
#[target_feature(enable = "sse2")]
fn may_be_tie(singles: __m128i) -> __m128i {
    const SMALLEST_NORMAL_HALF: i32 = 0x3880_0000;
    let bits_are = |mask, bits| _mm_cmpeq_epi32(_mm_and_si128(singles, _mm_set1_epi32(mask)), _mm_set1_epi32(bits));
    let is_small =
        _mm_cmplt_epi32(_mm_and_si128(singles, _mm_set1_epi32(i32::MAX)), _mm_set1_epi32(SMALLEST_NORMAL_HALF + 1));
    let is_tiny = _mm_andnot_si128(bits_are(i32::MAX, 0), is_small);
    _mm_or_si128(bits_are(0x1fff, 0x1000), _mm_and_si128(is_tiny, bits_are(0xfff, 0)))
}

#[cold]
#[inline(never)]
fn in_software(run: &mut Run, shape: &Shape, arithmetic: Arithmetic, places: Places, first: usize, active: u64) {
    let (fpu, size) = (Fpu::new(&run.cpu.header), places[Source::D as usize].2);
    let format = Format::of_bits(8 * size as u32);
    for element in (first..first + 16 / size).filter(|element| active >> (element - first) & 1 != 0) {
        let [a, b, c] = std::array::from_fn(|index| {
            let Some(&source) = arithmetic.sources.get(index) else { return 0 };
            let (start, step, own_size) = places[source as usize];
            let number = match run.cpu.v.get(start + element * step, own_size) {
                number if own_size == size => number,
                number if shape.numbers == Numbers::Brain => number << 16,
                number => fpu.convert(8 * own_size as u32, format.bits(), number),
            };
            if arithmetic.negated[index] { number ^ format.sign_bit() } else { number }
        });
        let result = fpu.soft(format.bits(), fpu.rounding, &|unit| unit.arithmetic(arithmetic.op, [a, b, c]));
        run.cpu.v.set(VectorFile::RESULT + element * size, size, result);
    }
    run.cpu.header.float.flags |= fpu.raised();
}
