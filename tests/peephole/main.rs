//! `rvrun-opt`, and through it the peepholes and users' files of rules.
//!
//! Each `NAME-input.s` must give `NAME-expected.ir`. Its first lines may name options, and patterns
//! that must be applied. `UPDATE_EXPECTED=1 cargo test --test peephole` rewrites what is expected.

mod command;
mod rule_files;

use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs `rvrun-opt` among `files`, and returns its output or its complaint.
fn rvrun_opt(arguments: &str, files: &[(&str, &str)]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_rvrun-opt"));
    let output = command.args(arguments.split_whitespace()).current_dir(&folder).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    match output.status.code() {
        Some(0) => Ok(stdout + &stderr),
        Some(1) => Err(stderr),
        _ => panic!("rvrun-opt crashed: {stderr}"),
    }
}

#[test]
fn each_input_gives_what_is_expected() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peephole");
    let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter_map(|name| name.strip_suffix("-input.s").map(String::from)).collect();
    assert!(!names.is_empty());
    for name in names {
        let source = fs::read_to_string(folder.join(format!("{name}-input.s"))).unwrap();
        let setting = |label| source.lines().find_map(|line| line.strip_prefix(label)).unwrap_or("");
        if setting("# Options:").contains("--fp-contract") && !rvrun_host::has(rvrun_host::HostFeatures::FMA) {
            continue;
        }
        let run = |item| rvrun_opt(&format!("-d {item} {} in.s", setting("# Options:")), &[("in.s", &source)]).unwrap();
        let log = run("peephole");
        for pattern in setting("# Applies:").split_whitespace() {
            assert!(log.contains(&format!("Applied {pattern} ")), "{name} does not apply {pattern}:\n{log}");
        }
        let (output, expected) = (renumbered(&run("op_opt")), folder.join(format!("{name}-expected.ir")));
        if std::env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&expected, &output).unwrap();
        }
        assert!(fs::read_to_string(expected).unwrap() == output, "{name} gives:\n{output}");
    }
}

/// The ops alone, with their values numbered in order, so that a change in one place shows only there.
fn renumbered(trace: &str) -> String {
    let mut values = Vec::new();
    let mut rename = |word: &str| {
        let name = word.trim_end_matches([' ', ',', '(', ')', ':']);
        if name.strip_prefix('v').is_none_or(|number| number.parse::<u32>().is_err()) {
            return word.to_owned();
        }
        if !values.iter().any(|known| known == name) {
            values.push(name.to_owned());
        }
        format!("v{}{}", 1 + values.iter().position(|known| known == name).unwrap(), &word[name.len()..])
    };
    let ops = trace.lines().filter(|line| !(line.is_empty() || line.starts_with("OP") || line.starts_with(" ----")));
    let ops = ops.map(|line| line.split("dead:").next().unwrap().trim_end());
    ops.map(|line| line.split_inclusive([' ', '(']).map(&mut rename).collect::<String>() + "\n").collect()
}
