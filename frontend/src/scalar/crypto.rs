//! Zbc, Zbkx, Zkn and Zks: carry-less products, crossbars, AES, SHA-2, SM3 and SM4.

use crate::crypto::sigma::{SHA256, SHA512, SM3_P0, SM3_P1, Sigma};
use crate::crypto::{Block, aes, clmul, sm4};
use crate::lift::{Illegal, Lifted, Lifter};
use crate::table::{Insn, Row};
use rvrun_ir::{HelperCall, Op, Type};

/// The lifter of an instruction that is a function of `rs1`, `rs2` and the immediate, written in Rust.
macro_rules! in_rust {
    ($name:literal, $($function:tt)*) => { |b, i| call(b, i, helper!($name, $($function)*)) };
}

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("clmul rd, rs1, rs2",      "0000101 ..... ..... 001 ..... 0110011", ZBC or ZBKC, in_rust!("clmul", |x, y| clmul(x, y) as u64)),
    insn!("clmulh rd, rs1, rs2",     "0000101 ..... ..... 011 ..... 0110011", ZBC or ZBKC, in_rust!("clmulh", |x, y| (clmul(x, y) >> 64) as u64)),
    insn!("clmulr rd, rs1, rs2",     "0000101 ..... ..... 010 ..... 0110011", ZBC, in_rust!("clmulr", |x, y| (clmul(x, y) >> 63) as u64)),
    insn!("xperm4 rd, rs1, rs2",     "0010100 ..... ..... 010 ..... 0110011", ZBKX, in_rust!("xperm4", |x, y| crossbar::<4>(x, y))),
    insn!("xperm8 rd, rs1, rs2",     "0010100 ..... ..... 100 ..... 0110011", ZBKX, in_rust!("xperm8", |x, y| crossbar::<8>(x, y))),

    insn!("aes64es rd, rs1, rs2",    "0011001 ..... ..... 000 ..... 0110011", ZKNE, in_rust!("aes64es", |x, y| half_round(aes::encrypt_last, x, y))),
    insn!("aes64esm rd, rs1, rs2",   "0011011 ..... ..... 000 ..... 0110011", ZKNE, in_rust!("aes64esm", |x, y| half_round(aes::encrypt, x, y))),
    insn!("aes64ds rd, rs1, rs2",    "0011101 ..... ..... 000 ..... 0110011", ZKND, in_rust!("aes64ds", |x, y| half_round(aes::decrypt_last, x, y))),
    insn!("aes64dsm rd, rs1, rs2",   "0011111 ..... ..... 000 ..... 0110011", ZKND, in_rust!("aes64dsm", |x, y| half_round(aes::decrypt, x, y))),
    insn!("aes64im rd, rs1",         "0011000 00000 ..... 001 ..... 0010011", ZKND, in_rust!("aes64im", |x| aes::unmix(Block::new(x.into())).bits() as u64)),
    insn!("aes64ks1i rd, rs1, rnum", "0011000 1.... ..... 001 ..... 0010011", ZKNE or ZKND, aes64ks1i),
    insn!("aes64ks2 rd, rs1, rs2",   "0111111 ..... ..... 000 ..... 0110011", ZKNE or ZKND, aes64ks2),

    insn!("sha256sum0 rd, rs1",      "0001000 00000 ..... 001 ..... 0010011", ZKNH, sigma(Type::I32, SHA256.sum0)),
    insn!("sha256sum1 rd, rs1",      "0001000 00001 ..... 001 ..... 0010011", ZKNH, sigma(Type::I32, SHA256.sum1)),
    insn!("sha256sig0 rd, rs1",      "0001000 00010 ..... 001 ..... 0010011", ZKNH, sigma(Type::I32, SHA256.sig0)),
    insn!("sha256sig1 rd, rs1",      "0001000 00011 ..... 001 ..... 0010011", ZKNH, sigma(Type::I32, SHA256.sig1)),
    insn!("sha512sum0 rd, rs1",      "0001000 00100 ..... 001 ..... 0010011", ZKNH, sigma(Type::I64, SHA512.sum0)),
    insn!("sha512sum1 rd, rs1",      "0001000 00101 ..... 001 ..... 0010011", ZKNH, sigma(Type::I64, SHA512.sum1)),
    insn!("sha512sig0 rd, rs1",      "0001000 00110 ..... 001 ..... 0010011", ZKNH, sigma(Type::I64, SHA512.sig0)),
    insn!("sha512sig1 rd, rs1",      "0001000 00111 ..... 001 ..... 0010011", ZKNH, sigma(Type::I64, SHA512.sig1)),

    insn!("sm3p0 rd, rs1",           "0001000 01000 ..... 001 ..... 0010011", ZKSH, sigma(Type::I32, SM3_P0)),
    insn!("sm3p1 rd, rs1",           "0001000 01001 ..... 001 ..... 0010011", ZKSH, sigma(Type::I32, SM3_P1)),
    insn!("sm4ed rd, rs1, rs2, bs",  "..11000 ..... ..... 000 ..... 0110011", ZKSED, in_rust!("sm4ed", |x, y, byte| sm4_byte(x, y, byte, &sm4::CIPHER))),
    insn!("sm4ks rd, rs1, rs2, bs",  "..11010 ..... ..... 000 ..... 0110011", ZKSED, in_rust!("sm4ks", |x, y, byte| sm4_byte(x, y, byte, &sm4::KEY_SCHEDULE))),
];

