//! Applies the rules of the `.pattern` files.
//!
//! Each rule has been checked to give its last op's result from the same inputs. Values never
//! change, so it does not matter what lies between the matched ops, unless one reads the
//! floating-point state or memory: `Recent` says which of those are still good. Ops are visited
//! after their operands, and a rewrite's own ops are visited in turn.

mod matcher;
mod recent;

use super::const_fold;
use crate::patterns::table::{Rule, Table, op_bit};
use crate::pipeline::{Context, Memory};
use crate::substitution::Substitution;
use crate::widths::Widths;
use cranelift_entity::{EntitySet, SecondaryMap};
use matcher::{Bindings, Matcher, Replacement, Verdict};
use recent::Recent;
use rvrun_ir::{Block, Cfg, Effects, Function, Inst, Op, Value};
use std::collections::BTreeSet;

/// One op and the ops made from it are rewritten at most this often. More is taken for a loop.
const MAX_REWRITES: usize = 100;

/// The first run, before dead stores have gone. It leaves an op alone if a rule might apply once they have.
pub fn run_early(function: &mut Function, context: &mut Context) {
    run(function, context, true);
}

pub fn run_late(function: &mut Function, context: &mut Context) {
    if !context.deferred.is_empty() {
        run(function, context, false);
    }
}

struct Peephole<'a, 'c, 'r> {
    function: &'a mut Function,
    context: &'a mut Context<'c, 'r>,
    tables: Vec<&'c Table>,
    may_defer: bool,
    facts: Facts,
    bindings: Bindings,
    copies: Substitution,
    removed: EntitySet<Value>,
    /// The block's ops so far.
    output: Vec<Value>,
    /// The rules that have been applied since the last op of the original.
    applied: Vec<&'c str>,
    /// The offset of the current guest instruction.
    place: i64,
}

/// What constraints may ask.
struct Facts {
    uses: SecondaryMap<Value, u32>,
    widths: Widths,
    recent: Recent,
}

fn run(function: &mut Function, context: &mut Context, may_defer: bool) {
    let cfg = Cfg::new(function);
    function.layout.retain(|&block| cfg.is_reachable(block));
    let mut uses = SecondaryMap::new();
    uses.resize(function.value_count());
    function.map_uses(|value| {
        uses[value] += 1;
        value
    });
    let recent = Recent::new(context.assumed.memory != Memory::Device);
    let mut pass = Peephole {
        tables: context.pipeline.patterns.tables().collect(),
        facts: Facts { uses, widths: Widths::new(function), recent },
        function,
        context,
        may_defer,
        bindings: Bindings::default(),
        copies: Substitution::default(),
        removed: EntitySet::new(),
        output: Vec::new(),
        applied: Vec::new(),
        place: 0,
    };
    for &block in cfg.order() {
        pass.facts.widths.enter(pass.function, &cfg, block);
        pass.walk(block);
    }
    if !pass.removed.is_empty() {
        pass.function.retain_insts(|value, _| !pass.removed.contains(value));
    }
}

