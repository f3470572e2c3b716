//! Removes the stores to `env` that only a fault would see, where a register can tell it instead.
//!
//! Walking forwards finds the registers that are sure to equal each word of `env`, were all stores
//! done. An access records those, and a fault there copies them to `env`. So an access reads only
//! the words that no register holds, and walking backwards finds the stores that nothing reads.

use super::read::place;
use super::{Call, End, Item, Listing};
use crate::Held;
use crate::assembler::Reg;
use crate::thread::at;
use iced_x86::{
    Code as Opcode, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind,
};
use rvrun_ir::words;

/// One bit for each word of `env`, and for each register.
type Words = u32;
type Registers = u16;

/// What leaving reads: the carried words go in registers.
const IN_MEMORY: Words = {
    let first = (words::CARRIED[0] - words::offset(0)) / 8;
    !(((1 << words::CARRIED.len()) - 1) << first)
};

#[derive(Clone, Copy)]
enum Effect {
    /// Of a whole word, from a register or else of a constant.
    Store(usize, Option<Reg>),
    Load(Reg, usize),
    Move(Reg, Reg),
    Access(Registers),
    /// It may change what it reads.
    Other {
        reads: Words,
        writes: Registers,
    },
    /// Of guest code or the runtime, which takes and gives the carried words in registers.
    Transfer,
}

/// The registers that equal each word, and then those that equal each register.
#[derive(Clone, Copy, PartialEq)]
struct Copies([Registers; words::COUNT + 16]);

impl Copies {
    fn none() -> Copies {
        Copies(std::array::from_fn(|index| index.checked_sub(words::COUNT).map_or(0, |register| 1 << register)))
    }

    /// `register` gets the value of the item at `source`, or one that is new.
    fn write(&mut self, register: Reg, source: Option<usize>) {
        let (bit, own) = (1 << register, words::COUNT + usize::from(register));
        let equals = source.map_or(0, |source| self.0[source]);
        self.0.iter_mut().for_each(|copies| *copies = *copies & !bit | if *copies & equals != 0 { bit } else { 0 });
        self.0[own] = equals | bit;
    }

    fn apply(&mut self, effect: Effect) {
        let (changed, written) = match effect {
            Effect::Store(word, source) => {
                return self.0[word] = source.map_or(0, |source| self.0[words::COUNT + usize::from(source)]);
            }
            Effect::Load(target, word) => {
                self.write(target, Some(word));
                return self.0[word] |= 1 << target;
            }
            Effect::Move(target, source) => return self.write(target, Some(words::COUNT + usize::from(source))),
            Effect::Transfer => return *self = Copies::none(),
            Effect::Access(writes) => (0, writes),
            Effect::Other { reads, writes } => (reads, writes),
        };
        ones(changed).for_each(|word| self.0[word] = 0);
        ones(written.into()).for_each(|register| self.write(register as Reg, None));
    }

    fn held(&self) -> Held {
        Held::new(|word| self.0[word].checked_ilog2().map(|register| register as Reg))
    }
}

fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

pub fn remove(listing: &mut Listing) {
    let mut factory = InstructionInfoFactory::new();
    let effects: Vec<Vec<Effect>> = listing
        .blocks
        .iter()
        .map(|block| block.items.iter().map(|item| effect(item, &mut factory)).collect())
        .collect();
    note_copies(listing, &effects);

    let mut read_at_entry = vec![0; effects.len()];
    let mut removed: Words = 0;
    // The walk after the one that changes nothing removes the stores.
    let mut quiet_walks = 0;
    while quiet_walks < 2 {
        let (is_last, mut has_changed) = (quiet_walks == 1, false);
        for (index, block) in listing.blocks.iter_mut().enumerate().rev() {
            let at_exit = if matches!(block.end, End::Exit(_)) { IN_MEMORY } else { 0 };
            let mut read = block.end.targets().iter().fold(at_exit, |read, &target| read | read_at_entry[target]);
            for (position, &effect) in effects[index].iter().enumerate().rev() {
                read = match (effect, block.items[position]) {
                    (Effect::Store(word, _), _) => {
                        if is_last && read & 1 << word == 0 {
                            block.items.remove(position);
                            removed |= 1 << word;
                        }
                        read & !(1 << word)
                    }
                    (Effect::Load(_, word), _) => read | 1 << word,
                    (_, Item::Access(.., held)) => read | !held.words(),
                    (Effect::Other { reads, .. }, _) => read | reads,
                    (Effect::Transfer, _) => IN_MEMORY,
                    _ => read,
                };
            }
            has_changed |= std::mem::replace(&mut read_at_entry[index], read) != read;
        }
        quiet_walks += usize::from(!has_changed);
    }
    for item in listing.blocks.iter_mut().flat_map(|block| &mut block.items) {
        if let Item::Access(.., held) = item {
            *held = Held::new(|word| held.register(word).filter(|_| removed & 1 << word != 0));
        }
    }
}

