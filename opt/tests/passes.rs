//! Runs each file of `passes/`: IR, a line that names the passes, and the IR that they must leave.
//!
//! `UPDATE_EXPECTED=1 cargo test -p rvrun-opt` rewrites the second half of each file.

use rvrun_ir::{Header, Helper, text, verify};
use rvrun_opt::{Assumptions, Faults, Memory, PASSES, PassSet, Pipeline, Report, last_uses};
use std::fs;
use std::path::{Path, PathBuf};

const DIVIDER: &str = "\n// After ";
const FOR_HOST: &str = ", for the host";
const PRECISE: &str = " with precise faults";
const INDEXING: &str = " and --index-rows";
const MEMORIES: [(&str, Memory); 3] =
    [(" among threads", Memory::Threaded), (" in shared memory", Memory::Shared), (" beside a device", Memory::Device)];

extern "C" fn never_called(_: *mut Header, _: u64, _: u64, _: u64, _: u64) -> u64 {
    unreachable!("no pass runs a helper")
}

fn files() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn each_file_gives_what_it_expects() {
    for path in files() {
        let content = fs::read_to_string(&path).unwrap();
        let (input, rest) = content.split_once(DIVIDER).unwrap();
        let (settings, expected) = rest.split_once(":\n").unwrap();
        let (is_for_host, list) = (settings.ends_with(FOR_HOST), settings.trim_end_matches(FOR_HOST));
        let (list, faults) = list.strip_suffix(PRECISE).map_or((list, Faults::Fatal), |list| (list, Faults::Precise));
        let marked = MEMORIES.iter().find_map(|&(mark, memory)| Some((list.strip_suffix(mark)?, memory)));
        let (list, memory) = marked.unwrap_or((list, Memory::Private));
        let passes = PassSet::NONE.changed(list.trim_end_matches(INDEXING)).unwrap();
        let pipeline = Pipeline { index_rows: list.ends_with(INDEXING), ..Pipeline::of(passes) };
        let mut function =
            text::parse(input, &|_, variant| Some(Helper { name: "helper", variant, code: never_called })).unwrap();
        verify(&function).unwrap();
        pipeline.run(&mut function, Assumptions { faults, memory, is_for_host }, &mut Report::default());
        let marks = if list == "liveness" { last_uses(&function) } else { Default::default() };
        let output = text::Listing { function: &function, last_uses: &|value| marks[value].clone() }.to_string();
        if std::env::var_os("UPDATE_EXPECTED").is_some() {
            fs::write(&path, format!("{input}{DIVIDER}{settings}:\n{output}")).unwrap();
        } else {
            assert!(output == expected, "{} gives:\n{output}", path.display());
        }
    }
}

#[test]
fn every_pass_has_a_file() {
    for pass in &PASSES {
        let is_its_file = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(pass.name);
        assert!(files().iter().any(is_its_file), "no file tests {}", pass.name);
    }
}
