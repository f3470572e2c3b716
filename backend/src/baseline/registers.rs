//! Where each value is, and which host registers are free.
//!
//! A scalar of any type sits in a general register, with zeros above its bits. A vector always
//! sits in its spill slot, and so does any value outside the block that defines it.

use super::{Lowering, spill_slot};
use crate::assembler::{RAX, Reg, Source};
use crate::convention::{home_of, overlaps_word};
use crate::thread::at;
use cranelift_entity::EntityRef;
use rvrun_ir::{Inst, Op, Type, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// `rbx`, `r10` and `r12` to `r14`, taken in turn so that the oldest mirror goes first. `rax` and
/// `r11` never hold a value from one op to the next, and the others are homes.
const POOL: [Reg; 5] = [3, 10, 12, 13, 14];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Spilled,
    /// Not loaded yet: it is the eight bytes of `env` at this offset.
    Env(u32),
    Register(Reg),
}

#[derive(Default)]
pub struct Registers {
    /// The offset in `env` whose eight bytes each register equals, or 0, where the header is.
    mirrors: [u32; 16],
    /// The registers that the op being lowered has taken.
    locked: u16,
    turn: usize,
    /// The values that have uses left and are not spilled.
    live: SmallVec<[Value; 8]>,
}

impl Registers {
    pub fn unlock(&mut self) {
        self.locked = 0;
    }

    fn mirror_of(&self, offset: u32) -> Option<Reg> {
        self.mirrors.iter().position(|&mirrored| mirrored == offset && offset != 0).map(|reg| reg as Reg)
    }

    pub fn set_mirror(&mut self, reg: Reg, offset: u32) {
        self.mirrors[usize::from(reg)] = offset;
    }
}

