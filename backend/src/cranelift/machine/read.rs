//! Decodes Cranelift's output into blocks, as far as its entry reaches.

use super::masks::Mask;
use super::{Block, Call, End, Exit, FAR, Item, Listing, Symbol, wide};
use crate::assembler::Reg;
use crate::cranelift::marks::{Access, Mark};
use crate::thread::at;
use crate::{CompileError, Held};
use cranelift_codegen::ir::{ExternalName, TrapCode};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use iced_x86::{
    Code as Opcode, ConditionCode, Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, Mnemonic, OpKind,
    Register,
};
use std::ops::Range;

/// The offset that stands for the block which passes on an unexpected return.
const UNEXPECTED_RETURN: usize = usize::MAX;

/// Cranelift does not know the registers from this one on.
const SPARE: Register = Register::XMM16;

struct Reader<'a> {
    decoder: Decoder<'a>,
    bytes: &'a [u8],
    /// Those of wide instructions.
    constants: Vec<u8>,
    /// These three are in the order of their offsets.
    symbols: Vec<(u64, Symbol)>,
    accesses: Vec<(u64, Access)>,
    wide: Vec<Range<u64>>,
    starts_block: Vec<bool>,
}

/// Adds the constants of wide instructions to `bytes`.
pub fn read(
    context: &Context,
    symbols: &[Symbol],
    marks: &[Mark],
    bytes: &mut Vec<u8>,
) -> Result<Listing, CompileError> {
    let locations = context.compiled_code().expect("the function has been compiled").buffer.get_srclocs_sorted();
    let wide = locations.iter().filter(|location| Mark::at(location.loc, marks).is_wide);
    bytes.resize(bytes.len().next_multiple_of(16), 0);
    let mut reader = Reader {
        decoder: Decoder::new(64, bytes, DecoderOptions::NONE),
        symbols: symbols_by_offset(context, symbols)?,
        accesses: accesses(context, marks),
        wide: wide.map(|location| location.start.into()..location.end.into()).collect(),
        bytes,
        constants: Vec::new(),
        starts_block: vec![false; bytes.len() + 1],
    };
    let (entry, frame) = reader.prologue();
    reader.starts_block[entry] = true;
    let (mut found, mut pending) = (Vec::new(), vec![entry]);
    while let Some(start) = pending.pop() {
        let block = reader.block(start);
        let targets = block.end.targets().iter().filter(|&&target| target != UNEXPECTED_RETURN);
        pending.extend(targets.filter(|&&target| !std::mem::replace(&mut reader.starts_block[target], true)));
        found.push((start, reader.decoder.position(), block));
    }
    found.sort_unstable_by_key(|block| block.0);
    let starts: Vec<usize> = found.iter().map(|block| block.0).chain([UNEXPECTED_RETURN]).collect();
    let mut blocks = Vec::with_capacity(starts.len());
    for ((start, end, block), &next) in found.into_iter().zip(&starts[1..]) {
        // A jump into the middle of a block may have been found after it was read.
        let mut block = if next < end { reader.block(start) } else { block };
        block.end.targets_mut().iter_mut().for_each(|target| *target = starts.partition_point(|start| start < target));
        blocks.push(block);
    }
    blocks.push(Block { items: Vec::new(), end: End::Exit(Exit::Return) });
    let constants = reader.constants;
    bytes.extend(constants);
    Ok(Listing { blocks, frame, is_aligned: false })
}

fn symbols_by_offset(context: &Context, symbols: &[Symbol]) -> Result<Vec<(u64, Symbol)>, CompileError> {
    let buffer = &context.compiled_code().expect("the function has been compiled").buffer;
    let mut found = Vec::with_capacity(symbols.len());
    for relocation in buffer.relocs() {
        let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else {
            return Err(CompileError(format!("the host lacks an instruction for {:?}", relocation.target)));
        };
        found.push((relocation.offset.into(), symbols[context.func.params.user_named_funcs()[name].index as usize]));
    }
    found.sort_unstable_by_key(|symbol| symbol.0);
    Ok(found)
}

