//! The words of `env` that follow its header, which a backend may keep in registers.
//!
//! A frontend puts there what its guest uses most.

use crate::Header;

pub const COUNT: usize = 32;

pub const fn offset(index: usize) -> u32 {
    (size_of::<Header>() + 8 * index) as u32
}

/// The index of the word that starts at `offset`.
pub fn index(offset: u32) -> Option<usize> {
    let distance = offset.checked_sub(self::offset(0))? as usize;
    (distance.is_multiple_of(8) && distance < 8 * COUNT).then_some(distance / 8)
}

/// These go from function to function in registers, which `take` and `pass` reach.
pub const CARRIED: [u32; 6] = [offset(10), offset(11), offset(12), offset(13), offset(14), offset(15)];

/// This has a register to itself, so that a load or a store of it is a move.
pub const RESIDENT: u32 = offset(2);
