//! Where QEMU 11 is no judge.

use rvrun_frontend::table::{Insn, Kind, Role};

/// Switches off what QEMU's `max` has and rvrun's lacks.
pub const PROPERTIES: &str = ",zvfbfa=off";

/// QEMU reads a bfloat16 that is not NaN-boxed as the NaN of a half, which is a number here.
pub const NEEDS_BOXED_SCALAR: &str = "vfwmaccbf16.vf";

/// QEMU drops these instructions, flags and all, if nothing reads their result.
pub const NEEDS_USED_RESULT: &str = "fround";

/// QEMU aborts if `vstart` lies past the end of an access to whole registers.
pub fn needs_early_start(insn: &Insn) -> bool {
    matches!(insn.row.mnemonic().as_bytes(), [b'v', b'l' | b's', b'1'..=b'8', b'r', ..])
}

/// Whether QEMU may depart from the specification on this instruction.
pub fn departs_on(insn: &Insn) -> bool {
    // With `x0` as its destination, `amocas` changes the zeros of the instructions after it.
    insn.row.mnemonic().starts_with("amocas") && insn.rd == 0 || may_read_two_widths_unchecked(insn)
}

/// To read a register with two element widths is reserved. QEMU lets these instructions do so.
fn may_read_two_widths_unchecked(insn: &Insn) -> bool {
    let name = insn.row.mnemonic();
    let is_vector = |role| insn.row.operands().any(|operand| (operand.kind, operand.role) == (Kind::VReg, role));
    let uses_v0 = insn.bits >> 25 & 1 == 0;
    let may_overlap = |a: u8, b: u8| a.abs_diff(b) < 8;
    let compares_or_carries = ["vms", "vmf", "vadc", "vsbc", "vmadc"].iter().any(|stem| name.starts_with(stem));
    if name.starts_with("vs") && insn.row.syntax.contains('(') {
        uses_v0 && insn.rd == 0 || is_vector(Role::Rs2) && (may_overlap(insn.rd, insn.rs2) || uses_v0 && insn.rs2 == 0)
    } else if compares_or_carries {
        uses_v0 && (insn.rs2 == 0 || is_vector(Role::Rs1) && insn.rs1 == 0)
    } else {
        name == "vcompress.vm" && may_overlap(insn.rs1, insn.rs2)
    }
}
