//! Mends the uses of a loop's values after it, once the loop has a copy.
//!
//! Such a use needs the value of whichever loop ran last. Going backwards from it, every path meets
//! an exit of the loop or of a copy, and where paths join a parameter chooses. `copy-prop` removes the needless ones.

use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Cfg, Function, Value};
use std::collections::VecDeque;

/// Where a block is.
pub enum Place<'a> {
    Plain,
    /// In the copy whose values these are.
    Copy(&'a FxHashMap<Value, Value>),
    Outside,
}

struct Merger<'a> {
    cfg: &'a Cfg,
    copies: &'a FxHashMap<Value, Value>,
    place_of: &'a dyn Fn(Block) -> Place<'a>,
    params: FxHashMap<(Block, Value), Value>,
    /// The parameters that still lack arguments, in the order in which they were added.
    pending: VecDeque<(Block, Value)>,
}

/// `copies` is any one copy's map, which shows what values have copies.
pub fn merge<'a>(function: &mut Function, copies: &FxHashMap<Value, Value>, place_of: &dyn Fn(Block) -> Place<'a>) {
    let cfg = &Cfg::new(function);
    let mut merger = Merger {
        cfg,
        copies,
        place_of: &|block| place_of(block),
        params: FxHashMap::default(),
        pending: VecDeque::new(),
    };
    for &block in cfg.order().iter().filter(|&&block| matches!(place_of(block), Place::Outside)) {
        for index in 0..function[block].insts.len() {
            let value = function[block].insts[index];
            let mut inst = function[value];
            inst.args_mut().iter_mut().for_each(|arg| *arg = merger.within(function, block, *arg));
            function[value] = inst;
        }
        let mut edges = std::mem::take(&mut function[block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = merger.within(function, block, *arg));
        function[block].edges = edges;
    }
    while let Some((block, value)) = merger.pending.pop_front() {
        for &(source, index) in cfg.predecessors(block) {
            let passed = merger.within(function, source, value);
            function[source].edges[index].args.push(passed);
        }
    }
}

impl Merger<'_> {
    /// What stands for `value` at the end of `block`.
    fn within(&mut self, function: &mut Function, mut block: Block, value: Value) -> Value {
        if !self.copies.contains_key(&value) {
            return value;
        }
        loop {
            match ((self.place_of)(block), self.cfg.predecessors(block)) {
                (Place::Plain, _) => return value,
                (Place::Copy(values), _) => return values[&value],
                (Place::Outside, [only]) => block = only.0,
                _ => break,
            }
        }
        *self.params.entry((block, value)).or_insert_with(|| {
            self.pending.push_back((block, value));
            function.add_param(block, function.type_of(value))
        })
    }
}
