//! Code from the cache behaves as fresh code does.

use crate::code_changes::run_until_interrupted;
use crate::machine::Machine;
use crate::program::programs;
use crate::properties::seeded;
use proptest::prelude::*;
use rvrun_frontend::Cpu;
use rvrun_opt::Faults;
use rvrun_runtime::engine::{CacheFolder, Config, Engine, Flow, Hart, Stop, Strategy};
use std::sync::Arc;
use tempfile::TempDir;

const NEVER_HOT: i32 = i32::MAX / 2;

fn config(folder: &TempDir, hot_count: i32) -> Config {
    let cache = CacheFolder { path: folder.path().join("cache"), size_limit: CacheFolder::DEFAULT_SIZE_LIMIT };
    Config { cache: Some(cache), hot_count, ..Config::default() }
}

fn has_code(folder: &TempDir) -> bool {
    std::fs::read_dir(folder.path().join("cache")).unwrap().any(|file| file.unwrap().metadata().unwrap().len() > 0)
}

/// Starts a third run, after two that have gone as far as the first system call.
fn start_warm(machine: &Machine, folder: &TempDir) -> (Arc<Engine>, Hart) {
    let start = || {
        let engine = machine.engine(config(folder, NEVER_HOT), true);
        let mut hart = Hart::new(&engine, Cpu::new(engine.isa())).unwrap();
        hart.cpu().header.pc = machine.code().start;
        (engine, hart)
    };
    for _ in 0..2 {
        let (engine, mut hart) = start();
        assert_eq!(hart.run(&mut |_| Flow::Stop), Stop::Requested);
        engine.finish();
    }
    assert!(has_code(folder));
    start()
}

proptest! {
    #![proptest_config(seeded(250))]

    /// The padding puts the end of a page, and so of a bundle, somewhere in the program. Other values
    /// take other paths, so that a run finds part of its code in the cache and adds to it.
    #[test]
    fn programs_agree_with_the_evaluator(program in programs(true), padding in 1900..2048u32) {
        let folder = TempDir::new().unwrap();
        let mut machine = Machine::new(&format!("j padded; .zero {}; padded:\n{}", 2 * padding, program.listing()));
        for (run, hot_count) in (0..).zip([NEVER_HOT, NEVER_HOT, NEVER_HOT, NEVER_HOT, 2, 2, NEVER_HOT]) {
            let (seed, evaluator) = (program.seed ^ (run % 3), Config { strategy: Strategy::Interpreter, ..Config::default() });
            let expected = machine.run(evaluator, Faults::Precise, seed);
            let difference = machine.run(config(&folder, hot_count), Faults::Precise, seed).difference(&expected);
            prop_assert!(difference.is_none(), "run {run}: {}", difference.unwrap());
        }
        prop_assert!(has_code(&folder));
    }
}

#[test]
fn a_block_that_only_its_own_bundle_leads_to_is_rewritten_and_unmapped() {
    let source = |result| format!("again: beqz zero, inner; ebreak; inner: li a0, {result}; ecall; j again");
    let (mut machine, folder) = (Machine::new(&source(1)), TempDir::new().unwrap());
    let (engine, mut hart) = start_warm(&machine, &folder);
    let mut results = Vec::new();
    let stop = hart.run(&mut |cpu| {
        results.push(cpu.x[10]);
        // The first version comes back, and with it the bundle may.
        machine.load(&source(1 + results.len() % 2));
        if results.len() < 4 {
            engine.flush_icache()
        } else {
            engine.unmap_code(machine.code())
        }
        Flow::Continue
    });
    assert_eq!((stop, results), (Stop::NotExecutable { address: machine.code().start + 16 }, vec![1, 2, 1, 2]));
}

#[test]
fn an_interrupt_gets_into_a_loop_of_a_bundle() {
    let source = "addi a2, a2, 3; spin: addi a0, a0, 1; addi a1, a1, 1; bne a0, a2, spin; ecall";
    let (machine, folder) = (Machine::new(source), TempDir::new().unwrap());
    let (_engine, mut hart) = start_warm(&machine, &folder);
    hart.cpu().x[12] = 1 << 60;
    run_until_interrupted(&mut hart);
    let cpu = hart.cpu();
    assert_eq!(cpu.x[10], cpu.x[11]);
}