fn call(b: &Lifter, i: &Insn, helper: HelperCall) {
    b.set_x(i.rd, b.call(helper, &[b.x(i.rs1), b.x(i.rs2), b.int(i.imm)]));
}

/// Looks up each field of `indices` in the fields of `table`. An index past the end gives zero.
fn crossbar<const BITS: u32>(table: u64, indices: u64) -> u64 {
    let field = |word: u64, index: u32| word.unbounded_shr(index * BITS) & ((1 << BITS) - 1);
    (0..64 / BITS).fold(0, |result, place| result | field(table, field(indices, place) as u32) << (place * BITS))
}

/// The low half of a round without a key.
fn half_round(round: impl Fn(Block, Block) -> Block, low: u64, high: u64) -> u64 {
    round(Block::new(u128::from(high) << 64 | u128::from(low)), Block::new(0)).bits() as u64
}

fn aes64ks1i(b: &Lifter, i: &Insn) -> Lifted {
    /// The extra step of a 256-bit key, which neither rotates nor adds a constant.
    const SUBSTITUTE_ONLY: u64 = 10;
    if i.imm as u64 > SUBSTITUTE_ONLY {
        return Err(Illegal);
    }
    let helper = helper!("aes64ks1i", |key, _, round| {
        let last = (key >> 32) as u32;
        let word = if round == SUBSTITUTE_ONLY {
            aes::substitute_word(last)
        } else {
            aes::schedule_word(last, round as usize)
        };
        u64::from(word) << 32 | u64::from(word)
    });
    call(b, i, helper);
    Ok(())
}

fn aes64ks2(b: &Lifter, i: &Insn) {
    let words = b.xor(b.shr(b.x(i.rs1), 32), b.x(i.rs2));
    b.set_x(i.rd, b.xor(words, b.shl(words, 32)));
}

fn sigma(ty: Type, Sigma { counts, last_shifts }: Sigma) -> impl Fn(&Lifter, &Insn) {
    move |b, i| {
        let word = if ty == Type::I32 { b.extrl(b.x(i.rs1)) } else { b.x(i.rs1) };
        let term = |op, count: u32| if count == 0 { word } else { b.binary(op, word, i64::from(count)) };
        let last = term(if last_shifts { Op::Shr } else { Op::Rotr }, counts[2]);
        let sum = b.xor(b.xor(term(Op::Rotr, counts[0]), term(Op::Rotr, counts[1])), last);
        b.set_x(i.rd, if ty == Type::I32 { b.ext(sum) } else { sum });
    }
}

/// Adds one byte's share of a round to `sum`. The registers hold SM4's big-endian words as they lie in memory.
fn sm4_byte(sum: u64, word: u64, byte: u64, round: &sm4::Round) -> u64 {
    let place = 8 * byte as u32;
    (sum as u32 ^ round.share((word >> place) as u8, 24 - place).swap_bytes()) as i32 as u64
}
