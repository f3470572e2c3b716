//! The `IN:`, `OP:` and optimized listings of a region.

use super::Observer;
use rvrun_frontend::lift::Code;
use rvrun_frontend::table::{disassemble, length_of};
use rvrun_ir::text::Listing;
use rvrun_ir::{Function, Op};
use rvrun_opt::{PassSet, last_uses};
use std::collections::BTreeSet;

bitflags::bitflags! {
    /// The items of `-d`. A flag's name is the item's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traces: u32 {
        const IN_ASM = 1;
        const OP = 2;
        const OP_OPT = 4;
    }
}

impl Observer {
    /// Traces a region that has just been lifted from `code`, and returns whether it passes the filter.
    pub fn trace_lifted(&self, function: &Function, code: &dyn Code) -> bool {
        let (traces, filter) = (self.diagnostics.traces, &self.diagnostics.filter);
        if traces.is_empty() {
            return false;
        }
        let starts = function.placed().map(|value| &function[value]).filter(|inst| inst.op == Op::InsnStart);
        let addresses: BTreeSet<u64> = starts.map(|inst| function.address(inst.imm)).collect();
        if !filter.is_empty() && !addresses.iter().any(|pc| filter.iter().any(|range| range.contains(pc))) {
            return false;
        }
        let records = self.hold();
        let mut text = "----------------\n".to_owned();
        if traces.contains(Traces::IN_ASM) {
            text += format!("IN: {}", records.symbols.name(function.base).unwrap_or("")).trim_end();
            text += "\n";
            for (pc, bits) in addresses.into_iter().filter_map(|pc| Some((pc, code.fetch(pc)?))) {
                let digits = format!("{bits:0width$x}", width = 2 * length_of(bits) as usize);
                text += &format!("{pc:#018x}:  {digits:<8}  {}\n", disassemble(bits, pc));
            }
            text += "\n";
        }
        if traces.contains(Traces::OP) {
            text += &format!("OP:\n{function}\n");
        }
        records.write(&text);
        true
    }

    pub fn trace_optimized(&self, function: &Function, passes: PassSet) {
        if self.diagnostics.traces.contains(Traces::OP_OPT) {
            let marks = if passes.contains("liveness") { last_uses(function) } else { Default::default() };
            let listing = Listing { function, last_uses: &|value| marks[value].clone() };
            self.hold().write(&format!("OP after optimization and liveness analysis:\n{listing}\n"));
        }
    }
}
