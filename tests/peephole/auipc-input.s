    auipc a0, 2; addi a0, a0, -16
    auipc a1, 3; ld a1, 8(a1)
# Must not fire: the address depends on where the code lies, so it is no constant.
    auipc a2, 0; andi a2, a2, 255
    ret
