//! Where each value is, and which host registers are free.
//!
//! A scalar of any type sits in a general register, with zeros above its bits. A vector always
//! sits in its spill slot, and so does any value outside the block that defines it.

use super::{Lowering, spill_slot};
use crate::assembler::{R11, Reg, Source};
use crate::convention::{home_of, overlaps_word};
use crate::thread::at;
use cranelift_entity::EntityRef;
use rvrun_ir::{Inst, Op, Type, Value};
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

impl Place {
    /// Its index in `Registers::awaited`.
    fn index(self) -> usize {
        match self {
            Place::Register(reg) => usize::from(reg) % 16,
            Place::Env(_) => IN_ENV,
            Place::Spilled => SPILLED,
        }
    }
}

const IN_ENV: usize = 16;
const SPILLED: usize = 17;

#[derive(Default)]
pub struct Registers {
    /// The offset in `env` whose eight bytes each register equals, or 0, where the header is. Only the pool's
    /// count: a home changes without notice.
    mirrors: [u32; 16],
    /// How many uses the values in each kind of place have left. The count of the spilled ones means nothing.
    awaited: [u16; SPILLED + 1],
    /// The registers that the op being lowered has taken.
    locked: u16,
    turn: usize,
}

impl Registers {
    pub fn unlock(&mut self) {
        self.locked = 0;
    }

    /// Cold code is translated once, so mispredictions would be most of the cost. Hence masks.
    fn mirror_of(&self, offset: u32) -> Option<Reg> {
        let mirrors =
            POOL.iter().fold(0u16, |mask, &reg| mask | u16::from(self.mirrors[usize::from(reg)] == offset) << reg);
        (mirrors != 0 && offset != 0).then_some(mirrors.trailing_zeros() as Reg)
    }

    pub fn set_mirror(&mut self, reg: Reg, offset: u32) {
        self.mirrors[usize::from(reg) % 16] = offset;
    }

    fn awaited(&self, reg: Reg) -> u16 {
        self.awaited[Place::Register(reg).index()]
    }
}

impl Lowering<'_> {
    fn place(&self, value: Value) -> Place {
        self.tables.places[value.index()]
    }

    /// Moves `value`, and the count of its uses.
    #[inline]
    fn move_to(&mut self, value: Value, place: Place) {
        let (uses, awaited) = (self.tables.uses[value.index()], &mut self.registers.awaited);
        let old = std::mem::replace(&mut self.tables.places[value.index()], place);
        awaited[old.index()] = awaited[old.index()].wrapping_sub(uses);
        awaited[place.index()] = awaited[place.index()].wrapping_add(uses);
    }

    #[inline]
    fn settle(&mut self, value: Value, place: Place) {
        self.move_to(value, place);
        self.tables.settled.push(value);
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
    #[inline]
    pub(super) fn consume(&mut self, inst: &Inst) {
        for &arg in inst.args() {
            // A value of a block that is laid out later must still be spilled when its turn comes.
            let index = self.place(arg).index();
            self.registers.awaited[index] = self.registers.awaited[index].wrapping_sub(1);
            self.tables.uses[arg.index()] -= u16::from(index != SPILLED);
        }
    }

    /// Takes a register whose contents nothing needs.
    pub(super) fn allocate(&mut self) -> Reg {
        let Registers { locked, turn, .. } = self.registers;
        let unlocked =
            (1..=POOL.len()).map(|step| (turn + step) % POOL.len()).filter(|&turn| locked & 1 << POOL[turn] == 0);
        let turn =
            unlocked.clone().find(|&turn| self.registers.awaited(POOL[turn]) == 0).or_else(|| unlocked.clone().next());
        self.registers.turn = turn.expect("no op locks the whole pool");
        let reg = POOL[self.registers.turn];
        self.vacate(reg);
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
                    self.move_to(value, Place::Register(reg));
                }
                reg
            }
        };
        self.registers.locked |= 1 << reg;
        reg
    }

    /// A register for a result that one instruction writes after it has read `operand`. That is the
    /// home which the result is bound for, if nothing else needs what is there.
    pub(super) fn allocate_result(&mut self, operand: Value) -> Reg {
        let is_free =
            |&home: &Reg| self.registers.awaited(home) == u16::from(self.place(operand) == Place::Register(home));
        home_of(self.destination).filter(is_free).unwrap_or_else(|| self.allocate())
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
        (is_spare && self.registers.awaited(reg) == 1 && self.registers.locked & 1 << reg == 0).then_some(reg)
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
        let home = home_of(self.destination).filter(|&home| self.registers.awaited(home) == 0);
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

    /// Spills the values that are in `reg`, before it changes.
    #[inline]
    pub(super) fn vacate(&mut self, reg: Reg) {
        if self.registers.awaited(reg) != 0 {
            self.spill_where(&|place| place == Place::Register(reg));
        }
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

    /// Stores a vector, or a scalar as eight bytes, by way of `r11` at most.
    pub(super) fn copy_to_memory(&mut self, value: Value, to: i32) {
        match (self.place(value), self.function.type_of(value), self.function.constant(value)) {
            (Place::Register(reg), ..) => self.code.store(to, reg),
            (_, Type::Vec, None) => self.code.copy_vector(to, spill_slot(value)),
            (_, Type::Vec, Some(bits)) => {
                for (half, place) in [(bits as i64, to), ((bits >> 64) as i64, to + 8)] {
                    self.code.load_constant(R11, half);
                    self.code.store(place, R11);
                }
            }
            _ => {
                self.copy_to(value, R11);
                self.code.store(to, R11);
            }
        }
    }

    #[cold]
    fn spill_where(&mut self, chosen: &dyn Fn(Place) -> bool) {
        let mut settled = std::mem::take(&mut self.tables.settled);
        settled.retain(|&value| {
            let (is_live, is_chosen) = (self.tables.uses[value.index()] > 0, chosen(self.place(value)));
            if is_live && is_chosen {
                self.copy_to_memory(value, spill_slot(value));
                self.move_to(value, Place::Spilled);
            }
            is_live && !is_chosen
        });
        self.tables.settled = settled;
    }

    /// Empties the registers, before a call or the end of a block. This leaves the flags alone.
    pub(super) fn spill_all(&mut self) {
        if self.registers.awaited[..SPILLED] != [0; SPILLED] {
            self.spill_where(&|_| true);
        }
        self.tables.settled.clear();
        self.registers.mirrors = [0; 16];
    }

    /// Lets go of the bytes of `env` that are about to change.
    pub(super) fn forget_env(&mut self, bytes: Range<u32>) {
        let overlaps = |offset: u32| overlaps_word(&bytes, offset);
        if self.registers.awaited[IN_ENV] != 0 {
            self.spill_where(&|place| matches!(place, Place::Env(offset) if overlaps(offset)));
        }
        for mirrored in &mut self.registers.mirrors {
            *mirrored = if overlaps(*mirrored) { 0 } else { *mirrored };
        }
    }
}
