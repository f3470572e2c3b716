//! Which bytes a vector load or store is about to touch, for a debugger's watchpoints.

use super::Vtype;
use super::file::element;
use super::rows::memory::{Addressing, Encoding, is_access};
use crate::Cpu;
use crate::table::Insn;
use std::ops::Range;

/// The bytes of each active segment, and whether they are stored. None unless `insn` is a vector access.
pub fn footprint(cpu: &Cpu, insn: &Insn) -> Option<(Vec<Range<u64>>, bool)> {
    let Encoding { is_store, addressing, size, fields } = is_access(insn).then(|| Encoding::of(insn.bits))?;
    let (file, vlenb, vl) = (cpu.vector_bytes(), cpu.vlenb() as usize, cpu.vl as usize);
    let (count, bytes) = match addressing {
        Addressing::Whole => (fields * vlenb / size, size),
        Addressing::Mask => (vl.div_ceil(8), 1),
        Addressing::Indexed => (vl, fields * Vtype::new(cpu.vtype)?.sew()),
        _ => (vl, fields * size),
    };
    let is_active = |&at: &usize| insn.bits >> 25 & 1 != 0 || file[at / 8] >> (at % 8) & 1 != 0;
    let segments = (cpu.vstart as usize..count).filter(is_active).map(|at| {
        let offset = match addressing {
            Addressing::Indexed => element(file.get(usize::from(insn.rs2) * vlenb + at * size..)?.get(..size)?, size),
            Addressing::Strided => cpu.x[usize::from(insn.rs2)].wrapping_mul(at as u64),
            _ => (at * bytes) as u64,
        };
        let start = cpu.masking.untagged(cpu.x[usize::from(insn.rs1)].wrapping_add(offset));
        Some(start..start.saturating_add(bytes as u64))
    });
    Some((segments.collect::<Option<_>>()?, is_store))
}
