use crate::hart::Hart;

const MIN: u64 = 1 << 63;
const ONES: u64 = u64::MAX;

/// Each case is code, the values of `a0` and `a1` before it, and that of `a0` after it.
fn check(cases: &[(&str, u64, u64, u64)]) {
    for &(source, a0, a1, expected) in cases {
        let result = Hart::new("max", &[a0, a1]).result(source);
        assert!(result == expected, "{source} on {a0:#x}, {a1:#x} gave {result:#x}, not {expected:#x}");
    }
}

#[test]
fn arithmetic_corners() {
    check(&[
        ("div a0, a0, a1", MIN, ONES, MIN),
        ("rem a0, a0, a1", MIN, ONES, 0),
        ("divuw a0, a0, a1", 7, 1 << 32, ONES),
        ("remuw a0, a0, a1", 0x1_8000_0000, 0, 0xffff_ffff_8000_0000),
        ("mulhsu a0, a0, a1", ONES, ONES, ONES),
        ("sraw a0, a0, a1", 0x8000_0000, 63, ONES),
        ("srliw a0, a0, 0", 0x8000_0000, 0, 0xffff_ffff_8000_0000),
        ("sltiu a0, a0, -1", MIN, 0, 1),
        ("czero.nez a0, a0, a1", 5, MIN, 0),
    ]);
}

#[test]
fn bit_manipulation() {
    check(&[
        ("orc.b a0, a0", 0x8000_0100_0000_7f00, 0, 0xff00_ff00_0000_ff00),
        ("ctzw a0, a0", 1 << 40, 0, 32),
        ("brev8 a0, a0", 0x0102_0304_05f0_1280, 0, 0x8040_c020_a00f_4801),
        ("pack a0, a0, a1", 0x1111_2222_3333_4444, 0x5555_6666_7777_8888, 0x7777_8888_3333_4444),
        ("packh a0, a0, a1", 0x1234, 0x56f8, 0xf834),
        ("packw a0, a0, a1", 0x1_1234, 0x7_8000, 0xffff_ffff_8000_1234),
        ("clmul a0, a0, a1", MIN | 3, 3, MIN | 5),
        ("clmulh a0, a0, a1", MIN | 3, 3, 1),
        ("clmulr a0, a0, a1", MIN | 3, 3, 3),
        ("xperm8 a0, a0, a1", 0x8877_6655_4433_2211, 0x0008_ff07_0120_0302, 0x1100_0088_2200_4433),
        ("xperm4 a0, a0, a1", 0x0123_4567_89ab_cdef, 0x0000_0000_0000_f210, 0xffff_ffff_ffff_0def),
        ("c.sext.b a0", 0x180, 0, !0x7f),
        ("c.zext.w a0; c.not a0", ONES, 0, 0xffff_ffff_0000_0000),
        ("c.sh a0, 2(s0); c.lbu a1, 3(s0); c.lh a0, 2(s0); c.mul a0, a1", 0xfffe, 0, (-2 * 255_i64) as u64),
    ]);
}

#[test]
fn hash_functions() {
    check(&[
        ("sha256sum0 a0, a0", 1, 0, 1 << 30 | 1 << 19 | 1 << 10),
        ("sha256sum1 a0, a0", 1, 0, 1 << 26 | 1 << 21 | 1 << 7),
        ("sha256sig0 a0, a0", 1 << 6, 0, ONES << 31 | 1 << 20 | 1 << 3),
        ("sha256sig1 a0, a0", 1 << 32 | 1 << 10, 0, 1 << 25 | 1 << 23 | 1),
        ("sha512sum0 a0, a0", 1, 0, 1 << 36 | 1 << 30 | 1 << 25),
        ("sha512sum1 a0, a0", 1, 0, 1 << 50 | 1 << 46 | 1 << 23),
        ("sha512sig0 a0, a0", 1 << 7, 0, 1 << 6 | MIN | 1),
        ("sha512sig1 a0, a0", 1 << 6, 0, 1 << 51 | 1 << 9 | 1),
        ("sm3p0 a0, a0", 1, 0, 1 | 1 << 9 | 1 << 17),
        ("sm3p1 a0, a0", 1, 0, 1 | 1 << 15 | 1 << 23),
    ]);
}

