//! What the suites need from outside: trees of programs, sources, tools and QEMU. Each is fetched
//! once, into a cache folder.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::debian::Archive;
use crate::job::Succeed;

/// Debian 13, the first release with riscv64.
const RELEASE: &str = "trixie";

/// Where QEMU 11 is.
pub const BACKPORTS: &str = "trixie-backports";

/// The words that start a compiler for riscv64 that knows vectors, which Debian 12's gcc does not.
pub const CLANG: [&str; 3] = ["clang-19", "--target=riscv64-linux-gnu", "-fuse-ld=lld-19"];

pub struct Rig {
    home: PathBuf,
}

impl Rig {
    pub fn open() -> Result<Self> {
        let usual = || env::home_dir().map(|home| home.join(".cache/rvrun-xtask"));
        let home = env::var_os("XTASK_CACHE").map(PathBuf::from).or_else(usual).context("set XTASK_CACHE or HOME")?;
        Ok(Self { home: std::path::absolute(home)? })
    }

    /// A folder that keeps its contents.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.home.join(name);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(folder)
    }

    /// An empty folder for a suite to work in.
    pub fn scratch(&self, name: &str) -> Result<PathBuf> {
        let name = format!("scratch/{name}");
        fs::remove_dir_all(self.folder(&name)?)?;
        self.folder(&name)
    }

    /// A folder that `fill` fills once, and again if it was cut short or `recipe` has changed.
    pub fn cached(&self, name: &str, recipe: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        recipe.hash(&mut hasher);
        let (folder, mark, digest) = (self.folder(name)?, self.folder("done")?.join(name), hasher.finish().to_string());
        let _lock = self.lock(name)?;
        if fs::read_to_string(&mark).ok().as_ref() != Some(&digest) {
            eprintln!("preparing {}", folder.display());
            fs::write(&mark, "")?;
            fs::remove_dir_all(&folder)?;
            fill(&self.folder(name)?)?;
            fs::write(mark, digest)?;
        }
        Ok(folder)
    }

    /// Keeps other runs of xtask away from something, until the file is dropped.
    fn lock(&self, name: &str) -> Result<File> {
        let file = File::create(self.folder("locks")?.join(name))?;
        file.lock()?;
        Ok(file)
    }

    fn with_archive(
        &self,
        release: &str,
        architecture: &str,
        action: impl FnOnce(&Archive) -> Result<()>,
    ) -> Result<()> {
        let name = format!("apt-{release}-{architecture}");
        let _lock = self.lock(&name)?;
        action(&Archive::open(self.home.join(name), release, architecture)?)
    }

    /// A tree of packages for `riscv64` or `amd64`, with all that they depend on.
    pub fn tree(&self, name: &str, architecture: &str, packages: &[&str]) -> Result<PathBuf> {
        self.cached(&format!("{name}-{architecture}"), packages, |tree| {
            self.with_archive(RELEASE, architecture, |archive| archive.install(packages, tree))
        })
    }

    /// The unpacked tree of a source package, from `release` or else the usual one.
    pub fn source(&self, package: &str, release: Option<&str>) -> Result<PathBuf> {
        self.need(&[("dpkg-source", "dpkg-dev")])?;
        self.cached(&format!("{package}-source"), release, |tree| {
            self.with_archive(release.unwrap_or(RELEASE), "amd64", |archive| archive.source(package, tree))
        })
    }

    /// `qemu-riscv64`, the peer.
    pub fn qemu(&self) -> Result<PathBuf> {
        let fill = |tree: &Path| self.with_archive(BACKPORTS, "amd64", |archive| archive.unpack(&["qemu-user"], tree));
        Ok(self.cached("qemu", BACKPORTS, fill)?.join("usr/bin/qemu-riscv64"))
    }

    /// Makes sure of tools on the host. Each comes as a command, or a file's absolute path, with
    /// the package that has it. Root gets what is missing installed, and others are told.
    pub fn need(&self, tools: &[(&str, &str)]) -> Result<()> {
        let path = env::var_os("PATH").unwrap_or_default();
        let is_missing = |tool: &str| !env::split_paths(&path).any(|folder| folder.join(tool).exists());
        let packages: Vec<_> = tools.iter().filter(|(tool, _)| is_missing(tool)).map(|(_, package)| *package).collect();
        if !packages.is_empty() {
            // SAFETY: the call has no preconditions.
            ensure!(unsafe { libc::geteuid() } == 0, "please run: sudo apt-get install {}", packages.join(" "));
            Command::new("apt-get").args(["-qq", "update"]).succeed()?;
            Command::new("apt-get")
                .args(["-qq", "--yes", "install", "--no-install-recommends"])
                .args(packages)
                .succeed()?;
        }
        Ok(())
    }

    /// Debian's gcc for riscv64.
    pub fn cross_gcc(&self) -> Result<Command> {
        const GCC: &str = "riscv64-linux-gnu-gcc";
        self.need(&[(GCC, "gcc-riscv64-linux-gnu"), ("/usr/riscv64-linux-gnu/lib/libc.a", "libc6-dev-riscv64-cross")])?;
        Ok(Command::new(GCC))
    }

    /// Makes sure of `CLANG`, which takes its libraries from the cross gcc, and of make.
    pub fn need_clang(&self) -> Result<()> {
        self.cross_gcc()?;
        self.need(&[(CLANG[0], "clang-19"), ("ld.lld-19", "lld-19"), ("make", "make")])
    }

    /// A dynamically linked program of an amd64 tree, made to use the tree's libraries, also when
    /// it starts itself again.
    pub fn native(&self, tree: &Path, program: &str) -> Result<Command> {
        self.need(&[("patchelf", "patchelf")])?;
        let mut patch = Command::new("patchelf");
        patch.arg("--set-interpreter").arg(tree.join("usr/lib64/ld-linux-x86-64.so.2"));
        patch.args(["--force-rpath", "--set-rpath"]).arg(tree.join("usr/lib/x86_64-linux-gnu"));
        patch.arg(tree.join(program)).succeed()?;
        Ok(Command::new(tree.join(program)))
    }
}
