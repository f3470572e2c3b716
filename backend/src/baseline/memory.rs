//! Loads and stores, of `env` and of guest memory, and atomic ops.

use super::{Lowering, spill_slot};
use crate::Code;
use crate::assembler::{RAX, RBP, Reg, Source};
use crate::convention::{HOMES, home_of, overlaps_word};
use crate::thread::at;
use rvrun_ir::{EnvAccess, Inst, MemOp, Op, Type, Value};

impl Code {
    fn load_sized(&mut self, size: MemOp, target: Reg, base: Reg, offset: i32) {
        match size {
            MemOp::U8 => with_memory!(self; (movzx Rd(target), BYTE) [Rq(base)] + offset),
            MemOp::S8 => with_memory!(self; (movsx Rq(target), BYTE) [Rq(base)] + offset),
            MemOp::U16 => with_memory!(self; (movzx Rd(target), WORD) [Rq(base)] + offset),
            MemOp::S16 => with_memory!(self; (movsx Rq(target), WORD) [Rq(base)] + offset),
            MemOp::U32 => with_memory!(self; (mov Rd(target),) [Rq(base)] + offset),
            MemOp::S32 => with_memory!(self; (movsxd Rq(target), DWORD) [Rq(base)] + offset),
            _ => with_memory!(self; (mov Rq(target),) [Rq(base)] + offset),
        }
    }

    fn store_sized(&mut self, size: MemOp, source: Reg, base: Reg, offset: i32) {
        match size.bytes() {
            1 => with_memory!(self; (mov) [Rq(base)] + offset, Rb(source)),
            2 => with_memory!(self; (mov) [Rq(base)] + offset, Rw(source)),
            4 => with_memory!(self; (mov) [Rq(base)] + offset, Rd(source)),
            _ => with_memory!(self; (mov) [Rq(base)] + offset, Rq(source)),
        }
    }
}

/// An instruction on `[$address]` and `$operand`, of any size.
macro_rules! of_size {
    ($code:expr, $size:expr; $($op:ident)+, $address:expr, $operand:expr) => {
        match $size.bytes() {
            1 => x64!($code; $($op)+ [Rq($address)], Rb($operand)),
            2 => x64!($code; $($op)+ [Rq($address)], Rw($operand)),
            4 => x64!($code; $($op)+ [Rq($address)], Rd($operand)),
            _ => x64!($code; $($op)+ [Rq($address)], Rq($operand)),
        }
    };
}

