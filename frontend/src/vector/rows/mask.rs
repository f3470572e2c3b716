//! The instructions on masks.

use crate::table::Row;
use crate::vector::helper::mask::{around_first, count, find_first, logic, running_count};
use crate::vector::helper::{blocks, plain};
use crate::vector::inline::{lanewise, mask};
use crate::vector::shape::Part::{Elements, Mask, Unused, XReg};
use crate::vector::shape::Shape;

const LOGIC: Shape = Shape::new(Mask, Mask, Mask);
const SUMMARY: Shape = Shape::new(XReg, Mask, Unused).restarting();
const SCAN: Shape = LOGIC.unary().restarting().apart();

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vmandn"   "011000" M [mm] V, LOGIC, logic(|a, b| a & !b)
        => mask::combine(|ir, a, b| ir.andc(a, b));
    "vmand"    "011001" M [mm] V, LOGIC, logic(|a, b| a & b)
        => mask::combine(|ir, a, b| ir.and(a, b));
    "vmor"     "011010" M [mm] V, LOGIC, logic(|a, b| a | b)
        => mask::combine(|ir, a, b| ir.or(a, b));
    "vmxor"    "011011" M [mm] V, LOGIC, logic(|a, b| a ^ b)
        => mask::combine(|ir, a, b| ir.xor(a, b));
    "vmorn"    "011100" M [mm] V, LOGIC, logic(|a, b| a | !b)
        => mask::combine(|ir, a, b| ir.or(a, ir.not(b)));
    "vmnand"   "011101" M [mm] V, LOGIC, logic(|a, b| !(a & b))
        => mask::combine(|ir, a, b| ir.not(ir.and(a, b)));
    "vmnor"    "011110" M [mm] V, LOGIC, logic(|a, b| !(a | b))
        => mask::combine(|ir, a, b| ir.not(ir.or(a, b)));
    "vmxnor"   "011111" M [mm] V, LOGIC, logic(|a, b| !(a ^ b))
        => mask::combine(|ir, a, b| ir.not(ir.xor(a, b)));

    "vcpop.m"  "010000" M [(" rd, vs2, vm" ". ..... 10000" v)] V, SUMMARY, plain(count)
        => mask::count();
    "vfirst.m" "010000" M [(" rd, vs2, vm" ". ..... 10001" v)] V, SUMMARY, plain(find_first)
        => mask::find_first();
    "vmsbf.m"  "010100" M ["00001"] V, SCAN, around_first(|before, _| before)
        => mask::around_first(|ir, bits, less| ir.andc(less, bits));
    "vmsof.m"  "010100" M ["00010"] V, SCAN, around_first(|_, first| first)
        => mask::around_first(|ir, bits, less| ir.andc(bits, less));
    "vmsif.m"  "010100" M ["00011"] V, SCAN, around_first(|before, first| before | first)
        => mask::around_first(|ir, bits, less| ir.xor(bits, less));
    "viota.m"  "010100" M ["10000"] V, Shape { vd: Elements(0), ..SCAN }, running_count()
        => mask::running_count();
    "vid.v"    "010100" M [(" vd, vm" ". 00000 10001" v)] V, Shape::new(Elements(0), Unused, Unused), blocks(|l| l.index)
        => lanewise(|c| c.indices());
};
