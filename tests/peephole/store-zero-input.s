# Options: --passes=none,+peephole,+liveness
# Applies: LoadAfterStore
# The zero is stored with no temporary.
    li t0, 0
    sd t0, 0(a0)
# Must not fire: t1 is not known.
    sd t1, 8(a0)
    ret
