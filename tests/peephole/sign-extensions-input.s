# Applies: AlreadySignExtended AlreadyMasked ExtendOnlyAtTheEnd ExtensionNotStored
    lw a1, 0(a0); sext.w a1, a1
    lbu a2, 8(a0); andi a2, a2, 255; addiw a2, a2, 1
    addw a3, s0, s1; addw a3, a3, s2
    addiw a4, s0, 1; sw a4, 16(a0); li a4, 0
# Must not fire: bit 31 may be set, and a doubleword store shows the extension.
    lwu a5, 24(a0); sext.w a5, a5
    addiw a6, s0, 2; sd a6, 32(a0); li a6, 0
    ret
