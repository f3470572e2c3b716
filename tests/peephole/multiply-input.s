# Applies: MulByZero MulByOne MulByMinusOne MulByPowerOfTwo MulByShiftAndAdd
    mul a1, a0, zero
    li t0, 1; mul a2, a0, t0
    li t0, -1; mul a3, t0, a0
    li t0, 64; mul a4, t0, a0
    li t0, 9; mul a5, a0, t0
# Must not fire: one multiply is faster than what would replace it.
    li t0, 100; mul a6, a0, t0
    ret
