//! The operands that a row's syntax may name: where their bits lie, and how they are written.

/// The field of a decoded instruction that an operand fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Rd,
    Rs1,
    Rs2,
    Rs3,
    /// Compressed instructions often write their first source.
    RdAndRs1,
    Imm,
    /// A rounding mode, the `aq` and `rl` bits, the `vm` bit, or a fence's successors.
    Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    XReg,
    FReg,
    VReg,
    Signed,
    Unsigned,
    /// Signed, and written without its low twelve bits.
    Upper,
    /// A signed distance from the instruction, written as an address.
    Target,
    Csr,
    Rounding,
    /// The number of one of the constants of `fli`.
    Constant,
    Ordering,
    FenceSet,
    Mask,
    Vtype,
}

/// A run of an operand's bits: its lowest bit in the instruction, its length, and its lowest bit in the value.
pub(super) type Run = (u8, u8, u8);

#[derive(Debug)]
pub struct Operand {
    pub name: &'static str,
    pub role: Role,
    pub kind: Kind,
    /// The highest bits of the value come first.
    pub(super) runs: &'static [Run],
    /// Added to the bits: compressed instructions count registers from 8, or imply one.
    pub(super) bias: u8,
    /// With a value of zero, the bits are some other instruction's, or reserved.
    pub(super) nonzero: bool,
}

const fn operand(name: &'static str, role: Role, kind: Kind, runs: &'static [Run]) -> Operand {
    Operand { name, role, kind, runs, bias: 0, nonzero: false }
}

use {Kind::*, Role::*};

const RD: &[Run] = &[(7, 5, 0)];
const RS1: &[Run] = &[(15, 5, 0)];
const RS2: &[Run] = &[(20, 5, 0)];
const C_RS2: &[Run] = &[(2, 5, 0)];
const C_HIGH: &[Run] = &[(7, 3, 0)];
const C_LOW: &[Run] = &[(2, 3, 0)];
const C_IMM: &[Run] = &[(12, 1, 5), (2, 5, 0)];

