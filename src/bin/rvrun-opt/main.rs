//! The `rvrun-opt` command: shows what the passes do to a piece of assembly or IR.

mod input;
mod options;

use input::Region;
use options::{Options, Output, Request};
use rvrun_ir::Function;
use rvrun_opt::{Counts, Report};
use rvrun_runtime::debug::optimized_listing;
use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rvrun-opt: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Outcome<()> {
    let text = match options::parse(lexopt::Parser::from_env())? {
        Request::Print(text) => text,
        Request::Optimize(options) => optimize(&options, input::read(&options)?),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn optimize(options: &Options, regions: Vec<Region>) -> String {
    let shows = |item| options.output == Output::Traces && options.items.contains(&item);
    let mut text =
        if options.explained.contains("peephole") { options.pipeline.patterns.summary() } else { String::new() };
    let (mut before, mut after, mut warnings) = (Counts::default(), Counts::default(), BTreeSet::new());
    for Region { mut function, assembly } in regions {
        if let Some(assembly) = assembly.filter(|_| shows("in_asm")) {
            text += &format!("IN:\n{assembly}\n");
        }
        if shows("op") || options.output == Output::EachPass {
            text += &format!("OP:\n{function}\n");
        }
        before += Counts::of(&function);
        let mut previous = function.to_string();
        let mut watcher = |pass: &str, function: &Function| {
            let is_same = std::mem::replace(&mut previous, function.to_string()) == previous;
            text += &if is_same {
                format!("OP after {pass}: unchanged\n\n")
            } else {
                format!("OP after {pass}:\n{previous}\n")
            };
        };
        let watcher = (options.output == Output::EachPass).then_some(&mut watcher as _);
        let mut report = Report { watcher, explained: options.explained, ..Report::default() };
        options.pipeline.run(&mut function, options.assumed, &mut report);
        warnings.extend(report.warnings);
        let notes = report.notes;
        text += &notes;
        after += Counts::of(&function);
        if shows("op_opt") {
            text += &optimized_listing(&function, options.pipeline.passes);
        }
    }
    warnings.iter().for_each(|warning| eprintln!("rvrun-opt: {warning}"));
    if options.output == Output::Counts {
        text += "            ops   loads  stores  multiplies  divisions\n";
        for (name, Counts { ops, loads, stores, multiplies, divisions }) in [("before", before), ("after", after)] {
            text += &format!("{name:<7}{ops:>8}{loads:>8}{stores:>8}{multiplies:>12}{divisions:>11}\n");
        }
    }
    text
}
