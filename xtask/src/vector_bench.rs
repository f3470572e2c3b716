//! Times every vector instruction in the table, at each SEW and LMUL 1 and 8, masked and not, and
//! the scalar ones that compute or access memory, floating point also on NaNs and in a static mode.
//!
//! One guest holds a loop for each case, with the instruction as its body, and reports the clock.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use lexopt::prelude::*;
use rvrun_frontend::lift::{self, Code, Target};
use rvrun_frontend::table::{Kind, Row, assemble, disassemble, rows};
use rvrun_frontend::{Features, Isa, Mode};
use rvrun_ir::{Function, Op};

use crate::build;
use crate::guest::{Random, write_executable};
use crate::rig::Rig;

const CODE: u64 = 0x10000;
const DATA: u64 = 0x1000_0000;
/// The data is tables of this size: numbers, masks, indices of each width, and room for accesses.
const TABLE: u64 = 4096;
const TABLES: u64 = 24;

const TRIPS: u32 = 2000;
/// The best round counts. The first includes the time to translate.
const ROUNDS: usize = 3;
/// The emulators run in turn this often, and again the best counts, since a busy host slows many cases in a row.
const RUNS: usize = 3;

/// The helpers, and the optimized code.
const ENGINES: [&str; 2] = ["baseline", "jit"];

/// These would take an instruction out of its loop, since its operands stay the same and its result is unused.
const PASSES: &str = "--passes=-hoist,-sink,-last-trip";

struct Case {
    name: String,
    row: &'static Row,
    instruction: String,
    /// Also the size of the scalar numbers.
    sew: u64,
    lmul: u8,
    has_nans: bool,
}

/// Values of `vm` and of `rm`.
const UNMASKED: i64 = 1;
const DYNAMIC: i64 = 7;
const TOWARD_ZERO: i64 = 1;

pub fn run(mut parser: lexopt::Parser) -> Result<()> {
    let (mut with, mut only, mut cpu, mut shown) = (None, String::new(), "max".to_owned(), 30);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("with") => with = Some(std::path::absolute(parser.value()?)?),
            Long("only") => only = parser.value()?.string()?,
            Long("cpu") => cpu = parser.value()?.string()?,
            Long("show") => shown = parser.value()?.parse()?,
            other => return Err(other.unexpected().into()),
        }
    }
    let (rig, isa, rvrun) = (Rig::open()?, Isa::from_cpu(&cpu)?, with.map_or_else(build::release, Ok)?);
    let cases: Vec<_> =
        vector_cases().chain(scalar_cases()).filter(|case| case.name.contains(&only) && case.is_legal(&isa)).collect();
    ensure!(!cases.is_empty(), "no case has {only:?} in its name");
    let guest = rig.scratch("vector-bench")?.join("guest");
    write_guest(&guest, &cases)?;

    let time = |emulator: &mut Command| nanoseconds(emulator.args(["-cpu", &cpu]).arg(&guest), cases.len());
    let mut best = [(); 3].map(|()| vec![f64::INFINITY; cases.len()]);
    for _ in 0..RUNS {
        let mut commands = [Command::new(rig.qemu()?), Command::new(&rvrun), Command::new(&rvrun)];
        commands[1..]
            .iter_mut()
            .zip(ENGINES)
            .for_each(|(ours, engine)| _ = ours.args([&format!("--engine={engine}"), PASSES]));
        for (times, command) in best.iter_mut().zip(&mut commands) {
            times.iter_mut().zip(time(command)?).for_each(|(least, time)| *least = least.min(time));
        }
    }
    let [qemu, ours @ ..] = best;

    let speedup = |engine: usize, case: usize| qemu[case] / ours[engine][case];
    let mut order = Vec::from_iter(0..cases.len());
    order.sort_by(|&a, &b| speedup(1, a).total_cmp(&speedup(1, b)));
    println!("{:48}{:>9}{:>9}{:>9}{:>9}", "ns a trip, worst first", "QEMU", ENGINES[0], ENGINES[1], "speedup");
    for &case in order.iter().take(shown) {
        let (name, times) = (&cases[case].name, [qemu[case], ours[0][case], ours[1][case], speedup(1, case)]);
        println!("{name:48}{}", times.map(|figure| format!("{figure:9.1}")).concat());
    }
    for (engine, name) in ENGINES.iter().enumerate() {
        let mean = (order.iter().map(|&case| speedup(engine, case).ln()).sum::<f64>() / order.len() as f64).exp();
        let slower = order.iter().filter(|&&case| speedup(engine, case) < 1.0).count();
        println!(
            "{name}: {mean:.1} times QEMU's speed by the geometric mean, and slower in {slower} of {} cases",
            order.len()
        );
    }
    Ok(())
}

