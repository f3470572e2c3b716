//! The instruction table, and the decoder, disassembler and assembler that it gives.

/// Makes a [`Row`] from an instruction's syntax, its bits (`.` for an operand's), its features and
/// its lifter. The lifter returns nothing, or a `Lifted` if the instruction can be illegal.
/// The features `A | B or C` mean that it needs both A and B, or else C.
macro_rules! insn {
    ($syntax:expr, $pattern:expr, $($feature:ident)|+ $(or $($other:ident)|+)?, $lifter:expr) => {
        const {
            $crate::table::Row::new(
                $syntax,
                $pattern,
                $crate::Features::empty()$(.union($crate::Features::$feature))+,
                |b, i| $crate::lift::apply($lifter, b, i),
            )$(.or($crate::Features::empty()$(.union($crate::Features::$other))+))?
        }
    };
}

mod assemble;
mod decode;
mod disassemble;
mod operand;
mod row;

pub use assemble::{AssembleError, assemble};
pub use decode::{Insn, decode, length_of};
pub use disassemble::{F_NAMES, X_NAMES, disassemble};
pub use operand::{Kind, Operand, Role};
pub use row::Row;

/// Every row. Where two match the same bits, the earlier one counts.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    crate::scalar::ROWS.iter().chain(crate::vector::ROWS.iter().copied().flatten()).flat_map(|rows| rows.iter())
}
