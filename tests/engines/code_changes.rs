//! What the engine does when code is rewritten, unmapped, too deep for the host's stack, or interrupted.

use crate::machine::Machine;
use rvrun_frontend::Cpu;
use rvrun_runtime::engine::{Config, Engine, Flow, Hart, Stop, Strategy};
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub const STRATEGIES: [Strategy; 4] = [Strategy::Interpreter, Strategy::Baseline, Strategy::Jit, Strategy::Tiered];

pub fn start(machine: &Machine, strategy: Strategy) -> (Arc<Engine>, Hart) {
    let engine = machine.engine(Config { strategy, hot_count: 10, ..Config::default() }, true);
    let mut cpu = Cpu::new(engine.isa());
    cpu.header.pc = machine.code().start;
    let hart = Hart::new(&engine, cpu).unwrap();
    (engine, hart)
}

pub fn run_until_interrupted(hart: &mut Hart) {
    let interrupter = hart.interrupter();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(30));
            interrupter.interrupt();
        });
        assert_eq!(hart.run(&mut |_| Flow::Continue), Stop::Interrupted);
    });
}

/// Runs to the first system call under each strategy, and compares what `outcome` finds there with the interpreter's.
pub fn strategies_agree<T: Debug + PartialEq>(machine: &Machine, outcome: impl Fn(&mut Cpu) -> T) {
    let [expected, others @ ..] = STRATEGIES.map(|strategy| {
        let (_engine, mut hart) = start(machine, strategy);
        assert_eq!(hart.run(&mut |_| Flow::Stop), Stop::Requested);
        outcome(hart.cpu())
    });
    for (found, strategy) in others.iter().zip(&STRATEGIES[1..]) {
        assert_eq!(*found, expected, "{strategy:?}");
    }
}

#[test]
fn a_callers_code_is_rewritten_while_it_waits_for_a_return() {
    let source = |result| format!("call wait; li a0, {result}; ecall; wait: ecall; ret");
    for strategy in STRATEGIES {
        let mut machine = Machine::new(&source(0));
        let (engine, mut hart) = start(&machine, strategy);
        for round in 1..100 {
            hart.cpu().header.pc = machine.code().start;
            let mut is_first = true;
            let stop = hart.run(&mut |_| {
                machine.load(&source(round));
                engine.flush_icache();
                if std::mem::take(&mut is_first) { Flow::Continue } else { Flow::Stop }
            });
            assert_eq!((stop, hart.cpu().x[10]), (Stop::Requested, round), "{strategy:?}");
        }
    }
}

#[test]
fn unmapped_code_no_longer_runs() {
    for strategy in STRATEGIES {
        let machine = Machine::new("again: ecall; j again");
        let (engine, mut hart) = start(&machine, strategy);
        let mut calls = 0;
        let stop = hart.run(&mut |_| {
            calls += 1;
            if calls == 50 {
                engine.unmap_code(machine.code());
            }
            Flow::Continue
        });
        assert_eq!((stop, calls), (Stop::NotExecutable { address: machine.code().start + 4 }, 50), "{strategy:?}");
    }
}

#[test]
fn calls_that_never_return_do_not_overflow_the_host_stack() {
    for strategy in [Strategy::Baseline, Strategy::Jit, Strategy::Tiered] {
        let machine = Machine::new("li a0, 3000000; dive: addi a0, a0, -1; beqz a0, done; call dive; done: ecall");
        let (_engine, mut hart) = start(&machine, strategy);
        assert_eq!((hart.run(&mut |_| Flow::Stop), hart.cpu().x[10]), (Stop::Requested, 0), "{strategy:?}");
    }
}

#[test]
fn an_interrupt_gets_into_every_kind_of_cycle() {
    let temporaries: String = (11..28).map(|register| format!("mv x{register}, a0; ")).collect();
    let crowded = format!("spin: addi a0, a0, 1; {temporaries} bnez a0, spin");
    let counting =
        ["spin: addi a0, a0, 1; addi a1, a1, 1; j spin", "la t0, spin; spin: addi a0, a0, 1; addi a1, a1, 1; jr t0"];
    for cycle in counting.into_iter().chain([&*crowded]) {
        for strategy in STRATEGIES {
            let machine = Machine::new(cycle);
            let (_engine, mut hart) = start(&machine, strategy);
            run_until_interrupted(&mut hart);
            let cpu = hart.cpu();
            assert_eq!(cpu.x[10], cpu.x[11], "{strategy:?}");
        }
    }
}

#[test]
fn a_flush_waits_for_old_code_even_if_another_flush_has_dropped_it() {
    // The divisions keep the thread inside one block. A flag above the block's constant means old code.
    let source = |version| {
        format!(
            "again: {}ld a0, 0(s0); li a1, {version}; blt a1, a0, stale; j again; stale: ebreak",
            "div t0, s0, t0\n".repeat(90)
        )
    };
    let mut machine = Machine::new(&source(0));
    let (engine, mut hart) = start(&machine, Strategy::Baseline);
    let (flag, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    hart.cpu().x[8] = flag.as_ptr().expose_provenance() as u64;
    let interrupter = hart.interrupter();
    let stop = std::thread::scope(|scope| {
        let runner = scope.spawn(|| hart.run(&mut |_| Flow::Continue));
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                engine.flush_icache();
            }
        });
        for version in 1..400 {
            machine.load(&source(version));
            std::thread::sleep(std::time::Duration::from_micros(20));
            engine.flush_icache();
            flag.store(version, SeqCst);
        }
        is_done.store(true, SeqCst);
        interrupter.interrupt();
        runner.join().unwrap()
    });
    assert_eq!(stop, Stop::Interrupted);
}
