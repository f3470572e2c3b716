//! Lifts single blocks for the diagnostics that watch the guest run, and adds their probes to the IR.

use super::{Observer, Traces, registers};
use rvrun_frontend::Cpu;
use rvrun_frontend::lift::{self, Code, Target};
use rvrun_frontend::table::decode;
use rvrun_ir::{Effects, Form, Function, Header, Helper, HelperCall, Inst, MemOp, Op, Type, Value};
use rvrun_opt::{Assumptions, Faults, Memory, Pipeline};

/// Code in which there is only one instruction, so that a block ends after it.
pub struct OneInstruction<'a> {
    pub code: &'a dyn Code,
    pub pc: u64,
}

impl Code for OneInstruction<'_> {
    fn parcel(&self, address: u64) -> Option<u16> {
        self.code.parcel(address)
    }

    fn fetch(&self, pc: u64) -> Option<u32> {
        (pc == self.pc).then(|| self.code.fetch(pc))?
    }
}

impl Observer {
    /// Does what `lift::run` does, or makes a block with whatever the diagnostics need.
    #[inline]
    pub fn lift_block(&self, target: Target, pc: u64, pipeline: &Pipeline, function: &mut Function) {
        if self.diagnostics.needs_blocks() {
            self.lift_observed_block(target, pc, pipeline, function);
        } else {
            lift::run(target, pc, function);
        }
    }

    #[cold]
    fn lift_observed_block(&self, target: Target, pc: u64, pipeline: &Pipeline, function: &mut Function) {
        let alone = OneInstruction { code: target.code, pc };
        let code = if self.diagnostics.one_instruction_per_block { &alone } else { target.code };
        lift::block(Target { code, ..target }, pc, function);
        let is_traced = self.trace_lifted(function, code);
        if is_traced && self.traces().intersects(Traces::OP_OPT | Traces::OF_PASSES) {
            self.optimize(
                function,
                pipeline,
                Assumptions { faults: Faults::Precise, memory: Memory::Device, is_for_host: false },
                true,
            );
        }
        if self.diagnostics.counts {
            self.add_counters(function, code);
        }
        if is_traced && self.traces().intersects(Traces::OF_RUNS) {
            self.add_run_trace(function);
        }
    }

    /// Counts at the start of every stretch of the IR that only a fault can leave halfway.
    fn add_counters(&self, function: &mut Function, code: &dyn Code) {
        let mut records = self.hold();
        let records = &mut *records;
        for block in function.layout.clone() {
            let insts = std::mem::take(&mut function[block].insts);
            let ends: Vec<_> = insts.iter().filter(|&&value| function[value].op.has(Effects::CLOBBERS_ALL)).collect();
            for stretch in insts.split_inclusive(|value| ends.contains(&value)) {
                let starts = stretch.iter().map(|&value| &function[value]).filter(|inst| inst.op == Op::InsnStart);
                let addresses: Vec<u64> = starts.map(|inst| function.address(inst.imm)).collect();
                let name = |pc: u64| records.symbols.find(pc).map_or("(no symbol)", |symbol| &symbol.name);
                for run in addresses.chunk_by(|&a, &b| name(a) == name(b)) {
                    let rows = run.iter().filter_map(|&pc| Some(decode(code.fetch(pc)?)?.row)).collect();
                    let counter = records.counts.add(name(run[0]), rows);
                    let args = [counter, 1].map(|number| constant(function, number));
                    function.append(block, Inst::new(Op::FetchAdd, Form::I64, &args).with_attr(MemOp::U64 as u8));
                }
                function[block].insts.extend(stretch);
            }
        }
    }

    /// Makes the block call `trace_run` first.
    fn add_run_trace(&self, function: &mut Function) {
        let helper = Helper { name: "trace_run", variant: 0, code: trace_run };
        function.calls.push(HelperCall::new(helper).reading(0..size_of::<Cpu>() as u32));
        // The host's unit holds a part of the flags.
        let flags = function.new_inst(Inst::new(Op::RdFlags, Form::None, &[]));
        let observer = constant(function, std::ptr::from_ref(self).expose_provenance() as u64);
        let args = [observer, function.new_address(0), flags];
        let call = function.new_inst(Inst::new(Op::Call, Form::None, &args).with_imm(function.calls.len() as i64 - 1));
        let entry = function.entry();
        function[entry].insts.splice(..0, [flags, call]);
    }
}

fn constant(function: &mut Function, number: u64) -> Value {
    function.new_constant(Type::I64, number.into())
}

/// # Safety
/// `env` must be a `Cpu`, and `observer` the address of the observer of the engine that runs it.
unsafe extern "C" fn trace_run(env: *mut Header, observer: u64, pc: u64, flags: u64, _: u64) -> u64 {
    // SAFETY: the caller vouches for both, and an engine outlives its code.
    let (cpu, observer) = unsafe { (&*env.cast::<Cpu>(), &*(observer as *const Observer)) };
    let (traces, records) = (observer.traces(), observer.hold());
    let mut text = String::new();
    if traces.contains(Traces::EXEC) {
        // SAFETY: the call has no arguments and cannot fail.
        let thread = unsafe { libc::gettid() };
        text += format!("Trace {thread}: {pc:#018x} {}", records.symbols.place(pc).unwrap_or_default()).trim_end();
        text += "\n";
    }
    if traces.intersects(Traces::CPU | Traces::FPU | Traces::VPU) {
        text += &registers::integer(cpu, pc);
    }
    if traces.contains(Traces::FPU) {
        text += &registers::float(cpu, flags);
    }
    if traces.contains(Traces::VPU) {
        text += &registers::vector(cpu);
    }
    records.write(&text);
    0
}
