//! Peephole rules, as `.pattern` files give them.
//!
//! The build script runs [`language`] on the built-in file, and [`Patterns::load`] runs it on a
//! user's. Both give the same tables, which `passes::peephole` matches and [`check`] puts to the test.

mod check;
mod language;
mod meaning;

pub(crate) use language::table;
pub(crate) use meaning::{Scope, lanes_of, number_in};

use rvrun_ir::{Form, Op};
use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use table::*;

/// How many cases a user's rule must pass. A process loads its rules each time that it starts.
const CASES_ON_LOADING: usize = 4000;

static BUILT_IN: Table = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

/// What is wrong with a file of rules, with its place and a hint.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

/// The users' rules in the order of their loading, and then the built-in ones. It hashes as the users' text.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    files: Vec<Arc<(String, Table)>>,
}

impl Patterns {
    pub fn load_file(&mut self, path: &Path) -> Result<(), PatternError> {
        let text = std::fs::read_to_string(path)
            .map_err(|error| PatternError(format!("cannot read the patterns {}: {error}", path.display())))?;
        self.load(&path.display().to_string(), &text)
    }

    /// Adds the rules of the file `name`, unless one has a mistake or is unsound.
    pub fn load(&mut self, name: &str, text: &str) -> Result<(), PatternError> {
        let table = language::parse(text).and_then(|table| check::check(&table, CASES_ON_LOADING).map(|()| table));
        self.files.push(Arc::new((text.into(), table.map_err(|mistake| PatternError(mistake.in_file(name)))?)));
        Ok(())
    }

    /// The lines with which `-d peephole` starts.
    pub fn summary(&self) -> String {
        let loaded = self.files.iter().map(|file| format!("Loaded {} pattern(s)\n", file.1.pattern_count));
        loaded.chain([format!("Loaded {} pattern(s), built in\n", BUILT_IN.pattern_count)]).collect()
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &Table> {
        self.files.iter().map(|file| &file.1).chain([&BUILT_IN])
    }
}

impl Hash for Patterns {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.files.len().hash(state);
        self.files.iter().for_each(|file| file.0.hash(state));
    }
}

impl Table {
    pub(crate) fn name(&self, name: Span) -> &str {
        &self.names[name.range()]
    }

    /// The rules whose root is `op`, by priority.
    #[inline]
    pub(crate) fn rules_for(&self, op: Op) -> &[Rule] {
        &self.rules[Span(self.first_rules[op as usize], self.first_rules[op as usize + 1]).range()]
    }
}

#[test]
fn the_built_in_rules_are_sound() {
    if let Err(mistake) = check::check(&BUILT_IN, CASES_ON_LOADING) {
        panic!("{}", mistake.in_file("opt/patterns/builtin.pattern"));
    }
}
