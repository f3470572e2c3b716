//! The instructions that set `vtype` and `vl`.

use super::Observed;
use super::state::{VectorState, Vtype};
use crate::Cpu;
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::{Cond, Header, Helper, HelperCall, Op, Operand, Type, Value};
use smallvec::SmallVec;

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
    if let Some((_, vl)) = b.vector.get().configuration() {
        return set_constant(b, i, vtype, vl.min(vtype.vlmax(b.target.isa)));
    }
    let observed = b.observed.get();
    if b.specializes() && b.vector.get() == VectorState::Unknown {
        let guesses = observed.guesses().map(|(_, vl)| (vtype, vl.min(vtype.vlmax(b.target.isa))));
        try_guesses(b, i, guesses, None, || b.br(b.continuation(b.next_pc(), b.vector.get())));
        if b.leave_to_learn(b.pc(), observed) {
            return;
        }
    }
    set_variable(b, i, vtype);
}

/// The block ends here, so that the profile of the next one shows the lengths.
fn request_length(b: &Lifter, i: &Insn, vtype: Vtype) {
    let observed = b.observed_at(b.next_pc());
    if let Some(observed) = observed {
        // A strip-mined loop makes all its trips but the last with whole registers.
        let whole = (observed.guesses().count() == 0).then(|| (vtype, vtype.vlmax(b.target.isa)));
        try_guesses(b, i, observed.guesses().filter(|guess| guess.0 == vtype).chain(whole), None, || {
            b.jump(b.next_pc())
        });
    }
    set_variable(b, i, vtype);
    go_on_without_guess(b, observed);
}

fn vsetvl(b: &Lifter, i: &Insn) {
    let observed = b.observed_at(b.next_pc());
    if let Some(observed) = observed {
        try_guesses(b, i, observed.guesses(), Some(b.x(i.rs2)), || b.jump(b.next_pc()));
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
fn try_guesses(
    b: &Lifter,
    i: &Insn,
    guesses: impl Iterator<Item = (Vtype, u32)>,
    new_vtype: Option<Value>,
    go_on: impl Fn(),
) {
    let mut distinct = SmallVec::<[_; 4]>::new();
    guesses.for_each(|guess| distinct.extend((!distinct.contains(&guess)).then_some(guess)));
    let requested = requested(b, i);
    for &(vtype, vl) in &distinct {
        let cond = if vl == vtype.vlmax(b.target.isa) { Cond::Ltu } else { Cond::Ne };
        let mut objections = SmallVec::<[_; 2]>::from_elem((cond, requested, vl), 1);
        objections.extend(new_vtype.map(|new| (Cond::Ne, new, vtype.bits() as u32)));
        b.try_guess(&objections, distinct.last() == Some(&(vtype, vl)), || {
            set_constant(b, i, vtype, vl);
            go_on();
        });
    }
}

/// The length that `vsetvli` or `vsetvl` asks for.
fn requested(b: &Lifter, i: &Insn) -> Value {
    match (i.rd, i.rs1) {
        (0, 0) => b.ld(Type::I64, offsets::VL),
        (_, 0) => b.int(-1),
        (_, rs1) => b.x(rs1),
    }
}

fn set_variable(b: &Lifter, i: &Insn, vtype: Vtype) {
    set(b, i, vtype, b.binary(Op::Umin, requested(b, i), i64::from(vtype.vlmax(b.target.isa))), None);
}

fn set_constant(b: &Lifter, i: &Insn, vtype: Vtype, vl: u32) {
    set(b, i, vtype, i64::from(vl), Some(vl));
}

fn set(b: &Lifter, i: &Insn, vtype: Vtype, vl: impl Operand, known_vl: Option<u32>) {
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
