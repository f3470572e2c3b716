//! The vector cryptography instructions, on the examples of each algorithm's standard.

mod hart;

use hart::Hart;
use rvrun_ir::Trap;

const ONE_GROUP: &str = "vsetivli zero, 4, e32, m1, ta, ma\n";

/// Runs `source` with the bytes that `registers` spell from `v2` on, and spells as many bytes of `v2` as `expected` has.
fn check(registers: &str, source: &str, expected: &str) {
    let mut hart = Hart::new("max", &[]);
    let digits = registers.replace(' ', "");
    for (byte, index) in hart.cpu.vector_bytes_mut()[32..].iter_mut().zip(0..digits.len() / 2) {
        *byte = u8::from_str_radix(&digits[2 * index..][..2], 16).unwrap();
    }
    hart.result(&format!("{ONE_GROUP}{source}"));
    let result: String =
        hart.cpu.vector_bytes()[32..][..expected.len() / 2].iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(result, expected);
}

fn each(steps: impl Iterator<Item = usize>, line: impl Fn(usize) -> String) -> String {
    steps.map(|step| line(step) + "\n").collect()
}

#[test]
fn aes() {
    let (text, key) = ("00112233445566778899aabbccddeeff", "000102030405060708090a0b0c0d0e0f");
    let keys = each(1..11, |round| format!("vaeskf1.vi v{}, v{}, {round}", 3 + round, 2 + round));
    let middle = each(4..13, |key| format!("vaesem.vs v2, v{key}"));
    let encrypt = format!("{keys}vaesz.vs v2, v3; {middle}vaesef.vv v2, v13\n");
    check(&format!("{text}{key}"), &encrypt, "69c4e0d86a7b0430d8cdb78070b4c55a");
    let middle = each((4..13).rev(), |key| format!("vaesdm.vv v2, v{key}"));
    check(&format!("{text}{key}"), &format!("{encrypt}vaesz.vs v2, v13; {middle}vaesdf.vs v2, v3"), text);

    let keys = each(2..15, |round| format!("vaeskf2.vi v{}, v{}, {round}", 2 + round % 2, 3 - round % 2));
    check(&format!("{key} 101112131415161718191a1b1c1d1e1f"), &keys, "24fc79ccbf0979e9371ac23c6d68de36");
}

#[test]
fn ghash() {
    let registers =
        "00000000000000000000000000000000 66e94bd4ef8a2c3b884cfa59ca342b2e 0388dace60b6a392f328c2b971b2fe78";
    check(registers, "vghsh.vv v2, v3, v4", "5e2ec746917062882c85b0685353deb7");
    check(registers, "vmv.v.v v2, v4; vgmul.vv v2, v3", "5e2ec746917062882c85b0685353deb7");
}

#[test]
fn sm4() {
    let registers = "0123456789abcdeffedcba9876543210 a292ffa1df01febf99a12b0fc42410cc";
    let rounds = each(0..8, |step| format!("vsm4k.vi v3, v3, {step}; vsm4r.vs v2, v3"));
    let source = format!("vrev8.v v2, v2; vrev8.v v3, v3; {rounds}vrev8.v v2, v2");
    check(registers, &source, "536e424686b3e94fd206965e681edf34");
}

#[test]
fn sm3() {
    let start = "7380166f4914b2b9172442d7da8a0600a96f30bc163138aae38dee4db0fb0e4e";
    let eight_rounds = |part: usize| {
        let two = |step: usize| {
            let words = format!("vslidedown.vi v10, v4, {0}; vslideup.vi v10, v6, {1}", 2 * step, 8 - 2 * step);
            format!("{words}; vsm3c.vi v2, v10, {}", 4 * part + step)
        };
        each(0..4, two) + "vsm3me.vv v4, v6, v4; vmv2r.v v10, v4; vmv2r.v v4, v6; vmv2r.v v6, v10"
    };
    let source =
        format!("vsetivli zero, 8, e32, m2, tu, mu; vmv2r.v v8, v2; {}vxor.vv v2, v2, v8", each(0..8, eight_rounds));
    let digest = "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0";
    check(&format!("{start} 61626380 {:0>120}", "18"), &source, digest);
}

/// The first rounds of SHA-256 on "abc", and the first words that its schedule makes.
#[test]
fn sha_256() {
    let swapped = |source: &str| format!("vrev8.v v2, v2; vrev8.v v3, v3; vrev8.v v4, v4; {source}; vrev8.v v2, v2");
    let state = "5be0cd191f83d9aba54ff53a3c6ef372 9b05688c510e527fbb67ae856a09e667";
    let after = "fa2a462278ce79895d6aebcd5a6ad9ad";
    check(&format!("{state} a3ec931871374491"), &swapped("vsha2cl.vv v2, v3, v4"), after);
    check(&format!("{state} {:0>32}", "a3ec931871374491"), &swapped("vsha2ch.vv v2, v3, v4"), after);
    check(&format!("61626380 {:0>88}", "18"), &swapped("vsha2ms.vv v2, v3, v4"), "61626380000f00007da86405600003c6");
}

#[test]
fn carry_less_products() {
    let source = "vsetivli zero, 1, e64, m1, ta, ma; vclmulh.vv v3, v2, v2; vclmul.vv v2, v2, v2";
    check("03000000000000c0", source, "0500000000000000");
    check("03000000000000c0", &format!("{source}; vmv.v.v v2, v3"), "0000000000000050");
}

#[test]
fn partial_groups_and_overlaps_are_illegal() {
    for (cpu, source) in [
        ("max", "vsetivli zero, 3, e32, m1, ta, ma; vaesz.vs v2, v3"),
        ("max", "vsetivli zero, 0, e32, mf2, ta, ma; vaesz.vs v2, v3"),
        ("max", "vsetivli zero, 4, e16, m1, ta, ma; vgmul.vv v2, v3"),
        ("max", "csrwi vstart, 2; vgmul.vv v2, v3"),
        ("max", "vsetivli zero, 8, e32, m2, ta, ma; vsm4r.vs v2, v3"),
        ("max", "vsetivli zero, 8, e32, m2, ta, ma; vsm3me.vv v2, v2, v4"),
        ("max", "vsha2ms.vv v2, v3, v2"),
        ("max", "vclmul.vv v2, v3, v4"),
        ("max,zvknhb=off", "vsetivli zero, 4, e64, m2, ta, ma; vsha2ms.vv v2, v4, v6"),
    ] {
        assert_eq!(Hart::new(cpu, &[]).run(&format!("{ONE_GROUP}{source}")), Err(Trap::Illegal), "{source}");
    }
}