impl<'c> Peephole<'_, 'c, '_> {
    fn walk(&mut self, block: Block) {
        self.facts.recent.forget();
        let mut insts = std::mem::take(&mut self.function[block].insts);
        for value in insts.drain(..) {
            if let Inst { op: Op::InsnStart, imm, .. } = self.function[value] {
                self.place = imm;
                self.output.push(value);
            } else {
                self.applied.clear();
                self.visit(value);
            }
        }
        self.function[block].insts = std::mem::replace(&mut self.output, insts);
        for arg in self.function[block].edges.iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = self.copies.resolve(*arg);
        }
    }

    fn visit(&mut self, value: Value) {
        if self.removed.contains(value) {
            return;
        }
        self.function[value].args_mut().iter_mut().for_each(|arg| *arg = self.copies.resolve(*arg));
        if let Some(result) = const_fold::fold(self.function, value) {
            return self.replace_by_copy(value, result, false);
        }
        match self.find(value) {
            Some((table, rule, replacement)) => {
                self.note(table.name(rule.name));
                self.rewrite(value, replacement, rule.is_inexact);
            }
            None => {
                self.facts.widths.visit(self.function, value);
                self.facts.recent.visit(self.function, value);
                self.output.push(value);
            }
        }
    }

    /// The first rule that applies to `root`.
    fn find(&mut self, root: Value) -> Option<(&'c Table, &'c Rule, Replacement)> {
        let (inst, pipeline) = (self.function[root], self.context.pipeline);
        if !self.may_defer && !self.may_match_now(root) {
            return None;
        }
        let operands = inst.args().iter().fold(0, |bits, &arg| bits | op_bit(self.function[arg].op));
        for &table in &self.tables {
            for rule in table.rules_for(inst.op) {
                if rule.form != inst.form || rule.needs & !operands != 0 || rule.is_inexact && !pipeline.fp_contract {
                    continue;
                }
                let (function, facts, bindings) = (&*self.function, &self.facts, &mut self.bindings);
                match (Matcher { function, facts, table, rule, host: pipeline.host, bindings }).try_on(root) {
                    Verdict::Applies(_) if self.context.looping_rules.contains(table.name(rule.name)) => {}
                    // Only an inexact rule can remove the floating-point op that it leaves unused, so it waits too.
                    Verdict::Applies(replacement) if !(self.may_defer && rule.is_inexact) => {
                        return Some((table, rule, replacement));
                    }
                    Verdict::Applies(_) | Verdict::HasOtherUses if self.may_defer => {
                        self.context.deferred.insert(root);
                        return None;
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// Whether the late run could find more than the early one: `root` was deferred, is new, or is computed from such an op.
    fn may_match_now(&mut self, root: Value) -> bool {
        let (inst, deferred) = (&self.function[root], &mut self.context.deferred);
        let may_match = !self.applied.is_empty()
            || deferred.contains(root)
            || inst.args().iter().any(|&arg| deferred.contains(arg));
        if may_match && (inst.op.is_computed() || !self.applied.is_empty()) {
            deferred.insert(root);
        }
        may_match
    }

    fn note(&mut self, name: &'c str) {
        let address = self.function.address(self.place);
        self.context.explain("peephole", format_args!("Applied {name} at {address:#x}"));
        self.applied.push(name);
        if self.applied.len().is_multiple_of(MAX_REWRITES) {
            let names: BTreeSet<_> = self.applied.iter().rev().take(MAX_REWRITES / 2).copied().collect();
            let list = names.iter().copied().collect::<Vec<_>>().join(", ");
            self.context.report.warnings.push(format!("these patterns loop, and were stopped: {list}"));
            self.context.looping_rules.extend(names);
        }
    }

    fn rewrite(&mut self, root: Value, replacement: Replacement, is_inexact: bool) {
        let (added, last) = replacement.build(self.function, &mut self.bindings);
        for inst in added.iter().map(|&value| &self.function[value]) {
            inst.args().iter().for_each(|&arg| self.facts.uses[arg] += 1);
        }
        if last.op == Op::Mov {
            self.replace_by_copy(root, last.arg(0), is_inexact);
        } else {
            last.args().iter().for_each(|&arg| self.facts.uses[arg] += 1);
            let old = std::mem::replace(&mut self.function[root], last);
            self.release(&old, is_inexact);
        }
        added.into_iter().for_each(|value| self.visit(value));
        if last.op != Op::Mov {
            self.visit(root);
        }
    }

    fn replace_by_copy(&mut self, value: Value, source: Value, is_inexact: bool) {
        self.facts.uses[source] += std::mem::take(&mut self.facts.uses[value]);
        self.copies.replace(value, source);
        if !self.may_defer {
            self.context.deferred.insert(source);
        }
        self.release(&{ self.function[value] }, is_inexact);
    }

    /// Takes back the uses of an op that has gone, and removes the ops that nothing else needs.
    /// Only an inexact rule may lose the flags of a floating-point op, and only of one that fed its root.
    fn release(&mut self, gone: &Inst, is_inexact: bool) {
        let mut pending: smallvec::SmallVec<[_; 8]> = gone.args().iter().map(|&arg| (arg, is_inexact)).collect();
        while let Some((value, may_lose_flags)) = pending.pop() {
            let value = self.copies.resolve(value);
            self.facts.uses[value] -= 1;
            let inst = &self.function[value];
            let is_removable = inst.op.is_pure()
                || inst.op.has(Effects::LOADS_ENV)
                || may_lose_flags && inst.op.has(Effects::FLOAT) && self.facts.recent.shares_float_state(value);
            if self.facts.uses[value] == 0 && is_removable && self.removed.insert(value) {
                pending.extend(inst.args().iter().map(|&arg| (arg, may_lose_flags && inst.op.is_pure())));
            }
        }
    }
}
