//! Says where and why the guest faulted.

use std::io::{self, IsTerminal, Write};

use rvrun_frontend::lift::Code;
use rvrun_frontend::table::decode;
use rvrun_frontend::{Cpu, Features, Isa};

use super::{names, write_line};
use crate::debug::{GuestCode, Traces, backtrace, instruction_line};
use crate::linux::process::Program;
use crate::linux::signals::Info;
use crate::linux::{host, procfs};

/// Traces a fault, whatever becomes of it.
pub fn fault(program: &Program, cpu: &Cpu, info: &Info) {
    let traces = program.engine.observer().traces();
    if traces.contains(Traces::GUEST_ERRORS) || traces.contains(Traces::UNIMP) && info.signal() == libc::SIGILL {
        write_line(program, describe(program.engine.isa(), cpu, info).trim_end());
    }
}

/// Reports a fault that ends the process. Output that a script reads stays as it is on hardware.
pub fn fatal_fault(program: &Program, cpu: &Cpu, info: &Info) {
    if !program.always_reports_faults && !io::stderr().is_terminal() {
        return;
    }
    let (mut text, maps) = (describe(program.engine.isa(), cpu, info), procfs::own_mappings(program));
    for (index, frame) in backtrace(cpu, &|address| procfs::file_at(&maps, address)).iter().enumerate() {
        text += &format!("  #{index:<2} {frame}\n");
    }
    _ = write!(io::stderr(), "rvrun: process {} dies of {text}", host::process_id());
}

fn describe(isa: &Isa, cpu: &Cpu, info: &Info) -> String {
    const SEGV_MAPERR: i32 = 1;
    let (pc, address, bits) = (cpu.header.pc, info.address(), GuestCode.fetch(cpu.header.pc));
    let cause = match (info.signal(), info.code()) {
        (_, libc::SI_KERNEL) => "a signal frame cannot be written or read".into(),
        (libc::SIGILL, _) => why_illegal(isa, cpu, bits),
        (libc::SIGTRAP, _) => "a breakpoint instruction".into(),
        (libc::SIGBUS, libc::BUS_ADRALN) => {
            format!("an atomic access to {:#x} is misaligned", cpu.header.fault_address)
        }
        (libc::SIGBUS, _) => format!("{address:#x} lies past the end of a mapped file"),
        (_, SEGV_MAPERR) => format!("nothing is mapped at {address:#x}"),
        _ => format!("the page at {address:#x} does not allow the access"),
    };
    let instruction = bits.map(|bits| format!("  {}", instruction_line(pc, bits))).unwrap_or_default();
    format!("{}: {cause}\n{instruction}", names::signal(info.signal()))
}

fn why_illegal(isa: &Isa, cpu: &Cpu, bits: Option<u32>) -> String {
    let Some(insn) = bits.and_then(decode) else { return "no extension that rvrun knows has this instruction".into() };
    let missing = insn.missing_features(isa.features);
    if !missing.is_empty() {
        let list = |before: &str, after: &str, separator| {
            missing
                .without_implied()
                .names()
                .map(|name| [before, &name, after].concat())
                .collect::<Vec<_>>()
                .join(separator)
        };
        let (names, mattr, properties) = (list("", "", " and "), list("+", "", ","), list("", "=true", ","));
        return format!(
            "the instruction needs {names}, which is off; use --mattr={mattr}, or add {properties} to -cpu"
        );
    }
    if insn.row.features.contains(Features::V) && cpu.vtype == Cpu::VILL {
        return "the vector unit is not configured, as after a system call or an unsupported vsetvli".into();
    }
    "the instruction is reserved with these operands, or in this state".into()
}
