//! Puts the checks, the loop on lanes and its results into blocks.

use super::graph::Graph;
use super::round::Round;
use cranelift_entity::SecondaryMap;
use rvrun_ir::{Block, Builder, Edge, Form, Function, Inst, Op, Value};

struct Emitter<'a> {
    b: Builder<'a>,
    graph: &'a Graph,
    round: &'a Round,
    placed: SecondaryMap<Value, Option<Value>>,
}

/// Returns the block to enter instead of `head`, where all ways lead on to.
pub fn emit(function: &mut Function, graph: &Graph, round: &Round, head: Block) -> Block {
    let mut out = Emitter { b: Builder::resume(function), graph, round, placed: SecondaryMap::new() };
    out.placed[Value::ENV] = Some(Value::ENV);
    let [start, body, poll, after, plain] = [(); 5].map(|()| out.b.block());
    out.b.switch_to(start);
    for (number, &check) in round.checks.iter().enumerate().filter(|&(_, &check)| graph.known_int(check) != Some(1)) {
        // What the plain loop wants in registers is loaded in a block of its own, and not before each check.
        let (passed, failed) = (out.b.block(), if number <= 1 { out.b.block() } else { out.b.cold_block() });
        out.branch(check, passed, failed);
        out.b.switch_to(failed);
        out.b.br(plain);
        out.b.switch_to(passed);
    }
    out.place_fixed();
    let first = round.params.iter().map(|param| out.place(param.first)).collect();
    out.b.br(Edge { target: body, args: first });

    out.b.switch_to(body);
    for param in &round.params {
        out.placed[param.node] = Some(out.b.param(body, graph.nodes.type_of(param.node)));
    }
    round.values.iter().chain(&round.stores).for_each(|&node| _ = out.place(node));
    let next = round.params.iter().map(|param| out.place(param.next)).collect();
    out.branch(round.goes_on, poll, after);
    out.b.switch_to(poll);
    out.b.end(Inst::new(Op::Brpoll, Form::None, &[]), [after.into(), Edge { target: body, args: next }]);

    out.b.switch_to(after);
    // A result may be made from a register that another replaces.
    let stores: Vec<Inst> = round.results.iter().map(|&store| out.with_operands(store)).collect();
    stores.into_iter().for_each(|store| _ = out.b.emit(store));
    out.b.br(plain);
    out.b.switch_to(plain);
    out.b.br(head);
    function[start].cold = function[head].cold;
    start
}

impl Emitter<'_> {
    /// Computes `node` here, unless it has been.
    fn place(&mut self, node: Value) -> Value {
        if let Some(value) = self.placed[node] {
            return value;
        }
        let inst = self.with_operands(self.graph[node]);
        if let Some(&place) = self.round.places.get(&node) {
            self.b.emit(Inst::new(Op::InsnStart, Form::None, &[]).with_imm(place));
        }
        let value = match self.graph.nodes.constant(node) {
            Some(bits) => self.b.constant(inst.form.ty(), bits),
            None if inst.op == Op::Addr => self.b.function().new_address(inst.imm),
            None => self.b.emit(inst),
        };
        *self.placed[node].insert(value)
    }

    fn with_operands(&mut self, mut inst: Inst) -> Inst {
        inst.args_mut().iter_mut().for_each(|arg| *arg = self.place(*arg));
        inst
    }

    /// Computes all that the rounds need and that is the same in each.
    fn place_fixed(&mut self) {
        let (varies, mut seen) = (self.graph.varying(), SecondaryMap::<Value, bool>::new());
        let mut pending = [&self.round.values[..], &self.round.stores, &[self.round.goes_on]].concat();
        while let Some(node) = pending.pop() {
            if !varies[node] {
                self.place(node);
            } else if !std::mem::replace(&mut seen[node], true) {
                pending.extend(self.graph[node].args());
            }
        }
    }

    /// `test` is a `setcond`, or has been folded to 0.
    fn branch(&mut self, test: Value, then: Block, otherwise: Block) {
        let inst = self.with_operands(self.graph[test]);
        match inst.op {
            Op::Setcond => self.b.brcond(inst.cond().inverse(), inst.arg(0), inst.arg(1), otherwise, then),
            _ => self.b.br(otherwise),
        }
    }
}
