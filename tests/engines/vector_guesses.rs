//! Code that is specialized on the vector unit's state stays right when that state keeps changing.

use crate::code_changes::strategies_agree;
use crate::machine::Machine;

/// `mix` learns its length, element width and rounding mode from `configure`, which `a1` steers.
fn check(configure: &str) {
    let machine = Machine::new(&format!(
        "li s0, 30000; vsetvli t0, zero, e8, m2, tu, mu; vid.v v8; vmv.v.i v10, 7
         trip: srli t0, s0, 11; remu a1, s0, t0; andi a1, a1, 15
         {configure}
         vadd.vx v10, v10, s0; call mix; vxor.vv v10, v10, v8
         addi s0, s0, -1; bnez s0, trip; ecall
         mix: vaaddu.vv v8, v8, v10; vsetvli zero, zero, e8, m2, tu, mu; vmul.vv v8, v8, v10; vadd.vi v8, v8, 3; ret"
    ));
    strategies_agree(&machine, |cpu| (cpu.vector_bytes().to_vec(), cpu.vl));
}

#[test]
fn lengths_change() {
    check("vsetvli zero, a1, e16, m2, tu, mu");
}

#[test]
fn widths_change() {
    check("andi t0, a1, 3; slli t0, t0, 3; addi t0, t0, 1; vsetvl zero, a1, t0");
}

#[test]
fn rounding_changes() {
    check("csrw vxrm, a1; vsetivli zero, 9, e16, m2, tu, mu");
}
