//! Starts the first thread of a program.

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rvrun_frontend::Cpu;
use rvrun_frontend::abi::SP;

use super::clone::HostStack;
use super::exec::{self, Handover};
use super::limits::{self, Limits};
use super::loader::{self, Candidate, Defect, Elf, InitialStack, Strings};
use super::memory::{AddressSpace, Layout};
use super::paths::{HostPath, Root};
use super::process::{Process, Program};
use super::procfs::{self, Identity};
use super::signals::{Actions, Signals};
use super::task::Task;
use super::{Error, Launch, gdb, host, invocation, machine, report};
use crate::engine::{Config, Engine, Hart};

/// Turns this process into the guest. Returns only if the program cannot start.
///
/// Call it on the main thread, before the process has others.
pub fn run(launch: Launch, config: Config) -> Result<Infallible, Error> {
    // The guest may lower RLIMIT_STACK, which must not squeeze rvrun.
    HostStack::new().map_err(Error::host("map a stack"))?.run(|| start(launch, config))
}

/// How the program reached rvrun.
struct Origin {
    /// The program's file, if whoever started rvrun has opened it.
    descriptor: Option<RawFd>,
    limits: Limits,
    is_interpreter: bool,
}

impl Origin {
    /// Also undoes what getting here did to the arguments and the environment.
    fn of(launch: &mut Launch) -> Result<Self, Error> {
        if let Some(text) = &launch.handover {
            let Handover { descriptor, limits, is_interpreter } = Handover::parse(text).ok_or(Error::Handover)?;
            // The program's name, which need not be a path, comes before the guest's arguments.
            launch.argv.drain(..launch.argv.len().min(1));
            launch.environment = launch.environment.iter().map(|entry| exec::reveal(entry)).collect();
            return Ok(Self { descriptor: Some(descriptor), limits, is_interpreter });
        }
        if invocation::keeps_name() && launch.argv.len() > 1 {
            launch.argv.remove(0);
        }
        let is_interpreter = invocation::is_interpreter();
        Ok(Self { descriptor: invocation::program_descriptor(), limits: Limits::default(), is_interpreter })
    }

    fn open(&self, path: &Path) -> Result<Elf, Defect> {
        let candidate = match self.descriptor {
            Some(fd) => {
                host::set_close_on_exec(fd, true).map_err(Defect::Unreadable)?;
                // SAFETY: the descriptor is open, and was left for rvrun alone.
                Candidate::new(unsafe { File::from_raw_fd(fd) })
            }
            None => loader::open(libc::AT_FDCWD, &HostPath::new(path.as_os_str().as_bytes()), 0),
        };
        candidate?.parse()
    }
}

/// Returns the soft limit on the stack, after making it `wanted`.
fn limit_stack(wanted: Option<u64>) -> Result<u64, Error> {
    let [soft, hard] = limits::exchange_host(libc::RLIMIT_STACK, None).map_err(Error::host("read the stack limit"))?;
    let Some(wanted) = wanted else { return Ok(soft) };
    let changed = limits::exchange_host(libc::RLIMIT_STACK, Some([wanted, hard.max(wanted)]));
    changed.map(|_| wanted).map_err(Error::host("make the stack larger than its hard limit"))
}

fn start(mut launch: Launch, config: Config) -> Result<Infallible, Error> {
    let origin = Origin::of(&mut launch)?;
    let in_program = |defect| Error::Program { path: launch.program.clone(), defect };
    let elf = origin.open(&launch.program).map_err(in_program)?;
    let (root, interpreter) = loader::find_interpreter(&elf, &Root::new(launch.root.as_deref()))?;

    let endpoint = config.diagnostics.debugger.clone();
    let reports_at_end = config.diagnostics.reports_at_end();
    let engine = Engine::new(config)?;
    let (mut actions, signals) = (Actions::inherit(), Signals::inherit());
    if reports_at_end {
        actions.defer_deaths();
    }
    let stack_limit = limit_stack(launch.stack_size)?;
    launch.seed.into_iter().for_each(rvrun_frontend::entropy::seed);
    let layout = Layout::new(stack_limit);
    let mut space = AddressSpace::new(Arc::clone(&engine), layout.clone());
    let image = loader::load(&mut space, &elf, interpreter.as_ref(), &origin.limits);
    let image = image.map_err(Defect::Unmappable).map_err(in_program)?;
    drop((elf, interpreter));
    let strings =
        Strings { file_name: launch.program.as_os_str(), arguments: &launch.argv, environment: &launch.environment };
    let stack = InitialStack::build(&mut space, layout.stack_room.end, stack_limit, &image, &strings, engine.isa());
    let stack = stack.map_err(Error::host("map the program's stack"))?;

    let mut cpu = Cpu::new(engine.isa());
    cpu.header.pc = image.interpreter.as_ref().unwrap_or(&image.program).entry;
    cpu.x[SP] = stack.pointer;
    let mut hart = Hart::new(&engine, cpu).map_err(host::errno).map_err(Error::host("start the main thread"))?;

    procfs::set_name(&launch.program);
    let program = Program {
        layout,
        memory: Mutex::new(space),
        stacks: Mutex::default(),
        brakes: Mutex::default(),
        stand_ins: Mutex::default(),
        identity: Identity::publish(&image.program, stack),
        root,
        release: launch.release,
        always_reports_faults: launch.always_reports_faults,
        debugger: endpoint.is_some().then(gdb::Debugger::new),
        own_options: launch.own_options,
        is_interpreter: origin.is_interpreter,
        engine,
    };
    report::mappings(&program, "at the start");
    let process = Process::new(Arc::new(program), origin.limits, Arc::new(Mutex::new(actions)), false);
    let mut task = Task::new(process, signals, machine::VECTOR_ON);
    task.enlist(&mut hart);
    endpoint.iter().try_for_each(|endpoint| gdb::start(&task.process, endpoint))?;
    task.run_to_exit(&mut hart)
}
