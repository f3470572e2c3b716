//! The command line. As with `rvrun`, every option takes one dash or two.

use crate::Outcome;
use lexopt::{Arg, Parser, ValueExt};
use rvrun_frontend::{Isa, no_such};
use rvrun_opt::{Assumptions, Faults, Memory, PassSet, Pipeline};
use std::path::PathBuf;

const USAGE: &str = "\
Shows what rvrun's optimizer does to RISC-V assembly or to IR.

Usage: rvrun-opt [OPTIONS] FILE

FILE is assembly (.s), IR (.ir), or - for standard input.

Options:
  --passes LIST      switch passes, as in none,+peephole; `help` lists them
  --patterns FILE    load peephole rules, ahead of the built-in ones
  --fp-contract      allow inexact rules, such as fused multiply-add
  --index-rows       compute evenly spaced row pointers in nested loops
  --host-mattr LIST  switch host features, as in -fma; `help` lists them
  --mattr LIST       switch extensions, as in +v,-zbb; `help` lists them
  --cpu MODEL        choose the guest's processor; `help` lists the choices
  --precise          keep registers exact at faults, as for a SIGSEGV handler
  --memory MODE      private (the default), threaded, shared or device
  -d ITEMS           print these of in_asm, op, op_opt, peephole, flatten and vectorize
  --print-after-all  print the IR after each pass
  --counts           print how many ops there are before and after
  --version          print the version
  --help             print this help

Examples:
  rvrun-opt kernel.s
  rvrun-opt --patterns mine.pattern -d peephole,op_opt kernel.s
  rvrun-opt --passes=none,+mem-copy --counts kernel.s
";

const ITEMS: [&str; 6] = ["in_asm", "op", "op_opt", "peephole", "flatten", "vectorize"];
const MEMORIES: [(&str, Memory); 4] = [
    ("private", Memory::Private),
    ("threaded", Memory::Threaded),
    ("shared", Memory::Shared),
    ("device", Memory::Device),
];

pub enum Request {
    Optimize(Box<Options>),
    Print(String),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Output {
    #[default]
    Traces,
    EachPass,
    Counts,
}

#[derive(Default)]
pub struct Options {
    pub file: PathBuf,
    pub isa: Isa,
    pub pipeline: Pipeline,
    pub assumed: Assumptions,
    pub output: Output,
    pub items: Vec<&'static str>,
    pub explained: PassSet,
    /// The values of `--mattr`, which apply after `--cpu` wherever they stand.
    extensions: Vec<String>,
}

pub fn parse(mut parser: Parser) -> Outcome<Request> {
    let (mut options, mut files) = (Box::<Options>::default(), Vec::new());
    parser.set_short_equals(false);
    while let Some(arg) = parser.next()? {
        let (name, mut attached) = match arg {
            Arg::Value(file) => {
                files.push(file);
                continue;
            }
            Arg::Long(name) => (name.to_owned(), parser.optional_value()),
            Arg::Short(letter) => {
                let word = format!("{letter}{}", parser.optional_value().unwrap_or_default().string()?);
                word.split_once('=').map_or((word.clone(), None), |(name, value)| (name.into(), Some(value.into())))
            }
        };
        let mut value = || attached.take().or_else(|| parser.value().ok()).ok_or(format!("--{name} needs a value"));
        if let Some(answer) = options.apply(&name, &mut || Ok(value()?.string()?))? {
            return Ok(Request::Print(answer));
        } else if attached.is_some() {
            return Err(format!("--{name} takes no value").into());
        }
    }
    let [file] = &files[..] else { return Err("name one file; `rvrun-opt --help` shows how".into()) };
    options.file = file.into();
    options.extensions.iter().try_for_each(|list| options.isa.apply_mattr(list))?;
    if options.items.is_empty() {
        options.items.extend(&ITEMS[..3]);
    }
    Ok(Request::Optimize(options))
}

fn unknown<'a>(kind: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    no_such(kind, word, known, "rvrun-opt --help")
}

impl Options {
    /// Returns what to print instead of optimizing, if the option asks for that.
    fn apply(&mut self, name: &str, value: &mut dyn FnMut() -> Outcome<String>) -> Outcome<Option<String>> {
        match name {
            "h" | "help" => return Ok(Some(USAGE.into())),
            "version" => return Ok(Some(format!("rvrun-opt {}\n", env!("CARGO_PKG_VERSION")))),
            "passes" => return Ok(self.pipeline.switch_passes(&value()?)?),
            "host-mattr" => return Ok(self.pipeline.switch_host_features(&value()?)?),
            "patterns" => self.pipeline.patterns.load_file(value()?.as_ref())?,
            "fp-contract" => self.pipeline.fp_contract = true,
            "index-rows" => self.pipeline.index_rows = true,
            "mattr" => match value()? {
                list if list == "help" => return Ok(Some(Isa::mattr_help())),
                list => self.extensions.push(list),
            },
            "cpu" => match &*value()? {
                "help" => return Ok(Some(Isa::cpu_help())),
                model => self.isa = Isa::from_cpu(model)?,
            },
            "precise" => self.assumed.faults = Faults::Precise,
            "memory" => {
                let mode = value()?;
                let found = MEMORIES.iter().find(|row| row.0 == mode);
                self.assumed.memory = found.ok_or_else(|| unknown("mode", &mode, MEMORIES.map(|row| row.0)))?.1;
            }
            "d" => {
                for item in value()?.split(',') {
                    self.items
                        .push(ITEMS.iter().find(|&&known| known == item).ok_or_else(|| unknown("trace", item, ITEMS))?);
                    self.explained = self.explained.changed(item).unwrap_or(self.explained);
                }
            }
            "print-after-all" => self.output = Output::EachPass,
            "counts" => self.output = Output::Counts,
            _ => {
                let known = USAGE.split_whitespace().filter(|word| word.starts_with("--"));
                return Err(unknown("option", &format!("--{name}"), known).into());
            }
        }
        Ok(None)
    }
}
