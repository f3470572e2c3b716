//! The micro-op IR of rvrun: ops, builder, text form, verifier and evaluator.
