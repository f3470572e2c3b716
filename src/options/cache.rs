//! The options of the translation cache.

use super::Parsed;
use rvrun_frontend::no_such;
use rvrun_runtime::engine::CacheFolder;
use std::env::var_os;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

#[derive(Default)]
pub struct CacheOptions {
    pub is_off: bool,
    pub folder: Option<PathBuf>,
    pub size_limit: Option<u64>,
    /// The value of `--cache`, which waits until all options have been read.
    pub command: Option<OsString>,
}

impl CacheOptions {
    /// None if nothing names one.
    pub fn folder(&self) -> Option<CacheFolder> {
        // The XDG specification says to ignore a relative path.
        let absolute = |variable| var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let path = match &self.folder {
            Some(folder) => std::path::absolute(folder).ok()?,
            None => absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("rvrun"),
        };
        Some(CacheFolder { path, size_limit: self.size_limit.unwrap_or(CacheFolder::DEFAULT_SIZE_LIMIT) })
    }

    /// Carries out `--cache`, if it was given, and returns what to print.
    pub fn perform_command(&self) -> Parsed<Option<String>> {
        let Some(command) = &self.command else { return Ok(None) };
        let folder = || self.folder().ok_or("there is no cache: set RVRUN_CACHE_DIR, XDG_CACHE_HOME or HOME");
        match &*command.to_string_lossy() {
            "info" => Ok(Some(folder()?.describe())),
            "clear" => {
                let folder = folder()?;
                folder.clear().map_err(|error| format!("cannot empty {}: {error}", folder.path.display()))?;
                Ok(Some(String::new()))
            }
            other => Err(no_such("cache command", other, ["info", "clear"], "rvrun --help").into()),
        }
    }
}

/// The option that gives the same cache to a program that the guest executes, whatever its environment.
pub fn repeat(folder: Option<&CacheFolder>) -> OsString {
    folder.map_or("--no-cache".into(), |folder| {
        [OsStr::new("--cache-dir"), folder.path.as_os_str()].join(OsStr::new("="))
    })
}
