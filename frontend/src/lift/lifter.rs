//! What an instruction's lifter works with: a builder that knows the guest's registers and jumps.

use super::member::Member;
use super::plan::Frame;
use super::{Observed, Plan, Target};
use crate::cpu::offsets;
use crate::table::{Insn, decode, length_of};
use crate::vector::{Facts, MAX_GUESSES, VectorState, state_use};
use rustc_hash::FxHashMap;
use rvrun_ir::{Block, Builder, Cond, Form, Function, Header, Inst, Link, MemOp, Op, Operand, Trap, Type, Value};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::ops::Deref;

const RETURN_ADDRESS: u8 = 1;

/// Straight code is cut after this many instructions, which bounds the baseline's spill area.
const MAX_RUN: usize = 100;

/// How many vector states one place in the code is lifted for: the guesses, the one that tries them, and one more.
const MAX_VERSIONS: usize = MAX_GUESSES + 2;

/// The instruction is reserved, or not allowed in this state. The lifter must have changed nothing yet.
#[derive(Debug)]
pub struct Illegal;

pub type Lifted = Result<(), Illegal>;

/// What a lifter may return.
pub trait Outcome {
    fn lifted(self) -> Lifted;
}

impl Outcome for () {
    fn lifted(self) -> Lifted {
        Ok(())
    }
}

impl Outcome for Lifted {
    fn lifted(self) -> Lifted {
        self
    }
}

/// Calls a row's lifter. This gives a closure in a row its types.
#[inline]
pub fn apply<R: Outcome>(lifter: impl FnOnce(&Lifter, &Insn) -> R, b: &Lifter, i: &Insn) -> Lifted {
    lifter(b, i).lifted()
}

/// The blocks that start at one address, by the state that each is specialized on.
type Versions = SmallVec<[(VectorState, Block); 1]>;

/// A block that has been asked for and is not yet filled.
enum Pending {
    Code { state: VectorState, observed: Observed, follows_call: bool },
    Exit(Link),
}

/// An address in one of the plan's frames.
type Place = (usize, u64);

/// Where a block of a region starts, and how often it has run.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub pc: u64,
    pub runs: Option<u32>,
}

pub struct Lifter<'a> {
    builder: Builder<'a>,
    pub target: Target<'a>,
    /// None for a lone block.
    plan: Option<&'a Plan>,
    pc: Cell<u64>,
    next_pc: Cell<u64>,
    /// The register that an `auipc` set, its value, and the address after that `auipc`.
    known_address: Cell<(u8, u64, u64)>,
    /// Which of the plan's frames is being lifted.
    frame: Cell<usize>,
    /// Whether straight code goes on after a call, and whether it has.
    runs_past_calls: bool,
    has_called: Cell<bool>,
    pub vector: Cell<VectorState>,
    /// They hold from where they are noted to the end of the straight code.
    pub vector_facts: RefCell<Facts>,
    /// What the block being lifted has been entered with.
    pub observed: Cell<Observed>,
    versions: RefCell<FxHashMap<Place, Versions>>,
    pending: RefCell<SmallVec<[(Block, Place, Pending); 2]>>,
}

impl<'a> Deref for Lifter<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

/// Registers.
impl Lifter<'_> {
    #[inline]
    pub fn x(&self, register: u8) -> Value {
        if register == 0 { self.int(0) } else { self.ld(Type::I64, offsets::x(register)) }
    }

    #[inline]
    pub fn set_x(&self, register: u8, value: impl Operand) {
        if register != 0 {
            self.st(value, offsets::x(register));
        }
    }

    /// Sets a register to the low word of `value`, sign-extended.
    #[inline]
    pub fn set_w(&self, register: u8, value: Value) {
        self.set_x(register, self.sextract(value, 0, 32));
    }

    /// Sets a register to a guest address, which a `jalr` right after can then jump to directly.
    pub fn set_address(&self, register: u8, address: u64) {
        self.set_x(register, self.address(address));
        self.known_address.set((register, address, self.next_pc()));
    }

    pub fn known_address(&self, register: u8) -> Option<u64> {
        let (holder, address, valid_at) = self.known_address.get();
        (register != 0 && (holder, valid_at) == (register, self.pc())).then_some(address)
    }
}

