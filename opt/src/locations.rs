//! The many-to-many relation between memory locations and the values that they hold.
//!
//! One value may be stored in several locations, and a location's content may have several copies.
//! The relation is a set of pairs kept in two orders, by location and by value, so that every
//! question is a binary search and a walk over its answers. Sorted vectors are cheap to clone, which
//! the passes do at each branch.

use rvrun_ir::{EnvAccess, MemOp, Type, Value};
use std::ops::Range;

/// No location is larger, which bounds the search for those that overlap a range.
const MAX_SIZE: i64 = Type::Wide.bytes() as i64;

/// Some bytes of memory, read as one type. An integer may be narrower than its type: the values
/// that hold it then agree with it in their low bytes only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub base: Value,
    pub offset: i32,
    pub size: u8,
    pub ty: Type,
}

impl Location {
    pub fn in_env(access: EnvAccess) -> Location {
        Location { base: Value::ENV, offset: access.offset as i32, size: access.size.bytes() as u8, ty: access.ty }
    }

    /// The access to `env` that loads or stores this location.
    pub fn access(self) -> EnvAccess {
        EnvAccess { offset: self.offset as u32, size: MemOp::signed(self.size.into()), ty: self.ty }
    }

    pub fn bytes(self) -> Range<i64> {
        self.offset.into()..i64::from(self.offset) + i64::from(self.size)
    }

    pub fn overlaps(self, bytes: &Range<i64>) -> bool {
        self.bytes().start < bytes.end && bytes.start < self.bytes().end
    }
}

/// Relates locations to values. With `()` for the values it is a set of locations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocationMap<V = Value> {
    by_location: Vec<(Location, V)>,
    by_value: Vec<(V, Location)>,
}

impl<V> Default for LocationMap<V> {
    fn default() -> Self {
        LocationMap { by_location: Vec::new(), by_value: Vec::new() }
    }
}

/// The run of a sorted slice from the first item that is not `before` to the last that is `within`.
fn run<T>(items: &[T], before: impl Fn(&T) -> bool, within: impl Fn(&T) -> bool) -> Range<usize> {
    let start = items.partition_point(before);
    start..start + items[start..].iter().take_while(|item| within(item)).count()
}

impl<V: Copy + Ord> LocationMap<V> {
    /// Records that `location` holds `value`, besides any other copies.
    pub fn add(&mut self, location: Location, value: V) {
        if let Err(index) = self.by_location.binary_search(&(location, value)) {
            self.by_location.insert(index, (location, value));
            let index = self.by_value.partition_point(|pair| *pair < (value, location));
            self.by_value.insert(index, (value, location));
        }
    }

    /// Forgets that `location` holds `value`.
    pub fn remove(&mut self, location: Location, value: V) {
        if let (Ok(first), Ok(second)) =
            (self.by_location.binary_search(&(location, value)), self.by_value.binary_search(&(value, location)))
        {
            self.by_location.remove(first);
            self.by_value.remove(second);
        }
    }

    /// How many pairs there are.
    pub fn len(&self) -> usize {
        self.by_location.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_location.is_empty()
    }

    pub fn clear(&mut self) {
        self.by_location.clear();
        self.by_value.clear();
    }

    /// The values that hold the content of exactly this location.
    pub fn values(&self, location: Location) -> impl Iterator<Item = V> {
        let found = run(&self.by_location, |pair| pair.0 < location, |pair| pair.0 == location);
        self.by_location[found].iter().map(|pair| pair.1)
    }

    /// The locations that hold `value`.
    pub fn locations(&self, value: V) -> impl Iterator<Item = Location> {
        let found = run(&self.by_value, |pair| pair.0 < value, |pair| pair.0 == value);
        self.by_value[found].iter().map(|pair| pair.1)
    }

    /// The pairs whose locations share a byte with `bytes` from `base`, whatever their types.
    pub fn overlapping(&self, base: Value, bytes: Range<i64>) -> impl Iterator<Item = (Location, V)> {
        let start = |pair: &(Location, V)| (pair.0.base, i64::from(pair.0.offset));
        let near = run(
            &self.by_location,
            |pair| start(pair) <= (base, bytes.start - MAX_SIZE),
            |pair| start(pair) < (base, bytes.end),
        );
        self.by_location[near].iter().copied().filter(move |pair| pair.0.overlaps(&bytes))
    }

    /// The pairs whose locations have every byte of `location`.
    pub fn covering(&self, location: Location) -> impl Iterator<Item = (Location, V)> {
        let bytes = location.bytes();
        let overlapping = self.overlapping(location.base, location.bytes());
        overlapping.filter(move |pair| pair.0.bytes().start <= bytes.start && bytes.end <= pair.0.bytes().end)
    }

    /// Forgets every location that shares a byte with `bytes` from `base`.
    pub fn kill(&mut self, base: Value, bytes: Range<i64>) {
        let first = |map: &Self| map.overlapping(base, bytes.clone()).next();
        while let Some((location, value)) = first(self) {
            self.remove(location, value);
        }
    }

    /// Forgets every location that holds `value`.
    pub fn forget(&mut self, value: V) {
        let first = |map: &Self| map.locations(value).next();
        while let Some(location) = first(self) {
            self.remove(location, value);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(Location, V) -> bool) {
        self.by_location.retain(|&(location, value)| keep(location, value));
        self.by_value.retain(|&(value, location)| keep(location, value));
    }

    /// All pairs, in the order of their locations.
    pub fn iter(&self) -> impl Iterator<Item = (Location, V)> {
        self.by_location.iter().copied()
    }

    /// Each value once, in order.
    pub fn distinct_values(&self) -> impl Iterator<Item = V> {
        self.by_value.chunk_by(|a, b| a.0 == b.0).map(|pairs| pairs[0].0)
    }
}
