# Must not fire without --fp-contract.
    fmul.d fa0, fa1, fa2; fadd.d fa0, fa0, fa3
    ret