fn accesses(context: &Context, marks: &[Mark]) -> Vec<(u64, Access)> {
    let buffer = &context.compiled_code().expect("the function has been compiled").buffer;
    let locations = buffer.get_srclocs_sorted();
    let faults = buffer.traps().iter().filter(|trap| trap.code == TrapCode::HEAP_OUT_OF_BOUNDS);
    let location = |offset| locations[locations.partition_point(|location| location.end <= offset)].loc;
    let mut accesses: Vec<_> =
        faults.map(|trap| (trap.offset.into(), Mark::at(location(trap.offset), marks).access)).collect();
    accesses.sort_unstable_by_key(|access| access.0);
    accesses
}

impl Reader<'_> {
    /// Returns where the code after it starts, and the size of the frame.
    fn prologue(&mut self) -> (usize, i32) {
        let [push, copy, next] = [(); 3].map(|()| self.decoder.decode());
        assert_eq!([push.op0_register(), copy.op0_register()], [Register::RBP; 2], "a frame is made as expected");
        if next.op0_register() == Register::RSP {
            (next.next_ip() as usize, next.immediate(1) as i32)
        } else {
            (next.ip() as usize, 0)
        }
    }

    fn symbol_in(&self, instruction: &Instruction) -> Option<Symbol> {
        let next = self.symbols.get(self.symbols.partition_point(|symbol| symbol.0 < instruction.ip()))?;
        (next.0 < instruction.next_ip()).then_some(next.1)
    }

    /// Blocks are still named by their offsets.
    fn block(&mut self, start: usize) -> Block {
        self.decoder.set_position(start).expect("a jump stays inside the function");
        self.decoder.set_ip(start as u64);
        let mut access = self.accesses.partition_point(|access| access.0 < start as u64);
        let (mut items, mut announced, mut mask) = (Vec::new(), None, Mask::default());
        // Where a load ends whose only use is to fill a lane.
        let mut lane_from = None;
        let end = loop {
            let mut instruction = self.decoder.decode();
            assert!(!instruction.is_invalid(), "Cranelift's code can be decoded");
            let (next, target) = (instruction.next_ip() as usize, instruction.near_branch_target() as usize);
            let ip = instruction.ip();
            if self.wide.get(self.wide.partition_point(|range| range.end <= ip)).is_some_and(|range| range.start <= ip)
            {
                instruction = wide::widened(instruction, self.bytes, &mut self.constants);
            }
            let symbol = match instruction.flow_control() {
                FlowControl::UnconditionalBranch => break End::Jump(target),
                FlowControl::ConditionalBranch => {
                    break End::Branch(fuse_poll(&mut items, instruction.condition_code()), [target, next]);
                }
                FlowControl::Exception => break End::Unreachable,
                FlowControl::Call => {
                    let symbol = self.symbol_in(&instruction).expect("only symbols are called");
                    announced = symbol.is_indirect().then_some(symbol);
                    (!symbol.is_indirect()).then_some(symbol)
                }
                FlowControl::IndirectCall => {
                    items.extend(copy(Register::RAX, instruction.op0_register()).map(Item::Plain));
                    Some(announced.take().expect("an indirect call is announced"))
                }
                _ if let Some(&(_, guest)) = self.accesses.get(access).filter(|access| access.0 == ip) => {
                    access += 1;
                    mask.access(instruction, |access| Item::Access(access, guest.offset, Held::NONE), &mut items);
                    lane_from = guest.fills_lane.then_some(instruction.next_ip());
                    None
                }
                _ if lane_from == Some(ip)
                    && let Some(Item::Access(load, ..)) = items.last_mut()
                    && let Some(merged) = from_memory(instruction, load) =>
                {
                    *load = merged;
                    None
                }
                _ if instruction.code() == Opcode::Mov_r64_imm64 && self.symbol_in(&instruction).is_some() => {
                    self.symbol_in(&instruction)
                }
                _ if matches!(instruction.mnemonic(), Mnemonic::Vpshldvw | Mnemonic::Vpshrdvw) => {
                    items.extend(as_rotation(instruction).map(Item::Plain));
                    None
                }
                _ if matches!(
                    instruction.code(),
                    Opcode::EVEX_Vfmadd231ss_xmm_k1z_xmm_xmmm32_er | Opcode::EVEX_Vfmadd231sd_xmm_k1z_xmm_xmmm64_er
                ) =>
                {
                    items.extend(on_spare(instruction).map(Item::Plain));
                    None
                }
                _ => {
                    rebase(&mut instruction, &mut items);
                    items.extend(simplified(mask.note(instruction), items.last()).map(Item::Plain));
                    None
                }
            };
            match symbol {
                Some(Symbol::Address(offset)) => {
                    items.push(Item::Address(instruction.op0_register().number() as Reg, offset));
                }
                Some(Symbol::Call(call @ Call::Guest { .. })) => {
                    items.push(Item::Call(call));
                    break End::Branch(ConditionCode::ne, [UNEXPECTED_RETURN, next]);
                }
                Some(Symbol::Call(call)) => items.push(Item::Call(call)),
                Some(Symbol::Exit(exit)) => break End::Exit(exit),
                None => {}
            }
            if self.starts_block[next] {
                break End::Jump(next);
            }
        };
        Block { items, end }
    }
}

