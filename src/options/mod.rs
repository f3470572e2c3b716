//! The command line. As under QEMU, every option takes one dash or two, and what follows the program is the guest's.
//!
//! `flags` is the table of options, `values` parses what they take, and `help` describes them.

mod cache;
mod flags;
mod help;
mod values;

use flags::{FLAGS, Flag};
use lexopt::{Arg, Parser};
use rvrun_frontend::no_such;
use rvrun_runtime::debug::{Destination, Traces};
use rvrun_runtime::engine::{Config, Strategy};
use rvrun_runtime::linux::{Launch, invocation};
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

pub enum Request {
    Run(Box<Run>),
    Print(String),
}

#[derive(Default)]
pub struct Run {
    pub launch: Launch,
    pub config: Config,
    /// The guest's `argv[0]`, if it is not the program's path.
    name: Option<OsString>,
    /// The values of `--mattr`, which apply after `-cpu` wherever they stand.
    extensions: Vec<String>,
    /// `--engine` was given, and wins over what a trace implies.
    has_chosen_engine: bool,
    cache: cache::CacheOptions,
    /// What to print instead of running anything.
    answer: Option<String>,
}

type Parsed<T = ()> = Result<T, Box<dyn Error>>;

pub fn parse(mut parser: Parser) -> Parsed<Request> {
    let mut run = Box::<Run>::default();
    run.read_environment()?;
    parser.set_short_equals(false);
    let program = loop {
        if let Some(answer) = run.answer {
            return Ok(Request::Print(answer));
        }
        if invocation::is_interpreter() {
            break parser.value()?;
        }
        let (name, attached) = match parser.next()? {
            None | Some(Arg::Value(_)) if let Some(answer) = run.cache.perform_command()? => {
                return Ok(Request::Print(answer));
            }
            None => return Err("no program to run; `rvrun --help` shows how to name one".into()),
            Some(Arg::Value(program)) => break program,
            Some(Arg::Long(name)) => (format!("--{name}"), parser.optional_value()),
            // There are no clusters of letters: the rest of the word is more of the name.
            Some(Arg::Short(letter)) => {
                let rest = parser.optional_value().unwrap_or_default();
                let mut parts = rest.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
                (format!("-{letter}{}", parts.next().unwrap_or_default().display()), parts.next().map(OsString::from))
            }
        };
        let flag = FLAGS.iter().find(|flag| flag.name.trim_start_matches('-') == name.trim_start_matches('-'));
        let flag = flag.ok_or_else(|| no_such("option", &name, FLAGS.iter().map(|flag| flag.name), "rvrun --help"))?;
        let value = match attached {
            Some(_) if flag.value.is_empty() => return Err(format!("{} takes no value", flag.name).into()),
            Some(value) => value,
            None if flag.is_switch() => OsString::new(),
            None => parser.value().map_err(|_| format!("{} needs a value: {0} {}", flag.name, flag.value))?,
        };
        run.apply(flag, &value)?;
    };
    run.launch.argv =
        [run.name.take().unwrap_or_else(|| program.clone())].into_iter().chain(parser.raw_args()?).collect();
    run.launch.program = program.into();
    run.settle()?;
    Ok(Request::Run(run))
}

impl Run {
    /// Copies the environment for the guest, and applies the variables that stand for options.
    fn read_environment(&mut self) -> Parsed {
        self.launch.environment = invocation::environment();
        let is_setting = |entry: &&[u8]| invocation::SETTING_PREFIXES.iter().any(|prefix| entry.starts_with(prefix));
        let entries = self.launch.environment.iter().map(|entry| entry.as_bytes());
        let settings: Vec<_> = entries.filter(is_setting).map(<[u8]>::to_vec).collect();
        for flag in FLAGS.iter().take_while(|_| !settings.is_empty()) {
            let Some(variable) = flag.variable() else { continue };
            let value = settings.iter().find_map(|entry| entry.strip_prefix(variable.as_bytes())?.strip_prefix(b"="));
            let Some(value) = value.map(OsStr::from_bytes) else { continue };
            let value = match value.as_bytes() {
                // QEMU's switches are on whenever their variables exist.
                _ if flag.is_switch() && variable.starts_with("QEMU_") => OsStr::new(""),
                b"" => continue,
                b"0" if flag.is_switch() => continue,
                b"1" if flag.is_switch() => OsStr::new(""),
                _ if flag.value.is_empty() => return Err(format!("{variable} can only be 1 or 0").into()),
                _ => value,
            };
            self.apply(flag, value).map_err(|error| format!("{variable}: {error}"))?;
        }
        Ok(())
    }

    fn apply(&mut self, flag: &Flag, value: &OsStr) -> Parsed {
        (flag.apply)(self, value)?;
        if flag.is_inherited {
            let words = [OsStr::new(flag.name), value];
            let count = if flag.is_switch() && value.is_empty() { 1 } else { 2 };
            self.launch.own_options.push(words[..count].join(OsStr::new("=")));
        }
        Ok(())
    }

    /// Works out what depends on several options.
    fn settle(&mut self) -> Parsed {
        // Code with a debugger's breakpoints in it is of no use to a later run.
        let is_wanted = !self.cache.is_off && self.config.diagnostics.debugger.is_none();
        self.config.cache = self.cache.folder().filter(|_| is_wanted);
        self.launch.own_options.push(cache::repeat(self.config.cache.as_ref()));
        let Config { isa, strategy, diagnostics, .. } = &mut self.config;
        self.extensions.iter().try_for_each(|list| isa.apply_mattr(list))?;
        if diagnostics.needs_blocks() {
            *strategy = if *strategy == Strategy::Interpreter { *strategy } else { Strategy::Baseline };
        } else if diagnostics.traces.intersects(Traces::OF_CODE) && !self.has_chosen_engine {
            *strategy = Strategy::Jit;
        }
        if let Destination::File(path) = &diagnostics.destination {
            // The programs that the guest executes add to the same file.
            if self.launch.handover.is_none() {
                let path = Destination::own_file(path);
                File::create(&path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            }
            self.launch.own_options.extend(["-D".into(), path.into()]);
        }
        Ok(())
    }
}

fn set<T>(field: &mut T, value: T) -> Parsed {
    *field = value;
    Ok(())
}
