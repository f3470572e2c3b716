//! Host instructions that Cranelift cannot emit.
//!
//! Cranelift emits and allocates registers for a stand-in, which has the same operands and length,
//! and which is rewritten afterwards. A source location of its own says where it is.

use super::lowering::{Lowering, clif_type};
use super::vector_shuffle::pattern;
use crate::mxcsr::MODES;
use cranelift_codegen::ir::{self as clif, InstBuilder, SourceLoc, types};
use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Form, Op, Rounding};

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Vex,
    /// From the map 0F3A, with an immediate of zero.
    VexImmediate,
    /// With one source, which is given as both operands.
    VexUnary,
    /// Likewise, for `vcvtps2ph`, which exchanges the fields of source and target.
    VexNarrowing(Rounding),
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
    is_wide: bool,
}

impl HostInstruction {
    pub fn avx2(opcode: u8, is_wide: bool) -> Option<HostInstruction> {
        has(HostFeatures::AVX2).then_some(HostInstruction { encoding: Encoding::Vex, opcode, is_wide })
    }

    pub fn avx512(opcode: u8, is_wide: bool) -> Option<HostInstruction> {
        let is_there = has(HostFeatures::AVX512VL) && has(HostFeatures::AVX512DQ);
        is_there.then_some(HostInstruction { encoding: Encoding::Evex, opcode, is_wide })
    }

    /// It takes doubles if `is_wide`, and otherwise singles.
    pub fn rounded(opcode: u8, is_wide: bool, rounding: Rounding) -> Option<HostInstruction> {
        let host = HostInstruction::avx512(opcode, is_wide).filter(|_| (rounding as usize) < MODES.len())?;
        Some(HostInstruction { encoding: Encoding::Rounded(rounding), ..host })
    }

    /// `vgf2p8affineqb`, which multiplies each byte by a matrix of bits.
    pub fn affine() -> Option<HostInstruction> {
        has(HostFeatures::GFNI).then_some(HostInstruction {
            encoding: Encoding::VexImmediate,
            opcode: 0xce,
            is_wide: true,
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
            is_wide: false,
        })
    }

    /// From the low four halves to singles.
    pub fn from_halves() -> Option<HostInstruction> {
        has(HostFeatures::F16C).then_some(HostInstruction {
            encoding: Encoding::VexUnary,
            opcode: 0x13,
            is_wide: false,
        })
    }

    pub fn to_halves(rounding: Rounding) -> Option<HostInstruction> {
        let has_mode = rounding == Rounding::Dynamic || (rounding as usize) < MODES.len();
        let host = HostInstruction::from_halves().filter(|_| has_mode)?;
        Some(HostInstruction { encoding: Encoding::VexNarrowing(rounding), opcode: 0x1d, ..host })
    }

    /// Rewrites the stand-in that `code` starts with.
    pub fn replace_stand_in(self, code: &mut [u8]) {
        let (escape, map, stand_in, at) = match self.encoding {
            Encoding::Vex | Encoding::VexUnary => (0xc4, 2, 0x00, 3),
            Encoding::VexImmediate | Encoding::VexNarrowing(_) => (0xc4, 3, 0x0f, 3),
            Encoding::Evex | Encoding::Rounded(_) => (0x62, 2, 0x40, 4),
        };
        let found = (code[0], code[1] & 7, code[at], code[at + 1] >> 6);
        assert_eq!(found, (escape, map, stand_in, 3), "a stand-in is emitted as expected, on registers");
        code[2] = code[2] & 0x7f | u8::from(self.is_wide) << 7;
        code[at] = self.opcode;
        match self.encoding {
            Encoding::VexImmediate => code[at + 2] = 0,
            Encoding::VexUnary => code[2] |= 0x78,
            Encoding::VexNarrowing(rounding) => {
                code[1] = code[1] & 0x5f | code[1] >> 2 & 0x20 | code[1] << 2 & 0x80;
                code[2] |= 0x78;
                code[at + 1] = 0xc0 | code[at + 1] >> 3 & 7 | code[at + 1] << 3 & 0x38;
                code[at + 2] = MODES.get(rounding as usize).copied().unwrap_or(4);
            }
            Encoding::Rounded(rounding) => {
                if self.opcode != MULTIPLY_ADD {
                    code[1] = code[1] & !7 | 1;
                    code[2] = code[2] & !3 | 2 | u8::from(self.is_wide);
                }
                code[3] |= MODES[rounding as usize] << 5 | 0x10;
            }
            _ => {}
        }
    }
}

/// Which of a function's stand-ins has `location`. The location of a guest access is even.
pub fn number(location: SourceLoc) -> Option<usize> {
    (location.bits() % 2 == 1 && !location.is_default()).then_some(location.bits() as usize / 2)
}

impl Lowering<'_> {
    pub fn host_instruction(&mut self, host: HostInstruction, form: Form, operands: [clif::Value; 2]) -> clif::Value {
        let ty =
            if matches!(host.encoding, Encoding::Evex | Encoding::Rounded(_)) { types::I64X2 } else { types::I8X16 };
        // Cranelift does not look through a cast, so it merges neither a load nor another op into the stand-in.
        let [a, b] = operands.map(|operand| {
            let hidden = self.cast(operand, types::F32X4);
            self.cast(hidden, ty)
        });
        let result = match host.encoding {
            Encoding::Vex | Encoding::VexUnary => self.ins().x86_pshufb(a, b),
            // This is `vpalignr`, which names its operands the other way round.
            Encoding::VexImmediate | Encoding::VexNarrowing(_) => self.shuffle_bytes(b, a, pattern(|byte| byte + 1)),
            Encoding::Evex | Encoding::Rounded(_) => self.ins().imul(a, b),
        };
        let stand_in = self.cursor.func.dfg.value_def(result).unwrap_inst();
        let location = SourceLoc::new(2 * self.stand_ins.len() as u32 + 1);
        self.cursor.func.set_srcloc(stand_in, location);
        assert_eq!(self.cursor.func.srcloc(stand_in), location, "a stand-in can be found again");
        self.stand_ins.push(host);
        let hidden = self.cast(result, types::F32X4);
        self.cast(hidden, clif_type(form))
    }
}
