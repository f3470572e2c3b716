//! A rule's names, literals and formulas, and their types.

use super::super::Parsed;
use super::super::syntax::Expression;
use super::super::table::*;
use super::super::tokens::Token;
use super::{Compiler, Meaning, unknown};
use rvrun_ir::{AttrKind, Form, IntKind};

/// How many terms one term may stand for, since a named one counts at each use.
const MAX_TERM_SIZE: usize = 256;

fn describe(kind: Kind) -> String {
    match kind {
        Kind::Value(form) => format!("a value of type {}", form.ty().name()),
        Kind::Number => "a number".into(),
        Kind::Word(words) => format!("one of {}", words.words().join(", ")),
    }
}

fn float_form(kind: Kind) -> Option<Form> {
    if let Kind::Value(form) = kind { Some(form).filter(|&form| is_float(form)) } else { None }
}

/// A literal that fits `bits` bits, as a signed or an unsigned number.
fn literal(token: &Token, bits: u32) -> Parsed<i64> {
    let digits = token.text.strip_prefix('-').unwrap_or(&token.text);
    let magnitude = digits.strip_prefix("0x").map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16));
    let hint = "variables start with `$`, and numbers are decimal or `0x` integers of up to 64 bits";
    let magnitude = i128::from(magnitude.map_err(|_| token.is_not("a variable or a number", hint))?);
    let number = if digits.len() < token.text.len() { -magnitude } else { magnitude };
    if !(-1 << (bits - 1)..1 << bits).contains(&number) {
        return Err(token.mistake(format!("{} does not fit {bits} bits", token.text), "use a wider op"));
    }
    Ok(number as i64)
}

