//! Scalar loops that `vectorize` can mostly take, over rows that sometimes overlap.
//!
//! `a0` and `a1` are loaded through, `a2` is stored through, and `a3` counts. `t0` to `t2` and `ft0` to `ft2`
//! are temporaries, `s2` to `s4` and `fs0` are fixed, `s5` gathers, and `s6` and `fs1` lag.

use crate::machine::Machine;
use crate::properties::Choices;
use proptest::prelude::*;
use rvrun_frontend::Isa;
use rvrun_frontend::table::assemble;
use rvrun_opt::{Assumptions, Faults, Memory, PassSet, Pipeline, Report};
use rvrun_runtime::engine::{Config, Strategy};

pub fn agrees(seed: u64) -> Result<(), TestCaseError> {
    let (listing, config) = (listing(seed), |strategy, pipeline| Config { strategy, pipeline, ..Config::default() });
    let mut machine = Machine::new(&listing);
    let expected = machine.run(config(Strategy::Interpreter, Pipeline::default()), Faults::Fatal, seed);
    for (sharing, passes) in
        [(Memory::Private, alone()), (Memory::Private, PassSet::ALL), (Memory::Threaded, PassSet::ALL)]
    {
        machine.sharing = sharing;
        let difference =
            machine.run(config(Strategy::Jit, Pipeline::of(passes)), Faults::Fatal, seed).difference(&expected);
        prop_assert!(difference.is_none(), "{sharing:?} memory, seed {seed}: {}\n{listing}", difference.unwrap());
    }
    Ok(())
}

fn alone() -> PassSet {
    PassSet::NONE.changed("vectorize").unwrap()
}

#[test]
fn loops_get_lanes_of_every_width() {
    let mut report = Report { explained: alone(), ..Report::default() };
    for seed in 0..400 {
        let mut function = rvrun::lift(&assemble(&listing(seed), 0).unwrap(), 0, &Isa::default()).unwrap();
        Pipeline::of(alone()).run(&mut function, Assumptions::default(), &mut report);
    }
    let counts = [2, 4, 8, 16].map(|lanes| report.notes.matches(&format!(": {lanes} lanes")).count());
    assert!(
        counts.iter().all(|&count| count >= 8) && counts.iter().sum::<usize>() >= 160,
        "{counts:?}\n{}",
        report.notes
    );
}

const TEMPORARIES: [&str; 3] = ["t0", "t1", "t2"];

struct Maker {
    choices: Choices,
    /// The bytes of an element.
    size: i64,
    labels: usize,
}

/// What the pass says of a loop with this body among threads.
fn verdict_among_threads(body: &str) -> String {
    let listing = format!("trip: {body}; addi a0, a0, 4; addi a1, a1, 4; addi t1, t1, 1; j trip; left: ecall");
    let mut function = rvrun::lift(&assemble(&listing, 0).unwrap(), 0, &Isa::default()).unwrap();
    let mut report = Report { explained: alone(), ..Report::default() };
    Pipeline::of(alone()).run(
        &mut function,
        Assumptions { memory: Memory::Threaded, ..Assumptions::default() },
        &mut report,
    );
    report.notes
}

#[test]
fn what_another_thread_could_see_keeps_a_loop_plain() {
    for (body, verdict) in [
        ("bge t1, a2, left; lw t0, 0(a0); sw t0, 0(a1)", "4 lanes"),
        ("ld t2, 0(a2); bge t1, t2, left; lw t0, 0(a0); sw t0, 0(a1)", "cannot be counted"),
        ("bge t1, a2, left; lw t0, 0(a0); lw t2, 4(a0); add t0, t0, t2; sw t0, 0(a1)", "another thread"),
        ("bge t1, a2, left; lw t0, 0(a0); mul t2, t0, zero; add t2, t2, a3; lw t2, 0(t2); sw t2, 0(a1)", "irregularly"),
        (
            "bge t1, a2, left; lw t0, 0(a0); czero.eqz t2, zero, t0; add t2, t2, a3; lw t2, 0(t2); sw t2, 0(a1)",
            "irregularly",
        ),
    ] {
        assert!(verdict_among_threads(body).contains(verdict), "{body}: {}", verdict_among_threads(body));
    }
}

