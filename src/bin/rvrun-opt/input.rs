//! Reads a file of assembly or IR as regions.

use crate::Outcome;
use crate::options::Options;
use rvrun_frontend::table::{assemble, decode, length_of};
use rvrun_ir::{Function, Header, Helper, text, verify};
use rvrun_runtime::debug::{guest_addresses, instruction_line};
use std::collections::BTreeSet;
use std::{fs, io};

/// Where assembly is taken to lie.
const BASE: u64 = 0x10000;

pub struct Region {
    pub function: Function,
    /// The disassembly, unless the region was given as IR.
    pub assembly: Option<String>,
}

pub fn read(options: &Options) -> Outcome<Vec<Region>> {
    let (path, name) = (&options.file, options.file.display());
    let content = if path == "-" { io::read_to_string(io::stdin()) } else { fs::read_to_string(path) };
    let content = content.map_err(|error| format!("cannot read {name} as text: {error}"))?;
    let content = content.trim_start_matches('\u{feff}');
    let is_ir = match path.extension().and_then(|extension| extension.to_str()) {
        Some("s" | "S") => false,
        Some("ir") => true,
        _ => content.lines().any(|line| line.starts_with("region ") || line.trim() == "b0:"),
    };
    let regions =
        if is_ir { parse(content) } else { lift(content, options) }.map_err(|error| format!("{name}: {error}"))?;
    if regions.is_empty() { Err(format!("{name} has no instructions").into()) } else { Ok(regions) }
}

/// Each `region` line starts a function, and the headings of a trace are skipped.
fn parse(content: &str) -> Outcome<Vec<Region>> {
    extern "C" fn never_called(_: *mut Header, _: u64, _: u64, _: u64, _: u64) -> u64 {
        unreachable!("no pass runs a helper")
    }
    let helper = |name: &str, variant| Some(Helper { name: name.to_owned().leak(), variant, code: never_called });
    let is_heading = |line: &str| line.starts_with("OP") || line.starts_with("-----");
    let lines: Vec<_> = content.lines().map(|line| if is_heading(line) { "" } else { line }).collect();
    let (mut regions, mut first_line) = (Vec::new(), 0);
    for part in lines.chunk_by(|_, next| !next.starts_with("region ")) {
        let function = text::parse(&part.join("\n"), &helper)
            .map_err(|error| text::ParseError { line: first_line + error.line, ..error })?;
        first_line += part.len();
        if !function.layout.is_empty() {
            verify(&function)?;
            regions.push(Region { function, assembly: None });
        }
    }
    Ok(regions)
}

/// Each instruction that no earlier region has reached starts one.
fn lift(source: &str, options: &Options) -> Outcome<Vec<Region>> {
    let code = assemble(source, BASE)?;
    let from = |pc: u64| &code[(pc - BASE) as usize..];
    let fetch = |pc: u64| {
        let bytes = from(pc).get(..length_of((*from(pc).first()?).into()) as usize)?;
        Some(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte)))
    };
    let (mut regions, mut reached, mut pc) = (Vec::new(), BTreeSet::new(), BASE);
    while let Some(bits) = fetch(pc) {
        if !reached.contains(&pc) && bits != 0 && decode(bits).is_some() {
            let function = rvrun::lift(from(pc), pc, &options.isa)?;
            let addresses = guest_addresses(&function);
            let assembly = addresses.iter().filter_map(|&pc| Some(instruction_line(pc, fetch(pc)?))).collect();
            reached.extend(addresses);
            regions.push(Region { function, assembly: Some(assembly) });
        }
        pc += length_of(bits);
    }
    Ok(regions)
}
