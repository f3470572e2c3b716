//! C and Zcb: short forms of other instructions, whose lifters they share.

use super::base::{addi, addiw, branch, immediate, jal, jalr, load, low_word, lui, register, store};
use super::bitmanip::{sign_extend, unary, zero_extend};
use super::float::{load_float, store_float};
use crate::table::Row;
use rvrun_ir::float::Format::Double;
use rvrun_ir::{Cond, MemOp, Op, Trap};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("c.addi4spn rd_p, sp, c_slot",  "000 ........ ... 00",   C, addi),
    insn!("c.fld fd_p, c_double(rs1_p)",  "001 ... ... .. ... 00", C | D, load_float(Double)),
    insn!("c.lw rd_p, c_word(rs1_p)",     "010 ... ... .. ... 00", C, load(MemOp::S32)),
    insn!("c.ld rd_p, c_double(rs1_p)",   "011 ... ... .. ... 00", C, load(MemOp::U64)),
    insn!("c.fsd fs2_p, c_double(rs1_p)", "101 ... ... .. ... 00", C | D, store_float(Double)),
    insn!("c.sw rs2_p, c_word(rs1_p)",    "110 ... ... .. ... 00", C, store(MemOp::U32)),
    insn!("c.sd rs2_p, c_double(rs1_p)",  "111 ... ... .. ... 00", C, store(MemOp::U64)),

    insn!("c.nop",                        "000 0 00000 00000 01",  C, |_, _| ()),
    insn!("c.addi rds1, c_imm",           "000 . ..... ..... 01",  C, addi),
    insn!("c.addiw rds1_nz, c_imm",       "001 . ..... ..... 01",  C, addiw),
    insn!("c.li rd, c_imm",               "010 . ..... ..... 01",  C, addi),
    insn!("c.addi16sp rd_sp, c_frame",    "011 . 00010 ..... 01",  C, addi),
    insn!("c.lui rd, c_upper",            "011 . ..... ..... 01",  C, lui),
    insn!("c.srli rds1_p, c_shamt",       "100 . 00 ... ..... 01", C, immediate(Op::Shr)),
    insn!("c.srai rds1_p, c_shamt",       "100 . 01 ... ..... 01", C, immediate(Op::Sar)),
    insn!("c.andi rds1_p, c_imm",         "100 . 10 ... ..... 01", C, immediate(Op::And)),
    insn!("c.sub rds1_p, rs2_p",          "100 0 11 ... 00 ... 01", C, register(Op::Sub)),
    insn!("c.xor rds1_p, rs2_p",          "100 0 11 ... 01 ... 01", C, register(Op::Xor)),
    insn!("c.or rds1_p, rs2_p",           "100 0 11 ... 10 ... 01", C, register(Op::Or)),
    insn!("c.and rds1_p, rs2_p",          "100 0 11 ... 11 ... 01", C, register(Op::And)),
    insn!("c.subw rds1_p, rs2_p",         "100 1 11 ... 00 ... 01", C, low_word(Op::Sub)),
    insn!("c.addw rds1_p, rs2_p",         "100 1 11 ... 01 ... 01", C, low_word(Op::Add)),
    insn!("c.j c_jump",                   "101 ........... 01",    C, jal),
    insn!("c.beqz rs1_p, c_branch",       "110 ... ... ..... 01",  C, branch(Cond::Eq)),
    insn!("c.bnez rs1_p, c_branch",       "111 ... ... ..... 01",  C, branch(Cond::Ne)),

    insn!("c.slli rds1, c_shamt",         "000 . ..... ..... 10",  C, immediate(Op::Shl)),
    insn!("c.fldsp fd, c_ldsp(sp)",       "001 . ..... ..... 10",  C | D, load_float(Double)),
    insn!("c.lwsp rd_nz, c_lwsp(sp)",     "010 . ..... ..... 10",  C, load(MemOp::S32)),
    insn!("c.ldsp rd_nz, c_ldsp(sp)",     "011 . ..... ..... 10",  C, load(MemOp::U64)),
    insn!("c.jr c_rs1_nz",                "100 0 ..... 00000 10",  C, |b, i| jalr(b, i, 0)),
    insn!("c.mv rd, c_rs2_nz",            "100 0 ..... ..... 10",  C, |b, i| b.set_x(i.rd, b.x(i.rs2))),
    insn!("c.ebreak",                     "100 1 00000 00000 10",  C, |b, _| b.trap(Trap::Breakpoint)),
    insn!("c.jalr c_rs1_nz",              "100 1 ..... 00000 10",  C, |b, i| jalr(b, i, 1)),
    insn!("c.add rds1, c_rs2_nz",         "100 1 ..... ..... 10",  C, register(Op::Add)),
    insn!("c.fsdsp c_fs2, c_sdsp(sp)",    "101 ...... ..... 10",   C | D, store_float(Double)),
    insn!("c.swsp c_rs2, c_swsp(sp)",     "110 ...... ..... 10",   C, store(MemOp::U32)),
    insn!("c.sdsp c_rs2, c_sdsp(sp)",     "111 ...... ..... 10",   C, store(MemOp::U64)),

    insn!("c.lbu rd_p, c_byte(rs1_p)",    "100 000 ... .. ... 00", ZCB, load(MemOp::U8)),
    insn!("c.lhu rd_p, c_half(rs1_p)",    "100 001 ... 0. ... 00", ZCB, load(MemOp::U16)),
    insn!("c.lh rd_p, c_half(rs1_p)",     "100 001 ... 1. ... 00", ZCB, load(MemOp::S16)),
    insn!("c.sb rs2_p, c_byte(rs1_p)",    "100 010 ... .. ... 00", ZCB, store(MemOp::U8)),
    insn!("c.sh rs2_p, c_half(rs1_p)",    "100 011 ... 0. ... 00", ZCB, store(MemOp::U16)),
    insn!("c.mul rds1_p, rs2_p",          "100 111 ... 10 ... 01", ZCB | M, register(Op::Mul)),
    insn!("c.zext.b rds1_p",              "100 111 ... 11 000 01", ZCB, zero_extend(8)),
    insn!("c.sext.b rds1_p",              "100 111 ... 11 001 01", ZCB | ZBB, sign_extend(8)),
    insn!("c.zext.h rds1_p",              "100 111 ... 11 010 01", ZCB | ZBB, zero_extend(16)),
    insn!("c.sext.h rds1_p",              "100 111 ... 11 011 01", ZCB | ZBB, sign_extend(16)),
    insn!("c.zext.w rds1_p",              "100 111 ... 11 100 01", ZCB | ZBA, zero_extend(32)),
    insn!("c.not rds1_p",                 "100 111 ... 11 101 01", ZCB, unary(Op::Not)),
];
