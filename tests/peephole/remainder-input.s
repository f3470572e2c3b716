# Applies: RemuByPowerOfTwo RemByConstant RemuByConstant RemByNegative
    li t0, 8; remu a1, a0, t0
# A mask would be wrong for a negative dividend.
    rem a2, a0, t0
    li t0, 10; remuw a3, a0, t0
    li t0, -10; rem a4, a0, t0
# Must not fire: by zero.
    rem a5, a0, zero
    ret
