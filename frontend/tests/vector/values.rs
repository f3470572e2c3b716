//! Known results, and what is illegal.

use crate::hart::Hart;
use rvrun_ir::Trap;

const OLD: u64 = 0x9999_9999_9999_9999;
const RAMP: u64 = 0x7060_5040_3020_1000;
const LEAST: u64 = 1 << 63;

/// Runs `source` both ways, with the low words of `v8`, `v16`, `v24` and `v0` from `OLD`, `a`, `b` and
/// 0b0110, and `b` in `a0`. Returns the low word of `v8`, `vxsat` and the flags.
fn run(cpu: &str, source: &str, a: u64, b: u64) -> (u64, u64, u32) {
    let [by_helpers, inline] = [false, true].map(|specializes| {
        let mut hart = Hart::new(cpu, &[b]);
        hart.specializes = specializes;
        let vlenb = hart.cpu.vlenb() as usize;
        for (register, word) in [(8, OLD), (16, a), (24, b), (0, 0b0110)] {
            hart.cpu.vector_bytes_mut()[register * vlenb..][..8].copy_from_slice(&word.to_le_bytes());
        }
        hart.result(source);
        let word = u64::from_le_bytes(*hart.cpu.vector_bytes()[8 * vlenb..].first_chunk().unwrap());
        (word, hart.cpu.vcsr() & 1, hart.cpu.fcsr() & 31)
    });
    assert_eq!(by_helpers, inline, "{source}");
    inline
}

/// Each case is `vl`, SEW, the code, `a`, `b`, and the result.
fn check(cpu: &str, policy: &str, saturates: u64, flags: u32, cases: &[(u8, u8, &str, u64, u64, u64)]) {
    for &(vl, sew, code, a, b, expected) in cases {
        let found = run(cpu, &format!("vsetivli zero, {vl}, e{sew}, m1, {policy}; {code}"), a, b);
        assert_eq!(found, (expected, saturates, flags), "{code} gave {:#x}", found.0);
    }
}

#[rustfmt::skip]
#[test]
fn integers_and_permutations() {
    for cpu in ["max", "max,vlen=1024"] {
        check(cpu, "tu, mu", 0, 0, &[
            (4, 8, "vadd.vi v8, v16, -1, v0.t", RAMP, 0, 0x9999_9999_991f_0f99),
            (4, 8, "csrwi vstart, 2; vmv.v.v v8, v16", RAMP, 0, 0x9999_9999_3020_9999),
            (0, 8, "vmv.s.x v8, a0; vredor.vs v8, v16, v24", RAMP, 1, OLD),
            (2, 16, "vwmulsu.vx v8, v16, a0", 0x0002_ffff, 0x1_ffff, 0x0001_fffe_ffff_0001),
            (1, 64, "vmulhsu.vv v8, v16, v24", LEAST, u64::MAX, LEAST),
            (2, 32, "vdiv.vv v8, v16, v24", 0x8000_0000_0000_0007, 0xffff_ffff_0000_0000, 0x8000_0000_ffff_ffff),
            (2, 32, "vrem.vv v8, v16, v24", 0x8000_0000_0000_0007, 0xffff_ffff_0000_0000, 7),
            (3, 8, "vmadc.vxm v8, v16, a0, v0", 0xf0_ef_ef, 0x10, OLD & !7 | 0b110),
            (2, 16, "vnsra.wi v8, v16, 20", 0x8000_0000_7000_0000, 0, 0x9999_9999_f800_0700),
            (1, 64, "vror.vi v8, v16, 60", RAMP, 0, 0x0605_0403_0201_0007),
            (2, 16, "vbrev.v v8, v16", 0x0003_1200, 0, 0x9999_9999_c000_0048),
            (3, 8, "vctz.v v8, v16", RAMP, 0, 0x9999_9999_9905_0408),
            (8, 8, "vwredsum.vs v8, v16, v24", 0xff_ff_01, 0x100, 0x9999_9999_9999_00ff),
            (4, 8, "vslideup.vx v8, v16, a0", RAMP, 1 << 40, OLD),
            (4, 8, "vslideup.vi v8, v16, 1", RAMP, 0, 0x9999_9999_2010_0099),
            (3, 8, "vslidedown.vx v8, v16, a0", RAMP, 5, 0x9999_9999_9970_6050),
            (3, 8, "vslidedown.vx v8, v16, a0", RAMP, u64::MAX, 0x9999_9999_9900_0000),
            (3, 16, "vslide1up.vx v8, v16, a0", RAMP, 0xf_1234, 0x9999_3020_1000_1234),
            (3, 16, "vrgather.vv v8, v16, v24", RAMP, 0x0001_0401_0003, 0x9999_3020_0000_7060),
            (8, 8, "vcompress.vm v8, v16, v24", RAMP, 0b1000_1010, 0x9999_9999_9970_3010),
            (5, 8, "viota.m v8, v16", 0b01011, 0, 0x9999_9903_0202_0100),
            (6, 8, "vmsif.m v8, v16", 0b101000, 0, OLD & !0x3f | 0b001111),
            (8, 8, "vsse8.v v16, (s0), zero; vlse16.v v8, (s0), zero", RAMP, 0, 0x0070_0070_0070_0070),
            (8, 8, "vse8.v v16, (s0); vlseg2e8.v v7, (s0)", RAMP, 0, 0x7050_3010),
        ]);
    }
}

