//! Random guest programs that always end. Their instructions come from the table, so a new row is
//! tested as soon as it exists.

use crate::bytewise;
use crate::idioms::idiom;
use crate::properties::Choices;
use proptest::prelude::*;
use rvrun_frontend::Features;
use rvrun_frontend::table::{Kind, Operand, Role, Row, decode, disassemble, rows};
use std::fmt::{self, Write};

/// These point into the data, near each other, and never change.
pub const BASES: [usize; 3] = [2, 8, 9];
/// This points just before an unmapped page.
pub const EDGE: usize = 4;
/// This points to small indices of any width.
pub const INDICES: usize = 3;
/// This holds a small stride.
pub const STRIDE: usize = 29;

/// Few enough that results feed later instructions, and enough to run out of host registers.
const SCALARS: [i64; 24] = [0, 10, 10, 10, 11, 11, 11, 12, 12, 13, 14, 15, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24];
/// Each level of nesting has one register, for its loop's counter or its return address.
const LEVELS: [&str; 4] = ["s9", "s10", "s11", "t3"];
/// The counters are left out, since no two runs read the same values from them.
const CSRS: [i64; 12] = [1, 1, 2, 3, 8, 9, 10, 15, 0xc20, 0xc21, 0xc22, 0x300];

#[derive(Clone, Debug)]
enum Statement {
    /// An index into the table, and the seed of its operands.
    Instruction(usize, u64),
    Constant(u64),
    Idiom(u64),
    Bytewise(u64),
    Configure(u64),
    SystemCall,
    If(u64, Vec<Statement>, Vec<Statement>),
    Loop(u8, Vec<Statement>),
    /// Leaves the innermost loop or subroutine if a condition holds.
    Break(u64),
    /// Whether the call is indirect.
    Call(bool, Vec<Statement>),
}

#[derive(Clone)]
pub struct Program {
    statements: Vec<Statement>,
    /// Of the registers and the data.
    pub seed: u64,
    faults: bool,
}

fn is_vector(row: &Row) -> bool {
    Features::empty().with(row.features).contains(Features::V)
}

fn has_address(row: &Row) -> bool {
    row.syntax.contains('(')
}

/// Jumps and system calls come as whole statements.
fn stands_alone(row: &Row) -> bool {
    !["ecall", "jalr", "c.jr", "c.jalr"].contains(&row.mnemonic())
        && row.operands().all(|operand| operand.kind != Kind::Target)
}

fn instructions(chosen: impl Fn(&Row) -> bool) -> impl Strategy<Value = Statement> {
    let indices: Vec<usize> =
        rows().enumerate().filter(|(_, row)| stands_alone(row) && chosen(row)).map(|(index, _)| index).collect();
    (prop::sample::select(indices), any::<u64>().no_shrink()).prop_map(|(row, seed)| Statement::Instruction(row, seed))
}

