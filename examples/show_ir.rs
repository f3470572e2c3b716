//! Prints the IR of some assembly, before and after optimization.
//!
//! `cargo run --example show_ir -- 'slli a0, a0, 1; add a0, a0, a1; ret'`

use rvrun::{Isa, PassSet};
use std::error::Error;

const ADDRESS: u64 = 0x10000;

const SAMPLE: &str = "
    vsetivli zero, 4, e32, m1, ta, ma
    vadd.vv v8, v8, v9
    vadd.vv v8, v8, v9
    ret";

fn main() -> Result<(), Box<dyn Error>> {
    let source = std::env::args().nth(1).unwrap_or(SAMPLE.into());
    let mut function = rvrun::lift(&rvrun::assemble(&source, ADDRESS)?, ADDRESS, &Isa::default())?;
    println!("As lifted, {} ops:\n{function}", function.placed().count());
    rvrun::optimize(&mut function, PassSet::ALL);
    println!("Optimized, {} ops:\n{function}", function.placed().count());
    Ok(())
}
