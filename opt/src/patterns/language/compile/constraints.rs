//! The constraints by name.

use super::super::Parsed;
use super::super::syntax::Expression;
use super::super::table::{Constraint, Kind};
use super::{Compiler, unknown};
use rvrun_host::FEATURES;
use rvrun_ir::Form;

/// Each constraint, and how many arguments it takes.
const CONSTRAINTS: [(&str, usize); 9] = [
    ("HasOneUse", 1),
    ("IsConstant", 1),
    ("SameValue", 2),
    ("DifferentValue", 2),
    ("AtMost", 2),
    ("IsPowerOfTwo", 1),
    ("FitsSigned", 2),
    ("FitsUnsigned", 2),
    ("HasFeature", 1),
];

impl Compiler<'_> {
    pub(super) fn constraint(&mut self, written: &Expression) -> Parsed<Constraint> {
        let (head, args) = (&written.head, &written.args);
        let names = CONSTRAINTS.map(|row| row.0);
        let found = CONSTRAINTS.iter().find(|row| row.0 == head.text);
        let &(name, arity) =
            found.ok_or_else(|| unknown("constraint", head, names, &format!("there are {}", names.join(", "))))?;
        written.expect_arity(arity)?;
        let first = &args[0].head;
        Ok(match name {
            "HasOneUse" => Constraint::HasOneUse(self.any_value(first)?.0),
            "IsConstant" => {
                self.term(&args[0])?;
                Constraint::IsConstant(self.any_value(first)?.0)
            }
            "SameValue" | "DifferentValue" => match (self.any_value(first), self.any_value(&args[1].head)) {
                (Ok((a, form)), Ok((b, other))) if form.ty() == other.ty() => {
                    Constraint::Identical(a, b, name == "SameValue")
                }
                _ => Constraint::Equal(self.term(&args[0])?.0, self.term(&args[1])?.0, name == "SameValue"),
            },
            "AtMost" => Constraint::AtMost(self.number(&args[0])?.0, self.number(&args[1])?.0),
            "IsPowerOfTwo" => Constraint::IsPowerOfTwo(self.number(&args[0])?.0),
            "FitsSigned" | "FitsUnsigned" => {
                let value = self.value(first, Kind::Value(Form::I64))?;
                Constraint::Fits(value, self.number(&args[1])?.0, name == "FitsSigned")
            }
            _ => {
                let (names, help) = (FEATURES.iter().map(|row| row.name), "`rvrun --host-mattr=help` lists them");
                let index = names.clone().position(|name| name == first.text);
                Constraint::HasFeature(index.ok_or_else(|| unknown("host feature", first, names, help))?)
            }
        })
    }
}
