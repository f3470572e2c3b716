# Applies: BelowOne CompareDifference FlipComparison SelectByClearing BranchIfClear
    xor a2, a0, a1; seqz a2, a2
    slt a3, a0, a1; xori a3, a3, 1
    czero.eqz a4, a0, s0; czero.nez t0, a1, s0; or a4, a4, t0
# Must not fire: the sign of a difference is not the order of its operands.
    sub a5, a0, a1; sltz a5, a5
    sltu t0, a0, a1; beqz t0, other
    li t0, 1; ret
other: li t0, 2; ret