#[rustfmt::skip]
#[test]
fn fixed_point() {
    // A half, one and a half, and a little more than a half.
    let halves = 0x03_06_02;
    check("max", "tu, mu", 0, 0, &[
        (3, 8, "csrwi vxrm, 0; vssrl.vi v8, v16, 2", halves, 0, 0x9999_9999_9901_0201),
        (3, 8, "csrwi vxrm, 1; vssrl.vi v8, v16, 2", halves, 0, 0x9999_9999_9901_0200),
        (3, 8, "csrwi vxrm, 2; vssrl.vi v8, v16, 2", halves, 0, 0x9999_9999_9900_0100),
        (3, 8, "csrwi vxrm, 3; vssrl.vi v8, v16, 2", halves, 0, 0x9999_9999_9901_0101),
        (1, 64, "vasubu.vv v8, v16, v24", 0, u64::MAX, LEAST + 1),
        (4, 8, "vsaddu.vi v8, v16, 1, v0.t", 0xff01_01ff, 0, 0x9999_9999_9902_0299),
    ]);
    check("max", "tu, mu", 1, 0, &[
        (2, 16, "vsmul.vv v8, v16, v24", 0x4000_8000, 0xc000_8000, 0x9999_9999_e000_7fff),
        (1, 64, "vssub.vv v8, v16, v24", LEAST, 1, LEAST),
        (3, 8, "vnclip.wi v8, v16, 1", 0xff00_8000_00ff, 0, 0x9999_9999_9980_807f),
    ]);
}

#[rustfmt::skip]
#[test]
fn estimates_and_bfloat16() {
    check("max", "tu, mu", 0, 0, &[
        (2, 32, "vfrec7.v v8, v16", 0x7f76_5432_0071_8abc, 0, 0x0021_4000_7e90_0000),
        (2, 32, "vfrsqrt7.v v8, v16", 0x7f76_5432_0071_8abc, 0, 0x1f82_0000_5f08_0000),
        (2, 16, "vfwcvtbf16.f.f.v v8, v16", 0xffc1_8001, 0, 0x7fc0_0000_8001_0000),
    ]);
    check("max", "tu, mu", 0, 1, &[(2, 16, "vfncvtbf16.f.f.w v8, v16", 0x3f81_8000_3f80_8000, 0, 0x9999_9999_3f82_3f80)]);
    check("max", "tu, mu", 0, 3, &[(1, 16, "vfncvtbf16.f.f.w v8, v16", 0x007f_a000, 0, 0x9999_9999_9999_0080)]);
    check("max", "tu, mu", 0, 5, &[(1, 32, "csrwi frm, 1; vfrec7.v v8, v16", 1, 0, 0x9999_9999_7f7f_ffff)]);
}

