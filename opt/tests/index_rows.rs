//! `--index-rows` spares the loads of evenly spaced rows, and never loads what the guest does not.

use rvrun_ir::eval::{Evaluator, Fault, Machine};
use rvrun_ir::{Header, text};
use rvrun_opt::{Assumptions, Pipeline, Report};
use std::collections::BTreeMap;

const SIZE: u64 = 50;
const WALKS: u64 = 100;
const TABLE: u64 = 0x1000;

/// Sums `cube[k][0][j]`, or `matrix[k][j]` if the middle load is a move, over `k` for each `j`.
/// After each walk it stores the sum at `target`.
fn nest(middle: &str, target: u64) -> String {
    format!(
        "b0:
          br b1($0, $0)
         b1(v1: i64, v2: i64):
          br b2(${TABLE}, v2)
         b2(v3: i64, v4: i64):
          qemu_ld_i64 v5, v3, $0, uq
          {middle}
          add_i64 v7, v6, v1
          qemu_ld_i64 v8, v7, $0, uq
          add_i64 v9, v4, v8
          add_i64 v10, v3, $8
          brcond_i64 v10, ${}, ne, b2(v10, v9), b3
         b3:
          qemu_st_i64 v9, ${target}, $0, uq
          add_i64 v11, v1, $8
          brcond_i64 v11, ${}, ne, b1(v11, v9), b4
         b4:
          ret v9",
        TABLE + 8 * SIZE,
        8 * WALKS
    )
}

/// A word that was never written holds 16 times its address, so all rows are evenly spaced.
#[derive(Clone, Default)]
struct Memory {
    written: BTreeMap<u64, u64>,
    loads: BTreeMap<u64, u64>,
}

impl Machine for Memory {
    fn load(&mut self, address: u64, _: u32) -> Result<u128, Fault> {
        *self.loads.entry(address).or_default() += 1;
        Ok(self.written.get(&address).copied().unwrap_or(address.wrapping_mul(16)).into())
    }

    fn store(&mut self, address: u64, _: u32, value: u128) -> Result<(), Fault> {
        self.written.insert(address, value as u64);
        Ok(())
    }

    fn compare_exchange(&mut self, _: u64, _: u32, _: u64, _: u64) -> Result<u64, Fault> {
        Err(Fault)
    }

    fn interrupted(&self) -> bool {
        false
    }
}

/// Checks that the option changes no result and adds no load, and returns how many loads it spares.
fn spared(source: &str, written: &[(u64, u64)]) -> u64 {
    let [plain, indexed] = [false, true].map(|index_rows| {
        let mut function = text::parse(source, &|_, _| None).unwrap();
        Pipeline { index_rows, ..Pipeline::default() }.run(
            &mut function,
            Assumptions::default(),
            &mut Report::default(),
        );
        let mut memory = Memory { written: written.iter().copied().collect(), ..Memory::default() };
        // SAFETY: the function touches only the header of `env`.
        unsafe { Evaluator::default().run(&function, &mut Header::default(), &mut memory) };
        memory
    });
    assert_eq!(indexed.written, plain.written);
    assert!(indexed.loads.iter().all(|(address, count)| Some(count) <= plain.loads.get(address)));
    plain.loads.values().sum::<u64>() - indexed.loads.values().sum::<u64>()
}

const DIMENSIONS: [(&str, u64); 2] = [("mov_i64 v6, v5", 1), ("qemu_ld_i64 v6, v5, $0, uq", 2)];

#[test]
fn even_rows_are_computed() {
    for (middle, levels) in DIMENSIONS {
        // Nine walks go by while it waits and learns. Each later one loads its first row and its last.
        assert_eq!(spared(&nest(middle, 8), &[]), levels * (WALKS - 9) * (SIZE - 2));
    }
}

#[test]
fn uneven_rows_are_loaded() {
    for (middle, _) in DIMENSIONS {
        assert_eq!(spared(&nest(middle, 8), &[(TABLE + 8 * 30, 0x7000)]), 0);
    }
    assert_eq!(spared(&nest(DIMENSIONS[1].0, 8), &[(16 * (TABLE + 8 * 30), 0x7000)]), 0);
}

#[test]
fn a_store_to_the_table_ends_it() {
    let last_learned = TABLE + 8 * (SIZE - 2);
    for (target, is_hit) in [(TABLE - 8, false), (TABLE - 7, true), (last_learned + 7, true), (last_learned + 8, false)]
    {
        assert_eq!(spared(&nest(DIMENSIONS[0].0, target), &[]) == 0, is_hit, "{target:#x}");
    }
}

#[test]
fn a_walk_that_rewrites_its_table_is_seen() {
    for (walk, lag) in (7..12).flat_map(|walk| [-16, -8, 0, 8].map(|lag| (walk, lag))) {
        // The store moves with the entry, and is far from the table in all walks but one.
        let middle = format!(
            "mov_i64 v6, v5
             sub_i64 v20, v1, ${}
             shl_i64 v21, v20, $32
             add_i64 v22, v21, v3
             qemu_st_i64 v4, v22, ${lag}, uq",
            8 * walk
        );
        let source = nest(&middle, 8);
        assert!(spared(&source, &[]) <= (walk - 7) * SIZE, "{walk} {lag}");
    }
}
