//! Makes the vector that has an expression's value for each trip of a round.
//!
//! A lane has only the low bits of an integer. That is enough for sums, products and the like, whose low
//! bits come from low bits alone. Any other op needs operands that are known to fit a lane.

use super::entry::Entry;
use super::graph::{Field, Graph};
use super::motion::{Motion, Role};
use super::trip::Trip;
use crate::widths::Widths;
use rustc_hash::FxHashMap;
use rvrun_ir::float::is_arithmetic;
use rvrun_ir::{Cond, Form, Inst, IntKind, Op, Rounding, Type, Value};

pub struct Lanes<'a> {
    pub graph: &'a mut Graph,
    pub motion: &'a mut Motion,
    pub trip: &'a Trip,
    pub entry: Entry,
    /// Of a lane.
    pub bits: u32,
    pub widths: Widths,
    /// The number of a round's first trip.
    pub counter: Value,
    /// For each carried register that has one, by its `start`, the vector that goes round the loop.
    pub params: FxHashMap<Value, Value>,
    /// The offset of the guest instruction of each access on lanes.
    pub places: FxHashMap<Value, i64>,
    pub made: FxHashMap<(Value, u32), Option<Value>>,
}

impl Lanes<'_> {
    pub fn count(&self) -> i64 {
        (128 / self.bits).into()
    }

    pub fn form(&self) -> Form {
        Form::lanes(self.bits)
    }

    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let form = if op.info().forms.contains(&Form::Vec) { Form::Vec } else { self.form() };
        self.graph.op(op, form, args)
    }

    /// `op` is `Shls`, `Shrs` or `Sars`.
    pub fn shift(&mut self, op: Op, a: Value, count: u32) -> Value {
        let count = self.graph.int(count.into());
        self.op(op, &[a, count])
    }

    pub fn constant(&mut self, lane: impl Fn(i64) -> i64) -> Value {
        let cut = |index: i64| (lane(index) as u128 & ((1 << self.bits) - 1)) << (index as u32 * self.bits);
        self.graph.constant(Type::Vec, (0..self.count()).map(cut).sum())
    }

    pub fn dup(&mut self, scalar: Value) -> Value {
        let bits = self.graph.bits_of(scalar);
        self.op(Op::Dup, &[bits])
    }

    /// Whether `node` is the same in each trip. If so, the entry makes sure of that.
    fn is_fixed(&mut self, node: Value) -> bool {
        let is_fixed = self.motion.step(self.graph, node) == Some(0);
        if is_fixed {
            self.entry.trust_step(self.graph, self.motion, node);
        }
        is_fixed
    }

    /// A vector whose lanes have the low `need` bits of `node`.
    pub fn low(&mut self, node: Value, need: u32) -> Option<Value> {
        if let Some(&vector) = self.made.get(&(node, need)) {
            return vector;
        }
        let vector = if need > self.bits { None } else { self.make(node, need) };
        self.made.insert((node, need), vector);
        vector
    }

    /// A number, or a whole lane of an integer.
    pub fn whole(&mut self, node: Value) -> Option<Value> {
        let ty = self.graph.nodes.type_of(node);
        self.low(node, self.bits).filter(|_| ty == Type::I64 || ty.bits() == self.bits)
    }

    fn make(&mut self, node: Value, need: u32) -> Option<Value> {
        let inst = self.graph[node];
        if self.is_fixed(node) {
            return Some(self.dup(node));
        } else if let Some(carried) = self.motion.carried_at(node) {
            return match carried.role {
                Role::Stepping(step) => Some(self.stepping(node, step)),
                Role::Gathering { .. } => Some(self.params[&node]),
                Role::Lagging => self.lagging(carried),
            };
        } else if let Some(field) = Field::of(&inst) {
            return self.field(inst.arg(0), field, need);
        }
        match (inst.op, inst.form) {
            (Op::GuestLd, _) => self.load(node),
            (Op::Extrl | Op::Bitcast, _) => self.low(inst.arg(0), need.min(inst.form.ty().bits())),
            (Op::Movcond, _) => {
                let mask = self.compare(inst.cond(), inst.arg(0), inst.arg(1))?;
                let (then, otherwise) = (self.low(inst.arg(2), need)?, self.low(inst.arg(3), need)?);
                Some(self.op(Op::Bitsel, &[mask, then, otherwise]))
            }
            (Op::Setcond | Op::FSetcond, _) => {
                let mask = self.mask(node)?;
                Some(self.shift(Op::Shrs, mask, self.bits - 1))
            }
            (_, Form::I64) => self.integer(&inst, need),
            (_, Form::F32 | Form::F64) => self.float(&inst),
            _ => None,
        }
    }

    fn stepping(&mut self, start: Value, step: i64) -> Value {
        let first = self.graph.advance(start, self.counter, step);
        let terms = [self.dup(first), self.constant(|lane| lane * step)];
        self.op(Op::Add, &terms)
    }

    fn integer(&mut self, inst: &Inst, need: u32) -> Option<Value> {
        let known = inst.args().get(1).and_then(|&arg| self.graph.known_int(arg));
        match (inst.op, known) {
            (Op::And, Some(mask)) => {
                let operands =
                    [self.low(inst.arg(0), need.min(64 - (mask | 1).leading_zeros()))?, self.dup(inst.arg(1))];
                Some(self.op(Op::And, &operands))
            }
            (Op::Add | Op::Sub | Op::Neg | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Not | Op::Andc, _) => {
                let operands: Option<Vec<Value>> = inst.args().iter().map(|&arg| self.low(arg, need)).collect();
                Some(self.op(inst.op, &operands?))
            }
            (Op::Shl, Some(count)) => Some(match count as u32 % 64 {
                count if count >= need => self.constant(|_| 0),
                count => {
                    let operand = self.low(inst.arg(0), need - count)?;
                    self.shift(Op::Shls, operand, count)
                }
            }),
            (Op::Shl | Op::Shr | Op::Sar, _) => self.shift_by_register(inst, need),
            (Op::Smin | Op::Smax | Op::Umin | Op::Umax, _) => {
                let (operands, are_signed) = self.exact_pair(inst.arg(0), inst.arg(1))?;
                let unsigned = if matches!(inst.op, Op::Smin | Op::Umin) { Op::Umin } else { Op::Umax };
                Some(self.op(if are_signed { inst.op } else { unsigned }, &operands))
            }
            _ => None,
        }
    }

    /// Whether `node` is its low lane, extended by zeros or by its sign.
    fn fits(&self, node: Value, is_signed: bool) -> bool {
        let width = self.widths.of(&self.graph.nodes, node);
        u32::from(if is_signed { width.signed } else { width.unsigned }) <= self.bits
    }

    /// Both whole, and whether their signs extend them. Zeros leave them positive, and signs keep either order.
    fn exact_pair(&mut self, a: Value, b: Value) -> Option<([Value; 2], bool)> {
        let (fixed, varying): (Vec<Value>, Vec<Value>) =
            [a, b].into_iter().partition(|&node| self.is_fixed(node) && self.graph.known_int(node).is_none());
        let is_signed =
            [true, false].into_iter().find(|&signed| varying.iter().all(|&node| self.fits(node, signed)))?;
        for node in fixed.into_iter().filter(|&node| !self.fits(node, is_signed)).collect::<Vec<_>>() {
            self.entry.require_fit(self.graph, node, self.bits, is_signed);
        }
        Some(([self.whole(a)?, self.whole(b)?], is_signed))
    }

    fn field(&mut self, source: Value, Field { position, length, is_signed }: Field, need: u32) -> Option<Value> {
        let (top, right) = (position + length.min(need), if is_signed { Op::Sars } else { Op::Shrs });
        let (vector, position) = match top {
            _ if top <= self.bits => (self.low(source, top)?, position),
            _ if self.fits(source, true) => {
                let whole = self.whole(source)?;
                (self.shift(Op::Sars, whole, position.min(self.bits - 1)), 0)
            }
            _ if self.fits(source, false) && position < self.bits => {
                let whole = self.whole(source)?;
                (self.shift(Op::Shrs, whole, position), 0)
            }
            _ => return None,
        };
        Some(match position {
            _ if need <= length => self.shift(right, vector, position),
            0 if !is_signed => {
                let mask = self.constant(|_| i64::MAX >> (63 - length));
                self.op(Op::And, &[vector, mask])
            }
            _ => {
                let raised = self.shift(Op::Shls, vector, self.bits - position - length);
                self.shift(right, raised, self.bits - length)
            }
        })
    }

    fn shift_by_register(&mut self, inst: &Inst, need: u32) -> Option<Value> {
        let (source, count) = (inst.arg(0), inst.arg(1));
        let (op, vector) = match inst.op {
            Op::Shl => (Op::Shl, self.low(source, need)?),
            Op::Sar if self.fits(source, true) => (Op::Sar, self.whole(source)?),
            _ if self.fits(source, false) => (Op::Shr, self.whole(source)?),
            _ => return None,
        };
        if u32::from(self.widths.of(&self.graph.nodes, count).unsigned) > self.bits.ilog2() && self.bits < 64 {
            self.is_fixed(count).then_some(())?;
            self.entry.require_fit(self.graph, count, self.bits.ilog2(), false);
        }
        let counts = self.whole(count)?;
        Some(self.op(op, &[vector, counts]))
    }

    /// All ones where a `setcond` gives 1.
    pub fn mask(&mut self, node: Value) -> Option<Value> {
        let inst = self.graph[node];
        if inst.op == Op::Setcond {
            return self.compare(inst.cond(), inst.arg(0), inst.arg(1));
        }
        let (form, operands) = (self.float_form(&inst)?, [self.whole(inst.arg(0))?, self.whole(inst.arg(1))?]);
        Some(self.graph.node(Inst::new(Op::FCmp, form, &operands).with_attr(inst.attr)))
    }

    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        if self.is_fixed(a) && self.is_fixed(b) {
            let holds = self.graph.setcond(cond, a, b);
            let ones = self.graph.op(Op::Neg, Form::I64, &[holds]);
            return Some(self.dup(ones));
        }
        if let (Op::Setcond | Op::FSetcond, Cond::Eq | Cond::Ne, Some(0)) =
            (self.graph[a].op, cond, self.graph.known_int(b))
        {
            let mask = self.mask(a)?;
            return Some(if cond == Cond::Ne { mask } else { self.op(Op::Not, &[mask]) });
        }
        let (operands, are_signed) = self.exact_pair(a, b)?;
        let cond = if are_signed { cond } else { cond.unsigned() };
        Some(self.graph.node(Inst::new(Op::Cmp, self.form(), &operands).with_attr(cond as u8)))
    }

    /// Each lane must hold one of the guest's numbers, or the others would raise flags.
    fn float_form(&self, inst: &Inst) -> Option<Form> {
        match (inst.form, self.bits) {
            (Form::F32, 32) => Some(Form::VF32),
            (Form::F64, 64) => Some(Form::VF64),
            _ => None,
        }
    }

    fn float(&mut self, inst: &Inst) -> Option<Value> {
        let form = self.float_form(inst)?;
        let is_word = || form == Form::VF32 && inst.int_kind() == IntKind::S32;
        let op = match inst.op {
            Op::FNeg | Op::FAbs | Op::FMin | Op::FMax | Op::Copysign => inst.op,
            Op::ToInt if is_word() => Op::ToInts,
            Op::FromInt if is_word() && inst.rounding() == Rounding::Dynamic => Op::FromInts,
            op if is_arithmetic(op) && inst.rounding() == Rounding::Dynamic => op,
            _ => return None,
        };
        let operands = inst.args().iter().map(|&arg| self.whole(arg)).collect::<Option<Vec<Value>>>()?;
        if op == Op::Copysign {
            let sign = 1 << (self.bits - 1);
            let signs = self.constant(|_| sign);
            return Some(self.op(Op::Bitsel, &[signs, operands[1], operands[0]]));
        }
        Some(self.graph.node(Inst::new(op, form, &operands).with_attr(inst.attr)))
    }
}
