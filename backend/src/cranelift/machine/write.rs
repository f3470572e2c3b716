//! Encodes a listing, with short jumps where they are sure to reach.

use super::{Call, End, Exit, Item, Listing};
use crate::assembler::{RAX, RSP, Source};
use crate::code::Transfer;
use crate::stubs::Stub;
use crate::thread::at;
use crate::{Code, Held};
use iced_x86::{ConditionCode, Encoder, Instruction};

/// No call or exit expands to more bytes.
const MAX_SEQUENCE: usize = 56;
const MAX_JUMP: usize = 6;
const CONSTANT_ALIGNMENT: usize = 16;

struct Writer<'a> {
    listing: &'a Listing,
    code: &'a mut Code,
    encoder: Encoder,
    /// Where each block starts, if it has been written.
    starts: Vec<Option<u32>>,
    /// Where each block would start and end if everything were as long as it can be.
    bounds: Vec<(usize, usize)>,
    /// The end of each forward jump, whether it is short, and its target.
    jumps: Vec<(u32, bool, usize)>,
    /// Where each displacement from `rip` lies. They still aim at the offsets in Cranelift's code.
    references: Vec<usize>,
    first_constant: usize,
}

/// Appends the blocks in `order` to `code`, and then the constants that `original` ends with.
pub fn write(listing: &Listing, order: &[usize], original: &[u8], code: &mut Code) {
    let mut writer = Writer {
        listing,
        code,
        encoder: Encoder::new(64),
        starts: vec![None; listing.blocks.len()],
        bounds: bounds(listing, order),
        jumps: Vec::new(),
        references: Vec::new(),
        first_constant: original.len(),
    };
    writer.open_frame();
    for (position, &block) in order.iter().enumerate() {
        writer.block(block, order.get(position + 1).copied());
    }
    let Writer { code, starts, jumps, references, first_constant, .. } = writer;
    for (end, is_short, target) in jumps {
        let target = starts[target].expect("a block that is jumped to is written");
        if is_short {
            code.bytes[end as usize - 1] = i8::try_from(target - end).expect("the jump is within its bound") as u8;
        } else {
            code.aim(end, target);
        }
    }
    if !references.is_empty() {
        let first = first_constant / CONSTANT_ALIGNMENT * CONSTANT_ALIGNMENT;
        code.bytes.resize(code.size().next_multiple_of(CONSTANT_ALIGNMENT), 0);
        let moved = code.size() as i32 - first as i32;
        code.bytes.extend_from_slice(&original[first..]);
        for hole in references {
            let hole = code.bytes[hole..].first_chunk_mut().expect("a displacement has four bytes");
            *hole = (i32::from_le_bytes(*hole) + moved).to_le_bytes();
        }
    }
}

fn bounds(listing: &Listing, order: &[usize]) -> Vec<(usize, usize)> {
    let (mut bounds, mut offset) = (vec![(0, 0); listing.blocks.len()], 0);
    for &index in order {
        let (block, start) = (&listing.blocks[index], offset);
        for item in &block.items {
            offset += match item {
                Item::Plain(instruction) | Item::Access(instruction, ..) => instruction.len(),
                Item::Address(..) | Item::Poll => 10,
                Item::Call(_) => MAX_SEQUENCE,
            };
        }
        bounds[index] = (start, offset);
        offset += match block.end {
            End::Exit(Exit::Indirect) => MAX_SEQUENCE,
            End::Exit(Exit::Trap(_)) => 3 * MAX_JUMP + 2,
            End::Exit(_) => 2 * MAX_JUMP + 1,
            _ => 2 * MAX_JUMP,
        };
    }
    bounds
}

