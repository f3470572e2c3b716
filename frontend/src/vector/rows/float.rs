//! Floating point, with Zvfh, Zvfbfmin and Zvfbfwma.

use super::{SIGNED, UNSIGNED};
use crate::table::Row;
use crate::vector::helper::Source::{A, B, D};
use crate::vector::helper::{Arithmetic, Fpu, Lane, blocks, estimate, float_reduce, floats, number_bits, numbers};
use crate::vector::inline::float::{arithmetic, comparison, computing, from_integers, narrow_floats, to_integers};
use crate::vector::inline::{self, lanewise, reduce};
use crate::vector::shape::Numbers::{Brain, Converted, WideFloats};
use crate::vector::shape::{self, COMPARE, MOVE, REDUCE, Shape, WIDE_REDUCE};
use rvrun_ir::FloatCond::{Eq, Le, Lt};
use rvrun_ir::Op;
use rvrun_ir::float::Format;

const SAME: Shape = shape::SAME.float();
pub const UNARY: Shape = SAME.unary();
const WIDEN: Shape = shape::WIDEN.float();
const WIDE: Shape = shape::WIDE.float();
const UP: Shape = WIDEN.unary();
const DOWN: Shape = shape::NARROW.float().unary();

const ADD: Arithmetic = Arithmetic::new(Op::FAdd, &[A, B]);
const SUB: Arithmetic = Arithmetic::new(Op::FSub, &[A, B]);
const RSUB: Arithmetic = Arithmetic::new(Op::FSub, &[B, A]);
const MUL: Arithmetic = Arithmetic::new(Op::FMul, &[A, B]);
const DIV: Arithmetic = Arithmetic::new(Op::FDiv, &[A, B]);
const RDIV: Arithmetic = Arithmetic::new(Op::FDiv, &[B, A]);
const SQRT: Arithmetic = Arithmetic::new(Op::Sqrt, &[A]);
const MADD: Arithmetic = Arithmetic::new(Op::Fma, &[B, D, A]);
const NMADD: Arithmetic = MADD.negating(true, true);
const MSUB: Arithmetic = MADD.negating(false, true);
const NMSUB: Arithmetic = MADD.negating(true, false);
const MACC: Arithmetic = Arithmetic::new(Op::Fma, &[B, A, D]);
const NMACC: Arithmetic = MACC.negating(true, true);
const MSAC: Arithmetic = MACC.negating(false, true);
const NMSAC: Arithmetic = MACC.negating(true, false);

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vfadd"      "000000" F [vv vf]   V, SAME, floats(ADD) => arithmetic(ADD);
    "vfsub"      "000010" F [vv vf]   V, SAME, floats(SUB) => arithmetic(SUB);
    "vfrsub"     "100111" F [vf]      V, SAME, floats(RSUB) => arithmetic(RSUB);
    "vfmul"      "100100" F [vv vf]   V, SAME, floats(MUL) => arithmetic(MUL);
    "vfdiv"      "100000" F [vv vf]   V, SAME, floats(DIV) => arithmetic(DIV);
    "vfrdiv"     "100001" F [vf]      V, SAME, floats(RDIV) => arithmetic(RDIV);
    "vfwadd"     "110000" F [vv vf]   V, WIDEN, floats(ADD) => arithmetic(ADD);
    "vfwsub"     "110010" F [vv vf]   V, WIDEN, floats(SUB) => arithmetic(SUB);
    "vfwadd"     "110100" F [wv wf]   V, WIDE, floats(ADD) => arithmetic(ADD);
    "vfwsub"     "110110" F [wv wf]   V, WIDE, floats(SUB) => arithmetic(SUB);
    "vfwmul"     "111000" F [vv vf]   V, WIDEN, floats(MUL) => arithmetic(MUL);

    "vfmadd"     "101000" F [avv avf] V, SAME.updating(), floats(MADD) => arithmetic(MADD);
    "vfnmadd"    "101001" F [avv avf] V, SAME.updating(), floats(NMADD) => arithmetic(NMADD);
    "vfmsub"     "101010" F [avv avf] V, SAME.updating(), floats(MSUB) => arithmetic(MSUB);
    "vfnmsub"    "101011" F [avv avf] V, SAME.updating(), floats(NMSUB) => arithmetic(NMSUB);
    "vfmacc"     "101100" F [avv avf] V, SAME.updating(), floats(MACC) => arithmetic(MACC);
    "vfnmacc"    "101101" F [avv avf] V, SAME.updating(), floats(NMACC) => arithmetic(NMACC);
    "vfmsac"     "101110" F [avv avf] V, SAME.updating(), floats(MSAC) => arithmetic(MSAC);
    "vfnmsac"    "101111" F [avv avf] V, SAME.updating(), floats(NMSAC) => arithmetic(NMSAC);
    "vfwmacc"    "111100" F [avv avf] V, WIDEN.updating(), floats(MACC) => arithmetic(MACC);
    "vfwnmacc"   "111101" F [avv avf] V, WIDEN.updating(), floats(NMACC) => arithmetic(NMACC);
    "vfwmsac"    "111110" F [avv avf] V, WIDEN.updating(), floats(MSAC) => arithmetic(MSAC);
    "vfwnmsac"   "111111" F [avv avf] V, WIDEN.updating(), floats(NMSAC) => arithmetic(NMSAC);
    "vfwmaccbf16" "111011" F [avv avf] ZVFBFWMA, WIDEN.updating().of(Brain), floats(MACC) => arithmetic(MACC);

    "vfsqrt.v"   "010011" F ["00000"] V, UNARY, floats(SQRT) => arithmetic(SQRT);
    "vfrsqrt7.v" "010011" F ["00100"] V, UNARY, number_bits(|u, l| estimate::reciprocal_root(u, l))
        => inline::estimate::reciprocal_root();
    "vfrec7.v"   "010011" F ["00101"] V, UNARY, number_bits(|u, l| estimate::reciprocal(u, l))
        => inline::estimate::reciprocal();
    "vfclass.v"  "010011" F ["10000"] V, UNARY, blocks(|l| Format::of_bits(l.bits).class(l.a))
        => lanewise(|c| c.class());

    "vfmin"      "000100" F [vv vf]   V, SAME, number_bits(|u, l| u.extreme(l.bits, true, l.a, l.b))
        => computing(|c| c.float(Op::FMin, &[c.fa(), c.fb()]));
    "vfmax"      "000110" F [vv vf]   V, SAME, number_bits(|u, l| u.extreme(l.bits, false, l.a, l.b))
        => computing(|c| c.float(Op::FMax, &[c.fa(), c.fb()]));
    "vfsgnj"     "001000" F [vv vf]   V, SAME, blocks(|l| l.a & !l.sign() | l.b & l.sign())
        => lanewise(|c| c.select(c.signs(), c.b(), c.a()));
    "vfsgnjn"    "001001" F [vv vf]   V, SAME, blocks(|l| l.a & !l.sign() | !l.b & l.sign())
        => lanewise(|c| c.select(c.signs(), c.not(c.b()), c.a()));
    "vfsgnjx"    "001010" F [vv vf]   V, SAME, blocks(|l| l.a ^ l.b & l.sign())
        => lanewise(|c| c.xor(c.a(), c.and(c.b(), c.signs())));
    "vfmerge"    "010111" F [vfm]     V, SAME.carrying(), blocks(|l| l.b & l.d | l.a & !l.d)
        => lanewise(|c| c.select(c.carry(), c.b(), c.a()));
    "vfmv.v.f"   "010111" F [(" vd, fs1" "1 00000 ....." x)] V, MOVE.float(), blocks(|l| l.b)
        => lanewise(|c| c.b());

    "vmfeq"      "011000" F [vv vf]   V, COMPARE.float(), number_bits(|u, l| u.compare(l.bits, Eq, l.a, l.b))
        => comparison(Eq, [A, B], !INVERTED);
    "vmfle"      "011001" F [vv vf]   V, COMPARE.float(), number_bits(|u, l| u.compare(l.bits, Le, l.a, l.b))
        => comparison(Le, [A, B], !INVERTED);
    "vmflt"      "011011" F [vv vf]   V, COMPARE.float(), number_bits(|u, l| u.compare(l.bits, Lt, l.a, l.b))
        => comparison(Lt, [A, B], !INVERTED);
    "vmfne"      "011100" F [vv vf]   V, COMPARE.float(), number_bits(|u, l| !u.compare(l.bits, Eq, l.a, l.b))
        => comparison(Eq, [A, B], INVERTED);
    "vmfgt"      "011101" F [vf]      V, COMPARE.float(), number_bits(|u, l| u.compare(l.bits, Lt, l.b, l.a))
        => comparison(Lt, [B, A], !INVERTED);
    "vmfge"      "011111" F [vf]      V, COMPARE.float(), number_bits(|u, l| u.compare(l.bits, Le, l.b, l.a))
        => comparison(Le, [B, A], !INVERTED);

    "vfredusum"  "000001" F [vs]      V, REDUCE.float(), float_reduce(|u, l| u.add(l.bits, l.d, l.a))
        => reduce::floats(Op::FAdd);
    "vfredosum"  "000011" F [vs]      V, REDUCE.float(), float_reduce(|u, l| u.add(l.bits, l.d, l.a))
        => reduce::floats(Op::FAdd);
    "vfredmin"   "000101" F [vs]      V, REDUCE.float(), float_reduce(|u, l| u.extreme(l.bits, true, l.d, l.a))
        => reduce::extreme(Op::FMin);
    "vfredmax"   "000111" F [vs]      V, REDUCE.float(), float_reduce(|u, l| u.extreme(l.bits, false, l.d, l.a))
        => reduce::extreme(Op::FMax);
    "vfwredusum" "110001" F [vs]      V, WIDE_REDUCE.float(), float_reduce(|u, l| u.add(l.bits, l.d, l.a))
        => reduce::floats(Op::FAdd);
    "vfwredosum" "110011" F [vs]      V, WIDE_REDUCE.float(), float_reduce(|u, l| u.add(l.bits, l.d, l.a))
        => reduce::floats(Op::FAdd);

    "vfcvt.xu.f.v"      "010010" F ["00000"] V, UNARY, numbers(to_int(UNSIGNED, ROUND))
        => to_integers(UNSIGNED, ROUND);
    "vfcvt.x.f.v"       "010010" F ["00001"] V, UNARY, numbers(to_int(SIGNED, ROUND))
        => to_integers(SIGNED, ROUND);
    "vfcvt.f.xu.v"      "010010" F ["00010"] V, UNARY, numbers(from_unsigned)
        => from_integers(UNSIGNED);
    "vfcvt.f.x.v"       "010010" F ["00011"] V, UNARY, numbers(from_signed)
        => from_integers(SIGNED);
    "vfcvt.rtz.xu.f.v"  "010010" F ["00110"] V, UNARY, numbers(to_int(UNSIGNED, TRUNCATE))
        => to_integers(UNSIGNED, TRUNCATE);
    "vfcvt.rtz.x.f.v"   "010010" F ["00111"] V, UNARY, numbers(to_int(SIGNED, TRUNCATE))
        => to_integers(SIGNED, TRUNCATE);
    "vfwcvt.xu.f.v"     "010010" F ["01000"] V, UP, numbers(to_int(UNSIGNED, ROUND))
        => to_integers(UNSIGNED, ROUND);
    "vfwcvt.x.f.v"      "010010" F ["01001"] V, UP, numbers(to_int(SIGNED, ROUND))
        => to_integers(SIGNED, ROUND);
    "vfwcvt.f.xu.v"     "010010" F ["01010"] V, UP.of(WideFloats), numbers(from_unsigned)
        => from_integers(UNSIGNED);
    "vfwcvt.f.x.v"      "010010" F ["01011"] V, UP.of(WideFloats), numbers(from_signed)
        => from_integers(SIGNED);
    "vfwcvt.f.f.v"      "010010" F ["01100"] V, UP.of(Converted), numbers(|u, l| u.convert(l.bits, l.d_bits, l.a))
        => computing(|c| c.fa());
    "vfwcvtbf16.f.f.v"  "010010" F ["01101"] ZVFBFMIN, UP.of(Brain), number_bits(|u, l| u.extreme(32, true, l.a << 16, l.a << 16))
        => computing(|c| c.float(Op::FMin, &[c.fa(); 2]));
    "vfwcvt.rtz.xu.f.v" "010010" F ["01110"] V, UP, numbers(to_int(UNSIGNED, TRUNCATE))
        => to_integers(UNSIGNED, TRUNCATE);
    "vfwcvt.rtz.x.f.v"  "010010" F ["01111"] V, UP, numbers(to_int(SIGNED, TRUNCATE))
        => to_integers(SIGNED, TRUNCATE);
    "vfncvt.xu.f.w"     "010010" F ["10000"] V, DOWN.of(WideFloats), numbers(to_int(UNSIGNED, ROUND))
        => to_integers(UNSIGNED, ROUND);
    "vfncvt.x.f.w"      "010010" F ["10001"] V, DOWN.of(WideFloats), numbers(to_int(SIGNED, ROUND))
        => to_integers(SIGNED, ROUND);
    "vfncvt.f.xu.w"     "010010" F ["10010"] V, DOWN, numbers(from_unsigned)
        => from_integers(UNSIGNED);
    "vfncvt.f.x.w"      "010010" F ["10011"] V, DOWN, numbers(from_signed)
        => from_integers(SIGNED);
    "vfncvt.f.f.w"      "010010" F ["10100"] V, DOWN.of(Converted), numbers(|u, l| u.convert(l.a_bits, l.bits, l.a))
        => narrow_floats();
    "vfncvt.rod.f.f.w"  "010010" F ["10101"] V, DOWN, number_bits(|u, l| u.narrow_to_odd(l.a_bits, l.a));
    "vfncvt.rtz.xu.f.w" "010010" F ["10110"] V, DOWN.of(WideFloats), numbers(to_int(UNSIGNED, TRUNCATE))
        => to_integers(UNSIGNED, TRUNCATE);
    "vfncvt.rtz.x.f.w"  "010010" F ["10111"] V, DOWN.of(WideFloats), numbers(to_int(SIGNED, TRUNCATE))
        => to_integers(SIGNED, TRUNCATE);
    "vfncvtbf16.f.f.w"  "010010" F ["11101"] ZVFBFMIN, DOWN.of(Brain), number_bits(|u, l| u.narrow_to_brain(l.a));
};

const INVERTED: bool = true;
const ROUND: bool = false;
const TRUNCATE: bool = true;

#[inline(always)]
fn to_int(signed: bool, truncate: bool) -> impl Fn(&Fpu, Lane) -> u64 {
    #[inline(always)]
    move |u, l| u.round_to_int(l.a_bits, l.d_bits, signed, truncate, l.a)
}

#[inline(always)]
fn from_unsigned(u: &Fpu, l: Lane) -> u64 {
    u.round_from_int(l.d_bits, UNSIGNED, l.a)
}

#[inline(always)]
fn from_signed(u: &Fpu, l: Lane) -> u64 {
    u.round_from_int(l.d_bits, SIGNED, l.sa() as u64)
}
