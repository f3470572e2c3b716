pub fn run(_: &mut rvrun_ir::Function, _: crate::Faults) {}
