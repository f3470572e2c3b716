//! Guest threads.
//!
//! The guest's robust list and the address that is cleared at a thread's exit are registered with
//! the host in place of the C library's, so the kernel serves them even after SIGKILL. The library
//! then never learns that the thread is gone, which is why rvrun supplies and frees the stack.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use libc::{CLONE_FILES, CLONE_FS, CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_VM};
use rvrun_frontend::Cpu;
use syscalls::Errno;

use super::HostStack;
use super::request::{Request, flags};
use crate::engine::{Hart, without_signals};
use crate::linux::calls::Call;
use crate::linux::halt::Brake;
use crate::linux::host::{self, Sysno};
use crate::linux::process::Program;
use crate::linux::task::Task;
use crate::linux::{Result, lock};

const REQUIRED: i32 = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD;
const SHARED_UNLESS_DECLINED: i32 = CLONE_FS | CLONE_FILES | CLONE_SYSVSEM;
const OPTIONAL: i32 = libc::CLONE_SETTLS
    | libc::CLONE_PARENT_SETTID
    | libc::CLONE_CHILD_SETTID
    | libc::CLONE_CHILD_CLEARTID
    | libc::CLONE_DETACHED
    | libc::CLONE_PARENT
    | libc::CLONE_PTRACE
    | libc::CLONE_UNTRACED
    | libc::CLONE_IO;

/// Where a new thread reports its id, or why it could not start.
pub type Reply = SyncSender<Result>;

pub fn create(call: &mut Call, request: Request) -> Result {
    let arguments = request.arguments;
    if arguments.flags & flags(REQUIRED) != flags(REQUIRED)
        || !request.has_only(REQUIRED | SHARED_UNLESS_DECLINED | OPTIONAL)
        || request.is_clone3 && arguments.exit_signal != 0
    {
        return Err(Errno::EINVAL);
    }
    let parent = &call.task;
    let task = Task::new(Arc::clone(&parent.process), parent.signals.for_child(false), parent.vector_control);
    let mut cpu = call.cpu.clone();
    request.set_up(&mut cpu);
    parent.process.program.engine.share_memory(rvrun_opt::Memory::Threaded);
    spawn(&parent.process.program, Arc::clone(&task.brake), move |reply| run(task, cpu, request, &reply))
}

fn run(mut task: Task, cpu: Cpu, request: Request, reply: &Reply) {
    let declined = flags(SHARED_UNLESS_DECLINED) & !request.arguments.flags;
    // SAFETY: the call touches no memory.
    let unshared = if declined == 0 { Ok(0) } else { unsafe { host::call(Sysno::unshare, [declined]) } };
    match unshared.and_then(|_| Hart::new(&task.process.program.engine, cpu).map_err(|_| Errno::EAGAIN)) {
        Ok(mut hart) => {
            let id = task.enlist(&mut hart);
            request.register_child(id);
            request.tell_parent(id);
            let _ = reply.send(Ok(id as u64));
            task.run(&mut hart);
        }
        Err(error) => drop(reply.send(Err(error))),
    }
}

/// Runs `body` on a new host thread, and waits for its reply. The thread keeps `brake` to its end.
pub fn spawn(program: &Arc<Program>, brake: Arc<Brake>, body: impl FnOnce(Reply) + 'static) -> Result {
    struct Start {
        program: Arc<Program>,
        brake: Arc<Brake>,
        stack: HostStack,
        body: Box<dyn FnOnce()>,
    }

    if super::allocator::start_counting() {
        // glibc has a signal's action while its first thread starts, so that one must not be the guest's.
        let _ = without_signals(|| std::thread::Builder::new().spawn(|| ())).map(JoinHandle::join);
    }

    extern "C" fn begin(start: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` gave up the box for this thread.
        let Start { program, brake, stack, body } = *unsafe { Box::from_raw(start.cast::<Start>()) };
        body();
        lock(&program.stacks).bequeath(stack);
        drop(brake);
        std::ptr::null_mut()
    }

    let stack = lock(&program.stacks).take().map_err(|_| Errno::EAGAIN)?;
    let range = stack.range();
    let (reply, answer) = mpsc::sync_channel(1);
    let start =
        Box::into_raw(Box::new(Start { program: Arc::clone(program), brake, stack, body: Box::new(|| body(reply)) }));
    // SAFETY: the attributes are initialized before use, and the thread owns its stack and `start`.
    // A body holds only a task that has not yet run, which nothing ties to this thread.
    unsafe {
        let (mut attributes, mut handle) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let attributes = attributes.as_mut_ptr();
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstack(attributes, range.start as *mut c_void, (range.end - range.start) as usize);
        let error =
            super::allocator::inside(|| libc::pthread_create(handle.as_mut_ptr(), attributes, begin, start.cast()));
        libc::pthread_attr_destroy(attributes);
        if error != 0 {
            drop(Box::from_raw(start));
            return Err(Errno::new(error));
        }
    }
    answer.recv().unwrap_or(Err(Errno::EAGAIN))
}
