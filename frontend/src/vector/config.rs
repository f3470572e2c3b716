//! The instructions that set `vtype` and `vl`.

use super::Observed;
use super::profile::Guesses;
use super::state::{Length, VectorState, Vtype};
use crate::Cpu;
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::{Header, Helper, HelperCall, Op, Type, Value};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("vsetvli rd, rs1, vtype11",   "0 ........... ..... 111 ..... 1010111", V, vsetvli),
    insn!("vsetivli rd, zimm, vtype10", "11 .......... ..... 111 ..... 1010111", V, vsetivli),
    insn!("vsetvl rd, rs1, rs2",        "1000000 ..... ..... 111 ..... 1010111", V, vsetvl),
];

/// Whether `insn` sets the configuration without regard to the old one.
pub fn replaces_state(insn: &Insn) -> bool {
    let is_config = ROWS.as_ptr_range().contains(&std::ptr::from_ref(insn.row));
    is_config && (insn.rd != 0 || insn.rs1 != 0 || std::ptr::eq(insn.row, &ROWS[1]))
}

fn vsetivli(b: &Lifter, i: &Insn) {
    match Vtype::new(i.imm as u64) {
        Some(vtype) => set_constant(b, i, vtype, vtype.vlmax(b.target.isa).min(i.rs1.into())),
        None => at_run_time(b, i, b.int(i.imm)),
    }
}

fn vsetvli(b: &Lifter, i: &Insn) {
    let Some(vtype) = Vtype::new(i.imm as u64) else { return at_run_time(b, i, b.int(i.imm)) };
    match (i.rd, i.rs1) {
        (0, 0) => keep_length(b, i, vtype),
        (_, 0) => set_constant(b, i, vtype, vtype.vlmax(b.target.isa)),
        _ => request_length(b, i, vtype),
    }
}

fn keep_length(b: &Lifter, i: &Insn, vtype: Vtype) {
    let (observed, vlmax) = (b.observed.get(), vtype.vlmax(b.target.isa));
    match b.vector.get().configuration() {
        Some((_, Length::UpTo(most))) if most <= vlmax => {
            b.st(vtype.bits() as i64, offsets::VTYPE);
            return b.vector.set(VectorState::Known { vtype, vl: Some(Length::UpTo(most)) });
        }
        Some((_, Length::Exactly(vl))) => return set_constant(b, i, vtype, vl.min(vlmax)),
        Some((_, vl)) => return set(b, i, vtype, limited(b, i, vtype), Some(vl.at_most(vlmax))),
        None => {}
    }
    if b.specializes() && b.vector.get() == VectorState::Unknown {
        let guesses = observed.guesses(b.target.isa).into_iter().map(|(_, vl)| (vtype, vl.at_most(vlmax)));
        try_guesses(b, i, guesses.collect(), None, || b.br(b.continuation(b.next_pc(), b.vector.get())));
        if b.leave_to_learn(b.pc(), observed) {
            return;
        }
    }
    set(b, i, vtype, limited(b, i, vtype), None);
}

/// The block ends here, so that the profile of the next one shows the lengths.
fn request_length(b: &Lifter, i: &Insn, vtype: Vtype) {
    let observed = b.observed_at(b.next_pc());
    if let Some(observed) = observed {
        let guesses = observed.lengths(vtype, b.target.isa).map(|vl| (vtype, vl));
        try_guesses(b, i, guesses.collect(), None, || b.jump(b.next_pc()));
    }
    set(b, i, vtype, limited(b, i, vtype), None);
    go_on_without_guess(b, observed);
}

fn vsetvl(b: &Lifter, i: &Insn) {
    let observed = b.observed_at(b.next_pc());
    if let Some(observed) = observed {
        try_guesses(b, i, observed.guesses(b.target.isa), Some(b.x(i.rs2)), || b.jump(b.next_pc()));
    }
    at_run_time(b, i, b.x(i.rs2));
    go_on_without_guess(b, observed);
}

fn go_on_without_guess(b: &Lifter, observed: Option<Observed>) {
    if !observed.is_some_and(|observed| b.leave_to_learn(b.next_pc(), observed)) {
        b.jump(b.next_pc());
    }
}

/// For each guess that is right, sets it and runs `go_on`. `new_vtype` is there if it is no immediate.
fn try_guesses(b: &Lifter, i: &Insn, guesses: Guesses, new_vtype: Option<Value>, go_on: impl Fn()) {
    let (requested, differs) = (requested(b, i), |vtype: Vtype| new_vtype.map(|new| b.xor(new, vtype.bits() as i64)));
    b.try_guesses(&guesses, requested, differs, |vtype, vl| {
        set(b, i, vtype, requested, Some(vl));
        go_on();
    });
}

/// The length that `vsetvli` or `vsetvl` asks for.
fn requested(b: &Lifter, i: &Insn) -> Value {
    match (i.rd, i.rs1) {
        (0, 0) => b.ld(Type::I64, offsets::VL),
        (_, 0) => b.int(-1),
        (_, rs1) => b.x(rs1),
    }
}

fn limited(b: &Lifter, i: &Insn, vtype: Vtype) -> Value {
    b.binary(Op::Umin, requested(b, i), i64::from(vtype.vlmax(b.target.isa)))
}

fn set_constant(b: &Lifter, i: &Insn, vtype: Vtype, vl: u32) {
    set(b, i, vtype, b.int(i64::from(vl)), Some(Length::Exactly(vl)));
}

fn set(b: &Lifter, i: &Insn, vtype: Vtype, vl: Value, known_vl: Option<Length>) {
    let vl = if let Some(Length::Exactly(vl)) = known_vl { b.int(i64::from(vl)) } else { vl };
    b.forget_length();
    b.st(vtype.bits() as i64, offsets::VTYPE);
    b.st(vl, offsets::VL);
    b.st(0, offsets::VSTART);
    b.set_x(i.rd, vl);
    b.vector.set(VectorState::Known { vtype, vl: known_vl });
}

fn at_run_time(b: &Lifter, i: &Insn, vtype: Value) {
    unsafe extern "C" fn code(env: *mut Header, vtype: u64, requested: u64, _: u64, _: u64) -> u64 {
        // SAFETY: `env` is the `Cpu` of the running thread, which is waiting for this call.
        let cpu = unsafe { &mut *env.cast::<Cpu>() };
        cpu.configure_vectors(vtype, requested);
        cpu.vstart = 0;
        cpu.vl
    }
    let call = HelperCall::new(Helper { name: "vsetvl", variant: 0, code });
    b.set_x(i.rd, b.call(call.writing(offsets::VL..offsets::VSTART + 8), &[vtype, requested(b, i)]));
    b.vector.set(VectorState::Generic);
}
