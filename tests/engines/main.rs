//! Guest programs give the same results under every engine and every choice of passes.

mod bytewise;
mod cached;
mod code_changes;
mod corners;
mod countable;
mod idioms;
mod inlined_calls;
mod kernels;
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
use rvrun_runtime::engine::{Config, Strategy};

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

#[test]
fn conversions_in_a_mode_of_their_own_agree() {
    for (seed, (width, name)) in (0..).zip([(32, "x"), (32, "xu"), (64, "x"), (64, "xu")].repeat(3)) {
        let convert =
            |mode| format!("fsflags zero; fsrmi a0, {mode}; vfcvt.{name}.f.v v8, v16; fsrm a0; li t5, 0; ecall; ");
        let configure = format!("vsetvli t5, zero, e{width}, m8, ta, ma; ");
        let listing: String = (0..5).map(|mode| configure.clone() + &convert(mode)).collect();
        let listing = format!("fsrmi {}; {listing}li t5, -1; ecall", seed % 5);
        agrees_with_the_evaluator(&listing, seed, Isa::default(), Faults::Fatal).unwrap();
    }
}

#[test]
fn most_vector_kernels_are_widened() {
    let is_widened = |&seed: &u64| {
        let code = rvrun_frontend::table::assemble(&kernels::listing(seed), 0).unwrap();
        let mut function = rvrun::lift(&code, 0, &Isa::default()).unwrap();
        rvrun::optimize(&mut function, rvrun_opt::PassSet::ALL);
        function.to_string().contains("_wide")
    };
    let has_avx2 = rvrun_host::has(rvrun_host::HostFeatures::AVX2);
    assert_eq!((0..100).filter(is_widened).count() > 50, has_avx2);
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

    #[test]
    fn words_moved_bytewise_agree(seed in any::<u64>().no_shrink(), faults in prop::sample::select(&[Faults::Fatal, Faults::Precise][..])) {
        let sequences = [0, 1, 2].map(|index| bytewise::sequence(seed ^ index, faults == Faults::Precise));
        let listing = sequences.join("; li t5, 0; ecall; ") + "; li t5, -1; ecall";
        agrees_with_the_evaluator(&listing, seed, Isa::default(), faults)?;
    }

    #[test]
    fn loops_over_row_tables_agree(nest in row_tables::nests(), faults in prop::sample::select(&[Faults::Fatal, Faults::Precise][..])) {
        agrees_with_the_evaluator(&nest.listing(), nest.seed, Isa::default(), faults)?;
    }

    #[test]
    fn vector_kernels_agree(seed in any::<u64>().no_shrink(), isa in processors(), faults in prop::sample::select(&[Faults::Fatal, Faults::Precise][..])) {
        agrees_with_the_evaluator(&kernels::listing(seed), seed, isa, faults)?;
    }

    #[test]
    fn countable_loops_agree(seed in any::<u64>().no_shrink()) {
        (0..4).try_for_each(|index| countable::agrees(seed ^ index))?;
    }

    #[test]
    fn walks_down_columns_agree(nest in row_tables::nests(), faults in prop::sample::select(&[Faults::Fatal, Faults::Precise][..])) {
        agrees_with_the_evaluator(&nest.column_walks(), nest.seed, Isa::default(), faults)?;
    }
}
