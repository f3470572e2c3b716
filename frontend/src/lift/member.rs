//! What a plan knows of one straight run of guest code.

use super::{Observed, Target};
use crate::table::decode;
use crate::vector::{StateUse, state_use};
use rvrun_ir::{Effects, Function, Op};
use smallvec::SmallVec;

#[derive(Clone)]
pub(super) struct Member {
    pub observed: Observed,
    pub runs: Option<u32>,
    pub instructions: usize,
    /// Some path from here uses the vector unit's configuration before it sets it.
    pub needs_vector_state: bool,
    pub keeps_vector_state: bool,
    pub uses_vectors: bool,
    pub jumps_indirectly: bool,
    pub successors: SmallVec<[u64; 2]>,
    /// The target of each direct call, and where that is to return to.
    pub calls: SmallVec<[(u64, u64); 1]>,
}

impl Member {
    /// Describes the code at `pc`, which it lifts into `scratch`.
    pub fn at(target: Target, pc: u64, observed: Observed, runs: Option<u32>, scratch: &mut Function) -> Member {
        super::run(target, pc, scratch);
        let mut member = Member {
            observed,
            runs,
            instructions: 0,
            needs_vector_state: false,
            keeps_vector_state: true,
            uses_vectors: false,
            jumps_indirectly: false,
            successors: SmallVec::new(),
            calls: SmallVec::new(),
        };
        for inst in scratch.placed().map(|value| &scratch[value]) {
            match inst.op {
                Op::GotoTb => member.successors.push(scratch.address(inst.imm)),
                Op::GotoPtr => member.jumps_indirectly = true,
                Op::CallTb => member.calls.push((scratch.address(inst.imm), scratch.address(scratch[inst.arg(0)].imm))),
                Op::InsnStart => {
                    let insn = target.code.fetch(scratch.address(inst.imm)).and_then(decode);
                    member.add_instruction(insn.and_then(|insn| state_use(&insn)));
                }
                _ => {}
            }
            member.keeps_vector_state &= inst.op == Op::GotoTb || !inst.op.has(Effects::CLOBBERS_ALL);
        }
        member
    }

    fn add_instruction(&mut self, state_use: Option<StateUse>) {
        self.instructions += 1;
        self.uses_vectors |= state_use.is_some();
        match state_use {
            Some(StateUse::Reads) => self.needs_vector_state |= self.keeps_vector_state,
            Some(StateUse::Replaces) => self.keeps_vector_state = false,
            None => {}
        }
    }
}
