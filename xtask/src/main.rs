//! `cargo xtask`: the checks that need more than Rust and a host C compiler.

mod bench;
mod build;
mod debian;
mod dist;
mod guest;
mod job;
mod passes;
mod rig;
mod suites;
mod tally;
mod vector_bench;

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use lexopt::prelude::*;

use crate::rig::Rig;
use crate::suites::{Context, SUITES, Suite};
use crate::tally::Tally;

const USAGE: &str = "\
Usage: cargo xtask suite [OPTIONS] NAME...   run suites; `quick` and `all` name several
       cargo xtask bench [--with PATH] [--only TEXT] [--rounds N] [--chart FILE]
                                             time real programs beside QEMU and the host;
                                             --only scaling times the translation of much code
       cargo xtask vector-bench [--with PATH] [--only TEXT] [--cpu CPU] [--show N]
                                             time every vector instruction beside QEMU
       cargo xtask passes [--with PATH] [--only NAME] [--rounds N]
                                             count and time what each pass gains
       cargo xtask static                    build a statically linked rvrun
       cargo xtask dist                      build the release archive

Options:
  --with PATH     test this rvrun instead of a fresh release build
  --flag FLAG     pass a flag to rvrun, such as --flag=--engine=jit
  --only TEXT     run only the cases whose names hold TEXT
  --rounds N      run each case N times

What a suite needs comes from Debian's packages and is kept in $XTASK_CACHE, by default
~/.cache/rvrun-xtask. The output of a case that fails is kept there too.

Suites:";

fn main() -> Result<ExitCode> {
    let mut parser = lexopt::Parser::from_env();
    match parser.next()? {
        Some(Value(command)) if command == "suite" => return run_suites(parser),
        Some(Value(command)) if command == "bench" => bench::run(parser)?,
        Some(Value(command)) if command == "vector-bench" => vector_bench::run(parser)?,
        Some(Value(command)) if command == "passes" => passes::run(parser)?,
        Some(Value(command)) if command == "static" => println!("{}", build::statically_linked()?.display()),
        Some(Value(command)) if command == "dist" => println!("{}", dist::archive()?.display()),
        None | Some(Long("help") | Short('h')) => {
            println!("{USAGE}");
            for suite in SUITES {
                println!("  {:<14}  {}{}", suite.name, suite.about, if suite.quick { " (quick)" } else { "" });
            }
        }
        Some(other) => bail!("{}; see cargo xtask --help", other.unexpected()),
    }
    Ok(ExitCode::SUCCESS)
}

fn run_suites(mut parser: lexopt::Parser) -> Result<ExitCode> {
    let (mut chosen, mut with, mut flags, mut only, mut rounds) =
        (Vec::<&Suite>::new(), None, Vec::new(), Vec::new(), 1);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("with") => with = Some(std::path::absolute(parser.value()?)?),
            Long("flag") => flags.push(parser.value()?),
            Long("only") => only.push(parser.value()?.string()?),
            Long("rounds") => rounds = parser.value()?.parse::<std::num::NonZeroU32>()?.get(),
            Value(name) if name == "all" => chosen.extend(SUITES),
            Value(name) if name == "quick" => chosen.extend(SUITES.iter().filter(|suite| suite.quick)),
            Value(name) => {
                let suite = SUITES.iter().find(|suite| name == suite.name);
                chosen.push(
                    suite.with_context(|| format!("no suite is named {}; see cargo xtask --help", name.display()))?,
                );
            }
            other => return Err(other.unexpected().into()),
        }
    }
    if chosen.is_empty() {
        bail!("name a suite; see cargo xtask --help");
    }

    let context = Context { rig: Rig::open()?, rvrun: with.map_or_else(build::release, Ok)?, flags };
    let mut all_passed = true;
    for suite in chosen {
        let mut tally = Tally::new(suite.name, context.rig.folder("logs")?, only.clone(), rounds);
        (suite.run)(&context, &mut tally).with_context(|| format!("the suite {} could not run", suite.name))?;
        all_passed &= tally.finish();
    }
    Ok(if all_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
