//! Makes one access of the loads or stores that move a word a byte at a time.
//!
//! That is how compilers reach a word that may be misaligned. The wide access stands where the first of its
//! bytes was, and faults if any would. With precise faults, the runtime then has that instruction run alone.
//!
//! - Loads move up only past other loads, and in shared memory past none.
//! - Stores move up only past those of other bytes near them, and with precise faults past none.
//! - Stores stay apart if a fatal fault in one of them would leave the others for someone to see.

mod origins;

use crate::address::Address;
use crate::pipeline::{Assumptions, Context, Faults, Memory};
use origins::{Byte, Origins, Run, without_padding};
use rustc_hash::{FxHashMap, FxHashSet};
use rvrun_ir::{Block, Effects, Form, Function, Inst, MemOp, Op, Type, Value};

const SIZES: [usize; 3] = [8, 4, 2];

/// Stores are looked at so many at a time, which keeps the pass linear.
const MAX_STORES: usize = 64;

pub fn run(function: &mut Function, context: &mut Context) {
    if context.assumed.memory == Memory::Device {
        return;
    }
    for block in function.layout.clone() {
        let accesses = byte_accesses(function, block);
        if accesses.len() > 1 {
            let origins = Origins::new(function, &function[block].insts);
            let mut merger = Merger::new(function, context.assumed, origins, &accesses);
            let stores = merger.plan_stores(&accesses);
            merger.plan_loads(block, &stores);
            merger.rewrite(block, stores);
        }
    }
}

#[derive(Clone, Copy)]
struct Access {
    value: Value,
    address: Address,
    /// Its place among the block's accesses of any size.
    number: usize,
    /// Two loads with the same count have only loads between them, and two stores only stores of bytes at the same base.
    window: usize,
}

fn byte_accesses(function: &Function, block: Block) -> Vec<Access> {
    let (mut accesses, mut number, mut window, mut last) = (Vec::new(), 0, 0, None);
    for &value in &function[block].insts {
        let inst = &function[value];
        if !inst.op.has(Effects::ORDERED) || inst.op.has(Effects::FLOAT) || inst.op == Op::InsnStart {
            continue;
        }
        let is_byte =
            matches!(inst.op, Op::GuestLd | Op::GuestSt) && inst.form == Form::I64 && inst.mem_op().bytes() == 1;
        let address = is_byte.then(|| Address::of(function, inst));
        let kind = match (inst.op, address) {
            (Op::GuestLd, _) => Some(None),
            (_, Some(address)) => Some(Some(address.base)),
            _ => None,
        };
        window += usize::from(std::mem::replace(&mut last, kind) != kind);
        number += 1;
        accesses.extend(address.map(|address| Access { value, address, number, window }));
    }
    accesses
}

/// The stores of one word, and the bytes that they store, by address.
struct Word {
    stores: Vec<Access>,
    bytes: Vec<Byte>,
}

struct Merger<'a> {
    function: &'a mut Function,
    assumed: Assumptions,
    origins: Origins,
    /// The loads of single bytes that are not yet part of a wide one.
    loads: FxHashMap<Value, Access>,
    /// The others, as bytes of that.
    parts: FxHashMap<Value, (Value, usize)>,
    /// Each wide load, by the first of its parts.
    wide_loads: FxHashMap<Value, Value>,
}

