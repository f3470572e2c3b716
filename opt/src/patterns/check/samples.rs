//! Draws the values that a rule is tried on.
//!
//! The first cases combine the plainest corners, so that a counterexample is easy to read. Later ones
//! lean to where rules break: powers of two, masks, shift counts, the rule's own literals, equal inputs.

use super::super::table::*;
use super::super::{Scope, lanes_of};
use super::{Case, extended};
use rvrun_ir::eval::compute;
use rvrun_ir::{FloatState, Form, Inst, IntKind, Op, Type};

const PLAIN: [i64; 7] = [0, 1, -1, 2, -2, 3, 8];
const PLAIN_CASES: u64 = 343;

pub fn scramble(seed: u64) -> u64 {
    let product = u128::from(seed ^ 0x6a09_e667_f3bc_c909) * 0x9e37_79b9_7f4a_7c15;
    let folded = (product >> 64) as u64 ^ product as u64;
    (folded ^ folded >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(32)
}

pub struct Sampler<'a> {
    table: &'a Table,
    rule: &'a Rule,
    literals: Vec<i64>,
    cases: u64,
    draws: u64,
}

fn collect_literals(table: &Table, term: TermId, literals: &mut Vec<i64>) {
    match table.terms[term as usize] {
        Term::Literal(number) => literals.push(number),
        Term::Apply(_, _, a, b) => [a, b].into_iter().for_each(|term| collect_literals(table, term, literals)),
        Term::Variable(_) => {}
    }
}