impl Lowering<'_> {
    fn place(&self, value: Value) -> Place {
        self.tables.places[value.index()]
    }

    fn settle(&mut self, value: Value, place: Place) {
        if self.tables.uses[value.index()] > 0 {
            self.tables.places[value.index()] = place;
            self.registers.live.push(value);
        }
    }

    pub(super) fn define(&mut self, value: Value, reg: Reg) {
        self.settle(value, Place::Register(reg));
    }

    /// Defines `value` as eight bytes of `env`, without any code.
    pub(super) fn define_from_env(&mut self, value: Value, offset: u32) {
        self.settle(
            value,
            home_of(offset).or_else(|| self.registers.mirror_of(offset)).map_or(Place::Env(offset), Place::Register),
        );
    }

    /// Counts off the uses that `inst` makes. Its operands' registers stay locked.
    pub(super) fn consume(&mut self, inst: &Inst) {
        for &arg in inst.args() {
            if self.place(arg) != Place::Spilled {
                self.tables.uses[arg.index()] -= 1;
                if self.tables.uses[arg.index()] == 0 {
                    self.registers.live.retain(|live| *live != arg);
                }
            }
        }
    }

    /// Takes a register whose contents nothing needs.
    pub(super) fn allocate(&mut self) -> Reg {
        let mut held = self.registers.locked;
        for &value in &self.registers.live {
            if let Place::Register(reg) = self.place(value) {
                held |= 1 << reg;
            }
        }
        let all = POOL.iter().fold(0, |all, reg| all | 1 << reg);
        let taken = if held & all == all { self.registers.locked } else { held };
        let reg = loop {
            self.registers.turn = if self.registers.turn + 1 == POOL.len() { 0 } else { self.registers.turn + 1 };
            if taken & 1 << POOL[self.registers.turn] == 0 {
                break POOL[self.registers.turn];
            }
        };
        if held & all == all {
            self.spill_where(|place| place == Place::Register(reg));
        }
        self.registers.set_mirror(reg, 0);
        self.registers.locked |= 1 << reg;
        reg
    }

    /// A register that holds `value`, and must not be changed.
    pub(super) fn register(&mut self, value: Value) -> Reg {
        let reg = match self.place(value) {
            Place::Register(reg) => reg,
            place => {
                let reg = self.allocate();
                self.copy_to(value, reg);
                if let Place::Env(offset) = place {
                    self.registers.set_mirror(reg, offset);
                    self.tables.places[value.index()] = Place::Register(reg);
                }
                reg
            }
        };
        self.registers.locked |= 1 << reg;
        reg
    }

    /// The values that are in `reg`.
    fn values_in(&self, reg: Reg) -> impl Iterator<Item = Value> {
        self.registers.live.iter().copied().filter(move |&value| self.place(value) == Place::Register(reg))
    }

    /// A register for a result that one instruction writes after it has read `operand`. That is the
    /// home which the result is bound for, if nothing else needs what is there.
    pub(super) fn allocate_result(&mut self, operand: Value) -> Reg {
        let is_free = |&home: &Reg| self.values_in(home).all(|value| value == operand && self.is_last_use(value));
        home_of(self.destination).filter(is_free).unwrap_or_else(|| self.allocate())
    }

    fn is_last_use(&self, value: Value) -> bool {
        self.tables.uses[value.index()] == 1
    }

    /// The register of `value`, if the result may overwrite it.
    pub(super) fn reusable(&self, value: Value) -> Option<Reg> {
        let Place::Register(reg) = self.place(value) else { return None };
        let mirrored = self.registers.mirrors[usize::from(reg)];
        let is_spare = if POOL.contains(&reg) {
            mirrored == 0 || mirrored == self.destination
        } else {
            home_of(self.destination) == Some(reg)
        };
        let is_alone = self.values_in(reg).count() == 1 && self.registers.locked & 1 << reg == 0;
        (is_spare && is_alone && self.is_last_use(value)).then_some(reg)
    }

    /// A register that holds `value`, and may be overwritten with the result.
    pub(super) fn scratch_copy(&mut self, value: Value) -> Reg {
        if let Some(reg) = self.reusable(value) {
            self.registers.locked |= 1 << reg;
            self.registers.set_mirror(reg, 0);
            return reg;
        }
        if let Place::Register(reg) = self.place(value) {
            self.registers.locked |= 1 << reg;
        }
        let home = home_of(self.destination).filter(|&home| self.values_in(home).next().is_none());
        let reg = home.unwrap_or_else(|| self.allocate());
        self.copy_to(value, reg);
        reg
    }

    /// Puts `value` in `home`.
    pub(super) fn move_home(&mut self, value: Value, home: Reg) {
        if self.place(value) != Place::Register(home) {
            self.vacate(home);
            self.copy_to(value, home);
        }
    }

    /// Spills the values that are in `home`, before it changes.
    pub(super) fn vacate(&mut self, home: Reg) {
        self.spill_where(|place| place == Place::Register(home));
    }

    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        let inst = &self.function[value];
        if inst.op == Op::Const { i32::try_from(inst.imm).ok() } else { None }
    }

    pub(super) fn source(&mut self, value: Value) -> Source {
        match (self.place(value), self.immediate(value)) {
            (Place::Env(offset), _) => Source::Memory(at::env(offset)),
            (_, Some(immediate)) => Source::Immediate(immediate),
            _ => Source::Register(self.register(value)),
        }
    }

    /// Puts a scalar in `target`. This leaves the flags, and what is known of the registers, alone.
    pub(super) fn copy_to(&mut self, value: Value, target: Reg) {
        let inst = &self.function[value];
        match (self.place(value), inst.op) {
            (Place::Register(reg), _) => self.code.copy(target, reg),
            (Place::Env(offset), _) => self.code.load(target, at::env(offset)),
            (_, Op::Const) => self.code.load_constant(target, inst.imm),
            (_, Op::Addr) => self.code.load_guest_address(target, inst.imm),
            _ => self.code.load(target, spill_slot(value)),
        }
    }

    /// Stores a vector, or a scalar as eight bytes, by way of `rax` at most.
    pub(super) fn copy_to_memory(&mut self, value: Value, to: i32) {
        match (self.place(value), self.function.type_of(value), self.function.constant(value)) {
            (Place::Register(reg), ..) => self.code.store(to, reg),
            (_, Type::Vec, None) => self.code.copy_vector(to, spill_slot(value)),
            (_, Type::Vec, Some(bits)) => {
                for (half, place) in [(bits as i64, to), ((bits >> 64) as i64, to + 8)] {
                    self.code.load_constant(RAX, half);
                    self.code.store(place, RAX);
                }
            }
            _ => {
                self.copy_to(value, RAX);
                self.code.store(to, RAX);
            }
        }
    }

    fn spill_where(&mut self, chosen: impl Fn(Place) -> bool) {
        let mut index = 0;
        while let Some(&value) = self.registers.live.get(index) {
            if chosen(self.place(value)) {
                self.copy_to_memory(value, spill_slot(value));
                self.tables.places[value.index()] = Place::Spilled;
                self.registers.live.swap_remove(index);
            } else {
                index += 1;
            }
        }
    }

    /// Whether a value will be left to spill after `inst`.
    pub(super) fn spills_after(&self, inst: &Inst) -> bool {
        self.registers.live.iter().any(|&value| !inst.args().contains(&value) || !self.is_last_use(value))
    }

    /// Empties the registers, before a call or the end of a block. This leaves the flags alone.
    pub(super) fn spill_all(&mut self) {
        self.spill_where(|_| true);
        self.registers.mirrors = [0; 16];
    }

    /// Lets go of the bytes of `env` that are about to change.
    pub(super) fn forget_env(&mut self, bytes: Range<u32>) {
        let overlaps = |offset: u32| overlaps_word(&bytes, offset);
        self.spill_where(|place| matches!(place, Place::Env(offset) if overlaps(offset)));
        for mirrored in &mut self.registers.mirrors {
            *mirrored = if overlaps(*mirrored) { 0 } else { *mirrored };
        }
    }
}
