//! Makes short sequences from the rows of the instruction table.
//!
//! Operands are random, reserved ones included. Only addresses and jumps are tamed, by instructions
//! put in front.

use std::collections::HashMap;

use rvrun_frontend::Features;
use rvrun_frontend::table::{Insn, Kind, Operand, Role, Row, decode, length_of, rows};

use super::qemu;
use super::state::{Layout, SLACK};
use crate::guest::Random;

/// It points to the case's block, and no instruction under test names it.
const BLOCK: i64 = 31;

/// The registers that instructions use. They are few, so that results feed later instructions.
const SCALARS: [i64; 9] = [0, 1, 2, 8, 9, 10, 11, 12, 15];

const VSTART: i64 = 8;
const VL: i64 = 0xc20;
const CSRS: [i64; 13] = [1, 1, 2, 3, VSTART, 9, 10, 15, VL, 0xc21, 0xc22, 0x300, 0x800];

#[derive(Clone)]
pub struct Case {
    pub code: Vec<u32>,
    /// Where in `code` each instruction under test stands, and where what belongs to it ends.
    pub steps: Vec<(usize, usize)>,
    pub block: Vec<u8>,
}

pub struct Generator {
    random: Random,
    layout: Layout,
    by_name: HashMap<&'static str, &'static Row>,
    scalar: Vec<&'static Row>,
    vector: Vec<&'static Row>,
    code: Vec<u32>,
    /// The width that the case's numbers mostly have.
    bits: u32,
    /// The vector registers of the instruction being made are mostly multiples of this.
    alignment: u64,
}

/// Every row but the system call and Zicbom, which QEMU forbids to user programs.
pub fn tested_rows() -> impl Iterator<Item = &'static Row> {
    rows().filter(|row| row.mnemonic() != "ecall" && row.features != Features::ZICBOM)
}

fn is_vector(row: &Row) -> bool {
    row.features.with(Features::empty()).contains(Features::V)
}

impl Generator {
    pub fn new(seed: u64, layout: Layout) -> Self {
        let (vector, scalar) = tested_rows().partition(|row| is_vector(row));
        let by_name = rows().map(|row| (row.mnemonic(), row)).collect();
        Self { random: Random(seed), layout, by_name, scalar, vector, code: Vec::new(), bits: 8, alignment: 1 }
    }

    pub fn case(&mut self) -> Case {
        self.bits = self.random.pick(&[8, 16, 16, 32, 32, 32, 64, 64]);
        let has_vectors = !self.random.one_in(4);
        let mut steps = Vec::new();
        for index in 0..10 {
            let is_vector = has_vectors && !self.random.one_in(8);
            let row = self.random.pick(if is_vector { &self.vector } else { &self.scalar });
            if is_vector && (index == 0 || self.random.one_in(2)) {
                self.configure();
            }
            if is_vector && self.random.one_in(16) {
                let start = self.random.pick(&[1, 2, 3, 4, 8, 9, 16, 31]);
                self.emit("csrrwi", &[0, VSTART, start]);
            }
            let place = self.test(row);
            steps.push((place, self.code.len()));
        }
        Case {
            code: std::mem::take(&mut self.code),
            steps,
            block: self.layout.random_block(&mut self.random, self.bits),
        }
    }

    /// Appends an instruction, with its operands in the order of its syntax.
    fn emit(&mut self, name: &str, values: &[i64]) {
        let row = self.by_name[name];
        let encode = |(operand, &value): (&Operand, _)| operand.encode(value).expect("the operand is in range");
        self.code.push(row.operands().zip(values).map(encode).fold(row.bits, |bits, more| bits | more));
    }

    /// Sets a register to `base` plus `value`.
    fn set(&mut self, register: u8, base: i64, value: i64) {
        let (register, low) = (i64::from(register), value << 52 >> 52);
        self.emit("lui", &[register, value - low]);
        self.emit("addi", &[register, register, low]);
        self.emit("add", &[register, register, base]);
    }

    /// Sets a legal `vtype`, in any of the ways that a translator may treat differently.
    fn configure(&mut self) {
        let random = &mut self.random;
        let width = i64::from(if random.one_in(4) { random.pick(&[8, 16, 32, 64]) } else { self.bits }.ilog2());
        let lmul = random.pick(&[-3, -2, -1, 0, 0, 0, 1, 1, 2, 3]).max(width - 6);
        let vtype = (random.below(4) as i64) << 6 | (width - 3) << 3 | lmul & 7;
        let vlmax = (self.layout.vlenb as u64 * 8) >> (width - lmul);
        let length = (random.below(vlmax + 2) & random.pick(&[!0, !0, !3, !7])) as i64;
        self.alignment = 1 << lmul.max(0);
        match random.below(8) {
            0..3 => self.emit("vsetvli", &[30, 0, vtype]),
            3 | 4 => self.emit("vsetivli", &[0, length.min(16), vtype]),
            5 | 6 => {
                self.set(30, 0, length);
                self.emit("vsetvli", &[30, 30, vtype]);
            }
            _ => {
                self.set(30, 0, length);
                self.set(29, 0, vtype);
                self.emit("vsetvl", &[30, 30, 29]);
            }
        }
    }

