//! The location map answers as a plain list of pairs would.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rvrun_ir::{Type, Value};
use rvrun_opt::{Location, LocationMap};
use std::collections::BTreeSet;

fn pairs() -> impl Strategy<Value = (Location, Value)> {
    let kinds = vec![(1, Type::I64), (4, Type::I64), (4, Type::F32), (8, Type::I64), (8, Type::F64), (16, Type::Vec)];
    (0..2u32, -20..20, prop::sample::select(kinds), 2..6u32).prop_map(|(base, offset, (size, ty), value)| {
        (Location { base: Value::from_u32(base), offset, size, ty }, Value::from_u32(value))
    })
}

fn share_a_byte(a: Location, b: Location) -> bool {
    a.base == b.base && a.bytes().any(|byte| b.bytes().contains(&byte))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_operation_matches_the_model(steps in prop::collection::vec((0..8, pairs()), 0..80)) {
        let (mut map, mut model) = (LocationMap::default(), BTreeSet::<(Location, Value)>::new());
        for (operation, (location, value)) in steps {
            match operation {
                0 => (map.kill(location.base, location.bytes()), model.retain(|pair| !share_a_byte(pair.0, location))),
                1 => (map.forget(value), model.retain(|pair| pair.1 != value)),
                2 => (map.remove(location, value), _ = model.remove(&(location, value))),
                _ => (map.add(location, value), _ = model.insert((location, value))),
            };
            let those = |keep: &dyn Fn(Location, Value) -> bool| model.iter().copied().filter(|pair| keep(pair.0, pair.1)).collect::<Vec<_>>();
            let has_all_bytes = |other: Location| other.base == location.base && location.bytes().all(|byte| other.bytes().contains(&byte));
            prop_assert_eq!(Vec::from_iter(map.iter()), those(&|_, _| true));
            prop_assert_eq!(Vec::from_iter(map.values(location).map(|held| (location, held))), those(&|other, _| other == location));
            prop_assert_eq!(Vec::from_iter(map.locations(value).map(|place| (place, value))), those(&|_, other| other == value));
            prop_assert_eq!(Vec::from_iter(map.overlapping(location.base, location.bytes())), those(&|other, _| share_a_byte(other, location)));
            prop_assert_eq!(Vec::from_iter(map.covering(location)), those(&|other, _| has_all_bytes(other)));
        }
    }
}
