//! Reads a file of assembly or IR as regions.

use crate::Outcome;
use crate::options::Options;
use rvrun_frontend::Cpu;
use rvrun_frontend::lift::{self, Code, Observed, Plan, Profile, Target};
use rvrun_frontend::table::{assemble, decode, length_of};
use rvrun_ir::{Function, Header, Helper, Op, text, verify};
use rvrun_runtime::debug::instruction_line;
use std::collections::BTreeSet;
use std::{fs, io};

/// Where assembly is taken to lie.
const BASE: u64 = 0x10000;
const MAX_INSTRUCTIONS: usize = 8000;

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

struct Image(Vec<u8>);

impl Code for Image {
    fn parcel(&self, address: u64) -> Option<u16> {
        self.0.get(address.checked_sub(BASE)? as usize..)?.first_chunk().copied().map(u16::from_le_bytes)
    }
}

impl Profile for Image {
    fn observed(&self, _: u64) -> Option<Observed> {
        Some(Observed::NOTHING)
    }
}

/// Each instruction that no earlier region has reached starts one.
fn lift(source: &str, options: &Options) -> Outcome<Vec<Region>> {
    let code = Image(assemble(source, BASE)?);
    let target = Target { code: &code, isa: &options.isa, mode: Cpu::new(&options.isa).mode() };
    let (mut regions, mut reached, mut pc) = (Vec::new(), BTreeSet::new(), BASE);
    while let Some(bits) = code.fetch(pc) {
        if !reached.contains(&pc) && bits != 0 && decode(bits).is_some() {
            let mut function = Function::default();
            lift::region(target, &Plan::new(target, &code, pc, MAX_INSTRUCTIONS), &mut function);
            let starts = function.placed().map(|value| &function[value]).filter(|inst| inst.op == Op::InsnStart);
            let addresses: BTreeSet<u64> = starts.map(|inst| function.address(inst.imm)).collect();
            let assembly = addresses.iter().filter_map(|&pc| Some(instruction_line(pc, code.fetch(pc)?))).collect();
            reached.extend(addresses);
            regions.push(Region { function, assembly: Some(assembly) });
        }
        pc += length_of(bits);
    }
    Ok(regions)
}
