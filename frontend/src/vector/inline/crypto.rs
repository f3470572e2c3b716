//! Expands AES, and the schedule of SHA-2.

use super::simd::Simd;
use super::{CHUNK, Chunk, Expanded, Site, lanewise};
use crate::crypto::aes;
use crate::crypto::sigma::{SHA256, SHA512, Sigma};
use crate::vector::shape::Part;
use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Op, Value};

/// Elsewhere the backend would call the evaluator for each group, which is slower than one helper for all.
fn need_host_aes() -> Expanded {
    (has(HostFeatures::AES) && has(HostFeatures::AVX)).then_some(())
}

/// Applies `step` to each group of `vd` and its key, which is the same for all in the `.vs` forms.
fn with_keys(site: &Site, step: impl Fn(&Chunk, Value) -> Value) -> Expanded {
    let shared = (site.shape.vs2 == Part::Whole(1)).then(|| site.get(site.layout.vs2.first, 0, CHUNK));
    lanewise(site, |c| step(c, shared.unwrap_or_else(|| c.a())))
}

fn round(site: &Site, op: Op) -> Expanded {
    need_host_aes()?;
    with_keys(site, |c, key| c.op(op, c.d(), key))
}

pub fn add_key(site: &Site) -> Expanded {
    with_keys(site, |c, key| c.xor(c.d(), key))
}

pub fn encrypt(site: &Site) -> Expanded {
    round(site, Op::AesEnc)
}

pub fn encrypt_last(site: &Site) -> Expanded {
    round(site, Op::AesEncLast)
}

pub fn decrypt_last(site: &Site) -> Expanded {
    round(site, Op::AesDecLast)
}

pub fn decrypt(site: &Site) -> Expanded {
    need_host_aes()?;
    with_keys(site, |c, key| c.builder.unary(Op::AesImc, c.op(Op::AesDecLast, c.d(), key)))
}

pub fn aes_128_key(site: &Site) -> Expanded {
    need_host_aes()?;
    lanewise(site, |c| next_key(c, c.a(), Some(aes::short_key_round(site.insn.imm as u32))))
}

pub fn aes_256_key(site: &Site) -> Expanded {
    need_host_aes()?;
    lanewise(site, |c| next_key(c, c.d(), aes::long_key_round(site.insn.imm as u32)))
}

/// Each word is the sum of those of `older` up to it, and of the scheduled last word of `vs2`.
fn next_key(c: &Chunk, older: Value, round: Option<usize>) -> Value {
    // ShiftRows leaves four equal columns as they are.
    let copies = c.pick(CHUNK, |byte| 12 + (byte + usize::from(round.is_some())) % 4, |_| c.a());
    let scheduled = c.op(Op::AesEncLast, copies, c.splat(round.map_or(0, |round| aes::ROUND_CONSTANTS[round].into())));
    let add_earlier = |words, bytes: usize| {
        let places = c.sized(1).constant(|byte| (CHUNK + byte - bytes) as u64);
        c.xor(words, c.shuffle(c.splat(0), words, places))
    };
    c.xor(add_earlier(add_earlier(older, 4), 8), scheduled)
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