fn has(row: &Row, kind: Kind) -> bool {
    row.operands().any(|operand| operand.kind == kind)
}

fn vector_cases() -> impl Iterator<Item = Case> {
    let is_timed = |row: &&Row| row.features.contains(Features::V) && !row.mnemonic().starts_with("vset");
    rows().filter(is_timed).flat_map(|row| {
        let masks = &[(UNMASKED, ""), (0, " masked")][..1 + usize::from(has(row, Kind::Mask))];
        let configurations = [1, 2, 4, 8].into_iter().flat_map(|sew| [(sew, 1), (sew, 8)]);
        configurations.flat_map(move |(sew, lmul)| {
            masks.iter().map(move |&(vm, mask)| {
                let name = format!("{} e{} m{lmul}{mask}", row.mnemonic(), 8 * sew);
                Case { name, row, instruction: instance(row, vm), sew, lmul, has_nans: false }
            })
        })
    })
}

fn scalar_cases() -> impl Iterator<Item = Case> {
    let is_timed = |row: &&Row| {
        let has_registers = has(row, Kind::XReg) || has(row, Kind::FReg);
        let is_special = has(row, Kind::Target) || has(row, Kind::Csr) || row.mnemonic() == "jalr";
        // QEMU lets no user program manage the cache.
        let is_elsewhere = row.features.contains(Features::V) || row.features.contains(Features::ZICBOM);
        has_registers && !is_special && row.bits & 3 == 3 && !is_elsewhere
    };
    rows().filter(is_timed).flat_map(|row| {
        let sew = match row.mnemonic().rsplit('.').next() {
            Some("h" | "bf16") => 2,
            Some("s") => 4,
            _ => 8,
        };
        let case = |variant: &str, instruction, has_nans| Case {
            name: format!("{} scalar{variant}", row.mnemonic()),
            row,
            instruction,
            sew,
            lmul: 1,
            has_nans,
        };
        let (usual, rounds) = (instance(row, DYNAMIC), row.operands().any(|operand| operand.name == "rm"));
        let cases = [
            row.syntax.contains("fs1").then(|| case(" NaN", usual.clone(), true)),
            rounds.then(|| case(" rtz", instance(row, TOWARD_ZERO), false)),
            // A register is saved whole, whatever it holds.
            row.syntax.contains(" fd").then(|| case(" then fsd", format!("{usual}; fsd fa4, 0(a1)"), false)),
            Some(case("", usual, false)),
        ];
        cases.into_iter().flatten()
    })
}

fn instance(row: &Row, mode: i64) -> String {
    let encoded = row.operands().map(|operand| {
        operand.encode(match operand.name {
            "vd" | "vs3" | "imm" | "store_imm" => 8,
            "vs2" => 16,
            "vs1" => 24,
            "vm" | "rm" => mode,
            "rs1" if row.syntax.contains("(rs1)") => 11,
            "rs1" | "fs1" | "fs3" | "rs2_pair" => 12,
            "rs2" | "fs2" => 13,
            "rd" | "fd" | "rd_pair" => 14,
            _ => 3,
        })
    });
    disassemble(encoded.flatten().fold(row.bits, |bits, operand| bits | operand), 0)
}

struct Bytes(Vec<u8>);

impl Code for Bytes {
    fn parcel(&self, address: u64) -> Option<u16> {
        self.0.get(address as usize..)?.first_chunk().copied().map(u16::from_le_bytes)
    }
}

impl Case {
    fn configuration(&self) -> String {
        format!("vsetvli t0, zero, e{}, m{}, ta, ma", 8 * self.sew, self.lmul)
    }

