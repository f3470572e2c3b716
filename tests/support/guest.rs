//! Builds small guest programs from assembly, and runs the command on them.

use rvrun_frontend::table::assemble;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

/// Where the code of a static program starts.
pub const ENTRY: u64 = 0x10100;
const HEADER_BYTES: usize = 0x100;

/// Ends a program with the status in `a0`.
pub const EXIT: &str = "li a7, 93; ecall";

/// A subroutine `print` that writes the C string at `a0`, and then a newline.
pub const PRINT: &str = "
    print: mv a1, a0; li a2, -1
    measure: addi a2, a2, 1; add t0, a1, a2; lbu t0, 0(t0); bnez t0, measure
    li a0, 1; li a7, 64; ecall
    li a0, 1; la a1, newline; li a2, 1; ecall; ret
    newline: .word 10";

#[derive(Clone, Copy)]
pub enum Linking<'a> {
    Static,
    PositionIndependent,
    /// With the path of its loader.
    Dynamic(&'a str),
}

/// A temporary folder for guests and what they read and write.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn program(&self, name: &str, linking: Linking, source: &str) -> PathBuf {
        self.file(name, &elf(linking, source))
    }
}

/// An ELF file with one segment, which is readable and executable and holds the headers too.
fn elf(linking: Linking, source: &str) -> Vec<u8> {
    let (kind, entry) = if matches!(linking, Linking::Static) { (2, ENTRY) } else { (3, HEADER_BYTES as u64) };
    let code = assemble(source, entry).unwrap();
    let (base, size) = (entry - HEADER_BYTES as u64, (HEADER_BYTES + code.len()) as u64);
    let loader = if let Linking::Dynamic(path) = linking { format!("{path}\0") } else { String::new() };
    let (loader_at, loader_size) = (64 + 2 * 56, loader.len() as u64);
    let header = [0x0001_0102_464c_457f, 0, 1 << 32 | 243 << 16 | kind, entry, 64, 0, 56 << 48 | 64 << 32 | 5, 2];
    let interpreter =
        [if loader.is_empty() { 0 } else { 3 }, loader_at, base + loader_at, 0, loader_size, loader_size, 1];
    let segment = [5 << 32 | 1, 0, base, base, size, size, 4096];
    let mut file: Vec<u8> = header.into_iter().chain(interpreter).chain(segment).flat_map(u64::to_le_bytes).collect();
    file.extend(loader.bytes());
    file.resize(HEADER_BYTES, 0);
    file.extend(code);
    file
}

/// The command, with an empty environment, in its own process group and with a minute of processor time.
pub fn rvrun() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rvrun"));
    let limit = |resource, value| {
        // SAFETY: the pointer is to a valid limit.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: value, rlim_max: value }) };
    };
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.env_clear().process_group(0).pre_exec(move || {
            limit(libc::RLIMIT_CPU, 60);
            limit(libc::RLIMIT_CORE, 0);
            Ok(())
        })
    };
    command
}

/// Runs `program` with `options`, which spaces separate.
pub fn run(options: &str, program: &Path) -> Output {
    rvrun().args(options.split_whitespace()).arg(program).output().unwrap()
}

pub fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// The example guest, which prints how many primes there are below ten million.
pub fn primes() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/guest/primes")
}
