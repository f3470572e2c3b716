//! The fixed pieces of assembly between translated code and Rust.

use crate::Slot;
use crate::thread::{Context, JUMP_CACHE_ENTRIES, Request, at};
use rvrun_ir::{Inst, Op, Trap, eval};
use std::arch::naked_asm;

/// Masks a guest address to an eighth of its entry's offset in the jump cache.
pub const JUMP_CACHE_MASK: i32 = 2 * (JUMP_CACHE_ENTRIES as i32 - 1);

/// Runs guest code from `pc`, and returns what `leave` was given. This is the bottom frame.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(pc: u64, context: *mut Context) -> usize {
    naked_asm!(
        ".irp register, rbx, rbp, r12, r13, r14, r15, rax",
        "push \\register",
        ".endr",
        "lea r15, [rsi - ({context})]",
        "mov [r15 + {bottom}], rsp",
        "2: call 3f",
        "mov rdi, rax",
        "jmp 2b",
        "3: mov ecx, edi",
        "and ecx, {mask}",
        "cmp rdi, [r15 + rcx * 8 + {cache}]",
        "jne {look_up}",
        "jmp [r15 + rcx * 8 + {cache} + 8]",
        context = const at::CONTEXT,
        bottom = const at::BOTTOM,
        mask = const JUMP_CACHE_MASK,
        cache = const at::JUMP_CACHE,
        look_up = sym look_up,
    )
}

/// Drops all frames and returns from `enter`, with the trap or the faulting address in `rdi`.
#[unsafe(naked)]
pub unsafe extern "C" fn leave() {
    naked_asm!(
        "mov rsp, [r15 + {bottom}]",
        ".irp register, rax, r15, r14, r13, r12, rbp, rbx",
        "pop \\register",
        ".endr",
        "mov rax, rdi",
        "ret",
        bottom = const at::BOTTOM,
    )
}

/// Defines a stub that passes a request to the runtime, and then leaves or does `$then`.
macro_rules! request_stub {
    ($(#[$doc:meta])* $name:ident, $request:expr, $then:literal) => {
        $(#[$doc])*
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            unsafe extern "C" fn serve(argument: u64, context: *mut Context) -> usize {
                // SAFETY: translated code passes its own context.
                unsafe { Context::serve(context, $request(argument)) }
            }
            naked_asm!(
                "push rax",
                "lea rsi, [r15 + {context}]",
                "call {serve}",
                "pop rcx",
                "mov edi, {trap}",
                "test rax, rax",
                "jz {leave}",
                $then,
                context = const at::CONTEXT,
                serve = sym serve,
                trap = const Trap::Yield as u8,
                leave = sym leave,
            )
        }
    };
}

request_stub! {
    /// Jumped to in place of the code for the guest address in `rdi`.
    look_up, |pc| Request::LookUp(pc & !1), "jmp rax"
}

request_stub! {
    /// Jumped to in place of the code for the slot in `edi`.
    enter_slot, |slot| Request::EnterSlot { slot: Slot(slot as u32), must_leave: false }, "jmp rax"
}

request_stub! {
    /// Called as a C function.
    system_call, |_| Request::SystemCall, "ret"
}

/// What `evaluate` needs to know of an instruction.
pub fn describe(inst: &Inst) -> i64 {
    let form = inst.op.info().forms.iter().position(|&form| form == inst.form).unwrap_or(0);
    inst.imm << 24 | i64::from(inst.attr) << 16 | (form as i64) << 8 | inst.op as i64
}

/// Computes the instruction described in `rdi` on `Context::operands`. It keeps every register, and
/// takes the stack at any alignment.
#[unsafe(naked)]
pub unsafe extern "C" fn evaluate() {
    naked_asm!(
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp",
        "push \\register",
        ".endr",
        "mov rbp, rsp",
        "sub rsp, 256",
        "and rsp, -16",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movaps [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "lea rsi, [r15 + {context}]",
        "call {compute}",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movaps xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "mov rsp, rbp",
        ".irp register, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
        "pop \\register",
        ".endr",
        "ret",
        context = const at::CONTEXT,
        compute = sym compute,
    )
}

unsafe extern "C" fn compute(description: i64, context: *mut Context) {
    let [op, form, attr, ..] = description.to_le_bytes();
    let op = Op::ALL[usize::from(op)];
    let inst = Inst::new(op, op.info().forms[usize::from(form)], &[]).with_attr(attr).with_imm(description >> 24);
    // SAFETY: translated code passes its own context, and is waiting for this call.
    let (operands, float) = unsafe { (&mut (*context).operands, &mut (*Context::env(context)).float) };
    // Code stores only the bytes of each operand's type. To load more would also wait for that store to retire.
    let mut args = [0; 4];
    for ((arg, operand), slot) in args.iter_mut().zip(&*operands).zip(op.info().args) {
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
