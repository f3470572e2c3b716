//! The convention that both tiers keep, and the sequences by which code polls, calls and leaves.
//!
//! - `rbp` points into the running [`Thread`](crate::Thread).
//! - Wherever code is entered or left, the words of `env` in [`HOMES`] are in their registers, and all
//!   others are in memory. No other register is preserved, and the stack has any alignment.
//! - A guest call is a host `call`, and a guest return is a host `ret` with the guest's address in
//!   `rax`. A caller that expected another address returns in turn, and the bottom frame looks the
//!   address up. So dropping all host frames is always right.

use crate::Code;
use crate::assembler::{R11, RAX, Reg};
use crate::code::{Relocation, Transfer};
use crate::stubs::{JUMP_CACHE_MASK, Stub};
use crate::thread::at;
use rvrun_ir::{Link, Trap, words};
use std::ops::Range;

/// The offset of each word that has a register. The carried ones are in those of Cranelift's
/// arguments, and the resident one is in its pinned register.
pub const HOMES: [(u32, Reg); 7] = {
    let [a, b, c, d, e, f] = words::CARRIED;
    [(a, 7), (b, 6), (c, 2), (d, 1), (e, 8), (f, 9), (words::RESIDENT, 15)]
};

/// The register of the word at `offset`.
#[inline]
pub fn home_of(offset: u32) -> Option<Reg> {
    const BY_WORD: [Option<Reg>; words::COUNT] = {
        let (mut table, mut index) = ([None; _], 0);
        while index < HOMES.len() {
            table[HOMES[index].0 as usize / 8] = Some(HOMES[index].1);
            index += 1;
        }
        table
    };
    // An offset that is not a multiple of eight becomes a large index.
    BY_WORD.get(offset.rotate_right(3) as usize).copied().flatten()
}

/// Whether the word at `offset` shares a byte with `bytes`.
pub fn overlaps_word(bytes: &Range<u32>, offset: u32) -> bool {
    (offset < bytes.end) & (bytes.start < offset + 8)
}

impl Code {
    /// Sets the carry flag if the code must leave. One comparison catches both an interrupt and a
    /// host stack that has grown too deep.
    pub(crate) fn test_doorbell(&mut self) {
        x64!(self; cmp rsp, [rbp + at::STACK_LIMIT]);
    }

    pub(crate) fn poll(&mut self) {
        self.test_doorbell();
        x64!(self; jb DWORD 0);
        self.relocate(Relocation::OwnStub);
    }

    pub(crate) fn call_stub(&mut self, stub: Stub) {
        x64!(self; call QWORD [rbp + stub.place()]);
    }

    pub(crate) fn jump_to_stub(&mut self, stub: Stub) {
        x64!(self; jmp QWORD [rbp + stub.place()]);
    }

    /// Has `stub` compute the op of that description on the context's operands. This keeps every register.
    pub(crate) fn call_evaluator(&mut self, stub: Stub, description: i64) {
        if let Ok(short) = i32::try_from(description) {
            x64!(self; mov QWORD [rbp + at::DESCRIPTION], short);
        } else {
            x64!(self; mov DWORD [rbp + at::DESCRIPTION], description as i32);
            x64!(self; mov DWORD [rbp + at::DESCRIPTION + 4], (description >> 32) as i32);
        }
        self.call_stub(stub);
    }

    pub(crate) fn leave(&mut self, trap: Trap) {
        self.load_constant(RAX, trap as i64);
        self.jump_to_stub(Stub::Leave);
    }

    /// Has the jump, branch or call that was just emitted lead to the guest's code at `target`.
    pub(crate) fn link(&mut self, target: i64, link: Link, kind: Transfer) {
        self.relocate(Relocation::Link { target, link, kind });
    }

    /// Puts in `r11` the code for the guest address in `rax`, or the stub that finds it.
    fn probe_jump_cache(&mut self) {
        x64!(self
            ; mov r10d, eax
            ; and r10d, JUMP_CACHE_MASK
            ; mov r11, [rbp + r10 * 8 + at::JUMP_CACHE + 8]
            ; cmp rax, [rbp + r10 * 8 + at::JUMP_CACHE]
            ; cmovne r11, [rbp + Stub::LookUp.place()]
        );
    }

    /// Goes on at the guest address in `rax`.
    pub(crate) fn jump_indirect(&mut self) {
        self.probe_jump_cache();
        x64!(self; jmp r11);
    }

    /// Calls the guest's code at `target`, or at the address in `rax`. Sets the zero flag if it
    /// returned to `back`. Both are offsets from the base.
    pub(crate) fn call_guest(&mut self, target: Option<i64>, back: i64) {
        if let Some(target) = target {
            x64!(self; call DWORD 0);
            self.link(target, Link::Head, Transfer::Call);
        } else {
            self.probe_jump_cache();
            x64!(self; call r11);
        }
        self.load_guest_address(R11, back);
        x64!(self; cmp rax, r11);
    }
}
