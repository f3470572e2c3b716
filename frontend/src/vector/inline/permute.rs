//! Expands the instructions that move elements about.

use super::registers::Spread;
use super::{CHUNK, Expanded, Site};
use crate::vector::shape::Part;
use rvrun_ir::{Cond, Edge, Op, Type, Value};

/// An index that is not known takes a lookup in each chunk of the source, for each of the result.
const MAX_LOOKUPS: usize = 16;
/// A byte holds a place in the source, or one before or after it that must not wrap into it.
const MAX_SOURCE_BYTES: usize = 128;

impl Site<'_, '_> {
    fn source_bytes(&self) -> usize {
        self.vlmax() * self.sew()
    }

    /// A chunk of `vs2`, with zeros from VLMAX on.
    fn source(&self, chunk: usize) -> Value {
        let simd = self.lanes(1);
        match self.source_bytes().saturating_sub(CHUNK * chunk).min(CHUNK) {
            0 => simd.splat(0),
            CHUNK => self.get(self.layout.vs2.first, chunk, CHUNK),
            bytes => simd.and(self.get(self.layout.vs2.first, chunk, bytes), simd.low_bytes(bytes)),
        }
    }

    /// A chunk of the result, whose bytes come from `distance` bytes further on in `vs2`.
    fn slid(&self, chunk: usize, distance: isize) -> Value {
        // What comes from before the start is replaced, so it may come from the first chunk.
        let place = |byte: usize| {
            (CHUNK * chunk + byte).checked_add_signed(distance).unwrap_or((byte as isize + distance) as usize % CHUNK)
        };
        self.lanes(1).pick(self.used(self.sew(), chunk), place, |chunk| self.source(chunk))
    }

    fn can_look_up(&self, chunks: usize) -> bool {
        let lookups = self.source_chunks() * chunks;
        self.source_bytes() <= MAX_SOURCE_BYTES && lookups <= MAX_LOOKUPS
    }

    /// The bytes of `vs2` at `places`, which are in `chunks` or give zero.
    fn look_up(&self, places: Value, chunks: std::ops::Range<usize>) -> Value {
        let bytes = self.lanes(1);
        let found = chunks.map(|chunk| {
            let within = if chunk == 0 { places } else { bytes.sub(places, bytes.splat((CHUNK * chunk) as u64)) };
            bytes.shuffle(self.source(chunk), bytes.splat(0), within)
        });
        found.reduce(|all, next| bytes.or(all, next)).expect("there is a chunk")
    }

    fn source_chunks(&self) -> usize {
        self.source_bytes().div_ceil(CHUNK)
    }

    /// The scalar operand as a number of bytes, at most those of the source. If it is not known, it is
    /// in each byte of a vector.
    fn distance(&self) -> Option<Result<usize, Value>> {
        let (b, scalar, bytes) = (self.b, self.scalar()?, self.lanes(1));
        if let Some(known) = bytes.known(scalar) {
            return Some(Ok(known.min(self.vlmax() as u64) as usize * self.sew()));
        }
        let clamped = || b.binary(Op::Umin, scalar, self.vlmax() as i64);
        self.can_look_up(1).then(|| Err(bytes.dup(b.shl(clamped(), i64::from(self.sew().ilog2())))))
    }

    /// A chunk of `vs1` at SEW. An index that does not fit becomes another that is out of range.
    fn indices(&self, chunk: usize) -> Value {
        let (group, size) = (self.layout.vs1, usize::from(self.layout.vs1.size));
        if size <= self.sew() {
            return self.read_extended(group, self.sew(), chunk, false);
        }
        let wide = self.lanes(size);
        let clamped = |chunk| wide.op(Op::Umin, self.read(group, chunk), wide.splat(self.vlmax() as u64));
        let parts = size / self.sew();
        let place = |byte| byte / self.sew() * size + byte % self.sew();
        wide.pick(self.used(self.sew(), chunk), place, |part| clamped(parts * chunk + part))
    }

    /// What `row` gives for the chunk that holds element `index`. A search by branches finds that.
    fn by_chunk_of(&self, index: Value, row: impl Fn(usize) -> Vec<Value>) -> Vec<Value> {
        let (b, done, mut count) = (self.b, self.b.block(), 0);
        let mut pending = vec![(b.block(), 0..self.source_chunks() + 1)];
        b.br(pending[0].0);
        while let Some((block, firsts)) = pending.pop() {
            b.switch_to(block);
            if firsts.len() == 1 {
                let chunks = row(firsts.start);
                count = chunks.len();
                b.br(Edge { target: done, args: chunks.into_iter().collect() });
                continue;
            }
            let (middle, below, above) = (firsts.start.midpoint(firsts.end), b.block(), b.block());
            b.brcond(Cond::Geu, index, (middle * CHUNK / self.sew()) as i64, above, below);
            pending.extend([(above, middle..firsts.end), (below, firsts.start..middle)]);
        }
        b.switch_to(done);
        (0..count).map(|_| b.param(done, Type::Vec)).collect()
    }