/// One loop, run a few times with other counts.
fn listing(seed: u64) -> String {
    let mut choices = Choices(seed);
    let mut maker = Maker { size: choices.pick(&[1, 1, 2, 2, 4, 4, 4, 8]), choices, labels: 0 };
    let (size, is_float) = (maker.size, maker.size >= 4 && maker.choices.below(2) == 0);
    let (fields, is_backward) = (maker.choices.pick(&[1, 1, 1, 1, 2, 3]), maker.choices.below(6) == 0);
    let mut body = if is_float { maker.float_body(fields) } else { maker.integer_body(fields) };
    let choices = &mut maker.choices;
    let sign = if is_backward { -1 } else { 1 };
    let steps =
        [choices.pick(&[1, 1, 1, 2, 3, -1]), choices.pick(&[1, 1, 1, 1, 0]), fields].map(|step| step * size * sign);
    let strides = format!("li s7, {}", steps[1] * choices.pick(&[1, 1, 1, 2]));
    let second = if choices.below(4) == 0 { "add a1, a1, s7".into() } else { format!("addi a1, a1, {}", steps[1]) };
    body += &format!("addi a0, a0, {}; {second}; addi a2, a2, {}\n", steps[0], steps[2]);
    let (start, test) = match choices.below(8) {
        // The last trip leaves in `s8` what no other does.
        7 => (
            "mv a3, s1".into(),
            "add t4, s8, t0; mv s8, s9; mv s9, t0; addi a3, a3, -1; beqz a3, left; mv s8, t0; j trip",
        ),
        0 => ("mv a3, s1".into(), "addi a3, a3, -1; bnez a3, trip"),
        1 => ("mv a3, s1".into(), "addiw a3, a3, -1; bge a3, zero, trip"),
        2 => ("li a3, 0".into(), "addiw a3, a3, 1; blt a3, s1, trip"),
        // This one wraps after 20 trips.
        3 => ("li a3, 0x7fffffec; addw a4, a3, s1".into(), "addiw a3, a3, 1; bne a3, a4, trip"),
        4 => ("li a3, 0".into(), "addi a3, a3, 3; bltu s1, a3, left; mv t2, a3; j trip"),
        5 => ("li a3, 0".into(), "bgeu a3, s1, left; addi a3, a3, 1; j trip"),
        _ => (format!("li a4, {}; mul a4, a4, s1; add a4, a4, a2", steps[2]), "bne a2, a4, trip"),
    };
    let fixed = ["s2", "s3", "s4", "s5", "s6"].map(|register| match choices.below(6) {
        0 => String::new(),
        1 => format!("sext.w {register}, {register}\n"),
        _ => format!("li {register}, {}\n", choices.pick(&[0, 1, 3, 7, 31, 100, 255, -2])),
    });
    let near = choices.below(41) as i64 - 20;
    let distance = choices.pick(&[1500, 1500, 1500, 1500, 0, near, near * size]);
    format!(
        "{}{strides}; li s1, {}; fcvt.s.w fs0, s2; {}
         again: addi a0, sp, 0; addi a1, sp, {}; addi a2, sp, {distance}; {start}
         trip: {body}{test}
         left: li t5, 0; ecall; addi s1, s1, -7; bgtz s1, again
         li t5, -1; ecall",
        fixed.concat(),
        choices.pick(&[16, 32, 39, 64, 65]),
        if size == 8 { "fcvt.d.w fs0, s2" } else { "fmv.s fs1, fs0" },
        choices.pick(&[-1500, -1500, -1500, 0, size]),
    )
}