impl Writer<'_> {
    fn block(&mut self, index: usize, next: Option<usize>) {
        let block = &self.listing.blocks[index];
        self.starts[index] = Some(self.code.offset());
        block.items.iter().for_each(|item| self.item(item));
        match block.end {
            End::Jump(target) if Some(target) == next => {}
            End::Jump(target) => self.jump(None, index, target),
            End::Branch(condition, [taken, other]) => {
                // If neither follows, the branch goes round the loop.
                let is_flipped = Some(taken) == next || Some(other) != next && self.starts[other].is_some();
                let [taken, other] = if is_flipped { [other, taken] } else { [taken, other] };
                // The codes are in the order of their encodings, after one for "none".
                self.jump(Some((condition as u8 - ConditionCode::o as u8) ^ u8::from(is_flipped)), index, taken);
                if Some(other) != next {
                    self.jump(None, index, other);
                }
            }
            End::Exit(exit) => self.exit(exit),
            End::Unreachable => x64!(self.code; ud2),
        }
    }

    fn item(&mut self, item: &Item) {
        match *item {
            Item::Plain(instruction) => self.encode(&instruction),
            Item::Access(instruction, guest_offset, held) => {
                if self.code.held.last().map_or(Held::NONE, |last| last.1) != held {
                    self.code.held.push((self.code.offset(), held));
                }
                self.code.accesses.push((self.code.offset(), guest_offset));
                self.encode(&instruction);
            }
            Item::Address(register, offset) => self.code.load_guest_address(register, offset),
            Item::Poll => self.code.test_doorbell(),
            Item::Call(Call::Guest { target, back }) => self.code.call_guest(target, back),
            Item::Call(Call::System) => self.code.call_stub(Stub::SystemCall),
            Item::Call(Call::Stub(stub)) => self.code.call_stub(stub),
            Item::Call(Call::Evaluator(stub, description)) => self.code.call_evaluator(stub, description),
            Item::Call(Call::Helper(function)) => {
                self.code.load_host_address(RAX, function);
                x64!(self.code; mov [rbp + at::STACK], rsp; and rsp, BYTE -16; call rax; mov rsp, [rbp + at::STACK]);
            }
        }
    }

    fn encode(&mut self, instruction: &Instruction) {
        let start = self.code.size();
        self.encoder.set_buffer(std::mem::take(&mut self.code.bytes));
        self.encoder.encode(instruction, start as u64).expect("what was decoded can be encoded");
        self.code.bytes = self.encoder.take_buffer();
        if instruction.is_ip_rel_memory_operand() {
            self.references.push(start + self.encoder.get_constant_offsets().displacement_offset());
            self.first_constant = self.first_constant.min(instruction.ip_rel_memory_address() as usize);
        }
    }

    fn open_frame(&mut self) {
        let frame = self.listing.frame;
        if self.listing.is_aligned {
            x64!(self.code; mov rax, rsp; sub rsp, frame + 8; and rsp, BYTE -32; mov [rsp + frame], rax);
        } else if frame != 0 {
            with_source!(self.code; add RSP, Source::Immediate(-frame));
        }
    }

    fn exit(&mut self, exit: Exit) {
        let frame = self.listing.frame;
        if self.listing.is_aligned {
            x64!(self.code; mov rsp, [rsp + frame]);
        } else if frame != 0 {
            with_source!(self.code; add RSP, Source::Immediate(frame));
        }
        match exit {
            Exit::Jump(target, link) => {
                x64!(self.code; jmp DWORD 0);
                self.code.link(target, link, Transfer::Jump);
            }
            Exit::Indirect => self.code.jump_indirect(),
            Exit::Return => x64!(self.code; ret),
            Exit::Trap(trap) => self.code.leave(trap),
        }
    }

    /// Ends the block `from` with a jump, on the condition with that encoding if there is one.
    fn jump(&mut self, condition: Option<u8>, from: usize, target: usize) {
        let lone = self.listing.lone_jump(target);
        let is_short = lone.is_none()
            && match self.starts[target] {
                Some(start) => self.code.offset() + 2 - start <= 128,
                None => self.bounds[target].0 - self.bounds[from].1 <= 127,
            };
        match (condition, is_short) {
            (Some(condition), true) => self.code.bytes.extend([0x70 | condition, 0]),
            (Some(condition), false) => self.code.bytes.extend([0x0f, 0x80 | condition, 0, 0, 0, 0]),
            (None, true) => x64!(self.code; jmp BYTE 0),
            (None, false) => x64!(self.code; jmp DWORD 0),
        }
        let end = self.code.offset();
        match (lone, self.starts[target]) {
            (Some((target, link)), _) => {
                self.code.link(target, link, if condition.is_some() { Transfer::Branch } else { Transfer::Jump });
            }
            (_, Some(start)) if is_short => self.code.bytes[end as usize - 1] = start.wrapping_sub(end) as u8,
            (_, Some(start)) => self.code.aim(end, start),
            (_, None) => self.jumps.push((end, is_short, target)),
        }
    }
}
