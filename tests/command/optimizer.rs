//! `--patterns`, `--fp-contract` and `--host-mattr`, and what the process tells the optimizer of its memory.

use crate::guest::{EXIT, Folder, Linking, run, rvrun, text};
use rvrun_host::{FEATURES, HostFeatures, has};

#[test]
fn a_users_rule_is_applied_and_an_unsound_one_refused() {
    let folder = Folder::new();
    let program = folder.program("halve", Linking::Static, &format!("ld a0, 0(sp); li t0, 2; div a0, a0, t0; {EXIT}"));
    let with_rule = |rewrite: &str| {
        let rule = format!("pattern Halve {{ match {{ div_i64 $d, $x, 2 }} rewrite {{ {rewrite} }} }}");
        run(&format!("-d peephole --patterns {}", folder.file("my.pattern", rule.as_bytes()).display()), &program)
    };
    let sound = with_rule("shr_i64 $s, $x, 63  add_i64 $t, $x, $s  sar_i64 $d, $t, 1");
    let log = text(&sound.stderr);
    assert!(
        sound.status.success() && log.starts_with("Loaded 1 pattern(s)\n") && log.contains("Applied Halve"),
        "{log}"
    );
    let unsound = with_rule("sar_i64 $d, $x, 1");
    assert!(!unsound.status.success() && text(&unsound.stderr).contains("`Halve` is unsound: for $x = -1"));
}

#[test]
fn only_fp_contract_fuses() {
    // (1 + 2^-30)^2 - (1 + 2^-29) is 2^-60, which rounding the product loses.
    let source = format!(
        "li t0, 0x3ff0000000400000; fmv.d.x fa0, t0; li t0, 0x3ff0000000800000; fmv.d.x fa1, t0
         fmul.d fa0, fa0, fa0; fsub.d fa0, fa0, fa1; fmv.x.d a0, fa0; snez a0, a0; {EXIT}"
    );
    let folder = Folder::new();
    let program = folder.program("square", Linking::Static, &source);
    let statuses = ["", "--fp-contract", "--fp-contract --host-mattr=-fma"]
        .map(|options| run(&format!("--engine=jit {options}"), &program).status.code());
    assert_eq!(statuses, [0, has(HostFeatures::FMA).into(), 0].map(Some));
}

#[test]
fn a_host_feature_that_is_off_is_not_used() {
    let folder = Folder::new();
    let program =
        folder.program("count", Linking::Static, &format!("ld a0, 0(sp); addi a0, a0, 6; cpop a0, a0; {EXIT}"));
    for items in ["out_asm", "out_asm,nochain"] {
        for (list, is_used) in [("-avx2", has(HostFeatures::POPCNT)), ("-popcnt", false)] {
            let output = run(&format!("-d {items} --host-mattr={list}"), &program);
            assert_eq!(
                (output.status.code(), text(&output.stderr).contains("popcnt")),
                (Some(3), is_used),
                "{items} {list}"
            );
        }
    }
    let help = rvrun().arg("--host-mattr=help").output().unwrap();
    assert!(help.status.success() && FEATURES.iter().all(|feature| text(&help.stdout).contains(feature.name)));
}

#[test]
fn a_table_that_is_mapped_twice_is_not_flattened() {
    // `walk` is optimized while memory is private. Its second run changes its table through the other mapping.
    let map = "li a0, 0; li a1, 4096; li a2, 3; li a3, 1; mv a4, s1; li a5, 0; li a7, 222; ecall";
    let source = format!(
        "addi sp, sp, -64; li t0, 1; sd t0, 0(sp); li t0, 10; sd t0, 8(sp)
         addi a0, sp, 16; addi a1, sp, 32; call walk
         mv a0, sp; li a1, 0; li a7, 279; ecall; mv s1, a0; li a1, 4096; li a7, 46; ecall
         {map}; mv s2, a0; {map}; mv a1, s2; call walk; {EXIT}
         walk: sd sp, 0(a0); addi a2, sp, 8; li a3, 5; li a4, 0
         trip: ld t0, 0(a0); ld t1, 0(t0); add a4, a4, t1; sd a2, 0(a1); addi a3, a3, -1; bnez a3, trip
         mv a0, a4; ret"
    );
    let folder = Folder::new();
    let output = run("-d flatten", &folder.program("aliased", Linking::Static, &source));
    let (before, after) = text(&output.stderr).split_once("left alone").unwrap();
    assert!(before.contains("flattened") && after.contains("memory is shared"));
    assert_eq!(output.status.code(), Some(1 + 4 * 10));
}
