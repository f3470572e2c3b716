//! Tests rules against the evaluator, on corner and random values.
//!
//! A case gives each input a value, runs the match, and, if the constraints hold, runs the rewrite.
//! Both must give the same result and floating-point flags, and touch the same memory. The cases are
//! the same in every run, so a file is always accepted or always refused.

mod samples;

use super::language::Mistake;
use super::table::*;
use super::{Scope, lanes_of, number_in};
use rvrun_ir::eval::{compute, holds};
use rvrun_ir::{Effects, FloatState, Form, Inst, MemOp, Op, Rounding, Type};
use samples::Sampler;
use std::ops::Range;

/// How many cases are drawn, at most, for each that is wanted.
const PATIENCE: usize = 50;

/// With fewer cases than this, nothing is known of a rule.
const MIN_CASES: usize = 30;

pub fn check(table: &Table, wanted: usize) -> Result<(), Mistake> {
    let mut rules = table.rules.to_vec();
    rules.sort_by_key(|rule| rule.matched.0);
    for rule in &rules {
        let refuse =
            |problem: String, hint| Mistake::new(rule.place, format!("`{}` {problem}", table.name(rule.name)), hint);
        let (mut sampler, mut passed) = (Sampler::new(table, rule), 0);
        for _ in 0..PATIENCE * wanted {
            let mut case = sampler.next_case();
            match case.run() {
                Some((before, after)) if before != after => {
                    let hint = "mend the rewrite, or add a constraint that rules this case out";
                    return Err(refuse(format!("is unsound: {}", case.describe(&before, &after)), hint));
                }
                outcomes => passed += usize::from(outcomes.is_some()),
            }
            if passed == wanted {
                break;
            }
        }
        if passed < MIN_CASES {
            let hint = "if it can apply at all, give a rare constant as a literal, or as `SameValue($c, FORMULA)`";
            return Err(refuse("cannot be checked: too few values were found for which it applies".into(), hint));
        }
    }
    Ok(())
}

/// One rule, with bits for each variable.
struct Case<'a> {
    table: &'a Table,
    rule: &'a Rule,
    variables: &'a [Variable],
    bits: [u128; MAX_VARIABLES],
    float: FloatState,
    /// Decides what memory holds where the rule has stored nothing.
    noise: u64,
    stored: Option<Access>,
}

#[derive(Clone, PartialEq)]
struct Access {
    address: u64,
    bytes: Range<u64>,
    /// What a store writes.
    data: Option<u128>,
}

/// What can be seen of a root or its replacement.
#[derive(PartialEq)]
struct Outcome {
    /// For a branch, whether it is taken.
    result: u128,
    flags: u8,
    access: Option<Access>,
}

impl Scope for Case<'_> {
    fn table(&self) -> &Table {
        self.table
    }

    fn number(&self, var: Var) -> Option<i64> {
        number_in(self.bits[var as usize], self.form_of(var))
    }

    fn knows(&self, constraint: Constraint) -> Option<bool> {
        let is_constant = |var: Var| self.variables[var as usize].is_constant;
        Some(match constraint {
            // Values that are not known to be one may still be equal when the code runs.
            Constraint::Identical(a, b, false) if !(is_constant(a) && is_constant(b)) => true,
            Constraint::Identical(a, b, wanted) => (self.bits[a as usize] == self.bits[b as usize]) == wanted,
            Constraint::Fits(var, width, is_signed) => {
                let bits = self.bits[var as usize];
                extended(bits, self.term(width)?, is_signed)? == bits
            }
            _ => true,
        })
    }
}

/// The `i64` that extends the low `width` bits.
fn extended(bits: u128, width: i64, is_signed: bool) -> Option<u128> {
    let extension = Inst::new(if is_signed { Op::Sextract } else { Op::Extract }, Form::I64, &[]);
    let width = u32::try_from(width.min(64)).ok().filter(|&width| width > 0 || !is_signed)?;
    Some(compute(&extension.with_field(0, width), [bits, 0, 0, 0], &mut FloatState::default()))
}

