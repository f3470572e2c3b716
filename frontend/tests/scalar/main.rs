//! Known values of the scalar instructions, by the evaluator.

#[path = "../hart/mod.rs"]
mod hart;

mod float;
mod integer;
mod system;