    /// `count` chunks of `vs2`, from the one that holds element `index` on.
    fn chunks_from(&self, index: Value, count: usize) -> Vec<Value> {
        self.by_chunk_of(index, |first| (first..first + count).map(|chunk| self.source(chunk)).collect())
    }

    /// Each byte of a distance, without its whole chunks.
    fn within_chunk(&self, distance: Value) -> Value {
        self.lanes(1).and(distance, self.lanes(1).splat(CHUNK as u64 - 1))
    }

    /// The place of each byte in its element.
    fn within_lanes(&self) -> Value {
        self.lanes(1).constant(|byte| (byte % self.sew()) as u64)
    }

    /// The place of each byte of a chunk.
    fn places(&self, chunk: usize) -> Value {
        self.lanes(1).constant(|byte| (CHUNK * chunk + byte) as u64)
    }
}

pub fn slide_down(site: &Site) -> Expanded {
    let (distance, chunks, simd) = (site.distance()?, site.chunks(site.sew()), site.lanes(1));
    if let Some(bytes) = distance.err().filter(|_| !site.can_look_up(chunks)) {
        let places = simd.add(site.places(0), site.within_chunk(bytes));
        let row = site.chunks_from(site.scalar()?, chunks + 1);
        site.write(site.layout.vd, |chunk| simd.shuffle(row[chunk], row[chunk + 1], places));
        return Some(());
    }
    site.write(site.layout.vd, |chunk| match distance {
        Ok(bytes) => site.slid(chunk, bytes as isize),
        Err(bytes) => site.look_up(simd.add(site.places(chunk), bytes), chunk..site.source_chunks()),
    });
    Some(())
}

pub fn slide_up(site: &Site) -> Expanded {
    // The elements below the distance would have to be spared the ones.
    let distance = site.distance().filter(|_| !site.fills_inactive())?;
    let (simd, vd, chunks) = (site.lanes(1), site.layout.vd, site.chunks(site.sew()));
    let row = match distance {
        Err(_) if !site.can_look_up(chunks) => {
            let earlier = |skipped| (0..=chunks).map(|chunk| site.source(chunk.saturating_sub(skipped + 1))).collect();
            Some(site.by_chunk_of(site.scalar()?, earlier))
        }
        _ => None,
    };
    site.write(vd, |chunk| match distance.map(|bytes| (bytes, bytes.saturating_sub(CHUNK * chunk))) {
        Ok((_, CHUNK..)) => site.read(vd, chunk),
        Ok((bytes, 0)) => site.slid(chunk, -(bytes as isize)),
        Ok((bytes, kept)) => {
            simd.select(simd.low_bytes(kept), site.get(vd.first, chunk, kept), site.slid(chunk, -(bytes as isize)))
        }
        Err(bytes) => {
            let slid = match &row {
                Some(row) => {
                    simd.shuffle(row[chunk], row[chunk + 1], simd.sub(site.places(1), site.within_chunk(bytes)))
                }
                None => site.look_up(simd.sub(site.places(chunk), bytes), 0..chunk + 1),
            };
            simd.select(simd.cmp(Cond::Ltu, site.places(chunk), bytes), site.read(vd, chunk), slid)
        }
    });
    Some(())
}

pub fn slide_one_up(site: &Site) -> Expanded {
    slide_one(site, -(site.sew() as isize), 0)
}

pub fn slide_one_down(site: &Site) -> Expanded {
    let Some(vl) = site.run_time_vl else { return slide_one(site, site.sew() as isize, site.vl - 1) };
    let simd = site.lanes(site.sew());
    let (last, copies) = (site.b.sub(vl, 1), simd.dup(site.scalar()?));
    site.write(site.layout.vd, |chunk| {
        simd.select(site.lanes_below(simd.size, chunk, last, site.vl), site.slid(chunk, simd.size as isize), copies)
    });
    Some(())
}

fn slide_one(site: &Site, distance: isize, entering: usize) -> Expanded {
    let (simd, scalar) = (site.lanes(site.sew()), site.scalar()?);
    site.write(site.layout.vd, |chunk| match site.slid(chunk, distance) {
        slid if chunk == entering / simd.count() => simd.set(slid, entering % simd.count(), scalar),
        slid => slid,
    });
    Some(())
}

