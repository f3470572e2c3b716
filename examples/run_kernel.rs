//! Checks a vector kernel against Rust, at each vector length and under each engine.
//!
//! `cargo run --example run_kernel`

use rvrun::{Engine, Isa, Options, Routine, Stop};
use std::error::Error;

/// `void saxpy(size_t n, const float *x, float *y, float a)` adds `a * x[i]` to each `y[i]`.
const SAXPY: &str = "
    next:
    vsetvli t0, a0, e32, m4, ta, ma
    vle32.v v0, (a1)
    vle32.v v8, (a2)
    vfmacc.vf v8, fa0, v0
    vse32.v v8, (a2)
    sh2add a1, t0, a1
    sh2add a2, t0, a2
    sub a0, a0, t0
    bnez a0, next
    ret";

const FA0: usize = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let code = rvrun::assemble(SAXPY, 0)?;
    let (a, x) = (0.3_f32, Vec::from_iter((0..1001).map(|index| (index as f32).sqrt())));
    let expected: Vec<f32> = x.iter().map(|&x| a.mul_add(x, 1.0)).collect();
    for vlen in [128, 256, 512, 1024] {
        for engine in [Engine::Interpreter, Engine::Baseline, Engine::Jit] {
            let isa = Isa::from_cpu(&format!("rva23u64,vlen={vlen}"))?;
            let mut routine = Routine::new(&code, Options { isa, engine, ..Options::default() })?;
            let mut y = vec![1.0_f32; x.len()];
            // A single in a register has ones above it.
            routine.cpu().f[FA0] = u64::from(a.to_bits()) | u64::MAX << 32;
            // SAFETY: the kernel reads `x` and updates `y`, which both have the length that it is given.
            let stop = unsafe { routine.call(&[x.len() as u64, x.as_ptr() as u64, y.as_mut_ptr() as u64]) };
            assert_eq!((stop, &y), (Stop::Returned, &expected));
            println!("vlen {vlen:4}, {engine:?}: all {} results are right", y.len());
        }
    }
    Ok(())
}
