//! Random IR, with overlapping locations and any shape of control flow, means the same to the
//! evaluator and to both compilers, before and after every pass.

mod generate;
#[path = "../support/properties.rs"]
mod properties;

use generate::{Env, MEMORY_BYTES, STIR, functions};
use properties::{Choices, pass_sets, seeded};
use proptest::prelude::*;
use rvrun_backend::{Standalone, Thread, Tier};
use rvrun_ir::eval::{Evaluator, Exit, Fault, Machine};
use rvrun_ir::{Function, text, verify};
use rvrun_opt::{Assumptions, PassSet, Pipeline, Report};

/// Guest memory. It refuses any access outside itself, which the generator does not make.
#[derive(Clone, Debug, PartialEq)]
#[repr(align(16))]
struct Memory([u8; MEMORY_BYTES]);

impl Memory {
    fn bytes(&mut self, address: u64, size: u32) -> Result<&mut [u8], Fault> {
        let offset = address.wrapping_sub(self.0.as_ptr().addr() as u64) as usize;
        self.0.get_mut(offset..).and_then(|rest| rest.get_mut(..size as usize)).ok_or(Fault)
    }
}

impl Machine for Memory {
    fn load(&mut self, address: u64, size: u32) -> Result<u128, Fault> {
        Ok(self.bytes(address, size)?.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)))
    }

    fn store(&mut self, address: u64, size: u32, value: u128) -> Result<(), Fault> {
        self.bytes(address, size).map(|bytes| bytes.copy_from_slice(&value.to_le_bytes()[..size as usize]))
    }

    fn compare_exchange(&mut self, address: u64, size: u32, expected: u64, new: u64) -> Result<u64, Fault> {
        let old = self.load(address, size)? as u64;
        if (old ^ expected) << (64 - 8 * size) == 0 {
            self.store(address, size, new.into())?;
        }
        Ok(old)
    }

    fn interrupted(&self) -> bool {
        false
    }
}

/// Runs `function` by a compiler, or by the evaluator.
fn run(function: &Function, tier: Option<Tier>, seed: u64, memory: &mut Memory) -> (Exit, Env, Memory) {
    let mut choices = Choices(seed);
    choices.fill(&mut memory.0);
    // SAFETY: an `Env` is `repr(C)` and starts with a header.
    let mut thread = unsafe { Thread::new(Env::new(&mut choices, memory.0.as_mut_ptr().expose_provenance())) }.unwrap();
    // SAFETY: the generator keeps every access within the `Env` and the memory.
    let exit = unsafe {
        match tier {
            Some(tier) => Standalone::new(function, tier).unwrap().run(&mut thread),
            None => Evaluator::default().run(function, std::ptr::from_mut(thread.env()).cast(), memory),
        }
    };
    (exit, thread.env().clone(), memory.clone())
}

fn optimize(function: &mut Function, passes: PassSet, seed: u64) {
    let assumed = Assumptions { is_for_host: !seed.is_multiple_of(4), ..Assumptions::default() };
    Pipeline::of(passes).run(function, assumed, &mut Report::default());
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn passes_keep_the_meaning(sketch in functions(), seed in any::<u64>().no_shrink()) {
        let (function, memory) = (sketch.build(), &mut Memory([0; _]));
        verify(&function).unwrap();
        let expected = run(&function, None, seed, memory);
        for (list, passes) in pass_sets() {
            let mut optimized = function.clone();
            optimize(&mut optimized, passes, seed);
            prop_assert_eq!(&run(&optimized, None, seed, memory), &expected, "with {}:\n{}", list, optimized);
        }
    }

    #[test]
    fn compilers_keep_the_meaning(sketch in functions(), seed in any::<u64>().no_shrink()) {
        let (mut function, memory) = (sketch.build(), &mut Memory([0; _]));
        let expected = run(&function, None, seed, memory);
        for stage in ["as built", "optimized"] {
            for tier in [Tier::Optimized, Tier::Baseline].into_iter().take(if function.has_wide_values() { 1 } else { 2 }) {
                prop_assert_eq!(&run(&function, Some(tier), seed, memory), &expected, "{:?}, {}", tier, stage);
            }
            optimize(&mut function, PassSet::ALL, seed);
        }
    }

    #[test]
    fn the_text_form_round_trips(sketch in functions(), seed in any::<u64>().no_shrink()) {
        let (mut function, memory) = (sketch.build(), &mut Memory([0; _]));
        optimize(&mut function, pass_sets().nth(seed as usize % pass_sets().count()).unwrap().1, seed);
        let last_uses = rvrun_opt::last_uses(&function);
        let listing = text::Listing { function: &function, last_uses: &|value| last_uses[value].clone() };
        let parsed = text::parse(&listing.to_string(), &|name, variant| ((name, variant) == (STIR.name, STIR.variant)).then_some(STIR)).unwrap();
        verify(&parsed).unwrap();
        prop_assert_eq!(parsed.to_string(), function.to_string());
        prop_assert_eq!(run(&parsed, None, seed, memory), run(&function, None, seed, memory));
    }
}
