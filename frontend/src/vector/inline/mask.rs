//! Expands what reads or writes masks. A mask is handled in 64-bit words, on the host's integer unit.

use super::{CHUNK, Expanded, Site};
use rvrun_ir::{Builder, Cond, Op, Value};
use smallvec::SmallVec;

/// With more words than this, the helper's loop is as good.
const MAX_WORDS: usize = 4;

impl Site<'_, '_> {
    /// Sets the active bits of the mask `vd` from `words`.
    fn write_mask(&self, words: &[Value]) {
        let (b, vd, fills_tail) = (self.b, self.layout.vd.first, self.b.target.isa.tail_ones);
        for (word, &new) in words.iter().enumerate() {
            let body = self.body_bits(word);
            let active = if self.masked { self.active_bits(0, word) } else { body };
            let mut others = self.mask_word(vd, word);
            if self.fills_inactive() {
                others = b.or(others, body);
            }
            if fills_tail {
                others = b.or(others, b.not(body));
            }
            let is_whole = self.lanes(8).known(active) == Some(u64::MAX);
            self.set_mask_word(vd, word, if is_whole { new } else { b.or(b.and(new, active), b.andc(others, active)) });
        }
        if fills_tail {
            (words.len()..self.vlenb() / 8).for_each(|word| self.set_mask_word(vd, word, b.int(-1)));
        }
    }

    /// Sets the mask `vd` from chunks of lanes that are all ones or all zeros.
    pub(super) fn write_compared(&self, chunk: &dyn Fn(usize) -> Value) {
        let (b, simd) = (self.b, self.lanes(self.sew()));
        let (mut words, mut chunks) = (SmallVec::<[Value; 2]>::new(), SmallVec::<[Value; 4]>::new());
        for index in 0..self.chunks(simd.size) {
            chunks.push(chunk(index));
            let (bits, first) = (b.op(Op::SignBits, simd.form(), &[chunks[index]]), index * simd.count());
            match words.get_mut(first / 64) {
                Some(word) => *word = b.or(*word, b.shl(bits, first as i64 % 64)),
                None => words.push(bits),
            }
        }
        self.write_mask(&words);
        for (index, &lanes) in chunks.iter().enumerate().filter(|_| !self.masked) {
            self.note_spread(self.layout.vd.first, simd.size, index, lanes);
        }
    }
}

/// `operation` must work on words and on vectors alike.
pub fn combine(site: &Site, operation: fn(&Builder, Value, Value) -> Value) -> Expanded {
    (site.words() <= MAX_WORDS).then_some(())?;
    let (vd, vs2, vs1) = (site.layout.vd.first, site.layout.vs2.first, site.layout.vs1.first);
    let spreads = site.b.vector_facts.borrow().spreads.clone();
    let pairs = spreads.iter().filter(|spread| spread.register == vs2 && spread.vl >= site.vl).filter_map(|spread| {
        let other = site.find_spread(vs1, spread.size, spread.chunk)?;
        Some((spread.size, spread.chunk, operation(site.b, spread.lanes, other)))
    });
    let combined: SmallVec<[_; 4]> = pairs.collect();
    let word = |word| operation(site.b, site.mask_word(vs2, word), site.mask_word(vs1, word));
    site.write_mask(&(0..site.words()).map(word).collect::<SmallVec<[_; MAX_WORDS]>>());
    combined.into_iter().for_each(|(size, chunk, lanes)| site.note_spread(vd, size, chunk, lanes));
    Some(())
}

pub fn count(site: &Site) -> Expanded {
    let counts = (0..site.words()).map(|word| site.b.unary(Op::Ctpop, site.active_bits(site.layout.vs2.first, word)));
    site.b.set_x(site.insn.rd, counts.reduce(|sum, count| site.b.add(sum, count))?);
    Some(())
}

pub fn find_first(site: &Site) -> Expanded {
    let b = site.b;
    let first = (0..site.words()).rev().fold(b.int(-1), |later, word| {
        let bits = site.active_bits(site.layout.vs2.first, word);
        b.movcond(Cond::Ne, bits, 0, b.add(b.unary(Op::Ctz, bits), 64 * word as i64), later)
    });
    b.set_x(site.insn.rd, first);
    Some(())
}

/// `operation` gets a word of active bits, and that word less one.
pub fn around_first(site: &Site, operation: fn(&Builder, Value, Value) -> Value) -> Expanded {
    (site.words() <= MAX_WORDS).then_some(())?;
    let (b, mut seen) = (site.b, site.b.int(0));
    let word = |word| {
        let bits = site.active_bits(site.layout.vs2.first, word);
        let result = b.movcond(Cond::Eq, seen, 0, operation(b, bits, b.sub(bits, 1)), 0);
        seen = b.or(seen, bits);
        result
    };
    site.write_mask(&(0..site.words()).map(word).collect::<SmallVec<[_; MAX_WORDS]>>());
    Some(())
}

/// Sums within a chunk by doubling steps, and adds the total of the chunks before.
pub fn running_count(site: &Site) -> Expanded {
    let (simd, mut total) = (site.lanes(site.sew()), None);
    site.write(site.layout.vd, |chunk| {
        // A set bit is minus one here.
        let bits = site.or_else(simd.size, chunk, site.spread(site.layout.vs2.first, simd.size, chunk), 0);
        let add_lower = |sums, step: u32| {
            simd.add(
                sums,
                simd.pick(CHUNK, |byte| CHUNK + byte - (simd.size << step), |chunk| [simd.splat(0), sums][chunk]),
            )
        };
        let sums = (0..simd.count().ilog2()).fold(bits, add_lower);
        let sums = total.map_or(sums, |total| simd.add(sums, total));
        total = Some(simd.broadcast(sums, simd.count() - 1));
        simd.sub(bits, sums)
    });
    Some(())
}
