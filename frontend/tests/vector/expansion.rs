//! Inline code against the helpers, for every row.

use crate::Random;
use crate::hart::Hart;
use rvrun_backend::mxcsr;
use rvrun_frontend::lift::Observed;
use rvrun_frontend::table::{Kind, Row, disassemble, rows};
use rvrun_frontend::{Cpu, Features};
use rvrun_ir::{Op, Trap};

const BASE: u32 = 10;
const STRIDE: u32 = 11;
const MEMORY_BYTES: usize = 5 << 12;

fn accesses_memory(row: &Row) -> bool {
    row.syntax.contains("(rs1)")
}

fn is_indexed(row: &Row) -> bool {
    accesses_memory(row) && row.syntax.contains("vs2")
}

/// Few registers, so that instructions meet and operands overlap. Indices come from `v24` on.
fn instance(random: &mut Random, row: &Row) -> u32 {
    row.operands().fold(row.bits, |bits, operand| {
        let value = match (operand.kind, operand.name) {
            (Kind::VReg, "vs2") if is_indexed(row) => 24,
            (Kind::VReg, _) => random.pick(&[0, 0, 1, 2, 4, 8, 8, 8, 9, 10, 12, 16, 16]),
            (Kind::XReg, "rs1") if accesses_memory(row) => BASE,
            (Kind::XReg, "rs2") => random.pick(&[0, STRIDE, STRIDE]),
            (Kind::XReg, _) => random.pick(&[0, 12, 13, 14]),
            _ => return bits | random.next() as u32 & random.pick(&[!0, !(3 << 18)]) & operand.mask(),
        };
        bits | operand.encode(value.into()).unwrap()
    })
}

/// With odd lengths in the profile, the code takes a `vl` below VLMAX at run time.
fn vary_lengths(hart: &mut Hart) {
    let mut other = hart.cpu.clone();
    for vl in [1, 3] {
        other.configure_vectors(hart.cpu.vtype, vl);
        hart.seen = hart.seen.and(Observed::of(&other));
    }
}

/// Runs an instance of `row` among others, both ways. Returns whether all were legal.
fn compare(random: &mut Random, row: &Row, others: &[&Row]) -> bool {
    let ones = random.pick(&["", "", ",rvv_ta_all_1s=on", ",rvv_ma_all_1s=on", ",rvv_ta_all_1s=on,rvv_ma_all_1s=on"]);
    let cpu = format!("max,vlen={}{ones}", random.pick(&[128, 128, 128, 256, 512, 1024]));
    let mut hart = Hart::new(&cpu, &[]);
    let mut memory = vec![0; MEMORY_BYTES];
    random.fill(&mut memory[0x1c00..0x2c00], 8);

    let state = &mut hart.cpu;
    let (sew, vlenb) = (random.below(4), state.vlenb() as usize);
    let vtype = random.below(4) << 6 | sew << 3 | random.pick(&[0, 0, 0, 1, 1, 2, 3, 5, 6, 7, 7]);
    let lengths = [u64::MAX, u64::MAX, 1 << random.below(5), random.below(20), random.below(200)];
    state.configure_vectors(vtype, random.pick(&lengths));
    for register in state.vector_bytes_mut().chunks_mut(vlenb) {
        let size = random.pick(&[1 << sew, 1 << sew, 2 << sew.min(2)]);
        random.fill(register, size);
    }
    if random.below(4) == 0 {
        state.vector_bytes_mut()[..vlenb].fill(random.pick(&[0, 0xff]));
    }
    if is_indexed(row) {
        let indices = state.vector_bytes_mut()[24 * vlenb..].chunks_mut(1 << (row.bits >> 12 & 3));
        indices.for_each(|index| index.copy_from_slice(&random.below(999).to_le_bytes()[..index.len()]));
    }
    state.x[12..15].copy_from_slice(&[random.element(64), random.element(8 << sew), random.below(6)]);
    state.x[BASE as usize] = memory[0x1e00..].as_mut_ptr().expose_provenance() as u64 + random.below(0x800);
    state.x[STRIDE as usize] = random.below(12).wrapping_sub(4);
    state.f.fill_with(|| random.element(8 << sew) | random.pick(&[!0, !0, !0, 0_u64]).unbounded_shl(8 << sew));
    state.set_vcsr(random.below(4) << 1);
    state.set_fcsr(random.pick(&[0, 0, 1, 2, 3, 4]) << 5);

    let mut lines = vec![disassemble(instance(random, row), 0)];
    for _ in 0..random.pick(&[0, 0, 1, 2, 4]) {
        let other = random.pick(others);
        let line = match random.below(8) {
            0 if !is_indexed(row) => {
                format!("vsetivli zero, {}, {}", random.below(17), vtype ^ random.pick(&[0, 8, 9]))
            }
            1 => format!("csrwi vxrm, {}", random.below(4)),
            3 if !is_indexed(row) => format!("vsetvli zero, zero, {}", vtype ^ random.pick(&[0, 8, 9])),
            2 => "vmslt.vv v0, v8, v16".into(),
            _ => disassemble(instance(random, other), 0),
        };
        lines.insert(random.below(lines.len() as u64 + 1) as usize, line);
    }
    let source = lines.join("\n");

    if random.below(2) == 0 {
        vary_lengths(&mut hart);
    }

    let (before, old_memory) = (hart.cpu.clone(), memory.clone());
    let mut run = |specializes| {
        (hart.cpu, hart.specializes) = (before.clone(), specializes);
        memory.copy_from_slice(&old_memory);
        // Helpers compute on the host then, and the evaluator never does.
        if !specializes {
            mxcsr::enter(&mut hart.cpu.header);
        }
        let outcome = hart.run(&source);
        if !specializes {
            mxcsr::leave(&mut hart.cpu.header);
        }
        (outcome, hart.cpu.clone(), memory.clone())
    };
    let (by_helpers, inline) = (run(false), run(true));
    let case = format!("{cpu}, vtype {vtype:#x}, vl {}:\n{source}", before.vl);
    let registers =
        |cpu: &Cpu| cpu.vector_bytes().chunks(vlenb).map(|bytes| format!("{bytes:02x?}")).collect::<Vec<_>>();
    if inline.1 != by_helpers.1 {
        for (number, (found, expected)) in registers(&inline.1).iter().zip(&registers(&by_helpers.1)).enumerate() {
            assert_eq!(found, expected, "v{number} differs with {case}");
        }
    }
    assert_eq!((inline.0, &inline.1), (by_helpers.0, &by_helpers.1), "{case}");
    assert!(inline.2 == by_helpers.2, "memory differs with {case}");
    inline.0 != Err(Trap::Illegal)
}

