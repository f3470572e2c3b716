//! Tries one rule on one op, and builds what replaces it.
//!
//! The search goes from the root to the definitions of its operands, and tries both orders wherever
//! two commute. The table says where each variable is met first, so backtracking has nothing to undo.

use super::Facts;
use crate::patterns::table::*;
use crate::patterns::{Scope, lanes_of, number_in};
use rvrun_host::{FEATURES, HostFeatures};
use rvrun_ir::{AttrKind, Effects, Form, Function, ImmKind, Inst, Op, Value};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
enum Binding {
    Value(Value, Form),
    Number(i64),
}

pub struct Bindings([Binding; MAX_VARIABLES]);

impl Default for Bindings {
    fn default() -> Bindings {
        Bindings([Binding::Number(0); _])
    }
}

impl Bindings {
    fn value(&self, var: Var) -> Value {
        let Binding::Value(value, _) = self.0[var as usize] else { unreachable!("the rule's types were checked") };
        value
    }
}

pub enum Verdict {
    Applies(Replacement),
    /// It would apply but for `HasOneUse`.
    HasOtherUses,
    DoesNotApply,
}

pub struct Matcher<'a> {
    pub function: &'a Function,
    pub facts: &'a Facts,
    pub table: &'a Table,
    pub rule: &'a Rule,
    pub host: HostFeatures,
    pub bindings: &'a mut Bindings,
}

/// The same op with its first two operands exchanged, if there is one.
fn commuted(mut inst: Inst) -> Option<Inst> {
    if inst.op.info().attr == AttrKind::Compare {
        inst.attr = inst.cond().swapped() as u8;
    } else if !inst.op.has(Effects::COMMUTES) && !matches!(inst.op, Op::FAdd | Op::FMul | Op::Fma | Op::FMin | Op::FMax)
    {
        return None;
    }
    inst.args_mut().swap(0, 1);
    Some(inst)
}

impl Matcher<'_> {
    pub fn try_on(mut self, root: Value) -> Verdict {
        let templates = &self.table.templates[self.rule.matched.range()];
        if let Some(var) = templates[0].result {
            self.bindings.0[var as usize] = Binding::Value(root, templates[0].form);
        }
        self.search(root, root, templates)
    }

    /// Matches `value` with the first of `templates`, and goes on to the others.
    fn search(&mut self, root: Value, value: Value, templates: &[Template]) -> Verdict {
        let (template, inst) = (&templates[0], self.function[value]);
        let is_stale = || value != root && inst.op.has(Effects::FLOAT) && !self.facts.recent.shares_float_state(value);
        let mut verdict = Verdict::DoesNotApply;
        if (inst.op, inst.form) != (template.op, template.form) || is_stale() {
            return verdict;
        }
        for inst in [Some(inst), commuted(inst)].into_iter().flatten() {
            if !self.bind(template, &inst) {
                continue;
            }
            let found = match templates.get(1).map(|next| next.result) {
                None => self.conclude(),
                Some(Some(var)) => self.search(root, self.bindings.value(var), &templates[1..]),
                Some(None) => match self.facts.recent.store_before(&self.function[root]) {
                    Some(store) => self.search(root, store, &templates[1..]),
                    None => Verdict::DoesNotApply,
                },
            };
            match found {
                Verdict::Applies(_) => return found,
                Verdict::HasOtherUses => verdict = found,
                Verdict::DoesNotApply => {}
            }
        }
        verdict
    }

    fn bind(&mut self, template: &Template, inst: &Inst) -> bool {
        for (index, (&wanted, &value)) in template.args.iter().zip(inst.args()).enumerate() {
            let form = || operand_form(inst.op, inst.form, index);
            let fits = match wanted {
                Operand::Absent => true,
                Operand::Bind(var) => {
                    self.bindings.0[var as usize] = Binding::Value(value, form());
                    true
                }
                Operand::Value(var) => self.function.same_value(self.bindings.value(var), value),
                Operand::Number(term) => self
                    .function
                    .constant(value)
                    .is_some_and(|bits| self.term(term).is_some_and(|number| lanes_of(number, form()) == bits)),
            };
            if !fits {
                return false;
            }
        }
        let (first, second) = match inst.op.info().imm {
            ImmKind::Field => (inst.field().0.into(), inst.field().1.into()),
            _ => (inst.imm, 0),
        };
        template.details.iter().zip([first, second, inst.attr.into()]).all(|(&wanted, number)| match wanted {
            Operand::Bind(var) => {
                self.bindings.0[var as usize] = Binding::Number(number);
                true
            }
            Operand::Number(term) => self.term(term) == Some(number),
            _ => true,
        })
    }

    fn conclude(&self) -> Verdict {
        let failed = self.table.constraints[self.rule.constraints.range()].iter().find(|&&one| !self.holds(one));
        match failed {
            None => self.replacement().map_or(Verdict::DoesNotApply, Verdict::Applies),
            Some(Constraint::HasOneUse(_)) => Verdict::HasOtherUses,
            Some(_) => Verdict::DoesNotApply,
        }
    }

    /// Works out every number of the rewrite, before anything is changed.
    fn replacement(&self) -> Option<Replacement> {
        let plan = |template: &Template| {
            let mut numbers = [0; 4];
            for (number, arg) in numbers.iter_mut().zip(template.args) {
                if let Operand::Number(term) = arg {
                    *number = self.term(term)?;
                }
            }
            Some((*template, self.outline(template)?, numbers))
        };
        self.table.templates[self.rule.rewrite.range()].iter().map(plan).collect::<Option<_>>().map(Replacement)
    }
}

