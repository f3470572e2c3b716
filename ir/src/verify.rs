//! Checks that a function is well formed: its blocks, its types, and that definitions dominate uses.

use crate::{
    AttrKind, Block, Cfg, Effects, Form, Function, ImmKind, Inst, IntKind, MemOp, Op, Slot, Type, Value, words,
};
use cranelift_entity::SecondaryMap;

#[derive(Debug, thiserror::Error)]
#[error("in {block}: {problem}")]
pub struct VerifyError {
    pub block: Block,
    pub problem: String,
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// Where each value is defined: its block, and its rank there, counting parameters as 0.
type Definitions = SecondaryMap<Value, Option<(Block, usize)>>;

pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let each_block = |check: &mut dyn FnMut(Block) -> Result<(), String>| {
        function.layout.iter().try_for_each(|&block| check(block).map_err(|problem| VerifyError { block, problem }))
    };
    if function.layout.is_empty() {
        return Err(VerifyError { block: Block::from_u32(0), problem: "there is no entry block".into() });
    }
    let mut laid_out = SecondaryMap::<Block, bool>::new();
    let mut definitions = Definitions::new();
    each_block(&mut |block| {
        ensure!(!std::mem::replace(&mut laid_out[block], true), "the block is laid out twice");
        let params = function[block].params.iter().map(|&param| (param, 0));
        for (value, rank) in params.chain(function[block].insts.iter().copied().zip(1..)) {
            ensure!(definitions[value].replace((block, rank)).is_none(), "{value} is defined twice");
        }
        Ok(())
    })?;
    each_block(&mut |block| check_shape(function, block, &laid_out))?;

    let cfg = Cfg::new(function);
    let dominates = cfg.dominance();
    each_block(&mut |block| {
        let check_use = |value: Value, ty: Type, rank: usize| {
            ensure!(function[value].result_type() == Some(ty), "{value} is used as {} but is not one", ty.name());
            let visible = match definitions[value] {
                None => matches!(function[value].op, Op::Env | Op::Const | Op::Addr),
                Some((home, defined)) if home == block => defined < rank,
                Some((home, _)) => !cfg.is_reachable(block) || cfg.is_reachable(home) && dominates(home, block),
            };
            ensure!(function[value].op != Op::Const || ty != Type::Wide, "there are no wide constants");
            ensure!(visible, "{value} is used where its definition does not dominate");
            Ok(())
        };
        for (&value, rank) in function[block].insts.iter().zip(1..) {
            let inst = &function[value];
            check_inst(function, inst).map_err(|problem| format!("{value}: {problem}"))?;
            for (&arg, slot) in inst.args().iter().zip(inst.op.info().args) {
                ensure!((arg == Value::ENV) == (*slot == Slot::Env), "{value}: env is the base of ld and st, only");
                check_use(arg, slot.ty(inst.form), rank)?;
            }
        }
        for edge in &function[block].edges {
            for (&arg, &param) in edge.args.iter().zip(&function[edge.target].params) {
                ensure!(arg != Value::ENV, "env is passed to {}", edge.target);
                check_use(arg, function.type_of(param), usize::MAX)?;
            }
        }
        Ok(())
    })
}

fn check_shape(function: &Function, block: Block, laid_out: &SecondaryMap<Block, bool>) -> Result<(), String> {
    let data = &function[block];
    ensure!(block != function.entry() || data.params.is_empty(), "the entry has parameters");
    ensure!(data.params.iter().all(|&param| function[param].op == Op::Param), "a parameter is an instruction");
    let end = data.insts.iter().position(|&value| function[value].op.has(Effects::ENDS));
    ensure!(end.is_some_and(|end| end + 1 == data.insts.len()), "a block needs one branch or exit, as its last op");
    ensure!(data.edges.len() == function.terminator(block).op.edge_count(), "wrong number of edges");
    for edge in &data.edges {
        let target = edge.target;
        ensure!(laid_out[target], "{target} does not exist");
        ensure!(target != function.entry(), "an edge leads to the entry");
        ensure!(edge.args.len() == function[target].params.len(), "wrong number of arguments for {target}");
    }
    Ok(())
}

fn check_inst(function: &Function, inst: &Inst) -> Result<(), String> {
    let info = inst.op.info();
    ensure!(!info.effects.has(Effects::UNPLACED), "{} cannot stand in a block", info.stem);
    ensure!(info.forms.contains(&inst.form), "there is no {}{}", info.stem, inst.form.suffix());
    let arity_fits = inst.args().len() == info.args.len() || inst.op == Op::Call;
    ensure!(arity_fits, "{} takes {} operands", info.stem, info.args.len());
    ensure!((inst.attr as usize) < info.attr.words().len().max(1), "the attribute is out of range");
    let is_known_callee = info.imm != ImmKind::Callee || (0..function.calls.len() as i64).contains(&inst.imm);
    ensure!(inst.immediate_fits() && is_known_callee, "the immediate is out of range");
    if let (Op::CallTb | Op::CallPtr, Some(&back)) = (inst.op, inst.args().last()) {
        ensure!(function[back].op == Op::Addr, "a call returns to a guest address");
    }
    ensure!(inst.size_fits(), "the access size does not suit the type");
    Ok(())
}

impl Inst {
    /// Whether `imm` is in the range that the op allows.
    pub fn immediate_fits(&self) -> bool {
        match self.op.info().imm {
            ImmKind::NoImm => self.imm == 0,
            ImmKind::Offset => i32::try_from(self.imm).is_ok() && (self.imm >= 0 || self.env_access().is_none()),
            ImmKind::Word => words::CARRIED.map(i64::from).contains(&self.imm),
            ImmKind::Address | ImmKind::Callee => true,
            ImmKind::Field => (256..1 << 16).contains(&self.imm) && self.field().0 + self.field().1 <= 64,
            ImmKind::Lane => (0..i64::from(self.form.lane_count())).contains(&self.imm),
            ImmKind::Integer => (0..IntKind::ALL.len() as i64).contains(&self.imm),
        }
    }

    /// Whether an access to guest memory has a size that suits its type.
    pub fn size_fits(&self) -> bool {
        match self.form {
            _ if self.op.info().attr != AttrKind::Size => true,
            Form::I64 => self.mem_op().bytes() <= 8,
            Form::Vec => !self.mem_op().is_signed() && self.mem_op().bytes() <= 16,
            form => self.mem_op() == MemOp::unsigned(form.ty().bytes()),
        }
    }
}
