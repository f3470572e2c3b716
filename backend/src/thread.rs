//! What translated code keeps for one thread, and how the runtime enters it and is called back.

use crate::{HostCode, Slot, Trampoline, mxcsr, stubs};
use memmap2::{MmapMut, MmapOptions};
use rvrun_ir::{Header, Trap, words};
use std::io;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) const JUMP_CACHE_ENTRIES: usize = 8192;
pub(crate) const SPILL_SLOTS: usize = 8192;

/// How much host stack guest calls may fill before all their frames are dropped.
const STACK_BUDGET: usize = 512 << 10;

/// Maps guest addresses to code for indirect jumps, which probe it inline.
#[repr(C)]
pub struct JumpCache([[u64; 2]; JUMP_CACHE_ENTRIES]);

impl JumpCache {
    pub fn insert(&mut self, pc: u64, code: HostCode) {
        self.0[pc as usize / 2 % JUMP_CACHE_ENTRIES] = [pc, code.0 as u64];
    }

    /// Empties the entry that `pc` belongs in.
    pub fn remove(&mut self, pc: u64) {
        self.0[pc as usize / 2 % JUMP_CACHE_ENTRIES] = [0; 2];
        self.reject_zero();
    }

    /// An entry of zeros is empty, except where the address 0 belongs.
    fn reject_zero(&mut self) {
        self.0[0][0] = 2;
    }
}

/// Lies just before `env`.
#[repr(C, align(64))]
pub(crate) struct Context {
    jump_cache: JumpCache,
    /// The baseline's place for each value.
    spills: [u128; SPILL_SLOTS],
    /// The operands of an op that the evaluator computes. The first becomes its result.
    pub operands: [u128; 4],
    /// Which op that is.
    pub description: [u32; 2],
    stubs: [unsafe extern "C" fn(); stubs::ALL.len()],
    runtime: *mut dyn Callbacks,
    watch: *const mxcsr::watch::Watch,
    /// The stack pointer from before it was aligned for a helper.
    stack: usize,
    /// The stack pointer of the bottom frame.
    bottom: usize,
    /// Code leaves when it polls and finds the stack pointer below this.
    stack_limit: AtomicU64,
}

/// Displacements from `rbp`.
pub(crate) mod at {
    use super::{Context, Header, offset_of};

    /// `rbp` points this far into `env`, so that one-byte displacements reach the 256 bytes after the header.
    const BIAS: i32 = size_of::<Header>() as i32 + 128;

    pub const CONTEXT: i32 = -BIAS - size_of::<Context>() as i32;
    pub const JUMP_CACHE: i32 = CONTEXT + offset_of!(Context, jump_cache) as i32;
    pub const SPILLS: i32 = CONTEXT + offset_of!(Context, spills) as i32;
    pub const OPERANDS: i32 = CONTEXT + offset_of!(Context, operands) as i32;
    /// A store here only keeps a value in its register, and is left out of the machine code.
    pub const NOWHERE: i32 = SPILLS;
    /// A store here gives the next access a mask, for lanes of bytes. The next three places are for wider lanes.
    pub const MASK: i32 = SPILLS + 16;
    /// A store here stands for the passing of a third operand to the next stand-in.
    pub const ADDEND: i32 = SPILLS + 32;
    /// Optimized code has no other use for the baseline's slots.
    pub const HIGH_HALVES: i32 = SPILLS + 48;
    pub const DESCRIPTION: i32 = CONTEXT + offset_of!(Context, description) as i32;
    pub const STUBS: i32 = CONTEXT + offset_of!(Context, stubs) as i32;
    pub const WATCH: i32 = CONTEXT + offset_of!(Context, watch) as i32;
    pub const STACK: i32 = CONTEXT + offset_of!(Context, stack) as i32;
    pub const BOTTOM: i32 = CONTEXT + offset_of!(Context, bottom) as i32;
    pub const STACK_LIMIT: i32 = CONTEXT + offset_of!(Context, stack_limit) as i32;
    pub const FLOAT_FLAGS: i32 = env(offset_of!(Header, float.flags) as u32);
    pub const FLOAT_MODE: i32 = env(offset_of!(Header, float.mode) as u32);

