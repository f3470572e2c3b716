//! The stopped guest, as `gdbstub` sees it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use gdbstub::common::{Signal, Tid};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::base::single_register_access::{SingleRegisterAccess, SingleRegisterAccessOps};
use gdbstub::target::ext::breakpoints::*;
use gdbstub::target::ext::target_description_xml_override::*;
use gdbstub::target::ext::{auxv::AuxvOps, exec_file::ExecFileOps, host_io::HostIoOps};
use gdbstub::target::{Target, TargetResult};
use rustc_hash::FxHashMap;
use rvrun_frontend::{Cpu, memory};

use super::board::{Debugger, Order, Place, Watchpoint};
use super::registers::{self, Core, Register, Riscv64};
use super::signals;
use crate::linux::process::Program;

pub struct Guest {
    pub program: Arc<Program>,
    /// Those that gdb has opened, by their numbers.
    pub files: Vec<Option<File>>,
    pub has_ended: bool,
    /// The orders for the next `resume`, and the one for all other threads.
    orders: FxHashMap<Tid, (Order, Option<Signal>)>,
    usual_order: Order,
}

/// Answers a request for a part of `whole`.
pub fn copy_part(whole: &[u8], offset: u64, length: usize, buffer: &mut [u8]) -> usize {
    let rest = whole.get(offset as usize..).unwrap_or_default();
    let count = rest.len().min(length).min(buffer.len());
    buffer[..count].copy_from_slice(&rest[..count]);
    count
}

impl Guest {
    pub fn new(program: &Arc<Program>) -> Self {
        let (files, orders, usual_order) = Default::default();
        Self { program: Arc::clone(program), files, has_ended: false, orders, usual_order }
    }

    pub fn debugger(&self) -> &Debugger {
        self.program.debugger.as_ref().expect("only a program with a debugger is served")
    }

    fn read<T>(&self, tid: Tid, read: impl FnOnce(&Cpu) -> T) -> TargetResult<T, Self> {
        Ok(read(&self.debugger().board().threads.get(&tid).ok_or(())?.cpu))
    }

    /// A system call is using the registers of a thread that is in one.
    fn write(&self, tid: Tid, write: impl FnOnce(&mut Cpu) -> Option<()>) -> TargetResult<(), Self> {
        let mut board = self.debugger().board();
        let thread = board.threads.get_mut(&tid).filter(|thread| thread.place == Place::Parked);
        Ok(thread.and_then(|thread| write(&mut thread.cpu)).ok_or(())?)
    }

    fn set_breakpoint(&self, pc: u64, is_added: bool) -> TargetResult<bool, Self> {
        let mut board = self.debugger().board();
        let has_changed = edit(&mut board.breakpoints, pc, is_added);
        self.program.engine.set_breakpoint(pc, board.breakpoints.contains(&pc));
        Ok(has_changed)
    }

    fn set_watchpoint(&self, start: u64, length: u64, kind: WatchKind, is_added: bool) -> TargetResult<bool, Self> {
        let watchpoint = Watchpoint { range: start..start.saturating_add(length), kind };
        Ok(edit(&mut self.debugger().board().watchpoints, watchpoint, is_added))
    }
}

/// Adds or removes one item, and says whether the list has changed.
fn edit<T: PartialEq>(list: &mut Vec<T>, item: T, is_added: bool) -> bool {
    if is_added {
        list.push(item);
        return true;
    }
    list.iter().position(|other| *other == item).map(|index| list.remove(index)).is_some()
}

impl Target for Guest {
    type Arch = Riscv64;
    type Error = io::Error;

    fn base_ops(&mut self) -> BaseOps<'_, Riscv64, io::Error> {
        BaseOps::MultiThread(self)
    }

    supports!(support_breakpoints BreakpointsOps, support_target_description_xml_override TargetDescriptionXmlOverrideOps);
    supports!(support_host_io HostIoOps, support_exec_file ExecFileOps, support_auxv AuxvOps);
}

impl TargetDescriptionXmlOverride for Guest {
    fn target_description_xml(
        &self,
        _: &[u8],
        offset: u64,
        length: usize,
        out: &mut [u8],
    ) -> TargetResult<usize, Self> {
        Ok(copy_part(registers::describe(self.program.engine.isa()).as_bytes(), offset, length, out))
    }
}

impl MultiThreadBase for Guest {
    fn read_registers(&mut self, core: &mut Core, tid: Tid) -> TargetResult<(), Self> {
        self.read(tid, |cpu| *core = Core { x: cpu.x, pc: cpu.header.pc })
    }

    fn write_registers(&mut self, core: &Core, tid: Tid) -> TargetResult<(), Self> {
        self.write(tid, |cpu| {
            cpu.x[1..].copy_from_slice(&core.x[1..]);
            cpu.header.pc = core.pc & !1;
            Some(())
        })
    }

