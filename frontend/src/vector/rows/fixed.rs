//! Fixed-point arithmetic.

use super::{SIGNED, UNSIGNED};
use crate::table::Row;
use crate::vector::helper::fixed;
use crate::vector::shape::{NARROW, SAME};

#[rustfmt::skip]
pub static ROWS: &[&[Row]] = families! {
    "vsaddu"  "100000" I [vv vx vi] V, SAME.fixed(), fixed(UNSIGNED, |x, l, a, b| x.unsigned(a + b, l));
    "vsadd"   "100001" I [vv vx vi] V, SAME.fixed(), fixed(SIGNED, |x, l, a, b| x.signed(a + b, l));
    "vssubu"  "100010" I [vv vx]    V, SAME.fixed(), fixed(UNSIGNED, |x, l, a, b| x.unsigned(a - b, l));
    "vssub"   "100011" I [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, l, a, b| x.signed(a - b, l));
    "vaaddu"  "001000" M [vv vx]    V, SAME.fixed(), fixed(UNSIGNED, |x, _, a, b| x.round(a + b, 1));
    "vaadd"   "001001" M [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, _, a, b| x.round(a + b, 1));
    "vasubu"  "001010" M [vv vx]    V, SAME.fixed(), fixed(UNSIGNED, |x, _, a, b| x.round(a - b, 1));
    "vasub"   "001011" M [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, _, a, b| x.round(a - b, 1));
    "vsmul"   "100111" I [vv vx]    V, SAME.fixed(), fixed(SIGNED, |x, l, a, b| x.signed(x.round(a * b, l.bits - 1), l));
    "vssrl"   "101010" I [vv vx vu] V, SAME.fixed(), fixed(UNSIGNED, |x, l, a, _| x.round(a, l.count()));
    "vssra"   "101011" I [vv vx vu] V, SAME.fixed(), fixed(SIGNED, |x, l, a, _| x.round(a, l.count()));
    "vnclipu" "101110" I [wv wx wu] V, NARROW.fixed(), fixed(UNSIGNED, |x, l, a, _| x.unsigned(x.round(a, l.count()), l));
    "vnclip"  "101111" I [wv wx wu] V, NARROW.fixed(), fixed(SIGNED, |x, l, a, _| x.signed(x.round(a, l.count()), l));
};