    pub const fn env(offset: u32) -> i32 {
        offset as i32 - BIAS
    }
}

/// What stood in for the code that a direct jump wanted.
#[derive(Clone, Copy)]
pub enum Entrance {
    /// Its stub.
    Slot(Slot),
    Trampoline(Trampoline),
}

/// What translated code asks of its host. After a None or a false, the code leaves by `Trap::Yield`,
/// and no translated code runs before it does. `Header::pc` must then say where the guest is.
pub trait Runtime<E> {
    /// A jump is not linked to code yet, or a head has polled or counted down.
    /// If `must_leave`, a poll would fail now.
    fn enter(&mut self, env: &mut E, cache: &mut JumpCache, entrance: Entrance, must_leave: bool) -> Option<HostCode>;
    /// An indirect jump has missed the cache.
    fn look_up(&mut self, env: &mut E, cache: &mut JumpCache, pc: u64) -> Option<HostCode>;
    fn system_call(&mut self, env: &mut E) -> bool;
}

/// A request from translated code.
#[derive(Clone, Copy)]
pub(crate) enum Request {
    Enter { entrance: Entrance, must_leave: bool },
    LookUp(u64),
    SystemCall,
}

impl Request {
    pub fn enter(entrance: Entrance) -> Request {
        Request::Enter { entrance, must_leave: false }
    }
}

/// A `Runtime`, whatever its `env`.
trait Callbacks {
    /// Returns the code to go on with, or 1 after a system call, or 0 to leave.
    ///
    /// # Safety
    /// `env` must be that of the thread which this runtime runs.
    unsafe fn serve(&mut self, env: *mut Header, cache: &mut JumpCache, request: Request) -> usize;
}

impl<E> Callbacks for &mut dyn Runtime<E> {
    unsafe fn serve(&mut self, env: *mut Header, cache: &mut JumpCache, request: Request) -> usize {
        // SAFETY: the thread's `env` is an `E`, and its code is waiting for this call.
        let env = unsafe { &mut *env.cast() };
        match request {
            Request::Enter { entrance, must_leave } => {
                self.enter(env, cache, entrance, must_leave).map_or(0, |code| code.0)
            }
            Request::LookUp(pc) => self.look_up(env, cache, pc).map_or(0, |code| code.0),
            Request::SystemCall => self.system_call(env).into(),
        }
    }
}

impl Context {
    pub fn env(context: *mut Context) -> *mut Header {
        context.wrapping_add(1).cast()
    }

    /// # Safety
    /// `context` must be that of the running thread, whose translated code is waiting for this call.
    pub unsafe fn serve(context: *mut Context, mut request: Request) -> usize {
        let env = Context::env(context);
        // SAFETY: `Thread::run` set `runtime` for as long as it runs. Only `stack_limit` is shared.
        unsafe {
            let (stack, limit) = ((&raw const request).addr() as u64, &(*context).stack_limit);
            let poll_fails = || stack < limit.load(Ordering::SeqCst);
            if let Request::Enter { must_leave, .. } = &mut request {
                *must_leave = poll_fails();
            }
            mxcsr::leave(&mut *env);
            let answer = (*(*context).runtime).serve(env, &mut (*context).jump_cache, request);
            mxcsr::enter(&mut *env);
            if matches!(request, Request::SystemCall) && poll_fails() { 0 } else { answer }
        }
    }
}

/// Why translated code was left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Left {
    Trap(Trap),
    /// The access to guest memory at this host address faulted. `Header::pc` is stale, and so is
    /// what `Arena::access_at` says was in registers.
    Fault {
        host_pc: usize,
    },
}

/// Where a signal handler resumes translated code that has faulted, with the fault's `rip` in `rax`.
pub fn fault_exit() -> usize {
    stubs::unwind as *const () as usize
}

/// Makes a thread's translated code leave at its next poll. It is valid while the thread exists.
#[derive(Clone, Copy)]
pub struct Doorbell(*const AtomicU64);

