//! The instruction table as a whole.

use rvrun_frontend::table::{Role, Row, assemble, decode, disassemble, length_of, rows};

/// Encodings of `row` whose operands are all zeros, all ones and pseudo-random. Some may be reserved.
fn encodings(row: &Row) -> impl Iterator<Item = u32> {
    let free = row.operands().fold(0, |free, operand| free | operand.mask()) & !row.mask;
    let noise = (1..60_u64).map(|index| (index.pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32);
    noise.chain([0, u32::MAX]).map(move |noise| row.bits | noise & free)
}

#[test]
fn operands_lie_apart_and_in_the_free_bits() {
    for row in rows() {
        let mut taken = row.mask;
        for operand in row.operands() {
            assert_eq!(taken & operand.mask(), 0, "`{}` in `{}`", operand.name, row.syntax);
            taken |= operand.mask();
        }
        let has_ignored_bits = taken.count_ones() != 8 * length_of(row.bits) as u32;
        assert_eq!(has_ignored_bits, row.mnemonic().starts_with("fence"), "{}", row.syntax);
    }
}

/// Two rows may share encodings only if the earlier is a special case of the later, or if these are
/// the values that one's operands exclude.
#[test]
fn no_row_shadows_another() {
    let rows: Vec<_> = rows().collect();
    for (index, first) in rows.iter().enumerate() {
        for second in &rows[index + 1..] {
            assert_ne!(first.mnemonic(), second.mnemonic());
            let shared = first.bits | second.bits;
            let takes = |row: &Row| {
                shared & row.mask == row.bits && row.operands().all(|operand| operand.extract(shared).is_some())
            };
            let is_special_case = first.mask & second.mask == second.mask && first.mask != second.mask;
            assert!(is_special_case || !takes(first) || !takes(second), "`{}` and `{}`", first.syntax, second.syntax);
        }
    }
}

#[test]
fn every_row_decodes_and_its_disassembly_assembles_back() {
    const PC: u64 = 0x40_0000;
    for row in rows() {
        assert!(encodings(row).filter_map(decode).any(|insn| std::ptr::eq(insn.row, row)), "{}", row.syntax);
        for bits in encodings(row) {
            let text = disassemble(bits, PC);
            let bytes = assemble(&text, PC).unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!(bytes, bits.to_le_bytes()[..length_of(bits) as usize], "{text}");
        }
    }
}

#[test]
fn the_decoder_fills_each_operand_as_the_operand_itself_would() {
    let noise = [0, u32::MAX, 0x9e37_79b9, 0x85eb_ca6b, 0x27d4_eb2f];
    for bits in rows()
        .flat_map(|row| noise.map(|noise| row.operands().fold(row.bits, |bits, operand| bits | noise & operand.mask())))
    {
        let Some(insn) = decode(bits) else { continue };
        for operand in insn.row.operands() {
            let filled = match operand.role {
                Role::Rd => insn.rd.into(),
                Role::RdAndRs1 if insn.rd != insn.rs1 => -1,
                Role::Rs1 | Role::RdAndRs1 => insn.rs1.into(),
                Role::Rs2 => insn.rs2.into(),
                Role::Rs3 => insn.rs3.into(),
                Role::Mode => insn.mode.into(),
                Role::Imm => insn.imm,
            };
            assert_eq!(Some(filled), operand.extract(bits), "{} of {bits:#x}", operand.name);
        }
    }
}
