//! Turns parsed patterns into a table: finds their ops, and checks that they have the shape of a rule.

mod constraints;
mod operands;

use super::Parsed;
use super::syntax::{Expression, Pattern, Statement};
use super::table::*;
use super::tokens::Token;
use rvrun_ir::text::nearest;
use rvrun_ir::{AttrKind, Effects, Form, ImmKind, Op, Slot};

pub fn compile(patterns: &[Pattern]) -> Parsed<Table> {
    let mut table = Table::default();
    let mut rules = Vec::new();
    for pattern in patterns {
        let compiler = Compiler { table: &mut table, variables: Vec::new(), scope: Vec::new(), is_matching: true };
        rules.push(compiler.rule(pattern)?);
    }
    let root = |rule: &Rule| table.templates[rule.matched.0 as usize].op as usize;
    rules.sort_by_key(root);
    table.first_rules = (0..=Op::ALL.len()).map(|op| rules.partition_point(|rule| root(rule) < op) as u32).collect();
    table.pattern_count = patterns.chunk_by(|a, b| a.name.text == b.name.text).count();
    table.rules = rules.into();
    Ok(table)
}

#[derive(Clone, Copy)]
enum Meaning {
    Variable(Var),
    Term(TermId, Kind),
}

struct Compiler<'a> {
    table: &'a mut Table,
    variables: Vec<Variable>,
    scope: Vec<(String, Meaning)>,
    /// A new name is bound where it stands. Elsewhere it is a mistake.
    is_matching: bool,
}

/// An op as it is written.
struct Written<'a> {
    op: Op,
    form: Form,
    name: &'a Token,
    label: Option<&'a Token>,
    result: Option<&'a Token>,
    operands: &'a [Expression],
}

fn is_load(op: Op) -> bool {
    op == Op::GuestLd || op.has(Effects::LOADS_ENV)
}

fn is_store(op: Op) -> bool {
    op == Op::GuestSt || op.has(Effects::STORES_ENV)
}

/// Whether the op only computes. Floating-point ops may raise flags, which the checker compares.
fn computes(op: Op) -> bool {
    op.is_computed() && !matches!(op, Op::RdFlags | Op::WrFlags | Op::RdMode | Op::WrMode)
}

fn append<T: Clone>(list: &mut Vec<T>, items: &[T]) -> Span {
    list.extend_from_slice(items);
    Span((list.len() - items.len()) as u32, list.len() as u32)
}

/// The mistake of a name that is none of `known`.
fn unknown<S: AsRef<str>>(kind: &str, token: &Token, known: impl IntoIterator<Item = S>, help: &str) -> super::Mistake {
    let hint = nearest(&token.text, known).map_or(help.into(), |near| format!("did you mean `{}`?", near.as_ref()));
    token.mistake(format!("there is no {kind} `{}`", token.text), hint)
}

/// The names of what an op takes after its values.
fn detail_names(op: Op) -> impl Iterator<Item = &'static str> {
    let immediates: &[&str] = match op.info().imm {
        ImmKind::Field => &["position", "length"],
        ImmKind::Lane => &["lane"],
        ImmKind::Offset => &["offset"],
        ImmKind::Integer => &["integer"],
        _ => &[],
    };
    let attribute = match op.info().attr {
        AttrKind::NoAttr => None,
        AttrKind::Round => Some("rounding"),
        AttrKind::Size => Some("size"),
        _ => Some("condition"),
    };
    immediates.iter().copied().chain(attribute)
}

