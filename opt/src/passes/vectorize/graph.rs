//! Expressions that stand in no block, in which equal ones are one node.

use crate::passes::const_fold;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use rvrun_ir::{Cond, Form, Function, Inst, Op, Type, Value};
use std::ops::Index;

/// A node's operands come before it. A load from `env` stands for what a trip starts with.
#[derive(Default)]
pub struct Graph {
    pub nodes: Function,
    known: FxHashMap<(Inst, usize), Value>,
    constants: FxHashMap<(Type, u128), Value>,
}

/// Some bits of an integer, moved to the bottom and extended.
#[derive(Clone, Copy)]
pub struct Field {
    pub position: u32,
    pub length: u32,
    pub is_signed: bool,
}

impl Field {
    pub fn low(length: u32, is_signed: bool) -> Field {
        Field { position: 0, length, is_signed }
    }

    pub fn of(inst: &Inst) -> Option<Field> {
        match inst.op {
            Op::Extract | Op::Sextract => {
                Some(Field { position: inst.field().0, length: inst.field().1, is_signed: inst.op == Op::Sextract })
            }
            Op::Ext | Op::Extu => Some(Field::low(32, inst.op == Op::Ext)),
            _ => None,
        }
    }
}

impl Index<Value> for Graph {
    type Output = Inst;

    fn index(&self, node: Value) -> &Inst {
        &self.nodes[node]
    }
}

