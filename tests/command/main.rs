//! The `rvrun` command, from end to end.

#[path = "../support/guest.rs"]
mod guest;
mod running;
mod traces;
