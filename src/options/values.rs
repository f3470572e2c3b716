//! Parses the options' values.

use super::help::table;
use super::{Parsed, Run, set};
use rvrun_frontend::Isa;
use rvrun_frontend::no_such;
use rvrun_runtime::debug::{Destination, Endpoint, Traces};
use rvrun_runtime::engine::Strategy;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

const ENGINES: [(&str, Strategy); 4] = [
    ("tiered", Strategy::Tiered),
    ("interp", Strategy::Interpreter),
    ("baseline", Strategy::Baseline),
    ("jit", Strategy::Jit),
];

const TRACES: &[(&str, Traces, &str)] = &[
    ("in_asm", Traces::IN_ASM, "the guest's instructions, as they are translated"),
    ("op", Traces::OP, "their IR as lifted"),
    ("op_opt", Traces::OP_OPT, "their IR after optimization"),
    ("peephole", Traces::PEEPHOLE, "the patterns that are loaded and applied"),
    ("flatten", Traces::FLATTEN, "what the pass flatten decides for each loop, and why"),
    ("vectorize", Traces::VECTORIZE, "likewise for the pass vectorize"),
    ("out_asm", Traces::OUT_ASM, "their x86-64 code"),
    ("exec", Traces::EXEC, "a line each time a block runs"),
    ("cpu", Traces::CPU, "the integer registers each time a block runs"),
    ("fpu", Traces::FPU, "those and the floating-point registers"),
    ("vpu", Traces::VPU, "those and the vector registers"),
    ("nochain", Traces::NOCHAIN, "translate single blocks, not regions"),
    ("strace", Traces::STRACE, "system calls"),
    ("page", Traces::PAGE, "the guest's mappings, at first and after each change"),
    ("unimp", Traces::UNIMP, "system calls and instructions that rvrun lacks"),
    ("guest_errors", Traces::GUEST_ERRORS, "every fault, even one that the guest handles"),
];

fn quoted(text: impl AsRef<OsStr>) -> String {
    format!("`{}`", text.as_ref().to_string_lossy().escape_debug())
}

pub fn number(text: &OsStr) -> Parsed<u64> {
    Ok(text.to_str().and_then(decimal_or_hex).ok_or_else(|| format!("{} is not a number", quoted(text)))?)
}

