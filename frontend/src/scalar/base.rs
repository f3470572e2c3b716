//! RV64I, with Zifencei and Zicond.

use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::{Cond, Form, MemOp, Op, Trap, Type, Value};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("lui rd, upper",          ".................... ..... 0110111", I, lui),
    insn!("auipc rd, upper",        ".................... ..... 0010111", I, |b, i| b.set_address(i.rd, relative(b, i))),
    insn!("jal rd, jump",           ".................... ..... 1101111", I, jal),
    insn!("jalr rd, imm(rs1)",      "............ ..... 000 ..... 1100111", I, |b, i| jalr(b, i, i.rd)),

    insn!("beq rs1, rs2, branch",   "....... ..... ..... 000 ..... 1100011", I, branch(Cond::Eq)),
    insn!("bne rs1, rs2, branch",   "....... ..... ..... 001 ..... 1100011", I, branch(Cond::Ne)),
    insn!("blt rs1, rs2, branch",   "....... ..... ..... 100 ..... 1100011", I, branch(Cond::Lt)),
    insn!("bge rs1, rs2, branch",   "....... ..... ..... 101 ..... 1100011", I, branch(Cond::Ge)),
    insn!("bltu rs1, rs2, branch",  "....... ..... ..... 110 ..... 1100011", I, branch(Cond::Ltu)),
    insn!("bgeu rs1, rs2, branch",  "....... ..... ..... 111 ..... 1100011", I, branch(Cond::Geu)),

    insn!("lb rd, imm(rs1)",        "............ ..... 000 ..... 0000011", I, load(MemOp::S8)),
    insn!("lh rd, imm(rs1)",        "............ ..... 001 ..... 0000011", I, load(MemOp::S16)),
    insn!("lw rd, imm(rs1)",        "............ ..... 010 ..... 0000011", I, load(MemOp::S32)),
    insn!("ld rd, imm(rs1)",        "............ ..... 011 ..... 0000011", I, load(MemOp::U64)),
    insn!("lbu rd, imm(rs1)",       "............ ..... 100 ..... 0000011", I, load(MemOp::U8)),
    insn!("lhu rd, imm(rs1)",       "............ ..... 101 ..... 0000011", I, load(MemOp::U16)),
    insn!("lwu rd, imm(rs1)",       "............ ..... 110 ..... 0000011", I, load(MemOp::U32)),
    insn!("sb rs2, store_imm(rs1)", "....... ..... ..... 000 ..... 0100011", I, store(MemOp::U8)),
    insn!("sh rs2, store_imm(rs1)", "....... ..... ..... 001 ..... 0100011", I, store(MemOp::U16)),
    insn!("sw rs2, store_imm(rs1)", "....... ..... ..... 010 ..... 0100011", I, store(MemOp::U32)),
    insn!("sd rs2, store_imm(rs1)", "....... ..... ..... 011 ..... 0100011", I, store(MemOp::U64)),

    insn!("addi rd, rs1, imm",      "............ ..... 000 ..... 0010011", I, addi),
    insn!("slti rd, rs1, imm",      "............ ..... 010 ..... 0010011", I, |b, i| set_if(b, i, Cond::Lt, b.int(i.imm))),
    insn!("sltiu rd, rs1, imm",     "............ ..... 011 ..... 0010011", I, |b, i| set_if(b, i, Cond::Ltu, b.int(i.imm))),
    insn!("xori rd, rs1, imm",      "............ ..... 100 ..... 0010011", I, immediate(Op::Xor)),
    insn!("ori rd, rs1, imm",       "............ ..... 110 ..... 0010011", I, immediate(Op::Or)),
    insn!("andi rd, rs1, imm",      "............ ..... 111 ..... 0010011", I, immediate(Op::And)),
    insn!("slli rd, rs1, shamt",    "000000 ...... ..... 001 ..... 0010011", I, immediate(Op::Shl)),
    insn!("srli rd, rs1, shamt",    "000000 ...... ..... 101 ..... 0010011", I, immediate(Op::Shr)),
    insn!("srai rd, rs1, shamt",    "010000 ...... ..... 101 ..... 0010011", I, immediate(Op::Sar)),

    insn!("add rd, rs1, rs2",       "0000000 ..... ..... 000 ..... 0110011", I, register(Op::Add)),
    insn!("sub rd, rs1, rs2",       "0100000 ..... ..... 000 ..... 0110011", I, register(Op::Sub)),
    insn!("sll rd, rs1, rs2",       "0000000 ..... ..... 001 ..... 0110011", I, register(Op::Shl)),
    insn!("slt rd, rs1, rs2",       "0000000 ..... ..... 010 ..... 0110011", I, |b, i| set_if(b, i, Cond::Lt, b.x(i.rs2))),
    insn!("sltu rd, rs1, rs2",      "0000000 ..... ..... 011 ..... 0110011", I, |b, i| set_if(b, i, Cond::Ltu, b.x(i.rs2))),
    insn!("xor rd, rs1, rs2",       "0000000 ..... ..... 100 ..... 0110011", I, register(Op::Xor)),
    insn!("srl rd, rs1, rs2",       "0000000 ..... ..... 101 ..... 0110011", I, register(Op::Shr)),
    insn!("sra rd, rs1, rs2",       "0100000 ..... ..... 101 ..... 0110011", I, register(Op::Sar)),
    insn!("or rd, rs1, rs2",        "0000000 ..... ..... 110 ..... 0110011", I, register(Op::Or)),
    insn!("and rd, rs1, rs2",       "0000000 ..... ..... 111 ..... 0110011", I, register(Op::And)),

    insn!("addiw rd, rs1, imm",     "............ ..... 000 ..... 0011011", I, addiw),
    insn!("slliw rd, rs1, shamt5",  "0000000 ..... ..... 001 ..... 0011011", I, |b, i| b.set_w(i.rd, b.shl(b.x(i.rs1), i.imm))),
    insn!("srliw rd, rs1, shamt5",  "0000000 ..... ..... 101 ..... 0011011", I, srliw),
    insn!("sraiw rd, rs1, shamt5",  "0100000 ..... ..... 101 ..... 0011011", I, sraiw),
    insn!("addw rd, rs1, rs2",      "0000000 ..... ..... 000 ..... 0111011", I, low_word(Op::Add)),
    insn!("subw rd, rs1, rs2",      "0100000 ..... ..... 000 ..... 0111011", I, low_word(Op::Sub)),
    insn!("sllw rd, rs1, rs2",      "0000000 ..... ..... 001 ..... 0111011", I, on_words(Op::Shl)),
    insn!("srlw rd, rs1, rs2",      "0000000 ..... ..... 101 ..... 0111011", I, on_words(Op::Shr)),
    insn!("sraw rd, rs1, rs2",      "0100000 ..... ..... 101 ..... 0111011", I, on_words(Op::Sar)),

    insn!("fence.tso",              "1000 0011 0011 ..... 000 ..... 0001111", I, |b, _| barrier(b, Op::Order)),
    insn!("fence pred, succ",       ".... .... .... ..... 000 ..... 0001111", I, fence),
    insn!("fence.i",                "............ ..... 001 ..... 0001111", ZIFENCEI, |b, _| b.exit_tb(Trap::SyncCode, b.next_pc())),
    insn!("ecall",                  "000000000000 00000 000 00000 1110011", I, |b, _| b.system_call()),
    insn!("ebreak",                 "000000000001 00000 000 00000 1110011", I, |b, _| b.trap(Trap::Breakpoint)),

    insn!("czero.eqz rd, rs1, rs2", "0000111 ..... ..... 101 ..... 0110011", ZICOND, keep_if(Cond::Ne)),
    insn!("czero.nez rd, rs1, rs2", "0000111 ..... ..... 111 ..... 0110011", ZICOND, keep_if(Cond::Eq)),
];

