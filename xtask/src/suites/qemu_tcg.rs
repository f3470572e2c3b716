//! The guest tests in QEMU's source: tests/tcg/multiarch and tests/tcg/riscv64.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use crate::debian::files_in;
use crate::job::{self, Succeed};
use crate::rig::BACKPORTS;
use crate::tally::Tally;

/// The first needs a plugin of QEMU's. The second wants the datum's address in a misaligned
/// access's SIGBUS, where Linux on RISC-V gives the instruction's.
const LEFT_OUT: [&str; 2] = ["test-plugin-syscall-filter", "sigbus"];

/// The processors that QEMU's makefile runs some tests on.
const PROCESSORS: &[(&str, &str)] =
    &[("test-noc", "rv64,c=false"), ("test-aes", "rv64,zk=on"), ("test-fcvtmod", "rv64,d=true,zfa=true")];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let tests = context.rig.source("qemu", Some(BACKPORTS))?.join("tests/tcg");
    let (qemu, scratch) = (context.rig.qemu()?, context.rig.scratch("qemu-tcg")?);
    let mut sources = vec![tests.join("riscv64/test-noc.S")];
    for folder in ["multiarch", "multiarch/linux", "riscv64"] {
        sources.extend(files_in(&tests.join(folder), "c")?);
    }
    for source in sources {
        let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if LEFT_OUT.contains(&name.as_str()) || !tally.wants(&name) {
            continue;
        }
        let program = compile(context, &tests, &source, scratch.join(&name))?;
        let output_under = |mut emulator: Command| {
            let processor = PROCESSORS.iter().filter(|(test, _)| *test == name).flat_map(|(_, cpu)| ["-cpu", cpu]);
            let itself = emulator.get_program().to_owned();
            emulator.args(processor).arg(&program).env("QEMU", itself).current_dir(&scratch);
            job::run(job::on_loopback(&mut emulator), 120)?.success()
        };
        tally.case(&name, || {
            let output = output_under(context.rvrun())?;
            // These only print, and QEMU keeps no expected text for riscv64.
            if name.starts_with("float_") || name == "sha1" {
                ensure!(output == output_under(Command::new(&qemu))?, "the output differs from QEMU's\n{output}");
            }
            Ok(())
        });
    }
    Ok(())
}

fn compile(context: &Context, tests: &Path, source: &Path, program: PathBuf) -> Result<PathBuf> {
    let mut gcc = context.rig.cross_gcc()?;
    gcc.args(["-O0", "-w", "-fno-strict-aliasing", "-static", "-o"]).arg(&program).arg(source);
    if source.extension().is_some_and(|extension| extension == "S") {
        gcc.arg("-nostdlib");
    } else {
        gcc.arg(tests.join("multiarch/libs/float_helpers.c")).arg("-lm");
    }
    gcc.succeed().map(|_| program)
}