fn decimal_or_hex(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

pub fn bytes(size: &OsStr) -> Parsed<u64> {
    let text = size.to_string_lossy().to_lowercase();
    let mut units = [('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)].into_iter();
    let (digits, unit) = units.find_map(|(mark, unit)| Some((text.strip_suffix(mark)?, unit))).unwrap_or((&text, 1));
    let bytes = decimal_or_hex(digits).and_then(|count| count.checked_mul(unit)).filter(|&bytes| bytes != 0);
    Ok(bytes.ok_or_else(|| format!("{} is not a size such as 65536, 512K, 64M or 1G", quoted(size)))?)
}

pub fn set_release(run: &mut Run, release: &OsStr) -> Parsed {
    if release.len() > 64 {
        return Err("a kernel release has at most 64 bytes".into());
    }
    set(&mut run.launch.release, Some(release.into()))
}

pub fn set_debugger(run: &mut Run, place: &OsStr) -> Parsed {
    let text = place.to_string_lossy();
    let endpoint = match text.parse() {
        Ok(port) => Endpoint::Port(port),
        // None of these is meant as the name of a file.
        _ if text.bytes().all(|byte| byte.is_ascii_digit()) || text.contains([':', ',']) => {
            return Err(format!("-g takes a port up to 65535 or the path of a socket, not {}", quoted(place)).into());
        }
        _ => Endpoint::Socket(place.into()),
    };
    set(&mut run.config.diagnostics.debugger, Some(endpoint))
}

pub fn set_stats(run: &mut Run, kind: &OsStr) -> Parsed {
    match kind.as_bytes() {
        b"" => set(&mut run.config.diagnostics.stats, true),
        b"counts" => set(&mut run.config.diagnostics.counts, true),
        _ => Err(format!("--stats takes `counts` or nothing, not {}", quoted(kind)).into()),
    }
}

fn name_of(variable: &[u8]) -> &[u8] {
    variable.split(|&byte| byte == b'=').next().unwrap_or(variable)
}

/// As under QEMU, commas separate variables. One that is not followed by `NAME=` stays in the value.
pub fn set_variables(run: &mut Run, list: &OsStr) -> Parsed {
    let mut variables: Vec<OsString> = Vec::new();
    for piece in list.as_bytes().split(|&byte| byte == b',') {
        match variables.last_mut() {
            _ if (1..piece.len()).contains(&name_of(piece).len()) => variables.push(OsStr::from_bytes(piece).into()),
            Some(last) => last.extend([OsStr::new(","), OsStr::from_bytes(piece)]),
            None => return Err(format!("-E needs NAME=VALUE, not {}", quoted(list)).into()),
        }
    }
    for variable in variables {
        run.launch.environment.retain(|old| name_of(old.as_bytes()) != name_of(variable.as_bytes()));
        run.launch.environment.push(variable);
    }
    Ok(())
}

pub fn unset_variables(run: &mut Run, list: &OsStr) -> Parsed {
    for name in list.as_bytes().split(|&byte| byte == b',') {
        run.launch.environment.retain(|old| name_of(old.as_bytes()) != name);
    }
    Ok(())
}

pub fn set_cpu(run: &mut Run, model: &OsStr) -> Parsed {
    match &*model.to_string_lossy() {
        "help" => set(&mut run.answer, Some(Isa::cpu_help())),
        model => set(&mut run.config.isa, Isa::from_cpu(model)?),
    }
}

pub fn set_extensions(run: &mut Run, list: &OsStr) -> Parsed {
    match &*list.to_string_lossy() {
        "help" => set(&mut run.answer, Some(Isa::mattr_help())),
        list => {
            run.extensions.push(list.into());
            Ok(Isa::default().apply_mattr(list)?)
        }
    }
}

pub fn set_engine(run: &mut Run, name: &OsStr) -> Parsed {
    let found = ENGINES.iter().find(|engine| name == engine.0);
    let unknown = || no_such("engine", &name.to_string_lossy(), ENGINES.iter().map(|engine| engine.0), "rvrun --help");
    run.has_chosen_engine = true;
    set(&mut run.config.strategy, found.ok_or_else(unknown)?.1)
}

pub fn set_passes(run: &mut Run, list: &OsStr) -> Parsed {
    let help = run.config.pipeline.switch_passes(&list.to_string_lossy())?;
    set(&mut run.answer, help)
}

pub fn load_patterns(run: &mut Run, path: &OsStr) -> Parsed {
    run.config.pipeline.patterns.load_file(path.as_ref())?;
    // The guest may change its directory before it executes another program.
    run.launch.own_options.extend(["--patterns".into(), std::path::absolute(path)?.into()]);
    Ok(())
}

pub fn set_host_features(run: &mut Run, list: &OsStr) -> Parsed {
    let help = run.config.pipeline.switch_host_features(&list.to_string_lossy())?;
    set(&mut run.answer, help)
}

pub fn set_traces(run: &mut Run, list: &OsStr) -> Parsed {
    for item in list.to_string_lossy().split(',') {
        if item == "help" {
            return set(
                &mut run.answer,
                Some(format!("Items of -d:\n{}", table(TRACES.iter().map(|row| (row.0.into(), row.2))))),
            );
        }
        let found = TRACES.iter().find(|row| row.0 == item);
        add_traces(
            run,
            found.ok_or_else(|| no_such("trace", item, TRACES.iter().map(|row| row.0), "rvrun -d help"))?.1,
        )?;
    }
    Ok(())
}

pub fn add_traces(run: &mut Run, traces: Traces) -> Parsed {
    run.config.diagnostics.traces |= traces;
    Ok(())
}

pub fn set_log(run: &mut Run, path: &OsStr) -> Parsed {
    // The guest may change its directory.
    let absolute = std::path::absolute(path).map_err(|error| format!("cannot write {}: {error}", quoted(path)))?;
    set(&mut run.config.diagnostics.destination, Destination::File(absolute))
}

pub fn set_filter(run: &mut Run, list: &OsStr) -> Parsed {
    for text in list.to_string_lossy().split(',') {
        let expected = || format!("{} is no range; -dfilter takes START..END, START+SIZE or END-SIZE", quoted(text));
        run.config.diagnostics.filter.push(range(text).filter(|range| !range.is_empty()).ok_or_else(expected)?);
    }
    Ok(())
}

fn range(text: &str) -> Option<RangeInclusive<u64>> {
    let (separator, (left, right)) =
        ["..", "+", "-"].into_iter().find_map(|mark| Some((mark, text.split_once(mark)?)))?;
    let (left, right) = (decimal_or_hex(left)?, decimal_or_hex(right)?);
    Some(match separator {
        ".." => left..=right,
        "+" => left..=left.checked_add(right.checked_sub(1)?)?,
        _ => left.checked_sub(right.checked_sub(1)?)?..=left,
    })
}
