//! Computes the ops whose operands are constants, and drops those that cannot change their operand.
//!
//! Results come from the evaluator, so folding cannot disagree with running. A folded op becomes a
//! move, which `copy-prop` removes, and a branch with one outcome becomes a jump.

use cranelift_entity::SecondaryMap;
use rvrun_ir::eval::{compute, holds};
use rvrun_ir::{Block, Cfg, Cond, FloatState, Form, Function, Inst, Op, Type, Value};

/// How many low bits of an `i64` determine it, when the rest are zeros and when they copy its sign.
#[derive(Clone, Copy)]
struct Width {
    unsigned: u32,
    signed: u32,
}

impl Width {
    const FULL: Width = Width { unsigned: 64, signed: 64 };

    fn extended(bits: u32, is_signed: bool) -> Width {
        if is_signed {
            Width { unsigned: 64, signed: bits }
        } else {
            Width { unsigned: bits, signed: (bits + 1).min(64) }
        }
    }

    fn either(self, other: Width) -> Width {
        Width { unsigned: self.unsigned.max(other.unsigned), signed: self.signed.max(other.signed) }
    }
}

struct Folder<'a> {
    function: &'a mut Function,
    widths: SecondaryMap<Value, Width>,
}

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut folder = Folder { function, widths: SecondaryMap::with_default(Width::FULL) };
    for &block in cfg.order() {
        for index in 0..folder.function[block].params.len() {
            // What a back edge passes has not been seen yet, and so counts as full.
            let passed = cfg.predecessors(block).iter().filter_map(|&(source, _)| {
                let edges = folder.function[source].edges.iter().filter(|edge| edge.target == block);
                edges.map(|edge| folder.width(edge.args[index])).reduce(Width::either)
            });
            let width = passed.reduce(Width::either).unwrap_or(Width::FULL);
            folder.widths[folder.function[block].params[index]] = width;
        }
        for index in 0..folder.function[block].insts.len() {
            folder.visit(block, folder.function[block].insts[index]);
        }
    }
}

