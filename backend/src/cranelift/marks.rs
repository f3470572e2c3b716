//! What the lowering tells the machine code of each instruction, through its source location.
//!
//! Every instruction names the latest guest access, which holds even for a load that was merged into its
//! user: no other access can lie between the two. An even location is the offset of that access's guest
//! instruction. An odd one is the number of a mark.

use super::lowering::Lowering;
use super::stand_in::HostInstruction;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::SourceLoc;

#[derive(Clone, Copy)]
pub struct Mark {
    pub access: Access,
    pub is_wide: bool,
    pub stand_in: Option<HostInstruction>,
}

#[derive(Clone, Copy, Default)]
pub struct Access {
    /// Of its guest instruction.
    pub offset: i32,
    /// It loads an integer only to put it in a vector. Cranelift merges the two only if the vector has one use.
    pub fills_lane: bool,
}

impl Mark {
    pub fn at(location: SourceLoc, marks: &[Mark]) -> Mark {
        match location.bits() {
            bits if bits % 2 == 1 && !location.is_default() => marks[bits as usize / 2],
            bits => Mark { access: Access { offset: bits as i32, fills_lane: false }, is_wide: false, stand_in: None },
        }
    }
}

impl Lowering<'_> {
    pub fn location(&mut self, stand_in: Option<HostInstruction>) -> SourceLoc {
        if stand_in.is_none() && !self.is_wide && !self.latest_access.fills_lane {
            return SourceLoc::new(self.latest_access.offset as u32);
        }
        self.marks.push(Mark { access: self.latest_access, is_wide: self.is_wide, stand_in });
        SourceLoc::new(2 * self.marks.len() as u32 - 1)
    }

    /// Must follow a change of the width or of the latest access.
    pub fn locate(&mut self) {
        let location = self.location(None);
        self.cursor.set_srcloc(location);
    }
}
