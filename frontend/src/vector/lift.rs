//! Lifts a vector instruction: checks that it is legal, and expands it or calls its helper.

use super::inline::{Expanded, Site};
use super::shape::{Access, Layout, Numbers, Part, Shape};
use super::state::{VectorState, Vtype};
use crate::cpu::offsets;
use crate::lift::{Illegal, Lifted, Lifter};
use crate::table::Insn;
use rvrun_ir::{Cond, Helper, HelperCall, HelperFn, Op, Trap, Type, Value};

/// Lifts any instruction but a load, a store or a change of configuration.
pub fn arithmetic(b: &Lifter, i: &Insn, shape: &Shape, code: HelperFn, expansion: fn(&Site) -> Expanded) -> Lifted {
    if shape.numbers != Numbers::Integers {
        // A reserved `frm` spoils even the instructions that do not round.
        b.target.mode.rounding.ok_or(Illegal)?;
    }
    if b.speculate_on_vector_state() {
        return Ok(());
    }
    let layout = check(b, i, shape)?;
    let call_helper = || {
        let scalar = match i.bits >> 12 & 7 {
            3 => b.int(i.imm),
            4 | 6 => b.x(i.rs1),
            5 => b.ld(Type::I64, offsets::f(i.rs1)),
            _ => b.int(0),
        };
        let result = b.call(describe(b, i, shape, layout, code), &[b.int(i64::from(i.bits)), scalar]);
        match shape.vd {
            Part::XReg => b.set_x(i.rd, result),
            Part::FReg => b.st(result, offsets::f(i.rd)),
            _ => {}
        }
    };
    expand_or_call(b, i, shape, layout, &expansion, &call_helper);
    Ok(())
}

/// Returns whether the instruction was expanded.
pub fn expand_or_call(
    b: &Lifter,
    i: &Insn,
    shape: &Shape,
    layout: Option<Layout>,
    expansion: &dyn Fn(&Site) -> Expanded,
    call_helper: &dyn Fn(),
) -> bool {
    let is_expanded = Site::new(b, i, shape, layout, call_helper).and_then(|site| expansion(&site)).is_some();
    if !is_expanded {
        call_helper();
        b.forget_vectors(layout.map_or(0..32, |layout| layout.vd.first..layout.vd.end()));
    }
    is_expanded
}

/// Makes sure that the instruction is legal: now if `vtype` is known, and then its layout is too.
pub fn check(b: &Lifter, i: &Insn, shape: &Shape) -> Result<Option<Layout>, Illegal> {
    let layout = |vtype| shape.layout(i, vtype, b.target.isa);
    if let VectorState::Known { vtype, .. } = b.vector.get() {
        return layout(vtype).map(Some).ok_or(Illegal);
    }
    // A bit for each `vtype`, at the index that rotating it gives: `vill` makes that odd.
    let legal =
        Vtype::all().filter(|&vtype| layout(vtype).is_some()).fold(0, |set, vtype| set | 1 << (2 * vtype.bits()));
    let index = b.binary(Op::Rotl, b.ld(Type::I64, offsets::VTYPE), 1);
    let mut objection = b.and(b.shr(b.int(!legal), index), 1);
    if shape.from_start {
        objection = b.or(objection, b.ld(Type::I64, offsets::VSTART));
    }
    b.unlikely(Cond::Ne, objection, 0, || b.trap(Trap::Illegal));
    Ok(None)
}

/// The call of an instruction's helper, with what it touches.
pub fn describe(b: &Lifter, i: &Insn, shape: &Shape, layout: Option<Layout>, code: HelperFn) -> HelperCall {
    let isa = b.target.isa;
    let mut call = helper_call(i, code).reading(offsets::VL..offsets::VSTART + 8);
    if shape.fixed_point {
        call = call.reading(offsets::VXRM..offsets::VXSAT + 16).writing(offsets::VXSAT..offsets::VXSAT + 16);
    }
    let Some(Layout { vd, vs2, vs1, v0 }) = layout else {
        let registers = offsets::v(0, isa)..offsets::v(32, isa);
        call = call.reading(registers.clone()).writing(offsets::VSTART..offsets::VSTART + 8);
        let writes = shape.access != Access::Reads && !matches!(shape.vd, Part::XReg | Part::FReg);
        return if writes { call.writing(offsets::v(i.rd, isa)..registers.end) } else { call };
    };
    // The destination is read too, for the elements that stay as they are.
    call.reads.extend([vd, vs2, vs1, v0].iter().filter(|group| group.count > 0).map(|group| group.bytes(isa)));
    if shape.access != Access::Reads && vd.count > 0 { call.writing(vd.bytes(isa)) } else { call }
}

pub fn helper_call(i: &Insn, code: HelperFn) -> HelperCall {
    HelperCall::new(Helper { name: i.row.mnemonic(), variant: 0, code })
}

/// Calls the helper of a load or a store. It returns nonzero after a fault, with `vstart` set.
pub fn access_memory(b: &Lifter, i: &Insn, call: HelperCall, stride: Value) {
    let call = call.writing(offsets::VSTART..offsets::VSTART + 8);
    let faulted = b.call(call, &[b.int(i64::from(i.bits)), b.x(i.rs1), stride]);
    b.unlikely(Cond::Ne, faulted, 0, || b.trap(Trap::Fault));
}
