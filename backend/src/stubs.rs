//! The fixed pieces of assembly between translated code and Rust.

use crate::cranelift::float_soft;
use crate::thread::{Context, Entrance, JUMP_CACHE_ENTRIES, Request, at};
use crate::{Slot, Trampoline, mxcsr};
use rvrun_ir::{Inst, Op, Trap, eval, words};
use std::arch::naked_asm;

/// Masks a guest address to an eighth of its entry's offset in the jump cache.
pub const JUMP_CACHE_MASK: i32 = 2 * (JUMP_CACHE_ENTRIES as i32 - 1);

macro_rules! stubs {
    ($($name:ident = $code:path,)*) => {
        /// Translated code reaches these through the thread's context, which takes no register and no relocation.
        #[derive(Clone, Copy)]
        pub enum Stub { $($name,)* }

        /// In the order of `Stub`.
        pub const ALL: [unsafe extern "C" fn(); [$(Stub::$name),*].len()] = [$($code),*];
    };
}

stubs! {
    Leave = leave,
    LookUp = look_up,
    EnterSlot = enter_slot,
    EnterTrampoline = enter_trampoline,
    SystemCall = system_call,
    CallHelper = call_helper,
    Evaluate = evaluate,
    EvaluateHalves = float_soft::on_halves,
    EvaluateSingles = float_soft::on_singles,
    EvaluateDoubles = float_soft::on_doubles,
    CollectFlags = mxcsr::collect_stub,
    AcquireFloatState = mxcsr::acquire_stub,
    SaveHighHalves = save_high_halves,
    RestoreHighHalves = restore_high_halves,
}

impl Stub {
    /// The displacement from `rbp` of its address.
    pub const fn place(self) -> i32 {
        at::STUBS + 8 * self as i32
    }
}

/// These two move the words of `convention::HOMES` to and from `env`.
macro_rules! store_homes {
    () => {
        "mov [rbp + {carried}], rdi; mov [rbp + {carried} + 8], rsi; mov [rbp + {carried} + 16], rdx
         mov [rbp + {carried} + 24], rcx; mov [rbp + {carried} + 32], r8; mov [rbp + {carried} + 40], r9
         mov [rbp + {resident}], r15"
    };
}

macro_rules! load_homes {
    () => {
        "mov rdi, [rbp + {carried}]; mov rsi, [rbp + {carried} + 8]; mov rdx, [rbp + {carried} + 16]
         mov rcx, [rbp + {carried} + 24]; mov r8, [rbp + {carried} + 32]; mov r9, [rbp + {carried} + 40]
         mov r15, [rbp + {resident}]"
    };
}

/// `naked_asm!` with the operands that those need.
macro_rules! with_homes {
    ($($line:expr),+; $($operands:tt)*) => {
        naked_asm!(
            $($line,)+
            carried = const at::env(words::CARRIED[0]),
            resident = const at::env(words::RESIDENT),
            $($operands)*
        )
    };
}

/// Runs guest code from `pc`, and returns what `unwind` was given. This is the bottom frame.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(pc: u64, context: *mut Context) -> usize {
    with_homes!(
        ".irp register, rbx, rbp, r12, r13, r14, r15",
        "push \\register",
        ".endr",
        "lea rbp, [rsi - ({context})]",
        "mov [rbp + {bottom}], rsp",
        "mov rax, rdi",
        load_homes!(),
        "2: call 3f",
        "jmp 2b",
        "3: mov r10d, eax",
        "and r10d, {mask}",
        "cmp rax, [rbp + r10 * 8 + {cache}]",
        "jne {look_up}",
        "jmp [rbp + r10 * 8 + {cache} + 8]";
        context = const at::CONTEXT,
        bottom = const at::BOTTOM,
        mask = const JUMP_CACHE_MASK,
        cache = const at::JUMP_CACHE,
        look_up = sym look_up,
    )
}

/// Drops all frames and returns from `enter`, with the trap or the faulting address in `rax`.
#[unsafe(naked)]
pub unsafe extern "C" fn unwind() {
    naked_asm!(
        "mov rsp, [rbp + {bottom}]",
        ".irp register, r15, r14, r13, r12, rbp, rbx",
        "pop \\register",
        ".endr",
        "ret",
        bottom = const at::BOTTOM,
    )
}

/// Leaves with the trap in `rax`.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    with_homes!(store_homes!(), "jmp {unwind}"; unwind = sym unwind)
}

