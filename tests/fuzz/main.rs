//! Damaged input to everything that reads input. Nothing may panic, hang, or allocate out of proportion.

#[path = "../support/guest.rs"]
#[expect(dead_code, reason = "only the tests of the command use all of it")]
mod guest;
#[path = "../support/properties.rs"]
#[expect(dead_code, reason = "only the tests of the engines use all of it")]
mod properties;

mod allocation;
mod code;
mod elf;
mod texts;
