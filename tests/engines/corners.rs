//! Results in which the host's instructions differ from the guest's, under every engine.

use crate::code_changes::{STRATEGIES, start};
use crate::machine::Machine;
use rvrun_ir::float::flags::{INEXACT, INVALID};
use rvrun_runtime::engine::{Flow, Stop};

/// Each case is code, `a` and `b`, and then `a0` and the flags afterwards. The code finds `a` in `a0` and `fa0`,
/// and `b` in `a1` and `fa1`.
fn check(cases: &[(&str, u64, u64, u64, u8)]) {
    for &(code, a, b, expected, flags) in cases {
        let machine = Machine::new(&format!("{code}; ecall"));
        for strategy in STRATEGIES {
            let (_engine, mut hart) = start(&machine, strategy);
            let cpu = hart.cpu();
            [cpu.x[10], cpu.x[11], cpu.f[10], cpu.f[11]] = [a, b, a, b];
            assert_eq!(hart.run(&mut |_| Flow::Stop), Stop::Requested, "{code}");
            let found = (hart.cpu().x[10], hart.cpu().header.float.flags);
            assert!(found == (expected, flags), "{code} gave {found:#x?} under {strategy:?}");
        }
    }
}

/// As `check`, with `a` and `b` in the low words of `v2` and `v4`, and the result in that of `v6`.
fn check_vectors(cases: &[(u8, &str, u64, u64, u64, u8)]) {
    const WORDS: &str = "vsetivli zero, 1, e64, m1, tu, mu";
    for &(sew, code, a, b, expected, flags) in cases {
        let configure = format!("vsetvli t0, zero, e{sew}, m1, tu, mu");
        let code = format!("{WORDS}; vmv.s.x v2, a0; vmv.s.x v4, a1; {configure}; {code}; {WORDS}; vmv.x.s a0, v6");
        check(&[(&code, a, b, expected, flags)]);
    }
}

#[rustfmt::skip]
#[test]
fn vectors() {
    check_vectors(&[
        (16, "vwsll.vi v6, v2, 31", 0x0003_0001, 0, 0x8000_0000_8000_0000, 0),
        (32, "vsll.vv v6, v2, v4", 0x1_0000_0001, 0x21_0000_001f, 0x2_8000_0000, 0),
        (32, "csrwi frm, 2; vfmax.vv v6, v2, v4", 0x8000_0000, 0, 0, 0),
        (32, "csrwi frm, 2; vfmin.vv v6, v2, v4", 0x8000_0000, 0, 0x8000_0000, 0),
        (64, "vfmul.vv v6, v2, v4", 0xfff0_0000_0000_0bad, 0, 0x7ff8 << 48, INVALID),
        (32, "vfcvt.rtz.x.f.v v6, v2", 0xffc0_0000_ff80_0000, 0, 0x7fff_ffff_8000_0000, INVALID),
        (16, "vrgather.vx v6, v2, a1", 0x4444_3333_2222_1111, 1 << 48 | 2, 0, 0),
        (16, "vrgather.vx v6, v2, a1", 0x4444_3333_2222_1111, 2, 0x3333_3333_3333_3333, 0),
        (8, "vmulh.vx v6, v2, a1", 0x40, 0x7f0, 0xfc, 0),
        (8, "vsaddu.vv v6, v2, v2; vsaddu.vi v6, v4, 0; csrr a0, vxsat; vmv.s.x v6, a0", 0x80, 0, 1, 0),
    ]);
}

#[rustfmt::skip]
#[test]
fn a_reserved_configuration_sets_vill() {
    for vtype in [0b100, 0b100_000, 0b011_111, 1 << 8, 1 << 63] {
        check(&[("vsetvl a0, a0, a1; csrr a1, vtype; or a0, a0, a1", 9, vtype, 1 << 63, 0)]);
    }
}

#[test]
fn a_fault_in_a_wide_compare_and_swap_changes_nothing() {
    let machine = Machine::new("li a0, 5; li a1, 6; li a2, 32; amocas.q a0, a0, (a2); ecall");
    for strategy in STRATEGIES {
        let (engine, mut hart) = start(&machine, strategy);
        engine.require_precise_faults();
        let stop = hart.run(&mut |_| Flow::Stop);
        assert!(matches!(stop, Stop::MemoryFault { address: 32, .. }), "{stop:?} under {strategy:?}");
        assert_eq!((hart.cpu().header.pc - machine.code().start, hart.cpu().x[10], hart.cpu().x[11]), (12, 5, 6));
    }
}

#[test]
fn a_static_rounding_mode_wins_over_the_dynamic_one() {
    let (one, tiny) = (1.0_f64.to_bits(), 1e-30_f64.to_bits());
    for frm in 0..5 {
        for (mode, sum) in [("rne", one), ("rtz", one), ("rdn", one), ("rup", one + 1)] {
            check(&[(
                &format!("csrwi frm, {frm}; fadd.d fa0, fa0, fa1, {mode}; fmv.x.d a0, fa0"),
                one,
                tiny,
                sum,
                INEXACT,
            )]);
        }
    }
}

#[rustfmt::skip]
#[test]
fn flags_survive_and_can_be_undone() {
    let (signaling, three) = (0x7ff0_0000_0000_0001, 3.0_f64.to_bits());
    check(&[
        ("csrr t0, fflags; flt.d a0, fa0, fa1; csrw fflags, t0", signaling, three, 0, 0),
        ("fsqrt.d fa1, fa1; csrr t0, fflags; fle.d a0, fa0, fa1; csrw fflags, t0", signaling, three, 0, INEXACT),
        ("fsqrt.d fa1, fa1; csrwi frm, 1; csrr a0, fcsr", 0, three, 0x21, INEXACT),
        ("fsqrt.d fa1, fa1; csrwi fflags, 16; csrr a0, fflags", 0, three, 16, INVALID),
        ("feq.d zero, fa0, fa0", signaling, 0, signaling, INVALID),
    ]);
}
