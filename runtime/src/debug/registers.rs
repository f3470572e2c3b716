//! The guest's registers as text.

use rvrun_frontend::Cpu;
use rvrun_frontend::table::{F_NAMES, X_NAMES};

/// Four to a line.
fn rows(registers: impl IntoIterator<Item = (String, u64)>) -> String {
    let cells: Vec<_> = registers.into_iter().map(|(name, value)| format!(" {name:<8} {value:016x}")).collect();
    cells.chunks(4).map(|line| line.concat() + "\n").collect()
}

fn file(letter: char, names: [&str; 32], values: [u64; 32]) -> String {
    rows((0..32).map(|index| (format!("{letter}{index}/{}", names[index]), values[index])))
}

pub fn integer(cpu: &Cpu, pc: u64) -> String {
    rows([("pc".into(), pc)]) + &file('x', X_NAMES, cpu.x)
}

pub fn float(cpu: &Cpu, flags: u64) -> String {
    rows([("fflags".into(), flags), ("frm".into(), cpu.header.float.mode.into())]) + &file('f', F_NAMES, cpu.f)
}

/// A vector register is shown as one number, so element 0 is on the right.
pub fn vector(cpu: &Cpu) -> String {
    let controls = [("vtype", cpu.vtype), ("vl", cpu.vl), ("vstart", cpu.vstart), ("vcsr", cpu.vcsr())];
    let mut text = rows(controls.map(|(name, value)| (name.into(), value)));
    for (index, bytes) in cpu.vector_bytes().chunks(cpu.vlenb() as usize).enumerate() {
        let digits: String = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
        text += &format!(" v{index:<7} {digits}\n");
    }
    text
}
