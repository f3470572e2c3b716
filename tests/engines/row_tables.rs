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
        write!(out, "# seed {}\n{}", self.seed, self.listing())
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
