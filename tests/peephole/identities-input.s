# Applies: AddZero OrZero AndOnes AndSelf XorSelf SubSelf Twice AddThenSub XorTwice
    add a1, zero, a0
    or a2, a0, zero
    andi a3, a0, -1
    and a4, a0, a0
    xor a5, a0, a0
    sub a6, a0, a0
    not a7, a0; not a7, a7
    add t0, s0, a0; sub t0, t0, s0
    xor t1, a0, s0; xor t1, s0, t1
# Must not fire: subtraction does not commute, and the operands differ.
    add t2, a0, s0; sub t2, s0, t2
    xor t3, a0, s0
    ret
