//! Fetches Debian's packages of any release and architecture into a folder, with apt state of its
//! own, so that the system's stays as it is. No maintainer script runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::job::Succeed;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub struct Archive {
    state: PathBuf,
}

impl Archive {
    /// Reads the archive's index into `state`.
    pub fn open(state: PathBuf, release: &str, architecture: &str) -> Result<Self> {
        for folder in ["lists/partial", "archives/partial", "none"] {
            fs::create_dir_all(state.join(folder))?;
        }
        let entry = format!("[arch={architecture} signed-by={KEYRING}] {} {release} main", mirror()?);
        fs::write(state.join("sources.list"), format!("deb {entry}\ndeb-src {entry}\n"))?;
        fs::write(state.join("status"), "")?;
        let places = [
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "none"),
            ("State::Lists", "lists"),
            ("State::Status", "status"),
            ("Cache", "."),
        ];
        let places = places.map(|(key, name)| format!("Dir::{key} \"{}\";\n", state.join(name).display())).concat();
        // The system's hooks would act on the system's cache.
        let rest = format!(
            "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n#clear APT::Architectures;\n\
             APT::Architecture \"{architecture}\";\nAPT::Architectures:: \"{architecture}\";\n\
             APT::Sandbox::User \"root\";\nDebug::NoLocking \"true\";\n"
        );
        fs::write(state.join("apt.conf"), places + &rest)?;
        let archive = Self { state };
        archive.apt().arg("update").succeed()?;
        Ok(archive)
    }

    fn apt(&self) -> Command {
        let mut apt = Command::new("apt-get");
        apt.args(["-qq", "--yes", "--config-file"]).arg(self.state.join("apt.conf"));
        apt
    }

    /// Unpacks packages, with all that they depend on, as a tree that works without a chroot.
    pub fn install(&self, packages: &[&str], tree: &Path) -> Result<()> {
        self.apt().args(["install", "--download-only", "--no-install-recommends"]).args(packages).succeed()?;
        self.unpack_downloads(tree)
    }

    /// Unpacks just these packages.
    pub fn unpack(&self, packages: &[&str], tree: &Path) -> Result<()> {
        self.apt().arg("download").args(packages).current_dir(self.state.join("archives")).succeed()?;
        self.unpack_downloads(tree)
    }

    /// Unpacks a source package, with Debian's patches applied, as `tree`, which is empty.
    pub fn source(&self, package: &str, tree: &Path) -> Result<()> {
        let downloads = self.state.join(format!("source-{package}"));
        fs::create_dir_all(&downloads)?;
        self.apt().args(["source", "--download-only", package]).current_dir(&downloads).succeed()?;
        let description = files_in(&downloads, "dsc")?.pop().context("the source package has no .dsc file")?;
        fs::remove_dir(tree)?;
        Command::new("dpkg-source")
            .args(["-q", "--no-check", "--no-copy", "-x"])
            .arg(description)
            .arg(tree)
            .succeed()?;
        Ok(fs::remove_dir_all(downloads)?)
    }

    fn unpack_downloads(&self, tree: &Path) -> Result<()> {
        for merged in ["bin", "sbin", "lib", "lib64"] {
            fs::create_dir_all(tree.join("usr").join(merged))?;
            symlink(Path::new("usr").join(merged), tree.join(merged))?;
        }
        for package in files_in(&self.state.join("archives"), "deb")? {
            let mut reader =
                Command::new("dpkg-deb").arg("--fsys-tarfile").arg(&package).stdout(Stdio::piped()).spawn()?;
            let contents = reader.stdout.take().context("dpkg-deb has no output")?;
            Command::new("tar").args(["-x", "--keep-directory-symlink", "-C"]).arg(tree).stdin(contents).succeed()?;
            ensure!(reader.wait()?.success(), "cannot unpack {}", package.display());
            fs::remove_file(package)?;
        }
        make_links_relative(tree, Path::new("."))
    }
}

/// `$DEBIAN_MIRROR`, or else the mirror that the system's apt uses.
fn mirror() -> Result<String> {
    if let Ok(mirror) = std::env::var("DEBIAN_MIRROR") {
        return Ok(mirror);
    }
    let mut query = Command::new("apt-get");
    let known = query.args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]).succeed()?;
    let mirror = known.lines().find(|address| address.trim_end_matches('/').ends_with("/debian"));
    mirror.map(str::to_owned).context("apt knows no mirror of Debian; name one in DEBIAN_MIRROR")
}

/// The files in a folder that have an extension, by name.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// Rewrites the absolute links under `folder`, from which `to_root` leads to the tree's root.
fn make_links_relative(folder: &Path, to_root: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_links_relative(&entry.path(), &to_root.join(".."))?;
        } else if let Ok(target) = fs::read_link(entry.path())
            && let Ok(inside) = target.strip_prefix("/")
        {
            fs::remove_file(entry.path())?;
            symlink(to_root.join(inside), entry.path())?;
        }
    }
    Ok(())
}
