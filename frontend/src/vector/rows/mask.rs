//! The instructions on masks.

use crate::table::Row;
use crate::vector::helper::mask::{around_first, count, find_first, logic, running_count};
use crate::vector::helper::{blocks, plain};
use crate::vector::shape::Part::{Elements, Mask, Unused, XReg};
use crate::vector::shape::Shape;

const LOGIC: Shape = Shape::new(Mask, Mask, Mask);
const SUMMARY: Shape = Shape::new(XReg, Mask, Unused).restarting();
const SCAN: Shape = LOGIC.unary().restarting().apart();

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vmandn"   "011000" M [mm] V, LOGIC, logic(|a, b| a & !b);
    "vmand"    "011001" M [mm] V, LOGIC, logic(|a, b| a & b);
    "vmor"     "011010" M [mm] V, LOGIC, logic(|a, b| a | b);
    "vmxor"    "011011" M [mm] V, LOGIC, logic(|a, b| a ^ b);
    "vmorn"    "011100" M [mm] V, LOGIC, logic(|a, b| a | !b);
    "vmnand"   "011101" M [mm] V, LOGIC, logic(|a, b| !(a & b));
    "vmnor"    "011110" M [mm] V, LOGIC, logic(|a, b| !(a | b));
    "vmxnor"   "011111" M [mm] V, LOGIC, logic(|a, b| !(a ^ b));

    "vcpop.m"  "010000" M [(" rd, vs2, vm" ". ..... 10000" v)] V, SUMMARY, plain(count);
    "vfirst.m" "010000" M [(" rd, vs2, vm" ". ..... 10001" v)] V, SUMMARY, plain(find_first);
    "vmsbf.m"  "010100" M ["00001"] V, SCAN, around_first(|before, _| before);
    "vmsof.m"  "010100" M ["00010"] V, SCAN, around_first(|_, first| first);
    "vmsif.m"  "010100" M ["00011"] V, SCAN, around_first(|before, first| before | first);
    "viota.m"  "010100" M ["10000"] V, Shape { vd: Elements(0), ..SCAN }, running_count();
    "vid.v"    "010100" M [(" vd, vm" ". 00000 10001" v)] V, Shape::new(Elements(0), Unused, Unused), blocks(|l| l.index);
};
