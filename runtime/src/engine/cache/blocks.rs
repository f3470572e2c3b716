//! Keeps a run's baseline blocks, and adds them to bundles as it ends.
//!
//! The body of a bundle's record is the source of all its blocks, and then the bundle.

use super::super::compiled::Compiled;
use super::super::source::Source;
use super::super::translations::Key;
use super::file::{CacheFile, RecordId, append_record};
use rustc_hash::FxHashSet;
use rvrun_backend::{Bundle, BundleBuilder};
use rvrun_ir::Link;

#[derive(Default)]
pub struct NewBlocks {
    blocks: Vec<Block>,
    bytes: Vec<u8>,
    /// The stored bundles that were made from other bytes than the guest has now.
    pub stale: FxHashSet<RecordId>,
}

struct Block {
    bundle: RecordId,
    offset: u16,
    link: Link,
    /// Of its encoding.
    start: u32,
}

/// Fills `source` from the `body` of a record, for the guest address `base`.
pub fn decode_bundle<'a>(mut body: &'a [u8], base: u64, source: &mut Source) -> Option<Bundle<'a>> {
    source.decode(base, &mut body).ok()?;
    Bundle::parse(body)
}

impl NewBlocks {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn add(&mut self, bundle: RecordId, key: Key, compiled: &Compiled) {
        let (offset, start) = ((key.pc - key.window()) as u16, self.bytes.len() as u32);
        self.blocks.push(Block { bundle, offset, link: key.link, start });
        compiled.encode(key.window(), &mut self.bytes);
    }

    /// Appends to `out` a record for each bundle of the file `name` that gains a block.
    pub fn append_records(&mut self, name: u128, stored: &CacheFile, out: &mut Vec<u8>) {
        // Blocks stay in the order in which they first ran, so that many fall through to the next.
        self.blocks.sort_by_key(|block| block.bundle);
        let (mut compiled, mut source) = (Compiled::default(), Source::default());
        for blocks in self.blocks.chunk_by(|a, b| a.bundle == b.bundle) {
            let id = blocks[0].bundle;
            source.clear();
            let old = stored.find(id).filter(|_| !self.stale.contains(&id));
            let (mut builder, mut has_grown) =
                (BundleBuilder::new(old.and_then(|body| decode_bundle(body, 0, &mut source))), false);
            for block in blocks {
                compiled.decode(0, &self.bytes[block.start as usize..]).expect("this run encoded it");
                if builder.add(&compiled.code, block.offset, block.link, compiled.blocks[0].1.to_bits()) {
                    source.append(&compiled.source);
                    has_grown = true;
                }
            }
            if has_grown {
                append_record(name, id, out, |out| {
                    source.encode(0, out);
                    builder.write(out);
                });
            }
        }
    }
}
