//! The passes, one a file. Each opens with why it is right.

pub mod const_fold;
pub mod copy_prop;
pub mod dead_store;
pub mod flatten;
pub mod guest_copy;
pub mod hoist;
pub mod host_regs;
pub mod last_trip;
pub mod liveness;
pub mod lone_atomics;
pub mod mem_copy;
pub mod merge_bytes;
pub mod merge_shuffles;
pub mod peephole;
pub mod quiet_compare;
pub mod share;
pub mod sink;
pub mod sink_flags;
pub mod vectorize;
pub mod widen;
pub mod write_back;
