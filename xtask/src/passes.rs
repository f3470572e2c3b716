//! Makes the two tables of docs/optimizer.md: what the passes leave of real programs, and what each is worth in time.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use lexopt::prelude::*;

use crate::job::{self, Succeed};
use crate::rig::{CLANG, Rig};
use crate::{build, debian};

/// Each row of the first table, and its passes. Those that only tidy up run in all but the first.
const COMBINATIONS: [(&str, &str); 5] = [
    ("No pass", "none"),
    ("`mem-copy`", "none,copy-prop,liveness,mem-copy"),
    ("The peepholes", "none,copy-prop,liveness,peephole"),
    ("Both", "none,copy-prop,liveness,mem-copy,peephole"),
    ("All passes", "all"),
];

const X264_ARGUMENTS: &[&str] = &["--quiet", "--no-progress", "--threads", "1", "-o", "-", "clip.y4m"];

struct Program {
    name: &'static str,
    path: PathBuf,
    arguments: &'static [&'static str],
}

struct Bench {
    rvrun: PathBuf,
    tree: PathBuf,
    inputs: PathBuf,
}

pub fn run(mut parser: lexopt::Parser) -> Result<()> {
    let (mut with, mut only, mut rounds) = (None, None, 3);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("with") => with = Some(std::path::absolute(parser.value()?)?),
            Long("only") => only = Some(parser.value()?.string()?),
            Long("rounds") => rounds = parser.value()?.parse::<std::num::NonZeroUsize>()?.get(),
            other => return Err(other.unexpected().into()),
        }
    }
    let rig = Rig::open()?;
    let (tree, inputs) = (rig.tree("passes", "riscv64", &["gawk", "gzip"])?, inputs(&rig)?);
    let program = |name, path, arguments| Program { name, path, arguments };
    let programs = [
        program("gzip", tree.join("usr/bin/gzip"), &["-9nc", "text", "text", "text", "text"]),
        program(
            "gawk",
            tree.join("usr/bin/gawk"),
            &["{ for (i = 1; i <= NF; i++) n[$i]++ } END { print length(n) }", "text", "text", "text", "text"],
        ),
        program("x264", x264(&rig, "rv64gc")?, X264_ARGUMENTS),
        program("x264, vectors", x264(&rig, "rv64gcv")?, X264_ARGUMENTS),
        program("rows", rows(&rig)?, &[]),
    ];
    let bench = Bench { rvrun: with.map_or_else(build::release, Ok)?, tree, inputs };
    let is_chosen = |name: &str| only.as_ref().is_none_or(|only| only == name);
    if is_chosen("counts") {
        bench.print_counts(&programs[1], &rig.scratch("passes")?.join("trace"))?;
    }
    let help = Command::new(&bench.rvrun).arg("--passes=help").succeed()?;
    let passes: Vec<_> = help.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    let programs: Vec<_> = programs.iter().filter(|program| is_chosen(program.name)).collect();
    let times: Vec<_> = programs.iter().map(|program| bench.times(program, &passes, rounds)).collect::<Result<_>>()?;
    let names: Vec<_> = programs.iter().map(|program| program.name).collect();
    println!("\n| Without | {} |\n|---|{}", names.join(" | "), "--:|".repeat(names.len()));
    let seconds: Vec<_> = times.iter().map(|times| format!("{:.2} s", times[0])).collect();
    println!("| Nothing | {} |", seconds.join(" | "));
    for (index, pass) in passes.iter().enumerate() {
        let ratios: Vec<_> = times.iter().map(|times| format!("{:.2}", times[index + 1] / times[0])).collect();
        println!("| `{pass}` | {} |", ratios.join(" | "));
    }
    Ok(())
}

impl Bench {
    fn command(&self, options: &[&str], program: &Program) -> Command {
        let mut command = Command::new(&self.rvrun);
        command.args(options).args(["--no-cache", "-cpu", "max", "-L"]).arg(&self.tree).arg(&program.path);
        command.args(program.arguments).current_dir(&self.inputs).env_clear();
        command
    }