#[rustfmt::skip]
#[test]
fn agnostic_elements_become_ones_on_request() {
    let both = "max,rvv_ta_all_1s=on,rvv_ma_all_1s=on";
    let copy = "vor.vi v8, v16, 0, v0.t";
    check("max", "ta, ma", 0, 0, &[(4, 8, copy, RAMP, 0, 0x9999_9999_9920_1099)]);
    check(both, "ta, mu", 0, 0, &[(4, 8, copy, RAMP, 0, 0xffff_ffff_9920_1099), (0, 8, copy, RAMP, 0, OLD)]);
    check(both, "tu, ma", 0, 0, &[(4, 8, copy, RAMP, 0, 0x9999_9999_ff20_10ff)]);
    check(both, "tu, mu", 0, 0, &[(4, 8, "vmsne.vv v8, v16, v16", RAMP, 0, !0xf)]);
}

#[test]
fn reserved_uses_are_illegal() {
    let is_legal = |cpu: &str, vtype: &str, code: &str| {
        // The jump hides the configuration from the lifter.
        let [known, unknown] = ["", "j next; next:"]
            .map(|between| Hart::new(cpu, &[]).run(&format!("vsetivli zero, 1, {vtype}; {between} {code}")));
        assert_eq!(known, unknown, "{code}");
        known != Err(Trap::Illegal)
    };
    for (vtype, legal, illegal) in [
        ("e8, m2", "vadd.vv v2, v4, v6", "vadd.vv v2, v4, v7"),
        ("e8, m1", "vmseq.vv v0, v1, v2, v0.t", "vadd.vv v0, v1, v2, v0.t"),
        ("e8, m1", "vwadd.vv v2, v3, v4", "vwadd.vv v2, v2, v4"),
        ("e8, mf2", "vwadd.vv v2, v3, v4", "vwadd.vv v2, v2, v4"),
        ("e8, m1", "vnsrl.wi v2, v2, 0", "vnsrl.wi v3, v2, 0"),
        ("e8, m1", "vwadd.wv v2, v4, v6", "vwadd.wv v2, v4, v5"),
        ("e8, m1", "vslidedown.vi v2, v2, 1", "vslideup.vi v2, v2, 1"),
        ("e8, m8", "vwredsum.vs v1, v8, v2", "vwadd.vv v16, v8, v8"),
        ("e8, m1", "vredsum.vs v0, v8, v8, v0.t", "vwredsum.vs v1, v8, v8"),
        ("e16, m1", "vzext.vf2 v1, v2", "vzext.vf4 v1, v2"),
        ("e8, m1", "vfwcvt.f.x.v v2, v4", "vfadd.vv v1, v2, v3"),
        ("e8, m2", "vlseg4e8.v v24, (s0)", "vlseg5e8.v v8, (s0)"),
        ("e8, m1", "vlseg2e8.v v30, (s0)", "vlseg2e8.v v31, (s0)"),
        ("e8, m1", "vl2re8.v v2, (s0)", "vl2re8.v v1, (s0)"),
        ("e8, m1", "csrwi vstart, 1; vid.v v1", "csrwi vstart, 1; viota.m v1, v2"),
        ("e32, m1", "csrwi frm, 5; vmv.x.s a0, v1", "csrwi frm, 5; vfmv.f.s fa0, v1"),
        ("e64, mf2", "vs1r.v v1, (s0)", "vmv1r.v v1, v2"),
    ] {
        let vtype = format!("{vtype}, ta, ma");
        assert!(is_legal("max", &vtype, legal) && !is_legal("max", &vtype, illegal), "{vtype}: {illegal}");
    }
    let halves = |code| is_legal("max,zvfh=off", "e16, m1, ta, ma", code);
    assert!(halves("vfwcvt.f.f.v v2, v4") && !halves("vfadd.vv v1, v2, v3"));
}
