//! One check for a NaN that serves a group of arithmetic ops.
//!
//! Arithmetic on a NaN gives a NaN, so only the results that feed no other op of the group need a
//! check. If it fails, the evaluator redoes the whole group, with the stores of its results to `env`.
//! The group ends before anything else can see a result, the flags or those bytes of `env`.

use super::float::is_exact;
use super::lowering::{Lowering, clif_type};
use super::stand_in::HostInstruction;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, types};
use cranelift_entity::SecondaryMap;
use rvrun_ir::float::is_arithmetic;
use rvrun_ir::{Effects, Form, Function, Inst, Op, Rounding, Type, Value};
use smallvec::SmallVec;

/// How many operands may keep their registers only so that the group can be redone.
const MAX_HELD: usize = 3;
const MAX_STEPS: usize = 24;

#[derive(Default)]
pub struct Unchecked {
    /// How many uses of each value are still to be lowered.
    pub uses: SecondaryMap<Value, u32>,
    /// A fault can see `env` and the flags.
    has_exact_faults: bool,
    /// The group's ops and stores, in order.
    steps: Vec<Value>,
    /// The results that feed no arithmetic in the group.
    last: Vec<Value>,
    held: usize,
}

impl Unchecked {
    pub fn new(function: &Function, has_exact_faults: bool) -> Unchecked {
        let mut uses = SecondaryMap::new();
        let passed = function.layout.iter().flat_map(|&block| &function[block].edges).flat_map(|edge| &edge.args);
        for &arg in function.placed().flat_map(|value| function[value].args()).chain(passed) {
            uses[arg] += 1;
        }
        Unchecked { uses, has_exact_faults, ..Unchecked::default() }
    }
}

