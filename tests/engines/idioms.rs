//! The short sequences that compilers write and the peepholes look for, with operands that are sometimes a little off.

use crate::properties::Choices;

/// `A` to `C` are registers, `P` is a base, `O` an offset, `K` a constant, `M` a rounding mode, and `L`, `R` are counts.
/// `W` and `X` are what `L` lacks of 32 and 64. Most sequences overwrite `t5`, which lets `HasOneUse` hold.
const IDIOMS: &[&str] = &[
    "slli t5, A, L; srli B, t5, R; li t5, 0",
    "slli t5, A, L; srai B, t5, L; li t5, 0",
    "slli B, A, L; srli B, B, L",
    "slliw B, A, L; sraiw B, B, R",
    "slliw B, A, L; srliw B, B, R",
    "srli B, A, L; srli B, B, R; sext.w C, B",
    "srai B, A, L; slli B, B, R; sext.w C, B",
    "slli t5, A, L; srli B, A, X; or B, B, t5",
    "slliw t5, A, L; srliw B, A, W; or B, t5, B",
    "neg t5, C; srl t5, A, t5; sll B, A, C; or B, B, t5",
    "li t5, K; mul B, A, t5",
    "li t5, K; div B, A, t5; rem C, A, t5",
    "not A, A; li t5, K; div B, A, t5; sd B, O(P)",
    "li t5, K; divu B, A, t5; remu C, A, t5",
    "li t5, K; divw B, A, t5; remw C, A, t5",
    "li t5, K; divuw B, A, t5; remuw C, A, t5",
    "addw B, A, C; subw B, B, A; mulw B, B, C",
    "addiw t5, A, L; sw t5, O(P); lwu B, O(P); li t5, 0",
    "li t5, K; and B, A, t5; mul B, B, B; sext.w C, B",
    "lh A, O(P); lhu B, O(P); mul C, A, B; sext.w C, C; not C, C; neg C, C; sext.w B, C",
    "lw A, O(P); lwu B, O(P); add C, A, B; sext.w C, C; sra A, A, C; srl B, B, C; sext.w A, A; sext.w B, B",
    "xor B, A, C; seqz B, B; xori B, B, 1",
    "slt t5, A, C; czero.eqz B, A, t5; czero.nez t5, C, t5; or B, B, t5",
    "addi t5, P, -16; sd A, O(t5); sh C, O(P); ld B, O(t5)",
    "sd A, O(P); lb B, O(P); lw C, O(P); fld fa0, O(P)",
    "fsrmi A, M; vfcvt.x.f.v v8, v16; fsrm A",
    "vsetvli t5, zero, e32, m2, ta, ma; fsrmi A, M; vfcvt.x.f.v v8, v16, v0.t; fsrm A; frflags B",
    "vsetvli t5, C, e64, m1, ta, ma; fsrmi A, M; vfcvt.xu.f.v v8, v16; fsrm A; frflags B",
    "vsetivli zero, 4, e32, m1, ta, ma; fsrmi A, M; vfcvt.x.f.v v8, v16; fsrm B",
    "vs1r.v v8, (P); lw B, O(P); vl1re8.v v9, (P)",
];

pub fn idiom(seed: u64) -> String {
    let mut choices = Choices(seed);
    let mut count = || choices.pick(&[1, 2, 8, 16, 24, 29, 30, 31, 32, 32, 48, 56, 63]);
    let (left, right) = (count(), count());
    let text = choices.pick(IDIOMS);
    let width = if text.contains("iw") { 32 } else { 64 };
    let registers = [(); 3].map(|()| choices.pick(&["a0", "a1", "a2", "a3"]));
    let (base, constant) = (choices.pick(&["sp", "s0"]), choices.corner() as i64);
    let constant = choices.pick(&[constant, constant >> 40, 2, 4, 64, 3, 7, 10, -8, 0xffff, 0xffff_ffff]);
    let fill = |letter: char| match letter {
        'A'..='C' => registers[letter as usize - 'A' as usize].into(),
        'P' => base.into(),
        'O' => choices.pick(&[0, 0, 0, 4, 8, 16]).to_string(),
        'M' => choices.below(6).to_string(),
        'K' => constant.to_string(),
        'L' => (left % width).to_string(),
        'R' => (right % width).to_string(),
        'W' | 'X' => ((64 - left + choices.pick(&[0, 0, 0, 1])) % width).to_string(),
        other => other.to_string(),
    };
    text.chars().map(fill).collect()
}
