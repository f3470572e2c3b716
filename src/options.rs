//! The command line. As under QEMU, every option takes one dash or two, and what follows the program is the guest's.

use lexopt::{Arg, Parser};
use rvrun_frontend::{Isa, nearest};
use rvrun_opt::PASSES;
use rvrun_runtime::debug::{Destination, Traces};
use rvrun_runtime::engine::{Config, Strategy};
use rvrun_runtime::linux::{HANDOVER_OPTION, Launch};
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::ops::RangeInclusive;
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
    /// What to print instead of running anything.
    answer: Option<String>,
}

type Parsed<T = ()> = Result<T, Box<dyn Error>>;

struct Flag {
    /// With the dashes that the help shows.
    name: &'static str,
    /// The name of its value, if it takes one.
    value: &'static str,
    /// Hidden if empty.
    help: &'static str,
    /// It applies to the riscv64 programs that the guest executes, too.
    is_inherited: bool,
    apply: fn(&mut Run, &OsStr) -> Parsed,
}

const fn flag(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    apply: fn(&mut Run, &OsStr) -> Parsed,
) -> Flag {
    Flag { name, value, help, is_inherited: false, apply }
}

impl Flag {
    const fn inherited(self) -> Flag {
        Flag { is_inherited: true, ..self }
    }
}

#[rustfmt::skip]
static FLAGS: &[Flag] = &[
    flag("-L", "TREE", "look up the guest's absolute paths under TREE first", |run, tree| set(&mut run.launch.root, Some(tree.into()))),
    flag("-E", "NAME=VALUE", "set a variable in the guest's environment", set_variables),
    flag("-U", "NAME", "remove a variable from the guest's environment", unset_variables),
    flag("-0", "NAME", "give the guest NAME as its argv[0]", |run, name| set(&mut run.name, Some(name.into()))),
    flag("-cpu", "MODEL", "choose the guest's processor; `-cpu help` lists them", set_cpu).inherited(),
    flag("--mattr", "LIST", "switch extensions, as in +v,-zbb; `help` lists them", set_extensions).inherited(),
    flag("--engine", "NAME", "tiered (the default), interp, baseline or jit", set_engine).inherited(),
    flag("--passes", "LIST", "switch passes, as in -mem-copy or none,+liveness; `help` lists them", set_passes).inherited(),
    flag("-d", "ITEMS", "trace in_asm, op and op_opt; implies --engine=jit", set_traces).inherited(),
    flag("-D", "FILE", "write traces and statistics to FILE, not to standard error", set_log),
    flag("-dfilter", "RANGES", "trace only regions in START..END, START+SIZE or END-SIZE", set_filter).inherited(),
    flag("--stats", "", "print what each pass removed and where the time went", |run, _| set(&mut run.config.diagnostics.stats, true)).inherited(),
    flag("--version", "", "print the version", |run, _| set(&mut run.answer, Some(format!("rvrun {}\n", env!("CARGO_PKG_VERSION"))))),
    flag("--help", "", "print this help", |run, _| set(&mut run.answer, Some(help()))),
    flag("-h", "", "", |run, _| set(&mut run.answer, Some(help()))),
    flag(HANDOVER_OPTION, "STATE", "", |run, state| set(&mut run.launch.handover, Some(state.into()))),
];

const ENGINES: [(&str, Strategy); 4] = [
    ("tiered", Strategy::Tiered),
    ("interp", Strategy::Interpreter),
    ("baseline", Strategy::Baseline),
    ("jit", Strategy::Jit),
];

const TRACES: [(&str, Traces, &str); 3] = [
    ("in_asm", Traces::IN_ASM, "each region's guest instructions"),
    ("op", Traces::OP, "its IR as lifted"),
    ("op_opt", Traces::OP_OPT, "its IR after optimization"),
];

pub fn parse(mut parser: Parser) -> Parsed<Request> {
    let mut run = Box::<Run>::default();
    run.launch.environment = std::env::vars_os().map(|(name, value)| [name, value].join(OsStr::new("="))).collect();
    parser.set_short_equals(false);
    let program = loop {
        let (name, attached) = match parser.next()? {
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
        let flag = flag.ok_or_else(|| unknown("option", &name, FLAGS.iter().map(|flag| flag.name), "--help"))?;
        let value = match (flag.value, attached) {
            ("", None) => OsString::new(),
            ("", Some(_)) => return Err(format!("{} takes no value", flag.name).into()),
            (_, Some(value)) => value,
            (value, None) => parser.value().map_err(|_| format!("{} needs a value: {0} {value}", flag.name))?,
        };
        (flag.apply)(&mut run, &value)?;
        if let Some(answer) = run.answer {
            return Ok(Request::Print(answer));
        }
        if flag.is_inherited {
            run.launch.own_options.push(flag.name.into());
            run.launch.own_options.extend((!flag.value.is_empty()).then_some(value));
        }
    };
    if !run.config.diagnostics.traces.is_empty() {
        run.config.strategy = Strategy::Jit;
    }
    run.launch.argv =
        [run.name.take().unwrap_or_else(|| program.clone())].into_iter().chain(parser.raw_args()?).collect();
    run.launch.program = program.into();
    Ok(Request::Run(run))
}

fn unknown<'a>(kind: &str, word: &str, known: impl Iterator<Item = &'a str>, help: &str) -> String {
    let hint =
        nearest(word, known).map_or(format!("`rvrun {help}` lists them"), |near| format!("did you mean `{near}`?"));
    format!("there is no {kind} `{}`; {hint}", word.escape_debug())
}

