//! Loop nests over tables of row pointers, for `flatten`.
//!
//! Every word of a small area points into that area, and all that is stored does too. So rows alias
//! each other and their tables, tables change inside loops, and every pointer stays valid.

use crate::program::EDGE;
use crate::properties::Choices;
use proptest::prelude::*;
use std::fmt;

#[derive(Clone)]
pub struct Nest {
    statements: Vec<u64>,
    pub seed: u64,
}

pub fn nests() -> impl Strategy<Value = Nest> {
    let seed = || any::<u64>().no_shrink();
    (prop::collection::vec(seed(), 1..5), seed()).prop_map(|(statements, seed)| Nest { statements, seed })
}

impl fmt::Debug for Nest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "# seed {}\n{}\n# or\n{}", self.seed, self.listing(), self.column_walks())
    }
}

impl Nest {
    /// The area starts at `s0`. `a0` to `a2` are tables, `a4` is the inner index, and `a5` is a running value.
    pub fn listing(&self) -> String {
        let mut choices = Choices(self.seed);
        let (spacing, trips) = (8 * (2 * choices.below(16) + 1), 2 + choices.below(8) as i64);
        let (first, step) = choices.pick(&[(0, 8), (0, 8), (64, -8), (0, 24)]);
        // An indirect jump starts a region at the inner loop, as happens when that turns hot first.
        let enter = choices.pick(&["", "li t2, 4; bne s1, t2, inner; la t2, inner; jr t2"]);
        let body: String = self.statements.iter().zip(0..).map(|(&seed, label)| statement(seed, label)).collect();
        format!(
            "andi s0, sp, -256; li t0, 0; li t1, 0; li t2, 512
             fill: add t3, s0, t0; add t4, s0, t1; sd t4, 0(t3); addi t1, t1, {spacing}; andi t1, t1, 0xf8
             addi t0, t0, 8; bne t0, t2, fill
             li s1, 4; mv a0, s0; mv a5, s0; li a6, {}
             outer: ld a0, 8(a0); ld a1, 16(a0); ld a2, 24(a1); li a4, {first}
             {enter}
             inner:\n{body}addi a4, a4, {step}; bne a4, a6, inner
             left: add s2, s2, a5; add s2, s2, t1; addi s1, s1, -1; bnez s1, outer
             li t5, -1; ecall\n",
            first + step * trips
        )
    }

    /// A nest that walks the same tables often enough for their spacing to be learned, and then disturbs them.
    ///
    /// Words point evenly into the area's first 2 KiB, and then start again. `s1` counts the walks
    /// down to 0, `a3` is a column, `a7` moves by 64 from walk to walk, and `s3` is past all rows.
    pub fn column_walks(&self) -> String {
        let mut choices = Choices(self.seed);
        let (spacing, trips) = (8 * choices.pick(&[0, 1, 1, 2, 3, 13]), 10 + choices.below(14) as i64);
        let (first, step) = choices.pick(&[(0, 8), (0, 8), (192, -8), (0, 16)]);
        let enter = choices.pick(&["", "li t2, 24; bne s1, t2, inner; la t2, inner; jr t2"]);
        let (late, entry) = (choices.below(18), first + step * choices.below(trips as usize) as i64);
        let disturbance = match choices.below(8) {
            0 => format!("sd a5, {entry}(a0)"),
            1 => format!("ld t0, {entry}(a0); sb a5, 8(t0)"),
            2 => format!("addi t0, a0, {entry}; amoswap.d zero, a5, (t0)"),
            3 => format!("addi a0, a0, {}", choices.pick(&[8, -8, 1024])),
            4 => format!("addi a6, a6, {}", step * choices.pick(&[-5, 1, 6])),
            5 => "addi a3, a3, 8".into(),
            _ => String::new(),
        };
        let between = choices.pick(&["", "", "sd a5, 64(s3)", "sd a5, 0(a7)"]);
        let body: String = self.statements.iter().map(|&seed| walking_statement(seed, late)).collect();
        format!(
            "li t0, -4096; and s0, sp, t0; li t0, -1024; li t1, 0; li t2, 4096
             fill: add t3, s0, t0; add t4, s0, t1; sd t4, 0(t3); addi t1, t1, {spacing}; andi t1, t1, 0x7f8
             addi t0, t0, 8; bne t0, t2, fill
             li s1, 24; addi a0, s0, {}; addi a1, s0, 1200; li a3, 8; mv a5, s0; li a6, {}
             li t0, 3072; add s3, s0, t0; addi a7, a0, {}
             outer: li a4, {first}
             {enter}
             inner: add t0, a0, a4; ld t0, 0(t0); add t0, t0, a3; ld t1, 0(t0); {MIX}
             {body}addi a4, a4, {step}; bne a4, a6, inner
             addi a7, a7, 64; {between}
             li t0, {late}; bne s1, t0, calm; {disturbance}
             calm: addi s1, s1, -1; bnez s1, outer
             li t5, -1; ecall\n",
            8 * choices.below(64),
            first + step * trips,
            -64 * (24 - late as i64),
        )
    }
}

