//! A vocabulary of x86-64 instructions, on top of `dynasm`.

use crate::Code;
use crate::code::Relocation;
use dynasmrt::{AssemblyOffset, DynasmApi};
use rvrun_ir::Cond;

pub type Reg = u8;

pub const RAX: Reg = 0;
pub const RCX: Reg = 1;
pub const RDX: Reg = 2;
pub const RSP: Reg = 4;
pub const RBP: Reg = 5;
pub const R11: Reg = 11;

macro_rules! x64 {
    ($code:expr; $($instructions:tt)*) => {{
        #[allow(unused_imports)]
        use dynasmrt::DynasmApi as _;
        let code: &mut $crate::Code = $code;
        dynasmrt::dynasm!(code; .arch x64; $($instructions)*)
    }};
}

/// One instruction with the memory operand `[base + displacement]`, in its shortest form.
macro_rules! with_memory {
    ($code:expr; ($($before:tt)*) [$($base:tt)*] + $displacement:expr $(, $($after:tt)*)?) => {{
        let displacement: i32 = $displacement;
        match i8::try_from(displacement) {
            Ok(short) => x64!($code; $($before)* [BYTE $($base)* + short] $(, $($after)*)?),
            Err(_) => x64!($code; $($before)* [$($base)* + displacement] $(, $($after)*)?),
        }
    }};
}

/// `$op target, source`, for any kind of source.
macro_rules! with_source {
    ($code:expr; $op:ident $target:expr, $source:expr) => {
        match $source {
            $crate::assembler::Source::Register(source) => x64!($code; $op Rq($target), Rq(source)),
            $crate::assembler::Source::Memory(place) => with_memory!($code; ($op Rq($target), QWORD) [rbp] + place),
            $crate::assembler::Source::Immediate(value) => match i8::try_from(value) {
                Ok(short) => x64!($code; $op Rq($target), BYTE short as _),
                Err(_) => x64!($code; $op Rq($target), DWORD value),
            },
        }
    };
}

/// One of a family of instructions, which are listed in the order of `Cond`.
macro_rules! conditional {
    ($code:expr, $cond:expr, [$($op:ident)*] $operands:tt) => {
        conditional!(@each $code, $cond, [Eq Ne Lt Ge Le Gt Ltu Geu Leu Gtu] [$($op $operands)*])
    };
    (@each $code:expr, $cond:expr, [$($name:ident)*] [$($op:ident ($($operands:tt)*))*]) => {
        match $cond {
            $(Cond::$name => x64!($code; $op $($operands)*),)*
        }
    };
}

/// The second operand of an instruction.
#[derive(Clone, Copy)]
pub enum Source {
    Register(Reg),
    /// Eight bytes at a displacement from `rbp`.
    Memory(i32),
    Immediate(i32),
}

impl Extend<u8> for Code {
    #[inline]
    fn extend<T: IntoIterator<Item = u8>>(&mut self, bytes: T) {
        self.bytes.extend(bytes);
    }
}

impl<'a> Extend<&'a u8> for Code {
    #[inline]
    fn extend<T: IntoIterator<Item = &'a u8>>(&mut self, bytes: T) {
        self.bytes.extend(bytes);
    }
}

impl DynasmApi for Code {
    fn offset(&self) -> AssemblyOffset {
        AssemblyOffset(self.bytes.len())
    }

    #[inline]
    fn push(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    fn align(&mut self, alignment: usize, with: u8) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), with);
    }
}

impl Code {
    pub(crate) fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// Makes a hole of the last bytes.
    pub(crate) fn relocate(&mut self, relocation: Relocation) {
        let size = if matches!(relocation, Relocation::Guest(_) | Relocation::Host(_)) { 8 } else { 4 };
        self.relocations.push((self.offset() - size, relocation));
    }

    /// Points the 32-bit jump that ends at `end` to `target`.
    pub(crate) fn aim(&mut self, end: u32, target: u32) {
        self.bytes[end as usize - 4..][..4].copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
    }

    /// Makes the 8-bit jump that ends here skip what `skipped` emits.
    pub(crate) fn skip(&mut self, skipped: impl FnOnce(&mut Code)) {
        let end = self.bytes.len();
        skipped(self);
        self.bytes[end - 1] = i8::try_from(self.bytes.len() - end).expect("the skipped code is short") as u8;
    }

    pub(crate) fn copy(&mut self, target: Reg, source: Reg) {
        if target != source {
            x64!(self; mov Rq(target), Rq(source));
        }
    }

    pub(crate) fn load(&mut self, target: Reg, place: i32) {
        with_memory!(self; (mov Rq(target),) [rbp] + place);
    }

    pub(crate) fn store(&mut self, place: i32, source: Reg) {
        with_memory!(self; (mov) [rbp] + place, Rq(source));
    }

    pub(crate) fn copy_vector(&mut self, to: i32, from: i32) {
        x64!(self; movups xmm7, [rbp + from]; movups [rbp + to], xmm7);
    }

    /// This leaves the flags alone.
    pub(crate) fn load_constant(&mut self, target: Reg, value: i64) {
        match (u32::try_from(value), i32::try_from(value)) {
            (Ok(unsigned), _) => x64!(self; mov Rd(target), unsigned as i32),
            (_, Ok(signed)) => x64!(self; mov Rq(target), DWORD signed),
            _ => x64!(self; mov Rq(target), QWORD value),
        }
    }

    pub(crate) fn load_guest_address(&mut self, target: Reg, offset: i64) {
        x64!(self; mov Rq(target), QWORD 0);
        self.relocate(Relocation::Guest(offset));
    }

    pub(crate) fn load_host_address(&mut self, target: Reg, function: *const ()) {
        x64!(self; mov Rq(target), QWORD 0);
        self.relocate(Relocation::Host(function.addr()));
    }

    /// A jump whose target is filled in later.
    pub(crate) fn jump_if(&mut self, cond: Cond) {
        conditional!(self, cond, [je jne jl jge jle jg jb jae jbe ja] (DWORD 0));
    }

    pub(crate) fn set_if(&mut self, cond: Cond, target: Reg) {
        conditional!(self, cond, [sete setne setl setge setle setg setb setae setbe seta] (al));
        x64!(self; movzx Rd(target), al);
    }

    pub(crate) fn copy_if(&mut self, cond: Cond, target: Reg, source: Reg) {
        conditional!(self, cond, [cmove cmovne cmovl cmovge cmovle cmovg cmovb cmovae cmovbe cmova] (Rq(target), Rq(source)));
    }
}
