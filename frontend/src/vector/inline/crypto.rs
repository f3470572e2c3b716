//! Expands the steps of cryptography that need no special instruction of the host.

use super::simd::Simd;
use super::{CHUNK, Expanded, Site, lanewise};
use crate::crypto::sigma::{SHA256, SHA512, Sigma};
use rvrun_ir::{Op, Value};

pub fn add_key(site: &Site) -> Expanded {
    let key = site.get(site.layout.vs2.first, 0, CHUNK);
    lanewise(site, |c| c.xor(c.d(), key))
}

impl Simd<'_, '_> {
    fn sigma(self, Sigma { counts: [first, second, last], last_shifts }: Sigma, a: Value) -> Value {
        let rotated = |count: u32| self.op(Op::Rotr, a, self.splat(count.into()));
        let last = if last_shifts { self.shift(Op::Shrs, a, i64::from(last)) } else { rotated(last) };
        self.xor(self.xor(rotated(first), rotated(second)), last)
    }
}

/// The words come in pairs, since the second pair depends on the first.
pub fn sha2_schedule(site: &Site) -> Expanded {
    // Where each word is among the groups of `vd`, `vs2` and `vs1`.
    const OLDEST: [usize; 4] = [0, 1, 2, 3];
    const OLD: [usize; 4] = [1, 2, 3, 4];
    const MIDDLE: [usize; 4] = [5, 6, 7, 8];
    const RECENT: [usize; 4] = [10, 11, 10, 11];
    site.need_exact_vl().filter(|()| site.vl.is_multiple_of(4))?;
    let (simd, layout) = (site.lanes(site.sew()), site.layout);
    let (sha2, parts) = if simd.size == 4 { (SHA256, 1) } else { (SHA512, 2) };
    let group = |group: usize| {
        let row =
            |chunk: usize| site.read([layout.vd, layout.vs2, layout.vs1][chunk / parts], parts * group + chunk % parts);
        let words = |places: [usize; 4], part: usize| {
            simd.pick(CHUNK, |byte| places[2 * part + byte / simd.size] * simd.size + byte % simd.size, row)
        };
        let sum = |part| {
            simd.add(simd.add(words(OLDEST, part), simd.sigma(sha2.sig0, words(OLD, part))), words(MIDDLE, part))
        };
        let known = sum(0);
        let first = simd.add(known, simd.sigma(sha2.sig1, words(RECENT, 0)));
        if parts == 2 {
            return vec![first, simd.add(sum(1), simd.sigma(sha2.sig1, first))];
        }
        let second = simd.add(known, simd.sigma(sha2.sig1, simd.sized(8).broadcast(first, 0)));
        vec![simd.select(simd.low_bytes(8), first, second)]
    };
    let mut chunks = (0..site.vl / 4).flat_map(group);
    site.write(layout.vd, |_| chunks.next().expect("the length is whole groups"));
    Some(())
}
