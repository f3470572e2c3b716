//! A region's shape follows the profile's counts.

use rvrun_frontend::lift::{self, Code, Observed, Plan, Profile, Target};
use rvrun_frontend::table::assemble;
use rvrun_frontend::{Isa, Mode};
use rvrun_ir::{Block, Cfg, Function, Loops, Op, verify};

/// Code at address 0, and how often control has jumped to each of its instructions.
struct Guest(Vec<u8>, &'static [u32]);

impl Code for Guest {
    fn parcel(&self, address: u64) -> Option<u16> {
        self.0.get(address as usize..)?.first_chunk().copied().map(u16::from_le_bytes)
    }
}

impl Profile for Guest {
    fn observed(&self, pc: u64) -> Option<Observed> {
        self.runs(pc).map(|_| Observed::NOTHING)
    }

    fn runs(&self, pc: u64) -> Option<u32> {
        self.1.get(pc as usize / 4).copied()
    }
}

fn region(source: &str, runs: &'static [u32]) -> Function {
    let (guest, isa, mut function) = (Guest(assemble(source, 0).unwrap(), runs), Isa::default(), Function::default());
    let target = Target { code: &guest, isa: &isa, mode: Mode::default() };
    lift::region(target, &Plan::new(target, &guest, 0, usize::MAX), &mut function);
    verify(&function).unwrap();
    function
}

/// The index of the guest instruction that `block` starts with.
fn start(function: &Function, block: Block) -> Option<i64> {
    let first = function[function[block].insts[0]];
    (first.op == Op::InsnStart).then_some(first.imm / 4)
}

fn cold_starts(function: &Function) -> Vec<i64> {
    Cfg::new(function).cold_blocks(function).iter().filter_map(|block| start(function, block)).collect()
}

#[test]
fn a_rare_path_is_cold_and_the_usual_one_comes_next() {
    const SOURCE: &str = "beqz a0, other; ret; other: ret";
    for (runs, cold, next) in
        [(&[1000, 990, 10], vec![2], 1), (&[1000, 10, 990], vec![1], 2), (&[1000, 200, 800], vec![], 2)]
    {
        let function = region(SOURCE, runs);
        let branch = function.layout.iter().find(|&&block| function.terminator(block).op == Op::Brcond).unwrap();
        assert_eq!((cold_starts(&function), start(&function, function[*branch].edges[1].target)), (cold, Some(next)));
    }
}

/// The indices of the guest instructions that `function` calls.
fn callees(function: &Function) -> Vec<i64> {
    let calls = function.placed().map(|value| function[value]).filter(|inst| inst.op == Op::CallTb);
    calls.map(|call| call.imm / 4).collect()
}

#[test]
fn a_callees_usual_paths_are_inlined_and_the_others_called() {
    const SOURCE: &str = "jal callee; ebreak; callee: beqz a0, other; ret; other: ret";
    assert_eq!(callees(&region(SOURCE, &[1000, 0, 1000, 600, 400])), []);
    assert_eq!(callees(&region(SOURCE, &[1000, 0, 1000, 999, 1])), [4]);
}

#[test]
fn a_rare_call_or_one_of_a_loop_stays() {
    let rare = "beqz a1, done; jal callee; done: ebreak; callee: beqz a0, other; ret; other: ret";
    assert_eq!(callees(&region(rare, &[1000, 10, 990, 10, 5, 5])), [3]);
    assert_eq!(callees(&region("jal callee; ebreak; callee: bnez a0, callee; ret", &[1000, 0, 2000, 1000])), [2]);
}

#[test]
fn what_follows_a_long_loop_is_not_cold() {
    let function = region("j top; top: bnez a0, top; ret", &[100, 100_000, 100]);
    assert_eq!(cold_starts(&function), []);
}

#[test]
fn loops_that_share_a_head_are_nested_if_one_goes_round_far_more_often() {
    const SOURCE: &str = "top: bnez a0, top; bnez a1, top; ret";
    let loops = |runs| Loops::new(&Cfg::new(&region(SOURCE, runs))).all.len();
    assert_eq!([loops(&[1600, 100, 1]), loops(&[1600, 800, 1])], [2, 1]);
}