impl<'a> Written<'a> {
    fn new(label: &'a Option<Token>, name: &'a Token, operands: &'a [Expression]) -> Parsed<Written<'a>> {
        let all = || Op::ALL.iter().flat_map(|&op| op.info().forms.iter().map(move |&form| (op, form)));
        // Rules are checked and folded on values of up to 128 bits.
        let is_narrow = |(_, form): &(Op, Form)| form.half() == *form;
        let names = all().filter(is_narrow).map(|(op, form)| format!("{}{}", op.info().stem, form.suffix()));
        let (op, form) = Op::from_name(&name.text)
            .filter(is_narrow)
            .ok_or_else(|| unknown("op", name, names, "docs/ir.md lists the ops"))?;
        if !(computes(op) || is_load(op) || is_store(op) || op == Op::Brcond) {
            let hint = "rules work on arithmetic, loads, stores and `brcond_i64`";
            return Err(name.mistake(format!("`{}` cannot stand in a rule", name.text), hint));
        }
        let info = op.info();
        let values = info.args.iter().map(|&slot| if slot == Slot::Env { "env" } else { "value" });
        let usage: Vec<_> =
            info.result.map(|_| "destination").into_iter().chain(values).chain(detail_names(op)).collect();
        let hint = || format!("write `{} {}`", name.text, usage.join(", "));
        if operands.len() != usage.len() {
            return Err(
                name.mistake(format!("`{}` takes {} operands, not {}", name.text, usage.len(), operands.len()), hint())
            );
        }
        let result = info.result.map(|_| &operands[0].head);
        if let Some(result) = result.filter(|result| !result.is_variable() || !operands[0].args.is_empty()) {
            return Err(result.is_not("a variable for the destination", hint()));
        }
        Ok(Written {
            op,
            form,
            name,
            label: label.as_ref(),
            result,
            operands: &operands[usize::from(result.is_some())..],
        })
    }

    fn result_kind(&self) -> Kind {
        Kind::Value(self.op.info().result.map_or(Form::None, |slot| slot_form(slot, self.form)))
    }
}

impl Compiler<'_> {
    fn rule(mut self, pattern: &Pattern) -> Parsed<Rule> {
        let matched = self.matched(pattern)?;
        let root = matched[0];
        self.is_matching = false;
        let mut constraints: Vec<_> =
            pattern.constraints.iter().map(|one| self.constraint(one)).collect::<Parsed<_>>()?;
        // The matcher must know whether the number of uses is all that stands in the way.
        constraints.sort_by_key(|constraint| matches!(constraint, Constraint::HasOneUse(_)));
        let rewrite = self.rewrite(pattern, &root)?;
        let needs = root.args.iter().map(|&arg| match arg {
            Operand::Number(_) => op_bit(Op::Const),
            Operand::Bind(var) if self.variables[var as usize].is_constant => op_bit(Op::Const),
            Operand::Bind(var) => matched.iter().find(|op| op.result == Some(var)).map_or(0, |op| op_bit(op.op)),
            _ => 0,
        });
        Ok(Rule {
            needs: needs.fold(0, |all, bit| all | bit),
            form: root.form,
            is_inexact: pattern.is_inexact,
            name: self.name(&pattern.name),
            place: pattern.name.place,
            variables: append(self.table.variables.to_mut(), &self.variables),
            matched: append(self.table.templates.to_mut(), &matched),
            constraints: append(self.table.constraints.to_mut(), &constraints),
            rewrite: append(self.table.templates.to_mut(), &rewrite),
        })
    }

    /// Goes from the last op to the first, as the matcher will.
    fn matched(&mut self, pattern: &Pattern) -> Parsed<Vec<Template>> {
        let mut templates = Vec::<Template>::new();
        for statement in pattern.matched.iter().rev() {
            let written = match statement {
                Statement::Op { label, name, operands } => Written::new(label, name, operands)?,
                Statement::Definition { name, .. } => {
                    return Err(name.mistake("`match` holds only ops", "define constants in `rewrite`"));
                }
            };
            let feeds_root = |root: &Template| {
                is_store(written.op)
                    && is_load(root.op)
                    && (written.op == Op::GuestSt) == (root.op == Op::GuestLd)
                    && !templates.iter().any(|other| is_store(other.op))
            };
            let result = match (templates.first(), written.result) {
                (None, result) => result.map(|name| self.declare(name, written.result_kind())).transpose()?,
                (Some(root), None) if feeds_root(root) => None,
                (_, Some(name)) if self.lookup(name).is_some() => Some(self.value(name, written.result_kind())?),
                _ => {
                    let hint =
                        "every op must lead to the last one, by its destination or as the store that it loads from";
                    return Err(written.name.mistake("no later op of the match uses this one", hint));
                }
            };
            templates.push(self.template(&written, result)?);
        }
        if templates.is_empty() {
            return Err(pattern.name.mistake("the rule matches nothing", "put an op in `match`"));
        }
        Ok(templates)
    }

