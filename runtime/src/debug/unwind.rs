//! Walks the guest's stack, by the call frame information of its files or else by reading prologues.

use super::symbols::{Symbols, address_in_file};
use super::trace::GuestCode;
use gimli::{BaseAddresses, CfaRule, DebugFrame, EhFrame, EndianSlice, Register, RegisterRule};
use gimli::{UnwindContext, UnwindSection, UnwindTableRow};
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use rvrun_frontend::abi::{RA, SP};
use rvrun_frontend::lift::Code;
use rvrun_frontend::table::{decode, length_of};
use rvrun_frontend::{Cpu, memory};
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_FRAMES: usize = 32;

/// A part of a file in the guest's memory.
pub struct FileMapping {
    pub range: Range<u64>,
    pub offset: u64,
    pub path: Vec<u8>,
}

type Registers = [u64; 32];

struct Module {
    mapping: FileMapping,
    bytes: Mmap,
    symbols: Symbols,
}

struct Unwinder<'a> {
    file_at: &'a dyn Fn(u64) -> Option<FileMapping>,
    modules: Vec<Module>,
}

/// Describes each frame, the innermost first.
pub fn backtrace(cpu: &Cpu, file_at: &dyn Fn(u64) -> Option<FileMapping>) -> Vec<String> {
    let mut unwinder = Unwinder { file_at, modules: Vec::new() };
    let (pc, link) = (cpu.header.pc, cpu.x[RA]);
    let first = unwinder.caller(pc, &cpu.x);
    let mut callers = unwinder.walk(first);
    // Optimized code may not yet have stored the sp of its own frame, and a wild call has made no
    // frame. Either way the registers are as the caller left them.
    let mut start_of = |pc| Some(unwinder.module(pc)?.symbols.find(pc)?.start);
    if start_of(pc).is_none() || start_of(pc) != start_of(link) {
        let direct = unwinder.walk(Some(cpu.x));
        if direct.len() > callers.len() {
            callers = direct;
        }
    }
    let is_cut = callers.len() == MAX_FRAMES;
    let mut frames = vec![unwinder.describe(pc, pc)];
    frames.extend(callers.into_iter().map(|link| unwinder.describe(link, link - 1)));
    frames.extend(is_cut.then(|| "...".into()));
    frames
}

impl Unwinder<'_> {
    fn module(&mut self, pc: u64) -> Option<&Module> {
        let index = self.modules.iter().position(|module| module.mapping.range.contains(&pc)).or_else(|| {
            let mapping = (self.file_at)(pc)?;
            let file = File::open(OsStr::from_bytes(&mapping.path)).ok()?;
            let mut symbols = Symbols::default();
            symbols.add_file(mapping.range.clone(), file.as_fd(), mapping.offset);
            // SAFETY: the mapping is only read, and the guest has been running these same bytes.
            self.modules.push(Module { mapping, bytes: unsafe { Mmap::map(&file) }.ok()?, symbols });
            Some(self.modules.len() - 1)
        })?;
        Some(&self.modules[index])
    }

    /// The registers that the function at `pc` would return with.
    fn caller(&mut self, pc: u64, registers: &Registers) -> Option<Registers> {
        let module = self.module(pc)?;
        match module.frame_rules(pc) {
            Some(rules) => follow(&rules, registers),
            None => undo_prologue(module.symbols.find(pc)?.start..pc, registers),
        }
    }

    /// The return addresses from a frame outwards, as long as each follows a call.
    fn walk(&mut self, mut frame: Option<Registers>) -> Vec<u64> {
        let mut links = Vec::new();
        while let Some(registers) = frame.filter(|registers| links.len() < MAX_FRAMES && follows_call(registers[RA])) {
            links.push(registers[RA]);
            // The call may be the last instruction of its function.
            frame = self.caller(registers[RA] - 1, &registers).filter(|outer| outer[SP] > registers[SP]);
        }
        links
    }

    /// `inside` is an address in the instruction that the frame is at.
    fn describe(&mut self, pc: u64, inside: u64) -> String {
        let Some(module) = self.module(inside) else { return format!("{pc:#018x}") };
        let symbol = module.symbols.find(inside).map(|symbol| format!(" {}+{:#x}", symbol.name, pc - symbol.start));
        let file = Path::new(OsStr::from_bytes(&module.mapping.path)).file_name().unwrap_or_default();
        let linked_at = module.linked_address(inside).unwrap_or(inside) + (pc - inside);
        format!("{pc:#018x}{} ({}+{linked_at:#x})", symbol.unwrap_or_default(), file.display())
    }
}

