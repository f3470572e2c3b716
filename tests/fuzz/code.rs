//! Any bytes as machine code, through the decoder, the disassembler, the lifter and the passes.

use crate::allocation::within;
use crate::properties::seeded;
use proptest::prelude::*;
use proptest::sample::select;
use rvrun::{Isa, PassSet, disassemble, ir, lift, optimize};
use rvrun_frontend::table::{length_of, rows};

/// Most random words are no instruction, so most of these are a row's bits with random operands.
fn word() -> impl Strategy<Value = u32> {
    let patterns: Vec<_> = rows().map(|row| (row.mask, row.bits)).collect();
    let instruction = (select(patterns), any::<u32>()).prop_map(|((mask, bits), noise)| bits | noise & !mask);
    prop_oneof![1 => any::<u32>(), 20 => instruction]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_code_lifts_to_valid_ir(
        words in prop::collection::vec(word(), 1..12),
        vtype in 0..256_u32,
        address in select(&[0, 0x1000, u64::MAX - 7][..]),
        cpu in select(&["max", "max,vlen=1024,rvv_ta_all_1s=on", "rv64i"][..]),
    ) {
        // `vsetivli zero, 4, ...` lets what follows expand inline.
        let mut code = Vec::from((0xc002_7057 | vtype << 20).to_le_bytes());
        for word in words {
            prop_assert!(!disassemble(word, address).is_empty());
            code.extend(&word.to_le_bytes()[..length_of(word) as usize]);
        }
        within(code.len() << 19, || {
            let mut function = lift(&code, address, &Isa::from_cpu(cpu).unwrap()).unwrap();
            ir::verify(&function).unwrap();
            optimize(&mut function, PassSet::ALL);
            ir::verify(&function).unwrap();
        });
    }
}