impl Compiler<'_> {
    pub(super) fn lookup(&self, name: &Token) -> Option<Meaning> {
        self.scope.iter().find(|entry| entry.0 == name.text).map(|entry| entry.1)
    }

    fn resolve(&self, name: &Token) -> Parsed<Meaning> {
        self.lookup(name).ok_or_else(|| {
            let names: Vec<_> = self.scope.iter().map(|entry| entry.0.as_str()).collect();
            name.mistake(format!("`{}` has no value here", name.text), format!("these have: {}", names.join(", ")))
        })
    }

    pub(super) fn introduce(&mut self, name: &Token, meaning: Meaning) -> Parsed<()> {
        if self.lookup(name).is_some() {
            return Err(name.mistake(format!("`{}` is defined twice", name.text), "give each result a new name"));
        }
        self.scope.push((name.text.clone(), meaning));
        Ok(())
    }

    pub(super) fn declare(&mut self, name: &Token, kind: Kind) -> Parsed<Var> {
        if self.variables.len() == MAX_VARIABLES {
            return Err(name.mistake(format!("the rule has over {MAX_VARIABLES} variables"), "split it"));
        }
        let variable = Variable { name: self.name(name), kind, is_constant: false, is_result: false };
        let var = self.variables.len() as Var;
        self.variables.push(variable);
        self.introduce(name, Meaning::Variable(var)).map(|()| var)
    }

    pub(super) fn expect_type(&self, name: &Token, found: Kind, wanted: Kind) -> Parsed<()> {
        if describe(found) == describe(wanted) {
            return Ok(());
        }
        let problem = format!("`{}` is both {} and {}", name.text, describe(found), describe(wanted));
        Err(name.mistake(problem, "check the ops' suffixes; only a constant converts, once `IsConstant` has named it"))
    }

    /// The variable `name`, which must hold a value.
    pub(super) fn any_value(&self, name: &Token) -> Parsed<(Var, Form)> {
        if name.is_variable()
            && let Meaning::Variable(var) = self.resolve(name)?
            && let Kind::Value(form) = self.variables[var as usize].kind
        {
            return Ok((var, form));
        }
        Err(name.is_not("a variable that holds a value", "name an operand or a destination of the match"))
    }

    pub(super) fn value(&self, name: &Token, wanted: Kind) -> Parsed<Var> {
        let (var, form) = self.any_value(name)?;
        if self.is_matching && self.variables[var as usize].is_result {
            let problem = format!("`{}` is defined twice, or used before it is defined", name.text);
            return Err(name.mistake(problem, "give each result a new name, and write ops in the order they run"));
        }
        self.expect_type(name, Kind::Value(form), wanted).map(|()| var)
    }

    pub(super) fn operand(&mut self, written: &Expression, wanted: Kind) -> Parsed<Operand> {
        let head = &written.head;
        if self.is_matching && !written.args.is_empty() {
            return Err(head.mistake("`match` cannot hold a formula", "use a variable, and `SameValue` on it"));
        }
        if head.is_variable() && written.args.is_empty() {
            match (self.lookup(head), wanted) {
                (None, _) if self.is_matching => return self.declare(head, wanted).map(Operand::Bind),
                (Some(Meaning::Variable(var)), Kind::Value(_))
                    if let Variable { kind: Kind::Value(_), is_constant, .. } = self.variables[var as usize] =>
                {
                    match self.value(head, wanted) {
                        Err(_) if is_constant && !self.is_matching => {}
                        found => return found.map(Operand::Value),
                    }
                }
                _ => {}
            }
        } else if written.args.is_empty() {
            let number = match wanted {
                Kind::Word(words) => self.word(head, words.words())?,
                Kind::Value(form) if is_float(form) && head.text != "0" && !head.text.starts_with("0x") => {
                    return Err(head.is_not("a number's bits in hexadecimal", "1.0 as an f32 is 0x3f800000"));
                }
                Kind::Value(form) => literal(head, form.lane_bits())?,
                Kind::Number => literal(head, 64)?,
            };
            return Ok(Operand::Number(self.push(Term::Literal(number))));
        }
        let (term, found) = self.term(written)?;
        if matches!(found, Kind::Word(_)) || matches!(wanted, Kind::Word(_)) {
            self.expect_type(head, found, wanted)?;
        }
        Ok(Operand::Number(term))
    }

    pub(super) fn integer_kind(&mut self, written: &Expression) -> Parsed<Operand> {
        let index = self.word(&written.head, IntKind::WORDS)?;
        Ok(Operand::Number(self.push(Term::Literal(index))))
    }

    fn word(&self, token: &Token, words: &[&str]) -> Parsed<i64> {
        let index = words.iter().position(|&word| word == token.text);
        let hint = || format!("write one of {}", words.join(", "));
        index
            .map(|index| index as i64)
            .ok_or_else(|| token.mistake(format!("`{}` does not suit the op", token.text), hint()))
    }

    /// A term that is a number, and no attribute.
    pub(super) fn number(&mut self, written: &Expression) -> Parsed<(TermId, Kind)> {
        match self.term(written)? {
            (_, found @ Kind::Word(_)) => self.expect_type(&written.head, found, Kind::Number).map(|()| (0, found)),
            number => Ok(number),
        }
    }

    pub(super) fn term(&mut self, written: &Expression) -> Parsed<(TermId, Kind)> {
        let head = &written.head;
        let (term, kind) = match (head.is_variable(), written.args.is_empty()) {
            (_, false) => self.formula(written)?,
            (false, _) => (Term::Literal(literal(head, 64)?), Kind::Number),
            (true, _) => match self.resolve(head)? {
                Meaning::Term(term, kind) => return Ok((term, kind)),
                Meaning::Variable(var) if self.variables[var as usize].is_result => {
                    let hint = "only the inputs of the match can be constants";
                    return Err(head.mistake(format!("`{}` is computed, so it is no constant", head.text), hint));
                }
                Meaning::Variable(var) => {
                    self.variables[var as usize].is_constant = true;
                    (Term::Variable(var), self.variables[var as usize].kind)
                }
            },
        };
        let term = self.push(term);
        if self.size(term) > MAX_TERM_SIZE {
            return Err(head.mistake("the formula is too long", "split the rule"));
        }
        Ok((term, kind))
    }

    fn formula(&mut self, written: &Expression) -> Parsed<(Term, Kind)> {
        let (head, args) = (&written.head, &written.args);
        let names = FORMULAS.iter().map(|row| row.0);
        let found = FORMULAS.iter().find(|row| row.0 == head.text);
        let &(_, arity, formula) =
            found.ok_or_else(|| unknown("formula", head, names, "docs/patterns.md lists them"))?;
        written.expect_arity(arity)?;
        if formula == Formula::InverseCondition {
            let (condition, kind) = self.term(&args[0])?;
            self.expect_type(&args[0].head, kind, Kind::Word(AttrKind::Compare))?;
            return Ok((Term::Apply(formula, Form::I64, condition, condition), kind));
        }
        let first = self.number(&args[0])?;
        let second = args.get(1).map_or(Ok(first), |arg| self.number(arg))?;
        let float = float_form(first.1).or(float_form(second.1));
        Ok((
            Term::Apply(formula, float.unwrap_or(Form::I64), first.0, second.0),
            float.map_or(Kind::Number, Kind::Value),
        ))
    }

    fn size(&self, term: TermId) -> usize {
        if let Term::Apply(_, _, a, b) = self.table.terms[term as usize] { 1 + self.size(a) + self.size(b) } else { 1 }
    }

    fn push(&mut self, term: Term) -> TermId {
        self.table.terms.to_mut().push(term);
        self.table.terms.len() as TermId - 1
    }
}

impl Expression {
    pub(super) fn expect_arity(&self, arity: usize) -> Parsed<()> {
        if self.args.len() == arity {
            return Ok(());
        }
        let problem = format!("`{}` takes {arity} argument(s), not {}", self.head.text, self.args.len());
        Err(self.head.mistake(problem, format!("write `{}({})`", self.head.text, ["$a", "$b"][..arity].join(", "))))
    }
}
