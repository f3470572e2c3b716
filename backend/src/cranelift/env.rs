//! Accesses to `env` and to the thread's context, and the words of `env` that are in registers.

use super::lowering::{Lowering, OWN_MEMORY};
use super::machine::FAR;
use crate::convention::overlaps_word;
use crate::thread::at;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{Effects, EnvAccess, Inst, Op, Type, words};
use std::ops::Range;

impl Lowering<'_> {
    /// The address of what lies at the displacement `place` from `rbp`.
    pub fn address(&mut self, place: i32) -> clif::Value {
        let slot = self.slot;
        self.ins().stack_addr(types::I64, slot, FAR + place)
    }

    pub fn load_own(&mut self, ty: clif::Type, place: i32) -> clif::Value {
        let address = self.address(place);
        self.ins().load(ty, OWN_MEMORY, address, 0)
    }

    pub fn store_own(&mut self, value: clif::Value, place: i32) {
        let address = self.address(place);
        self.ins().store(OWN_MEMORY, value, address, 0);
    }

    pub fn access_env(&mut self, inst: &Inst, access: EnvAccess) -> Option<clif::Value> {
        let is_load = inst.op.has(Effects::LOADS_ENV);
        if access == EnvAccess::whole(Type::I64, words::RESIDENT) {
            if is_load {
                return Some(self.ins().get_pinned_reg(types::I64));
            }
            let value = self.value(inst.arg(0));
            self.ins().set_pinned_reg(value);
            return None;
        }
        self.with_resident_in_env([&access.bytes()], |this| {
            let address = this.address(at::env(access.offset));
            if is_load {
                return Some(this.load(access.ty, access.size, OWN_MEMORY, address, 0));
            }
            this.store(inst.arg(0), access.size, OWN_MEMORY, address, 0);
            None
        })
    }

    /// Lowers what may touch the bytes `touched` of `env` in memory.
    pub fn with_resident_in_env<'r, T>(
        &mut self,
        touched: impl IntoIterator<Item = &'r Range<u32>>,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if !touched.into_iter().any(|bytes| overlaps_word(bytes, words::RESIDENT)) {
            return lower(self);
        }
        let before = self.ins().get_pinned_reg(types::I64);
        self.store_own(before, at::env(words::RESIDENT));
        let result = lower(self);
        let after = self.load_own(types::I64, at::env(words::RESIDENT));
        self.ins().set_pinned_reg(after);
        result
    }

    /// `take`, `pass` and `hold`.
    pub fn carry(&mut self, inst: &Inst) -> Option<clif::Value> {
        if inst.op == Op::Hold {
            let value = self.value(inst.arg(0));
            self.store_own(value, at::NOWHERE);
            return None;
        }
        let index = words::CARRIED.iter().position(|&word| i64::from(word) == inst.imm).expect("the word is carried");
        if inst.op == Op::Take {
            return Some(self.take(index));
        }
        self.carried[index] = Some(self.value(inst.arg(0)));
        None
    }

    fn take(&mut self, index: usize) -> clif::Value {
        self.carried[index].take().unwrap_or_else(|| self.load_own(types::I64, at::env(words::CARRIED[index])))
    }

    /// The carried words, for a call or an exit.
    pub fn outgoing(&mut self) -> [clif::Value; words::CARRIED.len()] {
        std::array::from_fn(|index| self.take(index))
    }

    /// Stores the carried words that have not been taken.
    pub fn store_carried(&mut self) {
        for (value, word) in std::mem::take(&mut self.carried).into_iter().zip(words::CARRIED) {
            value.into_iter().for_each(|value| self.store_own(value, at::env(word)));
        }
    }
}