/// The example of FIPS 197, appendix C.1, and the first step back from its result.
#[test]
fn aes_128() {
    let halves = |block: u128| [block.swap_bytes() as u64, (block.swap_bytes() >> 64) as u64];
    let (text, key) = (0x00112233445566778899aabbccddeeff, 0x000102030405060708090a0b0c0d0e0f);
    let mut hart = Hart::new("rv64,zkn=on", &[halves(text ^ key), halves(key)].concat());
    let both = |op: &str| format!("{op} t0, a0, a1; {op} a1, a1, a0; mv a0, t0\n");
    let add_key = "xor a0, a0, a2; xor a1, a1, a3\n";
    for round in 0..10 {
        let next_key = format!("aes64ks1i t0, a3, {round}; aes64ks2 a2, t0, a2; aes64ks2 a3, a2, a3\n");
        hart.result(&(next_key + &both(if round == 9 { "aes64es" } else { "aes64esm" }) + add_key));
    }
    assert_eq!(hart.cpu.x[10..12], halves(0x69c4e0d86a7b0430d8cdb78070b4c55a));
    let mixed = hart.result(&format!("{add_key}aes64dsm a4, a0, a1; {}aes64im a0, a0", both("aes64ds")));
    assert_eq!(hart.cpu.x[11], halves(0xbd6e7c3df2b5779e0b61216e8b10b689)[1]);
    assert_eq!(mixed, hart.cpu.x[14]);
}

/// The first round key and round of the example in GB/T 32907.
#[test]
fn sm4_round() {
    let step = |op: &str, words: [u32; 4], constant: u32| {
        let input = words[1] ^ words[2] ^ words[3] ^ constant;
        let source: String = (0..4).map(|byte| format!("{op} a0, a0, a1, {byte}\n")).collect();
        (Hart::new("max", &[words[0], input].map(|word| word.swap_bytes().into())).result(&source) as u32).swap_bytes()
    };
    assert_eq!(step("sm4ks", [0xa292ffa1, 0xdf01febf, 0x99a12b0f, 0xc42410cc], 0x00070e15), 0xf12186f9);
    assert_eq!(step("sm4ed", [0x01234567, 0x89abcdef, 0xfedcba98, 0x76543210], 0xf12186f9), 0x27fad345);
}

#[test]
fn atomics_of_every_width() {
    check(&[
        ("sd a0, 0(s0); amoadd.b zero, a1, (s0); ld a0, 0(s0)", 0x12ff, 2, 0x1201),
        ("sd a0, 0(s0); amoswap.h a0, a1, (s0)", 0x1_8000, 2, ONES << 15),
        ("sd a0, 0(s0); amomin.b zero, a1, (s0); ld a0, 0(s0)", 0x7705, 0x180, 0x7780),
        ("sd a0, 0(s0); amominu.h zero, a1, (s0); ld a0, 0(s0)", 0x8000, 0xf_7000, 0x7000),
        ("sw a0, 0(s0); amocas.w a0, a1, (s0); lw a1, 0(s0); add a0, a0, a1", 0x5_ffff_ffff, 9, 8),
        ("sd a1, 0(s0); amocas.d a0, zero, (s0); ld a1, 0(s0); add a0, a0, a1", 1, 4, 8),
        ("amocas.q zero, a0, (s0); ld a0, 8(s0)", 3, 4, 4),
        ("sd a0, 0(s0); sd a0, 8(s0); amocas.q a0, zero, (s0); ld a0, 0(s0); add a0, a0, a1", 3, 4, 6),
        ("lr.w t0, (s0); sc.d a0, a1, (s0)", 0, 0, 1),
        ("lr.d t0, (s0); sc.d a0, a1, (s0); sc.d a1, a1, (s0); sh1add a0, a1, a0", 0, 0, 2),
    ]);
}
