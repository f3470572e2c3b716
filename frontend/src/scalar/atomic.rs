//! A, Zabha and Zacas: atomic memory operations, compare-and-swap, and load-reserved and store-conditional.
//!
//! The IR's atomic ops are full barriers, which satisfies any `aq` and `rl`.

use super::base::barrier;
use crate::cpu::{NO_RESERVATION, offsets};
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use crate::{Cpu, memory};
use rvrun_ir::{Cond, Form, Header, Helper, HelperCall, Inst, MemOp, Op, Trap, Type, Value};

/// The rows of one width.
macro_rules! atomics {
    ($width:literal, $funct3:literal, $feature:ident, [$($name:literal $funct5:literal $lifter:expr,)*]) => {
        [$(insn!(
            concat!($name, ".", $width, ".aqrl rd, rs2, (rs1)"),
            concat!($funct5, " .. ..... ..... ", $funct3, " ..... 0101111"),
            $feature,
            $lifter
        ),)*]
    };
    ($width:literal, $funct3:literal, $feature:ident) => {
        atomics!($width, $funct3, $feature, [
            "amoswap" "00001" direct(Op::Xchg),
            "amoadd"  "00000" direct(Op::FetchAdd),
            "amoxor"  "00100" retried(Op::Xor),
            "amoand"  "01100" retried(Op::And),
            "amoor"   "01000" retried(Op::Or),
            "amomin"  "10000" retried(Op::Smin),
            "amomax"  "10100" retried(Op::Smax),
            "amominu" "11000" retried(Op::Umin),
            "amomaxu" "11100" retried(Op::Umax),
        ])
    };
}

pub static BYTE_ROWS: &[Row] = &atomics!("b", "000", ZABHA);
pub static HALFWORD_ROWS: &[Row] = &atomics!("h", "001", ZABHA);
pub static WORD_ROWS: &[Row] = &atomics!("w", "010", ZAAMO);
pub static DOUBLEWORD_ROWS: &[Row] = &atomics!("d", "011", ZAAMO);

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("lr.w.aqrl rd, (rs1)",      "00010 .. 00000 ..... 010 ..... 0101111", ZALRSC, load_reserved),
    insn!("lr.d.aqrl rd, (rs1)",      "00010 .. 00000 ..... 011 ..... 0101111", ZALRSC, load_reserved),
    insn!("sc.w.aqrl rd, rs2, (rs1)", "00011 .. ..... ..... 010 ..... 0101111", ZALRSC, store_conditional),
    insn!("sc.d.aqrl rd, rs2, (rs1)", "00011 .. ..... ..... 011 ..... 0101111", ZALRSC, store_conditional),

    insn!("amocas.b.aqrl rd, rs2, (rs1)",           "00101 .. ..... ..... 000 ..... 0101111", ZACAS | ZABHA, compare_and_swap),
    insn!("amocas.h.aqrl rd, rs2, (rs1)",           "00101 .. ..... ..... 001 ..... 0101111", ZACAS | ZABHA, compare_and_swap),
    insn!("amocas.w.aqrl rd, rs2, (rs1)",           "00101 .. ..... ..... 010 ..... 0101111", ZACAS, compare_and_swap),
    insn!("amocas.d.aqrl rd, rs2, (rs1)",           "00101 .. ..... ..... 011 ..... 0101111", ZACAS, compare_and_swap),
    insn!("amocas.q.aqrl rd_pair, rs2_pair, (rs1)", "00101 .. ....0 ..... 100 ....0 0101111", ZACAS, compare_and_swap_pair),
];

fn size(i: &Insn) -> MemOp {
    MemOp::signed(1 << (i.bits >> 12 & 7))
}

/// The address in `rs1`. The host would perform a misaligned atomic access, but RISC-V traps.
fn aligned_address(b: &Lifter, i: &Insn) -> Value {
    let (address, _) = b.untagged(b.x(i.rs1), 0);
    b.unlikely(Cond::Ne, b.and(address, i64::from(size(i).bytes() - 1)), 0, || {
        b.st(address, Header::FAULT_ADDRESS);
        b.trap(Trap::Misaligned);
    });
    address
}

fn atomic(b: &Lifter, i: &Insn, op: Op, args: &[Value]) -> Value {
    b.emit(Inst::new(op, Form::I64, args).with_attr(size(i) as u8))
}

fn direct(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| b.set_x(i.rd, atomic(b, i, op, &[aligned_address(b, i), b.x(i.rs2)]))
}

/// Extending both signs keeps the order of unsigned numbers too.
fn retried(op: Op) -> impl Fn(&Lifter, &Insn) {
    move |b, i| {
        let address = aligned_address(b, i);
        let operand = b.sextract(b.x(i.rs2), 0, size(i).bytes() * 8);
        let (attempt, done) = (b.block(), b.block());
        b.br(attempt);
        b.switch_to(attempt);
        let old = b.guest_ld(Type::I64, size(i), address, 0);
        let seen = atomic(b, i, Op::Cmpxchg, &[address, old, b.binary(op, old, operand)]);
        b.brcond(Cond::Ne, seen, old, attempt, done);
        b.switch_to(done);
        b.set_x(i.rd, old);
    }
}