    fn is_legal(&self, isa: &Isa) -> bool {
        let code = assemble(&format!("{}; {}; ecall", self.configuration(), self.instruction), 0);
        let (code, mut function) = (Bytes(code.expect("the disassembler's text assembles")), Function::default());
        lift::block(Target { code: &code, isa, mode: Mode::default() }, 0, &mut function);
        function.placed().any(|value| function[value].op == Op::Syscall)
    }

    fn source(&self) -> String {
        let indices = |size: u64| 2 + u64::from(size.ilog2());
        let is_indexed = self.row.syntax.contains("(rs1), vs2");
        let vs2 = if is_indexed { indices(1 << (self.row.bits >> 12 & 3)) } else { 0 };
        let vs1 = match self.row.mnemonic() {
            "vrgather.vv" => indices(self.sew),
            "vrgatherei16.vv" => indices(2),
            _ => 0,
        };
        let load = |(group, table): (u64, u64)| {
            format!("li t0, {}; vl8re8.v v{group}, (t0)\n", DATA + TABLE * table + 8 * group)
        };
        let loads = [(0, 1), (8, 0), (16, vs2), (24, vs1)].map(load).concat();
        let ones = if self.has_nans { u64::MAX } else { u64::MAX.unbounded_shl(8 * self.sew as u32) };
        let [number, other] = [0x3b5d_3b17_3bc3_3b71 | ones, 0x3b29_3be5_3b4b_3b9d | ones];
        let clock = "li a7, 113; li a0, 1; mv a1, s0; ecall; addi s0, s0, 16";
        format!(
            "li t0, {number:#x}; fmv.d.x fa2, t0; li t0, {other:#x}; fmv.d.x fa3, t0
             li a2, 3; li a3, 72; li s1, {ROUNDS}
             round: {loads} {clock}
             li a1, {}; li t1, {TRIPS}; {}
             trip: {}; addi t1, t1, -1; bnez t1, trip
             {clock}; addi s1, s1, -1; bnez s1, round",
            DATA + 6 * TABLE,
            self.configuration(),
            self.instruction,
        )
    }
}

fn write_guest(path: &Path, cases: &[Case]) -> Result<()> {
    let (clocks, clock_bytes) = (DATA + TABLES * TABLE + 0x10000, 32 * ROUNDS * cases.len());
    let mut code = assemble(&format!("li s0, {clocks}"), CODE)?;
    for case in cases {
        code.extend(assemble(&case.source(), CODE)?);
    }
    code.extend(assemble(&format!("li a7, 64; li a0, 1; li a1, {clocks}; li a2, {clock_bytes}; ecall"), CODE)?);
    code.extend(assemble("li a7, 93; li a0, 0; ecall", CODE)?);

    let mut random = Random(1);
    // With this high byte in each pair, the bits are a moderate number in every format.
    let mut data: Vec<u8> = (0..TABLE / 2).flat_map(|_| [random.bits() as u8, 0x3b]).collect();
    data.extend((0..TABLE).map(|_| random.bits() as u8));
    for size in [1, 2, 4, 8] {
        data.extend((0..TABLE as usize / size).flat_map(|_| random.below(16).to_le_bytes().into_iter().take(size)));
    }
    data.resize((clocks - DATA) as usize + clock_bytes, 0);
    write_executable(path, (CODE, &code), (DATA, &data))
}

/// The time of one trip of each case.
fn nanoseconds(emulator: &mut Command, cases: usize) -> Result<Vec<f64>> {
    let output = emulator.output()?;
    let is_whole = output.status.success() && output.stdout.len() == 32 * ROUNDS * cases;
    ensure!(is_whole, "{emulator:?} ended with {}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    let words: Vec<_> = output.stdout.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word)).collect();
    let length = |round: &[i64]| (round[2] - round[0]) * 1_000_000_000 + round[3] - round[1];
    let best = |rounds: &[i64]| rounds.chunks(4).map(length).min().unwrap_or(0) as f64 / f64::from(TRIPS);
    Ok(words.chunks(4 * ROUNDS).map(best).collect())
}
