//! Finds the address of a faulting access, where the host's signal does not give it.

use iced_x86::{Decoder, DecoderOptions, OpKind};

/// The address that the instruction at the start of `code` touches. The registers are in the order of their encodings.
pub fn accessed_address(code: &[u8], registers: &[u64; 16]) -> Option<u64> {
    let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
    let operand = (0..instruction.op_count()).find(|&operand| instruction.op_kind(operand) == OpKind::Memory)?;
    instruction.virtual_address(operand, 0, |register, _, _| {
        Some(if register.is_gpr() { registers[register.number()] } else { 0 })
    })
}
