//! Guest programs give the same results under every engine and every choice of passes.

mod code_changes;
mod corners;
mod idioms;
mod machine;
mod program;
#[path = "../support/properties.rs"]
mod properties;
mod row_tables;
mod vector_guesses;

use machine::Machine;
use program::programs;
use properties::{pass_sets, seeded};
use proptest::prelude::*;
use proptest::strategy::Strategy as _;
use rvrun_frontend::Isa;
use rvrun_opt::{Faults, Pipeline};
use rvrun_runtime::engine::{CacheFolder, Config, Strategy};

fn agrees_with_the_evaluator(listing: &str, seed: u64, isa: Isa, faults: Faults) -> Result<(), TestCaseError> {
    let config = |strategy| Config { isa, strategy, hot_count: 2, ..Config::default() };
    let mut machine = Machine::new(listing);
    let expected = machine.run(config(Strategy::Interpreter), faults, seed);
    let optimized = pass_sets().map(|(list, passes)| {
        (format!("jit with {list}"), Config { pipeline: Pipeline::of(passes), ..config(Strategy::Jit) })
    });
    let indexing = Config { pipeline: Pipeline { index_rows: true, ..Pipeline::default() }, ..config(Strategy::Jit) };
    let others =
        [("baseline", config(Strategy::Baseline)), ("tiered", config(Strategy::Tiered)), ("--index-rows", indexing)];
    for (name, config) in others.map(|(name, config)| (name.into(), config)).into_iter().chain(optimized) {
        let difference = machine.run(config, faults, seed).difference(&expected);
        prop_assert!(difference.is_none(), "{name}: {}", difference.unwrap());
    }
    Ok(())
}

/// Runs with other values take other paths, so that later ones find part of their code in the cache, and add to it.
fn agrees_from_the_cache(listing: &str, seed: u64, padding: u32) -> Result<(), TestCaseError> {
    let folder = tempfile::tempdir().unwrap();
    let cache = Some(CacheFolder { path: folder.path().join("cache"), size_limit: CacheFolder::DEFAULT_SIZE_LIMIT });
    let mut machine = Machine::new(&format!("j padded; .zero {padding}; padded:\n{listing}"));
    let never = i32::MAX / 2;
    for (run, hot_count) in (0..).zip([never, never, never, never, 2, 2, never]) {
        let seed = seed ^ (run % 3);
        let expected =
            machine.run(Config { strategy: Strategy::Interpreter, ..Config::default() }, Faults::Precise, seed);
        let cached = Config { cache: cache.clone(), hot_count, ..Config::default() };
        let difference = machine.run(cached, Faults::Precise, seed).difference(&expected);
        prop_assert!(difference.is_none(), "run {run}: {}", difference.unwrap());
    }
    let file = std::fs::read_dir(folder.path().join("cache")).unwrap().next().unwrap().unwrap();
    prop_assert!(file.metadata().unwrap().len() > 0);
    Ok(())
}

fn processors() -> impl proptest::strategy::Strategy<Value = Isa> {
    let models = vec!["max", "max", "max,vlen=256", "max,rvv_ta_all_1s=on,rvv_ma_all_1s=on"];
    prop::sample::select(models).prop_map(|model| Isa::from_cpu(model).unwrap())
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn registers_and_memory_agree(program in programs(false), isa in processors()) {
        agrees_with_the_evaluator(&program.listing(), program.seed, isa, Faults::Fatal)?;
    }

    #[test]
    fn the_state_at_each_fault_agrees(program in programs(true), isa in processors()) {
        agrees_with_the_evaluator(&program.listing(), program.seed, isa, Faults::Precise)?;
    }

    /// The padding puts the end of a page, and so of a bundle, somewhere in the program.
    #[test]
    fn code_from_the_cache_agrees(program in programs(true), padding in 1900..2048u32) {
        agrees_from_the_cache(&program.listing(), program.seed, 2 * padding)?;
    }

    #[test]
    fn loops_over_row_tables_agree(nest in row_tables::nests(), faults in prop::sample::select(&[Faults::Fatal, Faults::Precise][..])) {
        agrees_with_the_evaluator(&nest.listing(), nest.seed, Isa::default(), faults)?;
    }

    #[test]
    fn walks_down_columns_agree(nest in row_tables::nests(), faults in prop::sample::select(&[Faults::Fatal, Faults::Precise][..])) {
        agrees_with_the_evaluator(&nest.column_walks(), nest.seed, Isa::default(), faults)?;
    }
}
