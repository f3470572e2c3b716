# Applies: AddTwoConstants
    lui a0, 0x12345; addi a0, a0, 0x678
    lui a1, 0x80000; addiw a1, a1, -1
    addi a2, a2, 2047; addi a2, a2, 2047
# Must not fire: the first sum is needed too.
    addi a3, a5, 1; addi a4, a3, 1
    ret