/// Sums all that is loaded in `s2`, and makes `a5` another valid pointer.
const MIX: &str = "add s2, s2, t1; add a5, a5, t1; addi a5, a5, 8; andi a5, a5, 0xf8; add a5, a5, s0";

/// The accesses through `a7`, and past the edge, reach a table or fault only about walk `late`.
fn walking_statement(seed: u64, late: usize) -> String {
    let mut choices = Choices(seed);
    let (store, offset) = (choices.pick(&["sd", "sd", "sb"]), 8 * choices.below(8));
    match choices.below(9) {
        0 => format!("ld t1, 0(t1); {MIX}\n"),
        1 => format!("add t0, a1, a4; ld t0, 0(t0); ld t1, {offset}(t0); {MIX}\n"),
        2 => format!("add t0, a0, a4; ld t0, 8(t0); add t0, t0, a4; ld t0, 0(t0); ld t1, 0(t0); {MIX}\n"),
        3 => format!("ld t1, 0(s3); {MIX}; sd a5, 0(s3)\n"),
        4 => format!("{store} a5, {offset}(a7)\n"),
        5 => format!("add t0, a7, a4; {store} a5, {offset}(t0)\n"),
        6 => format!("sub t0, a7, a4; {store} a5, {}(t0)\n", offset + choices.pick(&[0, 384])),
        7 => "add t0, s3, a4; sd a5, 256(t0)\n".into(),
        _ => format!("slli t0, s1, 5; sub t0, a4, t0; add t0, t0, x{EDGE}; ld t3, {}(t0)\n", 32 * late as i64 - 128),
    }
}

fn statement(seed: u64, label: usize) -> String {
    let mut choices = Choices(seed);
    let mut text = format!("mv t0, a{}; ", choices.below(3));
    for _ in 0..choices.pick(&[0, 1, 1, 1, 2]) {
        let index = if choices.below(8) == 0 { "add t0, t0, a4; " } else { "" };
        text += &format!("{index}ld t0, {}(t0); ", 8 * choices.below(3));
    }
    text += choices.pick(&["", "", "add t0, t0, a4; "]);
    let (load, store) = choices.pick(&[("ld", "sd"), ("ld", "sd"), ("lw", "sw"), ("lbu", "sb"), ("ld", "sb")]);
    let mix = "add a5, a5, t1; addi a5, a5, 8; andi a5, a5, 0xf8; add a5, a5, s0";
    let skip = format!("andi t2, a5, 16; beqz t2, skip{label}");
    text + &match choices.below(12) {
        0..3 => format!("{load} t1, 0(t0); {mix}\n"),
        3..7 => format!("{load} t1, 0(t0); {mix}; {store} a5, 0(t0)\n"),
        7 => format!("{store} a5, 0(t0)\n"),
        8 => format!("{load} t1, 0(t0); {mix}; {skip}; {store} a5, 0(t0); skip{label}:\n"),
        9 => format!("{skip}; {load} t1, 0(t0); {mix}; skip{label}:\n"),
        10 => "ld t1, 0(t0); beq t1, a5, left\n".into(),
        _ => format!("add t2, x{EDGE}, a4; {}\n", choices.pick(&["sd a5, -16(t2)", "ld t3, -16(t2)"])),
    }
}
