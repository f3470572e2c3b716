//! Turns a host fault in an access to guest memory into a stop of the guest.

use super::Stop;
use rvrun_frontend::table::{Insn, decode, length_of};
use rvrun_frontend::{Cpu, memory, redo_vector_access};
use rvrun_ir::Trap;
use std::cell::Cell;
use std::ops::Range;

thread_local! {
    /// The host addresses of the translated code that this thread runs.
    static ARENA: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    /// The signal, the code and the address of this thread's last fault.
    static LAST: Cell<(i32, i32, u64)> = const { Cell::new((0, 0, 0)) };
    /// The host's registers at this thread's last fault in translated code.
    static REGISTERS: Cell<[u64; 16]> = const { Cell::new([0; 16]) };
}

/// Where a signal's context has each register, in the order of their encodings.
const REGISTER_PLACES: [libc::c_int; 16] = {
    use libc::*;
    [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ]
};

pub fn host_registers() -> [u64; 16] {
    REGISTERS.get()
}

pub fn watch(arena: Range<usize>) {
    ARENA.set((arena.start, arena.end));
}

/// Call this first in the handler of SIGSEGV and SIGBUS. It returns whether the signal was a fault
/// in an access to guest memory. If so, `context` has been mended and the handler must just return.
///
/// # Safety
/// The arguments must be the handler's own.
pub unsafe fn recover_fault(info: &libc::siginfo_t, context: &mut libc::ucontext_t) -> bool {
    // Other codes mean that a process sent the signal.
    if info.si_code <= 0 {
        return false;
    }
    let registers = &mut context.uc_mcontext.gregs;
    let (host_pc, (start, end)) = (registers[libc::REG_RIP as usize] as usize, ARENA.get());
    let resume = if (start..end).contains(&host_pc) {
        REGISTERS.set(REGISTER_PLACES.map(|place| registers[place as usize] as u64));
        registers[libc::REG_RAX as usize] = host_pc as i64;
        rvrun_backend::fault_exit()
    } else if let Some(resume) = memory::resume_after_fault(host_pc) {
        resume
    } else {
        return false;
    };
    registers[libc::REG_RIP as usize] = resume as i64;
    // SAFETY: the kernel fills in the address for both signals.
    LAST.set((info.si_signo, info.si_code, unsafe { info.si_addr() }.addr() as u64));
    true
}

/// The host gives no address for one that it calls non-canonical. In translated code, the guest's
/// registers may be stale, so `find` takes it from the host's.
pub fn find_address(find: impl FnOnce(&[u64; 16]) -> Option<u64>) {
    if let (signal, libc::SI_KERNEL, _) = LAST.get() {
        LAST.set((signal, libc::SI_KERNEL, find(&REGISTERS.get()).unwrap_or(0)));
    }
}

/// The stop for the fault that the instruction at `Header::pc` has just had.
pub fn last(cpu: &Cpu) -> Stop {
    let (signal, code, address) = LAST.get();
    // A helper or the evaluator has had the fault, and the guest's registers are exact there.
    let address =
        if (code, address) == (libc::SI_KERNEL, 0) { accessed_address(cpu).unwrap_or(address) } else { address };
    Stop::MemoryFault { signal, code, address }
}

/// Whether the last fault, in optimized code, may belong to a byte that `merge-bytes` has added to this instruction's.
pub fn may_be_of_later_byte(cpu: &Cpu) -> bool {
    let is_bytewise = |insn: Insn| matches!(insn.row.mnemonic().trim_start_matches("c."), "lb" | "lbu" | "sb");
    current_instruction(cpu).is_some_and(is_bytewise) && accessed_address(cpu) != Some(LAST.get().2)
}

/// Makes a fault in optimized code exact, if it was in a vector access. All registers must be up to date.
pub fn find_element(cpu: &mut Cpu) -> Trap {
    if current_instruction(cpu).and_then(|insn| redo_vector_access(cpu, &insn)) != Some(Ok(())) {
        return Trap::Fault;
    }
    // Another thread has mapped the page meanwhile.
    cpu.header.pc += 4;
    Trap::Yield
}

fn current_instruction(cpu: &Cpu) -> Option<Insn> {
    let low = u32::from(memory::load::<u16>(cpu.header.pc).ok()?);
    decode(if length_of(low) == 2 { low } else { memory::load(cpu.header.pc).ok()? })
}

fn accessed_address(cpu: &Cpu) -> Option<u64> {
    let insn = current_instruction(cpu)?;
    Some(cpu.x[usize::from(insn.rs1)].wrapping_add_signed(insn.imm))
}
