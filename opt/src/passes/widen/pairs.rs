//! Pairs two stores to neighbouring chunks, and then their operands for as long as those are alike.
//!
//! This works within a *run*: ops of one guest instruction, of which none follows a store that it overlaps.
//! So a load may move up and a store down. Each op of a pair becomes a half of the wide one.

use super::SLOT;
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Block, Effects, Form, Function, Inst, MemOp, Op, Type, Value};

/// Returns about how many ops fewer the host will run.
pub fn pair_up(function: &mut Function, block: Block) -> i32 {
    let (insts, mut rewritten, mut gain) = (std::mem::take(&mut function[block].insts), Vec::new(), 0);
    let mut rest = &insts[..];
    while !rest.is_empty() {
        let run;
        (run, rest) = rest.split_at(run_length(function, rest).max(1));
        gain += Pairing::of(function, run).and_then(|pairing| pairing.emit(&mut rewritten)).unwrap_or_else(|| {
            rewritten.extend(run);
            0
        });
    }
    function[block].insts = rewritten;
    gain
}

fn run_length(function: &Function, insts: &[Value]) -> usize {
    let mut stores: Vec<&Inst> = Vec::new();
    let belongs = |&&value: &&Value| {
        let inst = &function[value];
        let is_chunk = inst.form == Form::Vec && (inst.op.has(Effects::STORES_ENV) || inst.attr == MemOp::U128 as u8);
        let follows = |store: &&Inst| match (store.env_access(), inst.env_access()) {
            (Some(stored), Some(other)) => stored.offset < other.bytes().end && other.offset < stored.bytes().end,
            (None, None) if inst.op == Op::GuestSt => store.arg(1) != inst.arg(1) || store.imm.abs_diff(inst.imm) < 16,
            (None, None) => inst.op == Op::GuestLd,
            _ => false,
        };
        let may_move = match inst.op {
            Op::St | Op::GuestLd | Op::GuestSt => is_chunk,
            op => !inst.must_stay() || op.is_computed() && inst.form.ty() == Type::Vec,
        };
        let belongs = may_move && !matches!(inst.op, Op::RdFlags | Op::RdMode) && !stores.iter().any(follows);
        stores.extend(matches!(inst.op, Op::St | Op::GuestSt).then_some(inst));
        belongs
    };
    insts.iter().take_while(belongs).count()
}

struct Pairing<'a> {
    function: &'a mut Function,
    run: &'a [Value],
    /// The wide op that each op of a pair is a half of, and whether the high one.
    halves: FxHashMap<Value, (Value, bool)>,
    /// The ops of the run and the wide ones, until they are emitted.
    pending: FxHashSet<Value>,
    gain: i32,
}

