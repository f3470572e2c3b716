//! Integer arithmetic, with Zvkb and Zvbb.

use crate::table::Row;
use crate::vector::helper::{Lane, blocks, each, reduce};
use crate::vector::shape::{COMPARE, MOVE, NARROW, Part, REDUCE, SAME, Shape, UNARY, WIDE, WIDE_REDUCE, WIDEN};

const fn extending(factor: u8) -> Shape {
    Shape { vs2: Part::Elements(-(factor.ilog2() as i8)), ..UNARY }
}

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vadd"      "000000" I [vv vx vi]    V, SAME, blocks(|l| l.a.wrapping_add(l.b));
    "vsub"      "000010" I [vv vx]       V, SAME, blocks(|l| l.a.wrapping_sub(l.b));
    "vrsub"     "000011" I [vx vi]       V, SAME, blocks(|l| l.b.wrapping_sub(l.a));
    "vminu"     "000100" I [vv vx]       V, SAME, blocks(|l| l.a.min(l.b));
    "vmin"      "000101" I [vv vx]       V, SAME, blocks(|l| l.sa().min(l.sb()));
    "vmaxu"     "000110" I [vv vx]       V, SAME, blocks(|l| l.a.max(l.b));
    "vmax"      "000111" I [vv vx]       V, SAME, blocks(|l| l.sa().max(l.sb()));
    "vand"      "001001" I [vv vx vi]    V, SAME, blocks(|l| l.a & l.b);
    "vor"       "001010" I [vv vx vi]    V, SAME, blocks(|l| l.a | l.b);
    "vxor"      "001011" I [vv vx vi]    V, SAME, blocks(|l| l.a ^ l.b);
    "vsll"      "100101" I [vv vx vu]    V, SAME, blocks(|l| l.a << l.count());
    "vsrl"      "101000" I [vv vx vu]    V, SAME, blocks(|l| l.a >> l.count());
    "vsra"      "101001" I [vv vx vu]    V, SAME, blocks(|l| l.sa() >> l.count());
    "vnsrl"     "101100" I [wv wx wu]    V, NARROW, blocks(|l| l.a >> l.count());
    "vnsra"     "101101" I [wv wx wu]    V, NARROW, blocks(|l| l.sa() >> l.count());

    "vmerge"    "010111" I [vvm vxm vim] V, SAME.carrying(), blocks(|l| l.b & l.d | l.a & !l.d);
    "vmv.v"     "010111" I [(".v vd, vs1" "1 00000 ....." v) (".x vd, rs1" "1 00000 ....." x) (".i vd, simm5" "1 00000 ....." i)]
                                         V, MOVE, blocks(|l| l.b);
    "vadc"      "010000" I [vvm vxm vim] V, SAME.carrying(), blocks(|l| l.a.wrapping_add(l.b).wrapping_sub(l.d));
    "vsbc"      "010010" I [vvm vxm]     V, SAME.carrying(), blocks(|l| l.a.wrapping_sub(l.b).wrapping_add(l.d));
    "vmadc"     "010001" I [vvm vxm vim vv1 vx1 vi1] V, COMPARE.carrying(), blocks(carries);
    "vmsbc"     "010011" I [vvm vxm vv1 vx1] V, COMPARE.carrying(), blocks(|l| (l.a < l.b) | (l.a == l.b) & (l.d != 0));

    "vmseq"     "011000" I [vv vx vi]    V, COMPARE, blocks(|l| l.a == l.b);
    "vmsne"     "011001" I [vv vx vi]    V, COMPARE, blocks(|l| l.a != l.b);
    "vmsltu"    "011010" I [vv vx]       V, COMPARE, blocks(|l| l.a < l.b);
    "vmslt"     "011011" I [vv vx]       V, COMPARE, blocks(|l| l.sa() < l.sb());
    "vmsleu"    "011100" I [vv vx vi]    V, COMPARE, blocks(|l| l.a <= l.b);
    "vmsle"     "011101" I [vv vx vi]    V, COMPARE, blocks(|l| l.sa() <= l.sb());
    "vmsgtu"    "011110" I [vx vi]       V, COMPARE, blocks(|l| l.a > l.b);
    "vmsgt"     "011111" I [vx vi]       V, COMPARE, blocks(|l| l.sa() > l.sb());

    "vdivu"     "100000" M [vv vx]       V, SAME, each(|l| l.a.checked_div(l.b).unwrap_or(u64::MAX));
    "vdiv"      "100001" M [vv vx]       V, SAME, each(|l| if l.b == 0 { -1 } else { l.sa().wrapping_div(l.sb()) });
    "vremu"     "100010" M [vv vx]       V, SAME, each(|l| l.a.checked_rem(l.b).unwrap_or(l.a));
    "vrem"      "100011" M [vv vx]       V, SAME, each(|l| if l.b == 0 { l.sa() } else { l.sa().wrapping_rem(l.sb()) });
    "vmulhu"    "100100" M [vv vx]       V, SAME, blocks(|l| high_half(l, l.a.into(), l.b.into()));
    "vmul"      "100101" M [vv vx]       V, SAME, blocks(|l| l.a.wrapping_mul(l.b));
    "vmulhsu"   "100110" M [vv vx]       V, SAME, blocks(|l| high_half(l, l.sa().into(), l.b.into()));
    "vmulh"     "100111" M [vv vx]       V, SAME, blocks(|l| high_half(l, l.sa().into(), l.sb().into()));
    "vmadd"     "101001" M [avv avx]     V, SAME.updating(), blocks(|l| l.a.wrapping_add(l.b.wrapping_mul(l.d)));
    "vnmsub"    "101011" M [avv avx]     V, SAME.updating(), blocks(|l| l.a.wrapping_sub(l.b.wrapping_mul(l.d)));
    "vmacc"     "101101" M [avv avx]     V, SAME.updating(), blocks(|l| l.d.wrapping_add(l.b.wrapping_mul(l.a)));
    "vnmsac"    "101111" M [avv avx]     V, SAME.updating(), blocks(|l| l.d.wrapping_sub(l.b.wrapping_mul(l.a)));

    "vwaddu"    "110000" M [vv vx]       V, WIDEN, blocks(|l| l.a + l.b);
    "vwadd"     "110001" M [vv vx]       V, WIDEN, blocks(|l| l.sa() + l.sb());
    "vwsubu"    "110010" M [vv vx]       V, WIDEN, blocks(|l| l.a.wrapping_sub(l.b));
    "vwsub"     "110011" M [vv vx]       V, WIDEN, blocks(|l| l.sa() - l.sb());
    "vwaddu"    "110100" M [wv wx]       V, WIDE, blocks(|l| l.a.wrapping_add(l.b));
    "vwadd"     "110101" M [wv wx]       V, WIDE, blocks(|l| l.a.wrapping_add_signed(l.sb()));
    "vwsubu"    "110110" M [wv wx]       V, WIDE, blocks(|l| l.a.wrapping_sub(l.b));
    "vwsub"     "110111" M [wv wx]       V, WIDE, blocks(|l| l.sa().wrapping_sub(l.sb()));
    "vwmulu"    "111000" M [vv vx]       V, WIDEN, blocks(|l| l.a * l.b);
    "vwmulsu"   "111010" M [vv vx]       V, WIDEN, blocks(|l| l.sa() * l.b as i64);
    "vwmul"     "111011" M [vv vx]       V, WIDEN, blocks(|l| l.sa() * l.sb());
    "vwmaccu"   "111100" M [avv avx]     V, WIDEN.updating(), blocks(|l| l.d.wrapping_add(l.a * l.b));
    "vwmacc"    "111101" M [avv avx]     V, WIDEN.updating(), blocks(|l| l.d.wrapping_add_signed(l.sa() * l.sb()));
    "vwmaccus"  "111110" M [avx]         V, WIDEN.updating(), blocks(|l| l.d.wrapping_add_signed(l.sa() * l.b as i64));
    "vwmaccsu"  "111111" M [avv avx]     V, WIDEN.updating(), blocks(|l| l.d.wrapping_add_signed(l.a as i64 * l.sb()));

    "vzext.vf8" "010010" M ["00010"]     V, extending(8), blocks(|l| l.a);
    "vsext.vf8" "010010" M ["00011"]     V, extending(8), blocks(Lane::sa);
    "vzext.vf4" "010010" M ["00100"]     V, extending(4), blocks(|l| l.a);
    "vsext.vf4" "010010" M ["00101"]     V, extending(4), blocks(Lane::sa);
    "vzext.vf2" "010010" M ["00110"]     V, extending(2), blocks(|l| l.a);
    "vsext.vf2" "010010" M ["00111"]     V, extending(2), blocks(Lane::sa);

    "vredsum"   "000000" M [vs]          V, REDUCE, reduce(|l| l.d.wrapping_add(l.a));
    "vredand"   "000001" M [vs]          V, REDUCE, reduce(|l| l.d & l.a);
    "vredor"    "000010" M [vs]          V, REDUCE, reduce(|l| l.d | l.a);
    "vredxor"   "000011" M [vs]          V, REDUCE, reduce(|l| l.d ^ l.a);
    "vredminu"  "000100" M [vs]          V, REDUCE, reduce(|l| l.d.min(l.a));
    "vredmin"   "000101" M [vs]          V, REDUCE, reduce(|l| l.sd().min(l.sa()));
    "vredmaxu"  "000110" M [vs]          V, REDUCE, reduce(|l| l.d.max(l.a));
    "vredmax"   "000111" M [vs]          V, REDUCE, reduce(|l| l.sd().max(l.sa()));
    "vwredsumu" "110000" I [vs]          V, WIDE_REDUCE, reduce(|l| l.d.wrapping_add(l.a));
    "vwredsum"  "110001" I [vs]          V, WIDE_REDUCE, reduce(|l| l.d.wrapping_add_signed(l.sa()));

    "vandn"     "000001" I [vv vx]       ZVKB, SAME, blocks(|l| l.a & !l.b);
    "vror"      "010100" I [vv vx]       ZVKB, SAME, blocks(|l| rotate_right(l, l.count()));
    "vror"      "01010." I [(".vi vd, vs2, uimm6, vm" ". ..... ....." i)] ZVKB, SAME, blocks(|l| rotate_right(l, l.count()));
    "vrol"      "010101" I [vv vx]       ZVKB, SAME, blocks(|l| rotate_right(l, l.count().wrapping_neg()));
    "vbrev8.v"  "010010" M ["01000"]     ZVKB, UNARY, blocks(|l| reverse_in_bytes(l.a));
    "vrev8.v"   "010010" M ["01001"]     ZVKB, UNARY, blocks(|l| l.a.swap_bytes() >> (64 - l.bits));
    "vbrev.v"   "010010" M ["01010"]     ZVBB, UNARY, blocks(|l| reverse_in_bytes(l.a.swap_bytes() >> (64 - l.bits)));
    "vclz.v"    "010010" M ["01100"]     ZVBB, UNARY, blocks(|l| l.a.leading_zeros() - (64 - l.bits));
    "vctz.v"    "010010" M ["01101"]     ZVBB, UNARY, blocks(|l| (l.a | l.sign() << 1).trailing_zeros());
    "vcpop.v"   "010010" M ["01110"]     ZVBB, UNARY, blocks(|l| l.a.count_ones());
    "vwsll"     "110101" I [vv vx vu]    ZVBB, WIDEN, blocks(|l| l.a << l.count());
};

#[inline(always)]
fn carries(l: Lane) -> bool {
    let room = !l.a & (l.sign() | (l.sign() - 1));
    (l.b > room) | (l.b == room) & (l.d != 0)
}

#[inline(always)]
fn high_half(l: Lane, a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> l.bits
}

#[inline(always)]
fn rotate_right(l: Lane, count: u32) -> u64 {
    match l.bits {
        8 => (l.a as u8).rotate_right(count).into(),
        16 => (l.a as u16).rotate_right(count).into(),
        32 => (l.a as u32).rotate_right(count).into(),
        _ => l.a.rotate_right(count),
    }
}

#[inline(always)]
fn reverse_in_bytes(a: u64) -> u64 {
    let swap = |a: u64, low: u64, width: u32| (a & low) << width | a >> width & low;
    swap(swap(swap(a, u64::MAX / 3, 1), u64::MAX / 5, 2), u64::MAX / 17, 4)
}
