//! The host's floating-point instructions, under the guest's rounding mode.
//!
//! Rust assumes the default MXCSR, so each is a piece of assembly that the compiler cannot fold or move.

use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Header, Op, Rounding};
use std::arch::asm;
use std::arch::x86_64::{__m128i, _mm_cvtsi64_si128, _mm_cvtsi128_si64};

/// Shows that the host has the instructions, and that MXCSR is the guest's.
#[derive(Clone, Copy)]
pub struct Host(());

/// A chunk of numbers, or one number with zeros above it.
#[derive(Clone, Copy)]
pub struct Register(pub __m128i);

impl Register {
    #[inline(always)]
    pub fn new(bits: u64) -> Register {
        // SAFETY: every x86-64 processor has SSE2.
        Register(unsafe { _mm_cvtsi64_si128(bits as i64) })
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_cvtsi128_si64(self.0) as u64 }
    }
}

/// Defines an instruction whose result replaces its first operand.
macro_rules! instructions {
    ($($name:ident($($operand:ident),*) $text:literal;)*) => {$(
        #[inline(always)]
        pub fn $name(self, mut a: Register, $($operand: Register),*) -> Register {
            // SAFETY: the host has the instruction, which touches only its operands and MXCSR's flags.
            unsafe { asm!($text, a = inout(xmm_reg) a.0, $($operand = in(xmm_reg) $operand.0,)* options(nomem, nostack)) };
            a
        }
    )*};
}

/// Defines a conversion of a double to an integer, and one from an integer.
macro_rules! conversions {
    ($($to:ident $to_text:literal, $from:ident $from_text:literal;)*) => {$(
        #[inline(always)]
        pub fn $to(self, a: Register) -> i64 {
            let integer;
            // SAFETY: the instruction touches only its operands and MXCSR's flags.
            unsafe { asm!($to_text, out(reg) integer, in(xmm_reg) a.0, options(nomem, nostack)) };
            integer
        }

        #[inline(always)]
        pub fn $from(self, integer: i64) -> Register {
            let mut a = Register::new(0);
            // SAFETY: the instruction touches only its operands and MXCSR's flags.
            unsafe { asm!($from_text, inout(xmm_reg) a.0, in(reg) integer, options(nomem, nostack)) };
            a
        }
    )*};
}

impl Host {
    #[inline(always)]
    pub fn of(header: &Header) -> Option<Host> {
        let is_ready = header.is_float_on_host && header.float.mode < Rounding::NearestAway as u8;
        (is_ready && has(HostFeatures::FMA) && has(HostFeatures::F16C)).then_some(Host(()))
    }

    /// An op of the IR, on numbers of `size` bytes.
    #[inline(always)]
    pub fn compute(self, op: Op, size: usize, [a, b, c]: [Register; 3]) -> Register {
        match (op, size) {
            (Op::FAdd, 4) => self.add32(a, b),
            (Op::FAdd, _) => self.add64(a, b),
            (Op::FSub, 4) => self.sub32(a, b),
            (Op::FSub, _) => self.sub64(a, b),
            (Op::FMul, 4) => self.mul32(a, b),
            (Op::FMul, _) => self.mul64(a, b),
            (Op::FDiv, 4) => self.div32(a, b),
            (Op::FDiv, _) => self.div64(a, b),
            (Op::Sqrt, 4) => self.sqrt32(a),
            (Op::Sqrt, _) => self.sqrt64(a),
            (_, 4) => self.fma32(a, b, c),
            _ => self.fma64(a, b, c),
        }
    }

    instructions! {
        add32(b) "addps {a}, {b}";
        add64(b) "addpd {a}, {b}";
        sub32(b) "subps {a}, {b}";
        sub64(b) "subpd {a}, {b}";
        mul32(b) "mulps {a}, {b}";
        mul64(b) "mulpd {a}, {b}";
        div32(b) "divps {a}, {b}";
        div64(b) "divpd {a}, {b}";
        sqrt32() "sqrtps {a}, {a}";
        sqrt64() "sqrtpd {a}, {a}";
        fma32(b, c) "vfmadd213ps {a}, {b}, {c}";
        fma64(b, c) "vfmadd213pd {a}, {b}, {c}";
        unordered32() "cmpunordps {a}, {a}";
        unordered64() "cmpunordpd {a}, {a}";
        half_to_single() "vcvtph2ps {a}, {a}";
        single_to_half() "vcvtps2ph {a}, {a}, 4";
        single_to_double() "cvtps2pd {a}, {a}";
        double_to_single() "cvtpd2ps {a}, {a}";
    }

    conversions! {
        round "cvtsd2si {}, {}", single_of "cvtsi2ss {}, {}";
        truncate "cvttsd2si {}, {}", double_of "cvtsi2sd {}, {}";
    }
}
