//! Hints, may-be-operations, waiting and cache blocks: instructions that do little or nothing here.
//!
//! A hint is some other instruction that has no effect, so these rows must come first in the table,
//! and a hint runs even if its extension is off.

use super::base::barrier;
use crate::CACHE_BLOCK_BYTES;
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::{MemOp, Op, Type};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("pause",                    "0000 0001 0000 00000 000 00000 0001111", ZIHINTPAUSE or I, pause),
    insn!("wrs.nto",                  "000000001101 00000 000 00000 1110011",  ZAWRS, pause),
    insn!("wrs.sto",                  "000000011101 00000 000 00000 1110011",  ZAWRS, pause),

    insn!("ntl.p1",                   "0000000 00010 00000 000 00000 0110011", ZIHINTNTL or I, nothing),
    insn!("ntl.pall",                 "0000000 00011 00000 000 00000 0110011", ZIHINTNTL or I, nothing),
    insn!("ntl.s1",                   "0000000 00100 00000 000 00000 0110011", ZIHINTNTL or I, nothing),
    insn!("ntl.all",                  "0000000 00101 00000 000 00000 0110011", ZIHINTNTL or I, nothing),
    insn!("c.ntl.p1",                 "100 1 00000 00010 10",                  ZIHINTNTL | C or C, nothing),
    insn!("c.ntl.pall",               "100 1 00000 00011 10",                  ZIHINTNTL | C or C, nothing),
    insn!("c.ntl.s1",                 "100 1 00000 00100 10",                  ZIHINTNTL | C or C, nothing),
    insn!("c.ntl.all",                "100 1 00000 00101 10",                  ZIHINTNTL | C or C, nothing),

    insn!("prefetch.i line_imm(rs1)", "....... 00000 ..... 110 00000 0010011", ZICBOP or I, nothing),
    insn!("prefetch.r line_imm(rs1)", "....... 00001 ..... 110 00000 0010011", ZICBOP or I, nothing),
    insn!("prefetch.w line_imm(rs1)", "....... 00011 ..... 110 00000 0010011", ZICBOP or I, nothing),

    // Linux keeps `cbo.inval` privileged.
    insn!("cbo.clean (rs1)",          "000000000001 ..... 010 00000 0001111",  ZICBOM, touch_block),
    insn!("cbo.flush (rs1)",          "000000000010 ..... 010 00000 0001111",  ZICBOM, touch_block),
    insn!("cbo.zero (rs1)",           "000000000100 ..... 010 00000 0001111",  ZICBOZ, zero_block),
];

/// Rows that differ in a number, which ends the mnemonic and which `$place` scatters over the bits.
macro_rules! numbered {
    ($name:literal [$($n:literal)*] $operands:literal, $pattern:literal, $place:ident, $feature:ident, $lifter:expr) => {
        &[$({
            let mut row = insn!(concat!($name, $n, $operands), $pattern, $feature, $lifter);
            row.bits |= $place($n);
            row
        },)*]
    };
}

#[rustfmt::skip]
pub static UNARY_MOP_ROWS: &[Row] = numbered!(
    "mop.r." [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31] " rd, rs1",
    "1 0 00 00 0111 00 ..... 100 ..... 1110011", unary_number, ZIMOP, write_zero
);
pub static BINARY_MOP_ROWS: &[Row] = numbered!(
    "mop.rr." [0 1 2 3 4 5 6 7] " rd, rs1, rs2", "1 0 00 00 1 ..... ..... 100 ..... 1110011", binary_number, ZIMOP, write_zero
);
pub static COMPRESSED_MOP_ROWS: &[Row] =
    numbered!("c.mop." [1 3 5 7 9 11 13 15] "", "011 0 00000 00000 01", compressed_number, ZCMOP, nothing);

const fn unary_number(n: u32) -> u32 {
    binary_number(n >> 2) | (n & 3) << 20
}

const fn binary_number(n: u32) -> u32 {
    (n >> 2) << 30 | (n & 3) << 26
}

const fn compressed_number(n: u32) -> u32 {
    n << 7
}

fn nothing(_: &Lifter, _: &Insn) {}

fn write_zero(b: &Lifter, i: &Insn) {
    b.set_x(i.rd, 0);
}

/// A wait on a reservation may end at any time, so it too is only the host's hint of a spin loop.
fn pause(b: &Lifter, _: &Insn) {
    let spin = helper!("pause", |_| {
        std::hint::spin_loop();
        0
    });
    b.call(spin, &[]);
    barrier(b, Op::Order);
}

/// The host's caches are coherent. All that remains is the fault where a load would have one.
fn touch_block(b: &Lifter, i: &Insn) {
    b.guest_ld(Type::I64, MemOp::U8, b.x(i.rs1), 0);
}

fn zero_block(b: &Lifter, i: &Insn) {
    let address = b.x(i.rs1);
    // A fault must report this address, not the block's.
    b.guest_st(MemOp::U8, b.int(0), address, 0);
    let (block, zeros) = (b.and(address, -(CACHE_BLOCK_BYTES as i64)), b.constant(Type::Vec, 0));
    for offset in (0..CACHE_BLOCK_BYTES as i64).step_by(Type::Vec.bytes() as usize) {
        b.guest_st(MemOp::U128, zeros, block, offset);
    }
}
