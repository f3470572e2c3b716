//! With any host feature switched off, both compilers and the helpers give what the evaluator gives with all of them.
//!
//! The set of features belongs to the process, so this test has a process to itself.

#[path = "engines/bytewise.rs"]
mod bytewise;
#[path = "engines/idioms.rs"]
mod idioms;
#[path = "engines/kernels.rs"]
mod kernels;
#[path = "engines/machine.rs"]
mod machine;
#[path = "engines/program.rs"]
mod program;
#[path = "support/properties.rs"]
#[expect(dead_code, reason = "all passes run here")]
mod properties;

use machine::Machine;
use proptest::prelude::*;
use rvrun_frontend::Isa;
use rvrun_host::{FEATURES, HostFeatures};
use rvrun_opt::{Faults, Pipeline};
use rvrun_runtime::engine::{Config, Strategy};

proptest! {
    #![proptest_config(properties::seeded(300))]

    #[test]
    fn fewer_features_give_the_same_results(program in program::programs(false), off in 0..FEATURES.len()) {
        [program.listing(), kernels::listing(program.seed)].iter().try_for_each(|listing| agrees(listing, program.seed, off))?;
    }
}

fn agrees(listing: &str, seed: u64, off: usize) -> Result<(), TestCaseError> {
    let (isa, mut machine) = (Isa::from_cpu("max").unwrap(), Machine::new(listing));
    let mut run = |strategy, list: &str| {
        let pipeline = Pipeline { host: HostFeatures::ALL.changed(list).unwrap(), ..Pipeline::default() };
        machine.run(Config { isa, strategy, pipeline, ..Config::default() }, Faults::Fatal, seed)
    };
    let expected = run(Strategy::Interpreter, "");
    for list in ["none".into(), format!("-{}", FEATURES[off].name)] {
        for strategy in [Strategy::Baseline, Strategy::Jit] {
            let difference = run(strategy, &list).difference(&expected);
            prop_assert!(difference.is_none(), "{strategy:?} with {list}: {}\n{listing}", difference.unwrap());
            prop_assert!(!rvrun_host::has(FEATURES[off].bit));
        }
    }
    Ok(())
}