fn relative(b: &Lifter, i: &Insn) -> u64 {
    b.pc().wrapping_add_signed(i.imm)
}

/// `rs1 + imm`. Moves and constants are spelled so, and are too common to leave to the optimizer.
fn sum(b: &Lifter, i: &Insn) -> Value {
    match (i.rs1, i.imm) {
        (0, imm) => b.int(imm),
        (rs1, 0) => b.x(rs1),
        (rs1, imm) => b.add(b.x(rs1), imm),
    }
}

pub fn lui(b: &Lifter, i: &Insn) {
    b.set_x(i.rd, i.imm);
}

pub fn jal(b: &Lifter, i: &Insn) {
    b.jump_and_link(i.rd, relative(b, i));
}

pub fn jalr(b: &Lifter, i: &Insn, link: u8) {
    match b.known_address(i.rs1) {
        Some(base) => b.jump_and_link(link, base.wrapping_add_signed(i.imm) & !1),
        None => b.jump_and_link_indirect(link, i.rs1, sum(b, i)),
    }
}

pub fn branch(cond: Cond) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.branch(cond, b.x(i.rs1), b.x(i.rs2), relative(b, i))
}

pub fn load(size: MemOp) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.guest_ld(Type::I64, size, b.x(i.rs1), i.imm))
}

pub fn store(size: MemOp) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.guest_st(size, b.x(i.rs2), b.x(i.rs1), i.imm)
}

pub fn addi(b: &Lifter, i: &Insn) {
    b.set_x(i.rd, sum(b, i));
}

pub fn addiw(b: &Lifter, i: &Insn) {
    b.set_w(i.rd, sum(b, i));
}

pub fn immediate(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.binary(op, b.x(i.rs1), i.imm))
}

pub fn register(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.binary(op, b.x(i.rs1), b.x(i.rs2)))
}

/// A `w` instruction whose low word does not depend on the operands' high words.
pub fn low_word(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_w(i.rd, b.binary(op, b.x(i.rs1), b.x(i.rs2)))
}

/// A `w` instruction that must work on 32-bit operands.
pub fn on_words(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.ext(b.binary(op, b.extrl(b.x(i.rs1)), b.extrl(b.x(i.rs2)))))
}

fn set_if(b: &Lifter, i: &Insn, cond: Cond, other: Value) {
    b.set_x(i.rd, b.setcond(cond, b.x(i.rs1), other));
}

fn srliw(b: &Lifter, i: &Insn) {
    match i.imm as u32 {
        0 => b.set_w(i.rd, b.x(i.rs1)),
        count => b.set_x(i.rd, b.extract(b.x(i.rs1), count, 32 - count)),
    }
}

fn sraiw(b: &Lifter, i: &Insn) {
    b.set_x(i.rd, b.sextract(b.x(i.rs1), i.imm as u32, 32 - i.imm as u32));
}

fn keep_if(cond: Cond) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, b.movcond(cond, b.x(i.rs2), 0, b.x(i.rs1), 0))
}

pub fn barrier(b: &Lifter, op: Op) {
    b.op(op, Form::None, &[]);
}

/// `order` keeps every order but that from stores to later loads.
fn fence(b: &Lifter, i: &Insn) {
    const WRITES_OR_OUTPUT: i64 = 0b0101;
    const READS_OR_INPUT: u8 = 0b1010;
    barrier(b, if i.imm & WRITES_OR_OUTPUT != 0 && i.mode & READS_OR_INPUT != 0 { Op::Mb } else { Op::Order });
}