/// Guest memory. These hide the builder's methods of the same names, so that no access escapes pointer masking.
impl Lifter<'_> {
    /// A base and an offset whose sum is that of the given ones, without its tag.
    #[inline]
    pub fn untagged(&self, base: Value, offset: i64) -> (Value, i64) {
        match self.target.mode.tag_bits {
            0 => (base, offset),
            bits => (self.sextract(self.add(base, offset), 0, 64 - u32::from(bits)), 0),
        }
    }

    #[inline]
    pub fn guest_ld(&self, ty: Type, size: MemOp, base: Value, offset: i64) -> Value {
        let (base, offset) = self.untagged(base, offset);
        self.builder.guest_ld(ty, size, base, offset)
    }

    #[inline]
    pub fn guest_st(&self, size: MemOp, value: Value, base: Value, offset: i64) {
        let (base, offset) = self.untagged(base, offset);
        self.builder.guest_st(size, value, base, offset);
    }
}

/// Control flow. Each jump, branch or trap ends the block.
impl Lifter<'_> {
    pub fn pc(&self) -> u64 {
        self.pc.get()
    }

    pub fn next_pc(&self) -> u64 {
        self.next_pc.get()
    }

    /// Goes on at `pc`, after a sequence that has been lifted as one.
    pub fn skip_to(&self, pc: u64) {
        self.next_pc.set(pc);
    }

    pub fn jump(&self, target: u64) {
        match self.plan {
            Some(_) => self.br(self.successor(target)),
            None => self.goto_tb(target, self.link_to(target)),
        }
    }

    pub fn branch(&self, cond: Cond, a: Value, b: Value, target: u64) {
        self.brcond(cond, a, b, self.successor(target), self.successor(self.next_pc()));
    }

    /// `jal`. With `ra` as its link it becomes a host call, so that the host predicts the return.
    pub fn jump_and_link(&self, link: u8, target: u64) {
        let returns_to = self.address(self.next_pc());
        self.set_x(link, returns_to);
        if link != RETURN_ADDRESS {
            return self.jump(target);
        }
        if let Some(&callee) = self.frame().and_then(|frame| frame.callees.get(&self.next_pc())) {
            self.has_called.set(true);
            self.frame.set(callee);
            return self.next_pc.set(target);
        }
        self.call_tb(target, returns_to);
        self.resume_at(self.next_pc());
    }

    /// `jalr`, with the value of its base register `base` and its offset summed in `target`.
    pub fn jump_and_link_indirect(&self, link: u8, base: u8, target: Value) {
        self.set_x(link, self.address(self.next_pc()));
        let is_return = (link, base) == (0, RETURN_ADDRESS);
        let leave = |op| self.end(Inst::new(op, Form::None, &[target]), []);
        let call = |back| self.op(Op::CallPtr, Form::None, &[target, self.address(back)]);
        if link == RETURN_ADDRESS {
            call(self.next_pc());
            return self.resume_at(self.next_pc());
        }
        let Some((_, back)) = self.caller() else { return leave(if is_return { Op::Ret } else { Op::GotoPtr }) };
        if is_return {
            self.unlikely(Cond::Ne, target, self.address(back), || leave(Op::GotoPtr));
        } else {
            // An inlined stub's jump makes the call that its caller would have made.
            call(back);
            self.forget_vector_state();
        }
        self.return_to_caller(self.frame().is_some_and(|callee| callee.members[&callee.entry].successors.is_empty()));
    }

    pub fn system_call(&self) {
        self.st(self.address(self.next_pc()), Header::PC);
        self.op(Op::Syscall, Form::None, &[]);
        self.vector.set(VectorState::Unknown);
        self.jump(self.next_pc());
    }

    /// Traps at this instruction.
    pub fn trap(&self, trap: Trap) {
        self.exit_tb(trap, self.pc());
    }

    fn forget_vector_state(&self) {
        self.vector.set(VectorState::Unknown);
        self.vector_facts.take();
    }

    /// Goes on after a call.
    fn resume_at(&self, pc: u64) {
        self.forget_vector_state();
        self.next_pc.set(pc);
        self.has_called.set(true);
        if !self.runs_past_calls {
            self.jump(pc);
        }
    }

    /// Backward jumps poll, so every cycle does. A region's exits count, so that a hot one is noticed.
    fn link_to(&self, target: u64) -> Link {
        if self.plan.is_some() || target <= self.pc() { Link::Head } else { Link::Plain }
    }

    /// The block that goes on at `target`, inside the region or out of it.
    fn successor(&self, target: u64) -> Block {
        match self.member(target) {
            Some(member) if member.needs_vector_state => self.version(target, self.vector.get(), member.observed),
            Some(member) => self.version(target, VectorState::Unknown, member.observed),
            None => {
                let block = if self.plan.is_some() { self.cold_block() } else { self.block() };
                self.pending.borrow_mut().push((
                    block,
                    (self.frame.get(), target),
                    Pending::Exit(self.link_to(target)),
                ));
                block
            }
        }
    }
}