impl Graph {
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        *self.constants.entry((ty, bits & ty.mask())).or_insert_with(|| self.nodes.new_constant(ty, bits))
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.constant(Type::I64, value as u128)
    }

    pub fn known_int(&self, node: Value) -> Option<i64> {
        self.nodes.constant(node).map(|bits| bits as i64)
    }

    /// A node that equals no other.
    pub fn param(&mut self, ty: Type) -> Value {
        self.nodes.new_inst(Inst::new(Op::Param, ty.form(), &[]))
    }

    /// A node that is not simplified. Loads from guest memory are equal only after equally many `stores`.
    pub fn access(&mut self, inst: Inst, stores: usize) -> Value {
        *self.known.entry((inst, stores)).or_insert_with(|| self.nodes.new_inst(inst))
    }

    pub fn node(&mut self, inst: Inst) -> Value {
        if let Some(&node) = self.known.get(&(inst, 0)) {
            return node;
        }
        let node = self.simplified(inst).unwrap_or_else(|| {
            let node = self.nodes.new_inst(inst);
            match const_fold::fold(&mut self.nodes, node) {
                Some(result) if let Some(bits) = self.nodes.constant(result) => {
                    self.constant(self.nodes.type_of(result), bits)
                }
                Some(result) if self[result].op == Op::Addr => self.node(self[result]),
                result => result.unwrap_or(node),
            }
        });
        self.known.insert((inst, 0), node);
        node
    }

    pub fn op(&mut self, op: Op, form: Form, args: &[Value]) -> Value {
        self.node(Inst::new(op, form, args))
    }

    /// On `i64`.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, Form::I64, &[a, b])
    }

    pub fn with_int(&mut self, op: Op, a: Value, b: i64) -> Value {
        let b = self.int(b);
        self.binary(op, a, b)
    }

    /// `start + count * step`.
    pub fn advance(&mut self, start: Value, count: Value, step: i64) -> Value {
        if step == 0 {
            return start;
        }
        let distance = self.with_int(Op::Mul, count, step.abs());
        self.binary(if step < 0 { Op::Sub } else { Op::Add }, start, distance)
    }

    pub fn field(&mut self, a: Value, Field { position, length, is_signed }: Field) -> Value {
        let op = if is_signed { Op::Sextract } else { Op::Extract };
        self.node(Inst::new(op, Form::I64, &[a]).with_field(position, length))
    }

    pub fn setcond(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.node(Inst::new(Op::Setcond, Form::I64, &[a, b]).with_attr(cond as u8))
    }

    /// `test` is a `setcond`, or has been folded.
    pub fn select(&mut self, test: Value, then: Value, otherwise: Value) -> Value {
        let (inst, form) = (self[test], self.nodes.type_of(then).form());
        match self.known_int(test) {
            Some(holds) => [otherwise, then][holds as usize],
            None => self
                .node(Inst::new(Op::Movcond, form, &[inst.arg(0), inst.arg(1), then, otherwise]).with_attr(inst.attr)),
        }
    }

    /// The bits of a number or an integer, as an `i64`.
    pub fn bits_of(&mut self, node: Value) -> Value {
        match self.nodes.type_of(node) {
            Type::I64 => node,
            Type::I32 => self.op(Op::Extu, Form::I64, &[node]),
            Type::F64 => self.op(Op::Bitcast, Form::I64, &[node]),
            _ => {
                let word = self.op(Op::Bitcast, Form::I32, &[node]);
                self.bits_of(word)
            }
        }
    }

    /// The reverse of `bits_of`.
    pub fn with_type(&mut self, bits: Value, ty: Type) -> Value {
        let integer = if ty.bits() == 32 { self.op(Op::Extrl, Form::I32, &[bits]) } else { bits };
        if ty.is_int() { integer } else { self.op(Op::Bitcast, ty.form(), &[integer]) }
    }

    /// Which nodes are made from a parameter.
    pub fn varying(&self) -> SecondaryMap<Value, bool> {
        let mut varies = SecondaryMap::new();
        for node in self.all() {
            varies[node] = self[node].op == Op::Param || self[node].args().iter().any(|&arg| varies[arg]);
        }
        varies
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (1..self.nodes.value_count() as u32).map(Value::from_u32)
    }

    pub fn has_load(&self, node: Value) -> bool {
        let (mut seen, mut pending) = (EntitySet::new(), vec![node]);
        std::iter::from_fn(|| {
            let node = pending.pop()?;
            pending.extend(self[node].args().iter().filter(|&&arg| seen.insert(arg)));
            Some(node)
        })
        .any(|node| self[node].op == Op::GuestLd)
    }

    /// Leaves few ways to spell an extension, a shift and a choice, so that the analysis need know no others.
    fn simplified(&mut self, inst: Inst) -> Option<Value> {
        let known = inst.args().get(1).and_then(|&arg| self.known_int(arg));
        match (inst.op, inst.form, known) {
            (Op::Mov, ..) | (Op::Mul | Op::Divu, Form::I64, Some(1)) => Some(inst.arg(0)),
            (Op::Add | Op::Sub | Op::Shl, Form::I64, Some(0)) | (Op::Shls | Op::Shrs | Op::Sars, _, Some(0)) => {
                Some(inst.arg(0))
            }
            (Op::Add, Form::I64, _) if self.known_int(inst.arg(0)) == Some(0) => Some(inst.arg(1)),
            (Op::Shr | Op::Sar, Form::I64, Some(count)) => {
                let position = count as u32 % 64;
                Some(self.field(inst.arg(0), Field { position, length: 64 - position, is_signed: inst.op == Op::Sar }))
            }
            (Op::Extract | Op::Sextract, ..) => self.simplified_field(inst.arg(0), Field::of(&inst)?),
            (Op::Ext, ..) => self.word_shift(self[inst.arg(0)]),
            (Op::Movcond, ..) if inst.arg(2) == inst.arg(3) => Some(inst.arg(2)),
            (Op::Movcond, Form::I64, _) => self.extreme(inst),
            _ => None,
        }
    }

    fn simplified_field(&mut self, source: Value, field: Field) -> Option<Value> {
        let (inner, end) = (self[source], field.position + field.length);
        if field.length == 64 {
            return Some(source);
        }
        if matches!(inner.op, Op::Extract | Op::Sextract) && end <= inner.field().1 {
            return Some(self.field(inner.arg(0), Field { position: inner.field().0 + field.position, ..field }));
        }
        let count = (inner.op == Op::Shl).then(|| self.known_int(inner.arg(1)))?? as u32 % 64;
        if field.position >= count {
            return Some(self.field(inner.arg(0), Field { position: field.position - count, ..field }));
        }
        (field.position > 0 && end > count).then(|| {
            let low = self.field(inner.arg(0), Field::low(end - count, field.is_signed));
            self.with_int(Op::Shl, low, (count - field.position).into())
        })
    }

    /// The extended result of a shift of one word by another, in ops on `i64`.
    fn word_shift(&mut self, shift: Inst) -> Option<Value> {
        let whole = |&word: &Value| match self[word] {
            low @ Inst { op: Op::Extrl, .. } => Some(low.arg(0)),
            _ => None,
        };
        let (Op::Shl | Op::Shr | Op::Sar, [a, count]) = (shift.op, shift.args()) else { return None };
        let (a, count) = (whole(a)?, whole(count)?);
        let (a, count) = (self.field(a, Field::low(32, shift.op != Op::Shr)), self.with_int(Op::And, count, 31));
        let shifted = self.binary(shift.op, a, count);
        Some(self.field(shifted, Field::low(32, true)))
    }

    /// A choice between the two integers that it compares.
    fn extreme(&mut self, choice: Inst) -> Option<Value> {
        let &[a, b, then, otherwise] = choice.args() else { return None };
        let cond = match (then, otherwise) {
            pair if pair == (a, b) => choice.cond(),
            pair if pair == (b, a) => choice.cond().swapped(),
            _ => return None,
        };
        let op = match cond {
            Cond::Lt | Cond::Le => Op::Smin,
            Cond::Gt | Cond::Ge => Op::Smax,
            Cond::Ltu | Cond::Leu => Op::Umin,
            Cond::Gtu | Cond::Geu => Op::Umax,
            Cond::Eq | Cond::Ne => return None,
        };
        Some(self.binary(op, a, b))
    }
}