impl Scope for Matcher<'_> {
    fn table(&self) -> &Table {
        self.table
    }

    fn number(&self, var: Var) -> Option<i64> {
        match self.bindings.0[var as usize] {
            Binding::Value(value, form) => number_in(self.function.constant(value)?, form),
            Binding::Number(number) => Some(number),
        }
    }

    fn knows(&self, constraint: Constraint) -> Option<bool> {
        let value = |var| self.bindings.value(var);
        Some(match constraint {
            Constraint::HasOneUse(var) => self.facts.uses[value(var)] == 1,
            Constraint::IsConstant(var) => self.function[value(var)].op == Op::Const,
            Constraint::Identical(a, b, wanted) => self.function.same_value(value(a), value(b)) == wanted,
            Constraint::Fits(var, bits, is_signed) => {
                let width = self.facts.widths.of(self.function, value(var));
                i64::from(if is_signed { width.signed } else { width.unsigned }) <= self.term(bits)?
            }
            Constraint::HasFeature(index) => self.host.detected().contains(FEATURES[index].bit),
            _ => return None,
        })
    }
}

/// Each op of a rewrite: its template, its outline, and the numbers among its operands.
pub struct Replacement(Vec<(Template, Inst, [i64; 4])>);

impl Replacement {
    /// Returns the new values, which stand in no block yet, and the op that takes the root's place.
    pub fn build(self, function: &mut Function, bindings: &mut Bindings) -> (SmallVec<[Value; 8]>, Inst) {
        let mut added = SmallVec::new();
        for (template, mut inst, numbers) in self.0.iter().copied() {
            for (index, arg) in inst.args_mut().iter_mut().enumerate() {
                let form = operand_form(template.op, template.form, index);
                match template.args[index] {
                    Operand::Bind(var) | Operand::Value(var) => *arg = bindings.value(var),
                    Operand::Number(_) => *arg = function.new_constant(form.ty(), lanes_of(numbers[index], form)),
                    Operand::Absent => {}
                }
            }
            let Some(var) = template.result.filter(|_| added.len() + 1 < self.0.len()) else { return (added, inst) };
            added.push(function.new_inst(inst));
            bindings.0[var as usize] = Binding::Value(added[added.len() - 1], template.form);
        }
        unreachable!("a rewrite has a last op")
    }
}
