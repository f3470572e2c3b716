//! Turns Cranelift's output into `Code`.
//!
//! Cranelift has tail calls only in a convention with callee-saved registers, which every guest
//! call and every exit would have to save and restore for nothing. So a jump out of a function is
//! lowered as a call, and is rewritten here to drop the frame and jump.

use super::stand_in::{self, HostInstruction};
use crate::code::{Relocation, Transfer};
use crate::{Code, CompileError};
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{Context, FinalizedRelocTarget};
use dynasmrt::{DynasmApi, SimpleAssembler, dynasm};
use rvrun_ir::Link;

/// What an external name stands for. Guest addresses are offsets from the base.
#[derive(Clone, Copy)]
pub enum Symbol {
    Guest(i64),
    Host(*const ()),
    Call(i64),
    Jump(i64, Link),
    /// A jump to the host address in the second argument.
    IndirectJump,
}

const THREE_BYTE_NOP: [u8; 3] = [0x0f, 0x1f, 0];

/// Appends the compiled function to `code`, which is empty or holds a poll.
pub fn finish(
    context: &Context,
    symbols: &[Symbol],
    stand_ins: &[HostInstruction],
    code: &mut Code,
) -> Result<(), CompileError> {
    let buffer = &context.compiled_code().expect("the function has been compiled").buffer;
    // Cranelift's constants lie at aligned offsets from its start.
    if !code.bytes.is_empty() {
        code.bytes.extend(THREE_BYTE_NOP);
    }
    let start = code.size() as u32;
    assert!(start.is_multiple_of(16));
    code.bytes.extend_from_slice(buffer.data());
    let [call, call_and_trap, jump, indirect_jump] = exit_sequences();
    for relocation in buffer.relocs() {
        let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else {
            return Err(CompileError(format!("the host lacks an instruction for {:?}", relocation.target)));
        };
        let hole = start + relocation.offset;
        let mut rewrite = |old: &[u8], new: &[u8]| {
            let bytes = &mut code.bytes[hole as usize - 1..][..old.len()];
            assert_eq!(bytes, old, "an exit is emitted as expected");
            bytes.copy_from_slice(new);
        };
        code.relocations.push(match symbols[context.func.params.user_named_funcs()[name].index as usize] {
            Symbol::Guest(offset) => (hole, Relocation::Guest(offset)),
            Symbol::Host(function) => (hole, Relocation::Host(function.addr())),
            Symbol::Call(target) => (hole, Relocation::Link { target, link: Link::Head, kind: Transfer::Call }),
            Symbol::Jump(target, link) => {
                rewrite(&call_and_trap, &jump);
                (hole + 1, Relocation::Link { target, link, kind: Transfer::Jump })
            }
            Symbol::IndirectJump => {
                rewrite(&call, &indirect_jump);
                continue;
            }
        });
    }
    // Every instruction has the location of the latest guest access, which holds even for a load
    // that was merged into its user: no other access can lie between the two.
    let locations = buffer.get_srclocs_sorted();
    for location in locations {
        if let Some(number) = stand_in::number(location.loc) {
            stand_ins[number].replace_stand_in(&mut code.bytes[(start + location.start) as usize..]);
        }
    }
    for trap in buffer.traps() {
        let location = locations.get(locations.partition_point(|location| location.end <= trap.offset));
        code.accesses.extend(location.map(|location| (start + trap.offset, super::memory::guest_offset(location.loc))));
    }
    code.accesses.sort_unstable();
    Ok(())
}

/// What Cranelift emits for an indirect and for a direct exit, and what replaces the direct and the indirect one.
fn exit_sequences() -> [Vec<u8>; 4] {
    let [mut call, mut call_and_trap, mut jump, mut indirect] = [(); 4].map(|()| SimpleAssembler::new());
    dynasm!(call; .arch x64; call DWORD 0);
    dynasm!(call_and_trap; .arch x64; call DWORD 0; ud2);
    dynasm!(jump; .arch x64; leave; jmp DWORD 0; int3);
    dynasm!(indirect; .arch x64; leave; jmp rsi; int3; int3);
    [call.ops, call_and_trap.ops, jump.ops, indirect.ops]
}