impl<'a> Sampler<'a> {
    pub fn new(table: &'a Table, rule: &'a Rule) -> Sampler<'a> {
        let templates = [rule.matched, rule.rewrite].into_iter().flat_map(|span| &table.templates[span.range()]);
        let operands = templates.flat_map(|template| template.args.into_iter().chain(template.details));
        let in_ops = operands.filter_map(|operand| if let Operand::Number(term) = operand { Some(term) } else { None });
        let in_constraints =
            table.constraints[rule.constraints.range()].iter().flat_map(|&constraint| match constraint {
                Constraint::Equal(a, b, _) | Constraint::AtMost(a, b) => vec![a, b],
                _ => Vec::new(),
            });
        let mut literals = vec![0];
        in_ops.chain(in_constraints).for_each(|term| collect_literals(table, term, &mut literals));
        Sampler { table, rule, literals, cases: 0, draws: 0 }
    }

    pub fn next_case(&mut self) -> Case<'a> {
        let (table, rule) = (self.table, self.rule);
        let variables = &table.variables[rule.variables.range()];
        let mut plain = Some(self.cases).filter(|&number| number < PLAIN_CASES);
        let float = FloatState { flags: 0, mode: if plain.is_some() { 0 } else { self.below(4) as u8 } };
        let mut case = Case { table, rule, variables, bits: [0; _], float, noise: self.random() >> 32, stored: None };
        self.cases += 1;
        let mut previous = 0;
        for (index, variable) in variables.iter().enumerate().filter(|(_, variable)| !variable.is_result) {
            let form = case.form_of(index as Var);
            case.bits[index] = match (variable.kind, &mut plain) {
                (Kind::Word(words), _) => self.below(words.words().len() as u64).into(),
                (_, Some(digits)) => {
                    let number = PLAIN[*digits as usize % PLAIN.len()];
                    *digits /= PLAIN.len() as u64;
                    lanes_of(if is_float(form) { float_of(number, form) } else { number }, form)
                }
                (Kind::Number, _) if self.below(8) != 0 => lanes_of(self.count(), form),
                _ if self.below(12) == 0 && !rule.is_inexact => previous & form.ty().mask(),
                _ => self.value(form, variable.is_constant),
            };
            previous = case.bits[index];
        }
        table.constraints[rule.constraints.range()]
            .iter()
            .for_each(|&constraint| _ = self.satisfy(&mut case, constraint));
        case
    }

    /// Changes an input so that `constraint` holds, where chance would rarely do it.
    fn satisfy(&mut self, case: &mut Case, constraint: Constraint) -> Option<()> {
        let variable =
            |term: TermId| if let Term::Variable(var) = case.table.terms[term as usize] { Some(var) } else { None };
        let (var, bits) = match constraint {
            Constraint::Identical(a, b, true) if case.variables[a as usize].is_result => (b, case.bits[a as usize]),
            Constraint::Identical(a, b, true) => (a, case.bits[b as usize]),
            Constraint::Equal(a, b, true) => {
                let (var, other) = variable(a).map(|var| (var, b)).or(variable(b).map(|var| (var, a)))?;
                (var, lanes_of(case.term(other)?, case.form_of(var)))
            }
            Constraint::IsPowerOfTwo(term) if !case.holds(constraint) => {
                let form = case.form_of(variable(term)?);
                (variable(term)?, lanes_of(1 << self.below(form.lane_bits().into()), form))
            }
            Constraint::Fits(var, width, is_signed) => {
                (var, extended(case.bits[var as usize], case.term(width)?, is_signed)?)
            }
            _ => return None,
        };
        if !matches!(case.variables[var as usize].kind, Kind::Word(words) if bits >= words.words().len() as u128) {
            case.bits[var as usize] = bits;
        }
        Some(())
    }

    fn value(&mut self, form: Form, is_constant: bool) -> u128 {
        let bits = form.lane_bits();
        let lane = |this: &mut Self| if is_float(form) { this.float(form) } else { this.integer(bits) };
        if form.ty() == Type::Vec && (!is_constant || self.below(4) == 0) {
            let lanes = (0..form.lane_count()).map(|index| (lane(self) as u128 & ((1 << bits) - 1)) << (index * bits));
            return lanes.sum();
        }
        // The ops on halves must ignore what lies above them.
        let above = if form == Form::F16 && !self.rule.is_inexact { self.random() << 16 } else { 0 };
        lanes_of(lane(self), form) | u128::from(above)
    }

    fn integer(&mut self, bits: u32) -> i64 {
        let near = self.below(3) as i64 - 1;
        let power = 1i64 << self.below(bits.into());
        let number = match self.below(12) {
            0 => near,
            1 | 2 => return self.count(),
            3 => (1i64 << (bits - 1)).wrapping_add(near),
            4 | 5 => power.wrapping_add(near),
            6 => power.wrapping_sub(1) << self.below(bits.into()),
            7 => {
                let index = self.below(self.literals.len() as u64) as usize;
                return self.literals[index].wrapping_add(near);
            }
            8 => self.random() as i64 >> self.below(64),
            _ => self.random() as i64,
        };
        if self.below(3) == 0 { number.wrapping_neg() } else { number }
    }

    /// A shift count, a position or a length.
    fn count(&mut self) -> i64 {
        (match self.below(4) {
            0 => 8 * self.below(9),
            1 => self.below(9),
            2 => self.below(34),
            _ => self.below(66),
        }) as i64
    }

    fn float(&mut self, form: Form) -> i64 {
        let bits = form.lane_bits();
        let fraction = match bits {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        let infinity = (i64::MAX >> (64 - bits)) >> fraction << fraction;
        let quiet = infinity | 1 << (fraction - 1);
        let corners =
            [0, 1, (1 << fraction) - 1, 1 << fraction, infinity - 1, infinity, infinity + 1, quiet, quiet + 1];
        match self.below(3) {
            choice if choice == 0 || self.rule.is_inexact => float_of(self.below(41) as i64 - 20, form),
            1 => corners[self.below(corners.len() as u64) as usize] | (self.below(2) as i64) << (bits - 1),
            _ => self.random() as i64,
        }
    }

    fn random(&mut self) -> u64 {
        self.draws += 1;
        scramble(self.draws)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.random() % limit
    }
}

/// The bits of `number` in a lane of `form`.
fn float_of(number: i64, form: Form) -> i64 {
    let scalar = [Form::F16, Form::F32, Form::F64][form.lane_bits().ilog2() as usize - 4];
    let convert = Inst::new(Op::FromInt, scalar, &[]).with_imm(IntKind::S64 as i64);
    compute(&convert, [u128::from(number as u64), 0, 0, 0], &mut FloatState::default()) as i64
}