impl<'a> Merger<'a> {
    fn new(function: &'a mut Function, assumed: Assumptions, origins: Origins, accesses: &[Access]) -> Merger<'a> {
        let loads = accesses.iter().filter(|access| function[access.value].op == Op::GuestLd);
        let loads = loads.map(|&access| (access.value, access)).collect();
        Merger { function, assumed, origins, loads, parts: FxHashMap::default(), wide_loads: FxHashMap::default() }
    }

    fn plan_stores(&self, accesses: &[Access]) -> Vec<Word> {
        let mut words = Vec::new();
        if self.assumed.faults == Faults::Fatal && self.assumed.memory != Memory::Private {
            return words;
        }
        let windows = accesses.chunk_by(|a, b| a.window == b.window).flat_map(|window| window.chunks(MAX_STORES));
        for window in windows.filter(|window| self.function[window[0].value].op == Op::GuestSt) {
            let mut stores = window.to_vec();
            stores.sort_by_key(|store| store.address.offset);
            if stores.windows(2).any(|pair| pair[0].address == pair[1].address) {
                continue;
            }
            let mut rest = &stores[..];
            while !rest.is_empty() {
                let word = SIZES.iter().find_map(|&size| self.word(rest.get(..size)?));
                rest = &rest[word.as_ref().map_or(1, |word| word.stores.len())..];
                words.extend(word);
            }
        }
        words
    }

    fn word(&self, stores: &[Access]) -> Option<Word> {
        let stored = |store: &Access| self.origins.of(self.function, self.function[store.value].arg(0))[0];
        let bytes: Vec<_> = stores.iter().map(stored).collect();
        let is_whole = constant(&bytes).is_some() || Run::of(&bytes).is_some() || self.loaded(&bytes).is_some();
        (is_whole && are_one_word(stores, self.assumed.faults == Faults::Precise))
            .then(|| Word { stores: stores.to_vec(), bytes })
    }

    /// The loads that give `bytes`, by address, if one load can do for them all.
    fn loaded(&self, bytes: &[Byte]) -> Option<Vec<Access>> {
        let load = |byte: &Byte| if let Byte::Of(value, 0) = byte { self.loads.get(value).copied() } else { None };
        let mut loads: Vec<_> = bytes.iter().map(load).collect::<Option<_>>()?;
        if loads[0].address.offset > loads[loads.len() - 1].address.offset {
            loads.reverse();
        }
        are_one_word(&loads, self.assumed.memory != Memory::Private).then_some(loads)
    }

    /// Merges the loads that some store or `or` puts together, the widest first.
    fn plan_loads(&mut self, block: Block, stores: &[Word]) {
        let ors = self.function[block].insts.iter().filter(|&&value| is_or(&self.function[value]));
        let gathered = ors.filter_map(|&or| Some(without_padding(&self.origins.of(self.function, or))?.1.to_vec()));
        let mut wanted: Vec<_> = stores.iter().map(|word| word.bytes.clone()).chain(gathered).collect();
        wanted.retain(|bytes| SIZES.contains(&bytes.len()));
        wanted.sort_by_key(|bytes| std::cmp::Reverse(bytes.len()));
        for bytes in wanted {
            let Some(loads) = self.loaded(&bytes) else { continue };
            let (first, load) = self.widened(&loads);
            let wide = self.function.new_inst(load);
            self.wide_loads.insert(first, wide);
            for (index, part) in loads.iter().enumerate() {
                self.loads.remove(&part.value);
                self.parts.insert(part.value, (wide, index));
            }
        }
    }

    /// The first of `accesses` to run, and that access made as wide as all.
    fn widened(&self, accesses: &[Access]) -> (Value, Inst) {
        let (index, first) = (0..).zip(accesses).min_by_key(|(_, access)| access.number).expect("a word has bytes");
        let inst = self.function[first.value];
        (first.value, inst.with_attr(MemOp::unsigned(accesses.len() as u32) as u8).with_imm(inst.imm - index))
    }

    fn in_wide_loads(&self, byte: Byte) -> Byte {
        match byte {
            Byte::Of(load, 0) if let Some(&(wide, index)) = self.parts.get(&load) => Byte::Of(wide, index),
            Byte::SignOf(load, 0) => self.in_wide_loads(Byte::Of(load, 0)).sign(),
            _ => byte,
        }
    }

    fn rewrite(&mut self, block: Block, stores: Vec<Word>) {
        let mut words: FxHashMap<_, _> = stores.into_iter().map(|word| (self.widened(&word.stores).0, word)).collect();
        let mut gone = FxHashSet::default();
        // Those for an access that goes would only keep its bytes alive.
        let mut holds = Vec::new();
        for value in std::mem::take(&mut self.function[block].insts) {
            let inst = self.function[value];
            if inst.op == Op::Hold {
                holds.push(value);
                continue;
            }
            if gone.contains(&value) || self.parts.contains_key(&value) && !self.wide_loads.contains_key(&value) {
                holds.clear();
            } else if inst.op.has(Effects::ORDERED) {
                self.function[block].insts.append(&mut holds);
            }
            if let Some(&(wide, index)) = self.parts.get(&value) {
                self.function[block].insts.extend(self.wide_loads.get(&value));
                self.function[value] = field(wide, index, 1, inst.mem_op().is_signed());
            } else if let Some(word) = words.remove(&value)
                && let Some(data) = self.data(block, &word)
            {
                self.function[value] = self.widened(&word.stores).1;
                self.function[value].args_mut()[0] = data;
                gone.extend(word.stores.iter().map(|store| store.value).filter(|&other| other != value));
            } else if is_or(&inst) {
                self.function[value] = self.regathered(block, value).unwrap_or(inst);
            }
            self.function[block].insts.extend((!gone.contains(&value)).then_some(value));
        }
    }

    /// None if the word's bytes have gone to different loads.
    fn data(&mut self, block: Block, word: &Word) -> Option<Value> {
        if let Some(bits) = constant(&word.bytes) {
            return Some(self.function.new_constant(Type::I64, bits));
        }
        let run = Run::of(&word.bytes.iter().map(|&byte| self.in_wide_loads(byte)).collect::<Vec<_>>())?;
        let source = self.ordered(block, run);
        Some(self.function.append(block, field(source, run.start, 8 - run.start, false)))
    }

    /// What an `or` is, if it only puts bytes of a wide load together again.
    fn regathered(&mut self, block: Block, or: Value) -> Option<Inst> {
        let before = self.origins.of(self.function, or);
        let bytes = Some(before.map(|byte| self.in_wide_loads(byte))).filter(|&bytes| bytes != before)?;
        let (zeros, middle, is_signed) = without_padding(&bytes)?;
        let run = Run::of(middle)?;
        let taken = field(self.ordered(block, run), run.start, middle.len(), is_signed);
        if zeros == 0 {
            return Some(taken);
        }
        let operands = [self.function.append(block, taken), self.function.new_constant(Type::I64, 8 * zeros as u128)];
        Some(Inst::new(Op::Shl, Form::I64, &operands))
    }

    fn ordered(&mut self, block: Block, run: Run) -> Value {
        let swap = Inst::new(Op::Bswap, Form::I64, &[run.source]);
        if run.is_reversed { self.function.append(block, swap) } else { run.source }
    }
}

fn is_or(inst: &Inst) -> bool {
    (inst.op, inst.form) == (Op::Or, Form::I64)
}

fn are_one_word(accesses: &[Access], must_be_consecutive: bool) -> bool {
    let Access { address: Address { base, offset }, window, .. } = accesses[0];
    let numbers = || accesses.iter().map(|access| access.number);
    let are_consecutive = || numbers().max() == numbers().min().map(|first| first + accesses.len() - 1);
    let is_in_place = |(index, access): (i64, &Access)| {
        (access.address, access.window) == (Address { base, offset: offset.wrapping_add(index) }, window)
    };
    (0..).zip(accesses).all(is_in_place) && (!must_be_consecutive || are_consecutive())
}

fn constant(bytes: &[Byte]) -> Option<u128> {
    let known = |byte: &Byte| if let &Byte::Known(bits) = byte { Some(u128::from(bits)) } else { None };
    bytes.iter().try_rfold(0, |bits, byte| Some(bits << 8 | known(byte)?))
}

fn field(source: Value, start: usize, length: usize, is_signed: bool) -> Inst {
    if length == 8 {
        return Inst::new(Op::Mov, Form::I64, &[source]);
    }
    let op = if is_signed { Op::Sextract } else { Op::Extract };
    Inst::new(op, Form::I64, &[source]).with_field(8 * start as u32, 8 * length as u32)
}
