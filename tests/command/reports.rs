//! What rvrun says of a running guest: calls, runs of blocks, counts, faults, and names for perf.

use crate::guest::{ENTRY, EXIT, Folder, Linking, primes, run, rvrun, text};
use crate::options::EXECUTES;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

fn report(options: &str, source: &str) -> String {
    text(&run(options, &Folder::new().program("guest", Linking::Static, source)).stderr).into()
}

fn assert_in_order(report: &str, parts: &[&str]) {
    parts
        .iter()
        .fold(report, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in\n{report}")).1);
}

/// Three trips of a loop of two instructions.
fn counts_down() -> String {
    format!("li t0, 3; vsetivli zero, 2, e8, m1, ta, ma; top: c.addi t0, -1; bnez t0, top; {EXIT}")
}

#[test]
fn strace_decodes_arguments_and_errors() {
    let source = format!(
        "li a0, -100; la a1, path; li a2, 0x80041; li a3, 0x1a4; li a7, 56; ecall
        li a0, 1; li a2, 4; li a7, 64; ecall
        li a0, 0; li a1, 4096; li a2, 3; li a3, 0x22; li a4, -1; li a5, 0; li a7, 222; ecall
        li a0, 8; li a7, 49; ecall; li a7, 2000; ecall; li a0, 3; {EXIT}
        path: .ascii \"/no\\n/file\\0\""
    );
    let expected = [
        " openat(AT_FDCWD,\"/no\\n/file\",O_WRONLY|O_CREAT|O_CLOEXEC,0644) = -1 errno=2 (No such file or directory)\n",
        " write(1,\"/no\\n\",4) = 4\n",
        " mmap(NULL,4096,PROT_READ|PROT_WRITE,MAP_PRIVATE|MAP_ANONYMOUS,-1,0) = 0x3f",
        " chdir(0x8) = -1 errno=14 ",
        " syscall_2000(...) = -1 errno=38 ",
        " exit(3)\n",
    ];
    assert_in_order(&report("-strace", &source), &expected);
    assert_in_order(
        &report("-d page,unimp", &source),
        &["start:\n00010000-", "after mmap", "unsupported system call syscall_2000"],
    );
}

#[test]
fn a_log_follows_the_guest_into_the_programs_that_it_executes() {
    let folder = Folder::new();
    let programs =
        [("first", EXECUTES), ("second", EXIT)].map(|(name, code)| folder.program(name, Linking::Static, code));
    let variables = [("QEMU_STRACE", "".into()), ("QEMU_LOG_FILENAME", folder.path("log.%d"))];
    let mut child = rvrun().envs(variables).args(programs).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    assert_in_order(
        &fs::read_to_string(folder.path(&format!("log.{}", child.id()))).unwrap(),
        &[" execve(", "second\"]", " exit(0)"],
    );
}

#[test]
fn a_program_reports_once_whether_or_not_its_exec_succeeds() {
    let folder = Folder::new();
    let caller = folder.program("caller", Linking::Static, &EXECUTES.replace("ebreak", &format!("neg a0, a0; {EXIT}")));
    let (guest, script) =
        (folder.program("guest", Linking::Static, EXIT), folder.file("script", b"#!/bin/sh\necho ran"));
    let outcome = |target: &std::path::Path| {
        let output = rvrun().arg("--stats=counts").arg(&caller).arg(target).output().unwrap();
        let totals = text(&output.stderr).split(" executed ").skip(1).map(|rest| rest.split(' ').next().unwrap());
        format!("{} {:?} {}", output.status.code().unwrap(), totals.collect::<Vec<_>>(), text(&output.stdout))
    };
    assert_eq!(outcome(&folder.file("text", b"text")), format!("{} [\"8\"] ", libc::ENOEXEC));
    assert_eq!(outcome(&folder.file("cut", b"\x7fELF\x02\x01\x01")), format!("{} [\"8\"] ", libc::ENOEXEC));
    assert_eq!(outcome(&guest), "0 [\"5\", \"2\"] ");
    assert_eq!(outcome(&script), "0 [\"5\"] ran\n");
}

#[test]
fn every_run_of_a_block_is_traced() {
    let runs = |options| report(options, &counts_down()).matches("Trace ").count();
    assert_eq!([runs("-d exec"), runs("-d exec,nochain --engine=interp")], [4, 4]);
    assert_eq!([runs("-d exec -one-insn-per-tb"), runs("-d exec -one-insn-per-tb -dfilter 0x10108+2")], [10, 3]);
    let registers =
        ["x5/t0    0000000000000002", "fflags", "vl       0000000000000002", " v31 ", "x5/t0    0000000000000001"];
    assert_in_order(&report("-d cpu,fpu,vpu", &counts_down()), &registers);
    assert_in_order(&report("-d in_asm,out_asm", &counts_down()), &["IN:", "c.addi t0, -1", "OUT: [size=", "mov "]);
}

#[test]
fn instructions_are_counted_exactly() {
    let squeezed = |report: &str| report.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for engine in ["tiered", "interp"] {
        let counts = squeezed(&report(&format!("--stats=counts --engine={engine}"), &counts_down()));
        assert_in_order(
            &counts,
            &["executed 10 instructions", " 6 60.00 0 i\n 3 30.00 0 c\n 1 10.00 1 v\n", " 3 30.00 0 bne\n"],
        );
    }
    assert_in_order(text(&run("--stats=counts", &primes()).stderr), &["by function", " count_primes\n", " _start\n"]);
}

#[test]
fn a_fatal_fault_is_explained() {
    for (options, source, expected) in [
        (
            "",
            "call inner; inner: ld a0, 8(zero)",
            &["SIGSEGV: nothing is mapped at 0x8", "ld a0, 8(zero)", "#1  0x0000000000010104 (guest"][..],
        ),
        ("", "la t0, here; here: sd zero, 0(t0)", &["SIGSEGV: the page at 0x10108 does not allow"]),
        (
            "--engine=jit",
            "li a0, 1; slli a0, a0, 60; ld a0, 8(a0); ecall",
            &["nothing is mapped at 0x1000000000000008"],
        ),
        ("", "li t0, 2; lr.w zero, (t0)", &["SIGBUS: an atomic access to 0x2 is misaligned"]),
        ("-cpu rv64", "vandn.vv v1, v2, v3", &["SIGILL", "--mattr=+zvkb,", "zvkb=true", "vandn.vv"]),
        ("--mattr=-v", "csrr a0, vlenb", &["needs v, which is off"]),
        ("", "vadd.vv v1, v2, v3", &["not configured"]),
        ("", ".word 0xb", &["no extension that rvrun knows"]),
    ] {
        assert_in_order(&report(&format!("--backtrace {options}"), source), expected);
        assert_eq!(report(options, source), "");
    }
    assert_in_order(&report("-d guest_errors", "ebreak"), &["SIGTRAP", &format!("{ENTRY:#018x}")]);
}

#[test]
fn a_terminal_gets_the_report_unasked() {
    let (mut master, mut slave) = (0, 0);
    // SAFETY: the call writes two descriptors, which nothing else owns.
    let (mut master, slave) = unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null(), null()), 0);
        (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    };
    assert!(!rvrun().args(["-cpu", "rv64i"]).arg(primes()).stderr(slave).status().unwrap().success());
    let mut shown = Vec::new();
    // Reading fails once the other side is closed.
    _ = master.read_to_end(&mut shown);
    assert_in_order(text(&shown), &["dies of SIGILL", "#0 ", " _start+"]);
}

#[test]
fn perf_is_told_the_name_and_the_bytes_of_each_piece_of_code() {
    let folder = Folder::new();
    let mut command = rvrun();
    command.args(["-perfmap", "-jitdump", "--engine=jit"]).arg(primes()).current_dir(folder.path(""));
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let (map_path, dump_path) =
        (format!("/tmp/perf-{}.map", child.id()), folder.path(&format!("jit-{}.dump", child.id())));
    assert!(child.wait_with_output().unwrap().status.success());
    let (map, dump) = (fs::read_to_string(&map_path).unwrap(), fs::read(dump_path).unwrap());
    fs::remove_file(map_path).unwrap();
    assert!(map.contains(" count_primes\n") && dump.starts_with(b"DTiJ"), "{map}");

    let mut records = &dump[40..];
    for line in map.lines() {
        let word = |index: usize| u64::from_le_bytes(records.as_chunks().0[index]);
        let (record, rest) = records.split_at((word(0) >> 32) as usize);
        let name = &record[56..record.len() - word(5) as usize - 1];
        assert_eq!(line, format!("{:x} {:x} {}", word(4), word(5), text(name)));
        records = rest;
    }
    assert!(records.is_empty());
}
