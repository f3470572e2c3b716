//! The signal frame of Linux on riscv64, and the code that a handler returns to.

use std::mem::offset_of;

use object::pod::Pod;
use rvrun_frontend::{Cpu, Features, Isa};
use syscalls::Errno;

use super::alternate_stack::AlternateStack;
use super::{Info, Set};
use crate::engine::Engine;
use crate::linux::{Result, guest, host};

const VECTOR_MAGIC: u32 = 0x5346_5457;

/// `struct rt_sigframe`: a `siginfo_t` and a `ucontext_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Frame {
    info: Info,
    flags: u64,
    link: u64,
    pub stack: AlternateStack,
    pub mask: Set,
    room_for_larger_masks: [u64; 16],
    /// The pc stands in for x0.
    x: [u64; 32],
    f: [u64; 32],
    fcsr: u32,
    room_for_quad_floats: [u32; 64],
    reserved: u32,
    /// The magic number and size of the first record of further state. Zeros end the list.
    record: [u32; 2],
}

/// The vector record after its header. The registers follow.
#[derive(Clone, Copy)]
#[repr(C)]
struct VectorState {
    vstart: u64,
    vl: u64,
    vtype: u64,
    vcsr: u64,
    vlenb: u64,
    registers: u64,
}

// SAFETY: the fields are integers, with no gap between them.
unsafe impl Pod for Frame {}
// SAFETY: as above.
unsafe impl Pod for VectorState {}

const FIXED_SIZE: u64 = size_of::<Frame>() as u64;
const HEADER_SIZE: u64 = 8;
const _: () = assert!(FIXED_SIZE == 1088 && offset_of!(Frame, x) == 128 + 176);

fn vector_record_size(isa: &Isa) -> u64 {
    HEADER_SIZE + size_of::<VectorState>() as u64 + 32 * u64::from(isa.vlenb())
}

/// AT_MINSIGSTKSZ.
pub fn largest_frame(isa: &Isa) -> u64 {
    Frame::size(isa, isa.features.contains(Features::V))
}

/// Whether the vector state differs from a new thread's.
pub fn has_vector_state(cpu: &Cpu) -> bool {
    cpu.vtype & !Cpu::VILL != 0
        || cpu.vl | cpu.vstart | cpu.vcsr() != 0
        || cpu.vector_bytes().iter().any(|&byte| byte != 0)
}

impl Frame {
    /// The offset of the `ucontext_t`.
    pub const CONTEXT: u64 = offset_of!(Self, flags) as u64;

    pub fn size(isa: &Isa, with_vectors: bool) -> u64 {
        (FIXED_SIZE + if with_vectors { vector_record_size(isa) } else { 0 }).next_multiple_of(16)
    }

    pub fn new(info: Info, stack: AlternateStack, mask: Set, cpu: &Cpu) -> Self {
        let mut x = cpu.x;
        x[0] = cpu.header.pc;
        Self {
            info,
            flags: 0,
            link: 0,
            stack,
            mask,
            room_for_larger_masks: [0; 16],
            x,
            f: cpu.f,
            fcsr: cpu.fcsr(),
            room_for_quad_floats: [0; 64],
            reserved: 0,
            record: [0; 2],
        }
    }

    pub fn write(mut self, address: u64, cpu: &Cpu, isa: &Isa, with_vectors: bool) -> Result<()> {
        if with_vectors {
            self.record = [VECTOR_MAGIC, vector_record_size(isa) as u32];
        }
        guest::put(address, &self)?;
        if with_vectors {
            let registers = address + FIXED_SIZE + size_of::<VectorState>() as u64;
            let (vstart, vl, vtype, vcsr) = (cpu.vstart, cpu.vl, cpu.vtype, cpu.vcsr());
            guest::put(address + FIXED_SIZE, &VectorState { vstart, vl, vtype, vcsr, vlenb: cpu.vlenb(), registers })?;
            guest::write(registers, cpu.vector_bytes())?;
            guest::put(registers + cpu.vector_bytes().len() as u64, &[0u32; 2])?;
        }
        Ok(())
    }

    /// Loads the registers from this frame, which was read from `address`.
    pub fn restore(&self, address: u64, cpu: &mut Cpu, isa: &Isa) -> Result<()> {
        (cpu.header.pc, cpu.x, cpu.f) = (self.x[0] & !1, self.x, self.f);
        cpu.x[0] = 0;
        cpu.set_fcsr(self.fcsr);
        let (mut header, mut body) = (self.record, address + FIXED_SIZE);
        while header != [0, 0] {
            if header != [VECTOR_MAGIC, vector_record_size(isa) as u32] || !isa.features.contains(Features::V) {
                return Err(Errno::EINVAL);
            }
            restore_vectors(&guest::get(body)?, cpu)?;
            body += vector_record_size(isa);
            header = guest::get(body - HEADER_SIZE)?;
        }
        if self.reserved == 0 { Ok(()) } else { Err(Errno::EINVAL) }
    }
}

/// Linux restores `vl` and `vtype` with `vsetvl`, so an edited frame cannot make them disagree.
fn restore_vectors(state: &VectorState, cpu: &mut Cpu) -> Result<()> {
    guest::read(state.registers, cpu.vector_bytes_mut())?;
    let vlen = cpu.vlenb() * 8;
    cpu.configure_vectors(state.vtype, state.vl);
    cpu.vstart = state.vstart & (vlen - 1);
    cpu.set_vcsr(state.vcsr);
    Ok(())
}

/// A page of guest code that calls `rt_sigreturn`. Unwinders know a signal frame by exactly these
/// two instructions, and look a little before them.
#[repr(align(4096))]
struct ReturnPage([u32; 6]);

static RETURN_PAGE: ReturnPage = {
    const NOP: u32 = 0x0000_0013;
    const LI_A7_RT_SIGRETURN: u32 = 0x08b0_0893;
    const ECALL: u32 = 0x0000_0073;
    ReturnPage([NOP, NOP, NOP, NOP, LI_A7_RT_SIGRETURN, ECALL])
};

/// The address that a handler returns to.
pub fn return_address() -> u64 {
    host::input(&RETURN_PAGE.0[4])
}

/// Makes `return_address` executable.
pub fn map_return_code(engine: &Engine) {
    let start = host::input(&RETURN_PAGE);
    engine.map_code(start..start + size_of::<ReturnPage>() as u64, false);
}