impl Maker {
    fn temporary(&mut self) -> &'static str {
        self.choices.pick(&TEMPORARIES)
    }

    fn operand(&mut self) -> &'static str {
        self.choices.pick(&["t0", "t1", "t2", "t0", "t1", "t2", "s2", "s3", "s4"])
    }

    fn load(&mut self, register: &str, base: &str) -> String {
        let names: &[&str] = match self.size {
            1 => &["lbu", "lbu", "lb"],
            2 => &["lhu", "lh"],
            4 => &["lw", "lw", "lwu"],
            _ => &["ld"],
        };
        format!(
            "{} {register}, {}({base})\n",
            self.choices.pick(names),
            self.size * self.choices.pick(&[0, 0, 0, 1, -1])
        )
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("skip{}", self.labels)
    }

    fn integer_body(&mut self, fields: i64) -> String {
        let third = self.choices.pick(&["a0", "a1", "a1", "a2"]);
        let mut body =
            [("t0", "a0"), ("t1", "a1"), ("t2", third)].map(|(register, base)| self.load(register, base)).concat();
        if self.choices.below(4) == 0 {
            body += "add t2, t2, s6; mv s6, t0\n";
        }
        (0..self.choices.below(5)).for_each(|_| body += &self.statement());
        let gathers = self.choices.below(3) == 0;
        if gathers {
            let (op, label) =
                (self.choices.pick(&["addw", "addw", "add", "subw", "xor", "max", "minu", "or"]), self.label());
            body += &match self.choices.below(4) {
                0 => format!("blt t1, s3, {label}; {op} s5, s5, t0; {label}:\n"),
                1 => format!("bge s5, t0, {label}; mv s5, t0; {label}: sext.w s5, s5\n"),
                _ => format!("{op} s5, s5, t0\n"),
            };
        }
        let store = ["sb", "sh", "sw", "sd"][self.size.ilog2() as usize];
        for field in 0..if gathers && self.choices.below(2) == 0 { 0 } else { fields } {
            let (offset, label, other) = (field * self.size, self.label(), self.label());
            body += &match self.choices.below(6) {
                0 => format!(
                    "bltu t0, t1, {label}; {store} t2, {offset}(a2); j {other}; {label}: {store} t1, {offset}(a2); {other}:\n"
                ),
                _ => format!("{store} {}, {offset}(a2)\n", self.temporary()),
            };
        }
        if self.choices.below(8) == 0 { body + &self.load("t1", "a0") } else { body }
    }

    fn statement(&mut self) -> String {
        let (d, a, b) = (self.temporary(), self.temporary(), self.operand());
        let count = self.choices.pick(&[1, 2, 6, 7, 8, 15, 16, 24, 31]);
        match self.choices.below(10) {
            0..3 => {
                let ops = ["add", "addw", "sub", "subw", "mul", "mulw", "and", "or", "xor", "andn", "sh1add", "add.uw"];
                format!("{} {d}, {a}, {b}\n", self.choices.pick(&ops))
            }
            3 => {
                let ops = ["min", "maxu", "slt", "sltu", "sllw", "srlw", "sraw", "sll", "srl", "sra", "czero.eqz"];
                format!("{} {d}, {a}, {b}\n", self.choices.pick(&ops))
            }
            4 | 5 => {
                let ops = ["slli", "srli", "srai", "slliw", "srliw", "sraiw", "andi", "addiw", "xori", "slti", "sltiu"];
                format!("{} {d}, {a}, {count}\n", self.choices.pick(&ops))
            }
            6 => {
                let (left, right) = (self.choices.pick(&[1, 32, 48, 56]), self.choices.pick(&[1, 30, 32, 48, 56, 60]));
                format!("slli {d}, {a}, {left}; {} {d}, {d}, {right}\n", self.choices.pick(&["srli", "srai"]))
            }
            7 => format!("{} {d}, {a}, a3\n", self.choices.pick(&["add", "addw", "xor"])),
            _ => {
                let (branch, label) = (self.choices.pick(&["beq", "bne", "blt", "bge", "bltu", "bgeu"]), self.label());
                format!("{branch} {a}, {b}, {label}; {}{label}:\n", self.statement())
            }
        }
    }

    fn float_body(&mut self, fields: i64) -> String {
        let (f, w) = if self.size == 4 { ("s", "w") } else { ("d", "d") };
        let third = self.choices.pick(&["a0", "a1", "a1", "a2"]);
        let mut body = format!("fl{w} ft0, 0(a0); fl{w} ft1, 0(a1); fl{w} ft2, 0({third})\n");
        for _ in 0..1 + self.choices.below(4) {
            let [d, a] = [(); 2].map(|()| self.choices.pick(&["ft0", "ft1", "ft2"]));
            let (b, label) = (self.choices.pick(&["ft0", "ft1", "ft2", "fs0"]), self.label());
            body += &match self.choices.below(9) {
                0..3 => {
                    let ops = ["fadd", "fsub", "fmul", "fdiv", "fmin", "fmax", "fsgnj", "fsgnjn", "fsgnjx"];
                    format!("{}.{f} {d}, {a}, {b}\n", self.choices.pick(&ops))
                }
                3 => format!("{}.{f} {d}, {a}, {b}, ft0\n", self.choices.pick(&["fmadd", "fnmsub"])),
                4 => format!("{}.{f} {d}, {a}\n", self.choices.pick(&["fsqrt", "fabs", "fneg"])),
                5 => {
                    let test = self.choices.pick(&["flt", "fle", "feq"]);
                    format!("{test}.{f} t0, {a}, {b}; beqz t0, {label}; fmv.{f} {d}, {b}; {label}:\n")
                }
                6 => format!("fcvt.w.{f} t0, {a}, {}; fcvt.{f}.w {d}, t0\n", self.choices.pick(&["rtz", "dyn", "rmm"])),
                7 => format!("fmv.x.{w} t0, {a}; addw s5, s5, t0\n"),
                _ => format!("fadd.{f} {d}, {a}, fs1; fmv.{f} fs1, {b}\n"),
            };
        }
        for field in 0..fields {
            body += &format!("fs{w} {}, {}(a2)\n", self.choices.pick(&["ft0", "ft1", "ft2"]), field * self.size);
        }
        body
    }
}
