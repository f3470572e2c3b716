# Applies: ShiftPairZeroExtends ShiftPairSignExtends ShiftPairScales FieldOfField FieldOfShift
    slli a1, a0, 32; srli a1, a1, 32
    slli a2, a0, 48; srai a2, a2, 48
    slli a3, a0, 32; srli a3, a3, 29
    slliw a4, a0, 24; sraiw a4, a4, 24
# Must not fire: the host has no extension from 20 bits.
    slli a5, a0, 44; srli a5, a5, 44
    ret
