//! Rules as flat tables. They hold no pointer, so the built-in ones cost nothing to load.

pub use super::tokens::Place;
use rvrun_ir::{AttrKind, Form, Op};
use std::borrow::Cow;
use std::ops::Range;

/// An index into a rule's variables.
pub type Var = u8;
pub const MAX_VARIABLES: usize = 64;

/// An index into `Table::terms`.
pub type TermId = u32;

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// In the order of their roots' ops, and then of the file.
    pub rules: Cow<'static, [Rule]>,
    /// For each op, the index of its first rule. One more ends the last op's.
    pub first_rules: Cow<'static, [u32]>,
    pub templates: Cow<'static, [Template]>,
    pub constraints: Cow<'static, [Constraint]>,
    pub terms: Cow<'static, [Term]>,
    pub variables: Cow<'static, [Variable]>,
    pub names: Cow<'static, str>,
    /// How many patterns the file has. A family is one pattern and several rules.
    pub pattern_count: usize,
}

/// A run of one of the table's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub u32, pub u32);

impl Span {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The `op_bit` of each op that must define one of the root's operands. It rejects most ops at once.
    pub needs: u128,
    pub form: Form,
    pub is_inexact: bool,
    pub name: Span,
    pub place: Place,
    pub variables: Span,
    /// The root, which is the op to be replaced, comes first, and every op before those that feed it.
    pub matched: Span,
    pub constraints: Span,
    pub rewrite: Span,
}

pub fn op_bit(op: Op) -> u128 {
    1 << (op as u32 % u128::BITS)
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: Span,
    pub kind: Kind,
    /// The rule reads it as a number.
    pub is_constant: bool,
    /// An op of the rule defines it.
    pub is_result: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Value(Form),
    Number,
    /// The index of one of these words.
    Word(AttrKind),
}

/// An op to find or to make.
#[derive(Clone, Copy, Debug)]
pub struct Template {
    pub op: Op,
    pub form: Form,
    pub result: Option<Var>,
    pub args: [Operand; 4],
    /// The offset, the lane, or a field's position and length; and last the attribute.
    pub details: [Operand; 3],
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Absent,
    /// The matcher meets the variable here first.
    Bind(Var),
    Value(Var),
    Number(TermId),
}

#[derive(Clone, Copy, Debug)]
pub enum Term {
    Variable(Var),
    Literal(i64),
    /// The form is that of floating-point arguments, or else `I64`. A lone argument stands twice.
    Apply(Formula, Form, TermId, TermId),
}

#[derive(Clone, Copy, Debug)]
pub enum Constraint {
    HasOneUse(Var),
    IsConstant(Var),
    /// Whether two variables are known to be one value is this.
    Identical(Var, Var, bool),
    /// Whether two numbers are equal is this.
    Equal(TermId, TermId, bool),
    AtMost(TermId, TermId),
    IsPowerOfTwo(TermId),
    /// The value is the extension of so many bits, which is signed if this says so.
    Fits(Var, TermId, bool),
    /// An index into the host's features.
    HasFeature(usize),
}

macro_rules! formulas {
    ($($name:ident $arity:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Formula { $($name,)* }

        /// Each formula's name, and how many arguments it takes.
        pub const FORMULAS: &[(&str, usize, Formula)] = &[$((stringify!($name), $arity, Formula::$name),)*];
    };
}

formulas! {
    AddConstants 2 SubConstants 2 MulConstants 2 NegateConstant 1
    AndConstants 2 OrConstants 2 XorConstants 2 ShiftLeft 2
    Log2 1 Reciprocal 2 InverseCondition 1
}

/// The form in which `op` reads its operand `index`.
pub fn operand_form(op: Op, form: Form, index: usize) -> Form {
    slot_form(op.info().args[index], form)
}

pub fn slot_form(slot: rvrun_ir::Slot, form: Form) -> Form {
    if slot == rvrun_ir::Slot::Same { form } else { slot.ty(form).form() }
}

pub fn is_float(form: Form) -> bool {
    matches!(form, Form::F16 | Form::F32 | Form::F64 | Form::VF16 | Form::VF32 | Form::VF64)
}
