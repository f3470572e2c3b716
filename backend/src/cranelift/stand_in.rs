//! Host instructions that Cranelift cannot emit.
//!
//! Cranelift emits and allocates registers for a stand-in, which has the same operands and length,
//! and which is rewritten afterwards. A [mark](super::marks) says where it is.

use super::lowering::{Lowering, clif_type};
use super::vector_shuffle::pattern;
use crate::mxcsr::MODES;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Form, Op, Rounding};

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Vex,
    /// From the map 0F3A.
    VexImmediate(u8),
    /// With one source, which is given as both operands.
    VexUnary,
    /// Likewise, with an immediate, and with the fields of source and target exchanged.
    VexNarrowing(u8),
    Evex,
    /// On the lowest lane, in a rounding mode of its own. It raises no flag. All but a multiply-add are from the map 0F.
    Rounded(Rounding),
}

/// The scalar `vfmadd231`. Its addend comes from a store to `at::ADDEND`.
pub const MULTIPLY_ADD: u8 = 0xb9;

/// An instruction on three vector registers, from the map 0F38 unless its encoding says otherwise.
#[derive(Clone, Copy)]
pub struct HostInstruction {
    encoding: Encoding,
    opcode: u8,
    /// The bit W of the prefix.
    is_long: bool,
}

impl HostInstruction {
    pub fn avx2(opcode: u8, is_long: bool) -> Option<HostInstruction> {
        has(HostFeatures::AVX2).then_some(HostInstruction { encoding: Encoding::Vex, opcode, is_long })
    }

    pub fn avx512(opcode: u8, is_long: bool) -> Option<HostInstruction> {
        let is_there = has(HostFeatures::AVX512VL) && has(HostFeatures::AVX512DQ);
        is_there.then_some(HostInstruction { encoding: Encoding::Evex, opcode, is_long })
    }

    /// It takes doubles if `is_long`, and otherwise singles.
    pub fn rounded(opcode: u8, is_long: bool, rounding: Rounding) -> Option<HostInstruction> {
        let host = HostInstruction::avx512(opcode, is_long).filter(|_| (rounding as usize) < MODES.len())?;
        Some(HostInstruction { encoding: Encoding::Rounded(rounding), ..host })
    }

    /// `vgf2p8affineqb`, which multiplies each byte by a matrix of bits.
    pub fn affine() -> Option<HostInstruction> {
        has(HostFeatures::GFNI).then_some(HostInstruction {
            encoding: Encoding::VexImmediate(0),
            opcode: 0xce,
            is_long: true,
        })
    }

    /// None if `op` is no step of AES.
    pub fn aes(op: Op) -> Option<HostInstruction> {
        let (encoding, opcode) = match op {
            Op::AesImc => (Encoding::VexUnary, 0xdb),
            Op::AesEnc => (Encoding::Vex, 0xdc),
            Op::AesEncLast => (Encoding::Vex, 0xdd),
            Op::AesDecLast => (Encoding::Vex, 0xdf),
            _ => return None,
        };
        (has(HostFeatures::AES) && has(HostFeatures::AVX)).then_some(HostInstruction {
            encoding,
            opcode,
            is_long: false,
        })
    }

    /// From the low four halves to singles.
    pub fn from_halves() -> Option<HostInstruction> {
        has(HostFeatures::F16C).then_some(HostInstruction {
            encoding: Encoding::VexUnary,
            opcode: 0x13,
            is_long: false,
        })
    }

    pub fn to_halves(rounding: Rounding) -> Option<HostInstruction> {
        let has_mode = rounding == Rounding::Dynamic || (rounding as usize) < MODES.len();
        let host = HostInstruction::from_halves().filter(|_| has_mode)?;
        let mode = MODES.get(rounding as usize).copied().unwrap_or(4);
        Some(HostInstruction { encoding: Encoding::VexNarrowing(mode), opcode: 0x1d, ..host })
    }

