//! Expands reductions.

use super::simd::Simd;
use super::{CHUNK, Expanded, Site};
use rvrun_ir::{Op, Value};

/// The most elements in a chain of floating-point ops.
const MAX_ORDERED: usize = 64;
const MAX_MASKED: usize = 8;

impl Simd<'_, '_> {
    /// Combines `chunks`, and then the halves of the first `bytes` of what is left.
    fn combined(
        self,
        chunks: impl Iterator<Item = Value>,
        mut bytes: usize,
        op: impl Fn(Value, Value) -> Value,
    ) -> Value {
        let mut sum = chunks.reduce(&op).expect("there is an element");
        while bytes > self.size {
            bytes /= 2;
            sum = op(sum, self.pick(CHUNK, |byte| byte ^ bytes, |_| sum));
        }
        sum
    }
}

impl Site<'_, '_> {
    /// The first bytes of a chunk, a power of two, that cover the body's.
    fn span(&self, size: usize) -> usize {
        (self.vl * size).next_power_of_two().min(CHUNK)
    }

    fn initial(&self) -> Value {
        self.get(self.layout.vs1.first, 0, self.layout.vd.size.into())
    }
}

/// `signed` is how elements are widened.
pub fn integers(site: &Site, op: Op, signed: bool) -> Expanded {
    let size = site.layout.vd.size.into();
    let simd = site.lanes(size);
    let neutral = match op {
        Op::And | Op::Umin => u64::MAX,
        Op::Smin => u64::MAX >> (65 - simd.bits()),
        Op::Smax => 1 << (simd.bits() - 1),
        _ => 0,
    };
    let chunk = |index| match site.read_extended(site.layout.vs2, size, index, signed) {
        elements if !site.is_selective() && site.vl * size == site.span(size) => elements,
        elements => site.or_else(size, index, elements, neutral),
    };
    let sum = simd.combined((0..site.chunks(size)).map(chunk), site.span(size), |a, b| simd.op(op, a, b));
    site.write_first(simd.op(op, sum, site.initial()));
    Some(())
}

/// The order does not matter to `FMin` and `FMax`, and nor does an element that comes twice.
pub fn extreme(site: &Site, op: Op) -> Expanded {
    // If no element is active, not even a NaN changes.
    if site.masked {
        return floats(site, op);
    }
    site.need_host_mode()?;
    let simd = site.lanes(site.sew());
    let initial = simd.broadcast(site.initial(), 0);
    let chunk = |index| {
        let elements = site.read(site.layout.vs2, index);
        site.body(simd.size, index).map_or(elements, |body| simd.select(body, elements, initial))
    };
    let found =
        simd.combined((0..site.chunks(simd.size)).map(chunk), site.span(simd.size), |a, b| simd.float(op, &[a, b]));
    site.write_first(simd.float(op, &[found, initial]));
    Some(())
}

/// Goes through the elements in order. All lanes do the same, so none raises a flag of its own.
pub fn floats(site: &Site, op: Op) -> Expanded {
    let (source, simd) = (site.lanes(site.sew()), site.lanes(site.layout.vd.size.into()));
    let most = if site.masked {
        MAX_MASKED
    } else if site.is_selective() {
        MAX_ORDERED / 2
    } else {
        MAX_ORDERED
    };
    site.need_host_mode().filter(|()| site.vl <= most && simd.size > 2)?;
    // The zero that changes no sum has the other sign than a difference of equals.
    let neutral = (site.is_selective() && !site.masked)
        .then(|| source.xor(source.float(Op::FSub, &[source.splat(0); 2]), source.signs()));
    let mut sum = simd.broadcast(site.initial(), 0);
    for chunk in 0..site.chunks(source.size) {
        let mut elements = site.read(site.layout.vs2, chunk);
        let active = site.is_selective().then(|| site.active(source.size, chunk)).flatten();
        if let Some((active, neutral)) = active.zip(neutral) {
            elements = source.select(active, elements, neutral);
        }
        for lane in 0..site.used(source.size, chunk) / source.size {
            let active = active.filter(|_| site.masked).map(|active| source.broadcast(active, lane));
            let harmless = |number| active.map_or(number, |active| simd.and(number, active));
            let element = harmless(source.broadcast(elements, lane));
            let element = if source.size < simd.size { simd.float(Op::FExt, &[element]) } else { element };
            let next = simd.float(op, &[harmless(sum), element]);
            sum = active.map_or(next, |active| simd.select(active, next, sum));
        }
    }
    site.write_first(sum);
    Some(())
}
