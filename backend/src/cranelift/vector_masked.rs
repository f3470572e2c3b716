//! Loads and stores of the lanes that a mask chooses.

use super::lowering::{Lowering, clif_type};
use super::machine::masks;
use super::memory::{GUEST_MEMORY, int_type};
use crate::thread::at;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use rvrun_ir::{Form, Inst, MemOp, Op};

const PAGE: i64 = 4096;

impl Lowering<'_> {
    pub fn access_lanes(&mut self, inst: &Inst, base: clif::Value) -> Option<clif::Value> {
        let (mask, offset) = (self.operand(inst.arg(1), inst.form), inst.imm as i32);
        let stored = (inst.op == Op::MaskedSt).then(|| self.operand(inst.arg(2), Form::V64));
        let Some(place) = masks::place_for(inst.form.lane_bits() / 8) else {
            let address = self.ins().iadd_imm_s(base, inst.imm);
            let Some(stored) = stored else { return Some(self.load_lanes(inst.form, address, mask)) };
            self.store_lanes(inst.form, address, mask, stored);
            return None;
        };
        self.store_own(mask, place);
        let Some(stored) = stored else {
            // Cranelift merges no load into its user across a store.
            let loaded = self.ins().load(types::I8X16, GUEST_MEMORY, base, offset);
            self.store_own(loaded, at::NOWHERE);
            return Some(loaded);
        };
        self.ins().store(GUEST_MEMORY, stored, base, offset);
        None
    }

    /// If one lane of a page can be loaded, all can.
    fn load_lanes(&mut self, form: Form, address: clif::Value, mask: clif::Value) -> clif::Value {
        let (ty, [any, done]) = (clif_type(form), [(); 2].map(|()| self.sibling_block()));
        let (chosen, zeros) = (self.ins().vhigh_bits(types::I32, mask), self.vector_constant(ty, 0));
        self.ins().brif(chosen, any, &[], done, &[zeros.into()]);
        self.cursor.goto_bottom(any);
        let within = self.ins().band_imm_u(address, PAGE - 1);
        let straddles = self.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, within, PAGE - 16);
        self.leave_if(straddles, |this| {
            let size = form.lane_bits() as usize / 8;
            let places = u128::from_le_bytes(std::array::from_fn(|byte| (byte / size * size) as u8));
            this.for_chosen(form, chosen, Some(zeros), done, |this, first, so_far| {
                let address = this.ins().iadd(address, first);
                let lane = this.ins().load(ty.lane_type(), GUEST_MEMORY, address, 0);
                let (copies, first) = (this.ins().splat(ty, lane), this.ins().ireduce(types::I8, first));
                let (firsts, places) =
                    (this.ins().splat(types::I8X16, first), this.vector_constant(types::I8X16, places));
                let is_own = this.ins().icmp(IntCC::Equal, firsts, places);
                let is_own = this.cast(is_own, ty);
                so_far.map(|so_far| this.ins().bitselect(is_own, copies, so_far))
            });
        });
        let (all, kept) =
            (self.ins().load(ty, GUEST_MEMORY, address, 0), self.ins().icmp(IntCC::SignedLessThan, mask, zeros));
        let loaded = self.ins().band(all, kept);
        self.ins().jump(done, &[loaded.into()]);
        self.cursor.goto_bottom(done);
        self.cursor.func.dfg.append_block_param(done, ty)
    }

    fn store_lanes(&mut self, form: Form, address: clif::Value, mask: clif::Value, stored: clif::Value) {
        let [any, all, some, done] = [(); 4].map(|()| self.sibling_block());
        let chosen = self.ins().vhigh_bits(types::I32, mask);
        self.ins().brif(chosen, any, &[], done, &[]);
        self.cursor.goto_bottom(any);
        let is_whole = self.ins().icmp_imm_u(IntCC::Equal, chosen, (1 << form.lane_count()) - 1);
        self.ins().brif(is_whole, all, &[], some, &[]);
        self.cursor.goto_bottom(all);
        self.ins().store(GUEST_MEMORY, stored, address, 0);
        self.ins().jump(done, &[]);
        self.cursor.goto_bottom(some);
        let [low, high] = [0, 1].map(|half| self.ins().extractlane(stored, half));
        self.for_chosen(form, chosen, None, done, |this, first, _| {
            let (is_high, count) = (this.ins().band_imm_u(first, 8), this.ins().ishl_imm_u(first, 3));
            let half = this.ins().select(is_high, high, low);
            let (lane, address) = (this.ins().ushr(half, count), this.ins().iadd(address, first));
            let ty = int_type(MemOp::unsigned(form.lane_bits() / 8));
            let lane = if ty == types::I64 { lane } else { this.ins().ireduce(ty, lane) };
            this.ins().store(GUEST_MEMORY, lane, address, 0);
            None
        });
        self.cursor.goto_bottom(done);
    }

    /// Loops over the lanes of `chosen`, which has one, and goes to `done`. `step` gets the lane's
    /// first byte, and may pass a vector on.
    fn for_chosen(
        &mut self,
        form: Form,
        chosen: clif::Value,
        start: Option<clif::Value>,
        done: clif::Block,
        step: impl FnOnce(&mut Self, clif::Value, Option<clif::Value>) -> Option<clif::Value>,
    ) {
        let (head, chosen) = (self.sibling_block(), self.ins().uextend(types::I64, chosen));
        let args =
            |values: &[Option<clif::Value>]| values.iter().flatten().map(|&value| value.into()).collect::<Vec<_>>();
        self.ins().jump(head, &args(&[Some(chosen), start]));
        self.cursor.goto_bottom(head);
        let left = self.cursor.func.dfg.append_block_param(head, types::I64);
        let so_far = start.map(|_| self.cursor.func.dfg.append_block_param(head, clif_type(form)));
        let lane = self.ins().ctz(left);
        let first = self.ins().ishl_imm_u(lane, i64::from((form.lane_bits() / 8).ilog2()));
        let (next, less) = (step(self, first, so_far), self.ins().iadd_imm_s(left, -1));
        let left = self.ins().band(left, less);
        self.ins().brif(left, head, &args(&[Some(left), next]), done, &args(&[next]));
    }
}
