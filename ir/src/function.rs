//! A function: the blocks and instructions of one region of guest code.

use crate::{Form, HelperCall, Inst, Op, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

/// An instruction, and the value that it defines if it defines one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

impl Value {
    /// The base of the guest's state. No guest pointer reaches it.
    pub const ENV: Value = Value(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// A way out of a block, with the values of its target's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    pub args: SmallVec<[Value; 4]>,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Edge {
        Edge { target, args: SmallVec::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    /// The last one ends the block.
    pub insts: Vec<Value>,
    /// A conditional branch takes the first when its condition holds.
    pub edges: SmallVec<[Edge; 2]>,
    /// The block is expected to run rarely.
    pub cold: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// The guest address of the entry. All others are offsets from it, so code can move with its guest.
    pub base: u64,
    /// The blocks in the order in which they are laid out. The first is the entry, which no edge targets.
    pub layout: Vec<Block>,
    pub calls: Vec<HelperCall>,
    insts: PrimaryMap<Value, Inst>,
    blocks: PrimaryMap<Block, BlockData>,
    /// Blocks past this count are spare, kept for their allocations.
    block_count: usize,
    /// The bits of vector constants, which do not fit an instruction.
    wide_constants: Vec<u128>,
}

impl Default for Function {
    fn default() -> Function {
        let mut function = Function {
            base: 0,
            layout: Vec::new(),
            calls: Vec::new(),
            insts: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            block_count: 0,
            wide_constants: Vec::new(),
        };
        function.reset(0);
        function
    }
}

impl Function {
    /// Empties the function and keeps its memory.
    pub fn reset(&mut self, base: u64) {
        self.base = base;
        self.layout.clear();
        self.calls.clear();
        self.insts.clear();
        self.insts.push(Inst::new(Op::Env, Form::None, &[]));
        self.block_count = 0;
        self.wide_constants.clear();
    }

    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// One more than the largest value's index.
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// One more than the largest block's index.
    pub fn block_count(&self) -> usize {
        self.block_count
    }

    /// Makes an empty block that is not yet in the layout.
    pub fn new_block(&mut self) -> Block {
        let block = Block(self.block_count as u32);
        self.block_count += 1;
        match self.blocks.get_mut(block) {
            Some(spare) => {
                spare.params.clear();
                spare.insts.clear();
                spare.edges.clear();
                spare.cold = false;
            }
            None => _ = self.blocks.push(BlockData::default()),
        }
        block
    }

    /// Makes an instruction that is not yet in a block.
    #[inline]
    pub fn new_inst(&mut self, inst: Inst) -> Value {
        self.insts.push(inst)
    }

    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst) -> Value {
        let value = self.insts.push(inst);
        self.blocks[block].insts.push(value);
        value
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.insts.push(Inst::new(Op::Param, ty.form(), &[]));
        self.blocks[block].params.push(value);
        value
    }

    #[inline]
    pub fn new_constant(&mut self, ty: Type, bits: u128) -> Value {
        let imm = if ty == Type::Vec {
            self.wide_constants.push(bits);
            self.wide_constants.len() as i64 - 1
        } else {
            (bits & ty.mask()) as i64
        };
        self.insts.push(Inst::new(Op::Const, ty.form(), &[]).with_imm(imm))
    }

    /// The guest address `base + offset`.
    #[inline]
    pub fn new_address(&mut self, offset: i64) -> Value {
        self.insts.push(Inst::new(Op::Addr, Form::None, &[]).with_imm(offset))
    }

    /// The bits of `value`, if it is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u128> {
        match self[value] {
            Inst { op: Op::Const, form: Form::Vec, imm, .. } => Some(self.wide_constants[imm as usize]),
            Inst { op: Op::Const, imm, .. } => Some(u128::from(imm as u64)),
            _ => None,
        }
    }

    /// Whether two values are one, or are constants or addresses that are equal.
    pub fn same_value(&self, a: Value, b: Value) -> bool {
        a == b
            || match (&self[a], &self[b]) {
                (x @ Inst { op: Op::Const, .. }, y) => x.form == y.form && self.constant(a) == self.constant(b),
                (x @ Inst { op: Op::Addr, .. }, y) => x == y,
                _ => false,
            }
    }

    /// The guest address that an offset from the base stands for.
    #[inline]
    pub fn address(&self, offset: i64) -> u64 {
        self.base.wrapping_add_signed(offset)
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self[value].result_type().expect("the instruction defines a value")
    }

    /// The instruction that ends `block`.
    pub fn terminator(&self, block: Block) -> &Inst {
        &self[*self[block].insts.last().expect("a finished block is not empty")]
    }

    /// Every instruction that stands in a block, in layout order.
    pub fn placed(&self) -> impl Iterator<Item = Value> {
        self.layout.iter().flat_map(|&block| self[block].insts.iter().copied())
    }

    /// Replaces every operand and every edge's argument.
    pub fn map_uses(&mut self, mut replacement: impl FnMut(Value) -> Value) {
        for &block in &self.layout {
            let data = &mut self.blocks[block];
            for &value in &data.insts {
                self.insts[value].args_mut().iter_mut().for_each(|arg| *arg = replacement(*arg));
            }
            data.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = replacement(*arg));
        }
    }

    /// Keeps only the instructions for which `keep` holds.
    pub fn retain_insts(&mut self, mut keep: impl FnMut(Value, &Inst) -> bool) {
        for &block in &self.layout {
            self.blocks[block].insts.retain(|&value| keep(value, &self.insts[value]));
        }
    }

    /// Keeps only the block parameters for which `keep` holds, and their arguments on every edge.
    pub fn retain_params(&mut self, keep: impl Fn(Value) -> bool) {
        for &block in &self.layout {
            let mut edges = std::mem::take(&mut self.blocks[block].edges);
            for edge in &mut edges {
                let mut params = self.blocks[edge.target].params.iter();
                edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
            }
            self.blocks[block].edges = edges;
        }
        for &block in &self.layout {
            self.blocks[block].params.retain(|&param| keep(param));
        }
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
