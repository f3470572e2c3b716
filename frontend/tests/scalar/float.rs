use crate::hart::{A0, Hart};
use rvrun_ir::float::flags::{DIVIDE_BY_ZERO, INEXACT, INVALID, OVERFLOW, UNDERFLOW};

const fn h(bits: u16) -> u64 {
    u64::MAX << 16 | bits as u64
}

const fn s(number: f32) -> u64 {
    u64::MAX << 32 | number.to_bits() as u64
}

const fn d(number: f64) -> u64 {
    number.to_bits()
}

const NAN: u64 = 0x7ff8 << 48;
const SIGNALING: u64 = 0xfff0 << 48 | 1;
const SINGLE_NAN: u64 = s(f32::from_bits(0x7fc0_0000));

/// Each case is code, the first arguments, the result and the flags. The result is in `a0` if the code
/// names it first, else in `fa0`.
fn check(cases: &[(&str, &[u64], u64, u8)]) {
    for &(source, arguments, expected, flags) in cases {
        let mut hart = Hart::new("max", arguments);
        let integer = hart.result(source);
        let result = if source.contains(" a0, ") { integer } else { hart.cpu.f[A0] };
        let raised = hart.cpu.header.float.flags;
        assert!((result, raised) == (expected, flags), "{source} on {arguments:x?} gave {result:#x}, flags {raised}");
    }
}

#[test]
fn nans_are_canonical_and_boxes_are_checked() {
    check(&[
        ("fadd.d fa0, fa0, fa1", &[SIGNALING, 0], NAN, INVALID),
        ("fmadd.d fa0, fa0, fa1, fa2", &[0, d(f64::INFINITY), NAN], NAN, INVALID),
        ("fmin.d fa0, fa0, fa1", &[SIGNALING, d(2.0)], d(2.0), INVALID),
        ("fmax.s fa0, fa0, fa1", &[s(-0.0), s(0.0)], s(0.0), 0),
        ("fsgnj.s fa0, fa0, fa0", &[0x3f80_0000], SINGLE_NAN, 0),
        ("fsgnjn.h fa0, fa0, fa0", &[s(1.0)], h(0xfe00), 0),
        ("fmv.x.h a0, fa0", &[0x1_8001], h(0x8001), 0),
        ("flt.d a0, fa0, fa1", &[NAN, 0], 0, INVALID),
        ("fltq.d a0, fa0, fa1", &[NAN, 0], 0, 0),
        ("fminm.d fa0, fa0, fa1", &[d(1.0), NAN | 1], NAN, 0),
        ("fmaxm.h fa0, fa0, fa1", &[h(0xfc00), h(0x8001)], h(0x8001), 0),
    ]);
}

#[test]
fn every_class_has_its_bit() {
    let classes = [0xfc00, 0x8400, 0x83ff, 0x8000, 0, 1, 0x7bff, 0x7c00, 0xfdff, 0x7e00];
    for (bit, number) in classes.into_iter().enumerate() {
        check(&[("fclass.h a0, fa0", &[h(number)], 1 << bit, 0)]);
    }
    check(&[("fclass.s a0, fa0", &[s(-1.0)], 2, 0), ("fclass.d a0, fa0", &[SIGNALING], 1 << 8, 0)]);
}

