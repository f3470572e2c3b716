//! Fixed-point arithmetic.

use super::{SIGNED, UNSIGNED};
use crate::table::Row;
use crate::vector::helper::fixed;
use crate::vector::inline::fixed::{averaging, clipping, fractional_product, saturating, scaling};
use crate::vector::shape::{NARROW, SAME};
use rvrun_ir::Op;

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vsaddu"  "100000" I [vv vx vi] V, SAME.fixed(), fixed(UNSIGNED, |x, l, a, b| x.unsigned(a + b, l))
        => saturating(UNSIGNED, Op::Add);
    "vsadd"   "100001" I [vv vx vi] V, SAME.fixed(), fixed(SIGNED, |x, l, a, b| x.signed(a + b, l))
        => saturating(SIGNED, Op::Add);
    "vssubu"  "100010" I [vv vx]    V, SAME.fixed(), fixed(UNSIGNED, |x, l, a, b| x.unsigned(a - b, l))
        => saturating(UNSIGNED, Op::Sub);
    "vssub"   "100011" I [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, l, a, b| x.signed(a - b, l))
        => saturating(SIGNED, Op::Sub);
    "vaaddu"  "001000" M [vv vx]    V, SAME.fixed(), fixed(UNSIGNED, |x, _, a, b| x.round(a + b, 1))
        => averaging(UNSIGNED, Op::Add);
    "vaadd"   "001001" M [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, _, a, b| x.round(a + b, 1))
        => averaging(SIGNED, Op::Add);
    "vasubu"  "001010" M [vv vx]    V, SAME.fixed(), fixed(UNSIGNED, |x, _, a, b| x.round(a - b, 1))
        => averaging(UNSIGNED, Op::Sub);
    "vasub"   "001011" M [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, _, a, b| x.round(a - b, 1))
        => averaging(SIGNED, Op::Sub);
    "vsmul"   "100111" I [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, l, a, b| x.signed(x.round(a * b, l.bits - 1), l))
        => fractional_product();
    "vssrl"   "101010" I [vv vx vu] V, SAME.fixed(), fixed(UNSIGNED, |x, l, a, _| x.round(a, l.count()))
        => scaling(UNSIGNED);
    "vssra"   "101011" I [vv vx vu] V, SAME.fixed(), fixed(SIGNED, |x, l, a, _| x.round(a, l.count()))
        => scaling(SIGNED);
    "vnclipu" "101110" I [wv wx wu] V, NARROW.fixed(), fixed(UNSIGNED, |x, l, a, _| x.unsigned(x.round(a, l.count()), l))
        => clipping(UNSIGNED);
    "vnclip"  "101111" I [wv wx wu] V, NARROW.fixed(), fixed(SIGNED, |x, l, a, _| x.signed(x.round(a, l.count()), l))
        => clipping(SIGNED);
};
