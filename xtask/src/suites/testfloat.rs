//! Berkeley TestFloat, from QEMU's source package, on the scalar floating-point instructions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Context, ENGINES};
use crate::job::{self, Succeed};
use crate::rig::{BACKPORTS, CLANG};
use crate::tally::Tally;

const SUBJECT: &str = include_str!("../../guests/testfloat_subject.c");
const PLATFORM: &str = "build/Linux-x86_64-GCC";

/// The two builds of the subject, by where its instructions take their rounding mode from.
const BUILDS: [(&str, &str); 2] = [("dynamic", "-USTATIC_MODES"), ("static", "-DSTATIC_MODES")];

/// TestFloat's names for all functions of one operand and of two, and for those of three.
const FUNCTIONS: [&str; 5] = ["-all1", "-all2", "f16_mulAdd", "f32_mulAdd", "f64_mulAdd"];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    let source = context.rig.source("qemu", Some(BACKPORTS))?.join("subprojects");
    context.rig.need_clang()?;
    let folder = context.rig.cached("testfloat", (SUBJECT, CLANG), |folder| build(&source, folder))?;
    for engine in ENGINES {
        for (build, _) in BUILDS {
            for functions in FUNCTIONS {
                tally.case(&format!("{engine} {build} {}", functions.trim_start_matches('-')), || {
                    let mut command = context.with_engine(engine);
                    command.arg(folder.join(build)).args(["-checkAll", "-tininessafter", "-errorstop", functions]);
                    let output = job::run(&mut command, 900)?.success()?;
                    ensure!(output.contains("no errors found"), "nothing was tested\n{output}");
                    Ok(())
                });
            }
        }
    }
    Ok(())
}

/// Builds with TestFloat's own makefiles, whose portable x86-64 platform suits RISC-V too.
fn build(source: &Path, folder: &Path) -> Result<()> {
    let [softfloat, testfloat] = ["berkeley-softfloat-3", "berkeley-testfloat-3"];
    Command::new("cp").arg("-r").args([softfloat, testfloat].map(|name| source.join(name))).arg(folder).succeed()?;
    let platform = |name: &str| -> PathBuf { folder.join(name).join(PLATFORM) };
    let compiler = format!("{} -march=rv64gc_zfh_zfa -w -O2", CLANG.join(" "));
    let make = |name: &str, settings: &[&str]| {
        Command::new("make").arg("-sC").arg(platform(name)).args(settings).succeed().map(drop)
    };
    let compile = format!("COMPILE_C={compiler} -c -DSOFTFLOAT_FAST_INT64 $(SOFTFLOAT_OPTS) $(C_INCLUDES) -o $@");
    make(softfloat, &["SPECIALIZE_TYPE=RISCV", &compile])?;

    // TestFloat wants a macro for each function that the subject has.
    let subject = platform(testfloat);
    fs::write(subject.join("subjfloat.c"), SUBJECT)?;
    fs::write(subject.join("bare.c"), SUBJECT.replace("#include", "//"))?;
    let expanded = Command::new(CLANG[0]).arg("-E").arg(subject.join("bare.c")).succeed()?;
    let names = expanded.split([' ', '(']).filter(|word| word.starts_with("subj_"));
    let macros: String = names.map(|name| format!("#define {}\n", name.to_uppercase())).collect();
    fs::write(subject.join("subjfloat_config.h"), macros)?;

    for (build, modes) in BUILDS {
        // QEMU's copy reads the flags of the slow reference in the program that uses the fast one.
        let mend = "-Dslowfloat_exceptionFlags=softfloat_exceptionFlags";
        let compile = format!("COMPILE_C={compiler} -c -DFLOAT16 -DFLOAT64 {mend} {modes} $(C_INCLUDES) -o $@");
        let link = format!("LINK={compiler} -static -o $@");
        let rest = ["COMPILE_SLOWFLOAT_C=$(COMPILE_C)", "SUBJ_SOURCE_DIR=.", "--what-if=subjfloat.c", "testfloat"];
        make(testfloat, &[&[&*compile, &link], &rest[..]].concat())?;
        fs::rename(subject.join("testfloat"), folder.join(build))?;
    }
    Ok(())
}