pub(super) static OPERANDS: &[Operand] = &[
    operand("rd", Rd, XReg, RD),
    operand("rs1", Rs1, XReg, RS1),
    operand("rs2", Rs2, XReg, RS2),
    operand("fd", Rd, FReg, RD),
    operand("fs1", Rs1, FReg, RS1),
    operand("fs2", Rs2, FReg, RS2),
    operand("fs3", Rs3, FReg, &[(27, 5, 0)]),
    operand("vd", Rd, VReg, RD),
    operand("vs1", Rs1, VReg, RS1),
    operand("vs2", Rs2, VReg, RS2),
    operand("vs3", Rd, VReg, RD),
    operand("imm", Imm, Signed, &[(20, 12, 0)]),
    operand("store_imm", Imm, Signed, &[(25, 7, 5), (7, 5, 0)]),
    operand("upper", Imm, Upper, &[(12, 20, 12)]),
    operand("shamt", Imm, Unsigned, &[(20, 6, 0)]),
    operand("shamt5", Imm, Unsigned, RS2),
    operand("branch", Imm, Target, &[(31, 1, 12), (7, 1, 11), (25, 6, 5), (8, 4, 1)]),
    operand("jump", Imm, Target, &[(31, 1, 20), (12, 8, 12), (20, 1, 11), (21, 10, 1)]),
    operand("csr", Imm, Csr, &[(20, 12, 0)]),
    operand("zimm", Rs1, Unsigned, RS1),
    operand("rm", Mode, Rounding, &[(12, 3, 0)]),
    operand("rtz", Mode, Rounding, &[]).plus(1),
    operand("constant", Imm, Constant, RS1),
    operand("aqrl", Mode, Ordering, &[(25, 2, 0)]),
    operand("pred", Imm, FenceSet, &[(24, 4, 0)]),
    operand("succ", Mode, FenceSet, &[(20, 4, 0)]),
    operand("rd_pair", Rd, XReg, &[(8, 4, 1)]),
    operand("rs2_pair", Rs2, XReg, &[(21, 4, 1)]),
    operand("line_imm", Imm, Signed, &[(25, 7, 5)]),
    operand("rnum", Imm, Unsigned, &[(20, 4, 0)]),
    operand("bs", Imm, Unsigned, &[(30, 2, 0)]),
    operand("simm5", Imm, Signed, RS1),
    operand("uimm5", Imm, Unsigned, RS1),
    operand("uimm6", Imm, Unsigned, &[(26, 1, 5), (15, 5, 0)]),
    operand("vm", Mode, Mask, &[(25, 1, 0)]),
    operand("vtype10", Imm, Vtype, &[(20, 10, 0)]),
    operand("vtype11", Imm, Vtype, &[(20, 11, 0)]),
    // Compressed instructions. `p` marks the three-bit registers, and `nz` those that cannot be x0.
    operand("sp", Rs1, XReg, &[]).plus(2),
    operand("rd_sp", RdAndRs1, XReg, &[]).plus(2),
    operand("rd_nz", Rd, XReg, RD).nonzero(),
    operand("rds1", RdAndRs1, XReg, RD),
    operand("rds1_nz", RdAndRs1, XReg, RD).nonzero(),
    operand("c_rs1_nz", Rs1, XReg, RD).nonzero(),
    operand("c_rs2", Rs2, XReg, C_RS2),
    operand("c_rs2_nz", Rs2, XReg, C_RS2).nonzero(),
    operand("c_fs2", Rs2, FReg, C_RS2),
    operand("rd_p", Rd, XReg, C_LOW).plus(8),
    operand("fd_p", Rd, FReg, C_LOW).plus(8),
    operand("rs1_p", Rs1, XReg, C_HIGH).plus(8),
    operand("rds1_p", RdAndRs1, XReg, C_HIGH).plus(8),
    operand("rs2_p", Rs2, XReg, C_LOW).plus(8),
    operand("fs2_p", Rs2, FReg, C_LOW).plus(8),
    operand("c_imm", Imm, Signed, C_IMM),
    operand("c_shamt", Imm, Unsigned, C_IMM),
    operand("c_upper", Imm, Upper, &[(12, 1, 17), (2, 5, 12)]).nonzero(),
    operand("c_frame", Imm, Signed, &[(12, 1, 9), (3, 2, 7), (5, 1, 6), (2, 1, 5), (6, 1, 4)]).nonzero(),
    operand("c_slot", Imm, Unsigned, &[(7, 4, 6), (11, 2, 4), (5, 1, 3), (6, 1, 2)]).nonzero(),
    operand("c_byte", Imm, Unsigned, &[(5, 1, 1), (6, 1, 0)]),
    operand("c_half", Imm, Unsigned, &[(5, 1, 1)]),
    operand("c_word", Imm, Unsigned, &[(5, 1, 6), (10, 3, 3), (6, 1, 2)]),
    operand("c_double", Imm, Unsigned, &[(5, 2, 6), (10, 3, 3)]),
    operand("c_lwsp", Imm, Unsigned, &[(2, 2, 6), (12, 1, 5), (4, 3, 2)]),
    operand("c_ldsp", Imm, Unsigned, &[(2, 3, 6), (12, 1, 5), (5, 2, 3)]),
    operand("c_swsp", Imm, Unsigned, &[(7, 2, 6), (9, 4, 2)]),
    operand("c_sdsp", Imm, Unsigned, &[(7, 3, 6), (10, 3, 3)]),
    operand("c_branch", Imm, Target, &[(12, 1, 8), (5, 2, 6), (2, 1, 5), (10, 2, 3), (3, 2, 1)]),
    operand(
        "c_jump",
        Imm,
        Target,
        &[(12, 1, 11), (8, 1, 10), (9, 2, 8), (6, 1, 7), (7, 1, 6), (2, 1, 5), (11, 1, 4), (3, 3, 1)],
    ),
];

impl Operand {
    const fn plus(self, bias: u8) -> Operand {
        Operand { bias, ..self }
    }

    const fn nonzero(self) -> Operand {
        Operand { nonzero: true, ..self }
    }

    /// The operand's value in the instruction `bits`, if it is one that the operand can have.
    #[inline]
    pub fn extract(&self, bits: u32) -> Option<i64> {
        let gather = |value, &(from, length, to): &Run| value | (bits >> from & ((1 << length) - 1)) << to;
        let spare = self.bits_above_sign();
        let value = i64::from(self.runs.iter().fold(0, gather)) << spare >> spare;
        (value != 0 || !self.nonzero).then_some(value + i64::from(self.bias))
    }

    /// How many bits of an `i64` copy the operand's sign. None do if it has no sign.
    pub(super) fn bits_above_sign(&self) -> u8 {
        match (self.kind, self.runs) {
            (Signed | Upper | Target, &[(_, length, to), ..]) => 64 - length - to,
            _ => 0,
        }
    }

    /// The bits that encode `value`, if any do.
    pub fn encode(&self, value: i64) -> Option<u32> {
        let unbiased = value.wrapping_sub(self.bias.into()) as u32;
        let scatter = |bits, &(from, length, to): &Run| bits | (unbiased >> to & ((1 << length) - 1)) << from;
        Some(self.runs.iter().fold(0, scatter)).filter(|&bits| self.extract(bits) == Some(value))
    }

    /// The bits of an instruction that the operand occupies.
    pub fn mask(&self) -> u32 {
        self.runs.iter().fold(0, |mask, &(from, length, _)| mask | ((1 << length) - 1) << from)
    }
}