/// Inlined calls, which only regions have.
impl<'a> Lifter<'a> {
    fn frame(&self) -> Option<&'a Frame> {
        self.plan.map(|plan| &plan.frames[self.frame.get()])
    }

    fn member(&self, pc: u64) -> Option<&'a Member> {
        self.frame()?.members.get(&pc)
    }

    /// Where the callee that is being lifted is to return to.
    fn caller(&self) -> Option<Place> {
        self.frame()?.caller
    }

    /// Goes on after the inlined call, and in this block if it `is_only_way` there.
    fn return_to_caller(&self, is_only_way: bool) {
        let (caller, back) = self.caller().expect("a callee is being lifted");
        self.frame.set(caller);
        self.next_pc.set(back);
        if !is_only_way {
            let observed = self.observed_at(back).unwrap_or(Observed::NOTHING);
            self.br(self.block_for(back, VectorState::Unknown, observed, self.member(back).is_none()));
        }
    }

    /// Leaves for `pc`. The rest of an inlined callee is called, so that it returns to the region.
    fn exit_to(&self, pc: u64, link: Link) {
        let Some((_, back)) = self.caller() else { return self.goto_tb(pc, link) };
        self.call_tb(pc, self.address(back));
        self.return_to_caller(false);
    }
}

/// Specialization, which only regions have.
impl Lifter<'_> {
    pub fn specializes(&self) -> bool {
        self.plan.is_some()
    }

    pub fn entry(&self) -> Option<u64> {
        self.plan.map(Plan::entry)
    }

    /// What has been seen at `pc`, if a block of the region starts there.
    pub fn observed_at(&self, pc: u64) -> Option<Observed> {
        self.member(pc).map(|member| member.observed)
    }

    /// The block that goes on at `pc`, which is this instruction or the next, knowing `state`.
    pub fn continuation(&self, pc: u64, state: VectorState) -> Block {
        self.version(pc, state, self.observed_at(pc).unwrap_or(self.observed.get()))
    }

    /// Goes on after this instruction in other code, for a case that is not worth a version here.
    pub fn leave_region(&self) {
        self.goto_tb(self.next_pc(), Link::Head);
    }

    fn version(&self, pc: u64, state: VectorState, observed: Observed) -> Block {
        self.block_for(pc, state, observed, false)
    }

    fn block_for(&self, pc: u64, state: VectorState, observed: Observed, follows_call: bool) -> Block {
        let (place, mut versions) = ((self.frame.get(), pc), self.versions.borrow_mut());
        let versions = versions.entry(place).or_default();
        let find = |state| versions.iter().find(|version| version.0 == state).map(|version| version.1);
        let state = if find(state).is_none() && versions.len() >= MAX_VERSIONS { VectorState::Generic } else { state };
        find(state).unwrap_or_else(|| {
            let block = self.block();
            versions.push((state, block));
            self.pending.borrow_mut().push((block, place, Pending::Code { state, observed, follows_call }));
            block
        })
    }
}

