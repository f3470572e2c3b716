//! The optimizer of rvrun: the location map and the passes.