fn compare_and_swap(b: &Lifter, i: &Insn) {
    b.set_x(i.rd, atomic(b, i, Op::Cmpxchg, &[aligned_address(b, i), b.x(i.rd), b.x(i.rs2)]));
}

/// The pair that starts at `x0` reads as zero and is not written.
fn compare_and_swap_pair(b: &Lifter, i: &Insn) {
    unsafe extern "C" fn code(env: *mut Header, address: u64, rd: u64, new_low: u64, new_high: u64) -> u64 {
        // SAFETY: `env` is the `Cpu` of the running thread, which is waiting for this call.
        let registers = unsafe { &mut (*env.cast::<Cpu>()).x };
        let pair = if rd == 0 { &mut [0; 2] } else { &mut registers[rd as usize..][..2] };
        let seen = memory::compare_exchange_pair(address, [pair[0], pair[1]], [new_low, new_high]);
        seen.map(|seen| pair.copy_from_slice(&seen)).is_err().into()
    }
    let pair = offsets::x(i.rd)..offsets::x(i.rd + 2);
    let call = HelperCall::new(Helper { name: "amocas_q", variant: 0, code }).reading(pair.clone()).writing(pair);
    let (address, new) = (aligned_address(b, i), read_pair(b, i.rs2));
    let atomically = || {
        let faulted = b.call(call, &[address, b.int(i64::from(i.rd)), new[0], new[1]]);
        barrier(b, Op::Order);
        b.unlikely(Cond::Ne, faulted, 0, || b.trap(Trap::Fault));
    };
    if !b.specializes() {
        return atomically();
    }
    let [shared, lone, done] = [(); 3].map(|()| b.block());
    b.end(Inst::new(Op::Brshared, Form::None, &[]), [shared.into(), lone.into()]);
    b.switch_to(shared);
    atomically();
    b.br(done);
    b.switch_to(lone);
    swap_pair_plainly(b, i, address, new);
    b.br(done);
    b.switch_to(done);
}

fn read_pair(b: &Lifter, first: u8) -> [Value; 2] {
    [first, if first == 0 { 0 } else { first + 1 }].map(|register| b.x(register))
}

/// Both words lie in one page, and are stored even if they stay, so nothing has changed at a fault.
fn swap_pair_plainly(b: &Lifter, i: &Insn, address: Value, new: [Value; 2]) {
    let (old, expected) = ([0, 8].map(|offset| b.guest_ld(Type::I64, MemOp::U64, address, offset)), read_pair(b, i.rd));
    let difference = b.or(b.xor(old[0], expected[0]), b.xor(old[1], expected[1]));
    for word in 0..2 {
        b.guest_st(MemOp::U64, b.movcond(Cond::Eq, difference, 0, new[word], old[word]), address, 8 * word as i64);
    }
    if i.rd != 0 {
        b.set_x(i.rd, old[0]);
        b.set_x(i.rd + 1, old[1]);
    }
}

/// What `Cpu::reserved_address` holds for this access.
fn reservation(b: &Lifter, i: &Insn, address: Value) -> Value {
    if size(i) == MemOp::S32 { b.or(address, 1) } else { address }
}

fn load_reserved(b: &Lifter, i: &Insn) {
    const ACQUIRE_AND_RELEASE: u8 = 3;
    let address = aligned_address(b, i);
    barrier(b, if i.mode == ACQUIRE_AND_RELEASE { Op::Mb } else { Op::Order });
    let value = b.guest_ld(Type::I64, size(i), address, 0);
    barrier(b, Op::Order);
    b.st(reservation(b, i, address), offsets::RESERVED_ADDRESS);
    b.st(value, offsets::RESERVED_VALUE);
    b.set_x(i.rd, value);
}

/// Succeeds if memory still holds what the last `lr` read at this address and size.
fn store_conditional(b: &Lifter, i: &Insn) {
    let address = aligned_address(b, i);
    let (reserved, unreserved, done) = (b.block(), b.cold_block(), b.block());
    b.brcond(Cond::Eq, b.ld(Type::I64, offsets::RESERVED_ADDRESS), reservation(b, i, address), reserved, unreserved);
    b.switch_to(unreserved);
    b.set_x(i.rd, 1);
    b.br(done);
    b.switch_to(reserved);
    let expected = b.ld(Type::I64, offsets::RESERVED_VALUE);
    let seen = atomic(b, i, Op::Cmpxchg, &[address, expected, b.x(i.rs2)]);
    b.set_x(i.rd, b.setcond(Cond::Ne, seen, expected));
    b.br(done);
    b.switch_to(done);
    b.st(NO_RESERVATION as i64, offsets::RESERVED_ADDRESS);
}
