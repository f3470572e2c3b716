//! `go test -short` binaries of Go's standard library, on a network that has only loopback.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::Context;
use crate::job::{self, Succeed};
use crate::tally::Tally;

const PACKAGES: &[&str] =
    &["runtime", "sync", "sync/atomic", "os", "os/exec", "os/signal", "syscall", "time", "net/http"];

/// These need `ptrace`.
const LEFT_OUT: &str = "-test.skip=^(TestExecPtrace|TestUsingVDSO)$";

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let root = context.rig.tree("go", "amd64", &["golang-1.24-go"])?.join("usr/lib/go-1.24");
    // A test of os/signal starts itself through `nohup`, which must be a guest too.
    let tools = context.rig.tree("shell", "riscv64", &["coreutils", "dash"])?;
    let cache = context.rig.folder("go-cache")?;
    // Some tests build and run further programs, with the host's Go as a cross compiler.
    let surround = |command: &mut Command| {
        command.env("GOROOT", &root).env("GOCACHE", &cache);
        command.envs([("GOARCH", "riscv64"), ("CGO_ENABLED", "0"), ("GOTOOLCHAIN", "local"), ("GOPROXY", "off")]);
    };
    for package in PACKAGES {
        if !tally.wants(package) {
            continue;
        }
        let build = |folder: &Path| {
            let mut go = Command::new(root.join("bin/go"));
            surround(&mut go);
            go.args(["test", "-c", "-vet=off", "-o", "test", package]).current_dir(folder).succeed().map(drop)
        };
        let program = context.rig.cached(&format!("go-test-{}", package.replace('/', "-")), &root, build)?.join("test");
        tally.case(package, || {
            let mut command = context.rvrun();
            surround(&mut command);
            let folder = root.join("src").join(package);
            if *package == "os/signal" {
                command.arg("-L").arg(&tools);
            }
            command.arg(&program).args(["-test.short", "-test.timeout=14m", LEFT_OUT]);
            command.current_dir(&folder).env("PWD", &folder);
            job::run(job::on_loopback(&mut command), 900)?.success_with("PASS\n")
        });
    }
    Ok(())
}
