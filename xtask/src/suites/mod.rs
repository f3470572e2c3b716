//! The suites, a module each.

mod checkasm;
mod chroot;
mod cpython;
mod gdb;
mod go;
mod jits;
mod linux;
mod llvm;
mod openssl;
mod qemu_tcg;
mod random;
mod stress_ng;
mod testfloat;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::rig::Rig;
use crate::tally::Tally;

pub struct Suite {
    pub name: &'static str,
    pub about: &'static str,
    /// Whether it is fast enough for every change.
    pub quick: bool,
    /// Fails only if the suite cannot run. The cases' results go to the tally.
    pub run: fn(&Context, &mut Tally) -> Result<()>,
}

pub const SUITES: &[Suite] = &[
    Suite { name: "linux", about: "the project's own guests in tests/linux", quick: true, run: linux::run },
    Suite { name: "gdb", about: "sessions of gdb-multiarch with -g", quick: true, run: gdb::run },
    Suite { name: "qemu-tcg", about: "the guest tests in QEMU's source", quick: false, run: qemu_tcg::run },
    Suite { name: "chroot", about: "make and gcc in a chroot, through binfmt_misc", quick: false, run: chroot::run },
    Suite { name: "go", about: "tests of Go's standard library", quick: false, run: go::run },
    Suite { name: "cpython", about: "CPython's tests of the system's interfaces", quick: false, run: cpython::run },
    Suite { name: "jits", about: "Node.js and OpenJDK, timed against QEMU", quick: false, run: jits::run },
    Suite { name: "stress-ng", about: "stressors that verify their results", quick: false, run: stress_ng::run },
    Suite { name: "llvm", about: "the decoder and disassembler against LLVM's", quick: true, run: llvm::run },
    Suite { name: "random", about: "random instruction sequences against QEMU", quick: false, run: random::run },
    Suite { name: "testfloat", about: "Berkeley TestFloat", quick: false, run: testfloat::run },
    Suite { name: "checkasm", about: "dav1d's checks of its vector kernels", quick: false, run: checkasm::run },
    Suite { name: "openssl", about: "OpenSSL's known answers", quick: false, run: openssl::run },
];

/// The engines that make host code. The suites of instructions run under each.
const ENGINES: [&str; 2] = ["baseline", "jit"];

/// The processors that vector code is tested on.
const VECTOR_CPUS: [&str; 4] =
    ["max,vlen=128", "max,vlen=256", "max,vlen=1024", "max,vlen=256,rvv_ta_all_1s=on,rvv_ma_all_1s=on"];

pub struct Context {
    pub rig: Rig,
    /// The program under test.
    pub rvrun: PathBuf,
    /// The flags that the command line adds to each run of it.
    pub flags: Vec<OsString>,
}

impl Context {
    /// rvrun with its flags, and no guest yet.
    pub fn rvrun(&self) -> Command {
        let mut command = Command::new(&self.rvrun);
        command.args(&self.flags);
        command
    }

    /// rvrun with one engine alone, unless its flags choose another.
    pub fn with_engine(&self, engine: &str) -> Command {
        let mut command = Command::new(&self.rvrun);
        command.arg(format!("--engine={engine}")).args(&self.flags);
        command
    }

    /// rvrun, on a program of a riscv64 tree.
    pub fn in_tree(&self, tree: &Path, program: &str) -> Command {
        let mut command = self.rvrun();
        command.arg("-L").arg(tree).arg(tree.join(program));
        command
    }
}
