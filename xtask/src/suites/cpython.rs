//! CPython's own tests of the system's interfaces. A test may fail only if the amd64 build of the
//! same Python fails it on this machine too.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use crate::job;
use crate::tally::Tally;

const MODULES: &[&str] = &[
    "os",
    "posix",
    "signal",
    "subprocess",
    "threading",
    "mmap",
    "ctypes",
    "select",
    "fcntl",
    "resource",
    "faulthandler",
];

const PACKAGES: &[&str] = &["python3.13", "libpython3.13-testsuite"];

/// The tests run Python through a shell and load what a compiler makes, so these must be guests too.
const TOOLS: &[&str] = &["dash", "coreutils", "gcc", "libc6-dev"];

const PYTHON: &str = "usr/bin/python3.13";

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let guest = context.rig.tree("cpython", "riscv64", &[PACKAGES, TOOLS].concat())?;
    let scratch = context.rig.scratch("cpython")?;
    let test = |command: &mut Command, module: &str| {
        command
            .args(["-m", "test", "--verbose", &format!("test_{module}")])
            .current_dir(&scratch)
            .env("PATH", "/usr/bin:/bin");
        job::run(job::on_loopback(command), 900)
    };
    for module in MODULES {
        tally.case(module, || {
            let Err(error) = test(&mut context.in_tree(&guest, PYTHON), module)?.success_with("Result: SUCCESS") else {
                return Ok(());
            };
            let report = format!("{error:#}");
            let host = context.rig.tree("cpython", "amd64", PACKAGES)?;
            let on_host = test(&mut context.rig.native(&host, PYTHON)?, module)?.output;
            let (failed, excused) = (failures(&report), failures(&on_host));
            ensure!(report.contains("\nTotal tests: ") && !failed.is_empty(), "{report}");
            let ours: Vec<_> = failed.difference(&excused).copied().collect();
            ensure!(ours.is_empty(), "only under rvrun: {}\n{report}", ours.join(" "));
            println!("      the amd64 build fails these too: {}", Vec::from_iter(failed).join(" "));
            Ok(())
        });
    }
    Ok(())
}

/// The full names of the tests that a report lists as failed.
fn failures(report: &str) -> BTreeSet<&str> {
    let headings = report.lines().filter(|line| line.starts_with("FAIL: ") || line.starts_with("ERROR: "));
    headings.filter_map(|line| line.split(['(', ')']).nth(1)).collect()
}