impl Module {
    fn elf(&self) -> Option<ElfFile64<'_, LittleEndian>> {
        ElfFile64::parse(&*self.bytes).ok()
    }

    /// The address that the file itself has for `pc`, which is what `addr2line` takes.
    fn linked_address(&self, pc: u64) -> Option<u64> {
        address_in_file(&self.elf()?, pc - self.mapping.range.start + self.mapping.offset)
    }

    fn frame_rules(&self, pc: u64) -> Option<UnwindTableRow<usize>> {
        fn search<'a, S: UnwindSection<EndianSlice<'a, gimli::LittleEndian>>>(
            section: S,
            bases: &BaseAddresses,
            address: u64,
        ) -> Option<UnwindTableRow<usize>> {
            section.unwind_info_for_address(bases, &mut UnwindContext::new(), address, S::cie_from_offset).ok().cloned()
        }
        let (elf, address) = (self.elf()?, self.linked_address(pc)?);
        let for_exceptions = elf.section_by_name(".eh_frame").and_then(|section| {
            let bases = BaseAddresses::default().set_eh_frame(section.address());
            search(EhFrame::new(section.data().ok()?, gimli::LittleEndian), &bases, address)
        });
        for_exceptions.or_else(|| {
            let bytes = elf.section_by_name(".debug_frame")?.data().ok()?;
            search(DebugFrame::new(bytes, gimli::LittleEndian), &BaseAddresses::default(), address)
        })
    }
}

fn follow(rules: &UnwindTableRow<usize>, registers: &Registers) -> Option<Registers> {
    let read = |Register(number)| registers.get(usize::from(number)).copied();
    let &CfaRule::RegisterAndOffset { register, offset } = rules.cfa() else { return None };
    let mut outer = *registers;
    outer[SP] = read(register)?.wrapping_add_signed(offset);
    for (Register(number), rule) in rules.registers().filter(|rule| rule.0.0 < 32) {
        outer[usize::from(*number)] = match *rule {
            RegisterRule::SameValue => continue,
            RegisterRule::Offset(offset) => memory::load(outer[SP].wrapping_add_signed(offset)).ok()?,
            RegisterRule::Register(other) => read(other)?,
            _ => 0,
        };
    }
    Some(outer)
}

/// Finds how `code`, the start of a function, lowers sp and where it saves ra.
fn undo_prologue(code: Range<u64>, registers: &Registers) -> Option<Registers> {
    let (mut pc, mut size, mut saved_at) = (code.start, 0, None);
    while pc < code.end.min(code.start + 256) {
        let bits = GuestCode.fetch(pc)?;
        if let Some(insn) = decode(bits) {
            match (insn.row.mnemonic(), usize::from(insn.rs1), usize::from(insn.rd), usize::from(insn.rs2)) {
                ("addi" | "c.addi" | "c.addi16sp", _, SP, _) if insn.imm < 0 => size -= insn.imm,
                ("sd" | "c.sdsp", SP, _, RA) => saved_at = saved_at.or(Some(insn.imm - size)),
                _ => {}
            }
        }
        pc += length_of(bits);
    }
    let mut outer = *registers;
    outer[SP] = outer[SP].wrapping_add_signed(size);
    if let Some(offset) = saved_at {
        outer[RA] = memory::load(outer[SP].wrapping_add_signed(offset)).ok()?;
    }
    Some(outer)
}

fn follows_call(address: u64) -> bool {
    [2, 4].into_iter().any(|length| {
        let bits = GuestCode.fetch(address.wrapping_sub(length)).filter(|&bits| length_of(bits) == length);
        bits.and_then(decode).is_some_and(|insn| match insn.row.mnemonic() {
            "jal" | "jalr" => usize::from(insn.rd) == RA,
            mnemonic => mnemonic == "c.jalr",
        })
    })
}