impl<'a> Pairing<'a> {
    /// None if there is no pair.
    fn of(function: &'a mut Function, run: &'a [Value]) -> Option<Pairing<'a>> {
        let stores: Vec<Value> =
            run.iter().copied().filter(|&value| matches!(function[value].op, Op::St | Op::GuestSt)).collect();
        stores.get(1)?;
        let mut pairing =
            Pairing { function, run, halves: FxHashMap::default(), pending: run.iter().copied().collect(), gain: 0 };
        for &[low, high] in stores.array_windows() {
            let stored = [low, high].map(|store| pairing.function[store].arg(0));
            let is_worthwhile =
                pairing.is_same(stored) || pairing.halves.contains_key(&stored[0]) || pairing.widened(stored).is_some();
            if is_worthwhile && pairing.widened([low, high]).is_some() {
                pairing.pair([low, high]);
            }
        }
        (!pairing.halves.is_empty()).then_some(pairing)
    }

    /// The frontend loads an operand anew for each use.
    fn is_same(&self, [a, b]: [Value; 2]) -> bool {
        let (first, second) = (&self.function[a], &self.function[b]);
        self.function.same_value(a, b)
            || self.pending.contains(&a)
                && self.pending.contains(&b)
                && !first.must_stay()
                && (first.op, first.form, first.attr, first.imm) == (second.op, second.form, second.attr, second.imm)
                && first.args().iter().zip(second.args()).all(|(&a, &b)| self.is_same([a, b]))
    }

    /// The op whose halves these two are, with the operands of the first.
    fn widened(&self, pair: [Value; 2]) -> Option<Inst> {
        let [low, high] = pair.map(|value| self.function[value]);
        let is_free = |value: &Value| self.pending.contains(value) && !self.halves.contains_key(value);
        let wide = low.widened().filter(|_| pair[0] != pair[1] && pair.iter().all(is_free))?;
        let expected = wide.half(true);
        let suits = |index: usize| {
            let operands = [low.arg(index), high.arg(index)];
            wide.op.info().args[index].ty(wide.form) == Type::Wide || self.is_same(operands)
        };
        let is_aligned = wide.env_access().is_none_or(|access| access.offset % SLOT == 0);
        let is_alike =
            (expected.op, expected.form, expected.attr, expected.imm) == (high.op, high.form, high.attr, high.imm);
        (is_aligned && is_alike && (0..low.args().len()).all(suits)).then_some(wide)
    }

    /// A wide value with these halves.
    fn pair(&mut self, pair @ [low, high]: [Value; 2]) -> Value {
        if let [Some(&(wide, false)), Some(&(other, true))] = pair.map(|value| self.halves.get(&value))
            && wide == other
        {
            return wide;
        }
        let Some(mut inst) = self.widened(pair) else {
            let is_same = self.is_same(pair);
            self.gain -= i32::from(!is_same);
            let copies = Some(self.function[low]).filter(|inst| is_same && inst.op == Op::Dup).and_then(Inst::widened);
            let join = Inst::new(Op::Join, Form::Wide, &[low, if is_same { low } else { high }]);
            let joined = self.function.new_inst(copies.unwrap_or(join));
            self.pending.insert(joined);
            return joined;
        };
        let wide = self.function.new_inst(inst);
        self.halves.extend([(low, (wide, false)), (high, (wide, true))]);
        self.pending.insert(wide);
        self.gain += i32::from(inst.env_access().is_none()) + i32::from(inst.op.has(Effects::FLOAT));
        for index in (0..inst.args().len())
            .filter(|&index| inst.op.info().args[index].ty(inst.form) == Type::Wide)
            .collect::<Vec<_>>()
        {
            inst.args_mut()[index] = self.pair(pair.map(|value| self.function[value].arg(index)));
        }
        self.function[wide] = inst;
        wide
    }

    /// Returns the gain. None, with nothing changed, if one op of a pair is made from the other.
    fn emit(mut self, out: &mut Vec<Value>) -> Option<i32> {
        let mut order = Vec::new();
        for &value in self.run {
            match self.halves.get(&value) {
                Some(&(wide, is_high)) if self.function[value].result_type().is_none() => {
                    is_high.then_some(wide).into_iter().try_for_each(|wide| self.schedule(wide, &mut order, 0))?
                }
                _ => self.schedule(value, &mut order, 0)?,
            }
        }
        for (&value, &(wide, is_high)) in &self.halves {
            self.function[value] = Inst::half_of(wide, is_high);
        }
        out.extend(order);
        Some(self.gain)
    }

    /// Adds `value` to `order` after its operands, unless it is there.
    fn schedule(&mut self, value: Value, order: &mut Vec<Value>, depth: usize) -> Option<()> {
        if self.pending.contains(&value) {
            // Only a cycle goes deeper than there are ops.
            (depth <= self.pending.len()).then_some(())?;
            let inst =
                self.halves.get(&value).map_or(self.function[value], |&(wide, is_high)| Inst::half_of(wide, is_high));
            inst.args().iter().try_for_each(|&arg| self.schedule(arg, order, depth + 1))?;
            self.pending.remove(&value);
            order.push(value);
        }
        Some(())
    }
}
