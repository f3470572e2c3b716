//! Starting guests, and how they end.

use crate::guest::{EXIT, Folder, Linking, PRINT, primes, run, rvrun, text};
use std::os::unix::process::ExitStatusExt;

const ENGINES: [&str; 4] = ["--engine=tiered", "--engine=interp", "--engine=baseline", "--engine=jit"];

#[test]
fn the_example_counts_primes() {
    for options in ["", "--engine=baseline", "--engine=jit", "--engine=jit --passes=none"] {
        let output = run(options, &primes());
        assert_eq!(
            (text(&output.stdout), output.status.code()),
            ("664579 primes below ten million\n", Some(0)),
            "{options}"
        );
    }
}

#[test]
fn every_engine_passes_the_exit_status_through() {
    // Fibonacci of 12, by recursion.
    let source = format!(
        "li a0, 12; call fib; {EXIT}
        fib: li t0, 2; blt a0, t0, done
        addi sp, sp, -16; sd ra, 0(sp); sd a0, 8(sp)
        addi a0, a0, -1; call fib; ld t0, 8(sp); sd a0, 8(sp)
        addi a0, t0, -2; call fib; ld t0, 8(sp); add a0, a0, t0
        ld ra, 0(sp); addi sp, sp, 16
        done: ret"
    );
    let folder = Folder::new();
    for linking in [Linking::Static, Linking::PositionIndependent] {
        let program = folder.program("fib", linking, &source);
        ENGINES.iter().for_each(|engine| assert_eq!(run(engine, &program).status.code(), Some(144), "{engine}"));
    }
}

#[test]
fn a_fatal_signal_passes_through() {
    let folder = Folder::new();
    for (source, signal) in [
        ("ld a0, 0(zero)", libc::SIGSEGV),
        ("la t0, here; here: sd zero, 0(t0)", libc::SIGSEGV),
        ("jr sp", libc::SIGSEGV),
        ("addi t0, sp, 1; amoadd.w zero, zero, (t0)", libc::SIGBUS),
        (".word 0", libc::SIGILL),
        ("ebreak", libc::SIGTRAP),
        ("li a7, 172; ecall; li a1, 15; li a7, 129; ecall", libc::SIGTERM),
    ] {
        let program = folder.program("dies", Linking::Static, &format!("{source}; li a0, 0; {EXIT}"));
        ENGINES
            .iter()
            .for_each(|engine| assert_eq!(run(engine, &program).status.signal(), Some(signal), "{engine} {source}"));
    }
}

#[test]
fn an_unknown_system_call_gives_enosys() {
    let folder = Folder::new();
    let program = folder.program("unknown", Linking::Static, &format!("li a7, 2000; ecall; neg a0, a0; {EXIT}"));
    assert_eq!(run("", &program).status.code(), Some(libc::ENOSYS));
}

#[test]
fn arguments_and_variables_reach_the_guest() {
    // Prints the strings of both lists, each of which ends with null.
    let source = format!(
        "mv s0, sp; li s1, 2
        next: addi s0, s0, 8; ld a0, 0(s0); beqz a0, ended; call print; j next
        ended: addi s1, s1, -1; bnez s1, next; {EXIT}; {PRINT}"
    );
    let folder = Folder::new();
    let mut command = rvrun();
    command.envs([("KEPT", "1"), ("REPLACED", "old"), ("REMOVED", "1")]);
    command.args(["-0", "name", "-E", "REPLACED=new,LIST=a,b", "-U", "REMOVED"]);
    let output =
        command.arg(folder.program("echo", Linking::Static, &source)).args(["-E", "two words"]).output().unwrap();
    assert_eq!(text(&output.stdout), "name\n-E\ntwo words\nKEPT=1\nREPLACED=new\nLIST=a,b\n");
}

#[test]
fn the_loader_and_absolute_paths_are_found_under_the_tree() {
    // This loader exits with the first byte of a file.
    let loader = format!(
        "li a0, -100; la a1, path; li a2, 0; li a7, 56; ecall
        mv a1, sp; li a2, 1; li a7, 63; ecall; lbu a0, 0(sp); {EXIT}
        path: .ascii \"/etc/passwd\\0\""
    );
    let folder = Folder::new();
    folder.program("tree/lib/loader.so", Linking::PositionIndependent, &loader);
    folder.file("tree/etc/passwd", &[7]);
    let program = folder.program("dynamic", Linking::Dynamic("/lib/loader.so"), "ebreak");
    assert_eq!(rvrun().arg("-L").arg(folder.path("tree")).arg(&program).status().unwrap().code(), Some(7));
    let without_tree = run("", &program);
    assert!(!without_tree.status.success() && text(&without_tree.stderr).contains("-L"));
}

#[test]
fn a_mistaken_option_gets_one_line_that_names_it() {
    for (options, named) in [
        ("--engine=quick", "`quick`"),
        ("--passes=-memcopy", "`mem-copy`"),
        ("-d op,ops", "`ops`"),
        ("-dfilter 5", "no range"),
        ("--stat", "`--stats`"),
        ("-E NAME", "NAME=VALUE"),
    ] {
        let output = run(options, &primes());
        let message = text(&output.stderr);
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{options}");
        assert!(message.contains(named) && message.lines().count() == 1, "{options}: {message}");
    }
}
