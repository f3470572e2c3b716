//! The guests in tests/linux. Each checks rules of Linux and exits with 0 if they hold.

use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::build::repository;
use crate::debian::files_in;
use crate::job::{self, Succeed};
use crate::tally::Tally;

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let scratch = context.rig.scratch("linux")?;
    for source in files_in(&repository().join("tests/linux"), "c")? {
        let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if !tally.wants(&name) {
            continue;
        }
        let object = scratch.join(format!("{name}.o"));
        let options = ["-c", "-O1", "-Wall", "-Werror", "-fPIE", "-fexceptions", "-fasynchronous-unwind-tables"];
        context.rig.cross_gcc()?.args(options).arg(&source).arg("-o").arg(&object).succeed()?;
        for linkage in ["static", "pie"] {
            let program = scratch.join(format!("{name}-{linkage}"));
            context
                .rig
                .cross_gcc()?
                .arg(format!("-{linkage}"))
                .arg(&object)
                .args(["-lm", "-o"])
                .arg(&program)
                .succeed()?;
            tally.case(&format!("{name} {linkage}"), || check(context, &program, &scratch));
        }
    }
    Ok(())
}

fn check(context: &Context, program: &Path, scratch: &Path) -> Result<String> {
    job::run(context.rvrun().args(["-L", "/usr/riscv64-linux-gnu"]).arg(program).current_dir(scratch), 120)?
        .success_with("all passed\n")
}
