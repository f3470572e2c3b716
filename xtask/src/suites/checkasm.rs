//! dav1d's `checkasm`, which compares its hand-written vector kernels with their C originals.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};

use super::{Context, ENGINES, VECTOR_CPUS};
use crate::job::{self, Succeed};
use crate::rig::CLANG;
use crate::tally::Tally;

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let source = context.rig.source("dav1d", None)?;
    context.rig.need_clang()?;
    context.rig.need(&[("meson", "meson"), ("ninja", "ninja-build")])?;
    let program = context.rig.cached("checkasm", CLANG, |folder| build(&source, folder))?.join("tests/checkasm");
    for engine in ENGINES {
        for cpu in VECTOR_CPUS {
            tally.case(&format!("{engine} {cpu}"), || {
                const SEED: &str = "1";
                let output = job::run(context.with_engine(engine).args(["-cpu", cpu]).arg(&program).arg(SEED), 900)?;
                let output = output.success()?;
                // With no vectors it would have nothing to check, and succeed.
                let total = output.lines().find(|line| line.ends_with("tests passed") && output.contains("RVV"));
                println!("      {}", total.with_context(|| format!("no vector kernel was checked\n{output}"))?);
                Ok(())
            });
        }
    }
    Ok(())
}

fn build(source: &Path, folder: &Path) -> Result<()> {
    let machine = folder.join("riscv64.ini");
    let host = "system = 'linux'\ncpu_family = 'riscv64'\ncpu = 'riscv64'\nendian = 'little'";
    fs::write(&machine, format!("[binaries]\nc = ['{}', '-w']\n[host_machine]\n{host}\n", CLANG.join("', '")))?;
    let options = ["-Ddefault_library=static", "-Dc_link_args=-static", "-Doptimization=1", "-Dtrim_dsp=false"];
    Command::new("meson").args(["setup", "--cross-file"]).args([&machine, folder, source]).args(options).succeed()?;
    Command::new("ninja").arg("-C").arg(folder).arg("tests/checkasm").succeed().map(drop)
}