    /// Lifts all that `program` runs once, and has `rvrun-opt` count what each combination leaves of it.
    fn print_counts(&self, program: &Program, trace: &Path) -> Result<()> {
        job::run(&mut self.command(&["-d", "op", "-D", &trace.to_string_lossy()], program), 300)?.success()?;
        println!("| Passes | Ops | Loads | Stores | Multiplies | Divisions |\n|---|--:|--:|--:|--:|--:|");
        for (name, passes) in COMBINATIONS {
            let mut rvrun_opt = Command::new(self.rvrun.with_file_name("rvrun-opt"));
            let counts = rvrun_opt.args(["--counts", "--passes", passes]).arg(trace).succeed()?;
            let after: Vec<_> = counts.lines().last().unwrap_or_default().split_whitespace().skip(1).collect();
            println!("| {name} | {} |", after.join(" | "));
        }
        Ok(())
    }

    /// The least processor time with all passes, and then the least without each.
    fn times(&self, program: &Program, passes: &[&str], rounds: usize) -> Result<Vec<f64>> {
        let lists: Vec<_> = ["all".into()].into_iter().chain(passes.iter().map(|pass| format!("-{pass}"))).collect();
        let (mut least, mut expected) = (vec![f64::MAX; lists.len()], None);
        for _ in 0..rounds {
            for (list, least) in lists.iter().zip(&mut least) {
                let finished = job::run(&mut self.command(&["--passes", list], program), 300)?;
                *least = least.min(finished.processor_seconds);
                let mut output = finished.success()?;
                // x264 ends with a line about its speed.
                output.truncate(output.rfind("encoded ").unwrap_or(output.len()));
                ensure!(
                    *expected.get_or_insert(output.clone()) == output,
                    "{}: {list} changes the output",
                    program.name
                );
            }
        }
        Ok(least)
    }
}

/// Some C source as a text, and a clip of moving ripples.
fn inputs(rig: &Rig) -> Result<PathBuf> {
    const SIZE: (usize, usize, usize) = (352, 288, 20);
    rig.cached("passes-inputs", SIZE, |folder| {
        let sources = debian::files_in(&rig.source("x264", None)?.join("encoder"), "c")?;
        fs::write(
            folder.join("text"),
            sources.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat().repeat(3),
        )?;
        let (width, height, frames) = SIZE;
        let mut clip = format!("YUV4MPEG2 W{width} H{height} F25:1 C420\n").into_bytes();
        for frame in 0..frames {
            clip.extend(b"FRAME\n");
            let ripple = |x: usize, y: usize| (((x + 3 * frame).pow(2) + (y + frame).pow(2)) / 97 + x * y % 7) as u8;
            clip.extend((0..width * height * 3 / 2).map(|index| ripple(index % width, index / width)));
        }
        Ok(fs::write(folder.join("clip.y4m"), clip)?)
    })
}

/// x264's C code, which the compiler vectorizes if `architecture` lets it.
fn x264(rig: &Rig, architecture: &str) -> Result<PathBuf> {
    const OPTIONS: &str = "--host=riscv64-linux-gnu --bit-depth=8 --chroma-format=420 --disable-asm --disable-opencl \
        --disable-thread --disable-avs --disable-lavf --disable-swscale --disable-ffms --disable-gpac --disable-lsmash \
        --disable-bashcompletion --extra-ldflags=-static";
    let folder = rig.cached(&format!("x264-{architecture}"), OPTIONS, |folder| {
        rig.need_clang()?;
        let compiler = format!("{} -march={architecture} -Qunused-arguments", CLANG.join(" "));
        let configure = rig.source("x264", None)?.join("configure");
        Command::new(configure).args(OPTIONS.split(' ')).env("CC", compiler).current_dir(folder).succeed()?;
        let settings = folder.join("config.mak");
        fs::write(&settings, fs::read_to_string(&settings)?.replace("-fno-tree-vectorize", ""))?;
        Command::new("make").args(["-j2", "x264"]).current_dir(folder).succeed().map(drop)
    })?;
    Ok(folder.join("x264"))
}

fn rows(rig: &Rig) -> Result<PathBuf> {
    let (source, program) = (build::repository().join("xtask/guests/rows.c"), rig.folder("rows")?.join("rows"));
    rig.cross_gcc()?.args(["-O2", "-fno-strict-aliasing", "-static", "-o"]).arg(&program).arg(source).succeed()?;
    Ok(program)
}