    fn read_addrs(&mut self, start: u64, bytes: &mut [u8], _: Tid) -> TargetResult<usize, Self> {
        let loaded = (start..self.program.layout.limit).map_while(|address| memory::load::<u8>(address).ok());
        let count = bytes.iter_mut().zip(loaded).map(|(place, byte)| *place = byte).count();
        Ok(Some(count).filter(|&count| count != 0 || bytes.is_empty()).ok_or(())?)
    }

    fn write_addrs(&mut self, start: u64, bytes: &[u8], _: Tid) -> TargetResult<(), Self> {
        let end = start.checked_add(bytes.len() as u64).filter(|&end| end <= self.program.layout.limit).ok_or(())?;
        if memory::write(start, bytes).is_err() {
            // The kernel writes even to read-only pages this way, as it does for `ptrace`.
            File::options().write(true).open("/proc/thread-self/mem")?.write_all_at(bytes, start)?;
        }
        self.program.engine.forget_code(start..end);
        Ok(())
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> io::Result<()> {
        self.debugger().board().threads.keys().copied().for_each(list);
        Ok(())
    }

    fn support_single_register_access(&mut self) -> Option<SingleRegisterAccessOps<'_, Tid, Self>> {
        Some(self)
    }

    supports!(support_resume MultiThreadResumeOps);
}

impl SingleRegisterAccess<Tid> for Guest {
    fn read_register(&mut self, tid: Tid, register: Register, out: &mut [u8]) -> TargetResult<usize, Self> {
        self.read(tid, |cpu| copy_part(&register.read(cpu), 0, usize::MAX, out))
    }

    fn write_register(&mut self, tid: Tid, register: Register, bytes: &[u8]) -> TargetResult<(), Self> {
        self.write(tid, |cpu| register.write(cpu, bytes))
    }
}

impl MultiThreadResume for Guest {
    fn resume(&mut self) -> io::Result<()> {
        self.debugger().change(|board| {
            // An interrupt or the end of the process may have come while it was stopped.
            if board.event.is_some() {
                return;
            }
            board.first_order = self.usual_order;
            for (tid, thread) in &mut board.threads {
                let (order, signal) = self.orders.get(tid).copied().unwrap_or((self.usual_order, None));
                (thread.order, thread.signal) = (order, signal.and_then(signals::from_gdb).or(thread.signal));
            }
        });
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> io::Result<()> {
        self.orders.clear();
        self.usual_order = Order::Continue;
        Ok(())
    }

    fn set_resume_action_continue(&mut self, tid: Tid, signal: Option<Signal>) -> io::Result<()> {
        self.orders.insert(tid, (Order::Continue, signal));
        Ok(())
    }

    supports!(support_single_step MultiThreadSingleStepOps, support_scheduler_locking MultiThreadSchedulerLockingOps);
}

impl MultiThreadSingleStep for Guest {
    fn set_resume_action_step(&mut self, tid: Tid, signal: Option<Signal>) -> io::Result<()> {
        self.orders.insert(tid, (Order::Step, signal));
        Ok(())
    }
}

impl MultiThreadSchedulerLocking for Guest {
    fn set_resume_action_scheduler_lock(&mut self) -> io::Result<()> {
        self.usual_order = Order::Stop;
        Ok(())
    }
}

impl Breakpoints for Guest {
    supports!(support_sw_breakpoint SwBreakpointOps, support_hw_breakpoint HwBreakpointOps);
    supports!(support_hw_watchpoint HwWatchpointOps);
}

impl SwBreakpoint for Guest {
    fn add_sw_breakpoint(&mut self, pc: u64, _: usize) -> TargetResult<bool, Self> {
        self.set_breakpoint(pc, true)
    }

    fn remove_sw_breakpoint(&mut self, pc: u64, _: usize) -> TargetResult<bool, Self> {
        self.set_breakpoint(pc, false)
    }
}

impl HwBreakpoint for Guest {
    fn add_hw_breakpoint(&mut self, pc: u64, kind: usize) -> TargetResult<bool, Self> {
        self.add_sw_breakpoint(pc, kind)
    }

    fn remove_hw_breakpoint(&mut self, pc: u64, kind: usize) -> TargetResult<bool, Self> {
        self.remove_sw_breakpoint(pc, kind)
    }
}

impl HwWatchpoint for Guest {
    fn add_hw_watchpoint(&mut self, start: u64, length: u64, kind: WatchKind) -> TargetResult<bool, Self> {
        self.set_watchpoint(start, length, kind, true)
    }

    fn remove_hw_watchpoint(&mut self, start: u64, length: u64, kind: WatchKind) -> TargetResult<bool, Self> {
        self.set_watchpoint(start, length, kind, false)
    }
}