/// Makes an operand in the far part of the stack the one that it stands for. Where Cranelift merges a
/// load into its user, it first takes the address, which nothing else uses. Then that goes from `items`.
fn rebase(instruction: &mut Instruction, items: &mut Vec<Item>) {
    let (base, displacement) = (instruction.memory_base(), instruction.memory_displacement32() as i32);
    // How many bytes the operand has after its first.
    let (place, old_bytes) = if base == Register::RSP && displacement >= FAR / 2 {
        (displacement - FAR, 5)
    } else if instruction.memory_index() == Register::None
        && let Some(place) = take_address(items, base)
    {
        (place + displacement, 0)
    } else {
        return;
    };
    instruction.set_memory_base(Register::RBP);
    instruction.set_memory_displacement64(i64::from(place) as u64);
    // This asks for the shortest form that has a displacement.
    instruction.set_memory_displ_size(1);
    let is_short = i8::try_from(place).is_ok() && instruction.encoding() != EncodingKind::EVEX;
    instruction.set_len(instruction.len() - old_bytes + if is_short { 1 } else { 4 });
}

/// Removes the instruction that has put a place's address in `register`, if only the loading of
/// other registers has followed it. Returns that place.
fn take_address(items: &mut Vec<Item>, register: Register) -> Option<i32> {
    let loads_other = |item: &Item| {
        matches!(item, Item::Plain(load) if load.mnemonic() == Mnemonic::Mov
            && load.op0_kind() == OpKind::Register
            && [load.op0_register(), load.op1_register()].iter().all(|used| used.full_register() != register))
    };
    let from_end = items.iter().rev().take(3).position(|item| !loads_other(item))?;
    let index = items.len() - 1 - from_end;
    let Item::Plain(lea) = items[index] else { return None };
    let place = place(&lea).filter(|_| lea.code() == Opcode::Lea_r64_m && lea.op0_register() == register)?;
    items.remove(index);
    Some(place)
}

/// `user` with the place in memory that `load` has just read, if it moves that from a register into a vector.
fn from_memory(mut user: Instruction, load: &Instruction) -> Option<Instruction> {
    use Mnemonic::*;
    let operand = match user.mnemonic() {
        Vmovd | Vmovq => 1,
        Vpinsrb | Vpinsrw | Vpinsrd | Vpinsrq => 2,
        _ => return None,
    };
    let (loaded, used) = (load.op0_register(), user.op_register(operand));
    let is_source = loaded.is_gpr() && loaded.full_register() == used.full_register() && user.op0_register().is_xmm();
    user.set_op_kind(operand, OpKind::Memory);
    user.set_op_register(operand, Register::None);
    user.set_memory_base(load.memory_base());
    user.set_memory_index(load.memory_index());
    user.set_memory_index_scale(load.memory_index_scale());
    user.set_memory_displacement64(load.memory_displacement64());
    user.set_memory_displ_size(load.memory_displ_size());
    user.set_len((user.len() + load.len()).min(15));
    (is_source && user.memory_size().size() == load.memory_size().size()).then_some(user)
}

