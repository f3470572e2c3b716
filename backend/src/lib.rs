//! The x86-64 side of rvrun: the baseline, the Cranelift lowering and the code arena.
