//! Makes 256-bit instructions of those that stand for [wide ops](crate::cranelift::wide).
//!
//! Cranelift takes a wide value for a vector like any other. So in a function that has one, every move
//! between vector registers becomes wide, and every slot on the stack twice as large.

use super::{Call, End, Item, Listing};
use crate::stubs::Stub;
use iced_x86::{Code as Opcode, Decoder, DecoderOptions, EncodingKind, Instruction, Mnemonic, OpKind, Register};

const CHUNK: usize = 16;

/// The wide form of an instruction of `code`, if it works on vectors. A constant that it loads is added
/// to `constants` twice, which are to follow `code`.
pub fn widened(instruction: Instruction, code: &[u8], constants: &mut Vec<u8>) -> Instruction {
    let has_vector = [instruction.op0_register(), instruction.op1_register()].iter().any(|register| register.is_xmm());
    let mut bytes = code[instruction.ip() as usize..][..instruction.len()].to_vec();
    match (instruction.encoding(), bytes[0]) {
        _ if !has_vector || matches!(instruction.mnemonic(), Mnemonic::Vmovd | Mnemonic::Vmovq) => return instruction,
        (EncodingKind::VEX, 0xc5) => bytes[1] |= 4,
        (EncodingKind::VEX, _) => bytes[2] |= 4,
        (EncodingKind::EVEX, _) => bytes[3] |= 0x20,
        _ => return instruction,
    }
    // These two are how Cranelift copies a 64-bit lane.
    if instruction.mnemonic() == Mnemonic::Vmovddup
        || instruction.mnemonic() == Mnemonic::Vpshufd && instruction.immediate8() == 0x44
    {
        let mut copies = instruction;
        copies.set_code(Opcode::VEX_Vpbroadcastq_ymm_xmmm64);
        copies.set_op0_register(whole(instruction.op0_register()));
        copies.set_op2_kind(OpKind::Register);
        copies.set_len(instruction.len() + 1);
        return copies;
    }
    let mut wide = Decoder::with_ip(64, &bytes, instruction.ip(), DecoderOptions::NONE).decode();
    assert!(!wide.is_invalid(), "{:?} has a wide form", instruction.code());
    if instruction.is_ip_rel_memory_operand() {
        let constant = code[instruction.ip_rel_memory_address() as usize..][..instruction.memory_size().size()]
            .repeat(CHUNK / instruction.memory_size().size());
        let doubled = constant.repeat(2);
        let place = constants.chunks(2 * CHUNK).position(|old| old == doubled).unwrap_or_else(|| {
            constants.extend(&doubled);
            constants.len() / (2 * CHUNK) - 1
        });
        wide.set_memory_displacement64((code.len() + 2 * CHUNK * place) as u64);
    } else if instruction.encoding() == EncodingKind::EVEX && wide.memory_displ_size() == 1 {
        // A short displacement counts operands.
        set_displacement(&mut wide, instruction.memory_displacement64());
    }
    wide
}

pub fn whole(vector: Register) -> Register {
    Register::YMM0 + vector.number() as u32
}

fn set_displacement(instruction: &mut Instruction, displacement: u64) {
    instruction.set_memory_displacement64(displacement);
    instruction.set_memory_displ_size(1);
    instruction.set_len((instruction.len() + 4).min(15));
}

/// For a function with wide values: has Cranelift's own moves and spills keep them, and its calls too. Other
/// code gets the registers with their high halves clear, or SSE instructions would be slow there.
pub fn keep_high_halves(listing: &mut Listing) {
    let mut clear = Instruction::with(Opcode::VEX_Vzeroupper);
    clear.set_len(3);
    (listing.frame, listing.is_aligned) = (2 * listing.frame, listing.frame != 0);
    for block in &mut listing.blocks {
        for item in std::mem::take(&mut block.items) {
            match item {
                Item::Plain(instruction) => block.items.push(Item::Plain(with_whole_registers(instruction))),
                Item::Call(Call::Stub(_) | Call::Evaluator(..)) => {
                    let [save, restore] =
                        [Stub::SaveHighHalves, Stub::RestoreHighHalves].map(|stub| Item::Call(Call::Stub(stub)));
                    block.items.extend([save, item, restore]);
                }
                Item::Call(_) => block.items.extend([Item::Plain(clear), item]),
                _ => block.items.push(item),
            }
        }
        block.items.extend(matches!(block.end, End::Exit(_)).then_some(Item::Plain(clear)));
    }
}

fn with_whole_registers(mut instruction: Instruction) -> Instruction {
    use Mnemonic::*;
    let is_spill = instruction.memory_base() == Register::RSP;
    if is_spill {
        let doubled = 2 * instruction.memory_displacement64();
        set_displacement(&mut instruction, doubled);
    }
    let is_copy = instruction.op0_kind() == OpKind::Register && instruction.op1_kind() == OpKind::Register;
    let is_move = matches!(instruction.mnemonic(), Movdqa | Movdqu | Movaps | Movups | Movapd | Movupd);
    let has_vector = instruction.op0_register().is_xmm() || instruction.op1_register().is_xmm();
    assert!(is_move || !(is_spill && has_vector), "a vector is spilled as expected");
    if is_move && (is_spill || is_copy) {
        let is_store = instruction.op0_kind() == OpKind::Memory;
        instruction.set_code(if is_store { Opcode::VEX_Vmovdqu_ymmm256_ymm } else { Opcode::VEX_Vmovdqu_ymm_ymmm256 });
        for operand in 0..2 {
            if instruction.op_kind(operand) == OpKind::Register {
                instruction.set_op_register(operand, whole(instruction.op_register(operand)));
            }
        }
        instruction.set_len((instruction.len() + 2).min(15));
    }
    instruction
}
