//! Rewrites Cranelift's machine code to the [convention](crate::convention), which Cranelift cannot express.
//!
//! Cranelift has one register to pin, addresses memory only through a copy of it, always makes a
//! frame, and has tail calls only with callee-saved registers. So the lowering has it address `env`
//! as a far part of the stack, and call a [`Symbol`] for each call and exit. Here its code is
//! decoded into blocks, improved, and encoded again with those replaced.

mod compares;
mod fault_stores;
mod layout;
pub mod masks;
mod read;
mod wide;
mod write;

use super::marks::Mark;
use crate::assembler::Reg;
use crate::stubs::Stub;
use crate::{Code, CompileError, Held};
use cranelift_codegen::Context;
use iced_x86::{ConditionCode, Instruction};
use rvrun_ir::{Link, Trap};

/// Added to a displacement from `rbp`, this gives the one from `rsp` that stands for it.
pub const FAR: i32 = 1 << 30;

/// What an external name stands for. Guest addresses are offsets from the base.
#[derive(Clone, Copy)]
pub enum Symbol {
    Address(i64),
    Call(Call),
    Exit(Exit),
}

#[derive(Clone, Copy)]
pub enum Call {
    /// As `Code::call_guest`.
    Guest {
        target: Option<i64>,
        back: i64,
    },
    System,
    /// A C function.
    Helper(*const ()),
    /// These two keep every register.
    Stub(Stub),
    Evaluator(Stub, i64),
}

#[derive(Clone, Copy)]
pub enum Exit {
    Jump(i64, Link),
    /// These two take the guest's address in `rax`.
    Indirect,
    Return,
    Trap(Trap),
}

impl Symbol {
    /// Whether it needs a guest address. Then its own call only announces an indirect call of that address.
    pub fn is_indirect(self) -> bool {
        matches!(self, Symbol::Call(Call::Guest { target: None, .. }) | Symbol::Exit(Exit::Indirect | Exit::Return))
    }
}

#[derive(Clone, Copy)]
enum Item {
    /// Its `len` is at least that of its encoding.
    Plain(Instruction),
    /// An access to guest memory, the offset of its guest instruction, and what a fault must recover.
    Access(Instruction, i32, Held),
    Address(Reg, i64),
    Call(Call),
    Poll,
}

/// How a block ends. Others are named by their indices.
#[derive(Clone, Copy)]
enum End {
    Jump(usize),
    /// To the first if the condition holds.
    Branch(ConditionCode, [usize; 2]),
    Exit(Exit),
    Unreachable,
}

impl End {
    fn targets(&self) -> &[usize] {
        match self {
            End::Jump(target) => std::slice::from_ref(target),
            End::Branch(_, targets) => targets,
            _ => &[],
        }
    }

    fn targets_mut(&mut self) -> &mut [usize] {
        match self {
            End::Jump(target) => std::slice::from_mut(target),
            End::Branch(_, targets) => targets,
            _ => &mut [],
        }
    }
}

struct Block {
    items: Vec<Item>,
    end: End,
}

/// A function's code. The first block is the entry.
struct Listing {
    blocks: Vec<Block>,
    /// The bytes of stack that it spills to.
    frame: i32,
    /// The frame is aligned for wide values, and ends with the stack pointer from before.
    is_aligned: bool,
}

/// Appends the function that `context` has compiled to `code`.
pub fn finish(
    context: &Context,
    symbols: &[Symbol],
    marks: &[Mark],
    has_exact_faults: bool,
    code: &mut Code,
) -> Result<(), CompileError> {
    let buffer = &context.compiled_code().expect("the function has been compiled").buffer;
    let mut bytes = buffer.data().to_vec();
    for location in buffer.get_srclocs_sorted() {
        if let Mark { stand_in: Some(host), is_wide, .. } = Mark::at(location.loc, marks) {
            host.replace_stand_in(&mut bytes[location.start as usize..location.end as usize], is_wide);
        }
    }
    let mut listing = read::read(context, symbols, marks, &mut bytes)?;
    if marks.iter().any(|mark| mark.is_wide) {
        wide::keep_high_halves(&mut listing);
    }
    if has_exact_faults {
        fault_stores::remove(&mut listing);
    }
    layout::skip_empty_blocks(&mut listing);
    compares::remove_repeated(&mut listing);
    let copies = layout::unroll(&mut listing);
    write::write(&listing, &layout::order(&listing, &copies), &bytes, code);
    Ok(())
}
