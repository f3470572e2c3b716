//! The randomness that rvrun itself gives the guest. With a seed it is the same in every run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

static IS_SEEDED: AtomicBool = AtomicBool::new(false);
static STATE: AtomicU64 = AtomicU64::new(0);

/// Makes `fill` repeatable, for the whole process.
pub fn seed(seed: u64) {
    STATE.store(seed, Ordering::Relaxed);
    IS_SEEDED.store(true, Ordering::Relaxed);
}

/// Fills up to 256 bytes, and says whether it could. The kernel has nothing to give early in its life.
pub fn fill(bytes: &mut [u8]) -> bool {
    if !IS_SEEDED.load(Ordering::Relaxed) {
        // SAFETY: the call writes at most `bytes`.
        return unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), libc::GRND_NONBLOCK) } > 0;
    }
    for chunk in bytes.chunks_mut(8) {
        // A counter with an odd step, whose bits a wide multiplication mixes.
        let count = STATE.fetch_add(0xa076_1d64_78bd_642f, Ordering::Relaxed).wrapping_add(1);
        let product = u128::from(count) * u128::from(count ^ 0xe703_7ed1_a0b4_28db);
        chunk.copy_from_slice(&((product >> 64 ^ product) as u64).to_le_bytes()[..chunk.len()]);
    }
    true
}
