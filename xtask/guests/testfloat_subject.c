/* The functions that Berkeley TestFloat tests, each as one RISC-V instruction. With STATIC_MODES the
 * rounding mode stands in the instruction, and otherwise in frm. SoftFloat numbers the modes and
 * the flags as RISC-V does. */
#include "platform.h"
#include "subjfloat.h"

static uint_fast8_t mode;

#define EXECUTE(text, a, b, c) ({ \
    uint64_t result; \
    __asm__ volatile(text : "=r"(result) : "r"((uint64_t)(a)), "r"((uint64_t)(b)), "r"((uint64_t)(c)) : "ft0", "ft1", "ft2"); \
    result; \
})

#define WITH(rm, head, tail, ...) EXECUTE(head ", " rm ";" tail, __VA_ARGS__)

#ifdef STATIC_MODES
#define ROUNDED(...) (mode == 0 ? WITH("rne", __VA_ARGS__) : mode == 1 ? WITH("rtz", __VA_ARGS__) : \
    mode == 2 ? WITH("rdn", __VA_ARGS__) : mode == 3 ? WITH("rup", __VA_ARGS__) : WITH("rmm", __VA_ARGS__))
#else
#define ROUNDED(...) WITH("dyn", __VA_ARGS__)
#endif

void subjfloat_setRoundingMode(uint_fast8_t chosen) {
    mode = chosen;
#ifdef STATIC_MODES
    chosen = (chosen + 1) % 4; /* An instruction that heeds frm must be caught. */
#endif
    EXECUTE("fsrm %0, %1", chosen, 0, 0);
}

uint_fast8_t subjfloat_clearExceptionFlags(void) { return EXECUTE("fsflags %0, zero", 0, 0, 0); }

/* A format is its width, its letter in arithmetic and its letter in moves. */
#define IN(m) "fmv." m ".x ft0, %1; fmv." m ".x ft1, %2; fmv." m ".x ft2, %3;"
#define OUT(m) "fmv.x." m " %0, ft0"
#define F(n) float##n##_t

#define BINARY(n, s, m, name) \
    F(n) subj_f##n##_##name(F(n) a, F(n) b) { return (F(n)){ROUNDED(IN(m) "f" #name "." s " ft0, ft0, ft1", OUT(m), a.v, b.v, 0)}; }

#define UNARY(n, m, name, op, to, to_m) \
    F(to) subj_f##n##_##name(F(n) a) { return (F(to)){ROUNDED(IN(m) op " ft0, ft0", OUT(to_m), a.v, 0, 0)}; }

#define COMPARE(n, s, m, name, op) \
    bool subj_f##n##_##name(F(n) a, F(n) b) { return EXECUTE(IN(m) op "." s " %0, ft0, ft1", a.v, b.v, 0); }

#define FROM_INTEGER(n, s, m, name, type, letters) \
    F(n) subj_##name##_to_f##n(type a) { return (F(n)){ROUNDED("fcvt." s "." letters " ft0, %1", OUT(m), a, 0, 0)}; }

#define TO_INTEGER(n, s, m, name, type, cut, letters, number) \
    type subj_f##n##_to_##name(F(n) a) { \
        subjfloat_setRoundingMode(number); \
        return (cut)ROUNDED(IN(m) "fcvt." letters "." s " %0, ft0", "", a.v, 0, 0); \
    }

/* TestFloat has a function for each mode of these. */
#define IN_MODE(n, s, m, name, number) \
    TO_INTEGER(n, s, m, i32_rx_##name, int_fast32_t, int32_t, "w", number) \
    TO_INTEGER(n, s, m, ui32_rx_##name, uint_fast32_t, uint32_t, "wu", number) \
    TO_INTEGER(n, s, m, i64_rx_##name, int_fast64_t, int64_t, "l", number) \
    TO_INTEGER(n, s, m, ui64_rx_##name, uint_fast64_t, uint64_t, "lu", number) \
    F(n) subj_f##n##_roundToInt_r_##name(F(n) a) { \
        subjfloat_setRoundingMode(number); \
        return (F(n)){ROUNDED(IN(m) "fround." s " ft0, ft0", OUT(m), a.v, 0, 0)}; \
    }

#define FORMAT(n, s, m) \
    BINARY(n, s, m, add) BINARY(n, s, m, sub) BINARY(n, s, m, mul) BINARY(n, s, m, div) \
    UNARY(n, m, sqrt, "fsqrt." s, n, m) UNARY(n, m, roundToInt_x, "froundnx." s, n, m) \
    COMPARE(n, s, m, eq, "feq") COMPARE(n, s, m, le, "fle") COMPARE(n, s, m, lt, "flt") \
    COMPARE(n, s, m, le_quiet, "fleq") COMPARE(n, s, m, lt_quiet, "fltq") \
    FROM_INTEGER(n, s, m, i32, int32_t, "w") FROM_INTEGER(n, s, m, ui32, uint32_t, "wu") \
    FROM_INTEGER(n, s, m, i64, int64_t, "l") FROM_INTEGER(n, s, m, ui64, uint64_t, "lu") \
    IN_MODE(n, s, m, near_even, 0) IN_MODE(n, s, m, minMag, 1) IN_MODE(n, s, m, min, 2) \
    IN_MODE(n, s, m, max, 3) IN_MODE(n, s, m, near_maxMag, 4) \
    F(n) subj_f##n##_mulAdd(F(n) a, F(n) b, F(n) c) { \
        return (F(n)){ROUNDED(IN(m) "fmadd." s " ft0, ft0, ft1, ft2", OUT(m), a.v, b.v, c.v)}; \
    }

FORMAT(16, "h", "h")
FORMAT(32, "s", "w")
FORMAT(64, "d", "d")
UNARY(16, "h", to_f32, "fcvt.s.h", 32, "w")
UNARY(16, "h", to_f64, "fcvt.d.h", 64, "d")
UNARY(32, "w", to_f16, "fcvt.h.s", 16, "h")
UNARY(32, "w", to_f64, "fcvt.d.s", 64, "d")
UNARY(64, "d", to_f16, "fcvt.h.d", 16, "h")
UNARY(64, "d", to_f32, "fcvt.s.d", 32, "w")
