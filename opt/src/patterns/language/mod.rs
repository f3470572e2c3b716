//! The language of `.pattern` files, from text to a [`Table`] of rules. `docs/patterns.md` defines it.
//!
//! The build script includes this module too, so it uses nothing else of the crate.

mod compile;
mod syntax;
pub mod table;
mod tokens;

use table::Table;
use tokens::Place;

/// Something wrong in a file, and how to mend it.
#[derive(Debug)]
pub struct Mistake {
    place: Place,
    problem: String,
    hint: String,
}

type Parsed<T> = Result<T, Mistake>;

impl Mistake {
    pub fn new(place: Place, problem: impl Into<String>, hint: impl Into<String>) -> Mistake {
        Mistake { place, problem: problem.into(), hint: hint.into() }
    }

    pub fn in_file(&self, name: &str) -> String {
        format!("{name}:{}:{}: {}\n  hint: {}", self.place.line, self.place.column, self.problem, self.hint)
    }
}

pub fn parse(text: &str) -> Parsed<Table> {
    compile::compile(&syntax::parse(&tokens::split(text)?)?)
}
