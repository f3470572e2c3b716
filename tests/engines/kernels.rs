//! Loops of vector instructions on groups of registers, for `widen` and `merge-shuffles`.

use crate::properties::Choices;

/// `D`, `A` and `B` stand for groups, and `E` for the width of an element.
#[rustfmt::skip]
const INTEGER: &[&str] = &[
    "vleE.v D, (a0)", "vleE.v D, (a1)", "vseE.v A, (a1)", "vl2re8.v D, (a0)", "vs2r.v A, (a1)", "vmv2r.v D, A",
    "vadd.vv D, A, B", "vsub.vx D, A, s2", "vrsub.vi D, A, 0", "vmul.vv D, A, B", "vmacc.vx D, s2, A", "vmv.v.x D, s2",
    "vmin.vv D, A, B", "vmaxu.vv D, A, B", "vminu.vx D, A, s2", "vand.vv D, A, B", "vxor.vi D, A, -1", "vandn.vv D, A, B",
    "vsll.vi D, A, 3", "vsrl.vi D, A, 5", "vsra.vi D, A, 7", "vsra.vx D, A, s2", "vsadd.vv D, A, B", "vssubu.vv D, A, B",
    "vaaddu.vv D, A, B", "vsmul.vv D, A, B", "vzext.vf2 v8, v16", "vsext.vf4 v16, v24", "vwadd.vv v8, v16, v24",
    "vwmulu.vv v24, v8, v16", "vnsrl.wi v16, v8, 4", "vmslt.vv v0, A, B", "vmerge.vvm D, A, B, v0", "vadd.vv D, A, B, v0.t",
    "vror.vv D, A, B", "vrol.vx D, A, s2", "vror.vi D, A, 8", "vsll.vv D, A, B", "vsrl.vv D, A, B", "vsra.vv D, A, B",
    "vrgather.vv v8, v16, v24", "vid.v D", "vredsum.vs D, A, B", "vslidedown.vi D, A, 1", "vslidedown.vx D, A, s3", "vslideup.vi v8, v16, 3",
    "vslideup.vx v16, v24, s3", "vslide1down.vx D, A, s2", "vmv.x.s s2, A", "vmv.s.x D, s2", "vlseE.v D, (a0), s4",
];

#[rustfmt::skip]
const FLOAT: &[&str] = &[
    "vfadd.vv D, A, B", "vfsub.vf D, A, fa0", "vfmul.vv D, A, B", "vfdiv.vv D, A, B", "vfsqrt.v D, A", "vfmacc.vv D, A, B",
    "vfmacc.vf D, fa0, A", "vfnmsac.vv D, A, B", "vfnmadd.vv D, A, B", "vfmsub.vv D, A, B", "vfmin.vv D, A, B",
    "vfmax.vf D, A, fa0", "vfsgnjn.vv v8, v16, v16", "vfsgnjx.vv v16, v8, v8", "vmflt.vv v0, A, B", "vfcvt.x.f.v D, A",
    "vfcvt.rtz.x.f.v D, A", "vfcvt.f.x.v D, A", "frflags s5", "fsflags zero",
];

pub fn listing(seed: u64) -> String {
    let mut choices = Choices(seed);
    let (width, lmul) = (choices.pick(&[8, 16, 32, 32, 64]), choices.pick(&[2, 2, 4, 8]));
    let mut instruction = || {
        let list = if width >= 32 && choices.below(2) == 0 { FLOAT } else { INTEGER };
        let text = choices.pick(list).replace('E', &width.to_string());
        let widens = ["vw", "vn", "vzext", "vsext"].iter().any(|stem| text.starts_with(stem));
        let is_legal = !widens || lmul < 8 && (width == 32 || width == 16 && !text.contains("vf4"));
        let named =
            ["D", "A", "B"].iter().fold(text, |text, name| text.replace(name, choices.pick(&["v8", "v16", "v24"])));
        if is_legal { named + "\n" } else { String::new() }
    };
    let [before, body, after] = [1, 8, 2].map(|count| (0..count).map(|_| instruction()).collect::<String>());
    format!(
        "li s1, 3; li s3, {}; li s4, 24; addi a0, sp, -512; mv a1, sp; fcvt.{}.w fa0, s4
         vsetvli t0, zero, e{width}, m{lmul}, ta, mu
         {before}trip: {body}addi a0, a0, 40; addi a1, a1, 16; addi s1, s1, -1; bnez s1, trip
         {after}li t5, -1; ecall",
        choices.below(6),
        if width == 64 { "d" } else { "s" },
    )
}
