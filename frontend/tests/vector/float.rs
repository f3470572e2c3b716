//! The helpers use the host's floating point. Here they are held against software, flags included.

use crate::Random;
use crate::hart::Hart;
use rvrun_backend::mxcsr;
use rvrun_ir::float::{Format, Unit, flags};
use rvrun_ir::{FloatCond, FloatState, IntKind, Rounding};

/// From the format of SEW, the state, and the elements of `v16`, `v24` and `v8`.
type Meaning = fn(Format, &mut FloatState, [u64; 3]) -> u64;

fn unit(format: Format, state: &mut FloatState) -> Unit<'_> {
    Unit::new(format, Rounding::Dynamic, state)
}

fn wider(format: Format) -> Format {
    Format::of_bits(2 * format.bits())
}

fn extended(a: u64, bits: u32) -> u64 {
    ((a << (64 - bits)) as i64 >> (64 - bits)) as u64
}

fn to_int(format: Format, state: &mut FloatState, a: u64, bits: u32, kind: IntKind) -> u64 {
    let wide = unit(format, state).round_to_int(kind, a);
    let (value, least) = if kind.is_signed() { (i128::from(wide as i64), -1 << (bits - 1)) } else { (wide.into(), 0) };
    let clamped = value.clamp(least, least + (1 << bits) - 1);
    if clamped != value {
        state.flags = flags::INVALID;
    }
    clamped as u64
}

/// The code, how many times wider than SEW its source and its result are, and what it must give.
#[rustfmt::skip]
const CASES: &[(&str, u32, u32, Meaning)] = &[
    ("vfadd.vv v8, v16, v24", 1, 1, |f, s, [a, b, _]| unit(f, s).add(a, b)),
    ("vfsub.vv v8, v16, v24", 1, 1, |f, s, [a, b, _]| unit(f, s).sub(a, b)),
    ("vfmul.vv v8, v16, v24", 1, 1, |f, s, [a, b, _]| unit(f, s).mul(a, b)),
    ("vfdiv.vv v8, v16, v24", 1, 1, |f, s, [a, b, _]| unit(f, s).div(a, b)),
    ("vfsqrt.v v8, v16", 1, 1, |f, s, [a, ..]| unit(f, s).sqrt(a)),
    ("vfmacc.vv v8, v16, v24", 1, 1, |f, s, [a, b, c]| unit(f, s).fma(a, b, c)),
    ("vfnmsub.vv v8, v16, v24", 1, 1, |f, s, [a, b, c]| unit(f, s).fma(a ^ f.sign_bit(), c, b)),
    ("vfwmul.vv v8, v16, v24", 1, 2, |f, s, [a, b, _]| {
        let [a, b] = [a, b].map(|number| unit(wider(f), s).convert(f, number));
        unit(wider(f), s).mul(a, b)
    }),
    ("vfmin.vv v8, v16, v24", 1, 1, |f, s, [a, b, _]| unit(f, s).min(a, b)),
    ("vfmax.vv v8, v16, v24", 1, 1, |f, s, [a, b, _]| unit(f, s).max(a, b)),
    ("vmfle.vv v0, v16, v24; vmerge.vim v8, v8, 1, v0", 1, 1, |f, s, [a, b, c]| if unit(f, s).compare(FloatCond::Le, a, b) { 1 } else { c }),
    ("vfcvt.x.f.v v8, v16", 1, 1, |f, s, [a, ..]| to_int(f, s, a, f.bits(), IntKind::S64)),
    ("vfcvt.xu.f.v v8, v16", 1, 1, |f, s, [a, ..]| to_int(f, s, a, f.bits(), IntKind::U64)),
    ("vfwcvt.xu.f.v v8, v16", 1, 2, |f, s, [a, ..]| to_int(f, s, a, 2 * f.bits(), IntKind::U64)),
    ("vfncvt.x.f.w v8, v16", 2, 1, |f, s, [a, ..]| to_int(wider(f), s, a, f.bits(), IntKind::S64)),
    ("vfcvt.f.xu.v v8, v16", 1, 1, |f, s, [a, ..]| unit(f, s).round_from_int(IntKind::U64, a)),
    ("vfncvt.f.x.w v8, v16", 2, 1, |f, s, [a, ..]| unit(f, s).round_from_int(IntKind::S64, extended(a, 2 * f.bits()))),
    ("vfwcvt.f.f.v v8, v16", 1, 2, |f, s, [a, ..]| unit(wider(f), s).convert(f, a)),
    ("vfncvt.f.f.w v8, v16", 2, 1, |f, s, [a, ..]| unit(f, s).convert(wider(f), a)),
    ("vfncvt.rod.f.f.w v8, v16", 2, 1, |f, s, [a, ..]| Unit::new(f, Rounding::Odd, s).convert(wider(f), a)),
];

#[test]
fn the_host_agrees_with_software() {
    let (mut random, mut hart) = (Random(2), Hart::new("max", &[]));
    for &(code, source, result, meaning) in CASES {
        for bits in [16, 32, 64].into_iter().filter(|bits| bits * source.max(result) <= 64) {
            hart.cpu.configure_vectors(u64::from(bits.ilog2() - 3) << 3, 1);
            hart.result(code);
            for _ in 0..10_000 {
                let operands = [bits * source, bits, bits].map(|bits| random.element(bits));
                for (register, operand) in [16, 24, 8].into_iter().zip(operands) {
                    hart.cpu.vector_bytes_mut()[16 * register..][..8].copy_from_slice(&operand.to_le_bytes());
                }
                let mut state = FloatState { flags: 0, mode: random.below(5) as u8 };
                hart.cpu.header.float = state;
                mxcsr::enter(&mut hart.cpu.header);
                hart.repeat();
                mxcsr::leave(&mut hart.cpu.header);
                let found = u64::from_le_bytes(*hart.cpu.vector_bytes()[16 * 8..].first_chunk().unwrap());
                let expected = meaning(Format::of_bits(bits), &mut state, operands);
                let [found, expected] = [found, expected].map(|value| value << (64 - bits * result));
                assert_eq!((found, hart.cpu.header.float), (expected, state), "e{bits} {code} on {operands:x?}");
            }
        }
    }
}

#[test]
fn rounding_to_odd_marks_what_is_lost() {
    let mut state = FloatState::default();
    let mut narrow = |double| Unit::new(Format::Single, Rounding::Odd, &mut state).convert(Format::Double, double);
    assert_eq!([1, 0x7fef_ffff_ffff_ffff, 0x3ff0_0000_0000_0001].map(&mut narrow), [1, 0x7f7f_ffff, 0x3f80_0001]);
}
