//! How the vector registers and `vxsat` are stored.

use crate::MAX_VLEN;
use std::arch::x86_64::__m128i;

/// The size of the largest register group.
const GROUP_BYTES: usize = MAX_VLEN as usize;
/// Offsets wrap at this power of two, which is cheaper than to check them.
const SPAN: usize = 8 * GROUP_BYTES;
/// The most that one access takes: sixteen elements of the widest kind.
pub const WINDOW: usize = 128;

/// The registers, packed at the guest's VLEN so that a group is one run of bytes, and then room
/// for helpers to work in. That room is no part of the guest's state.
#[derive(Clone, Eq)]
#[repr(C, align(64))]
pub struct VectorFile(pub [u8; SPAN + WINDOW]);

impl VectorFile {
    pub const ZERO: VectorFile = VectorFile([0; _]);
    const REGISTER_BYTES: usize = 4 * GROUP_BYTES;

    /// Results wait here to be merged into their destination.
    pub const RESULT: usize = Self::REGISTER_BYTES;
    /// The bits of `v0`, each spread over an element.
    pub const CARRIES: usize = Self::RESULT + GROUP_BYTES;
    /// Copies of a scalar operand.
    pub const SPLAT: usize = Self::CARRIES + GROUP_BYTES;

    #[inline(always)]
    pub fn window(&self, offset: usize) -> &[u8; WINDOW] {
        self.0[offset % SPAN..].first_chunk().expect("a window fits after any offset")
    }

    #[inline(always)]
    pub fn window_mut(&mut self, offset: usize) -> &mut [u8; WINDOW] {
        self.0[offset % SPAN..].first_chunk_mut().expect("a window fits after any offset")
    }

    /// The element of `size` bytes at `offset`.
    #[inline(always)]
    pub fn get(&self, offset: usize, size: usize) -> u64 {
        element(self.window(offset), size)
    }

    #[inline(always)]
    pub fn set(&mut self, offset: usize, size: usize, value: u64) {
        set_element(self.window_mut(offset), size, value);
    }

    #[inline(always)]
    pub fn chunk(&self, offset: usize) -> __m128i {
        // SAFETY: a window is longer than a chunk, and any bits make one.
        unsafe { self.window(offset).as_ptr().cast::<__m128i>().read_unaligned() }
    }

    #[inline(always)]
    pub fn set_chunk(&mut self, offset: usize, chunk: __m128i) {
        // SAFETY: a window is longer than a chunk.
        unsafe { self.window_mut(offset).as_mut_ptr().cast::<__m128i>().write_unaligned(chunk) }
    }
}

/// The element of `size` bytes that `bytes` start with. A size of zero gives zero.
#[inline(always)]
pub fn element(bytes: &[u8], size: usize) -> u64 {
    #[inline(always)]
    fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
        *bytes.first_chunk().expect("the element is within the window")
    }
    match size {
        0 => 0,
        1 => bytes[0].into(),
        2 => u16::from_le_bytes(first(bytes)).into(),
        4 => u32::from_le_bytes(first(bytes)).into(),
        _ => u64::from_le_bytes(first(bytes)),
    }
}

#[inline(always)]
pub fn set_element(bytes: &mut [u8], size: usize, value: u64) {
    #[inline(always)]
    fn first<const N: usize>(bytes: &mut [u8]) -> &mut [u8; N] {
        bytes.first_chunk_mut().expect("the element is within the window")
    }
    match size {
        1 => bytes[0] = value as u8,
        2 => *first(bytes) = (value as u16).to_le_bytes(),
        4 => *first(bytes) = (value as u32).to_le_bytes(),
        _ => *first(bytes) = value.to_le_bytes(),
    }
}

impl PartialEq for VectorFile {
    fn eq(&self, other: &VectorFile) -> bool {
        self.0[..Self::REGISTER_BYTES] == other.0[..Self::REGISTER_BYTES]
    }
}

impl std::fmt::Debug for VectorFile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let chunks = self.0[..Self::REGISTER_BYTES].as_chunks().0.iter().map(|&chunk| u128::from_le_bytes(chunk));
        let set = chunks.enumerate().filter(|&(_, chunk)| chunk != 0);
        formatter.debug_map().entries(set.map(|(index, chunk)| (index, format!("{chunk:032x}")))).finish()
    }
}

/// A flag that is set if any of its bits is. Inline code ORs whole vectors into it.
#[derive(Clone, Copy, Debug, Eq)]
#[repr(transparent)]
pub struct Sticky(u128);

impl Sticky {
    pub fn new(is_set: bool) -> Sticky {
        Sticky(is_set.into())
    }

    pub fn is_set(self) -> bool {
        self.0 != 0
    }
}

impl PartialEq for Sticky {
    fn eq(&self, other: &Sticky) -> bool {
        self.is_set() == other.is_set()
    }
}