#[test]
fn halves_and_bfloat16() {
    let single = |bits| s(f32::from_bits(bits));
    check(&[
        ("fadd.h fa0, fa0, fa1", &[h(0x3c00), h(0x1000)], h(0x3c00), INEXACT),
        ("fadd.h fa0, fa0, fa1, rmm", &[h(0x3c00), h(0x1000)], h(0x3c01), INEXACT),
        ("fnmadd.h fa0, fa0, fa0, fa1", &[h(0x4000), h(0x3c00)], h(0xc500), 0),
        ("fdiv.h fa0, fa0, fa1", &[h(0x3c00), h(0x8000)], h(0xfc00), DIVIDE_BY_ZERO),
        ("fcvt.h.d fa0, fa0", &[d(65520.0)], h(0x7c00), OVERFLOW | INEXACT),
        ("fcvt.s.h fa0, fa0", &[h(1)], s(1.0 / 16777216.0), 0),
        ("fcvt.s.bf16 fa0, fa0", &[h(0x8001)], single(0x8001_0000), 0),
        ("fcvt.s.bf16 fa0, fa0", &[h(0x7f81)], SINGLE_NAN, INVALID),
        ("fcvt.s.bf16 fa0, fa0", &[0], SINGLE_NAN, 0),
        ("fcvt.bf16.s fa0, fa0", &[single(0x3f81_8000)], h(0x3f82), INEXACT),
        ("fcvt.bf16.s fa0, fa0", &[s(f32::MAX)], h(0x7f80), OVERFLOW | INEXACT),
        ("fcvt.bf16.s fa0, fa0, rtz", &[s(f32::MAX)], h(0x7f7f), INEXACT),
        ("fcvt.bf16.s fa0, fa0", &[single(0x007f_8000)], h(0x0080), UNDERFLOW | INEXACT),
        ("fcvt.bf16.s fa0, fa0", &[single(0x007f_c000)], h(0x0080), INEXACT),
    ]);
}

#[test]
fn constants_suit_their_format() {
    check(&[
        ("fli.d fa0, min", &[], d(f64::MIN_POSITIVE), 0),
        ("fli.s fa0, 0.4375", &[], s(0.4375), 0),
        ("fli.d fa0, nan", &[], NAN, 0),
        ("fli.h fa0, 65536.0", &[], h(0x7c00), 0),
        ("fli.h fa0, 1.52587890625e-5", &[], h(0x0100), 0),
    ]);
}

#[test]
fn rounding_to_whole_numbers_agrees_with_the_host() {
    let modes = [f64::round_ties_even, f64::trunc, f64::floor, f64::ceil, f64::round];
    let limit = 4503599627370496.0;
    let magnitudes =
        [0.0, 5e-324, 0.5_f64.next_down(), 0.5, 0.75, 1.0, 1.5, 2.5, 3.25, limit - 0.5, limit + 1.0, f64::INFINITY];
    for (mode, (round, name)) in modes.into_iter().zip(["rne", "rtz", "rdn", "rup", "rmm"]).enumerate() {
        for number in magnitudes.into_iter().flat_map(|magnitude| [magnitude, -magnitude]) {
            let (whole, narrow) = (round(number), number as f32);
            let inexact = if whole == number { 0 } else { INEXACT };
            check(&[
                (&format!("fround.d fa0, fa0, {name}"), &[d(number)], d(whole), 0),
                (&format!("fround.s fa0, fa0, {name}"), &[s(narrow)], s(round(narrow.into()) as f32), 0),
                (&format!("csrwi frm, {mode}; fround.d fa0, fa0"), &[d(number)], d(whole), 0),
                (&format!("froundnx.d fa0, fa0, {name}"), &[d(number)], d(whole), inexact),
            ]);
        }
    }
    check(&[("fround.d fa0, fa0", &[SIGNALING], NAN, INVALID)]);
}

#[test]
fn conversions_to_integers_saturate_or_wrap() {
    check(&[
        ("fcvt.w.d a0, fa0", &[SIGNALING], i32::MAX as u64, INVALID),
        ("fcvt.wu.s a0, fa0, rtz", &[s(-0.75)], 0, INEXACT),
        ("fcvt.wu.d a0, fa0", &[d(4294967295.0)], u64::MAX, 0),
        ("fcvt.lu.h a0, fa0", &[h(0xbc00)], 0, INVALID),
        ("fcvtmod.w.d a0, fa0, rtz", &[d(-4294967301.5)], -5_i64 as u64, INVALID),
        ("fcvtmod.w.d a0, fa0, rtz", &[d(-2147483648.5)], i32::MIN as u64, INEXACT),
        ("fcvtmod.w.d a0, fa0, rtz", &[d(1e300)], 0, INVALID),
        ("fcvtmod.w.d a0, fa0, rtz", &[NAN], 0, INVALID),
    ]);
}