pub fn broadcast(site: &Site) -> Expanded {
    let (simd, bytes) = (site.lanes(site.sew()), site.lanes(1));
    let copies = match site.distance()? {
        Ok(place) => simd.broadcast(site.source(place / CHUNK), place % CHUNK / simd.size),
        Err(place) if site.source_chunks() <= 2 => {
            site.look_up(bytes.add(site.within_lanes(), place), 0..site.source_chunks())
        }
        Err(place) => {
            let places = bytes.add(site.within_lanes(), site.within_chunk(place));
            bytes.shuffle(site.chunks_from(site.scalar()?, 1)[0], bytes.splat(0), places)
        }
    };
    site.write(site.layout.vd, |_| copies);
    Some(())
}

pub fn gather(site: &Site) -> Expanded {
    let size = site.sew();
    site.can_look_up(site.chunks(size)).then_some(())?;
    let simd = site.lanes(size);
    site.write(site.layout.vd, |chunk| {
        let mut places = site.indices(chunk);
        if size > 1 {
            let first =
                simd.shift(Op::Shls, simd.op(Op::Umin, places, simd.splat(site.vlmax() as u64)), size.ilog2() as i64);
            let copies = simd.pick(CHUNK, |byte| byte - byte % size, |_| first);
            places = site.lanes(1).add(copies, site.within_lanes());
        }
        site.look_up(places, 0..site.source_chunks())
    });
    Some(())
}

/// Gathers the places of the chosen elements in the bytes of a word, so it takes at most eight.
pub fn compress(site: &Site) -> Expanded {
    let (b, size, bytes) = (site.b, site.sew(), site.lanes(1));
    let chunks = site.chunks(size);
    (site.vl <= 8 && chunks * chunks <= MAX_LOOKUPS).then_some(())?;
    let mask = site.active_bits(site.layout.vs1.first, 0);
    let prepend = |places, element: usize| {
        let longer = b.or(b.shl(places, 8), (element * size) as i64);
        b.movcond(Cond::Ne, b.and(mask, 1_i64 << element), 0, longer, places)
    };
    // A place that is left over has its top bit set.
    let firsts = site.lanes(8).dup((0..site.vl).rev().fold(b.int(-1), prepend));
    site.write(site.layout.vd, |chunk| {
        let copies = bytes.pick(CHUNK, |byte| (CHUNK * chunk + byte) / size % 8, |_| firsts);
        let found = site.look_up(bytes.or(copies, site.within_lanes()), chunk..chunks);
        let tail = if site.fills_tail() { bytes.splat(u64::MAX) } else { site.read(site.layout.vd, chunk) };
        bytes.select(bytes.cmp(Cond::Lt, copies, bytes.splat(0)), tail, found)
    });
    Some(())
}

pub fn to_first(site: &Site) -> Expanded {
    site.write_first(site.lanes(site.sew()).dup(site.scalar()?));
    Some(())
}

pub fn from_first(site: &Site) -> Expanded {
    let (b, simd) = (site.b, site.lanes(site.sew()));
    let chunk = site.get(site.layout.vs2.first, 0, simd.size);
    match site.shape.vd {
        Part::FReg => b.set_f(site.insn.rd, simd.number(chunk, 0)),
        _ if simd.size == 8 => b.set_x(site.insn.rd, simd.get(chunk, 0)),
        _ => b.set_x(site.insn.rd, b.sextract(simd.get(chunk, 0), 0, simd.bits())),
    }
    Some(())
}

pub fn move_whole(site: &Site) -> Expanded {
    let (vd, vs2) = (site.layout.vd, site.layout.vs2);
    let bytes = Some(usize::from(vd.count) * site.vlenb()).filter(|&bytes| bytes <= CHUNK * super::MAX_CHUNKS)?;
    let spreads = site.b.vector_facts.borrow().spreads.clone();
    if vd.count == 1 && (vd.first == 0 || vs2.first == 0) && site.vlenb() == CHUNK {
        // It is likely a mask, which is kept in words.
        (0..2).for_each(|word| site.store(vd.first, 8 * word, site.mask_word(vs2.first, word)));
    } else {
        (0..bytes / CHUNK).for_each(|chunk| site.store(vd.first, CHUNK * chunk, site.get(vs2.first, chunk, CHUNK)));
    }
    let copied = spreads.into_iter().filter(|spread| spread.register == vs2.first);
    site.b.vector_facts.borrow_mut().spreads.extend(copied.map(|spread| Spread { register: vd.first, ..spread }));
    Some(())
}
