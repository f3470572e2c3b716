//! The text of `--help`. The man page is made from it.

use super::flags::{FLAGS, Flag};

pub fn table<'a>(rows: impl Iterator<Item = (String, &'a str)>) -> String {
    rows.map(|(name, help)| format!("  {name:<21}  {help}\n")).collect()
}

pub fn usage() -> String {
    let shown = || FLAGS.iter().filter(|flag| !flag.help.is_empty());
    let spelled = |flag: &Flag| [flag.name, flag.value].join(if flag.is_switch() { "" } else { " " });
    let options = |is_own| {
        table(shown().filter(|flag| flag.name.starts_with("--") == is_own).map(|flag| (spelled(flag), flag.help)))
    };
    let variables: Vec<_> = shown().filter_map(|flag| Some(format!("{} ({})", flag.variable()?, flag.name))).collect();
    format!(
        "Runs a RISC-V Linux program on this machine.\n\n\
         Usage: rvrun [OPTIONS] PROGRAM [ARGUMENTS]\n\n\
         Options shared with QEMU:\n{}\n\
         Further options:\n{}\n\
         Environment:\n  \
         Options take one dash or two, and override these variables.\n{}\n\
         Examples:\n  \
         rvrun ./hello\n  \
         rvrun -L /usr/riscv64-linux-gnu ./tests --verbose\n  \
         rvrun -cpu rv64,v=true,vlen=256 --stats=counts ./kernel\n  \
         rvrun -d in_asm,op,op_opt -dfilter 0x10000+0x100 ./kernel\n",
        options(false),
        options(true),
        wrapped(&variables),
    )
}

/// A list with commas, in indented lines that fit a terminal.
fn wrapped(items: &[String]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < 77 => *line += &format!(", {item}"),
            _ => lines.push(format!("  {item}")),
        }
    }
    lines.join(",\n") + "\n"
}
