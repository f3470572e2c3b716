//! Adds the ops by which a backend keeps words of `env` in its registers. None changes what the code does.

pub mod carried;
pub mod holds;
pub mod splits;
