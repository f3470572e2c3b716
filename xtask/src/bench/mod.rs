//! Times real programs under rvrun, under QEMU and on the host, in turn, and checks their output.

mod report;
mod scaling;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use lexopt::prelude::*;

use self::report::Row;
use self::workloads::{PACKAGES, SHORT, WORKLOADS, Workload};
use crate::job::{self, Succeed};
use crate::rig::Rig;
use crate::{build, debian};

/// How many runs fill the cache before the warm ones are timed.
const WARMING_RUNS: usize = 3;
const SHORT_REPEATS: usize = 5;

struct Bench {
    rig: Rig,
    rvrun: PathBuf,
    qemu: PathBuf,
    guest_tree: PathBuf,
    host_tree: PathBuf,
    inputs: PathBuf,
}

struct Timing {
    seconds: f64,
    processor_seconds: f64,
    output: String,
}

pub fn run(mut parser: lexopt::Parser) -> Result<()> {
    let (mut with, mut only, mut rounds, mut chart) = (None, String::new(), 3, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("with") => with = Some(std::path::absolute(parser.value()?)?),
            Long("only") => only = parser.value()?.string()?,
            Long("rounds") => rounds = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
            Long("chart") => chart = Some(parser.value()?),
            other => return Err(other.unexpected().into()),
        }
    }
    let rvrun = with.map_or_else(build::release, Ok)?;
    if only == "scaling" {
        return scaling::run(&Rig::open()?, &rvrun);
    }
    let bench = Bench::prepare(rvrun)?;
    let mut rows = Vec::new();
    println!("{}", report::HEADING);
    for workload in WORKLOADS.iter().filter(|workload| workload.name.contains(&only) || workload.group == only) {
        let row = bench.measure(workload, if workload.group == SHORT { SHORT_REPEATS * rounds } else { rounds })?;
        println!("{row}");
        rows.push(row);
    }
    report::means(&rows).for_each(|mean| println!("{mean}"));
    Ok(chart.map_or(Ok(()), |path| fs::write(path, report::chart(&rows)))?)
}

fn libraries(tree: &Path, triple: &str) -> String {
    let folder = tree.join("usr/lib").join(triple);
    // Debian's scripts, which have not run, would have linked OpenBLAS into the first.
    format!("{0}:{0}/openblas-pthread", folder.display())
}

fn native(tree: &Path, program: &str) -> Command {
    let mut command = Command::new(tree.join("usr/lib64/ld-linux-x86-64.so.2"));
    command.arg("--library-path").arg(libraries(tree, "x86_64-linux-gnu")).arg(tree.join(program));
    command
}

impl Bench {
    fn prepare(rvrun: PathBuf) -> Result<Bench> {
        let rig = Rig::open()?;
        let (guest_tree, host_tree) = (rig.tree("bench", "riscv64", PACKAGES)?, rig.tree("bench", "amd64", PACKAGES)?);
        rig.cross_gcc()?;
        let inputs = rig.cached("bench-inputs", PACKAGES, |folder| {
            let mut sources = debian::files_in(&guest_tree.join("usr/lib/python3.13"), "py")?;
            sources.sort();
            let text = sources.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat();
            fs::write(folder.join("large"), text.repeat(8))?;
            fs::write(folder.join("text"), text)?;
            fs::copy("/usr/riscv64-linux-gnu/lib/libc.a", folder.join("libc.a"))?;
            let sound = "-R -n -r 44100 -c 2 -b 16 sound.wav synth 15 pinknoise sine 100-4000 gain -12";
            native(&host_tree, "usr/bin/sox").args(sound.split(' ')).current_dir(folder).succeed().map(drop)
        })?;
        Ok(Bench { qemu: rig.qemu()?, rig, rvrun, guest_tree, host_tree, inputs })
    }

    fn emulated(&self, mut emulator: Command, workload: &Workload) -> Command {
        let libraries = format!("LD_LIBRARY_PATH={}", libraries(&self.guest_tree, "riscv64-linux-gnu"));
        emulator
            .args(["-cpu", "max", "-E", &libraries, "-L"])
            .arg(&self.guest_tree)
            .arg(self.guest_tree.join(workload.command[0]));
        emulator
    }

    fn time(&self, mut command: Command, workload: &Workload) -> Result<Timing> {
        command.args(&workload.command[1..]).current_dir(&self.inputs).env_clear();
        command.envs([("LC_ALL", "C"), ("OPENBLAS_NUM_THREADS", "1"), ("PYTHONHASHSEED", "0")]);
        let finished = job::run(&mut command, 300)?;
        let (seconds, processor_seconds) = (finished.time.as_secs_f64(), finished.processor_seconds);
        Ok(Timing { seconds, processor_seconds, output: finished.success()? })
    }

    /// Each figure is the median of the rounds' ratios, so that a drift in the machine's speed cancels.
    fn measure(&self, workload: &'static Workload, rounds: usize) -> Result<Row> {
        let under_rvrun = |cache: &Path| {
            let mut rvrun = Command::new(&self.rvrun);
            rvrun.arg("--cache-dir").arg(cache);
            self.time(self.emulated(rvrun, workload), workload)
        };
        let kept = self.rig.scratch("bench-warm")?;
        (0..WARMING_RUNS).try_for_each(|_| under_rvrun(&kept).map(drop))?;
        let mut samples = Vec::new();
        for _ in 0..rounds {
            let qemu = self.time(self.emulated(Command::new(&self.qemu), workload), workload)?;
            let host = self.time(native(&self.host_tree, workload.command[0]), workload)?;
            let (cold, warm) = (under_rvrun(&self.rig.scratch("bench-cold")?)?, under_rvrun(&kept)?);
            ensure!(
                cold.output == qemu.output && warm.output == qemu.output,
                "{}: the output is not QEMU's",
                workload.name
            );
            let [host, cold_wall, warm] = [&host, &cold, &warm].map(|run| qemu.seconds / run.seconds);
            samples.push([qemu.seconds, host, cold_wall, warm, qemu.processor_seconds / cold.processor_seconds]);
        }
        let [qemu_seconds, speedups @ ..] = std::array::from_fn::<_, 5, _>(|column| {
            samples.sort_by(|a, b| a[column].total_cmp(&b[column]));
            samples[rounds / 2][column]
        });
        Ok(Row { group: workload.group, name: workload.name, qemu_seconds: Some(qemu_seconds), speedups })
    }
}
