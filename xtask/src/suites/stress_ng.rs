//! stress-ng's stressors, with `--verify`, bounded in time and memory.

use anyhow::Result;

use super::Context;
use crate::job;
use crate::tally::Tally;

/// Each stressor, with the options that bound it.
const STRESSORS: &[(&str, &[&str])] = &[
    ("cpu", &[]),
    ("vm", &["--vm-bytes", "64M"]),
    ("signal", &[]),
    ("futex", &[]),
    ("fork", &[]),
    ("pthread", &["--pthread-max", "64"]),
];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let tree = context.rig.tree("stress-ng", "riscv64", &["stress-ng"])?;
    let scratch = context.rig.scratch("stress-ng")?;
    for (name, options) in STRESSORS {
        tally.case(name, || {
            let mut command = context.in_tree(&tree, "usr/bin/stress-ng");
            command.args([&format!("--{name}"), "2", "--verify", "--timeout", "5", "--metrics-brief"]).args(*options);
            job::run(command.current_dir(&scratch), 60)?.success_with(&format!("passed: 2: {name} (2)"))
        });
    }
    Ok(())
}
