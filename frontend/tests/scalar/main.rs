//! Known values of the scalar instructions, by the evaluator.

#[path = "../hart/mod.rs"]
mod hart;

mod integer;
mod system;
