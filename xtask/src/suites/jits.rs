//! Guests that compile code as they run. Each must print what it prints under QEMU. The two times
//! are reported, not judged.

use std::process::Command;

use anyhow::{Result, ensure};

use super::Context;
use crate::build::repository;
use crate::job;
use crate::tally::Tally;

/// A name, its package, its program and its script in xtask/guests.
const RUNTIMES: [[&str; 4]; 2] = [
    ["node", "nodejs", "usr/bin/node", "mixed.js"],
    ["java", "openjdk-21-jdk-headless", "usr/lib/jvm/java-21-openjdk-riscv64/bin/java", "Mixed.java"],
];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    for [name, package, program, script] in RUNTIMES {
        if !tally.wants(name) {
            continue;
        }
        let (tree, qemu) = (context.rig.tree(name, "riscv64", &[package])?, context.rig.qemu()?);
        let scratch = context.rig.scratch("jits")?;
        let timed = |mut emulator: Command| {
            emulator.arg("-L").args([&tree, &tree.join(program), &repository().join("xtask/guests").join(script)]);
            let finished = job::run(emulator.current_dir(&scratch), 600)?;
            let seconds = finished.time.as_secs_f64();
            finished.success().map(|output| (output, seconds))
        };
        tally.case(name, || {
            let ((ours, our_time), (theirs, their_time)) = (timed(context.rvrun())?, timed(Command::new(&qemu))?);
            ensure!(ours == theirs, "the output differs from QEMU's\n{ours}\nQEMU:\n{theirs}");
            println!("      {name}: {our_time:.1} s under rvrun, {their_time:.1} s under QEMU");
            Ok(())
        });
    }
    Ok(())
}