impl Lowering<'_> {
    /// The words that `access` touches and that are in registers.
    fn homes_within(access: EnvAccess) -> impl Iterator<Item = (u32, Reg)> {
        HOMES.into_iter().filter(move |home| overlaps_word(&access.bytes(), home.0))
    }

    pub(super) fn load_env(&mut self, value: Value, access: EnvAccess) {
        if access.size == MemOp::U64 && access.offset.is_multiple_of(8) {
            return self.define_from_env(value, access.offset);
        }
        Self::homes_within(access).for_each(|(word, home)| self.code.store(at::env(word), home));
        if access.size == MemOp::U128 {
            return self.code.copy_vector(spill_slot(value), at::env(access.offset));
        }
        let result = self.allocate();
        self.code.load_sized(access.size, result, RBP, at::env(access.offset));
        self.define(value, result);
    }

    pub(super) fn store_env(&mut self, inst: &Inst, access: EnvAccess) {
        match (access.size, home_of(access.offset)) {
            (MemOp::U64, Some(home)) => {
                self.move_home(inst.arg(0), home);
                self.consume(inst);
            }
            (MemOp::U64, None) if access.offset.is_multiple_of(8) => self.store_in_memory(inst, access),
            _ => {
                for (word, home) in Self::homes_within(access) {
                    self.vacate(home);
                    self.code.store(at::env(word), home);
                }
                self.store_in_memory(inst, access);
                Self::homes_within(access).for_each(|(word, home)| self.code.load(home, at::env(word)));
            }
        }
    }

    fn store_in_memory(&mut self, inst: &Inst, access: EnvAccess) {
        let (stored, place) = (inst.arg(0), at::env(access.offset));
        let bytes = access.bytes();
        if access.ty == Type::Vec {
            self.forget_env(bytes);
            self.copy_to_memory(stored, place);
        } else if let (MemOp::U64, Some(immediate)) = (access.size, self.immediate(stored)) {
            self.forget_env(bytes);
            with_memory!(self.code; (mov QWORD) [rbp] + place, immediate);
        } else {
            let source = self.register(stored);
            self.consume(inst);
            self.forget_env(bytes);
            if access.size == MemOp::U64 {
                self.code.store(place, source);
                self.registers.set_mirror(source, access.offset);
            } else {
                self.code.store_sized(access.size, source, RBP, place);
            }
        }
    }

    /// The next instruction may fault.
    fn note_access(&mut self) {
        self.code.accesses.push((self.code.offset(), self.guest_offset));
    }

    pub(super) fn access_guest(&mut self, value: Value, inst: &Inst) {
        let (size, offset) = (inst.mem_op(), inst.imm as i32);
        let base = self.register(inst.arg(usize::from(inst.op == Op::GuestSt)));
        match (inst.op, inst.form.ty()) {
            (Op::MaskedLd | Op::MaskedSt, _) => self.access_lanes(value, inst, base),
            (Op::GuestLd, Type::Vec) => {
                self.note_access();
                if size == MemOp::U128 {
                    x64!(self.code; movups xmm0, [Rq(base) + offset]);
                } else {
                    self.code.load_sized(size, RAX, base, offset);
                    x64!(self.code; movq xmm0, rax);
                }
                x64!(self.code; movups [rbp + spill_slot(value)], xmm0);
            }
            (Op::GuestSt, Type::Vec) => {
                self.copy_to_memory(inst.arg(0), at::OPERANDS);
                x64!(self.code; movups xmm0, [rbp + at::OPERANDS]; movq rax, xmm0);
                self.note_access();
                if size == MemOp::U128 {
                    x64!(self.code; movups [Rq(base) + offset], xmm0);
                } else {
                    self.code.store_sized(size, RAX, base, offset);
                }
            }
            (Op::GuestLd, _) => {
                let result = self.allocate_result(inst.arg(0));
                self.note_access();
                self.code.load_sized(size, result, base, offset);
                self.define(value, result);
            }
            (Op::GuestSt, _) => {
                let source = self.register(inst.arg(0));
                self.note_access();
                self.code.store_sized(size, source, base, offset);
            }
            _ => self.atomic(value, inst, base),
        }
        self.consume(inst);
    }

    fn access_lanes(&mut self, value: Value, inst: &Inst, base: Reg) {
        let (bytes, mask, lanes) = (inst.form.lane_bits() / 8, at::OPERANDS, spill_slot(value));
        let size = MemOp::unsigned(bytes);
        self.copy_to_memory(inst.arg(1), mask);
        match inst.args().get(2) {
            Some(&stored) => self.copy_to_memory(stored, lanes),
            None => x64!(self.code; xorps xmm0, xmm0; movups [rbp + lanes], xmm0),
        }
        for first in (0..16).step_by(bytes as usize) {
            x64!(self.code; cmp BYTE [rbp + mask + first + bytes as i32 - 1], 0; jge DWORD 0);
            let (jump, offset) = (self.code.offset(), inst.imm as i32 + first);
            if inst.op == Op::MaskedLd {
                self.note_access();
                self.code.load_sized(size, RAX, base, offset);
                self.code.store_sized(size, RAX, RBP, lanes + first);
            } else {
                self.code.load_sized(size, RAX, RBP, lanes + first);
                self.note_access();
                self.code.store_sized(size, RAX, base, offset);
            }
            self.code.aim(jump, self.code.offset());
        }
    }

    fn atomic(&mut self, value: Value, inst: &Inst, address: Reg) {
        let size = inst.mem_op();
        let new = self.register(inst.args()[inst.args().len() - 1]);
        let result = self.allocate();
        self.copy_to(inst.arg(1), RAX);
        self.note_access();
        match inst.op {
            Op::Xchg => of_size!(self.code, size; xchg, address, RAX),
            Op::FetchAdd => of_size!(self.code, size; lock xadd, address, RAX),
            _ => of_size!(self.code, size; lock cmpxchg, address, new),
        }
        self.code.extend_from(size, result, Source::Register(RAX));
        self.define(value, result);
    }
}

impl Code {
    /// Extends the low bytes of `source` into `target`.
    pub(super) fn extend_from(&mut self, size: MemOp, target: Reg, source: Source) {
        match (source, size) {
            (Source::Memory(place), _) => self.load_sized(size, target, RBP, place),
            (Source::Immediate(value), _) => {
                self.load_constant(target, value.into());
                self.extend_from(size, target, Source::Register(target));
            }
            (Source::Register(source), MemOp::U8) => x64!(self; movzx Rd(target), Rb(source)),
            (Source::Register(source), MemOp::S8) => x64!(self; movsx Rq(target), Rb(source)),
            (Source::Register(source), MemOp::U16) => x64!(self; movzx Rd(target), Rw(source)),
            (Source::Register(source), MemOp::S16) => x64!(self; movsx Rq(target), Rw(source)),
            (Source::Register(source), MemOp::U32) => x64!(self; mov Rd(target), Rd(source)),
            (Source::Register(source), MemOp::S32) => x64!(self; movsxd Rq(target), Rd(source)),
            (Source::Register(source), _) => self.copy(target, source),
        }
    }
}
