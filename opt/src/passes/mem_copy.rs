pub fn run(_: &mut rvrun_ir::Function) {}
