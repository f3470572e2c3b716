//! The `rvrun` command, from end to end.

mod cache;
#[path = "../support/guest.rs"]
mod guest;
mod optimizer;
mod options;
mod reports;
mod running;
mod traces;
