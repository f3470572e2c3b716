//! The C integer types that `softfloat-sys` imports, as x86-64 Linux defines them.

#![no_std]
#![expect(non_camel_case_types, reason = "these are C's names")]

pub type uint_fast8_t = u8;
pub type int_fast32_t = i64;
pub type uint_fast32_t = u64;
pub type int_fast64_t = i64;
pub type uint_fast64_t = u64;
