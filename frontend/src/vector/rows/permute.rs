//! The instructions that move elements about.

use crate::table::Row;
use crate::vector::helper::permute::{self, compress, gather};
use crate::vector::helper::plain;
use crate::vector::inline::permute as inline;
use crate::vector::shape::Part::{FReg, First, Fixed, Mask, Unused, Whole, XReg};
use crate::vector::shape::{SAME, Shape};

const TO_FIRST: Shape = Shape::new(First(0), Unused, Unused);
const FROM_FIRST: Shape = Shape::new(XReg, First(0), Unused);

const fn whole(count: u8) -> Shape {
    Shape::new(Whole(count), Whole(count), Unused)
}

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vmv.x.s"      "010000" M [(" rd, vs2" "1 ..... 00000" v)] V, FROM_FIRST, plain(permute::first_to_integer)
        => inline::from_first();
    "vfmv.f.s"     "010000" F [(" fd, vs2" "1 ..... 00000" v)] V, Shape { vd: FReg, ..FROM_FIRST.float() }, plain(permute::first_to_float)
        => inline::from_first();
    "vmv.s.x"      "010000" M [(" vd, rs1" "1 00000 ....." x)] V, TO_FIRST, plain(permute::to_first)
        => inline::to_first();
    "vfmv.s.f"     "010000" F [(" vd, fs1" "1 00000 ....." x)] V, TO_FIRST.float(), plain(permute::to_first)
        => inline::to_first();

    "vslideup"     "001110" I [vx vu] V, SAME.apart(), plain(permute::slide_up)
        => inline::slide_up();
    "vslidedown"   "001111" I [vx vu] V, SAME, plain(permute::slide_down)
        => inline::slide_down();
    "vslide1up"    "001110" M [vx]    V, SAME.apart(), plain(permute::slide_one_up)
        => inline::slide_one_up();
    "vslide1down"  "001111" M [vx]    V, SAME, plain(permute::slide_one_down)
        => inline::slide_one_down();
    "vfslide1up"   "001110" F [vf]    V, SAME.apart().float(), plain(permute::slide_one_up)
        => inline::slide_one_up();
    "vfslide1down" "001111" F [vf]    V, SAME.float(), plain(permute::slide_one_down)
        => inline::slide_one_down();

    "vrgather"     "001100" I [vv]    V, SAME.apart(), gather()
        => inline::gather();
    "vrgather"     "001100" I [vx vu] V, SAME.apart(), plain(permute::broadcast)
        => inline::broadcast();
    "vrgatherei16" "001110" I [vv]    V, Shape { vs1: Fixed(2), ..SAME.apart() }, gather()
        => inline::gather();
    "vcompress"    "010111" M [(".vm vd, vs2, vs1" "1 ..... ....." v)] V, Shape { vs1: Mask, ..SAME.apart().restarting() }, compress()
        => inline::compress();

    "vmv1r.v"      "100111" I [(" vd, vs2" "1 ..... 00000" i)] V, whole(1), plain(permute::move_whole)
        => inline::move_whole();
    "vmv2r.v"      "100111" I [(" vd, vs2" "1 ..... 00001" i)] V, whole(2), plain(permute::move_whole)
        => inline::move_whole();
    "vmv4r.v"      "100111" I [(" vd, vs2" "1 ..... 00011" i)] V, whole(4), plain(permute::move_whole)
        => inline::move_whole();
    "vmv8r.v"      "100111" I [(" vd, vs2" "1 ..... 00111" i)] V, whole(8), plain(permute::move_whole)
        => inline::move_whole();
};
