//! Measures that translation time grows with the amount of code and no faster, and that memory
//! stays bounded under a guest that makes new code without end.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use rvrun_frontend::table::assemble;

use crate::guest::{PAGE, Random, write_executable};
use crate::job;
use crate::rig::Rig;

const CODE: u64 = 0x10000;
const DATA: u64 = 0x4000_0000;
const EXIT: &str = "li a0, 0; li a7, 93; ecall";

/// About the largest function that Debian's cc1 exports, which has 343 KB.
const LARGE_FUNCTION: usize = 110_000;

pub fn run(rig: &Rig, rvrun: &Path) -> Result<()> {
    let program = rig.scratch("scaling")?.join("guest");
    let build = |source: &str| write_executable(&program, (CODE, &assemble(source, CODE)?), (DATA, &[0; PAGE]));
    let run = |engine: &str| {
        let finished = job::run(Command::new(rvrun).args(["--no-cache", "--engine", engine]).arg(&program), 300)?;
        let seconds = finished.time.as_secs_f64();
        finished.success().map(|output| (seconds, output))
    };
    println!("| Instructions in one function | `baseline`, µs each | `jit`, µs each |\n|--:|--:|--:|");
    for count in [LARGE_FUNCTION, 10 * LARGE_FUNCTION] {
        build(&large_function(count))?;
        let [baseline, jit] = [run("baseline")?, run("jit")?].map(|(seconds, _)| seconds * 1e6 / count as f64);
        println!("| {count} | {baseline:.2} | {jit:.1} |");
    }
    println!("\n| Functions written and run | Seconds | Peak memory |\n|--:|--:|--:|");
    for count in [100_000, 400_000, 1_600_000] {
        build(&endless_code(count))?;
        let (seconds, status) = run("tiered")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        println!("| {count} | {seconds:.1} | {} MB |", peak.context("the guest did not print its status")? / 1024);
    }
    Ok(())
}

/// Loops, branches and accesses, all of which run.
fn large_function(instructions: usize) -> String {
    let (mut source, mut random) = (format!("li s0, {DATA}\n"), Random(1));
    for part in 0..instructions / 10 {
        let [a, b, c] = [(); 3].map(|()| 10 + random.below(16));
        let offset = 8 * random.below(200);
        _ = writeln!(
            source,
            "li t0, 2; loop{part}: ld x{a}, {offset}(s0); add x{b}, x{b}, x{a}; andi t1, t0, 1; beqz t1, even{part}
             xor x{c}, x{c}, x{b}; sd x{c}, {offset}(s0); even{part}: slli x{a}, x{c}, 3; addi t0, t0, -1; bnez t0, loop{part}"
        );
    }
    source + EXIT
}

/// Rewrites a function of 64 instructions, flushes and calls it, `count` times. Then it prints its own status file.
fn endless_code(count: usize) -> String {
    format!(
        "li a0, 0; li a1, 4096; li a2, 7; li a3, 0x22; li a4, -1; li a5, 0; li a7, 222; ecall; mv s0, a0
         li t0, 0x8067; sw t0, 252(s0); li s1, {count}
         again: slli t0, s1, 20; li t1, 0x50513; or t0, t0, t1; mv t1, s0; addi t2, s0, 252
         fill: sw t0, 0(t1); addi t1, t1, 4; bne t1, t2, fill
         fence.i; jalr s0; addi s1, s1, -1; bnez s1, again
         li a0, -100; la a1, path; li a2, 0; li a7, 56; ecall
         li a1, {DATA}; li a2, {PAGE}; li a7, 63; ecall
         mv a2, a0; li a0, 1; li a7, 64; ecall; {EXIT}
         path: .ascii \"/proc/self/status\\0\""
    )
}
