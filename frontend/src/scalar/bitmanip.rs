//! Zba, Zbb, Zbkb and Zbs: address arithmetic, basic bit manipulation, packing and single bits.

use super::base::{immediate, on_words, register};
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::{Op, Value};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("add.uw rd, rs1, rs2",    "0000100 ..... ..... 000 ..... 0111011", ZBA, |b, i| add_to(b, i, unsigned_word(b, i))),
    insn!("sh1add rd, rs1, rs2",    "0010000 ..... ..... 010 ..... 0110011", ZBA, |b, i| add_to(b, i, b.shl(b.x(i.rs1), 1))),
    insn!("sh2add rd, rs1, rs2",    "0010000 ..... ..... 100 ..... 0110011", ZBA, |b, i| add_to(b, i, b.shl(b.x(i.rs1), 2))),
    insn!("sh3add rd, rs1, rs2",    "0010000 ..... ..... 110 ..... 0110011", ZBA, |b, i| add_to(b, i, b.shl(b.x(i.rs1), 3))),
    insn!("sh1add.uw rd, rs1, rs2", "0010000 ..... ..... 010 ..... 0111011", ZBA, |b, i| add_to(b, i, b.shl(unsigned_word(b, i), 1))),
    insn!("sh2add.uw rd, rs1, rs2", "0010000 ..... ..... 100 ..... 0111011", ZBA, |b, i| add_to(b, i, b.shl(unsigned_word(b, i), 2))),
    insn!("sh3add.uw rd, rs1, rs2", "0010000 ..... ..... 110 ..... 0111011", ZBA, |b, i| add_to(b, i, b.shl(unsigned_word(b, i), 3))),
    insn!("slli.uw rd, rs1, shamt", "000010 ...... ..... 001 ..... 0011011", ZBA, |b, i| b.set_x(i.rd, b.shl(unsigned_word(b, i), i.imm))),

    insn!("andn rd, rs1, rs2",      "0100000 ..... ..... 111 ..... 0110011", ZBB or ZBKB, register(Op::Andc)),
    insn!("orn rd, rs1, rs2",       "0100000 ..... ..... 110 ..... 0110011", ZBB or ZBKB, with_complement(Op::Or)),
    insn!("xnor rd, rs1, rs2",      "0100000 ..... ..... 100 ..... 0110011", ZBB or ZBKB, with_complement(Op::Xor)),
    insn!("clz rd, rs1",            "0110000 00000 ..... 001 ..... 0010011", ZBB, unary(Op::Clz)),
    insn!("ctz rd, rs1",            "0110000 00001 ..... 001 ..... 0010011", ZBB, unary(Op::Ctz)),
    insn!("cpop rd, rs1",           "0110000 00010 ..... 001 ..... 0010011", ZBB, unary(Op::Ctpop)),
    insn!("clzw rd, rs1",           "0110000 00000 ..... 001 ..... 0011011", ZBB, unary_word(Op::Clz)),
    insn!("ctzw rd, rs1",           "0110000 00001 ..... 001 ..... 0011011", ZBB, unary_word(Op::Ctz)),
    insn!("cpopw rd, rs1",          "0110000 00010 ..... 001 ..... 0011011", ZBB, unary_word(Op::Ctpop)),
    insn!("max rd, rs1, rs2",       "0000101 ..... ..... 110 ..... 0110011", ZBB, register(Op::Smax)),
    insn!("maxu rd, rs1, rs2",      "0000101 ..... ..... 111 ..... 0110011", ZBB, register(Op::Umax)),
    insn!("min rd, rs1, rs2",       "0000101 ..... ..... 100 ..... 0110011", ZBB, register(Op::Smin)),
    insn!("minu rd, rs1, rs2",      "0000101 ..... ..... 101 ..... 0110011", ZBB, register(Op::Umin)),
    insn!("sext.b rd, rs1",         "0110000 00100 ..... 001 ..... 0010011", ZBB, sign_extend(8)),
    insn!("sext.h rd, rs1",         "0110000 00101 ..... 001 ..... 0010011", ZBB, sign_extend(16)),
    insn!("zext.h rd, rs1",         "0000100 00000 ..... 100 ..... 0111011", ZBB or ZBKB, zero_extend(16)),
    insn!("rol rd, rs1, rs2",       "0110000 ..... ..... 001 ..... 0110011", ZBB or ZBKB, register(Op::Rotl)),
    insn!("ror rd, rs1, rs2",       "0110000 ..... ..... 101 ..... 0110011", ZBB or ZBKB, register(Op::Rotr)),
    insn!("rolw rd, rs1, rs2",      "0110000 ..... ..... 001 ..... 0111011", ZBB or ZBKB, on_words(Op::Rotl)),
    insn!("rorw rd, rs1, rs2",      "0110000 ..... ..... 101 ..... 0111011", ZBB or ZBKB, on_words(Op::Rotr)),
    insn!("rori rd, rs1, shamt",    "011000 ...... ..... 101 ..... 0010011", ZBB or ZBKB, immediate(Op::Rotr)),
    insn!("roriw rd, rs1, shamt5",  "0110000 ..... ..... 101 ..... 0011011", ZBB or ZBKB, roriw),
    insn!("orc.b rd, rs1",          "0010100 00111 ..... 101 ..... 0010011", ZBB, orc_b),
    insn!("rev8 rd, rs1",           "0110101 11000 ..... 101 ..... 0010011", ZBB or ZBKB, unary(Op::Bswap)),

    insn!("pack rd, rs1, rs2",      "0000100 ..... ..... 100 ..... 0110011", ZBKB, |b, i| b.set_x(i.rd, pack(b, i, 32))),
    insn!("packh rd, rs1, rs2",     "0000100 ..... ..... 111 ..... 0110011", ZBKB, |b, i| b.set_x(i.rd, b.extract(pack(b, i, 8), 0, 16))),
    insn!("packw rd, rs1, rs2",     "0000100 ..... ..... 100 ..... 0111011", ZBKB, |b, i| b.set_w(i.rd, pack(b, i, 16))),
    insn!("brev8 rd, rs1",          "0110100 00111 ..... 101 ..... 0010011", ZBKB, brev8),

    insn!("bclr rd, rs1, rs2",      "0100100 ..... ..... 001 ..... 0110011", ZBS, with_bit(Op::Andc)),
    insn!("binv rd, rs1, rs2",      "0110100 ..... ..... 001 ..... 0110011", ZBS, with_bit(Op::Xor)),
    insn!("bset rd, rs1, rs2",      "0010100 ..... ..... 001 ..... 0110011", ZBS, with_bit(Op::Or)),
    insn!("bext rd, rs1, rs2",      "0100100 ..... ..... 101 ..... 0110011", ZBS, |b, i| b.set_x(i.rd, b.and(b.shr(b.x(i.rs1), b.x(i.rs2)), 1))),
    insn!("bclri rd, rs1, shamt",   "010010 ...... ..... 001 ..... 0010011", ZBS, |b, i| b.set_x(i.rd, b.and(b.x(i.rs1), !(1 << i.imm)))),
    insn!("binvi rd, rs1, shamt",   "011010 ...... ..... 001 ..... 0010011", ZBS, |b, i| b.set_x(i.rd, b.xor(b.x(i.rs1), 1 << i.imm))),
    insn!("bseti rd, rs1, shamt",   "001010 ...... ..... 001 ..... 0010011", ZBS, |b, i| b.set_x(i.rd, b.or(b.x(i.rs1), 1 << i.imm))),
    insn!("bexti rd, rs1, shamt",   "010010 ...... ..... 101 ..... 0010011", ZBS, |b, i| b.set_x(i.rd, b.extract(b.x(i.rs1), i.imm as u32, 1))),
];

