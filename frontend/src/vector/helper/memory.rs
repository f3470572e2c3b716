//! Loads and stores. A helper returns nonzero after a fault, with `vstart` at the element that faulted.

use super::run::{Run, ones};
use crate::memory::{self, Fault};
use crate::vector::VectorFile;
use crate::vector::rows::memory::{Addressing, Encoding};
use crate::vector::shape::SAME;
use rvrun_ir::Header;

/// # Safety
/// `env` must be the `Cpu` of the running thread, and `bits` an instruction that is legal there.
pub unsafe extern "C" fn access<const STORE: bool>(env: *mut Header, bits: u64, base: u64, stride: u64, _: u64) -> u64 {
    // SAFETY: the caller vouches for `env`.
    let run = &mut unsafe { Run::new(env, bits, base, &SAME) };
    let Encoding { addressing, size, fields, .. } = Encoding::of(run.bits);
    let mut walk = Walk { base, stride: (size * fields) as u64, index_size: 0, size, fields };
    match addressing {
        Addressing::Unit | Addressing::FirstFault => {}
        Addressing::Strided => walk.stride = stride,
        Addressing::Indexed => walk = Walk { stride: 0, index_size: size, size: run.vtype.sew(), ..walk },
        Addressing::Mask => run.vl = run.vl.div_ceil(8),
        Addressing::Whole => {
            run.vl = (fields * run.vlenb()) >> size.trailing_zeros();
            walk = Walk { stride: size as u64, fields: 1, ..walk };
        }
    }
    let is_contiguous = walk.fields == 1 && walk.stride == walk.size as u64 && !run.masked && run.start == 0;
    let untagged = run.cpu.masking.untagged(base);
    // To do again what came before a fault does no harm, and finds the element.
    if !is_contiguous || copy::<STORE>(&mut run.cpu.v, run.vd, untagged, run.vl * size).is_err() {
        match walk.elements::<STORE>(run) {
            Ok(()) => {}
            Err(index) if addressing == Addressing::FirstFault && index > 0 => {
                run.vl = index;
                run.cpu.vl = index as u64;
            }
            Err(index) => {
                run.cpu.vstart = index as u64;
                return 1;
            }
        }
    }
    if !STORE && (run.cpu.isa.tail_ones || run.cpu.isa.mask_ones) && !run.is_empty() {
        fill_agnostic(run, addressing, walk);
    }
    0
}

#[inline(never)]
fn fill_agnostic(run: &mut Run, addressing: Addressing, walk: Walk) {
    match addressing {
        Addressing::Whole => {}
        Addressing::Mask if !run.cpu.isa.tail_ones => {}
        Addressing::Mask => {
            let end = run.vd + run.vlenb();
            run.cpu.v.0[run.vd + run.vl..end].fill(0xff);
        }
        _ => {
            for _ in 0..walk.fields {
                run.fill_agnostic(walk.size);
                run.vd += run.group_bytes(walk.size);
            }
        }
    }
}

/// Moves one element between the file and memory.
#[inline(always)]
fn transfer<const STORE: bool>(file: &mut VectorFile, offset: usize, address: u64, size: usize) -> Result<(), Fault> {
    if STORE {
        let value = file.get(offset, size);
        return match size {
            1 => memory::store(address, value as u8),
            2 => memory::store(address, value as u16),
            4 => memory::store(address, value as u32),
            _ => memory::store(address, value),
        };
    }
    let value = match size {
        1 => memory::load::<u8>(address)?.into(),
        2 => memory::load::<u16>(address)?.into(),
        4 => memory::load::<u32>(address)?.into(),
        _ => memory::load(address)?,
    };
    file.set(offset, size, value);
    Ok(())
}

#[inline(always)]
fn copy<const STORE: bool>(file: &mut VectorFile, offset: usize, base: u64, bytes: usize) -> Result<(), Fault> {
    let mut done = 0;
    while done + 16 <= bytes {
        let address = base.wrapping_add(done as u64);
        if STORE {
            memory::store_chunk(address, file.chunk(offset + done))?;
        } else {
            file.set_chunk(offset + done, memory::load_chunk(address)?);
        }
        done += 16;
    }
    if done < bytes {
        for size in [8, 4, 2, 1] {
            if bytes & size != 0 {
                transfer::<STORE>(file, offset + done, base.wrapping_add(done as u64), size)?;
                done += size;
            }
        }
    }
    Ok(())
}

/// Segment `n` lies at `base + n * stride`, plus element `n` of `vs2` if there are indices.
#[derive(Clone, Copy)]
struct Walk {
    base: u64,
    stride: u64,
    index_size: usize,
    size: usize,
    fields: usize,
}

impl Walk {
    /// Transfers the active segments in order, or gives the one that faults.
    #[inline(never)]
    fn elements<const STORE: bool>(self, run: &mut Run) -> Result<(), usize> {
        match self.size {
            1 => self.sized::<STORE, 1>(run),
            2 => self.sized::<STORE, 2>(run),
            4 => self.sized::<STORE, 4>(run),
            _ => self.sized::<STORE, 8>(run),
        }
    }

    fn sized<const STORE: bool, const SIZE: usize>(self, run: &mut Run) -> Result<(), usize> {
        let (vd, vs2, group, index_bits) = (run.vd, run.vs2, run.group_bytes(SIZE), ones(8 * self.index_size));
        let masking = run.cpu.masking;
        let address = |file: &VectorFile, segment: usize| {
            let index = if index_bits == 0 { 0 } else { file.get(vs2 + segment * self.index_size, 8) & index_bits };
            masking.untagged(self.base.wrapping_add(self.stride.wrapping_mul(segment as u64)).wrapping_add(index))
        };
        let active = |run: &Run, word| run.active(word);
        if self.fields == 1 {
            return run.try_for(active, |file, at| {
                transfer::<STORE>(file, vd + at * SIZE, address(file, at), SIZE).map_err(|Fault| at)
            });
        }
        run.try_for(active, |file, at| {
            let address = address(file, at);
            (0..self.fields).try_for_each(|field| {
                let address = address.wrapping_add((field * SIZE) as u64);
                transfer::<STORE>(file, vd + field * group + at * SIZE, address, SIZE).map_err(|Fault| at)
            })
        })
    }
}
