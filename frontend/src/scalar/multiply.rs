//! M: multiplication and division.

use super::base::{low_word, on_words, register};
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::Op;

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("mul rd, rs1, rs2",    "0000001 ..... ..... 000 ..... 0110011", M, register(Op::Mul)),
    insn!("mulh rd, rs1, rs2",   "0000001 ..... ..... 001 ..... 0110011", M, register(Op::Mulsh)),
    insn!("mulhsu rd, rs1, rs2", "0000001 ..... ..... 010 ..... 0110011", M, mulhsu),
    insn!("mulhu rd, rs1, rs2",  "0000001 ..... ..... 011 ..... 0110011", M, register(Op::Muluh)),
    insn!("div rd, rs1, rs2",    "0000001 ..... ..... 100 ..... 0110011", M, register(Op::Div)),
    insn!("divu rd, rs1, rs2",   "0000001 ..... ..... 101 ..... 0110011", M, register(Op::Divu)),
    insn!("rem rd, rs1, rs2",    "0000001 ..... ..... 110 ..... 0110011", M, register(Op::Rem)),
    insn!("remu rd, rs1, rs2",   "0000001 ..... ..... 111 ..... 0110011", M, register(Op::Remu)),
    insn!("mulw rd, rs1, rs2",   "0000001 ..... ..... 000 ..... 0111011", M, low_word(Op::Mul)),
    insn!("divw rd, rs1, rs2",   "0000001 ..... ..... 100 ..... 0111011", M, on_words(Op::Div)),
    insn!("divuw rd, rs1, rs2",  "0000001 ..... ..... 101 ..... 0111011", M, on_words(Op::Divu)),
    insn!("remw rd, rs1, rs2",   "0000001 ..... ..... 110 ..... 0111011", M, on_words(Op::Rem)),
    insn!("remuw rd, rs1, rs2",  "0000001 ..... ..... 111 ..... 0111011", M, on_words(Op::Remu)),
];

/// Read as unsigned, a negative `rs1` is 2^64 too large, which adds `rs2` to the high half.
fn mulhsu(b: &Lifter, i: &Insn) {
    let (signed, unsigned) = (b.x(i.rs1), b.x(i.rs2));
    b.set_x(i.rd, b.sub(b.binary(Op::Muluh, signed, unsigned), b.and(b.sar(signed, 63), unsigned)));
}
