//! Random sequences of every instruction in the table, under rvrun and under QEMU. All registers,
//! all memory and which instructions trapped must be the same. Each round has new sequences.

mod generate;
mod program;
mod qemu;
mod state;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rvrun_frontend::Isa;
use rvrun_frontend::table::{decode, disassemble, length_of};

use self::generate::{Case, Generator, tested_rows};
use self::program::Program;
use self::state::{CSR, ENTRY, Layout, traps, word};
use super::{Context, ENGINES, VECTOR_CPUS};
use crate::tally::Tally;

const CASES: usize = 3000;

/// How many of the cases that differ are narrowed down to one instruction.
const EXAMINED: usize = 300;

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let (qemu, folder) = (context.rig.qemu()?, context.rig.scratch("random")?);
    let mut unseen: BTreeSet<_> = tested_rows().map(|row| row.mnemonic()).collect();
    let mut seed = 0;
    for engine in ENGINES {
        for cpu in VECTOR_CPUS {
            let layout = Layout { vlenb: Isa::from_cpu(cpu)?.vlenb() as usize };
            let on_cpu = |(mut command, more): (Command, &str)| {
                command.args(["-cpu", &format!("{cpu}{more}")]);
                command
            };
            let emulators = || [(context.with_engine(engine), ""), (Command::new(&qemu), qemu::PROPERTIES)].map(on_cpu);
            let comparison = Comparison { folder: &folder, layout, emulators: &emulators };
            let mut round = 0;
            seed += 1 << 32;
            tally.case(&format!("{engine} {cpu}"), || {
                round += 1;
                let mut generator = Generator::new(seed + round, layout);
                comparison.check(&Vec::from_iter((0..CASES).map(|_| generator.case())), &mut unseen)
            });
        }
    }
    tally.case("every row ran without a trap", || {
        unseen.retain(|name| !name.ends_with("ebreak"));
        ensure!(unseen.is_empty(), "{} did not\n{}", unseen.len(), Vec::from_iter(unseen.iter().copied()).join("\n"));
        Ok(())
    });
    Ok(())
}

struct Comparison<'a> {
    folder: &'a Path,
    layout: Layout,
    /// rvrun and QEMU.
    emulators: &'a dyn Fn() -> [Command; 2],
}

impl Comparison<'_> {
    /// The blocks that rvrun and QEMU leave, for each case.
    fn run(&self, cases: &[Case]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let program = Program::write(self.folder, self.layout, cases)?;
        let [ours, theirs] = (self.emulators)().map(|emulator| program.run(emulator));
        Ok(ours?.into_iter().zip(theirs?).collect())
    }

    /// Takes the mnemonics that completed out of `unseen`.
    fn check(&self, cases: &[Case], unseen: &mut BTreeSet<&str>) -> Result<()> {
        let mut differing = Vec::new();
        for (case, (ours, theirs)) in cases.iter().zip(self.run(cases)?) {
            for &(place, _) in case.steps.iter().filter(|step| !has_trapped(case, step.0, &ours)) {
                unseen.remove(mnemonic(case.code[place]));
            }
            if ours != theirs {
                differing.push(case);
            }
        }
        let count = differing.len();
        ensure!(count == 0, "{count} of {} cases differ\n{}", cases.len(), self.examine(&differing)?);
        Ok(())
    }

    /// Runs every beginning of the cases, and describes the first step of each after which they differ.
    fn examine(&self, cases: &[&Case]) -> Result<String> {
        let cases = &cases[..cases.len().min(EXAMINED)];
        let cut = |case: &Case, end: usize| Case { code: case.code[..end].to_vec(), ..case.clone() };
        let beginnings = cases.iter().flat_map(|case| case.steps.iter().map(|step| cut(case, step.1)));
        let results = self.run(&beginnings.collect::<Vec<_>>())?;
        let mut reports = BTreeMap::new();
        for (case, results) in cases.iter().zip(results.chunks(cases[0].steps.len())) {
            let Some(step) = results.iter().position(|(ours, theirs)| ours != theirs) else { continue };
            let before = step.checked_sub(1).map_or(&case.block, |previous| &results[previous].0);
            let report = || self.describe(case, step, before, &results[step].0, &results[step].1);
            reports.entry(mnemonic(case.code[case.steps[step].0])).or_insert_with(report);
        }
        Ok(reports.into_values().collect())
    }

    fn describe(&self, case: &Case, step: usize, before: &[u8], ours: &[u8], theirs: &[u8]) -> String {
        let place = case.steps[step].0;
        let [vl, vtype, fcsr, vcsr] = [0, 1, 2, 3].map(|index| word(theirs, CSR + 8 * index));
        let (bits, vstart) = (case.code[place], word(before, CSR + 32));
        let mut text = format!(
            "{} ({bits:#x}) with vl {vl}, vtype {vtype:#x}, vstart {vstart}, fcsr {fcsr:#x}, vcsr {vcsr}",
            disassemble(bits, 0)
        );
        match [ours, theirs].map(|block| has_trapped(case, place, block)) {
            [true, false] => return text + ": only rvrun traps\n",
            [false, true] => return text + ": only QEMU traps\n",
            _ => text += "\n",
        }
        let hex = |bytes: &[u8]| bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>();
        let differing = (0..ours.len()).find(|&offset| ours[offset] != theirs[offset]).unwrap_or(0);
        let (name, part) = self.layout.part(differing);
        for (label, block) in [("before", before), ("rvrun", ours), ("QEMU", theirs)] {
            _ = writeln!(text, "    {name} {label:6} {}", hex(&block[part.clone()]));
        }
        let earlier = case.code[place.saturating_sub(8)..place].iter().map(|&bits| disassemble(bits, 0));
        text + "    after " + &Vec::from_iter(earlier).join("; ") + "\n"
    }
}

fn mnemonic(bits: u32) -> &'static str {
    decode(bits).map_or("", |insn| insn.row.mnemonic())
}

fn has_trapped(case: &Case, place: usize, block: &[u8]) -> bool {
    let address = word(block, ENTRY) + case.code[..place].iter().map(|&bits| length_of(bits)).sum::<u64>();
    traps(block).any(|trap| trap == address)
}
