//! What `rvrun-opt` reads and prints.

use crate::rvrun_opt;

const DOUBLE: (&str, &str) = ("in.s", "li t0, 2\nmul a0, a0, t0\nret\n");

#[test]
fn it_prints_three_traces() {
    let output = rvrun_opt("in.s", &[DOUBLE]).unwrap();
    let (guest, rest) = output.split_once("OP:\n").unwrap();
    let (lifted, optimized) = rest.split_once("OP after optimization and liveness analysis:\n").unwrap();
    assert!(guest.starts_with("IN:") && guest.contains("mul a0, a0, t0"));
    assert!(lifted.contains("mul_i64") && optimized.contains("shl_i64") && !optimized.contains("mul_i64"));
}

#[test]
fn it_reads_its_own_trace_back() {
    let trace = rvrun_opt("-d op in.s", &[DOUBLE]).unwrap();
    let counts = rvrun_opt("--counts trace", &[("trace", &trace)]).unwrap();
    assert_eq!(counts, rvrun_opt("--counts in.s", &[DOUBLE]).unwrap());
    let multiplies: Vec<_> = counts.lines().map(|line| line.split_whitespace().nth_back(1).unwrap()).collect();
    assert_eq!(multiplies, ["multiplies", "1", "0"]);
}

#[test]
fn it_prints_the_ir_after_each_pass() {
    let output = rvrun_opt("--passes=none,+mem-copy,+quiet-compare --print-after-all in.s", &[DOUBLE]).unwrap();
    let headings: Vec<_> = output.lines().filter(|line| line.starts_with("OP")).collect();
    assert_eq!(headings, ["OP:", "OP after mem-copy:", "OP after quiet-compare: unchanged"]);
}

#[test]
fn it_takes_a_compilers_output_with_several_functions() {
    let source =
        "\u{feff}\t.text\r\n\t.globl\tf\r\nf:\r\n\t.cfi_startproc\r\n\tbgt\ta0,a1,.L2\r\n.L2:\r\n\tret\r\ng:\tret\r\n";
    assert_eq!(rvrun_opt("-d in_asm in.s", &[("in.s", source)]).unwrap().matches("IN:").count(), 2);
}

#[test]
fn bad_input_is_named() {
    let files = [DOUBLE, ("bad.s", "nop\nfrob a0\n"), ("bad.ir", "b0:\n ret v7\n"), ("empty.s", "")];
    for (arguments, complaint) in [
        ("bad.s", "bad.s: line 2: there is no instruction `frob`"),
        ("bad.ir", "v7 is used where its definition does not dominate"),
        ("empty.s", "empty.s has no instructions"),
        ("missing.s", "cannot read missing.s"),
        ("--count in.s", "did you mean `--counts`?"),
        ("--host-mattr=-avx3 in.s", "there is no host feature `avx3`"),
        ("", "name one file"),
    ] {
        let message = rvrun_opt(arguments, &files).unwrap_err();
        assert!(message.contains(complaint), "{arguments}: {message}");
    }
}

#[test]
fn flatten_explains_each_decision() {
    let explain = |options: &str, statement: &str| {
        let source = format!(
            "loop: ld t0, 0(a0); ld t0, 8(t0); ld t1, 0(t0); add t1, t1, a1; sd t1, 0(t0)
             {statement}; addi a1, a1, -1; bnez a1, loop; ret"
        );
        rvrun_opt(&format!("-d flatten {options} in.s"), &[("in.s", &source)]).unwrap()
    };
    assert_eq!(
        explain("", ""),
        "Loop at 0x10000: flattened, under 2 check(s)\n  \
         load at 0x10008: 3 dimensions, escape level 2, element carried in a register\n  \
         store at 0x10010: 3 dimensions, escape level 2\n"
    );
    assert!(explain("", "sd a1, 8(t1)").contains("left alone, since the store at 0x10014 may go anywhere"));
    assert!(explain("", "jalr a7").contains("since the call, fence or atomic op at 0x10014 may change a table"));
    assert!(explain("", "sd a1, 0(a0)").contains("escape level 0"));
    assert!(explain("--memory shared", "").contains("since memory is shared"));
}

#[test]
fn flatten_takes_a_nest_that_is_entered_at_its_inner_loop() {
    let product = "inner: ld t3, 0(t0); add a5, a3, a4; ld t4, 0(a5); add t3, t3, a4
        ld t5, 0(t1); ld t3, 0(t3); sh3add a5, t2, t4; ld t4, 0(a5)
        sh3add t6, t2, t5; ld t5, 0(t6); mul a5, t4, t3; add a5, a5, t5; addi a4, a4, 8
        sd a5, 0(t6); bne a7, a4, inner
        addi t2, t2, 1; bne t2, a0, middle
        addi a6, a6, 1; bne a6, a0, outer
        ret
        outer: li t2, 0; sh3add t0, a6, a2; sh3add t1, a6, a1
        middle: li a4, 0; j inner";
    let output = rvrun_opt("-d flatten in.s", &[("in.s", product)]).unwrap();
    assert!(output.starts_with("Loop at 0x10000: flattened") && output.contains("carried in a register"), "{output}");
    let indexed = rvrun_opt("-d flatten --index-rows in.s", &[("in.s", product)]).unwrap();
    let column = "load at 0x1001c: 2 dimensions, escape level 0";
    assert!(output.contains(&format!("{column}\n")), "{output}");
    assert!(indexed.contains(&format!("{column}, 1 level(s) by arithmetic if evenly spaced\n")), "{indexed}");
}
