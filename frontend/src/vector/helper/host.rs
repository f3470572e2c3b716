//! The host's scalar floating-point instructions, under the guest's rounding mode.
//!
//! Rust assumes the default MXCSR, so each is a piece of assembly that the compiler cannot fold or move.

use rvrun_ir::Rounding;
use rvrun_ir::float::flags;
use std::arch::asm;
use std::arch::x86_64::{__m128i, _mm_cvtsi64_si128, _mm_cvtsi128_si64};

const FLAGS: u32 = 0x3f;
/// The guest's flags for MXCSR's invalid, denormal, zero, overflow, underflow and precision. Invalid
/// operations are redone in software, and integer helpers may leave that flag behind, so it does not count.
const GUEST_FLAGS: [u8; 64] = {
    let meanings = [0, 0, flags::DIVIDE_BY_ZERO, flags::OVERFLOW, flags::UNDERFLOW, flags::INEXACT];
    let mut table = [0; 64];
    let mut index = 1_usize;
    while index < 64 {
        table[index] = table[index & (index - 1)] | meanings[index.trailing_zeros() as usize];
        index += 1;
    }
    table
};

fn read_mxcsr() -> u32 {
    let mut mxcsr = 0;
    // SAFETY: it only writes the variable.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mxcsr, options(nostack, preserves_flags)) };
    mxcsr
}

fn write_mxcsr(mxcsr: u32) {
    // SAFETY: exceptions stay masked, and only this module's assembly computes until `Host::leave`.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mxcsr, options(nostack, readonly)) };
}

/// Shows that the host has the instructions, and that MXCSR is ready for them.
#[derive(Clone, Copy)]
pub struct Host {
    to_restore: Option<u32>,
}

/// A floating-point number in the low bits of a host register, with zeros above.
#[derive(Clone, Copy)]
pub struct Register(__m128i);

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
    /// Prepares MXCSR, unless the host cannot round that way. `raised` are the guest's flags so far.
    ///
    /// Under translated code the mode is right already. Flags in MXCSR may be the guest's or, under
    /// the evaluator, stray ones: they can stay only if they make no difference.
    #[inline]
    pub fn enter(rounding: Rounding, raised: u8) -> Option<Host> {
        let control = match rounding {
            Rounding::NearestEven => 0x1f80,
            Rounding::Down => 0x3f80,
            Rounding::Up => 0x5f80,
            Rounding::TowardZero => 0x7f80,
            _ => return None,
        };
        if !(is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")) {
            return None;
        }
        let mxcsr = read_mxcsr();
        if mxcsr & !FLAGS == control && GUEST_FLAGS[(mxcsr & FLAGS) as usize] & !raised == 0 {
            return Some(Host { to_restore: None });
        }
        write_mxcsr(control);
        Some(Host { to_restore: Some(mxcsr) })
    }

    /// Returns the flags that have been raised.
    #[inline]
    pub fn leave(self) -> u8 {
        let raised = GUEST_FLAGS[(read_mxcsr() & FLAGS) as usize];
        if let Some(mxcsr) = self.to_restore {
            write_mxcsr(mxcsr);
        }
        raised
    }

    instructions! {
        add32(b) "addss {a}, {b}";
        add64(b) "addsd {a}, {b}";
        sub32(b) "subss {a}, {b}";
        sub64(b) "subsd {a}, {b}";
        mul32(b) "mulss {a}, {b}";
        mul64(b) "mulsd {a}, {b}";
        div32(b) "divss {a}, {b}";
        div64(b) "divsd {a}, {b}";
        sqrt32() "sqrtss {a}, {a}";
        sqrt64() "sqrtsd {a}, {a}";
        fma32(b, c) "vfmadd213ss {a}, {b}, {c}";
        fma64(b, c) "vfmadd213sd {a}, {b}, {c}";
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
