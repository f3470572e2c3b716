//! Turns the built-in rules into the matcher's tables, so that a mistake in them stops the build.

#[path = "src/patterns/language/mod.rs"]
#[expect(dead_code, reason = "the tables are only printed here")]
mod language;

use std::path::Path;
use std::{env, fs, io};

const RULES: &str = "patterns/builtin.pattern";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={RULES}");
    let table = match language::parse(&fs::read_to_string(RULES)?) {
        Ok(table) => table,
        Err(mistake) => {
            mistake.in_file(&format!("opt/{RULES}")).lines().for_each(|line| println!("cargo::error={line}"));
            return Ok(());
        }
    };
    // `Debug` writes Rust, but for the paths of variants. Each list imports its own, and fields name those that clash.
    let list = |items: &dyn std::fmt::Debug, imports: &str| {
        let text = format!("{items:?}").replace("op: ", "op: Op::").replace("form: ", "form: Form::");
        format!("{{ {imports} Cow::Borrowed(&{text}) }}")
    };
    let source = format!(
        "Table {{ rules: {}, first_rules: {}, templates: {}, constraints: {}, terms: {}, variables: {}, \
         names: Cow::Borrowed({:?}), pattern_count: {} }}",
        list(&table.rules, ""),
        list(&table.first_rules, ""),
        list(&table.templates, "use Operand::*;"),
        list(&table.constraints, "use Constraint::*;"),
        list(&table.terms, "use {Form::*, Formula::*, Term::{Apply, Literal, Variable}};"),
        list(&table.variables, "use {rvrun_ir::AttrKind::*, Form::*, Kind::*};"),
        table.names,
        table.pattern_count,
    );
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("builtin.rs"), source)
}