impl Lowering<'_> {
    fn is_plain_arithmetic(&self, inst: &Inst) -> bool {
        let rounds = match inst.op {
            Op::Fma => self.has_fma,
            Op::FromInt => !is_exact(inst),
            Op::Cvt if inst.form == Form::F64 => return true,
            Op::FExt => return inst.form == Form::VF64 || HostInstruction::from_halves().is_some(),
            op => op == Op::Cvt || is_arithmetic(op),
        };
        rounds && inst.form.lane_bits() != 16 && inst.rounding() == Rounding::Dynamic
    }

    /// Lowers `value` if it joins the group. Otherwise it ends the group first, if it could see into it.
    pub fn join_group(&mut self, value: Value) -> bool {
        let (function, computes) = (self.function, self.is_plain_arithmetic(&self.function[value]));
        let inst = &function[value];
        if self.must_check_before(inst, computes) {
            self.check_group();
        }
        let joins = computes || self.uses_group(inst);
        // `evaluate` looks through a negation, so that use never ends.
        for &arg in inst.args().iter().filter(|_| inst.op != Op::FNeg) {
            self.unchecked.held += usize::from(computes && self.would_hold(arg));
            self.unchecked.uses[arg] -= 1;
        }
        if computes {
            let inst = &self.enter(inst);
            self.values[value] = self.rounded(inst);
            self.unchecked.last.retain(|result| !inst.args().contains(result));
            self.unchecked.last.push(value);
        } else if joins {
            self.lower_step(value);
        }
        self.unchecked.steps.extend(joins.then_some(value));
        joins
    }

    /// Whether an op that joins the group is the last to need `arg`. A sum that goes round a loop may have more uses, on the ways out.
    fn would_hold(&self, arg: Value) -> bool {
        let (group, op) = (&self.unchecked, self.function[arg].op);
        (group.uses[arg] == 1 || op == Op::Param) && op != Op::Const && !group.steps.contains(&arg)
    }

    fn uses_group(&self, inst: &Inst) -> bool {
        inst.args().iter().any(|arg| self.unchecked.steps.contains(arg))
    }

    fn must_check_before(&self, inst: &Inst, computes: bool) -> bool {
        let (function, group) = (self.function, &self.unchecked);
        if group.steps.is_empty() || inst.op == Op::InsnStart {
            return false;
        } else if computes {
            let is_full = group.held + inst.args().iter().filter(|&&arg| self.would_hold(arg)).count() > MAX_HELD;
            // A widening reads lanes of another size, in which a NaN may not be one.
            let hides_nan = inst.op == Op::FExt && self.uses_group(inst);
            return is_full || hides_nan || group.steps.len() >= MAX_STEPS || !self.can_share_check(inst);
        } else if let Some(access) = inst.env_access() {
            let mut stores = group.steps.iter().filter_map(|&step| function[step].env_access());
            return stores.any(|store| {
                store.offset < access.offset + access.size.bytes() && access.offset < store.offset + store.size.bytes()
            });
        }
        let is_state = matches!(inst.op, Op::RdFlags | Op::WrFlags | Op::WrMode);
        let is_blind = matches!(inst.op, Op::GuestLd | Op::GuestSt) && !group.has_exact_faults;
        let sees_all = is_state || !inst.op.is_computed() && !is_blind;
        sees_all || !matches!(inst.op, Op::FNeg | Op::FAbs) && self.uses_group(inst)
    }

    /// Vectors must have one form, since a NaN may not be one in other lanes. Scalars are compared in pairs.
    fn can_share_check(&self, inst: &Inst) -> bool {
        let (is_vector, last) = (inst.form.ty().is_vector(), &self.unchecked.last);
        let mut others = last.iter().filter(|result| is_vector || !inst.args().contains(result));
        others.all(|&result| self.function[result].form == inst.form)
    }

    /// A store, or a change of sign.
    fn lower_step(&mut self, value: Value) {
        let inst = &self.enter(&self.function[value]);
        self.values[value] = match inst.env_access() {
            Some(access) => self.access_env(inst, access),
            None => self.float(inst),
        };
    }

    fn check_group(&mut self) {
        let function = self.function;
        let (steps, last) = (std::mem::take(&mut self.unchecked.steps), std::mem::take(&mut self.unchecked.last));
        self.unchecked.held = 0;
        let form = self.enter(&function[last[0]]).form;
        let mut masks = SmallVec::<[clif::Value; 4]>::new();
        for pair in last.chunks(2) {
            let [a, b] = [pair[0], pair[pair.len() - 1]].map(|result| self.value(result));
            masks.push(self.ins().fcmp(FloatCC::Unordered, a, b));
        }
        if form.ty() == Type::Vec {
            let any = masks[1..].iter().fold(masks[0], |all, &mask| self.ins().bor(all, mask));
            masks = [self.ins().vhigh_bits(types::I32, any)].into_iter().collect();
        }

        let wanted: Vec<Value> = steps.iter().copied().filter(|&step| self.unchecked.uses[step] > 0).collect();
        let results = |this: &mut Self| -> Vec<BlockArg> {
            wanted.iter().map(|&result| this.operand(result, function[result].form).into()).collect()
        };
        let (usual, redo, done) = (results(self), self.new_block(true), self.sibling_block());
        for has_nan in masks {
            let rest = self.sibling_block();
            self.ins().brif(has_nan, redo, &[], rest, &[]);
            self.cursor.goto_bottom(rest);
        }
        self.ins().jump(done, &usual);
        self.cursor.goto_bottom(redo);
        for &step in &steps {
            if function[step].op.has(Effects::FLOAT) {
                let inst = self.enter(&function[step]);
                self.values[step] = self.evaluate(&inst);
            } else {
                self.lower_step(step);
            }
        }
        let redone = results(self);
        self.ins().jump(done, &redone);
        self.cursor.goto_bottom(done);
        for result in wanted {
            self.values[result] = Some(self.cursor.func.dfg.append_block_param(done, clif_type(function[result].form)));
        }
    }
}
