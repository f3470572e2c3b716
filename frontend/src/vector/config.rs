//! The instructions that set `vtype` and `vl`.

use super::state::{VectorState, Vtype};
use crate::Cpu;
use crate::cpu::offsets;
use crate::lift::Lifter;
use crate::table::{Insn, Row};
use rvrun_ir::{Cond, Header, Helper, HelperCall, Op, Operand, Type, Value};

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    insn!("vsetvli rd, rs1, vtype11",   "0 ........... ..... 111 ..... 1010111", V, vsetvli),
    insn!("vsetivli rd, zimm, vtype10", "11 .......... ..... 111 ..... 1010111", V, vsetivli),
    insn!("vsetvl rd, rs1, rs2",        "1000000 ..... ..... 111 ..... 1010111", V, |b, i| at_run_time(b, i, b.x(i.rs2))),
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
    let vlmax = vtype.vlmax(b.target.isa);
    if i.rs1 != 0 {
        let requested = b.x(i.rs1);
        let set_partial = || set(b, i, vtype, b.binary(Op::Umin, requested, i64::from(vlmax)), None);
        if !b.specializes() {
            return set_partial();
        }
        // A strip-mined loop makes all its trips but the last with whole registers.
        b.unlikely(Cond::Ltu, requested, i64::from(vlmax), || {
            set_partial();
            b.br(b.continuation(b.next_pc(), b.vector.get()));
        });
        set_constant(b, i, vtype, vlmax);
    } else if i.rd != 0 {
        set_constant(b, i, vtype, vlmax);
    } else if !b.speculate_on_vector_state() {
        match b.vector.get() {
            VectorState::Known { vtype: old, vl } if old.vlmax(b.target.isa) == vlmax => {
                b.st(vtype.bits() as i64, offsets::VTYPE);
                b.vector.set(VectorState::Known { vtype, vl });
            }
            _ => at_run_time(b, i, b.int(i.imm)),
        }
    }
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
    let requested = match (i.rd, i.rs1) {
        (0, 0) => b.ld(Type::I64, offsets::VL),
        (_, 0) => b.int(-1),
        (_, rs1) => b.x(rs1),
    };
    let call = HelperCall::new(Helper { name: "vsetvl", variant: 0, code });
    b.set_x(i.rd, b.call(call.writing(offsets::VL..offsets::VSTART + 8), &[vtype, requested]));
    b.vector.set(VectorState::Generic);
}