/// With `faults`, some accesses reach past the end of the data.
pub fn programs(faults: bool) -> impl Strategy<Value = Program> {
    let seed = || any::<u64>().no_shrink();
    let common = Features::I | Features::M | Features::C | Features::ZBA | Features::ZBB;
    let simple = prop_oneof![
        8 => instructions(move |row| common.contains(row.features)),
        4 => instructions(|row| has_address(row) && (Features::I | Features::C | Features::F | Features::D).contains(row.features)),
        3 => instructions(|row| (Features::F | Features::D | Features::ZICSR).contains(row.features)),
        3 => instructions(|row| !is_vector(row)),
        5 => instructions(is_vector),
        2 => instructions(|row| ["vadd.", "vmv.", "vle", "vse", "vl1r", "vs1r"].iter().any(|stem| row.mnemonic().starts_with(stem))),
        3 => seed().prop_map(Statement::Constant),
        6 => seed().prop_map(Statement::Idiom),
        1 => seed().prop_map(Statement::Bytewise),
        2 => seed().prop_map(Statement::Configure),
        1 => prop_oneof![3 => seed().prop_map(Statement::Break), 1 => Just(Statement::SystemCall)],
    ];
    let statement = simple.boxed().prop_recursive(LEVELS.len() as u32 - 1, 24, 6, move |inner| {
        let body = || prop::collection::vec(inner.clone(), 0..7);
        prop_oneof![
            3 => (seed(), body(), body()).prop_map(|(condition, then, otherwise)| Statement::If(condition, then, otherwise)),
            3 => (1..5u8, body()).prop_map(|(trips, body)| Statement::Loop(trips, body)),
            1 => (any::<bool>(), body()).prop_map(|(indirect, body)| Statement::Call(indirect, body)),
        ]
    });
    let straight = prop_oneof![
        6 => instructions(move |row| common.contains(row.features)),
        3 => instructions(|row| has_address(row) && (Features::I | Features::D).contains(row.features)),
        1 => instructions(|row| Features::D.contains(row.features)),
        1 => seed().prop_map(Statement::Idiom),
    ];
    let straight = straight.boxed();
    // This has more values than the host has registers.
    let crowded = (1..5u8, prop::collection::vec(straight.clone(), 12..40))
        .prop_map(|(trips, body)| Statement::Loop(trips, body));
    // These calls are small and plain enough to be inlined.
    let leaf = prop_oneof![5 => straight, 1 => seed().prop_map(Statement::Break)];
    let inlined = leaf.prop_recursive(LEVELS.len() as u32 - 1, 16, 4, move |inner| {
        let body = || prop::collection::vec(inner.clone(), 0..5);
        prop_oneof![
            1 => (seed(), body(), body()).prop_map(|(condition, then, otherwise)| Statement::If(condition, then, otherwise)),
            2 => body().prop_map(|body| Statement::Call(false, body)),
        ]
    });
    let statement = prop_oneof![12 => statement, 1 => crowded, 2 => inlined];
    (prop::collection::vec(statement, 1..8), seed()).prop_map(move |(statements, seed)| Program {
        statements,
        seed,
        faults,
    })
}

impl Program {
    /// The program in assembly. It ends with a system call whose `t5` is -1.
    pub fn listing(&self) -> String {
        let mut writer = Writer { text: String::new(), labels: 1, faults: self.faults };
        writer.statements(&self.statements, 0, 0);
        writer.text + "L0:\n    li t5, -1\n    ecall\n"
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "# seed {}\n{}", self.seed, self.listing())
    }
}

struct Writer {
    text: String,
    labels: usize,
    faults: bool,
}

impl Writer {
    fn lines(&mut self, lines: &str) {
        for line in lines.split("; ") {
            writeln!(self.text, "{}{line}", if line.ends_with(':') { "" } else { "    " }).unwrap();
        }
    }

    fn statements(&mut self, statements: &[Statement], level: usize, exit: usize) {
        for statement in statements {
            let (first, second, own) = (self.labels, self.labels + 1, LEVELS[level]);
            self.labels += 2;
            match statement {
                &Statement::Instruction(row, seed) => self.instruction(rows().nth(row).unwrap(), &mut Choices(seed)),
                &Statement::Constant(seed) => {
                    self.lines(&format!("li a{}, {}", seed % 3, Choices(seed).corner() as i32))
                }
                &Statement::Idiom(seed) => self.lines(&idiom(seed)),
                &Statement::Bytewise(seed) => self.lines(&bytewise::sequence(seed, self.faults)),
                &Statement::Configure(seed) => self.lines(&configuration(&mut Choices(seed))),
                Statement::SystemCall => self.lines("li t5, 0; ecall"),
                &Statement::Break(seed) => self.lines(&branch(seed, exit)),
                Statement::If(seed, then, otherwise) => {
                    self.lines(&branch(*seed, first));
                    self.statements(then, level, exit);
                    self.lines(&format!("j L{second}; L{first}:"));
                    self.statements(otherwise, level, exit);
                    self.lines(&format!("L{second}:"));
                }
                Statement::Loop(trips, body) => {
                    self.lines(&format!("li {own}, {trips}; L{first}:"));
                    self.statements(body, level + 1, second);
                    self.lines(&format!("addi {own}, {own}, -1; bnez {own}, L{first}; L{second}:"));
                }
                Statement::Call(indirect, body) => {
                    let call = if *indirect { format!("la t5, F{first}; jalr t5") } else { format!("call F{first}") };
                    self.lines(&format!("{call}; j L{second}; F{first}:; mv {own}, ra"));
                    self.statements(body, level + 1, first);
                    self.lines(&format!("L{first}:; mv ra, {own}; ret; L{second}:"));
                }
            }
        }
    }