/// Defines a stub that passes a request to the runtime, with the argument that `$first` leaves in `rax`, and then
/// leaves or does `$then`.
macro_rules! request_stub {
    ($(#[$doc:meta])* $name:ident, $request:expr, $first:literal, $then:literal) => {
        $(#[$doc])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            unsafe extern "C" fn serve(argument: u64, context: *mut Context) -> usize {
                // SAFETY: translated code passes its own context.
                unsafe { Context::serve(context, $request(argument)) }
            }
            with_homes!(
                $first,
                store_homes!(),
                "mov rdi, rax",
                "lea rsi, [rbp + {context}]",
                "mov rbx, rsp; and rsp, -16; call {serve}; mov rsp, rbx",
                "test rax, rax",
                "jz 2f",
                load_homes!(),
                $then,
                "2: mov eax, {trap}",
                "jmp {unwind}";
                context = const at::CONTEXT,
                serve = sym serve,
                trap = const Trap::Yield as u8,
                unwind = sym unwind,
            )
        }
    };
}

request_stub! {
    /// Jumped to in place of the code for the guest address in `rax`.
    look_up, |pc| Request::LookUp(pc & !1), "", "jmp rax"
}

request_stub! {
    /// Jumped to in place of the code for the slot in `eax`.
    enter_slot, |slot| Request::enter(Entrance::Slot(Slot(slot as u32))), "", "jmp rax"
}

request_stub! {
    /// Called by a trampoline of a bundle.
    enter_trampoline, |end| Request::enter(Entrance::Trampoline(Trampoline(end as usize))), "pop rax", "jmp rax"
}

request_stub! {
    /// Called as guest code is.
    system_call, |_| Request::SystemCall, "", "ret"
}

/// Calls the helper in `rax` for the baseline, with its arguments in `rbx` and `r12` to `r14`.
#[unsafe(naked)]
unsafe extern "C" fn call_helper() {
    with_homes!(
        store_homes!(),
        "lea rdi, [rbp + {env}]; mov rsi, rbx; mov rdx, r12; mov rcx, r13; mov r8, r14",
        "mov rbx, rsp; and rsp, -16; call rax; mov rsp, rbx",
        load_homes!(),
        "ret";
        env = const at::env(0),
    )
}

/// The stubs that keep every register keep only 128 bits of a vector. These two go around them for the rest.
#[unsafe(naked)]
unsafe extern "C" fn save_high_halves() {
    naked_asm!(
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vextracti128 [rbp + {place} + 16 * \\n], ymm\\n, 1",
        ".endr",
        "vzeroupper",
        "ret",
        place = const at::HIGH_HALVES,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn restore_high_halves() {
    naked_asm!(
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vinserti128 ymm\\n, ymm\\n, [rbp + {place} + 16 * \\n], 1",
        ".endr",
        "ret",
        place = const at::HIGH_HALVES,
    )
}

/// What `evaluate` needs to know of an instruction.
pub fn describe(inst: &Inst) -> i64 {
    let form = inst.op.info().forms.iter().position(|&form| form == inst.form).unwrap_or(0);
    inst.imm << 24 | i64::from(inst.attr) << 16 | (form as i64) << 8 | inst.op as i64
}

/// Computes the instruction of `Context::description` on `Context::operands`. It keeps every register.
#[unsafe(naked)]
pub unsafe extern "C" fn evaluate() {
    naked_asm!(
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx",
        "push \\register",
        ".endr",
        "mov rbx, rsp",
        "sub rsp, 256",
        "and rsp, -16",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movaps [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "lea rdi, [rbp + {context}]",
        "call {compute}",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movaps xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "mov rsp, rbx",
        ".irp register, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
        "pop \\register",
        ".endr",
        "ret",
        context = const at::CONTEXT,
        compute = sym compute,
    )
}

unsafe extern "C" fn compute(context: *mut Context) {
    // SAFETY: translated code passes its own context, and is waiting for this call. It may have stored
    // the description in halves, which one load would have to wait for.
    let ([low, high], operands, float) = unsafe {
        let description = (*context).description.each_ref().map(|half| std::ptr::read_volatile(half));
        (description, &mut (*context).operands, &mut (*Context::env(context)).float)
    };
    let [op, form, attr, imm] = low.to_le_bytes();
    let op = Op::ALL[usize::from(op)];
    let inst = Inst::new(op, op.info().forms[usize::from(form)], &[]);
    let inst = inst.with_attr(attr).with_imm(i64::from(high) << 8 | i64::from(imm));
    // Code stores only the bytes of each operand's type. To load more would also wait for that store to retire.
    let mut args = [0; 4];
    for (index, slot) in op.info().args.iter().enumerate() {
        let (arg, operand) = (&mut args[index], &operands[index]);
        let place = std::ptr::from_ref(operand);
        // SAFETY: each of these types is no larger than the operand, and any bits make one.
        *arg = unsafe {
            match slot.ty(inst.form).bytes() {
                4 => place.cast::<u32>().read_volatile().into(),
                8 => place.cast::<u64>().read_volatile().into(),
                _ => *operand,
            }
        };
    }
    operands[0] = eval::compute(&inst, args, float);
}
