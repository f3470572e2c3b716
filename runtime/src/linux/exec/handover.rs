//! What rvrun tells the next rvrun across an `execve`.
//!
//! The command line is `rvrun --handover STATE OPTIONS -- NAME ARGUMENTS`, and the environment is
//! the guest's, with the entries disguised that the host's loader or rvrun itself would act on.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use crate::linux::invocation::SETTING_PREFIXES;
use crate::linux::limits::Limits;

/// The option whose value belongs in [`Launch::handover`](crate::linux::Launch::handover).
pub const HANDOVER_OPTION: &str = "--handover";

const DISGUISE: &[u8] = b"%";
const DISGUISED: [&[u8]; 4] = [b"LD_", b"GLIBC_", b"MALLOC_", DISGUISE];

#[derive(Debug, PartialEq, Eq)]
pub struct Handover {
    /// The program's open file.
    pub descriptor: RawFd,
    pub is_interpreter: bool,
    pub limits: Limits,
}

impl fmt::Display for Handover {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{},{}", self.descriptor, self.is_interpreter)?;
        self.limits.0.iter().try_for_each(|limit| match limit {
            Some([soft, hard]) => write!(out, ",{soft}:{hard}"),
            None => write!(out, ","),
        })
    }
}

impl Handover {
    pub fn parse(text: &OsStr) -> Option<Self> {
        let mut fields = text.to_str()?.split(',');
        let (descriptor, is_interpreter) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let mut limits = Limits::default();
        for limit in &mut limits.0 {
            if let Some((soft, hard)) = fields.next()?.split_once(':') {
                *limit = Some([soft.parse().ok()?, hard.parse().ok()?]);
            }
        }
        Some(Self { descriptor, is_interpreter, limits })
    }
}

/// The guest's entry for one that may be disguised.
pub fn reveal(entry: &OsStr) -> OsString {
    OsStr::from_bytes(entry.as_bytes().strip_prefix(DISGUISE).unwrap_or(entry.as_bytes())).to_owned()
}

pub fn disguise(entry: &CStr) -> CString {
    match DISGUISED.iter().chain(&SETTING_PREFIXES).any(|prefix| entry.to_bytes().starts_with(prefix)) {
        true => super::c_string(&[DISGUISE, entry.to_bytes()].concat()),
        false => entry.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_state_survives_its_text_form() {
        let state = Handover { descriptor: 7, is_interpreter: true, limits: Limits([None, Some([1, u64::MAX])]) };
        assert_eq!(Handover::parse(state.to_string().as_ref()), Some(state));
        assert_eq!(Handover::parse("7,true".as_ref()), None);
    }
}
