//! Loads and stores under a mask touch only their lanes, at the edges of a page whose neighbours
//! are not there, with and without the host's masks.
//!
//! The set of features belongs to the process, so this test has a process to itself.

#[path = "support/properties.rs"]
#[expect(dead_code, reason = "no pass runs here")]
mod properties;

use properties::Choices;
use proptest::prelude::*;
use rvrun_backend::{Standalone, Thread, Tier};
use rvrun_host::HostFeatures;
use rvrun_ir::{Builder, Form, Function, Header, Inst, Op, Trap, Type};
use std::mem::offset_of;

const PAGE: usize = 4096;

#[derive(Clone, Default)]
#[repr(C)]
struct Env {
    header: Header,
    registers: [u64; 32],
    mask: u128,
    lanes: u128,
    base: u64,
}

fn access(op: Op, form: Form, offset: i64) -> Function {
    let mut function = Function::default();
    let (b, lanes) = (Builder::new(&mut function, 0), offset_of!(Env, lanes) as u32);
    let args = [b.ld(Type::I64, offset_of!(Env, base) as u32), b.ld(Type::Vec, offset_of!(Env, mask) as u32)];
    if op == Op::MaskedLd {
        b.st(b.emit(Inst::new(op, form, &args).with_imm(offset)), lanes);
    } else {
        b.emit(Inst::new(op, form, &[args[0], args[1], b.ld(Type::Vec, lanes)]).with_imm(offset));
    }
    b.exit_tb(Trap::Yield, 0);
    function
}

proptest! {
    #![proptest_config(properties::seeded(1000))]

    #[test]
    fn only_the_chosen_lanes_are_touched(seed in any::<u64>().no_shrink()) {
        let choices = &mut Choices(seed);
        let mut pages = memmap2::MmapMut::map_anon(3 * PAGE).unwrap();
        for start in [0, 2 * PAGE] {
            // SAFETY: nothing refers to these pages of the mapping.
            assert_eq!(unsafe { libc::mprotect(pages.as_mut_ptr().add(start).cast(), PAGE, libc::PROT_NONE) }, 0);
        }
        choices.fill(&mut pages[PAGE..2 * PAGE]);
        let (op, size) = (choices.pick(&[Op::MaskedLd, Op::MaskedSt]), choices.pick(&[1, 2, 4, 8]));
        let start = choices.pick(&[PAGE, 2 * PAGE]) - 20 + choices.below(24);
        let [mut mask, mut lanes] = [[0; 16]; 2];
        choices.fill(&mut lanes);
        mask.fill_with(|| choices.bits() as u8 | choices.pick(&[0, 0x80]));

        let mut expected = (pages[PAGE..2 * PAGE].to_vec(), if op == Op::MaskedLd { [0; 16] } else { lanes });
        for first in (0..16).step_by(size) {
            let (top, place) = (&mut mask[first + size - 1], start + first);
            if !(PAGE..=2 * PAGE - size).contains(&place) {
                *top &= 0x7f;
            } else if *top >= 0x80 {
                let (memory, lane) = (&mut expected.0[place - PAGE..][..size], &mut expected.1[first..][..size]);
                if op == Op::MaskedLd { lane.copy_from_slice(memory) } else { memory.copy_from_slice(lane) }
            }
        }

        let offset = choices.pick(&[0, 8, 16, -32, 5000]);
        let base = ((pages.as_mut_ptr().expose_provenance() + start) as i64 - offset) as u64;
        let env = Env { mask: u128::from_le_bytes(mask), lanes: u128::from_le_bytes(lanes), base, ..Env::default() };
        HostFeatures::ALL.changed(choices.pick(&["", "-avx512f", "none"])).unwrap().allow_only();
        let tier = choices.pick(&[Tier::Baseline, Tier::Optimized, Tier::Optimized]);
        let code = Standalone::new(&access(op, Form::lanes(8 * size as u32), offset), tier).unwrap();
        // SAFETY: an `Env` is `repr(C)` and starts with a header.
        let mut thread = unsafe { Thread::new(env) }.unwrap();
        // SAFETY: the code touches only its `Env` and the middle page.
        unsafe { code.run(&mut thread) };
        prop_assert_eq!((pages[PAGE..2 * PAGE].to_vec(), thread.env().lanes.to_le_bytes()), expected);
    }
}
