//! The static rvrun as a binfmt_misc interpreter, in a chroot of a riscv64 tree. It is registered
//! in a private namespace, which needs Linux 6.7, and never in the machine's own table.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use crate::build::{self, repository};
use crate::job::{self, Succeed};
use crate::tally::Tally;

const PACKAGES: &[&str] = &["gcc", "libc6-dev", "make", "dash", "bash", "coreutils", "diffutils"];

/// Its arguments are the tree, the folder to work in, the rule, the host's folders to show, and a
/// command for the tree's bash.
const ENTER: &str = r#"
    set -e
    mkdir -p "$1/proc" "$1/dev" "$1/work" "$2/binfmt"
    mount -t binfmt_misc none "$2/binfmt"
    printf %s "$3" > "$2/binfmt/register"
    for folder in $4; do mount --rbind "/$folder" "$1/$folder"; done
    mount --bind "$2" "$1/work"
    PATH=/usr/sbin:/usr/bin TMPDIR=/work exec chroot "$1" /usr/bin/bash -c "$5"
"#;

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let tree = context.rig.tree("chroot", "riscv64", PACKAGES)?;
    let project = context.rig.source("bzip2", None)?;
    let shipped = fs::read_to_string(repository().join("dist/binfmt.d/rvrun.conf"))?;
    let rule = shipped.lines().find(|line| line.starts_with(':')).context("rvrun.conf has no rule")?;
    let rule = rule.replace("/usr/local/bin/rvrun", &build::statically_linked()?.to_string_lossy());

    let expect = |shown: &str, script: &str, wanted: &str| {
        let scratch = context.rig.scratch("chroot")?;
        Command::new("cp").arg("-r").arg(&project).arg(scratch.join("bzip2")).succeed()?;
        let mut command = Command::new("unshare");
        command.args(["-Urm", "sh", "-c", ENTER, "sh"]).args([&tree, &scratch]).args([&rule, shown, script]);
        let output = job::run(command.env("LC_ALL", "C"), 900)?.success()?;
        ensure!(output.ends_with(wanted), "the output should end with {wanted:?}\n{output}");
        Ok(())
    };
    // Without /proc rvrun cannot find itself, so the kernel starts every program.
    let name = "exec -a chosen bash -c 'echo $0; uname -m; printenv LD_X'";
    tally.case("name without proc", || expect("dev", &format!("LD_X=kept {name}"), "chosen\nriscv64\nkept\n"));
    let dashed = "cd /work && cp /usr/bin/bash ./--help && PATH= exec -- --help -c 'echo guest'";
    tally.case("a program named like an option", || expect("dev", dashed, "guest\n"));
    let own = "readlink /proc/$$/exe; ls /proc/$$/fd; true";
    tally.case("own file and descriptors", || expect("dev proc", own, "/usr/bin/bash\n0\n1\n2\n"));
    let make = "make -j2 -C /work/bzip2 && echo built | /work/bzip2/bzip2 | /work/bzip2/bzip2 -d";
    tally.case("make -j2", || expect("dev proc", &format!("export LD_LIBRARY_PATH=/work/bzip2; {make}"), "built\n"));
    Ok(())
}
