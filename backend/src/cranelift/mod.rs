//! Compiles optimized IR through Cranelift.
//!
//! Cranelift selects instructions and allocates registers. Its own optimizer is off: it compiles a
//! third slower, moves floating-point ops, and applies its own alias rules to guest memory.

mod control;
mod env;
mod float;
mod float_branch;
mod float_check;
mod float_half;
pub(crate) mod float_soft;
mod float_state;
mod integer;
mod lowering;
mod machine;
mod marks;
mod memory;
mod stand_in;
mod vector;
mod vector_float;
mod vector_half;
mod vector_masked;
mod vector_shift;
mod vector_shuffle;
mod wide;

use crate::{Code, CompileError};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use rvrun_host::{HostFeatures, has};
use rvrun_ir::{Function, Link};

/// Cranelift's name for each feature that it can use.
const FEATURE_SETTINGS: [(HostFeatures, &str); 13] = [
    (HostFeatures::SSE42, "has_sse42"),
    (HostFeatures::POPCNT, "has_popcnt"),
    (HostFeatures::LZCNT, "has_lzcnt"),
    (HostFeatures::BMI, "has_bmi1"),
    (HostFeatures::BMI2, "has_bmi2"),
    (HostFeatures::AVX, "has_avx"),
    (HostFeatures::AVX2, "has_avx2"),
    (HostFeatures::FMA, "has_fma"),
    (HostFeatures::AVX512F, "has_avx512f"),
    (HostFeatures::AVX512VL, "has_avx512vl"),
    (HostFeatures::AVX512DQ, "has_avx512dq"),
    (HostFeatures::AVX512VBMI, "has_avx512vbmi"),
    (HostFeatures::AVX512BITALG, "has_avx512bitalg"),
];

pub struct Cranelift {
    isa: OwnedTargetIsa,
    context: Context,
}

fn failed(error: impl std::fmt::Debug) -> CompileError {
    CompileError(format!("{error:?}"))
}

impl Cranelift {
    pub fn new() -> Result<Cranelift, CompileError> {
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", "none"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).map_err(failed)?;
        }
        let mut isa = cranelift_native::builder().map_err(failed)?;
        for (feature, name) in FEATURE_SETTINGS {
            isa.set(name, if has(feature) { "true" } else { "false" }).map_err(failed)?;
        }
        let isa = isa.finish(settings::Flags::new(flags)).map_err(failed)?;
        Ok(Cranelift { isa, context: Context::new() })
    }

    pub(crate) fn isa(&self) -> OwnedTargetIsa {
        self.isa.clone()
    }

    /// Compiles `function` into `code`. As a head it polls, but does not count. If `env` is
    /// exact at each access to guest memory, `has_exact_faults` lets registers stand in for stores there.
    pub fn compile(
        &mut self,
        function: &Function,
        link: Link,
        has_exact_faults: bool,
        code: &mut Code,
    ) -> Result<(), CompileError> {
        if !has(HostFeatures::AVX2) && function.has_wide_values() {
            return Err(CompileError("wide ops need AVX2".into()));
        }
        self.context.clear();
        let (symbols, marks) = lowering::lower(function, &mut self.context.func, &*self.isa, has_exact_faults);
        self.context.compile(&*self.isa, &mut ControlPlane::default()).map_err(|error| failed(error.inner))?;
        code.clear();
        if link == Link::Head {
            code.poll();
        }
        machine::finish(&self.context, &symbols, &marks, has_exact_faults, code)
    }
}
