# Applies: SwapWord SwapWordInPairs SwapDoubleword SwapDoublewordInPairs
# As GCC writes them.
    li t2, 0xff00; li t3, 0xff0000
    slliw t0, a0, 24; srliw a1, a0, 24; or a1, a1, t0
    srliw t0, a0, 8; and t0, t0, t2; or a1, a1, t0
    slliw t0, a0, 8; and t0, t0, t3; or a1, t0, a1

    slli t0, a0, 56; srli a2, a0, 56; or a2, a2, t0
    srli t0, a0, 40; and t0, t0, t2; or a2, a2, t0
    srli t0, a0, 24; and t0, t0, t3; or a2, a2, t0
    srli t0, a0, 8; slli t1, t3, 8; and t0, t0, t1; or a2, a2, t0
    slli t0, a0, 8; slli t1, t3, 16; and t0, t0, t1; or a2, a2, t0
    slli t0, a0, 24; slli t1, t3, 24; and t0, t0, t1; or a2, a2, t0
    slli t0, a0, 40; slli t1, t3, 32; and t0, t0, t1; or a2, a2, t0

# As Clang writes them.
    srli a3, a0, 8; and a3, a3, t2; srliw t0, a0, 24; or a3, a3, t0
    and t0, a0, t2; slli t0, t0, 8; slliw t1, a0, 24; or t0, t1, t0; or a3, t0, a3

    srli a4, a0, 40; and a4, a4, t2; srli t0, a0, 56; or a4, a4, t0
    srli t0, a0, 24; and t0, t0, t3; srli t1, a0, 8; srliw t1, t1, 24; slli t1, t1, 24; or t0, t0, t1; or a4, a4, t0
    and t0, a0, t3; slli t0, t0, 24; srliw t1, a0, 24; slli t1, t1, 32; or t1, t1, t0
    and t0, a0, t2; slli t0, t0, 40; slli t4, a0, 56; or t0, t4, t0; or t0, t0, t1; or a4, t0, a4

# Must not fire: one byte comes from another register.
    slliw t0, a0, 24; srliw a5, s0, 24; or a5, a5, t0
    srliw t0, a0, 8; and t0, t0, t2; or a5, a5, t0
    slliw t0, a0, 8; and t0, t0, t3; or a5, t0, a5
    li t0, 0; li t1, 0; li t4, 0
    ret
