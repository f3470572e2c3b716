//! OpenSSL's known answers for the ciphers and digests that it has RISC-V code for, on Debian's library.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Context, ENGINES};
use crate::debian::files_in;
use crate::job::{self, Succeed};
use crate::rig::CLANG;
use crate::tally::Tally;

const ANSWERS: [&str; 7] =
    ["ciph_aes_common", "ciph_aes_ccm_cavs", "ciph_aes_ocb", "ciph_chacha", "ciph_sm4", "md_sha", "md_sm3"];

/// Processors for which OpenSSL chooses different code, each with an extension that it must report.
const CPUS: [(&str, &str); 4] =
    [("max", "ZVKNED"), ("max,vlen=512", "ZVKNED"), ("max,vlen=256,zvkg=off", "ZVBC"), ("max,v=off", "ZKNE")];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let source = context.rig.source("openssl", None)?;
    let tree = context.rig.tree("openssl", "riscv64", &["openssl", "libssl-dev"])?;
    context.rig.need_clang()?;
    let driver = context.rig.cached("evp-test", CLANG, |folder| build(&source, &tree, folder))?.join("evp_test");
    let answers = ANSWERS.map(|name| source.join(format!("test/recipes/30-test_evp_data/evp{name}.txt")));
    for engine in ENGINES {
        for (cpu, extension) in CPUS {
            tally.case(&format!("{engine} {cpu}"), || {
                let guest = |program: &Path| {
                    let mut command = context.with_engine(engine);
                    command.args(["-cpu", cpu, "-L"]).arg(&tree).arg(program).env("OPENSSL_CONF", "/dev/null");
                    command
                };
                let found = job::run(guest(&tree.join("usr/bin/openssl")).args(["info", "-cpusettings"]), 300)?;
                let found = found.success()?;
                ensure!(found.contains(extension), "OpenSSL does not see {extension}\n{found}");
                job::run(guest(&driver).args(&answers), 900)?.success()
            });
        }
    }
    Ok(())
}

/// Compiles OpenSSL's own reader of the answers, which Debian does not ship.
fn build(source: &Path, tree: &Path, folder: &Path) -> Result<()> {
    let mut compiler = Command::new(CLANG[0]);
    compiler.args(&CLANG[1..]).args(["-w", "-O1", "-Wl,--allow-shlib-undefined", "-o"]).arg(folder.join("evp_test"));
    // The headers that OpenSSL's build generates come from the package. The C library's must not.
    let generated = folder.join("openssl");
    for headers in ["usr/include/openssl", "usr/include/riscv64-linux-gnu/openssl"] {
        Command::new("cp").arg("-rT").arg(tree.join(headers)).arg(&generated).succeed()?;
    }
    for headers in [folder, &source.join("include"), &source.join("apps/include"), source] {
        compiler.arg("-I").arg(headers);
    }
    let helpers = files_in(&source.join("test/testutil"), "c")?;
    // Some helpers are defaults that the reader replaces.
    compiler.arg("-Wl,--allow-multiple-definition");
    compiler.args(["test/evp_test.c", "apps/lib/opt.c"].map(|file| source.join(file))).args(helpers);
    compiler.arg(tree.join("usr/lib/riscv64-linux-gnu/libcrypto.so.3")).succeed().map(drop)
}
