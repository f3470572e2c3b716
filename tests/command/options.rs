//! QEMU's options and variables, and what bad input gets.

use crate::guest::{EXIT, Folder, Linking, PRINT, primes, run, rvrun, text};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

/// Prints the kernel's release, and exits with the bytes in a vector register.
fn describes_machine() -> String {
    format!(
        "addi sp, sp, -512; mv a0, sp; li a7, 160; ecall; addi a0, sp, 130; call print; csrr a0, vlenb; {EXIT}; {PRINT}"
    )
}

/// Executes its arguments.
pub const EXECUTES: &str = "ld a0, 16(sp); addi a1, sp, 16; li a2, 0; li a7, 221; ecall; ebreak";

fn outcome(command: &mut Command) -> (String, Option<i32>) {
    let output = command.output().unwrap();
    (text(&output.stdout).into(), output.status.code())
}

#[test]
fn variables_stand_for_options_which_override_them_and_reach_executed_programs() {
    let folder = Folder::new();
    let machine = folder.program("machine", Linking::Static, &describes_machine());
    let executes = folder.program("executes", Linking::Static, EXECUTES);
    for programs in [vec![&machine], vec![&executes, &machine]] {
        let with = |options: &[&str]| {
            let variables = [("QEMU_UNAME", "1.2"), ("QEMU_CPU", "rv64,vlen=256"), ("RVRUN_MATTR", "+v")];
            outcome(rvrun().envs(variables).args(options).args(&programs))
        };
        assert_eq!(with(&[]), ("1.2\n".into(), Some(32)));
        assert_eq!(with(&["--r=3 4", "--cpu", "rv64,vlen=512", "--"]), ("3 4\n".into(), Some(64)));
    }
}

#[test]
fn a_symlink_with_qemus_name_takes_its_command_lines() {
    let folder = Folder::new();
    let (program, link) =
        (folder.program("machine", Linking::Static, &describes_machine()), folder.path("qemu-riscv64"));
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rvrun"), &link).unwrap();
    for (cpu, vlenb) in [
        ("rv64,v=true,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true", 16),
        ("rv64,g=true,c=true,v=true,vext_spec=v1.0,vlen=128,elen=64", 16),
        ("rv64,zba=true,zbb=true,zbc=true,zbs=true,v=true,vlen=512,zfh=true,x-zvfh=true", 64),
        ("rv64,v=on,vext_spec=v1.0,zbkx=on,zk=on,zks=on", 16),
        ("rv64,Zfh=true,x-v=true", 16),
    ] {
        let ignored = ["-B", "0x100000", "-R", "4G", "-tb-size", "64"];
        let mut command = Command::new(&link);
        assert_eq!(
            outcome(command.env_clear().args(ignored).args(["-cpu", cpu]).arg(&program)).1,
            Some(vlenb),
            "{cpu}"
        );
    }
}

#[test]
fn the_stack_has_the_size_that_is_asked_for() {
    let folder = Folder::new();
    let program = folder.program(
        "deep",
        Linking::Static,
        &format!("li t0, 0x1f00000; sub sp, sp, t0; sd zero, 0(sp); li a0, 0; {EXIT}"),
    );
    assert_eq!(run("-s 32M", &program).status.code(), Some(0));
    assert_eq!(run("-s 30720k", &program).status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_seed_makes_randomness_repeatable() {
    // Writes the bytes of AT_RANDOM, and then a value of the seed register.
    let source = format!(
        "addi s0, sp, 16; li t1, 25
        next: addi s0, s0, 16; ld t0, 0(s0); bne t0, t1, next
        li a0, 1; ld a1, 8(s0); li a2, 16; li a7, 64; ecall
        csrrw t0, seed, zero; sd t0, 0(sp); li a0, 1; mv a1, sp; li a2, 2; ecall; {EXIT}"
    );
    let folder = Folder::new();
    let program = folder.program("random", Linking::Static, &source);
    let [first, again, other, free, free_again] =
        ["-seed 1", "-seed 1", "-seed 2", "", ""].map(|seed| run(seed, &program).stdout);
    assert_eq!((first.len(), &first), (18, &again));
    assert!(first[..16] != other[..16] && first[16..] != other[16..] && free != free_again);
}

fn assert_refused(output: Output, cause: &str) {
    let message = text(&output.stderr);
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{cause}: {message}");
    assert!(message.contains(cause) && message.lines().count() == 1, "{cause}: {message}");
}

#[test]
fn a_file_that_is_no_riscv64_program_gets_one_line() {
    let (folder, mut whole) = (Folder::new(), std::fs::read(primes()).unwrap());
    let cut = folder.file("cut", &whole[..200]);
    whole[4] = 1;
    for (path, cause) in [
        (folder.path("absent"), "No such file"),
        (folder.path("two\nlines"), "No such file"),
        (folder.file("nothing", b""), "is empty"),
        (cut, "cut short"),
        (folder.file("narrow", &whole), "32-bit RISC-V"),
        (env!("CARGO_BIN_EXE_rvrun").into(), "x86-64"),
        (folder.file("script", b"#!/bin/sh\n"), "not an ELF file"),
        (folder.path(""), "directory"),
    ] {
        assert_refused(run("", &path), cause);
    }
}

#[test]
fn a_bad_value_gets_one_line() {
    for (options, cause) in [
        ("-strcae", "did you mean `-strace`"),
        ("-strace=1", "takes no value"),
        ("-cpu rv64,zbbb=true", "did you mean `zbb`"),
        ("-cpu max,vlen=100", "power of two"),
        ("--mattr=+vv", "did you mean `v`"),
        ("-s lots", "`lots` is not a size"),
        ("-seed x", "`x` is not a number"),
        ("-g 65536", "up to 65535"),
        ("-g 0.0.0.0:1234", "path of a socket"),
        ("-g /no/such/socket", "cannot wait for gdb at /no/such/socket"),
        ("-D /no/such/log", "cannot write /no/such/log"),
        ("--stats=all", "`counts`"),
    ] {
        assert_refused(run(options, &primes()), cause);
    }
    assert_refused(rvrun().output().unwrap(), "no program");
    assert_refused(rvrun().arg("-L").output().unwrap(), "-L needs a value");
    assert_refused(rvrun().env("RVRUN_ENGINE", "jitt").arg(primes()).output().unwrap(), "RVRUN_ENGINE: ");
}

#[test]
fn the_help_fits_two_screens() {
    let (help, status) = outcome(rvrun().arg("-help"));
    assert!(status == Some(0) && help.contains("Examples:") && help.lines().count() <= 72, "{help}");
    assert_eq!(help.lines().find(|line| line.len() > 80), None);
}