/// Tells each access which register holds each word.
fn note_copies(listing: &mut Listing, effects: &[Vec<Effect>]) {
    let mut at_entry = vec![None; effects.len()];
    let mut is_due = vec![false; effects.len()];
    (at_entry[0], is_due[0]) = (Some(Copies::none()), true);
    while is_due.contains(&true) {
        for (index, block) in listing.blocks.iter_mut().enumerate() {
            let Some(mut copies) = at_entry[index].filter(|_| std::mem::take(&mut is_due[index])) else { continue };
            for (item, &effect) in block.items.iter_mut().zip(&effects[index]) {
                if let Item::Access(.., held) = item {
                    *held = copies.held();
                }
                copies.apply(effect);
            }
            for &target in block.end.targets() {
                let before = at_entry[target].unwrap_or(copies);
                let both = Copies(std::array::from_fn(|item| before.0[item] & copies.0[item]));
                is_due[target] |= at_entry[target].replace(both) != Some(both);
            }
        }
    }
}

fn effect(item: &Item, factory: &mut InstructionInfoFactory) -> Effect {
    let instruction = match item {
        Item::Plain(instruction) => instruction,
        Item::Access(instruction, ..) => return Effect::Access(written_registers(instruction, factory)),
        &Item::Address(register, _) => return Effect::Other { reads: 0, writes: 1 << register },
        Item::Call(Call::Guest { .. } | Call::System) => return Effect::Transfer,
        Item::Call(Call::Helper(_)) => return Effect::Other { reads: !0, writes: !0 },
        Item::Call(Call::Stub(_) | Call::Evaluator(..)) | Item::Poll => return Effect::Other { reads: 0, writes: 0 },
    };
    let register = |operand| instruction.op_register(operand).number() as Reg;
    let offset = place(instruction).map(|place| place - at::env(0));
    let word = offset.and_then(|offset| words::index(offset.try_into().ok()?));
    let is_move = instruction.op0_kind() == OpKind::Register && instruction.op1_kind() == OpKind::Register;
    match (instruction.code(), word) {
        (Opcode::Mov_rm64_r64, Some(word)) => Effect::Store(word, Some(register(1))),
        (Opcode::Mov_rm64_imm32, Some(word)) => Effect::Store(word, None),
        (Opcode::Mov_r64_rm64, Some(word)) => Effect::Load(register(0), word),
        (Opcode::Mov_rm64_r64 | Opcode::Mov_r64_rm64, _) if is_move => Effect::Move(register(0), register(1)),
        _ => {
            // An address is taken for the access that follows, which is of a vector at most.
            let size = if instruction.mnemonic() == Mnemonic::Lea { 16 } else { instruction.memory_size().size() };
            let bytes = offset.map_or(0..0, |offset| i64::from(offset)..i64::from(offset) + size as i64);
            let touches = |&word: &usize| {
                let start = i64::from(words::offset(word));
                start < bytes.end && bytes.start < start + 8
            };
            let reads =
                if bytes.is_empty() { 0 } else { (0..words::COUNT).filter(touches).map(|word| 1 << word).sum() };
            Effect::Other { reads, writes: written_registers(instruction, factory) }
        }
    }
}

fn written_registers(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Registers {
    let used = factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers().iter();
    used.filter(|used| used.register().is_gpr() && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead))
        .fold(0, |written, used| written | 1 << used.register().full_register().number())
}
