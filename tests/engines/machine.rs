//! Runs a program on the engine alone, with no Linux around it, and records what it did.

use crate::program::{BASES, EDGE, INDICES, STRIDE};
use crate::properties::Choices;
use memmap2::{MmapMut, MmapOptions};
use rvrun_frontend::Cpu;
use rvrun_frontend::table::{assemble, length_of};
use rvrun_opt::{Faults, Memory};
use rvrun_runtime::engine::{Config, Engine, Flow, Hart, Stop, recover_fault};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::{Arc, Once};

const CODE_BYTES: usize = 1 << 16;
/// Wide enough for the longest strided access in either direction from its middle.
const DATA_BYTES: usize = 1 << 15;
const INDEX_BYTES: usize = 1024;
const GUARD_BYTES: usize = 1 << 16;

/// Code, data and an unmapped guard, at addresses that stay the same from run to run.
pub struct Machine {
    memory: MmapMut,
    /// What optimized code is told of that memory.
    pub sharing: Memory,
}

pub struct Record {
    /// Each trap and system call, and the state there if it is to be exact.
    events: Vec<(Option<Stop>, Option<Cpu>)>,
    /// A digest of the data at each trap that is to be exact.
    digests: Vec<u64>,
    data: Vec<u8>,
}

impl Machine {
    pub fn new(source: &str) -> Machine {
        catch_faults();
        let mut machine = Machine {
            memory: MmapOptions::new().len(CODE_BYTES + DATA_BYTES + GUARD_BYTES).map_anon().unwrap(),
            sharing: Memory::Private,
        };
        // SAFETY: the guard lies in the mapping, and Rust never touches it.
        let guarded = unsafe { libc::mprotect(machine.data().end as _, GUARD_BYTES, libc::PROT_NONE) };
        assert_eq!(guarded, 0);
        machine.load(source);
        machine
    }

    pub fn load(&mut self, source: &str) {
        let code = assemble(source, self.code().start).unwrap();
        self.memory[..code.len()].copy_from_slice(&code);
    }

    pub fn code(&self) -> Range<u64> {
        let start = self.memory.as_ptr().addr() as u64;
        start..start + CODE_BYTES as u64
    }

    fn data(&self) -> Range<u64> {
        self.code().end..self.code().end + DATA_BYTES as u64
    }

    fn initial_state(&mut self, config: &Config, seed: u64) -> Cpu {
        let (mut choices, mut cpu, data) = (Choices(seed), Cpu::new(&config.isa), self.data());
        let (indices, rest) = self.memory[CODE_BYTES..][..DATA_BYTES].split_at_mut(INDEX_BYTES);
        indices.chunks_mut(8).for_each(|index| index.copy_from_slice(&(choices.below(64) as u64).to_le_bytes()));
        choices.fill(rest);
        choices.fill(cpu.vector_bytes_mut());
        cpu.x[1..].iter_mut().chain(&mut cpu.f).for_each(|register| *register = choices.corner());
        let middle = data.start.midpoint(data.end);
        BASES.iter().for_each(|&base| cpu.x[base] = middle + choices.pick(&[0, 0, 8, 16, 4]));
        (cpu.x[EDGE], cpu.x[INDICES]) = (data.end - choices.pick(&[4, 8, 16, 24]), data.start);
        cpu.x[STRIDE] = choices.pick(&[1i64, 4, 8, 24, -8]) as u64;
        cpu.configure_vectors(
            choices.pick(&[0x00, 0x08, 0x10, 0x10, 0x11, 0x18]),
            choices.pick(&[3, u64::MAX, u64::MAX]),
        );
        cpu.header.pc = self.code().start;
        cpu
    }

    pub fn engine(&self, config: Config, is_mutable: bool) -> Arc<Engine> {
        let engine = Engine::new(config).unwrap();
        engine.share_memory(self.sharing);
        engine.map_code(self.code(), is_mutable);
        // The cache needs some ELF file to name its own by.
        engine.note_mapped_file(self.code(), File::open(std::env::current_exe().unwrap()).unwrap().as_fd(), 0);
        engine
    }

    /// An instruction that traps is skipped. With fatal faults, the first fault ends the run.
    pub fn run(&mut self, config: Config, faults: Faults, seed: u64) -> Record {
        let cpu = self.initial_state(&config, seed);
        let engine = self.engine(config, false);
        if faults == Faults::Precise {
            engine.require_precise_faults();
        }
        let (mut hart, mut events, mut digests) = (Hart::new(&engine, cpu).unwrap(), Vec::new(), Vec::new());
        loop {
            let stop = hart.run(&mut |cpu| {
                events.push((None, Some(cpu.clone())));
                cpu.x[10] = cpu.x[11].rotate_left(7);
                if cpu.x[30] == u64::MAX { Flow::Stop } else { Flow::Continue }
            });
            let cpu = hart.cpu();
            match stop {
                Stop::Requested => break,
                Stop::MemoryFault { .. } if faults == Faults::Fatal => {
                    events.push((None, None));
                    break;
                }
                _ => events.push((Some(stop), Some(cpu.clone()))),
            }
            digests.push(BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.memory[CODE_BYTES..][..DATA_BYTES]));
            cpu.header.pc += length_of(self.memory[(cpu.header.pc - self.code().start) as usize].into());
            cpu.vstart = 0;
        }
        drop(engine.pause());
        engine.finish();
        Record { events, digests, data: self.memory[CODE_BYTES..][..DATA_BYTES].to_vec() }
    }
}

impl Record {
    /// Describes the first thing in which this differs from `expected`.
    pub fn difference(&self, expected: &Record) -> Option<String> {
        if let Some(index) =
            (0..self.events.len().max(expected.events.len())).find(|&i| self.events.get(i) != expected.events.get(i))
        {
            let [ours, theirs] = [self, expected].map(|record| format!("{:#x?}", record.events.get(index)));
            let mut lines = ours.lines().zip(theirs.lines()).enumerate();
            let (line, (found, wanted)) = lines.clone().find(|(_, (a, b))| a != b)?;
            let (start, (field, _)) =
                lines.by_ref().take(line + 1).filter(|(_, (text, _))| text.contains(':')).last().unwrap_or_default();
            let place = format!("item {} of `{}`", (line - start).saturating_sub(1), field.trim());
            return Some(format!("at stop {index}, {place} is `{}`, not `{}`", found.trim(), wanted.trim()));
        }
        if let Some(index) = self.digests.iter().zip(&expected.digests).position(|(a, b)| a != b) {
            return Some(format!("the data differs at trap {index}"));
        }
        let offset = self.data.iter().zip(&expected.data).position(|(a, b)| a != b)?;
        Some(format!("data byte {offset:#x} is {:#x}, not {:#x}", self.data[offset], expected.data[offset]))
    }
}

fn catch_faults() {
    unsafe extern "C" fn handle(_: i32, info: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
        // SAFETY: these are the handler's own arguments.
        if !unsafe { recover_fault(&*info, &mut *context) } {
            std::process::abort();
        }
    }
    static INSTALLED: Once = Once::new();
    // SAFETY: zeros are a valid action, and the handler has the signature that `SA_SIGINFO` asks for.
    INSTALLED.call_once(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handle as *const () as usize, libc::SA_SIGINFO);
        assert_eq!(libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()), 0);
    });
}
