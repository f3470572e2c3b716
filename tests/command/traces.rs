//! `-d`, `-D`, `-dfilter`, `--passes` and `--stats`.

use crate::guest::{ENTRY, EXIT, Folder, Linking, primes, run, rvrun, text};
use rvrun_opt::PASSES;
use std::os::unix::process::ExitStatusExt;

const OPTIMIZED: &str = "OP after optimization and liveness analysis:\n";

/// The three listings of a region that adds vectors four times.
fn listings(options: &str) -> [String; 3] {
    let folder = Folder::new();
    let source = format!("vsetivli zero, 4, e32, m1, ta, ma\n{}li a0, 0; {EXIT}", "vadd.vv v8, v8, v9\n".repeat(4));
    let output = run(&format!("-d in_asm,op,op_opt {options}"), &folder.program("adds", Linking::Static, &source));
    assert!(output.status.success());
    let (guest, rest) = text(&output.stderr).split_once("IN:").unwrap().1.split_once("OP:\n").unwrap();
    let (lifted, optimized) = rest.split_once(OPTIMIZED).unwrap();
    [guest, lifted, optimized].map(str::to_owned)
}

fn count(listing: &str, op: &str) -> usize {
    listing.lines().filter(|line| line.split_whitespace().next() == Some(op)).count()
}

#[test]
fn a_chain_of_vector_adds_loses_its_loads_and_stores() {
    let [guest, lifted, optimized] = listings("");
    assert_eq!(guest.matches("vadd.vv v8, v8, v9").count(), 4);
    assert_eq!(["ld_vec", "add32_vec", "st_vec"].map(|op| count(&lifted, op)), [8, 4, 4]);
    assert_eq!(["ld_vec", "add32_vec", "st_vec", "mov_vec"].map(|op| count(&optimized, op)), [2, 4, 1, 0]);
    for listing in [&lifted, &optimized] {
        assert!((0..8).all(|index| listing.contains(&format!(" ---- {:#x}\n", ENTRY + 4 * index))));
    }
    assert!(optimized.contains("dead: v") && !lifted.contains("dead:"));
}

#[test]
fn passes_can_be_switched() {
    let counts = |options| ["ld_vec", "mov_vec", "st_vec"].map(|op| count(&listings(options)[2], op));
    assert_eq!(counts("--passes=-copy-prop,-share"), [2, 6, 1]);
    assert_eq!(counts("--passes=-mem-copy"), [8, 0, 4]);
    assert_eq!(counts("--passes=none"), [8, 0, 4]);
    assert_eq!(counts("--passes=none,+mem-copy"), [2, 6, 4]);
    let help = rvrun().arg("--passes=help").output().unwrap();
    assert!(help.status.success() && PASSES.iter().all(|pass| text(&help.stdout).contains(pass.name)));
}

#[test]
fn a_trace_names_functions_and_can_be_filtered_and_sent_to_a_file() {
    let all = run("-d in_asm", &primes());
    let after_name = text(&all.stderr).split_once("IN: count_primes\n").unwrap().1;
    assert!(text(&all.stderr).contains("IN: _start\n"));

    let folder = Folder::new();
    let (log, address) = (folder.file("log", b"stale"), after_name.split_once(':').unwrap().0);
    let filtered = run(&format!("-d in_asm -D {} -dfilter {address}+2", log.display()), &primes());
    let trace = std::fs::read_to_string(log).unwrap();
    assert_eq!((text(&filtered.stderr), &filtered.stdout), ("", &all.stdout));
    assert!(trace.contains("IN: count_primes\n") && !trace.contains("_start") && !trace.contains("stale"), "{trace}");
}

#[test]
fn statistics_show_each_pass_even_after_standard_error_is_closed() {
    let folder = Folder::new();
    let source = format!("li a0, 1; addi a0, a0, 1; li a7, 57; ecall; {EXIT}");
    let output = run("--stats --engine=jit --passes=-host-regs", &folder.program("closes", Linking::Static, &source));
    let row =
        |name| text(&output.stderr).lines().find_map(|line| line.trim().strip_prefix(name)).unwrap().split_whitespace();
    assert!(output.status.success());
    assert_eq!(row("mem-copy").nth(1), Some("1"), "one load is removed");
    assert_eq!(row("dead-store").nth(2), Some("1"), "one store is removed");
    assert_eq!(row("cranelift").count(), 1);
}

#[test]
fn statistics_are_printed_when_a_signal_ends_the_guest() {
    let folder = Folder::new();
    for signal in [libc::SIGTERM, libc::SIGABRT, 64] {
        let source = format!("li a7, 172; ecall; li a1, {signal}; li a7, 129; ecall; {EXIT}");
        let program = folder.program("killed", Linking::Static, &source);
        for (option, report) in [("--stats", "the whole run"), ("--stats=counts", "executed 5 instructions")] {
            let output = run(option, &program);
            assert_eq!(output.status.signal(), Some(signal));
            assert!(text(&output.stderr).contains(report), "{option}: {}", text(&output.stderr));
        }
    }
}