fn unsigned_word(b: &Lifter, i: &Insn) -> Value {
    b.extract(b.x(i.rs1), 0, 32)
}

fn add_to(b: &Lifter, i: &Insn, index: Value) {
    b.set_x(i.rd, b.add(index, b.x(i.rs2)));
}

fn with_complement(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.binary(op, b.x(i.rs1), b.not(b.x(i.rs2))))
}

fn with_bit(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.binary(op, b.x(i.rs1), b.shl(b.int(1), b.x(i.rs2))))
}

pub fn unary(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.unary(op, b.x(i.rs1)))
}

fn unary_word(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.ext(b.unary(op, b.extrl(b.x(i.rs1)))))
}

pub fn sign_extend(bits: u32) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.sextract(b.x(i.rs1), 0, bits))
}

pub fn zero_extend(bits: u32) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.extract(b.x(i.rs1), 0, bits))
}

/// The low `bits` of `rs1`, with `rs2` above them.
fn pack(b: &Lifter, i: &Insn, bits: u32) -> Value {
    b.or(b.extract(b.x(i.rs1), 0, bits), b.shl(b.x(i.rs2), i64::from(bits)))
}

/// Exchanges neighbouring bits, then pairs, then nibbles.
fn brev8(b: &Lifter, i: &Insn) {
    let exchange = |bits, count: i64| {
        let lower = (u64::MAX / ((1 << count) + 1)) as i64;
        b.or(b.shl(b.and(bits, lower), count), b.and(b.shr(bits, count), lower))
    };
    b.set_x(i.rd, [1, 2, 4].into_iter().fold(b.x(i.rs1), exchange));
}

fn roriw(b: &Lifter, i: &Insn) {
    b.set_x(i.rd, b.ext(b.binary(Op::Rotr, b.extrl(b.x(i.rs1)), i.imm)));
}

/// Adding 0x7f to a byte's low seven bits carries into its top bit unless they are all zero.
fn orc_b(b: &Lifter, i: &Insn) {
    const LOW_BITS: i64 = 0x7f7f_7f7f_7f7f_7f7f;
    let bytes = b.x(i.rs1);
    let tops = b.and(b.or(b.add(b.and(bytes, LOW_BITS), LOW_BITS), bytes), !LOW_BITS);
    b.set_x(i.rd, b.mul(b.shr(tops, 7), 0xff));
}
