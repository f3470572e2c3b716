//! What suites need to make guests of their own: random numbers and an executable file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

pub const PAGE: usize = 4096;

/// SplitMix64. A seed always gives the same numbers.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

/// Writes a static executable that starts at the first byte of `code`. Both addresses are those of pages.
pub fn write_executable(path: &Path, code: (u64, &[u8]), data: (u64, &[u8])) -> Result<()> {
    const READ_EXECUTE: u64 = 5;
    const READ_WRITE: u64 = 6;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    // An executable for RISC-V, of version 1. Then the entry, and the offsets of segments and sections.
    file.extend([2_u16, 243, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([code.0, 64, 0].map(u64::to_le_bytes).concat());
    // Compressed code and the ABI of doubles. Then the sizes and counts of the headers.
    file.extend([5_u16, 0, 64, 56, 2, 64, 0, 0].map(u16::to_le_bytes).concat());
    let mut offset = PAGE;
    for ((address, bytes), rights) in [(code, READ_EXECUTE), (data, READ_WRITE)] {
        let size = bytes.len() as u64;
        file.extend(
            [rights << 32 | 1, offset as u64, address, address, size, size, PAGE as u64].map(u64::to_le_bytes).concat(),
        );
        offset += bytes.len().next_multiple_of(PAGE);
    }
    for (_, bytes) in [code, data] {
        file.resize(file.len().next_multiple_of(PAGE), 0);
        file.extend(bytes);
    }
    fs::write(path, file)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
