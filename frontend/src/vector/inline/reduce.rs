//! Expands reductions.

use super::{CHUNK, Expanded, Site};
use rvrun_ir::Op;

/// A longer chain of floating-point ops is no faster than the helper's.
const MAX_ORDERED: usize = 32;
const MAX_MASKED: usize = 8;

/// Combines the chunks, and then the halves of what is left. `signed` is how elements are widened.
pub fn integers(site: &Site, op: Op, signed: bool) -> Expanded {
    let size = site.layout.vd.size.into();
    let simd = site.lanes(size);
    let neutral = match op {
        Op::And | Op::Umin => u64::MAX,
        Op::Smin => u64::MAX >> (65 - simd.bits()),
        Op::Smax => 1 << (simd.bits() - 1),
        _ => 0,
    };
    let mut bytes = (site.vl * size).next_power_of_two().min(CHUNK);
    let chunk = |index| match site.read_extended(site.layout.vs2, size, index, signed) {
        elements if !site.masked && site.vl * size == bytes => elements,
        elements => site.or_else(size, index, elements, neutral),
    };
    let mut sum = (0..site.chunks(size)).map(chunk).reduce(|sum, next| simd.op(op, sum, next))?;
    while bytes > size {
        bytes /= 2;
        sum = simd.op(op, sum, simd.pick(CHUNK, |byte| byte ^ bytes, |_| sum));
    }
    site.write_first(simd.op(op, sum, site.get(site.layout.vs1.first, 0, size)));
    Some(())
}

/// Goes through the elements in order. All lanes do the same, so none raises a flag of its own.
pub fn floats(site: &Site, op: Op) -> Expanded {
    site.need_host_floats().filter(|()| site.vl <= if site.masked { MAX_MASKED } else { MAX_ORDERED })?;
    let (source, simd) = (site.lanes(site.sew()), site.lanes(site.layout.vd.size.into()));
    let mut sum = simd.broadcast(site.get(site.layout.vs1.first, 0, simd.size), 0);
    for index in 0..site.vl {
        let (chunk, lane) = (index / source.count(), index % source.count());
        let mut element = source.broadcast(site.read(site.layout.vs2, chunk), lane);
        let active = site.masked.then(|| source.broadcast(site.spread_v0(source.size, chunk), lane));
        let harmless = |number| active.map_or(number, |active| simd.and(number, active));
        element = if source.size < simd.size { simd.float(Op::FExt, &[harmless(element)]) } else { harmless(element) };
        let next = simd.float(op, &[harmless(sum), element]);
        sum = active.map_or(next, |active| simd.select(active, next, sum));
    }
    site.write_first(sum);
    Some(())
}
