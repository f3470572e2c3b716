//! Writes an instruction as text, without aliases.

use super::{Kind, decode, length_of};
use crate::scalar::{CONSTANTS, SMALLEST_NORMAL, csr};

pub const X_NAMES: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "s2",
    "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
];

pub const F_NAMES: [&str; 32] = [
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

/// The text of the instruction `bits` that lies at `pc`. Bits that are no instruction become a directive.
pub fn disassemble(bits: u32, pc: u64) -> String {
    let Some(insn) = decode(bits) else {
        return if length_of(bits) == 4 {
            format!(".word {bits:#010x}")
        } else {
            format!(".half {:#06x}", bits as u16)
        };
    };
    let mut text = insn.row.mnemonic().to_owned();
    let (mut operands, mut rest) = (String::new(), insn.row.operand_syntax());
    for operand in insn.row.operands() {
        let spelled = spell(operand.kind, operand.extract(bits).unwrap_or(0), pc);
        let Some((before, after)) = rest.split_once(operand.name) else {
            text += &spelled;
            continue;
        };
        operands += if spelled.is_empty() { before.trim_end_matches(", ") } else { before };
        operands += &spelled;
        rest = after;
    }
    format!("{text} {operands}{rest}").trim_end().into()
}

/// An operand's text. It is empty for the default of one that may be left out.
pub(super) fn spell(kind: Kind, value: i64, pc: u64) -> String {
    let index = value as usize;
    match kind {
        Kind::XReg => X_NAMES[index].into(),
        Kind::FReg => F_NAMES[index].into(),
        Kind::VReg => format!("v{value}"),
        Kind::Signed | Kind::Unsigned => value.to_string(),
        Kind::Upper => format!("{:#x}", value >> 12 & 0xfffff),
        Kind::Target => format!("{:#x}", pc.wrapping_add_signed(value)),
        Kind::Csr => csr(value).map_or(format!("{value:#x}"), |csr| csr.name.into()),
        Kind::Rounding => ["rne", "rtz", "rdn", "rup", "rmm", "5", "6", ""][index].into(),
        Kind::Constant if index == SMALLEST_NORMAL => "min".into(),
        Kind::Constant => format!("{:?}", f64::from(CONSTANTS[index])).to_lowercase(),
        Kind::Ordering => ["", ".rl", ".aq", ".aqrl"][index].into(),
        Kind::FenceSet if value == 0 => "0".into(),
        Kind::FenceSet => "iorw".chars().zip([8, 4, 2, 1]).filter(|set| value & set.1 != 0).map(|set| set.0).collect(),
        Kind::Mask => ["v0.t", ""][index].into(),
        Kind::Vtype if value > 0xff || value & 0x20 != 0 || value & 7 == 4 => value.to_string(),
        Kind::Vtype => {
            let lmul = ["m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2"][index & 7];
            let (tail, mask) = (["tu", "ta"][index >> 6 & 1], ["mu", "ma"][index >> 7]);
            format!("e{}, {lmul}, {tail}, {mask}", 8 << (index >> 3 & 3))
        }
    }
}
