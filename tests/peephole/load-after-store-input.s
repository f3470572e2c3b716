# Options: --passes=none,+peephole,+liveness
# Applies: LoadAfterStore
# The second instruction takes the first one's result from no register.
    addi a0, a1, 1
    xor a2, a0, a3
# Must not fire: the callee may change a2.
    jalr a7
    xor a4, a2, a3
    ret
