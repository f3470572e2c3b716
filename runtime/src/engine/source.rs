//! The guest bytes that a translation was made from.

use bytes::{Buf, BufMut, TryGetError};
use std::ops::Range;

#[derive(Default)]
pub struct Source {
    pub runs: Vec<Range<u64>>,
    /// Those of each run in turn.
    pub bytes: Vec<u8>,
}

impl Source {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.bytes.clear();
    }

    pub fn append(&mut self, other: &Source) {
        for run in &other.runs {
            match self.runs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => self.runs.push(run.clone()),
            }
        }
        self.bytes.extend_from_slice(&other.bytes);
    }

    /// Writes every address as an offset from `base`, which must fit 32 bits.
    pub fn encode(&self, base: u64, out: &mut Vec<u8>) {
        out.put_u32_le(self.runs.len() as u32);
        for run in &self.runs {
            [run.start, run.end].into_iter().for_each(|address| out.put_i32_le(address.wrapping_sub(base) as i32));
        }
        out.extend_from_slice(&self.bytes);
    }

    /// Becomes what `encode` wrote at the start of `input`.
    pub fn decode(&mut self, base: u64, input: &mut &[u8]) -> Result<(), TryGetError> {
        let address = |offset: i32| base.wrapping_add_signed(offset.into());
        self.runs.clear();
        for _ in 0..input.try_get_u32_le()? {
            self.runs.push(address(input.try_get_i32_le()?)..address(input.try_get_i32_le()?));
        }
        self.bytes.resize(self.runs.iter().map(|run| run.end.wrapping_sub(run.start) as usize).sum(), 0);
        input.try_copy_to_slice(&mut self.bytes)
    }
}