    /// For `join` and `high`. It is an instruction only once it has been made wide.
    pub fn between_widths(op: Op) -> HostInstruction {
        let (encoding, opcode) =
            if op == Op::Join { (Encoding::VexImmediate(1), 0x38) } else { (Encoding::VexNarrowing(1), 0x39) };
        HostInstruction { encoding, opcode, is_long: false }
    }

    /// Extends the low lanes of `from` bits to lanes of `to`.
    pub fn extension(from: u32, to: u32, is_signed: bool) -> Option<HostInstruction> {
        let sizes =
            [(8, 16), (8, 32), (8, 64), (16, 32), (16, 64), (32, 64)].iter().position(|&pair| pair == (from, to))?;
        let host = HostInstruction::avx2(if is_signed { 0x20 } else { 0x30 } + sizes as u8, false)?;
        Some(HostInstruction { encoding: Encoding::VexUnary, ..host })
    }

    /// Rewrites the stand-in that `code` starts with.
    pub fn replace_stand_in(self, code: &mut [u8], is_wide: bool) {
        let (escape, map, stand_in, at) = match self.encoding {
            Encoding::Vex | Encoding::VexUnary => (0xc4, 2, 0x00, 3),
            Encoding::VexImmediate(_) | Encoding::VexNarrowing(_) => (0xc4, 3, 0x0f, 3),
            Encoding::Evex | Encoding::Rounded(_) => (0x62, 2, 0x40, 4),
        };
        let found = (code[0], code[1] & 7, code[at], code[at + 1] >> 6);
        assert_eq!(found, (escape, map, stand_in, 3), "a stand-in is emitted as expected, on registers");
        code[2] = code[2] & 0x7f | u8::from(self.is_long) << 7;
        // Some have no form on 128 bits, and could not be decoded as such.
        code[2] |= u8::from(is_wide && escape == 0xc4) << 2;
        code[at] = self.opcode;
        match self.encoding {
            Encoding::VexImmediate(immediate) => code[at + 2] = immediate,
            Encoding::VexUnary => code[2] |= 0x78,
            Encoding::VexNarrowing(immediate) => {
                code[1] = code[1] & 0x5f | code[1] >> 2 & 0x20 | code[1] << 2 & 0x80;
                code[2] |= 0x78;
                code[at + 1] = 0xc0 | code[at + 1] >> 3 & 7 | code[at + 1] << 3 & 0x38;
                code[at + 2] = immediate;
            }
            Encoding::Rounded(rounding) => {
                if self.opcode != MULTIPLY_ADD {
                    code[1] = code[1] & !7 | 1;
                    code[2] = code[2] & !3 | 2 | u8::from(self.is_long);
                }
                code[3] |= MODES[rounding as usize] << 5 | 0x10;
            }
            _ => {}
        }
    }
}

impl Lowering<'_> {
    pub fn host_instruction(&mut self, host: HostInstruction, form: Form, operands: [clif::Value; 2]) -> clif::Value {
        let ty =
            if matches!(host.encoding, Encoding::Evex | Encoding::Rounded(_)) { types::I64X2 } else { types::I8X16 };
        let [a, b] = operands.map(|operand| self.hidden(operand, ty));
        let result = match host.encoding {
            Encoding::Vex | Encoding::VexUnary => self.ins().x86_pshufb(a, b),
            // This is `vpalignr`, which names its operands the other way round.
            Encoding::VexImmediate(_) | Encoding::VexNarrowing(_) => self.shuffle_bytes(b, a, pattern(|byte| byte + 1)),
            Encoding::Evex | Encoding::Rounded(_) => self.ins().imul(a, b),
        };
        let stand_in = self.cursor.func.dfg.value_def(result).unwrap_inst();
        let location = self.location(Some(host));
        self.cursor.func.set_srcloc(stand_in, location);
        assert_eq!(self.cursor.func.srcloc(stand_in), location, "a stand-in can be found again");
        self.hidden(result, clif_type(form))
    }
}