impl Folder<'_> {
    fn source(&self, mut value: Value) -> Value {
        while self.function[value].op == Op::Mov {
            value = self.function[value].arg(0);
        }
        value
    }

    fn constant(&self, value: Value) -> Option<u128> {
        self.function.constant(self.source(value))
    }

    fn visit(&mut self, block: Block, value: Value) {
        let inst = self.function[value];
        if inst.op == Op::Brcond
            && let Some(taken) = self.decide(inst.cond(), inst.arg(0), inst.arg(1))
        {
            self.function[block].edges.remove(usize::from(taken));
            self.function[value] = Inst::new(Op::Br, Form::None, &[]);
        }
        let Some(ty) = inst.result_type() else { return };
        if inst.op.is_pure()
            && inst.op != Op::Mov
            && let Some(result) = self.evaluate(&inst, ty).or_else(|| self.simplify(&inst))
        {
            self.function[value] = Inst::new(Op::Mov, ty.form(), &[result]);
        }
        if ty == Type::I64 {
            self.widths[value] = self.width_of_result(&self.function[value]);
        }
    }

    fn decide(&self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        match (self.constant(a), self.constant(b)) {
            (Some(a), Some(b)) => Some(holds(cond, a as u64, b as u64, 64)),
            _ => self.function.same_value(self.source(a), self.source(b)).then(|| holds(cond, 0, 0, 64)),
        }
    }

    fn evaluate(&mut self, inst: &Inst, ty: Type) -> Option<Value> {
        let mut args = [0; 4];
        for (bits, &arg) in args.iter_mut().zip(inst.args()) {
            *bits = self.constant(arg)?;
        }
        Some(self.function.new_constant(ty, compute(inst, args, &mut FloatState::default())))
    }

    /// An operand or a constant that `inst` always equals.
    fn simplify(&mut self, inst: &Inst) -> Option<Value> {
        let (a, ty) = (inst.arg(0), inst.form.ty());
        let inner = self.function[self.source(a)];
        match inst.op {
            Op::Movcond => {
                return self.decide(inst.cond(), a, inst.arg(1)).map(|holds| inst.arg(if holds { 2 } else { 3 }));
            }
            Op::Bitsel if self.constant(a) == Some(0) => return Some(inst.arg(2)),
            Op::Bitsel if self.constant(a) == Some(u128::MAX) => return Some(inst.arg(1)),
            Op::Extract => return (inst.field().0 == 0 && self.width(a).unsigned <= inst.field().1).then_some(a),
            Op::Sextract => return (inst.field().0 == 0 && self.width(a).signed <= inst.field().1).then_some(a),
            Op::Extrl if matches!(inner.op, Op::Ext | Op::Extu) => return Some(inner.arg(0)),
            Op::Bitcast if inner.op == Op::Bitcast => return Some(inner.arg(0)),
            _ => {}
        }
        let &[a, b] = inst.args() else { return None };
        let exchange = inst.op.has(rvrun_ir::Effects::COMMUTES) && self.constant(a).is_some();
        let (a, b) = if exchange { (b, a) } else { (a, b) };
        let is_same = self.source(a) == self.source(b);
        match (inst.op, self.constant(b)) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Andc, Some(0)) => Some(a),
            (Op::Shl | Op::Shr | Op::Sar | Op::Rotl | Op::Rotr | Op::Shls | Op::Shrs | Op::Sars, Some(0)) => Some(a),
            (Op::And | Op::Mul, Some(0)) => Some(b),
            (Op::Mul, Some(1)) if ty.is_int() => Some(a),
            (Op::And, Some(mask))
                if mask.trailing_ones() >= if ty == Type::I64 { self.width(a).unsigned } else { ty.bits() } =>
            {
                Some(a)
            }
            (Op::Add, Some(addend)) if self.function[self.source(a)].op == Op::Addr => {
                let offset = self.function[self.source(a)].imm.wrapping_add(addend as i64);
                Some(self.function.new_address(offset))
            }
            (Op::And | Op::Or, _) if is_same => Some(a),
            (Op::Sub | Op::Xor | Op::Andc, _) if is_same => Some(self.function.new_constant(ty, 0)),
            _ => None,
        }
    }

    fn width(&self, value: Value) -> Width {
        match self.function.constant(value).map(|bits| bits as i64) {
            Some(bits) => {
                Width { unsigned: 64 - bits.leading_zeros(), signed: 65 - (bits ^ bits >> 63).leading_zeros() }
            }
            None => self.widths[value],
        }
    }

    fn width_of_result(&self, inst: &Inst) -> Width {
        let of = |index: usize| self.width(inst.arg(index));
        match inst.op {
            Op::Mov => of(0),
            Op::Extract | Op::Sextract => Width::extended(inst.field().1, inst.op == Op::Sextract),
            Op::Ext | Op::Extu => Width::extended(32, inst.op == Op::Ext),
            Op::GuestLd => Width::extended(8 * inst.mem_op().bytes(), inst.mem_op().is_signed()),
            Op::GetLane => Width::extended(inst.form.lane_bits(), false),
            Op::Setcond | Op::FSetcond => Width::extended(1, false),
            Op::Or | Op::Xor | Op::Smin | Op::Smax | Op::Umin | Op::Umax => of(0).either(of(1)),
            Op::Movcond => of(2).either(of(3)),
            Op::And => match of(0).unsigned.min(of(1).unsigned) {
                64 => of(0).either(of(1)),
                bits => Width::extended(bits, false),
            },
            Op::Add | Op::Sub => {
                let wider = of(0).either(of(1));
                Width {
                    unsigned: if inst.op == Op::Add { (wider.unsigned + 1).min(64) } else { 64 },
                    signed: (wider.signed + 1).min(64),
                }
            }
            Op::Shl | Op::Shr | Op::Sar
                if let Some(count) = self.constant(inst.arg(1)).map(|count| count as u32 % 64) =>
            {
                match inst.op {
                    Op::Shl => {
                        Width { unsigned: (of(0).unsigned + count).min(64), signed: (of(0).signed + count).min(64) }
                    }
                    Op::Shr => Width::extended(of(0).unsigned.saturating_sub(count), false),
                    _ => Width::extended(of(0).signed.saturating_sub(count).max(1), true),
                }
            }
            _ => inst
                .env_access()
                .map_or(Width::FULL, |load| Width::extended(8 * load.size.bytes(), load.size.is_signed())),
        }
    }
}
