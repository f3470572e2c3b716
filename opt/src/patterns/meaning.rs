//! What a rule's formulas, constraints and ops mean. The matcher and the checker both ask here.

use super::table::*;
use rvrun_ir::eval::compute;
use rvrun_ir::{Cond, FloatState, Form, ImmKind, Inst, Op, Value};

/// The constant of `form` that has `number` in every lane.
pub fn lanes_of(number: i64, form: Form) -> u128 {
    let lane = u128::from(number as u64 & u64::MAX >> (64 - form.lane_bits()));
    (0..form.lane_count()).map(|index| lane << (index * form.lane_bits())).sum()
}

/// The signed number that every lane of a constant holds.
pub fn number_in(bits: u128, form: Form) -> Option<i64> {
    let unused = 64 - form.lane_bits();
    let number = (bits as i64) << unused >> unused;
    (form.lane_count() == 1 || lanes_of(number, form) == bits).then_some(number)
}

fn apply(formula: Formula, form: Form, a: i64, b: i64) -> Option<i64> {
    let evaluate = |integer: Op, float: Op| {
        let inst = Inst::new(if is_float(form) { float } else { integer }, form, &[]);
        number_in(compute(&inst, [lanes_of(a, form), lanes_of(b, form), 0, 0], &mut FloatState::default()), form)
    };
    match formula {
        Formula::AddConstants => evaluate(Op::Add, Op::FAdd),
        Formula::SubConstants => evaluate(Op::Sub, Op::FSub),
        Formula::MulConstants => evaluate(Op::Mul, Op::FMul),
        Formula::NegateConstant => evaluate(Op::Neg, Op::FNeg),
        Formula::AndConstants => Some(a & b),
        Formula::OrConstants => Some(a | b),
        Formula::XorConstants => Some(a ^ b),
        Formula::ShiftLeft => Some(a.unbounded_shl(b.try_into().ok()?)),
        Formula::Log2 => (a > 0).then(|| (a as u64).next_power_of_two().ilog2().into()),
        Formula::Reciprocal => (a > 0 && (0..128).contains(&b)).then(|| ((1u128 << b) / a as u128 + 1) as i64),
        Formula::InverseCondition => Some(Cond::from_byte(a as u8).inverse() as i64),
    }
}

/// The variables of one rule, once they are bound. Wherever an answer is None, the rule does not apply.
pub trait Scope {
    fn table(&self) -> &Table;
    fn number(&self, var: Var) -> Option<i64>;

    /// Whether a constraint holds that is about more than numbers.
    fn knows(&self, constraint: Constraint) -> Option<bool>;

    fn term(&self, term: TermId) -> Option<i64> {
        match self.table().terms[term as usize] {
            Term::Literal(number) => Some(number),
            Term::Variable(var) => self.number(var),
            Term::Apply(formula, form, a, b) => apply(formula, form, self.term(a)?, self.term(b)?),
        }
    }

    fn holds(&self, constraint: Constraint) -> bool {
        let answer = || match constraint {
            Constraint::Equal(a, b, wanted) => Some((self.term(a)? == self.term(b)?) == wanted),
            Constraint::AtMost(a, b) => Some(self.term(a)? <= self.term(b)?),
            Constraint::IsPowerOfTwo(a) => Some(u64::try_from(self.term(a)?).ok()?.is_power_of_two()),
            _ => self.knows(constraint),
        };
        answer() == Some(true)
    }

    /// The op that `template` describes, with `env` for each of its values.
    fn outline(&self, template: &Template) -> Option<Inst> {
        let [first, second, attribute] = template.details.map(|detail| match detail {
            Operand::Absent => Some(0),
            Operand::Bind(var) | Operand::Value(var) => self.number(var),
            Operand::Number(term) => self.term(term),
        });
        let info = template.op.info();
        let inst =
            Inst::new(template.op, template.form, &[Value::ENV; 4][..info.args.len()]).with_attr(attribute? as u8);
        let inst = match info.imm {
            ImmKind::Field => inst.with_field(u8::try_from(first?).ok()?.into(), u8::try_from(second?).ok()?.into()),
            _ => inst.with_imm(first?),
        };
        (inst.immediate_fits() && inst.size_fits()).then_some(inst)
    }
}
