//! Runs a few lines of assembly by the evaluator.

use rvrun_frontend::lift::{self, Code, Observed, Plan, Profile, Target};
use rvrun_frontend::table::assemble;
use rvrun_frontend::{Cpu, Isa, memory};
use rvrun_ir::eval::{Evaluator, Exit, Fault, Machine};
use rvrun_ir::{Function, Trap, verify};

pub use rvrun_frontend::abi::A0;

#[repr(align(64))]
pub struct Data(pub [u8; 256]);

pub struct Hart {
    pub isa: Isa,
    pub cpu: Box<Cpu>,
    /// `s0` points here.
    pub data: Box<Data>,
    /// Code is lifted as a region, for the state that it is entered in.
    pub specializes: bool,
    /// What the profile has seen besides that state.
    pub seen: Observed,
    /// What was lifted last.
    pub function: Function,
}

impl Hart {
    /// A processor as `-cpu` describes it, with `arguments` in `a0` and on, and in `fa0` and on.
    pub fn new(cpu: &str, arguments: &[u64]) -> Hart {
        let isa = Isa::from_cpu(cpu).unwrap();
        let (cpu, data) = (Box::new(Cpu::new(&isa)), Box::new(Data([0; 256])));
        let mut hart =
            Hart { isa, cpu, data, specializes: false, seen: Observed::NOTHING, function: Function::default() };
        hart.cpu.x[A0..][..arguments.len()].copy_from_slice(arguments);
        hart.cpu.f[A0..][..arguments.len()].copy_from_slice(arguments);
        hart
    }

    /// Runs `source` to its end or its first trap.
    pub fn run(&mut self, source: &str) -> Result<(), Trap> {
        let program = Program(assemble(&format!("{source}\necall"), 0).unwrap());
        self.cpu.x[8] = self.data.0.as_mut_ptr().expose_provenance() as u64;
        self.cpu.header.pc = 0;
        loop {
            let target = Target { code: &program, isa: &self.isa, mode: self.cpu.mode() };
            let pc = self.cpu.header.pc;
            let profile = Entry(pc, Observed::of(&self.cpu).and(self.seen));
            match self.specializes.then(|| Plan::new(target, &profile, pc, usize::MAX)) {
                Some(plan) => lift::region(target, &plan, &mut self.function),
                None => lift::block(target, pc, &mut self.function),
            }
            verify(&self.function).unwrap();
            match self.repeat() {
                Exit::Jump | Exit::Trap(Trap::Yield) => {}
                Exit::Syscall => return Ok(()),
                Exit::Trap(trap) => return Err(trap),
            }
        }
    }

    /// Runs what was lifted last.
    pub fn repeat(&mut self) -> Exit {
        // SAFETY: the function was lifted for this `Cpu`.
        unsafe { Evaluator::default().run(&self.function, self.cpu.as_env(), &mut HostMemory) }
    }

    /// The value of `a0` after `source`.
    pub fn result(&mut self, source: &str) -> u64 {
        assert_eq!(self.run(source), Ok(()), "{source}");
        self.cpu.x[A0]
    }
}

/// The profile of a program of which one block has run.
struct Entry(u64, Observed);

impl Profile for Entry {
    fn observed(&self, pc: u64) -> Option<Observed> {
        (pc == self.0).then_some(self.1)
    }
}

struct Program(Vec<u8>);

impl Code for Program {
    fn parcel(&self, address: u64) -> Option<u16> {
        self.0.get(address as usize..)?.first_chunk().copied().map(u16::from_le_bytes)
    }
}

/// For one thread, and addresses that are valid.
struct HostMemory;

impl Machine for HostMemory {
    fn load(&mut self, address: u64, size: u32) -> Result<u128, Fault> {
        let mut bytes = [0; 16];
        memory::read(address, &mut bytes[..size as usize]).map(|()| u128::from_le_bytes(bytes))
    }

    fn store(&mut self, address: u64, size: u32, value: u128) -> Result<(), Fault> {
        memory::write(address, &value.to_le_bytes()[..size as usize])
    }

    fn compare_exchange(&mut self, address: u64, size: u32, expected: u64, new: u64) -> Result<u64, Fault> {
        let seen = self.load(address, size)? as u64;
        if (seen ^ expected) << (64 - 8 * size) == 0 {
            self.store(address, size, new.into())?;
        }
        Ok(seen)
    }

    fn interrupted(&self) -> bool {
        false
    }
}
