//! Accesses under a mask, which Cranelift cannot emit.
//!
//! It emits a store of the mask to `at::MASK`, and then a plain access, which is replaced. With AVX-512
//! the store becomes the setting of a mask register. With AVX it stays, for the access to load from.

use super::Item;
use super::read::place;
use crate::thread::at;
use iced_x86::{Code, Instruction, MemoryOperand, OpKind, Register};
use rvrun_host::{HostFeatures, has};

const MAX_LENGTH: usize = 11;

/// With AVX-512, for each size of lane: the setting of the mask, the load and the store.
#[rustfmt::skip]
const CODES: [[Code; 3]; 4] = [
    [Code::EVEX_Vpmovb2m_kr_xmm, Code::EVEX_Vmovdqu8_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu8_xmmm128_k1z_xmm],
    [Code::EVEX_Vpmovw2m_kr_xmm, Code::EVEX_Vmovdqu16_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu16_xmmm128_k1z_xmm],
    [Code::EVEX_Vpmovd2m_kr_xmm, Code::EVEX_Vmovdqu32_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu32_xmmm128_k1z_xmm],
    [Code::EVEX_Vpmovq2m_kr_xmm, Code::EVEX_Vmovdqu64_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu64_xmmm128_k1z_xmm],
];

fn has_mask_registers() -> bool {
    [HostFeatures::AVX512VL, HostFeatures::AVX512DQ, HostFeatures::AVX512BW].into_iter().all(has)
}

/// Where to store a mask for lanes of `bytes` bytes, if the host has such accesses.
pub fn place_for(bytes: u32) -> Option<i32> {
    (has_mask_registers() || bytes >= 4 && has(HostFeatures::AVX)).then_some(at::MASK + bytes.ilog2() as i32)
}

/// The logarithm of the size of a lane, if the next access has a mask.
#[derive(Default)]
pub(super) struct Mask(Option<usize>);

impl Mask {
    /// What becomes of an instruction that may be the store of a mask.
    pub fn note(&mut self, instruction: Instruction) -> Instruction {
        let size = place(&instruction).map(|place| (place - at::MASK) as usize).filter(|&size| size < CODES.len());
        self.0 = size.or(self.0);
        match size.filter(|_| has_mask_registers()) {
            Some(size) => sized(Instruction::with2(CODES[size][0], Register::K1, instruction.op1_register())),
            None => instruction,
        }
    }

    /// Appends an access, which `item` describes.
    pub fn access(&mut self, mut access: Instruction, item: impl Fn(Instruction) -> Item, items: &mut Vec<Item>) {
        let Some(size) = self.0.take() else { return items.push(item(access)) };
        assert_eq!((access.op_count(), access.memory_size().size()), (2, 16), "the access is a plain one");
        let is_load = access.op0_kind() == OpKind::Register;
        access.set_len(MAX_LENGTH);
        if has_mask_registers() {
            access.set_code(CODES[size][if is_load { 1 } else { 2 }]);
            access.set_op_mask(Register::K1);
            access.set_zeroing_masking(is_load);
            // A short displacement is scaled now, so the encoder must choose again.
            access.set_memory_displ_size(access.memory_displ_size().min(1));
            return items.push(item(access));
        }
        let own = |place: i32| MemoryOperand::with_base_displ(Register::RBP, place.into());
        let load = |to, place| Item::Plain(sized(Instruction::with2(Code::VEX_Vmovups_xmm_xmmm128, to, own(place))));
        let mask = at::MASK + size as i32;
        if is_load {
            access.set_code([Code::VEX_Vmaskmovps_xmm_xmm_m128, Code::VEX_Vmaskmovpd_xmm_xmm_m128][size - 2]);
            access.set_op2_kind(OpKind::Memory);
            access.set_op1_kind(OpKind::Register);
            access.set_op1_register(access.op0_register());
            return items.extend([load(access.op0_register(), mask), item(access)]);
        }
        let borrowed = if access.op1_register() == Register::XMM0 { Register::XMM1 } else { Register::XMM0 };
        let save = sized(Instruction::with2(Code::VEX_Vmovups_xmmm128_xmm, own(at::OPERANDS), borrowed));
        access.set_code([Code::VEX_Vmaskmovps_m128_xmm_xmm, Code::VEX_Vmaskmovpd_m128_xmm_xmm][size - 2]);
        access.set_op2_register(access.op1_register());
        access.set_op1_register(borrowed);
        items.extend([Item::Plain(save), load(borrowed, mask), item(access), load(borrowed, at::OPERANDS)]);
    }
}

fn sized(instruction: Result<Instruction, iced_x86::IcedError>) -> Instruction {
    let mut instruction = instruction.expect("the operands suit the instruction");
    instruction.set_len(MAX_LENGTH);
    instruction
}
