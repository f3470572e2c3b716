//! Sessions of the real gdb-multiarch with `-g`, on the guest in tests/gdb.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};

use super::Context;
use crate::build::repository;
use crate::job::{self, Succeed};
use crate::tally::Tally;

/// Its arguments are the command that starts the guest. The first line of that says the port, if there is one.
const SESSION: &str = r#"
    "$@" > guest.log 2>&1 &
    until [ -S socket ] || grep -qs remote guest.log; do kill -0 $! || { cat guest.log; exit 1; }; sleep 0.02; done
    place=$(sed -n 's/.*target remote //p' guest.log)
    gdb-multiarch -nx -batch -ex "target remote ${place:-socket}" -x commands
    wait $!
    status=$?
    cat guest.log
    echo "status $status"
"#;

/// A case's name, rvrun's `-g`, the guest's task, gdb's commands, and what gdb and then the guest must print, in order.
type Case = (&'static str, &'static str, &'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("stepping", "socket", "plain", "break square; continue; next; print product; backtrace; finish; stepi; delete; print square(5); continue",
        &["square (x=3)", "$1 = 9", "in main (", "is $2 = 9", "$3 = 25", "exited with code 07", "counter 14", "status 7"]),
    // For Linux, gdb steps by breakpoints. With no system it asks for single steps.
    ("single steps", "socket", "plain", "hbreak *square; continue; delete; set osabi none; set $start = $pc; stepi 3; print $pc - $start; continue",
        &["Breakpoint 1, square", "$1 = 6", "counter 14"]),
    ("port", "0", "plain", "break square; continue; set var x = 4; detach", &["square (x=3)", "counter 21", "status 7"]),
    ("libraries", "socket", "plain", "set breakpoint pending on; break cos; continue; info sharedlibrary; backtrace; kill",
        &["Breakpoint 1,", "libm.so.6", "libc.so.6", "in main (", "status 137"]),
    ("floats", "socket", "plain", "break *halve; continue; print $fa0.double; set $fa0.double = 41.0; set $frm = 3; print $fcsr >> 5; continue",
        &["$1 = 10", "$2 = 3", "counter 29"]),
    ("compiled code", "socket", "hot", "break checkpoint; continue; break square; continue; continue; delete; continue",
        &["checkpoint ()", "square (x=1)", "square (x=2)", "status 7"]),
    ("changed code", "socket", "hot", "break checkpoint; continue; set {short}square = 0; continue; x/i $pc; kill",
        &["signal SIGILL", "<square>:"]),
    ("watchpoints", "socket", "plain", "break main; continue; watch counter; continue; delete; rwatch counter; continue; delete; continue",
        &["Old value = 0", "New value = 9", "Value = 9", "counter 14"]),
    ("vectors", "socket", "vectors", "break *before_store; continue; print $v9.w; print $vl; print $vlenb; print/x $vtype; set $v9.w[0] = 99; continue",
        &["{2, 4, 6, 8, 10, 12, 14, 16}", "$2 = 8", "$3 = 32", "$4 = 0xd0", "copies 99 16"]),
    ("vector watchpoints", "socket", "vectors", "break vectors; continue; rwatch numbers[5]; watch copies[7]; continue; continue; delete; continue",
        &["Value = 6", "New value = 16", "copies 2 16"]),
    ("threads", "socket", "threads", "break square; continue; thread apply all backtrace; ignore 1 1000; continue; info breakpoints",
        &["Thread 4 (", "in worker (", "Thread 1 (", "hit 75 times", "counter 350"]),
    ("one thread", "socket", "threads", "break square; continue; set scheduler-locking on; continue; set $before = counter; continue 10; print (counter - $before) / x / x; kill",
        &["$1 = 10"]),
    ("signals", "socket", "signals", "continue; continue; signal SIGUSR2; backtrace; continue",
        &["signal SIGUSR1", "signal SIGTERM", "signal SIGABRT", "abort", "terminated with signal SIGABRT", "handled 10\nhandled 12", "status 134"]),
    ("fault", "socket", "fault", "continue; continue", &["signal SIGSEGV", "(volatile int *)8", "terminated with signal SIGSEGV", "status 139"]),
    ("interrupt", "socket", "spin", "break main; continue; shell (sleep 1 && kill -INT $PPID) &; continue; print counter > 0; set var keep_going = 0; continue",
        &["signal SIGINT", "$1 = 1", "status 7"]),
    ("children", "socket", "children", "break square; continue", &["exited with code 07", "child 4, first descriptor 3"]),
];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    context.rig.need(&[("gdb-multiarch", "gdb-multiarch")])?;
    let guest = context.rig.scratch("gdb-guest")?.join("subject");
    let source = repository().join("tests/gdb/subject.c");
    context.rig.cross_gcc()?.args(["-g", "-Wall", "-Werror"]).arg(source).args(["-lm", "-o"]).arg(&guest).succeed()?;
    for case in CASES {
        tally.case(case.0, || debug(context, &guest, case));
    }
    Ok(())
}

fn debug(context: &Context, guest: &Path, &(_, endpoint, task, commands, expected): &Case) -> Result<()> {
    let scratch = context.rig.scratch("gdb")?;
    fs::write(scratch.join("commands"), commands.replace("; ", "\n"))?;
    let mut session = Command::new("sh");
    session.args(["-c", SESSION, "sh"]).arg(&context.rvrun).args(&context.flags);
    session.args(["-cpu", "max,vlen=256", "-g", endpoint]).arg(guest).arg(task).current_dir(scratch);
    let output = job::run(&mut session, 60)?.success()?;
    let mut rest = &*output;
    for text in expected {
        rest = rest.split_once(text).with_context(|| format!("the output lacks {text:?} in its place\n{output}"))?.1;
    }
    Ok(())
}
