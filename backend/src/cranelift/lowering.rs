//! Walks a function and builds Cranelift's IR for it. The ops themselves are in the sibling files.

use super::float_check::Unchecked;
use super::machine::{Call, Symbol};
use super::marks::{Access, Mark};
use super::vector::Recent;
use crate::thread::at;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, Endianness, ExtFuncData, ExternalName, GlobalValueData, InsertBuilder,
    InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, UserExternalName, immediates, types,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_entity::{EntitySet, SecondaryMap};
use rvrun_ir::{Block, Cfg, Edge, Effects, Form, Function, Inst, Op, Type, Value, words};
use smallvec::SmallVec;

pub struct Lowering<'a> {
    pub function: &'a Function,
    pub cursor: FuncCursor<'a>,
    pub has_fma: bool,
    pub has_pmulhrsw: bool,
    pub values: SecondaryMap<Value, Option<clif::Value>>,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    /// The values that go round a loop.
    steps: EntitySet<Value>,
    symbols: Vec<Symbol>,
    pub marks: Vec<Mark>,
    pub latest_access: Access,
    /// What is emitted stands for instructions on 256 bits.
    pub is_wide: bool,
    pub recent: Recent,
    pub unchecked: Unchecked,
    signatures: Vec<((CallConv, usize, usize), clif::SigRef)>,
    /// Has no size. The thread lies far beyond it.
    pub slot: clif::StackSlot,
    /// The carried words that are in these values, and not in `env`.
    pub carried: [Option<clif::Value>; words::CARRIED.len()],
    /// The offset of the guest instruction from the base.
    pub guest_offset: i64,
}

/// Fills `target`, and returns what its external names and its source locations stand for.
pub fn lower(
    function: &Function,
    target: &mut clif::Function,
    isa: &dyn TargetIsa,
    has_exact_faults: bool,
) -> (Vec<Symbol>, Vec<Mark>) {
    // In this convention the callee saves no register.
    target.signature = signature(CallConv::Winch, words::CARRIED.len(), 0);
    let slot = target.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 0));
    // Locations are kept relative to this one, and one less than it would mean none.
    target.params.ensure_base_srcloc(clif::SourceLoc::new(0));
    let mut lowering = Lowering {
        function,
        cursor: FuncCursor::new(target),
        has_fma: isa.has_native_fma(),
        has_pmulhrsw: isa.has_x86_pmulhrsw_lowering(),
        values: SecondaryMap::new(),
        blocks: SecondaryMap::new(),
        steps: EntitySet::new(),
        symbols: Vec::new(),
        marks: Vec::new(),
        latest_access: Access::default(),
        is_wide: false,
        recent: Recent::new(),
        unchecked: Unchecked::new(function, has_exact_faults),
        signatures: Vec::new(),
        slot,
        carried: Default::default(),
        guest_offset: 0,
    };
    let cfg = Cfg::new(function);
    let cold = cfg.cold_blocks(function);
    for &block in cfg.order() {
        let lowered = lowering.new_block(cold.contains(block));
        lowering.blocks[block] = Some(lowered);
        for edge in function[block].edges.iter().filter(|edge| cfg.is_back_edge(block, edge.target)) {
            lowering.steps.extend(edge.args.iter().copied());
        }
        for &param in &function[block].params {
            let ty = clif_type(function.type_of(param).form());
            lowering.values[param] = Some(lowering.cursor.func.dfg.append_block_param(lowered, ty));
        }
    }
    let entry = lowering.lowered_block(function.entry());
    lowering.carried = words::CARRIED.map(|_| Some(lowering.cursor.func.dfg.append_block_param(entry, types::I64)));
    cfg.order().iter().for_each(|&block| lowering.block(block));
    super::float_branch::merge_tests(lowering.cursor.func);
    (lowering.symbols, lowering.marks)
}

/// Takes and returns integers.
fn signature(convention: CallConv, arguments: usize, results: usize) -> Signature {
    let mut signature = Signature::new(convention);
    signature.params = vec![AbiParam::new(types::I64); arguments];
    signature.returns = vec![AbiParam::new(types::I64); results];
    signature
}

pub fn clif_type(form: Form) -> clif::Type {
    match form.half() {
        Form::I32 => types::I32,
        Form::None | Form::I64 | Form::F16 => types::I64,
        Form::F32 => types::F32,
        Form::F64 => types::F64,
        Form::V16 | Form::VF16 => types::I16X8,
        Form::V32 => types::I32X4,
        Form::V64 => types::I64X2,
        Form::VF32 => types::F32X4,
        Form::VF64 => types::F64X2,
        _ => types::I8X16,
    }
}

