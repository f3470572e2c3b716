//! An inlined callee stays right when it does what it had not done before.

use crate::code_changes::strategies_agree;
use crate::machine::Machine;

/// `mix` takes the `unusual` path only late, and then more and more often.
fn check(unusual: &str) {
    let machine = Machine::new(&format!(
        "li s0, 60000
         trip: srli t0, s0, 10; addi t0, t0, 1; remu a1, s0, t0; sltiu t0, s0, 2000; snez a1, a1; sltu a1, a1, t0
         call outer; addi a0, a0, 1; xor a2, a2, a0
         next: addi s0, s0, -1; bnez s0, trip; ecall
         outer: mv s1, ra; bltz a0, negative; addi a0, a0, 5; negative: call mix; slli a3, a0, 3; mv ra, s1; ret
         mix: bnez a1, unusual; add a0, a0, a3; ret
         other: xor a0, a0, s0; ret
         unusual: {unusual}"
    ));
    strategies_agree(&machine, |cpu| cpu.x);
}

#[test]
fn it_takes_a_new_path() {
    check("sub a0, a0, s0; ret");
}

#[test]
fn it_makes_a_tail_call() {
    check("j other");
    check("la t1, other; jr t1");
}

#[test]
fn it_returns_elsewhere() {
    check("addi ra, ra, 4; ret");
    check("la ra, next; ret");
}

#[test]
fn it_calls_itself() {
    check("mv s2, ra; li a1, 0; call mix; mv ra, s2; ret");
}
