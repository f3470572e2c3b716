# Applies: Rotate RotateWord RotateLeftByRegister RotateWordLeftByRegister
    slli t0, a0, 13; srli a1, a0, 51; or a1, a1, t0
    slliw t0, a0, 7; srliw a2, a0, 25; or a2, a2, t0
    neg t0, s0; srl t0, a0, t0; sll a3, a0, s0; or a3, a3, t0
    negw t0, s0; srlw t0, a0, t0; sllw a6, a0, s0; or a6, a6, t0
# Must not fire: the counts do not make 64, and the shift brings in the sign.
    slli t0, a0, 13; srli a4, a0, 50; or a4, a4, t0
    slli t0, a0, 13; srai a5, a0, 51; or a5, a5, t0
    li t0, 0
    ret
