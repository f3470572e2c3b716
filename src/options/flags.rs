//! The table of options.

use super::values::*;
use super::{Parsed, Run, help, set};
use rvrun_runtime::debug::Traces;
use rvrun_runtime::linux::HANDOVER_OPTION;
use std::ffi::OsStr;

#[derive(Clone, Copy)]
pub struct Flag {
    /// With the dashes that the help shows.
    pub name: &'static str,
    /// The name of its value, if it takes one. One in brackets is optional, and follows a `=`.
    pub value: &'static str,
    /// Hidden if empty.
    pub help: &'static str,
    /// QEMU's variable for it, if it is one of QEMU's options.
    pub qemu_variable: Option<&'static str>,
    /// It applies to the riscv64 programs that the guest executes, too.
    pub is_inherited: bool,
    pub apply: fn(&mut Run, &OsStr) -> Parsed,
}

const fn flag(
    name: &'static str,
    value: &'static str,
    help: &'static str,
    apply: fn(&mut Run, &OsStr) -> Parsed,
) -> Flag {
    Flag { name, value, help, qemu_variable: None, is_inherited: false, apply }
}

impl Flag {
    const fn inherited(self) -> Flag {
        Flag { is_inherited: true, ..self }
    }

    const fn qemu(self, variable: &'static str) -> Flag {
        Flag { qemu_variable: Some(variable), ..self }
    }

    /// Whether it can stand without a value.
    pub fn is_switch(&self) -> bool {
        self.value.is_empty() || self.value.starts_with('[')
    }

    /// The environment variable that stands for it. Those of rvrun's own options are named after them.
    pub fn variable(&self) -> Option<String> {
        let own = self.name.strip_prefix("--").filter(|_| !self.help.is_empty());
        self.qemu_variable
            .map(String::from)
            .or_else(|| Some(format!("RVRUN_{}", own?.to_uppercase().replace('-', "_"))))
    }
}

#[rustfmt::skip]
pub static FLAGS: &[Flag] = &[
    flag("-L", "TREE", "look up the guest's absolute paths under TREE first", |run, tree| set(&mut run.launch.root, Some(tree.into()))).qemu("QEMU_LD_PREFIX"),
    flag("-E", "NAME=VALUE", "set a variable in the guest's environment", set_variables).qemu("QEMU_SET_ENV"),
    flag("-U", "NAME", "remove a variable from the guest's environment", unset_variables).qemu("QEMU_UNSET_ENV"),
    flag("-0", "NAME", "give the guest NAME as its argv[0]", |run, name| set(&mut run.name, Some(name.into()))).qemu("QEMU_ARGV0"),
    flag("-r", "RELEASE", "have uname report this kernel release", set_release).qemu("QEMU_UNAME").inherited(),
    flag("-s", "SIZE", "limit the main stack to SIZE bytes, as in 64M", |run, size| set(&mut run.launch.stack_size, Some(bytes(size)?))).qemu("QEMU_STACK_SIZE"),
    flag("-seed", "NUMBER", "make AT_RANDOM and the seed register repeatable", |run, seed| set(&mut run.launch.seed, Some(number(seed)?))).qemu("QEMU_RAND_SEED").inherited(),
    flag("-cpu", "MODEL", "choose the processor; `-cpu help` lists the choices", set_cpu).qemu("QEMU_CPU").inherited(),
    flag("-g", "PORT|SOCKET", "wait for gdb on a loopback port or a Unix socket", set_debugger).qemu("QEMU_GDB"),
    flag("-strace", "", "trace system calls", |run, _| add_traces(run, Traces::STRACE)).qemu("QEMU_STRACE").inherited(),
    flag("-d", "ITEMS", "trace in_asm, op, exec and more; `-d help` lists them", set_traces).qemu("QEMU_LOG").inherited(),
    flag("-D", "FILE", "write traces and statistics to FILE, not stderr", set_log).qemu("QEMU_LOG_FILENAME"),
    flag("-dfilter", "RANGES", "trace only code in START..END, START+SIZE, END-SIZE", set_filter).qemu("QEMU_DFILTER").inherited(),
    flag("-one-insn-per-tb", "", "make each instruction a block of its own", |run, _| set(&mut run.config.diagnostics.one_instruction_per_block, true)).qemu("QEMU_ONE_INSN_PER_TB").inherited(),
    flag("-perfmap", "", "name translated code for perf, in /tmp/perf-PID.map", |run, _| set(&mut run.config.diagnostics.perf_map, true)).qemu("QEMU_PERFMAP").inherited(),
    flag("-jitdump", "", "record translated code for perf, in jit-PID.dump", |run, _| set(&mut run.config.diagnostics.jit_dump, true)).qemu("QEMU_JITDUMP").inherited(),
    flag("-B", "ADDRESS", "ignored: guest addresses are host addresses", |_, address| number(address).map(drop)).qemu("QEMU_GUEST_BASE"),
    flag("-R", "SIZE", "ignored: the guest's addresses are always its own", |_, size| bytes(size).map(drop)).qemu("QEMU_RESERVED_VA"),
    flag("-tb-size", "MEGABYTES", "ignored: the room for code is fixed", |_, size| number(size).map(drop)).qemu("QEMU_TB_SIZE"),
    flag("-version", "", "print the version", |run, _| set(&mut run.answer, Some(format!("rvrun {}\n", env!("CARGO_PKG_VERSION"))))).qemu("QEMU_VERSION"),
    flag("-h", "", "print this help", |run, _| set(&mut run.answer, Some(help::usage()))),
    flag("--mattr", "LIST", "switch extensions, as in +v,-zbb; `help` lists them", set_extensions).inherited(),
    flag("--engine", "NAME", "tiered (the default), interp, baseline or jit", set_engine).inherited(),
    flag("--passes", "LIST", "switch passes, as in -mem-copy; `help` lists them", set_passes).inherited(),
    flag("--patterns", "FILE", "load peephole rules, ahead of the built-in ones", load_patterns),
    flag("--fp-contract", "", "allow inexact rules, such as fused multiply-add", |run, _| set(&mut run.config.pipeline.fp_contract, true)).inherited(),
    flag("--index-rows", "", "compute evenly spaced row pointers in nested loops", |run, _| set(&mut run.config.pipeline.index_rows, true)).inherited(),
    flag("--host-mattr", "LIST", "switch host features, as in -avx2; `help` lists them", set_host_features).inherited(),
    flag("--no-cache", "", "neither read nor write the cache of translated code", |run, _| set(&mut run.cache.is_off, true)),
    flag("--cache-dir", "FOLDER", "keep that cache in FOLDER", |run, folder| set(&mut run.cache.folder, Some(folder.into()))),
    flag("--cache-size", "SIZE", "let it grow to SIZE bytes; the default is 1G", |run, size| set(&mut run.cache.size_limit, Some(bytes(size)?))).inherited(),
    flag("--cache", "COMMAND", "info describes the cache, and clear empties it", |run, command| set(&mut run.cache.command, Some(command.into()))),
    flag("--stats", "[=counts]", "report on translation, or count guest instructions", set_stats).inherited(),
    flag("--backtrace", "", "report a fatal fault even if stderr is no terminal", |run, _| set(&mut run.launch.always_reports_faults, true)).inherited(),
    flag("--help", "", "", |run, _| set(&mut run.answer, Some(help::usage()))),
    flag("-singlestep", "", "", |run, _| set(&mut run.config.diagnostics.one_instruction_per_block, true)).qemu("QEMU_SINGLESTEP").inherited(),
    flag(HANDOVER_OPTION, "STATE", "", |run, state| set(&mut run.launch.handover, Some(state.into()))),
];
