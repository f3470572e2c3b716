//! What rvrun tells the next rvrun across an `execve`.
//!
//! The command line is `rvrun --handover STATE OPTIONS -- NAME ARGUMENTS`, and the environment is
//! the guest's, with the entries disguised that the host's loader or rvrun itself would act on.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use crate::linux::limits::Limits;

/// The option whose value belongs in [`Launch::handover`](crate::linux::Launch::handover).
pub const HANDOVER_OPTION: &str = "--handover";

const DISGUISE: &[u8] = b"%";
const DISGUISED: [&[u8]; 6] = [b"LD_", b"GLIBC_", b"MALLOC_", b"QEMU_", b"RVRUN_", DISGUISE];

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

    /// The guest's environment, with any entries that are not `NAME=value`.
    pub fn environment() -> Vec<OsString> {
        // SAFETY: `environ` is a list of C strings that ends with null, and there is no other thread.
        let entry =
            |index| unsafe { (*libc::environ.add(index)).as_ref().map(|first| CStr::from_ptr(first).to_bytes()) };
        let reveal = |entry: &[u8]| OsStr::from_bytes(entry.strip_prefix(DISGUISE).unwrap_or(entry)).to_owned();
        (0..).map_while(entry).map(reveal).collect()
    }
}

pub fn disguise(entry: &CStr) -> CString {
    match DISGUISED.iter().any(|prefix| entry.to_bytes().starts_with(prefix)) {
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