fn table<'a>(rows: impl Iterator<Item = (String, &'a str)>) -> String {
    rows.map(|(name, help)| format!("  {name:<18} {help}\n")).collect()
}

fn help() -> String {
    let shown = FLAGS.iter().filter(|flag| !flag.help.is_empty());
    format!(
        "Runs a RISC-V Linux program on this machine.\n\n\
         Usage: rvrun [OPTIONS] PROGRAM [ARGUMENTS]\n\n\
         Options:\n{}\n\
         Examples:\n  \
         rvrun ./hello\n  \
         rvrun -L /usr/riscv64-linux-gnu ./tests --verbose\n  \
         rvrun -d in_asm,op,op_opt -dfilter 0x10000+0x100 ./kernel\n",
        table(shown.map(|flag| (format!("{} {}", flag.name, flag.value), flag.help)))
    )
}

fn set<T>(field: &mut T, value: T) -> Parsed {
    *field = value;
    Ok(())
}

fn name_of(variable: &[u8]) -> &[u8] {
    variable.split(|&byte| byte == b'=').next().unwrap_or(variable)
}

/// As under QEMU, commas separate variables. One that is not followed by `NAME=` stays in the value.
fn set_variables(run: &mut Run, list: &OsStr) -> Parsed {
    let mut variables: Vec<OsString> = Vec::new();
    for piece in list.as_bytes().split(|&byte| byte == b',') {
        match variables.last_mut() {
            _ if (1..piece.len()).contains(&name_of(piece).len()) => variables.push(OsStr::from_bytes(piece).into()),
            Some(last) => last.extend([OsStr::new(","), OsStr::from_bytes(piece)]),
            None => return Err(format!("-E needs NAME=VALUE, not `{}`", list.display()).into()),
        }
    }
    for variable in variables {
        run.launch.environment.retain(|old| name_of(old.as_bytes()) != name_of(variable.as_bytes()));
        run.launch.environment.push(variable);
    }
    Ok(())
}

fn unset_variables(run: &mut Run, list: &OsStr) -> Parsed {
    for name in list.as_bytes().split(|&byte| byte == b',') {
        run.launch.environment.retain(|old| name_of(old.as_bytes()) != name);
    }
    Ok(())
}

fn set_cpu(run: &mut Run, model: &OsStr) -> Parsed {
    match &*model.to_string_lossy() {
        "help" => set(&mut run.answer, Some(Isa::cpu_help())),
        model => set(&mut run.config.isa, Isa::from_cpu(model)?),
    }
}

fn set_extensions(run: &mut Run, list: &OsStr) -> Parsed {
    match &*list.to_string_lossy() {
        "help" => set(&mut run.answer, Some(Isa::mattr_help())),
        list => Ok(run.config.isa.apply_mattr(list)?),
    }
}

fn set_engine(run: &mut Run, name: &OsStr) -> Parsed {
    let found = ENGINES.iter().find(|engine| name == engine.0);
    let unknown = || unknown("engine", &name.to_string_lossy(), ENGINES.iter().map(|engine| engine.0), "--help");
    set(&mut run.config.strategy, found.ok_or_else(unknown)?.1)
}

fn set_passes(run: &mut Run, list: &OsStr) -> Parsed {
    if list == "help" {
        return set(
            &mut run.answer,
            Some(format!("Passes:\n{}", table(PASSES.iter().map(|pass| (pass.name.into(), pass.summary))))),
        );
    }
    let changed = run.config.passes.changed(&list.to_string_lossy());
    let passes =
        changed.map_err(|error| unknown("pass", &error.0, PASSES.iter().map(|pass| pass.name), "--passes=help"))?;
    set(&mut run.config.passes, passes)
}

fn set_traces(run: &mut Run, list: &OsStr) -> Parsed {
    for item in list.to_string_lossy().split(',') {
        if item == "help" {
            return set(
                &mut run.answer,
                Some(format!("Items of -d:\n{}", table(TRACES.iter().map(|row| (row.0.into(), row.2))))),
            );
        }
        let found = TRACES.iter().find(|row| row.0 == item);
        run.config.diagnostics.traces |=
            found.ok_or_else(|| unknown("trace", item, TRACES.iter().map(|row| row.0), "-d help"))?.1;
    }
    Ok(())
}

fn set_log(run: &mut Run, path: &OsStr) -> Parsed {
    let failed = |error| format!("cannot write the log {}: {error}", path.display());
    // The guest may change its directory, and the programs that it executes add to the same file.
    let absolute = std::path::absolute(path).map_err(failed)?;
    if run.launch.handover.is_none() {
        File::create(&absolute).map_err(failed)?;
    }
    run.launch.own_options.extend(["-D".into(), absolute.clone().into()]);
    set(&mut run.config.diagnostics.destination, Destination::File(absolute))
}

fn set_filter(run: &mut Run, list: &OsStr) -> Parsed {
    for text in list.to_string_lossy().split(',') {
        let expected = || format!("`{text}` is no range; -dfilter takes START..END, START+SIZE or END-SIZE");
        run.config.diagnostics.filter.push(range(text).filter(|range| !range.is_empty()).ok_or_else(expected)?);
    }
    Ok(())
}

fn range(text: &str) -> Option<RangeInclusive<u64>> {
    let number = |text: &str| text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16)).ok();
    let (separator, (left, right)) =
        ["..", "+", "-"].into_iter().find_map(|mark| Some((mark, text.split_once(mark)?)))?;
    let (left, right) = (number(left)?, number(right)?);
    Some(match separator {
        ".." => left..=right,
        "+" => left..=left.checked_add(right.checked_sub(1)?)?,
        _ => left.checked_sub(right.checked_sub(1)?)?..=left,
    })
}
