//! Groups a trip's accesses by the pointer that they move with.

use super::Refusal;
use super::graph::Graph;
use super::motion::Motion;
use super::trip::{Access, Trip};
use rvrun_ir::Value;
use std::ops::Range;

/// Offsets from a base stay far from overflowing, and fit an instruction.
const MAX_OFFSET: i64 = 1 << 24;

/// Loads from one base, or stores that together fill each step of it.
pub struct Stream {
    pub base: Value,
    pub step: i64,
    pub is_store: bool,
    /// From the first byte to the last, in one trip.
    pub bytes: Range<i64>,
    /// Likewise for the numbers of its accesses in the trip.
    pub order: Range<usize>,
    pub accesses: Vec<Access>,
}

impl Stream {
    pub fn size(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }

    fn add(&mut self, number: usize, access: Access) {
        let bytes = access.bytes();
        self.bytes = self.bytes.start.min(bytes.start)..self.bytes.end.max(bytes.end);
        self.order.end = number + 1;
        self.accesses.push(access);
    }

    /// Whether a round of `lanes` trips loads some byte more than once, other than by one fixed load.
    pub fn overlaps_itself(&self, lanes: i64) -> bool {
        let meet = |a: &Access, b: &Access, lag: i64| {
            let (a_bytes, b_bytes, shift) = (a.bytes(), b.bytes(), lag * self.step);
            (a.value != b.value || shift != 0)
                && a_bytes.start < b_bytes.end + shift
                && b_bytes.start + shift < a_bytes.end
        };
        self.accesses.iter().any(|a| self.accesses.iter().any(|b| (0..lanes).any(|lag| meet(a, b, lag))))
    }

    /// Whether its accesses reach each byte of a step once.
    fn is_dense(&self) -> bool {
        let count = |byte| self.accesses.iter().filter(|access| access.bytes().contains(&byte)).count();
        self.size() == self.step.abs() && self.bytes.clone().all(|byte| count(byte) == 1)
    }
}

impl Access {
    pub fn bytes(&self) -> Range<i64> {
        self.address.offset..self.address.offset + i64::from(self.size)
    }
}

pub fn find(graph: &Graph, motion: &mut Motion, trip: &Trip) -> Result<Vec<Stream>, Refusal> {
    let mut streams: Vec<Stream> = Vec::new();
    for (number, &access) in trip.accesses.iter().enumerate() {
        let (base, is_store) = (access.address.base, access.is_store);
        let is_near = (-MAX_OFFSET..MAX_OFFSET).contains(&access.address.offset);
        let step = motion.step(graph, base).filter(|_| is_near).ok_or("an address moves irregularly")?;
        // This load runs before the checks, so its address must be right without them.
        if step == 0 && streams.iter().any(|stream| stream.is_store) && graph.has_load(base) {
            return Err("a store may change a pointer");
        }
        // Against a store from the same base, each load is judged by itself, at no cost.
        let is_updated = trip.accesses.iter().any(|other| other.is_store && other.address.base == base);
        let takes = |stream: &&mut Stream| {
            let span = stream.bytes.end.max(access.bytes().end) - stream.bytes.start.min(access.bytes().start);
            (stream.base, stream.is_store) == (base, is_store)
                && if is_store { span <= step.abs() } else { !is_updated }
        };
        match streams.iter_mut().find(takes) {
            Some(stream) => stream.add(number, access),
            None => {
                let (bytes, order) = (access.bytes(), number..number + 1);
                streams.push(Stream { base, step, is_store, bytes, order, accesses: vec![access] });
            }
        }
    }
    match streams.iter().all(|stream| !stream.is_store || stream.is_dense()) {
        true => Ok(streams),
        false => Err("its stores do not fill a row"),
    }
}
