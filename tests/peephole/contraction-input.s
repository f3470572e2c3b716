# Options: --fp-contract
# Applies: FuseMulAdd FoldAddIntoFma UnboxHalf
    fmul.d fa0, fa1, fa2; fadd.d fa0, fa3, fa0
    li t0, 0x3f800000; fmv.w.x ft0, t0; fmv.w.x ft1, a0
    fmadd.s fa4, ft1, ft1, ft0; fadd.s fa4, fa4, ft0
    fmv.h.x ft2, a1; fmul.h fa7, ft2, ft2; fadd.h fa7, fa7, ft2
# Must not fire: the roundings differ, and the flags are read in between.
    fmul.d fa5, fa1, fa2, rtz; fadd.d fa5, fa5, fa3
    fmul.d fa6, fa1, fa2; csrr t0, fflags; fadd.d fa6, fa6, fa3
    ret