/// A double shift reads its target too, which its stand-in does not. With the source there, it rotates.
fn as_rotation(shift: Instruction) -> [Instruction; 3] {
    let [shift, back] = on_spare(shift);
    [copy_vector(shift.op0_register(), shift.op1_register()), shift, back]
}

/// Has `instruction` update `SPARE`, and copies that to its target.
fn on_spare(mut instruction: Instruction) -> [Instruction; 2] {
    let target = instruction.op0_register();
    let spare = if target.is_ymm() { wide::whole(SPARE) } else { SPARE };
    instruction.set_op0_register(spare);
    [instruction, copy_vector(target, spare)]
}

fn copy_vector(target: Register, source: Register) -> Instruction {
    let opcode =
        if target.is_ymm() { Opcode::EVEX_Vmovdqa64_ymm_k1z_ymmm256 } else { Opcode::EVEX_Vmovdqa64_xmm_k1z_xmmm128 };
    let mut copy = Instruction::with2(opcode, target, source).expect("both are vectors");
    copy.set_len(6);
    copy
}

/// A move between two registers, unless they are one.
fn copy(target: Register, source: Register) -> Option<Instruction> {
    let mut copy = Instruction::with2(Opcode::Mov_r64_rm64, target, source).expect("the registers suit the move");
    copy.set_len(3);
    (target != source).then_some(copy)
}

/// What is left of the instructions that `hold` and `split` are lowered to, and of one that clears a
/// high half which the one `before` it has cleared.
fn simplified(instruction: Instruction, before: Option<&Item>) -> Option<Instruction> {
    let target = instruction.op0_register();
    match instruction.code() {
        _ if place(&instruction) == Some(at::NOWHERE) => None,
        _ if place(&instruction) == Some(at::ADDEND) => Some(copy_vector(SPARE, instruction.op1_register())),
        Opcode::Mov_r32_rm32 | Opcode::Mov_rm32_r32 if let Some(Item::Plain(before)) = before => {
            use Mnemonic::*;
            let clears =
                matches!(before.mnemonic(), Rorx | Shlx | Shrx | Sarx | Vmovmskps | Vmovmskpd | Vpmovmskb | Vpextrd);
            (!clears || [before.op0_register(), instruction.op1_register()] != [target; 2]).then_some(instruction)
        }
        Opcode::Imul_r64_rm64_imm8 if instruction.immediate8() == 1 && instruction.op1_kind() == OpKind::Register => {
            copy(target, instruction.op1_register())
        }
        _ => Some(instruction),
    }
}

/// The displacement of an operand that lies in the thread.
pub fn place(instruction: &Instruction) -> Option<i32> {
    (instruction.memory_base() == Register::RBP).then_some(instruction.memory_displacement32() as i32)
}

/// Cranelift polls by a load and a test of the sign. If `items` end with those, this leaves one
/// comparison instead. Returns the condition to branch on.
fn fuse_poll(items: &mut Vec<Item>, condition: ConditionCode) -> ConditionCode {
    let [.., Item::Plain(load), Item::Plain(test)] = items[..] else { return condition };
    let is_poll = place(&load) == Some(at::STACK_LIMIT)
        && test.code() == Opcode::Test_rm64_r64
        && test.op0_register() == load.op0_register();
    let fused = match condition {
        ConditionCode::l if is_poll => ConditionCode::b,
        ConditionCode::ge if is_poll => ConditionCode::ae,
        _ => return condition,
    };
    items.splice(items.len() - 2.., [Item::Poll]);
    fused
}