#[test]
fn every_row_does_what_its_helper_does() {
    let is_tested = |row: &&Row| row.features.contains(Features::V) && !row.mnemonic().starts_with("vset");
    let tested: Vec<_> = rows().filter(is_tested).collect();
    let others: Vec<_> = tested.iter().copied().filter(|row| !accesses_memory(row)).collect();
    let mut random = Random(1);
    let wanted = std::env::var("VECTOR_CASES").map_or(16, |count| count.parse().unwrap());
    for row in tested {
        let legal = (0..500 * wanted).filter(|_| compare(&mut random, row, &others)).take(wanted).count();
        assert!(legal > 0, "no instance of {} was legal", row.syntax);
    }
}

#[test]
fn a_varying_length_needs_no_helper() {
    let mut hart = Hart::new("max", &[]);
    hart.specializes = true;
    hart.cpu.configure_vectors(0b001_001, 11);
    vary_lengths(&mut hart);
    hart.result("vle16.v v8, (s0); vfmacc.vv v8, v8, v10; vmslt.vv v0, v8, v10; vse16.v v8, (s0), v0.t");
    let (function, mut pending) = (&hart.function, vec![hart.function.entry()]);
    let mut ops = Vec::new();
    while let Some(block) = pending.pop() {
        ops.extend(function[block].insts.iter().map(|&value| function[value].op));
        pending.extend(function[block].edges.iter().map(|edge| edge.target).filter(|&next| !function[next].cold));
    }
    assert!(ops.contains(&Op::MaskedLd) && !ops.contains(&Op::Call), "{function}");
}

#[test]
fn an_add_is_two_loads_and_a_store() {
    let source = format!("vsetivli zero, 4, e32, m1, ta, ma\n{}", "vadd.vv v8, v8, v9\n".repeat(4));
    let mut hart = Hart::new("max", &[]);
    hart.specializes = true;
    hart.result(&source);
    let count = |op| {
        let insts = hart.function.placed().map(|value| hart.function[value]);
        insts.filter(|inst| inst.op == op && inst.form.ty() == rvrun_ir::Type::Vec).count()
    };
    assert_eq!([Op::Ld, Op::Add, Op::St].map(count), [8, 4, 4]);
}