/// For `env` and the thread's context, which are always mapped.
pub const OWN_MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

impl<'a> Lowering<'a> {
    fn block(&mut self, block: Block) {
        let function = self.function;
        self.cursor.goto_bottom(self.lowered_block(block));
        for (position, &value) in function[block].insts.iter().enumerate() {
            let inst = &function[value];
            if !matches!(inst.op, Op::Take | Op::Pass) && !inst.op.has(Effects::READS_ALL) {
                self.store_carried();
            }
            if self.join_group(value) {
                continue;
            }
            let inst = &self.enter(inst);
            self.values[value] = match inst.op {
                Op::Take | Op::Pass | Op::Hold => self.carry(inst),
                // Cranelift neither folds this nor ties it to its operand. The machine code has a move instead.
                Op::Split => Some(self.unary(inst, |this, a| this.ins().imul_imm_u(a, 1))),
                Op::InsnStart => {
                    self.guest_offset = inst.imm;
                    None
                }
                op if op.has(Effects::ENDS) => {
                    self.end_block(inst, &function[block].edges);
                    None
                }
                op if op.has(Effects::FAULTS) => {
                    let user = &function[function[block].insts[position + 1]];
                    let fills = user.op == Op::SetLane
                        && user.arg(1) == value
                        && user.form.lane_bits() == 8 * inst.mem_op().bytes();
                    self.access_guest(inst, fills && self.unchecked.uses[value] == 1)
                }
                _ if let Some(access) = inst.env_access() => self.access_env(inst, access),
                op if !op.is_computed() => self.call(inst),
                // Cranelift would fold this into later addresses, and so keep the old value alive beside the new.
                Op::Add if inst.form == Form::I64 && self.steps.contains(value) => {
                    self.compute(inst).map(|sum| self.ins().bitcast(types::I64, MemFlagsData::new(), sum))
                }
                _ => self.compute(inst).or_else(|| self.evaluate(inst)),
            };
        }
    }

    /// None leaves the op to the evaluator. Nothing may have been emitted then.
    fn compute(&mut self, inst: &Inst) -> Option<clif::Value> {
        match inst.op {
            Op::Mov => Some(self.value(inst.arg(0))),
            Op::Join | Op::Low | Op::High => Some(self.change_width(inst)),
            Op::Movcond => self.check_box(inst).or_else(|| Some(self.select(inst))),
            op if op.has(Effects::FLOAT) || matches!(op, Op::FNeg | Op::FAbs | Op::Copysign | Op::FTest) => {
                self.float(inst)
            }
            _ if inst.form.ty() == Type::Vec => self.vector(inst),
            _ => self.integer(inst),
        }
    }

    /// Calls the evaluator on `inst`, without disturbing any register.
    pub fn evaluate(&mut self, inst: &Inst) -> Option<clif::Value> {
        let operand = |&arg: &Value| {
            // A negation that the host's multiply-add absorbs need not be made where this is not run.
            let source = &self.function[arg];
            if source.op == Op::FNeg { self.unary(source, |this, a| this.ins().fneg(a)) } else { self.value(arg) }
        };
        let operands: SmallVec<[clif::Value; 4]> = inst.args().iter().map(operand).collect();
        if !self.is_wide {
            return self.evaluate_on(inst, &operands);
        }
        let halves = [Op::Low, Op::High].map(|op| {
            let half = |(&arg, &whole): (&Value, &clif::Value)| match self.function.type_of(arg) {
                Type::Wide => self.between_widths(op, [whole; 2]),
                _ => whole,
            };
            let operands: SmallVec<[clif::Value; 4]> = inst.args().iter().zip(&operands).map(half).collect();
            self.set_width(false);
            self.evaluate_on(inst, &operands).expect("a wide op that is computed has a result")
        });
        Some(self.between_widths(Op::Join, halves))
    }

    fn evaluate_on(&mut self, inst: &Inst, operands: &[clif::Value]) -> Option<clif::Value> {
        operands.iter().zip((at::OPERANDS..).step_by(16)).for_each(|(&operand, place)| self.store_own(operand, place));
        let (stub, description) = super::float_soft::evaluator_call(inst);
        self.call_quietly(Symbol::Call(Call::Evaluator(stub, description)));
        let ty = clif_type(inst.result_type()?.form());
        Some(self.load_own(ty, at::OPERANDS))
    }

