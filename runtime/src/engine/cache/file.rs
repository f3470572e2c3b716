//! The format of a cache file: records in the order of their offsets, after an index of them.
//!
//! ```text
//! file:    count: u32, then (offset: u32, position: u32) for each record, then the records
//! record:  checksum: u64, length: u32, offset: u32, variant: u64, body
//! ```
//!
//! Nothing is read ahead. The index is only a hint, and a record counts only if its checksum holds.
//! That covers the file's name, so a cut, damaged or foreign record is as good as absent.

use bytes::{Buf, BufMut};
use memmap2::Mmap;
use std::cell::Cell;
use std::io::{self, Write};
use xxhash_rust::xxh3::xxh3_64;

const CHECKSUM_BYTES: usize = 8;
const HEADER_BYTES: usize = CHECKSUM_BYTES + 16;

const NEAR_ITEMS: usize = 16;

/// Says which translation a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId {
    /// Of its entry, in the guest's file.
    pub offset: u32,
    pub variant: u64,
}

fn checksum(name: u128, bytes: &[u8]) -> u64 {
    xxh3_64(bytes) ^ name as u64
}

fn offset_of(item: &[u8; 8]) -> u32 {
    u64::from_le_bytes(*item) as u32
}

/// Adds a record, whose body `encode` writes, to `out`.
pub fn append_record(name: u128, id: RecordId, out: &mut Vec<u8>, encode: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.put_bytes(0, CHECKSUM_BYTES + 4);
    out.put_u32_le(id.offset);
    out.put_u64_le(id.variant);
    encode(out);
    let length = (out.len() - start) as u32;
    let (mut sum, rest) = out[start..].split_at_mut(CHECKSUM_BYTES);
    rest[..4].copy_from_slice(&length.to_le_bytes());
    sum.put_u64_le(checksum(name, rest));
}

/// A whole record, not yet checked.
#[derive(Clone, Copy)]
struct Record<'a> {
    id: RecordId,
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    fn at_start_of(bytes: &'a [u8]) -> Option<Record<'a>> {
        let mut header = bytes.get(CHECKSUM_BYTES..HEADER_BYTES)?;
        let (length, offset, variant) = (header.get_u32_le() as usize, header.get_u32_le(), header.get_u64_le());
        Some(Record {
            id: RecordId { offset, variant },
            bytes: bytes.get(..length).filter(|_| length >= HEADER_BYTES)?,
        })
    }

    fn is_intact(self, name: u128) -> bool {
        let (mut sum, rest) = self.bytes.split_at(CHECKSUM_BYTES);
        sum.get_u64_le() == checksum(name, rest)
    }
}

pub struct CacheFile {
    name: u128,
    content: Option<Mmap>,
    /// Where in the index the last search ended. The next one usually ends near it.
    cursor: Cell<usize>,
}

/// The records of a new file, in order.
pub struct Merged<'a>(Vec<Record<'a>>);

impl CacheFile {
    pub fn new(name: u128, content: Option<Mmap>) -> CacheFile {
        CacheFile { name, content, cursor: Cell::new(0) }
    }

    fn bytes(&self) -> &[u8] {
        self.content.as_deref().unwrap_or_default()
    }

    fn index(&self) -> &[[u8; 8]] {
        let mut bytes = self.bytes();
        let count = bytes.try_get_u32_le().unwrap_or(0);
        bytes.as_chunks().0.get(..count as usize).unwrap_or_default()
    }

    fn record(&self, item: [u8; 8]) -> Option<Record<'_>> {
        Record::at_start_of(self.bytes().get((u64::from_le_bytes(item) >> 32) as usize..)?)
    }

    /// The index from the first record at `offset` on.
    fn index_from(&self, offset: u32) -> &[[u8; 8]] {
        let (index, is_before) = (self.index(), |item: &[u8; 8]| offset_of(item) < offset);
        let near = self.cursor.get().saturating_sub(NEAR_ITEMS)..self.cursor.get() + NEAR_ITEMS;
        let first = match index.get(near.clone()) {
            Some(items @ [low, .., high]) if is_before(low) && !is_before(high) => {
                near.start + items.partition_point(is_before)
            }
            _ => index.partition_point(is_before),
        };
        self.cursor.set(first);
        &index[first..]
    }

    /// Where records may be, from `offset` on.
    pub fn offsets_from(&self, offset: u32) -> impl Iterator<Item = u32> {
        self.index_from(offset).iter().map(offset_of)
    }

    /// The body of the record `id`.
    pub fn find(&self, id: RecordId) -> Option<&[u8]> {
        let items = self.index_from(id.offset).iter().take_while(|item| offset_of(item) == id.offset);
        let mut records = items.filter_map(|&item| self.record(item));
        records
            .find(|record| record.id == id && record.is_intact(self.name))
            .map(|record| &record.bytes[HEADER_BYTES..])
    }

    /// This file's intact records and those of `pending`. Of two with one id, the later stays.
    pub fn merge<'a>(&'a self, mut pending: &'a [u8]) -> Merged<'a> {
        let stored = self.index().iter().filter_map(|&item| self.record(item));
        let mut records: Vec<_> = stored.filter(|record| record.is_intact(self.name)).collect();
        while let Some(record) = Record::at_start_of(pending) {
            records.push(record);
            pending.advance(record.bytes.len());
        }
        records.sort_by_key(|record| record.id);
        Merged(records.chunk_by(|a, b| a.id == b.id).map(|versions| versions[versions.len() - 1]).collect())
    }
}

impl Merged<'_> {
    fn index_bytes(&self) -> usize {
        if self.0.is_empty() { 0 } else { 4 + 8 * self.0.len() }
    }

    pub fn size(&self) -> usize {
        self.index_bytes() + self.0.iter().map(|record| record.bytes.len()).sum::<usize>()
    }

    /// With no records the file is empty, and only shows that the guest's file has been seen.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        out.write_all(&(self.0.len() as u32).to_le_bytes())?;
        let mut position = self.index_bytes() as u64;
        for record in &self.0 {
            out.write_all(&(position << 32 | u64::from(record.id.offset)).to_le_bytes())?;
            position += record.bytes.len() as u64;
        }
        self.0.iter().try_for_each(|record| out.write_all(record.bytes))
    }
}