    fn operand(&mut self, row: &Row, operand: &Operand) -> u32 {
        let random = &mut self.random;
        for _ in 0..20 {
            let value = match operand.kind {
                Kind::XReg | Kind::FReg => random.pick(&SCALARS),
                Kind::VReg => {
                    let alignment = random.pick(&[1, self.alignment, self.alignment, 2 * self.alignment, 8, 8]).min(8);
                    (random.below(32 / alignment) * alignment) as i64
                }
                Kind::Csr => random.pick(&CSRS),
                Kind::Rounding => random.pick(&[7, 7, 7, 7, 7, 7, 0, 1, 1, 2, 3, 4, 5, 6]),
                // A jump skips the one instruction after it.
                Kind::Target => length_of(row.bits) as i64 + 4,
                Kind::Vtype if !random.one_in(8) => random.below(256) as i64 & !0x20,
                Kind::Signed | Kind::Unsigned if random.one_in(3) => random.pick(&[0, 1, -1, 31, 32, 63]),
                _ => break,
            };
            if let Some(bits) = operand.encode(value) {
                return bits;
            }
        }
        if matches!(operand.kind, Kind::XReg) { 0 } else { random.bits() as u32 & operand.mask() }
    }

    /// Appends an instruction of `row` with what it needs around it, and returns its place.
    fn test(&mut self, row: &'static Row) -> usize {
        let name = row.mnemonic();
        let jumps_by_register = ["jalr", "c.jr", "c.jalr"].contains(&name);
        let has_address = row.syntax.contains('(') || jumps_by_register;
        let stride = row.operands().any(|operand| (operand.kind, operand.role) == (Kind::XReg, Role::Rs2));
        let has_stride = has_address && is_vector(row) && stride;
        let insn = loop {
            let insn = decode(row.operands().fold(row.bits, |bits, operand| bits | self.operand(row, operand)));
            let suits = |insn: &Insn| !(has_address && insn.rs1 == 0 || has_stride && insn.rs1 == insn.rs2);
            if let Some(insn) =
                insn.filter(|insn| std::ptr::eq(insn.row, row) && suits(insn) && !qemu::departs_on(insn))
            {
                break insn;
            }
        };
        if jumps_by_register {
            // Four instructions come before the jump and one after it. It ignores bit 0.
            let distance = 5 * 4 + length_of(insn.bits) as i64 + self.random.below(2) as i64;
            self.emit("auipc", &[30, 0]);
            self.set(insn.rs1, 30, distance - insn.imm);
        } else if has_address {
            self.prepare_access(&insn, has_stride);
        }
        if qemu::needs_early_start(&insn) {
            let start = self.random.pick(&[0, 0, 0, 1]);
            self.emit("csrrwi", &[0, VSTART, start]);
        }
        if name == qemu::NEEDS_BOXED_SCALAR {
            self.emit("fmv.x.h", &[30, insn.rs1.into()]);
            self.emit("fmv.h.x", &[insn.rs1.into(), 30]);
        }
        let place = self.code.len();
        self.code.push(insn.bits);
        if jumps_by_register || row.operands().any(|operand| operand.kind == Kind::Target) {
            self.emit("xori", &[28, 28, -1]);
        }
        if name.starts_with(qemu::NEEDS_USED_RESULT) {
            self.emit("fsd", &[insn.rd.into(), 0, BLOCK]);
        }
        // A trap ends a reservation on Linux, and need not elsewhere.
        if name.starts_with("lr.") {
            self.emit("sc.w", &[0, 30, 0, BLOCK]);
        }
        place
    }

    fn prepare_access(&mut self, insn: &Insn, has_stride: bool) {
        // QEMU aborts on an atomic access that is not aligned.
        let is_atomic = insn.row.operands().any(|operand| operand.kind == Kind::Ordering);
        let alignment = if is_atomic { 1 << (insn.bits >> 12 & 7) } else { self.random.pick(&[16, 16, 8, 2, 1]) };
        let offset = self.random.below(SLACK as u64 / alignment) * alignment;
        self.set(insn.rs1, BLOCK, (self.layout.origin() as u64 + offset) as i64 - insn.imm);
        if has_stride && insn.rs2 != 0 {
            // Whatever `vl` is, the elements stay within reach.
            let (stride, limit) = (insn.rs2.into(), self.random.below(self.layout.reach() as u64) as i64);
            let limit = limit * self.random.pick(&[1, 1, -1]);
            self.set(29, 0, limit);
            self.emit("csrrs", &[stride, VL, 0]);
            self.emit("div", &[stride, 29, stride]);
        } else if insn.row.operands().any(|operand| (operand.kind, operand.role) == (Kind::VReg, Role::Rs2)) {
            let index_bytes = 1 << (insn.bits >> 12 & 3);
            self.set(29, BLOCK, self.layout.indices(index_bytes) as i64);
            self.emit("csrrwi", &[28, VSTART, 0]);
            self.emit("vl8re8.v", &[(insn.rs2 & 24).into(), 29]);
            self.emit("csrrw", &[0, VSTART, 28]);
        } else if insn.row.mnemonic().starts_with("sc.") && !self.random.one_in(4) {
            self.emit(&insn.row.mnemonic().replace("sc", "lr"), &[0, 30, insn.rs1.into()]);
        }
    }
}