    /// The result of `inst`, of type `ty`: from the evaluator if `rare` holds, and otherwise from `usual`.
    pub fn evaluate_if(
        &mut self,
        rare: clif::Value,
        inst: &Inst,
        ty: clif::Type,
        usual: impl FnOnce(&mut Self) -> clif::Value,
    ) -> clif::Value {
        let done = self.sibling_block();
        self.leave_if(rare, |this| {
            let result = this.evaluate(inst).expect("the op has a result");
            let result = this.cast(result, ty);
            this.ins().jump(done, &[result.into()]);
        });
        let result = usual(self);
        self.ins().jump(done, &[result.into()]);
        self.cursor.goto_bottom(done);
        self.cursor.func.dfg.append_block_param(done, ty)
    }

    pub fn ins(&mut self) -> InsertBuilder<'_, &mut FuncCursor<'a>> {
        self.cursor.ins()
    }

    pub fn int(&mut self, value: i64) -> clif::Value {
        self.ins().iconst(types::I64, value)
    }

    /// Constants and addresses are made afresh at each use, so that they hold no register in between.
    pub fn value(&mut self, value: Value) -> clif::Value {
        let inst = &self.function[value];
        match (self.function.constant(value), inst.form) {
            (Some(bits), Form::F32) => self.ins().f32const(immediates::Ieee32::with_bits(bits as u32)),
            (Some(bits), Form::F64) => self.ins().f64const(immediates::Ieee64::with_bits(bits as u64)),
            (Some(bits), Form::Vec) => self.vector_constant(types::I8X16, bits),
            (Some(bits), form) => self.ins().iconst(clif_type(form), bits as i64),
            _ if inst.op == Op::Addr => self.symbol_value(Symbol::Address(inst.imm)),
            _ => self.values[value].expect("a definition dominates its uses"),
        }
    }

    /// `value` with the lanes of `form`. A vector keeps the lanes of the op that made it until it is used.
    pub fn operand(&mut self, value: Value, form: Form) -> clif::Value {
        if let (Some(bits), Type::Vec) = (self.function.constant(value), form.ty()) {
            return self.vector_constant(clif_type(form), bits);
        }
        let lowered = self.value(value);
        self.cast(lowered, clif_type(form))
    }

    /// The first `N` operands of `inst`, which have the type of its form.
    pub fn operands<const N: usize>(&mut self, inst: &Inst) -> [clif::Value; N] {
        std::array::from_fn(|index| self.operand(inst.arg(index), inst.form))
    }

    pub fn cast(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        if self.cursor.func.dfg.value_type(value) == ty {
            return value;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Cranelift does not look through a cast, so it merges neither a load nor another op into the user of this.
    pub fn hidden(&mut self, vector: clif::Value, ty: clif::Type) -> clif::Value {
        let other = self.cast(vector, types::F32X4);
        self.cast(other, ty)
    }

    pub fn new_block(&mut self, cold: bool) -> clif::Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    /// A block that runs as often as the current one.
    pub fn sibling_block(&mut self) -> clif::Block {
        let cold = self.cursor.current_block().is_some_and(|block| self.cursor.func.layout.is_cold(block));
        self.new_block(cold)
    }

    fn lowered_block(&self, block: Block) -> clif::Block {
        self.blocks[block].expect("the block is reachable")
    }

    pub fn edge(&mut self, edge: &Edge) -> (clif::Block, SmallVec<[BlockArg; 8]>) {
        let args = edge.args.iter().map(|&arg| self.operand(arg, self.function.type_of(arg).form()).into()).collect();
        (self.lowered_block(edge.target), args)
    }

    fn name(&mut self, symbol: Symbol) -> ExternalName {
        self.symbols.push(symbol);
        let name = UserExternalName::new(0, self.symbols.len() as u32 - 1);
        ExternalName::user(self.cursor.func.declare_imported_user_function(name))
    }

    fn symbol_value(&mut self, symbol: Symbol) -> clif::Value {
        let name = self.name(symbol);
        let data = GlobalValueData::Symbol { name, offset: 0.into(), colocated: false, tls: false };
        let global = self.cursor.func.create_global_value(data);
        self.ins().symbol_value(types::I64, global)
    }

    pub fn signature(&mut self, convention: CallConv, arguments: usize, results: usize) -> clif::SigRef {
        let key = (convention, arguments, results);
        self.signatures.iter().find(|known| known.0 == key).map(|known| known.1).unwrap_or_else(|| {
            let imported = self.cursor.func.import_signature(signature(convention, arguments, results));
            self.signatures.push((key, imported));
            imported
        })
    }

    pub fn callee(&mut self, symbol: Symbol, signature: clif::SigRef) -> clif::FuncRef {
        let name = self.name(symbol);
        self.cursor.func.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
    }
}
