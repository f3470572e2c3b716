//! `Code` as bytes, which only the same build of rvrun can read back.

use crate::code::{Relocation, Transfer};
use crate::{Code, Held, stubs};
use bytes::{Buf, BufMut, TryGetError};
use rvrun_ir::Link;

const TRANSFERS: [Transfer; 3] = [Transfer::Jump, Transfer::Branch, Transfer::Call];

/// The tags of relocations. Those of links follow, one for each link and transfer.
const GUEST: u8 = 0;
const HOST: u8 = 1;
const OWN_STUB: u8 = 2;
const OWN_COUNTER: u8 = 3;
const OWN_RUNS: u8 = 4;
const LINKS: u8 = 5;

/// rvrun's functions move together from run to run, so they are stored by their distance from this one.
pub(crate) fn anchor() -> usize {
    stubs::enter as *const () as usize
}

impl Code {
    pub fn encode(&self, out: &mut Vec<u8>) {
        for count in [self.bytes.len(), self.relocations.len(), self.accesses.len(), self.held.len()] {
            out.put_u32_le(count as u32);
        }
        out.extend_from_slice(&self.bytes);
        for &(offset, relocation) in &self.relocations {
            let (tag, value) = match relocation {
                Relocation::Guest(offset) => (GUEST, offset),
                Relocation::Host(address) => (HOST, address.wrapping_sub(anchor()) as i64),
                Relocation::OwnStub => (OWN_STUB, 0),
                Relocation::OwnCounter => (OWN_COUNTER, 0),
                Relocation::OwnRuns => (OWN_RUNS, 0),
                Relocation::Link { target, link, kind } => (LINKS + 2 * kind as u8 + link as u8, target),
            };
            out.put_u32_le(offset);
            out.put_i64_le(value << 8 | i64::from(tag));
        }
        for &(host, guest) in &self.accesses {
            out.put_u32_le(host);
            out.put_i32_le(guest);
        }
        for (offset, held) in &self.held {
            out.put_u32_le(*offset);
            out.put_slice(&held.0);
        }
    }

    /// Becomes the code that `encode` wrote at the start of `input`.
    pub fn decode(&mut self, input: &mut &[u8]) -> Result<(), TryGetError> {
        self.clear();
        let [bytes, relocations, accesses, held] =
            [input.try_get_u32_le()?, input.try_get_u32_le()?, input.try_get_u32_le()?, input.try_get_u32_le()?];
        self.bytes.resize(bytes as usize, 0);
        input.try_copy_to_slice(&mut self.bytes)?;
        for _ in 0..relocations {
            let (offset, word) = (input.try_get_u32_le()?, input.try_get_i64_le()?);
            let relocation = match (word as u8, word >> 8) {
                (GUEST, offset) => Relocation::Guest(offset),
                (HOST, distance) => Relocation::Host(anchor().wrapping_add(distance as usize)),
                (OWN_STUB, _) => Relocation::OwnStub,
                (OWN_COUNTER, _) => Relocation::OwnCounter,
                (OWN_RUNS, _) => Relocation::OwnRuns,
                (tag, target) => {
                    let (link, kind) = ((tag - LINKS) % 2, usize::from(tag - LINKS) / 2);
                    Relocation::Link { target, link: Link::from_byte(link), kind: TRANSFERS[kind] }
                }
            };
            self.relocations.push((offset, relocation));
        }
        for _ in 0..accesses {
            self.accesses.push((input.try_get_u32_le()?, input.try_get_i32_le()?));
        }
        for _ in 0..held {
            self.held.push((input.try_get_u32_le()?, Held(input.try_get_u128_le()?.to_le_bytes())));
        }
        Ok(())
    }
}