// SAFETY: it only reaches an atomic.
unsafe impl Send for Doorbell {}
// SAFETY: it only reaches an atomic.
unsafe impl Sync for Doorbell {}

impl Doorbell {
    /// This is safe in a signal handler.
    ///
    /// # Safety
    /// The thread must still exist.
    pub unsafe fn ring(self) {
        // SAFETY: the thread's mapping holds the atomic.
        unsafe { &*self.0 }.store(u64::MAX, Ordering::SeqCst);
    }
}

/// An `env` of type `E`, and the context of the code that runs on it.
pub struct Thread<E> {
    mapping: MmapMut,
    env: PhantomData<E>,
}

impl<E> Thread<E> {
    /// # Safety
    /// `E` must be `repr(C)` and start with a `Header`.
    pub unsafe fn new(env: E) -> io::Result<Thread<E>> {
        const { assert!(align_of::<E>() <= align_of::<Context>() && !std::mem::needs_drop::<E>()) };
        const { assert!(size_of::<E>() >= words::CARRIED[words::CARRIED.len() - 1] as usize + 8) };
        // Fresh pages are zero and cost nothing until they are used.
        let mapping = MmapOptions::new().len(size_of::<Context>() + size_of::<E>()).map_anon()?;
        let mut thread = Thread { mapping, env: PhantomData };
        // SAFETY: the mapping has room for an aligned `E` after the context.
        unsafe { Context::env(thread.context()).cast::<E>().write(env) };
        // SAFETY: the mapping starts with the context.
        unsafe { (&raw mut (*thread.context()).stubs).write(stubs::ALL) };
        thread.jump_cache().reject_zero();
        Ok(thread)
    }

    fn context(&mut self) -> *mut Context {
        self.mapping.as_mut_ptr().cast()
    }

    pub fn env(&mut self) -> &mut E {
        // SAFETY: `new` put it there, and no code runs on it while `self` is borrowed.
        unsafe { &mut *Context::env(self.context()).cast() }
    }

    pub fn jump_cache(&mut self) -> &mut JumpCache {
        // SAFETY: any bytes are a valid cache, and no code runs on it while `self` is borrowed.
        unsafe { &mut (*self.context()).jump_cache }
    }

    pub fn doorbell(&self) -> Doorbell {
        Doorbell(self.mapping.as_ptr().wrapping_add(offset_of!(Context, stack_limit)).cast())
    }

    /// Forgets that the doorbell has rung. Call it before looking for reasons not to `run`, from
    /// about the same depth of stack, so that no ring is lost.
    pub fn arm(&mut self) {
        let here = 0u8;
        let limit = (&raw const here).addr().saturating_sub(STACK_BUDGET);
        // SAFETY: the mapping holds the atomic.
        unsafe { &*self.doorbell().0 }.store(limit as u64, Ordering::SeqCst);
    }

    /// Runs guest code from `Header::pc` until it leaves.
    ///
    /// # Safety
    /// All code that the cache holds or that `runtime` gives must be live, and made for an `E`.
    pub unsafe fn run(&mut self, mut runtime: &mut dyn Runtime<E>) -> Left {
        let context = self.context();
        let env = Context::env(context);
        let callbacks: *mut (dyn Callbacks + '_) = &raw mut runtime;
        // SAFETY: the pointer is used only until `enter` returns, so its lifetime may be forgotten.
        // The caller vouches for the code, which keeps the convention that `enter` sets up.
        let reason = unsafe {
            (&raw mut (*context).runtime)
                .write(std::mem::transmute::<*mut (dyn Callbacks + '_), *mut dyn Callbacks>(callbacks));
            (&raw mut (*context).watch).write(mxcsr::watch::own());
            mxcsr::enter(&mut *env);
            let reason = stubs::enter((*env).pc, context);
            mxcsr::leave(&mut *env);
            reason
        };
        Trap::ALL.get(reason).map_or(Left::Fault { host_pc: reason }, |&trap| Left::Trap(trap))
    }
}