    fn instruction(&mut self, row: &'static Row, choices: &mut Choices) {
        let bits = row.operands().fold(row.bits, |bits, operand| bits | self.operand(row, operand, choices));
        let writes_scalar = row
            .operands()
            .any(|operand| operand.kind == Kind::XReg && matches!(operand.role, Role::Rd | Role::RdAndRs1));
        // Some rows force a register that must not change, and some write a pair.
        let Some(insn) = decode(bits).filter(|insn| std::ptr::eq(insn.row, row)) else { return };
        if writes_scalar && (!SCALARS.contains(&insn.rd.into()) || row.mnemonic() == "amocas.q" && insn.rd == 24) {
            return;
        }
        if has_address(row) && row.operands().any(|operand| (operand.kind, operand.role) == (Kind::VReg, Role::Rs2)) {
            self.lines(&format!("vl8re8.v v{}, (x{INDICES})", insn.rs2 & 24));
        }
        self.lines(&disassemble(bits, 0));
    }

    fn operand(&self, row: &Row, operand: &Operand, choices: &mut Choices) -> u32 {
        let candidate = |choices: &mut Choices| match (operand.kind, operand.role) {
            (Kind::XReg, Role::Rs1) if has_address(row) && self.faults && choices.below(3) == 0 => EDGE as i64,
            (Kind::XReg, Role::Rs1) if has_address(row) => choices.pick(&BASES) as i64,
            (Kind::XReg, Role::Rs2) if has_address(row) && is_vector(row) => choices.pick(&[0, STRIDE as i64]),
            (Kind::XReg, _) => choices.pick(&SCALARS),
            (Kind::FReg, _) => choices.pick(&SCALARS).saturating_sub(4).max(0) + choices.pick(&[2, 2, 2, 3]),
            (Kind::VReg, _) => choices.pick(&[0, 8, 8, 8, 16, 16, 16, 24, 24, 4, 12, 2, 10, 1, 9]),
            (Kind::Csr, _) => choices.pick(&CSRS),
            (Kind::Rounding, _) => choices.pick(&[7, 7, 7, 7, 7, 7, 0, 1, 1, 2, 3, 4]),
            (Kind::Signed | Kind::Unsigned, _) if has_address(row) => {
                (choices.below(40) as i64 - 8) & choices.pick(&[!0, !3, !7, !7])
            }
            (Kind::Signed | Kind::Unsigned, _) if choices.below(2) == 0 => {
                choices.pick(&[0, 1, -1, 8, 16, 24, 31, 32, 48, 63])
            }
            _ => operand.extract(choices.bits() as u32).unwrap_or(1),
        };
        (0..50).find_map(|_| operand.encode(candidate(choices))).unwrap_or(0)
    }
}

fn branch(seed: u64, label: usize) -> String {
    let mut choices = Choices(seed);
    let name = choices.pick(&["beq", "bne", "blt", "bge", "bltu", "bgeu"]);
    format!("{name} x{}, x{}, L{label}", choices.pick(&SCALARS), choices.pick(&SCALARS))
}

fn configuration(choices: &mut Choices) -> String {
    let (width, group) =
        (choices.pick(&[8, 16, 32, 32, 64]), choices.pick(&["mf2", "m1", "m1", "m1", "m2", "m4", "m8"]));
    let vtype = format!("e{width}, {group}, {}, {}", choices.pick(&["tu", "ta"]), choices.pick(&["mu", "ma"]));
    match choices.below(5) {
        0 => format!("vsetivli zero, {}, {vtype}", choices.below(18)),
        1 => format!("andi t5, x{}, 31; vsetvli a0, t5, {vtype}", choices.pick(&SCALARS)),
        2 => format!("vsetvli zero, zero, {vtype}"),
        _ => format!("vsetvli t5, zero, {vtype}"),
    }
}
