# Options: --passes=-guest-copy
# Applies: PopAfterPush AddAndTakeBack
    addi sp, sp, -16
    sd a0, 8(sp)
    ld a1, 8(sp)
    addi sp, sp, 16
# Must not fire: another slot, a narrower store, and a store that may alias.
    sd a0, 0(sp); ld a2, 8(sp)
    sw a0, 0(sp); ld a3, 0(sp)
    sd a0, 0(sp); sd a1, 0(a5); ld a4, 0(sp)
    ret