    fn rewrite(&mut self, pattern: &Pattern, root: &Template) -> Parsed<Vec<Template>> {
        let destination = root.result.map(|_| self.scope[0].0.clone());
        // What the rewrite replaces cannot be its input, by any name.
        self.scope.retain(|(_, meaning)| !matches!(meaning, Meaning::Variable(var) if Some(*var) == root.result));
        let hint = match &destination {
            Some(name) => format!("end it with an op whose destination is `{name}`, as the match ends"),
            None => "end it with the op that the match ends with".into(),
        };
        let unfinished = |token: &Token| token.mistake("the rewrite does not replace the last op of the match", &hint);
        let mut templates = Vec::new();
        for (index, statement) in pattern.rewrite.iter().enumerate() {
            let is_last = index + 1 == pattern.rewrite.len();
            let written = match statement {
                Statement::Op { label, name, operands } => Written::new(label, name, operands)?,
                Statement::Definition { name, .. } if is_last => return Err(unfinished(name)),
                Statement::Definition { name, formula } => {
                    let (term, kind) = self.term(formula)?;
                    self.introduce(name, Meaning::Term(term, kind))?;
                    continue;
                }
            };
            if !(computes(written.op) || is_last && written.op == root.op) {
                let hint = "a load, a store or a branch can only be last, in place of the same op";
                return Err(written.name.mistake(format!("a rewrite cannot add `{}`", written.name.text), hint));
            }
            if is_last && written.result.map(|name| &name.text) != destination.as_ref() {
                return Err(unfinished(written.name));
            }
            let mut template = self.template(&written, None)?;
            if let Some(name) = written.result {
                let var = self.declare(name, written.result_kind())?;
                self.define(&written, var)?;
                template.result = Some(var);
                if let Some(replaced) = root.result.filter(|_| is_last) {
                    self.expect_type(name, self.variables[replaced as usize].kind, written.result_kind())?;
                }
            }
            templates.push(template);
        }
        if templates.is_empty() { Err(unfinished(&pattern.name)) } else { Ok(templates) }
    }

    fn template(&mut self, written: &Written, result: Option<Var>) -> Parsed<Template> {
        let Written { op, form, .. } = *written;
        if let Some(var) = result {
            self.define(written, var)?;
        }
        let mut template = Template { op, form, result, args: [Operand::Absent; 4], details: [Operand::Absent; 3] };
        let (values, details) = written.operands.split_at(op.info().args.len());
        for (index, value) in values.iter().enumerate() {
            if op.info().args[index] != Slot::Env {
                template.args[index] = self.operand(value, Kind::Value(operand_form(op, form, index)))?;
            } else if value.head.text != "env" {
                return Err(value.head.is_not("`env`", "guest memory is reached by `qemu_ld` and `qemu_st`"));
            }
        }
        for (index, (detail, name)) in details.iter().zip(detail_names(op)).enumerate() {
            match name {
                "integer" => template.details[0] = self.integer_kind(detail)?,
                "rounding" | "size" | "condition" => {
                    template.details[2] = self.operand(detail, Kind::Word(op.info().attr))?
                }
                _ => template.details[index] = self.operand(detail, Kind::Number)?,
            }
        }
        Ok(template)
    }

    /// Notes that `written` defines `var`, for which its label is another name.
    fn define(&mut self, written: &Written, var: Var) -> Parsed<()> {
        self.variables[var as usize].is_result = true;
        written.label.map_or(Ok(()), |label| self.introduce(label, Meaning::Variable(var)))
    }

    fn name(&mut self, token: &Token) -> Span {
        let names = self.table.names.to_mut();
        names.push_str(&token.text);
        Span((names.len() - token.text.len()) as u32, names.len() as u32)
    }
}
