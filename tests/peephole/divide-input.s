# Applies: DivByPowerOfTwo DivuByPowerOfTwo DivByConstant DivuByConstant DivByNegative
    li t0, 8; div a1, a0, t0; divu a2, a0, t0
    li t0, 7; divw a3, a0, t0; divu a4, a0, t0
    li t0, -3; div a5, a0, t0
# Must not fire: by zero, and by a register.
    div a6, a0, zero
    div a7, a0, s0
    ret
