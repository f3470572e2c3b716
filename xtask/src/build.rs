//! Builds of rvrun itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::job::Succeed;

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

pub fn target_folder() -> PathBuf {
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn build() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--quiet", "--release", "--package", "rvrun", "--bins"]);
    cargo
}

pub fn release() -> Result<PathBuf> {
    build().succeed()?;
    Ok(target_folder().join("release/rvrun"))
}

/// A build that needs no other file, as a binfmt_misc interpreter must be.
pub fn statically_linked() -> Result<PathBuf> {
    // Naming the target keeps the flag away from build scripts and procedural macros.
    build().args(["--target", TARGET]).env("RUSTFLAGS", "-C target-feature=+crt-static").succeed()?;
    Ok(target_folder().join(TARGET).join("release/rvrun"))
}