impl<'a> Lifter<'a> {
    pub(super) fn new(target: Target<'a>, plan: Option<&'a Plan>, pc: u64, function: &'a mut Function) -> Lifter<'a> {
        Lifter {
            builder: Builder::new(function, pc),
            target,
            plan,
            pc: Cell::new(pc),
            next_pc: Cell::new(pc),
            known_address: Cell::default(),
            frame: Cell::new(0),
            runs_past_calls: true,
            has_called: Cell::new(false),
            vector: Cell::new(VectorState::Unknown),
            vector_facts: RefCell::default(),
            observed: Cell::new(Observed::NOTHING),
            versions: RefCell::default(),
            pending: RefCell::default(),
        }
    }

    pub(super) fn lift_straight(mut self, pc: u64, runs_past_calls: bool) {
        self.runs_past_calls = runs_past_calls;
        self.lift_run(pc);
        self.fill_pending();
    }

    /// Returns the start of each block that begins an instruction.
    pub(super) fn lift_region(self) -> FxHashMap<Block, Start> {
        self.jump(self.pc());
        self.fill_pending();
        let versions = self.versions.take().into_iter().flat_map(|((frame, pc), blocks)| {
            self.frame.set(frame);
            let start = Start { pc, runs: self.member(pc).and_then(|member| member.runs) };
            blocks.into_iter().map(move |(_, block)| (block, start))
        });
        versions.collect()
    }

    fn fill_pending(&self) {
        let next = || self.pending.borrow_mut().pop();
        while let Some((block, (frame, pc), pending)) = next() {
            self.switch_to(block);
            self.frame.set(frame);
            match pending {
                Pending::Exit(link) => self.exit_to(pc, link),
                Pending::Code { state, observed, follows_call } => {
                    self.vector.set(state);
                    self.observed.set(observed);
                    self.known_address.take();
                    self.has_called.set(follows_call);
                    self.vector_facts.take();
                    self.lift_run(pc);
                }
            }
        }
    }

    /// Lifts instructions from `start` until one ends the block or another block begins.
    fn lift_run(&self, start: u64) {
        let mut pc = start;
        let (mut is_first, mut count) = (true, 0);
        while !self.has_ended() {
            // An inlined callee is short, and only its call leads to its entry.
            let callee = self.frame().filter(|frame| frame.caller.is_some());
            let meets_block = !is_first && self.member(pc).is_some() && callee.is_none_or(|callee| callee.entry != pc);
            let is_cut = meets_block || callee.is_none() && count == MAX_RUN;
            let Some(bits) = (if is_cut { None } else { self.target.code.fetch(pc) }) else {
                // If the code has gone since it was planned, the runtime finds that out.
                return if is_first { self.exit_tb(Trap::Yield, pc) } else { self.jump(pc) };
            };
            let insn = decode(bits).filter(|insn| insn.row.is_available(self.target.isa.features));
            // The vector unit's state is profiled where blocks start.
            if self.has_called.get() && insn.as_ref().and_then(state_use).is_some() {
                return self.jump(pc);
            }
            self.pc.set(pc);
            self.next_pc.set(pc.wrapping_add(length_of(bits)));
            self.insn_start(pc);
            if insn.ok_or(Illegal).and_then(|insn| (insn.row.lifter)(self, &insn)).is_err() {
                self.trap(Trap::Illegal);
            }
            pc = self.next_pc();
            (is_first, count) = (false, count + usize::from(callee.is_none()));
        }
    }
}
