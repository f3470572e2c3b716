//! Accesses under a mask register, which Cranelift does not know.
//!
//! It emits a store of the mask to `at::MASK`, and then a plain access. Both are replaced.

use super::read::place;
use crate::thread::at;
use iced_x86::{Code, Instruction, OpKind, Register};

/// For each size of lane: the setting of the mask, the load and the store.
#[rustfmt::skip]
const CODES: [[Code; 3]; 4] = [
    [Code::EVEX_Vpmovb2m_kr_xmm, Code::EVEX_Vmovdqu8_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu8_xmmm128_k1z_xmm],
    [Code::EVEX_Vpmovw2m_kr_xmm, Code::EVEX_Vmovdqu16_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu16_xmmm128_k1z_xmm],
    [Code::EVEX_Vpmovd2m_kr_xmm, Code::EVEX_Vmovdqu32_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu32_xmmm128_k1z_xmm],
    [Code::EVEX_Vpmovq2m_kr_xmm, Code::EVEX_Vmovdqu64_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu64_xmmm128_k1z_xmm],
];

/// The mask that the next access is to use, if there is one.
#[derive(Default)]
pub struct Opmask(Option<[Code; 3]>);

impl Opmask {
    /// Replaces the store of a mask, and leaves any other instruction alone.
    pub fn set(&mut self, instruction: Instruction) -> Instruction {
        let Some(&codes) = place(&instruction).and_then(|place| CODES.get((place - at::MASK) as usize)) else {
            return instruction;
        };
        self.0 = Some(codes);
        let mut set = Instruction::with2(codes[0], Register::K1, instruction.op1_register()).expect("it is a vector");
        set.set_len(6);
        set
    }

    pub fn apply(&mut self, mut access: Instruction) -> Instruction {
        if let Some([_, load, store]) = self.0.take() {
            let is_load = access.op0_kind() == OpKind::Register;
            assert_eq!((access.op_count(), access.memory_size().size()), (2, 16), "the access is a plain one");
            access.set_code(if is_load { load } else { store });
            access.set_op_mask(Register::K1);
            access.set_zeroing_masking(is_load);
            // A short displacement is scaled now, so the encoder must choose again.
            access.set_memory_displ_size(access.memory_displ_size().min(1));
            access.set_len(11);
        }
        access
    }
}
