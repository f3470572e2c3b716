//! The listings of a region: `IN:`, `OP:`, the optimized IR and `OUT:`.

use super::Observer;
use iced_x86::{Decoder, DecoderOptions, FastFormatter};
use rvrun_backend::{Arena, BundleId, HostCode, Tier};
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
        const OP = 1 << 1;
        const OP_OPT = 1 << 2;
        const OUT_ASM = 1 << 3;
        const EXEC = 1 << 4;
        const CPU = 1 << 5;
        const FPU = 1 << 6;
        const VPU = 1 << 7;
        const NOCHAIN = 1 << 8;
        const STRACE = 1 << 9;
        const PAGE = 1 << 10;
        const UNIMP = 1 << 11;
        const GUEST_ERRORS = 1 << 12;
        const PEEPHOLE = 1 << 13;
        const FLATTEN = 1 << 14;
        const VECTORIZE = 1 << 15;
    }
}

impl Traces {
    /// Those that list code as it is translated.
    pub const OF_CODE: Traces =
        Traces::IN_ASM.union(Traces::OP).union(Traces::OP_OPT).union(Traces::OUT_ASM).union(Traces::OF_PASSES);
    /// Those in which the pass of the same name explains itself.
    pub const OF_PASSES: Traces = Traces::PEEPHOLE.union(Traces::FLATTEN).union(Traces::VECTORIZE);
    /// Those that are written each time a block runs.
    pub const OF_RUNS: Traces = Traces::EXEC.union(Traces::CPU).union(Traces::FPU).union(Traces::VPU);

    pub fn explained_passes(self) -> PassSet {
        let names = (self & Traces::OF_PASSES).iter_names().map(|(name, _)| name.to_lowercase());
        names.fold(PassSet::NONE, |passes, name| passes.changed(&name).unwrap_or(passes))
    }
}

/// Guest memory as it is now, whether or not it may be executed.
pub struct GuestCode;

impl Code for GuestCode {
    fn parcel(&self, address: u64) -> Option<u16> {
        rvrun_frontend::memory::load(address).ok()
    }
}

/// An instruction's address, bits and assembly.
pub fn instruction_line(pc: u64, bits: u32) -> String {
    let digits = format!("{bits:0width$x}", width = 2 * length_of(bits) as usize);
    format!("{pc:#018x}:  {digits:<8}  {}\n", disassemble(bits, pc))
}

/// The addresses of the guest instructions that `function` has.
pub fn guest_addresses(function: &Function) -> BTreeSet<u64> {
    let starts = function.placed().map(|value| &function[value]).filter(|inst| inst.op == Op::InsnStart);
    starts.map(|inst| function.address(inst.imm)).collect()
}

/// The listing of `op_opt`, after `passes` have run.
pub fn optimized_listing(function: &Function, passes: PassSet) -> String {
    let marks = if passes.contains("liveness") { last_uses(function) } else { Default::default() };
    let listing = Listing { function, last_uses: &|value| marks[value].clone() };
    format!("OP after optimization and liveness analysis:\n{listing}\n")
}

impl Observer {
    /// Traces a region that has just been lifted from `code`, and returns whether it passes the filter.
    pub fn trace_lifted(&self, function: &Function, code: &dyn Code) -> bool {
        let (traces, filter) = (self.diagnostics.traces, &self.diagnostics.filter);
        if !traces.intersects(Traces::OF_CODE | Traces::OF_RUNS) {
            return false;
        }
        let addresses = guest_addresses(function);
        if !filter.is_empty() && !addresses.iter().any(|pc| filter.iter().any(|range| range.contains(pc))) {
            return false;
        }
        let mut records = self.hold();
        records.awaits_host_code = traces.contains(Traces::OUT_ASM);
        let mut text =
            if traces.intersects(Traces::OF_CODE - Traces::OF_PASSES) { "----------------\n" } else { "" }.to_owned();
        if traces.contains(Traces::IN_ASM) {
            text += format!("IN: {}", records.symbols.find(function.base).map_or("", |symbol| &symbol.name)).trim_end();
            text += "\n";
            text.extend(addresses.into_iter().filter_map(|pc| Some(instruction_line(pc, code.fetch(pc)?))));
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
            self.write(&optimized_listing(function, passes));
        }
    }

    /// Learns that the guest's code at `pc` has been placed as `size` bytes at `start`. The engine's lock must be held.
    #[inline]
    pub fn note_code(&self, pc: u64, tier: Tier, start: HostCode, size: usize) {
        if self.wants_host_code() {
            // SAFETY: the arena is readable, and is patched only under the engine's lock.
            self.record_code(pc, tier, unsafe { std::slice::from_raw_parts(start.address() as *const u8, size) });
        }
    }

    /// The same for each block of `bundle`.
    pub fn note_bundle(&self, arena: &Arena, bundle: BundleId) {
        if self.wants_host_code() {
            let (blocks, mut end) = arena.blocks_of(bundle);
            let mut blocks: Vec<_> = blocks.collect();
            blocks.sort_by_key(|block| block.code.address());
            for block in blocks.iter().rev() {
                self.note_code(block.pc, Tier::Baseline, block.code, end - block.code.address());
                end = block.code.address();
            }
        }
    }

    fn wants_host_code(&self) -> bool {
        self.diagnostics.perf_map || self.diagnostics.jit_dump || self.traces().contains(Traces::OUT_ASM)
    }

    #[cold]
    fn record_code(&self, pc: u64, tier: Tier, code: &[u8]) {
        let mut records = self.hold();
        if std::mem::take(&mut records.awaits_host_code) {
            records.write(&host_listing(code));
        }
        // A function's many blocks share its name, so that a profile sums them.
        let name = match (records.symbols.find(pc), tier) {
            (Some(symbol), Tier::Baseline) => format!("{} [baseline]", symbol.name),
            (None, Tier::Baseline) => format!("guest-{pc:#x} [baseline]"),
            (_, Tier::Optimized) => records.symbols.place(pc).unwrap_or_else(|| format!("guest-{pc:#x}")),
        };
        for file in &mut records.perf_files {
            file.add(&name, code);
            // What is hot must be named even if a signal kills the process.
            if tier == Tier::Optimized {
                file.flush();
            }
        }
    }
}

fn host_listing(code: &[u8]) -> String {
    let mut formatter = FastFormatter::new();
    formatter.options_mut().set_use_hex_prefix(true);
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_space_after_operand_separator(true);
    let mut text = format!("OUT: [size={}]\n", code.len());
    for instruction in Decoder::with_ip(64, code, code.as_ptr().addr() as u64, DecoderOptions::NONE) {
        text += &format!("{:#014x}:  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        text += "\n";
    }
    text + "\n"
}