impl Case<'_> {
    fn form_of(&self, var: Var) -> Form {
        if let Kind::Value(form) = self.variables[var as usize].kind { form } else { Form::I64 }
    }

    /// The outcomes of the match and of the rewrite, if the rule applies.
    fn run(&mut self) -> Option<(Outcome, Outcome)> {
        let (table, rule) = (self.table, self.rule);
        let (root, feeding) = table.templates[rule.matched.range()].split_first()?;
        for template in feeding.iter().rev() {
            // Memory may change between an earlier load and the root.
            self.noise += 1;
            let stored = self.stored.take();
            self.stored = stored.or(self.execute(template)?.access.filter(|access| access.data.is_some()));
        }
        self.noise += 1;
        // The ops that feed the root stay, and so do their flags.
        let float = self.float;
        let mut before = self.execute(root)?;
        if !table.constraints[rule.constraints.range()].iter().all(|&constraint| self.holds(constraint)) {
            return None;
        }
        self.float = float;
        let after =
            table.templates[rule.rewrite.range()].iter().try_fold(None, |_, op| self.execute(op).map(Some))??;
        // A load can go only if it cannot fault.
        let is_harmless = |load: &mut Access| {
            let is_stored = |byte: u64| self.stored_byte(load.address.wrapping_add(byte)).is_some();
            load.data.is_none() && (root.op != Op::GuestLd || load.bytes.clone().all(is_stored))
        };
        if after.access.is_none() {
            before.access.take_if(is_harmless);
        }
        // An inexact rule must be right at least where nothing is rounded, but for the sign of a zero.
        let signs = lanes_of(-1 << (root.form.lane_bits() - 1), root.form);
        let are_zeros = is_float(root.form) && (before.result | after.result) & !signs == 0;
        (!rule.is_inexact || before.flags | after.flags == 0 && !are_zeros).then_some((before, after))
    }

    fn execute(&mut self, template: &Template) -> Option<Outcome> {
        let inst = self.outline(template)?;
        let mut args = [0; 4];
        for (index, &arg) in template.args.iter().enumerate() {
            args[index] = match arg {
                Operand::Absent => 0,
                Operand::Bind(var) | Operand::Value(var) => self.bits[var as usize],
                Operand::Number(term) => lanes_of(self.term(term)?, operand_form(inst.op, inst.form, index)),
            };
        }
        let (result, access) = match inst.op {
            Op::Brcond => (holds(inst.cond(), args[0] as u64, args[1] as u64, 64).into(), None),
            op if op.is_computed() => (compute(&inst, args, &mut self.float), None),
            _ => self.access(&inst, args)?,
        };
        if let Some(var) = template.result {
            self.bits[var as usize] = result;
        }
        Some(Outcome { result, flags: self.float.flags, access })
    }

    fn access(&self, inst: &Inst, args: [u128; 4]) -> Option<(u128, Option<Access>)> {
        let is_store = inst.result_type().is_none();
        let size: MemOp = inst.env_access().map_or_else(|| inst.mem_op(), |access| access.size);
        let address = (args[usize::from(is_store)] as u64).wrapping_add_signed(inst.imm);
        let (bytes, width) = (0..u64::from(size.bytes()), 8 * size.bytes());
        if is_store {
            return Some((0, Some(Access { address, bytes, data: Some(args[0] & u128::MAX >> (128 - width)) })));
        }
        let byte_at = |at: u64| self.stored_byte(at).unwrap_or(samples::scramble(at ^ self.noise << 32) as u8);
        let loaded = bytes.clone().map(|byte| u128::from(byte_at(address.wrapping_add(byte))) << (8 * byte)).sum();
        let result = if size.is_signed() { extended(loaded, width.into(), true)? } else { loaded };
        Some((result, Some(Access { address, bytes, data: None })))
    }

    fn stored_byte(&self, address: u64) -> Option<u8> {
        let stored = self.stored.as_ref()?;
        let index = address.wrapping_sub(stored.address);
        stored.bytes.contains(&index).then(|| (stored.data.unwrap_or(0) >> (8 * index)) as u8)
    }

    fn describe(&self, before: &Outcome, after: &Outcome) -> String {
        let matched = &self.table.templates[self.rule.matched.range()];
        let inputs = self.variables.iter().zip(self.bits).filter(|(variable, _)| !variable.is_result);
        let mut inputs: Vec<_> = inputs
            .map(|(variable, bits)| format!("{} = {}", self.table.name(variable.name), show(bits, variable.kind)))
            .collect();
        if matched.iter().any(|template| template.op.has(Effects::FLOAT)) {
            inputs.push(format!("the dynamic mode {}", Rounding::WORDS[usize::from(self.float.mode)]));
        }
        let tell = |outcome: &Outcome| match (matched[0].result, &outcome.access) {
            (Some(var), _) if before.result != after.result => {
                format!("gives {}", show(outcome.result, self.variables[var as usize].kind))
            }
            _ if before.result != after.result => ["does not branch", "branches"][outcome.result as usize].into(),
            _ if before.flags != after.flags => format!("leaves the floating-point flags {:#04x}", outcome.flags),
            (_, Some(Access { address, bytes, data: Some(data) })) => {
                format!("stores {data:#x} in {} byte(s) at {address:#x}", bytes.end)
            }
            (_, Some(Access { address, bytes, .. })) => format!("loads {} byte(s) at {address:#x}", bytes.end),
            (_, None) => "loads nothing, and so cannot fault".into(),
        };
        let given = if inputs.is_empty() { String::new() } else { format!("for {}, ", inputs.join(", ")) };
        format!("{given}the match {} and the rewrite {}", tell(before), tell(after))
    }
}

fn show(bits: u128, kind: Kind) -> String {
    match kind {
        Kind::Word(words) => words.words()[bits as usize].into(),
        Kind::Number => (bits as i64).to_string(),
        Kind::Value(form) => match number_in(bits, form) {
            Some(small @ -0xffff..=0xffff) if !is_float(form) && form.ty() != Type::Vec => small.to_string(),
            _ => format!("{bits:#x}"),
        },
    }
}
