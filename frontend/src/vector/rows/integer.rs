//! Integer arithmetic, with Zvkb and Zvbb.

use super::{SIGNED, UNSIGNED};
use crate::table::Row;
use crate::vector::helper::{Lane, blocks, each, reduce};
use crate::vector::inline::reduce::integers;
use crate::vector::inline::{division, high_product, lanewise, narrowing};
use crate::vector::shape::{COMPARE, MOVE, NARROW, Part, REDUCE, SAME, Shape, UNARY, WIDE, WIDE_REDUCE, WIDEN};
use rvrun_ir::Cond;
use rvrun_ir::Op::{
    Add, And, Andc, Div, Divu, Mul, Or, Rem, Remu, Rotl, Rotr, Sars, Shls, Shrs, Smax, Smin, Sub, Umax, Umin, Xor,
};

const fn extending(factor: u8) -> Shape {
    Shape { vs2: Part::Elements(-(factor.ilog2() as i8)), ..UNARY }
}

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vadd"      "000000" I [vv vx vi]    V, SAME, blocks(|l| l.a.wrapping_add(l.b))
        => lanewise(|c| c.binary(Add));
    "vsub"      "000010" I [vv vx]       V, SAME, blocks(|l| l.a.wrapping_sub(l.b))
        => lanewise(|c| c.binary(Sub));
    "vrsub"     "000011" I [vx vi]       V, SAME, blocks(|l| l.b.wrapping_sub(l.a))
        => lanewise(|c| c.sub(c.b(), c.a()));
    "vminu"     "000100" I [vv vx]       V, SAME, blocks(|l| l.a.min(l.b))
        => lanewise(|c| c.binary(Umin));
    "vmin"      "000101" I [vv vx]       V, SAME, blocks(|l| l.sa().min(l.sb()))
        => lanewise(|c| c.binary(Smin));
    "vmaxu"     "000110" I [vv vx]       V, SAME, blocks(|l| l.a.max(l.b))
        => lanewise(|c| c.binary(Umax));
    "vmax"      "000111" I [vv vx]       V, SAME, blocks(|l| l.sa().max(l.sb()))
        => lanewise(|c| c.binary(Smax));
    "vand"      "001001" I [vv vx vi]    V, SAME, blocks(|l| l.a & l.b)
        => lanewise(|c| c.binary(And));
    "vor"       "001010" I [vv vx vi]    V, SAME, blocks(|l| l.a | l.b)
        => lanewise(|c| c.binary(Or));
    "vxor"      "001011" I [vv vx vi]    V, SAME, blocks(|l| l.a ^ l.b)
        => lanewise(|c| c.binary(Xor));
    "vsll"      "100101" I [vv vx vu]    V, SAME, blocks(|l| l.a << l.count())
        => lanewise(|c| c.shifted(Shls, c.a()));
    "vsrl"      "101000" I [vv vx vu]    V, SAME, blocks(|l| l.a >> l.count())
        => lanewise(|c| c.shifted(Shrs, c.a()));
    "vsra"      "101001" I [vv vx vu]    V, SAME, blocks(|l| l.sa() >> l.count())
        => lanewise(|c| c.shifted(Sars, c.a()));
    "vnsrl"     "101100" I [wv wx wu]    V, NARROW, blocks(|l| l.a >> l.count())
        => narrowing(|c| c.shifted(Shrs, c.a()));
    "vnsra"     "101101" I [wv wx wu]    V, NARROW, blocks(|l| l.sa() >> l.count())
        => narrowing(|c| c.shifted(Sars, c.a()));

    "vmerge"    "010111" I [vvm vxm vim] V, SAME.carrying(), blocks(|l| l.b & l.d | l.a & !l.d)
        => lanewise(|c| c.select(c.carry(), c.b(), c.a()));
    "vmv.v"     "010111" I [(".v vd, vs1" "1 00000 ....." v) (".x vd, rs1" "1 00000 ....." x) (".i vd, simm5" "1 00000 ....." i)]
                                         V, MOVE, blocks(|l| l.b)
        => lanewise(|c| c.b());
    "vadc"      "010000" I [vvm vxm vim] V, SAME.carrying(), blocks(|l| l.a.wrapping_add(l.b).wrapping_sub(l.d))
        => lanewise(|c| c.sub(c.binary(Add), c.carry()));
    "vsbc"      "010010" I [vvm vxm]     V, SAME.carrying(), blocks(|l| l.a.wrapping_sub(l.b).wrapping_add(l.d))
        => lanewise(|c| c.add(c.binary(Sub), c.carry()));
    "vmadc"     "010001" I [vvm vxm vim vv1 vx1 vi1] V, COMPARE.carrying(), blocks(carries)
        => lanewise(|c| c.exceeds(c.b(), c.not(c.a())));
    "vmsbc"     "010011" I [vvm vxm vv1 vx1] V, COMPARE.carrying(), blocks(|l| (l.a < l.b) | (l.a == l.b) & (l.d != 0))
        => lanewise(|c| c.exceeds(c.b(), c.a()));

    "vmseq"     "011000" I [vv vx vi]    V, COMPARE, blocks(|l| l.a == l.b)
        => lanewise(|c| c.compare(Cond::Eq));
    "vmsne"     "011001" I [vv vx vi]    V, COMPARE, blocks(|l| l.a != l.b)
        => lanewise(|c| c.compare(Cond::Ne));
    "vmsltu"    "011010" I [vv vx]       V, COMPARE, blocks(|l| l.a < l.b)
        => lanewise(|c| c.compare(Cond::Ltu));
    "vmslt"     "011011" I [vv vx]       V, COMPARE, blocks(|l| l.sa() < l.sb())
        => lanewise(|c| c.compare(Cond::Lt));
    "vmsleu"    "011100" I [vv vx vi]    V, COMPARE, blocks(|l| l.a <= l.b)
        => lanewise(|c| c.compare(Cond::Leu));
    "vmsle"     "011101" I [vv vx vi]    V, COMPARE, blocks(|l| l.sa() <= l.sb())
        => lanewise(|c| c.compare(Cond::Le));
    "vmsgtu"    "011110" I [vx vi]       V, COMPARE, blocks(|l| l.a > l.b)
        => lanewise(|c| c.compare(Cond::Gtu));
    "vmsgt"     "011111" I [vx vi]       V, COMPARE, blocks(|l| l.sa() > l.sb())
        => lanewise(|c| c.compare(Cond::Gt));

    "vdivu"     "100000" M [vv vx]       V, SAME, each(|l| l.a.checked_div(l.b).unwrap_or(u64::MAX))
        => division(Divu);
    "vdiv"      "100001" M [vv vx]       V, SAME, each(|l| if l.b == 0 { -1 } else { l.sa().wrapping_div(l.sb()) })
        => division(Div);
    "vremu"     "100010" M [vv vx]       V, SAME, each(|l| l.a.checked_rem(l.b).unwrap_or(l.a))
        => division(Remu);
    "vrem"      "100011" M [vv vx]       V, SAME, each(|l| if l.b == 0 { l.sa() } else { l.sa().wrapping_rem(l.sb()) })
        => division(Rem);
    "vmulhu"    "100100" M [vv vx]       V, SAME, blocks(|l| high_half(l, l.a.into(), l.b.into()))
        => high_product(UNSIGNED, UNSIGNED);
    "vmul"      "100101" M [vv vx]       V, SAME, blocks(|l| l.a.wrapping_mul(l.b))
        => lanewise(|c| c.binary(Mul));
    "vmulhsu"   "100110" M [vv vx]       V, SAME, blocks(|l| high_half(l, l.sa().into(), l.b.into()))
        => high_product(SIGNED, UNSIGNED);
    "vmulh"     "100111" M [vv vx]       V, SAME, blocks(|l| high_half(l, l.sa().into(), l.sb().into()))
        => high_product(SIGNED, SIGNED);
    "vmadd"     "101001" M [avv avx]     V, SAME.updating(), blocks(|l| l.a.wrapping_add(l.b.wrapping_mul(l.d)))
        => lanewise(|c| c.add(c.a(), c.mul(c.b(), c.d())));
    "vnmsub"    "101011" M [avv avx]     V, SAME.updating(), blocks(|l| l.a.wrapping_sub(l.b.wrapping_mul(l.d)))
        => lanewise(|c| c.sub(c.a(), c.mul(c.b(), c.d())));
    "vmacc"     "101101" M [avv avx]     V, SAME.updating(), blocks(|l| l.d.wrapping_add(l.b.wrapping_mul(l.a)))
        => lanewise(|c| c.add(c.d(), c.binary(Mul)));
    "vnmsac"    "101111" M [avv avx]     V, SAME.updating(), blocks(|l| l.d.wrapping_sub(l.b.wrapping_mul(l.a)))
        => lanewise(|c| c.sub(c.d(), c.binary(Mul)));

    "vwaddu"    "110000" M [vv vx]       V, WIDEN, blocks(|l| l.a + l.b)
        => lanewise(|c| c.binary(Add));
    "vwadd"     "110001" M [vv vx]       V, WIDEN, blocks(|l| l.sa() + l.sb())
        => lanewise(|c| c.add(c.sa(), c.sb()));
    "vwsubu"    "110010" M [vv vx]       V, WIDEN, blocks(|l| l.a.wrapping_sub(l.b))
        => lanewise(|c| c.binary(Sub));
    "vwsub"     "110011" M [vv vx]       V, WIDEN, blocks(|l| l.sa() - l.sb())
        => lanewise(|c| c.sub(c.sa(), c.sb()));
    "vwaddu"    "110100" M [wv wx]       V, WIDE, blocks(|l| l.a.wrapping_add(l.b))
        => lanewise(|c| c.binary(Add));
    "vwadd"     "110101" M [wv wx]       V, WIDE, blocks(|l| l.a.wrapping_add_signed(l.sb()))
        => lanewise(|c| c.add(c.sa(), c.sb()));
    "vwsubu"    "110110" M [wv wx]       V, WIDE, blocks(|l| l.a.wrapping_sub(l.b))
        => lanewise(|c| c.binary(Sub));
    "vwsub"     "110111" M [wv wx]       V, WIDE, blocks(|l| l.sa().wrapping_sub(l.sb()))
        => lanewise(|c| c.sub(c.sa(), c.sb()));
    "vwmulu"    "111000" M [vv vx]       V, WIDEN, blocks(|l| l.a * l.b)
        => lanewise(|c| c.binary(Mul));
    "vwmulsu"   "111010" M [vv vx]       V, WIDEN, blocks(|l| l.sa() * l.b as i64)
        => lanewise(|c| c.mul(c.sa(), c.b()));
    "vwmul"     "111011" M [vv vx]       V, WIDEN, blocks(|l| l.sa() * l.sb())
        => lanewise(|c| c.mul(c.sa(), c.sb()));
    "vwmaccu"   "111100" M [avv avx]     V, WIDEN.updating(), blocks(|l| l.d.wrapping_add(l.a * l.b))
        => lanewise(|c| c.add(c.d(), c.binary(Mul)));
    "vwmacc"    "111101" M [avv avx]     V, WIDEN.updating(), blocks(|l| l.d.wrapping_add_signed(l.sa() * l.sb()))
        => lanewise(|c| c.add(c.d(), c.mul(c.sa(), c.sb())));
    "vwmaccus"  "111110" M [avx]         V, WIDEN.updating(), blocks(|l| l.d.wrapping_add_signed(l.sa() * l.b as i64))
        => lanewise(|c| c.add(c.d(), c.mul(c.sa(), c.b())));
    "vwmaccsu"  "111111" M [avv avx]     V, WIDEN.updating(), blocks(|l| l.d.wrapping_add_signed(l.a as i64 * l.sb()))
        => lanewise(|c| c.add(c.d(), c.mul(c.a(), c.sb())));

    "vzext.vf8" "010010" M ["00010"]     V, extending(8), blocks(|l| l.a)
        => lanewise(|c| c.a());
    "vsext.vf8" "010010" M ["00011"]     V, extending(8), blocks(Lane::sa)
        => lanewise(|c| c.sa());
    "vzext.vf4" "010010" M ["00100"]     V, extending(4), blocks(|l| l.a)
        => lanewise(|c| c.a());
    "vsext.vf4" "010010" M ["00101"]     V, extending(4), blocks(Lane::sa)
        => lanewise(|c| c.sa());
    "vzext.vf2" "010010" M ["00110"]     V, extending(2), blocks(|l| l.a)
        => lanewise(|c| c.a());
    "vsext.vf2" "010010" M ["00111"]     V, extending(2), blocks(Lane::sa)
        => lanewise(|c| c.sa());

    "vredsum"   "000000" M [vs]          V, REDUCE, reduce(|l| l.d.wrapping_add(l.a))
        => integers(Add, UNSIGNED);
    "vredand"   "000001" M [vs]          V, REDUCE, reduce(|l| l.d & l.a)
        => integers(And, UNSIGNED);
    "vredor"    "000010" M [vs]          V, REDUCE, reduce(|l| l.d | l.a)
        => integers(Or, UNSIGNED);
    "vredxor"   "000011" M [vs]          V, REDUCE, reduce(|l| l.d ^ l.a)
        => integers(Xor, UNSIGNED);
    "vredminu"  "000100" M [vs]          V, REDUCE, reduce(|l| l.d.min(l.a))
        => integers(Umin, UNSIGNED);
    "vredmin"   "000101" M [vs]          V, REDUCE, reduce(|l| l.sd().min(l.sa()))
        => integers(Smin, SIGNED);
    "vredmaxu"  "000110" M [vs]          V, REDUCE, reduce(|l| l.d.max(l.a))
        => integers(Umax, UNSIGNED);
    "vredmax"   "000111" M [vs]          V, REDUCE, reduce(|l| l.sd().max(l.sa()))
        => integers(Smax, SIGNED);
    "vwredsumu" "110000" I [vs]          V, WIDE_REDUCE, reduce(|l| l.d.wrapping_add(l.a))
        => integers(Add, UNSIGNED);
    "vwredsum"  "110001" I [vs]          V, WIDE_REDUCE, reduce(|l| l.d.wrapping_add_signed(l.sa()))
        => integers(Add, SIGNED);

    "vandn"     "000001" I [vv vx]       ZVKB, SAME, blocks(|l| l.a & !l.b)
        => lanewise(|c| c.binary(Andc));
    "vror"      "010100" I [vv vx]       ZVKB, SAME, blocks(|l| rotate_right(l, l.count()))
        => lanewise(|c| c.binary(Rotr));
    "vror"      "01010." I [(".vi vd, vs2, uimm6, vm" ". ..... ....." i)] ZVKB, SAME, blocks(|l| rotate_right(l, l.count()))
        => lanewise(|c| c.binary(Rotr));
    "vrol"      "010101" I [vv vx]       ZVKB, SAME, blocks(|l| rotate_right(l, l.count().wrapping_neg()))
        => lanewise(|c| c.binary(Rotl));
    "vbrev8.v"  "010010" M ["01000"]     ZVKB, UNARY, blocks(|l| reverse_in_bytes(l.a))
        => lanewise(|c| c.reversed_in_bytes(c.a()));
    "vrev8.v"   "010010" M ["01001"]     ZVKB, UNARY, blocks(|l| l.a.swap_bytes() >> (64 - l.bits))
        => lanewise(|c| c.reversed_bytes());
    "vbrev.v"   "010010" M ["01010"]     ZVBB, UNARY, blocks(|l| reverse_in_bytes(l.a.swap_bytes() >> (64 - l.bits)))
        => lanewise(|c| c.reversed_in_bytes(c.reversed_bytes()));
    "vclz.v"    "010010" M ["01100"]     ZVBB, UNARY, blocks(|l| l.a.leading_zeros() - (64 - l.bits))
        => lanewise(|c| c.leading_zeros());
    "vctz.v"    "010010" M ["01101"]     ZVBB, UNARY, blocks(|l| (l.a | l.sign() << 1).trailing_zeros())
        => lanewise(|c| c.trailing_zeros());
    "vcpop.v"   "010010" M ["01110"]     ZVBB, UNARY, blocks(|l| l.a.count_ones())
        => lanewise(|c| c.population(c.a()));
    "vwsll"     "110101" I [vv vx vu]    ZVBB, WIDEN, blocks(|l| l.a << l.count())
        => lanewise(|c| c.shifted(Shls, c.a()));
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
