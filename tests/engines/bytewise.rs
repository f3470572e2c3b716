//! Words that are loaded, stored or copied a byte at a time, in any order, and sometimes with a flaw.

use crate::program::{BASES, EDGE};
use crate::properties::Choices;

struct Word {
    base: usize,
    start: usize,
    size: usize,
    is_reversed: bool,
}

impl Word {
    fn new(choices: &mut Choices, size: usize, faults: bool) -> Word {
        let base = if faults && choices.below(2) == 0 { EDGE } else { choices.pick(&BASES) };
        Word { base, start: choices.below(12), size, is_reversed: choices.below(3) == 0 }
    }

    /// An access to each byte, with the register of the byte's significance.
    fn accesses(&self, choices: &mut Choices, names: &[&str]) -> Vec<String> {
        let mut lines = each_byte(choices, self.size, |choices, index| {
            let offset = self.start + if self.is_reversed { self.size - 1 - index } else { index };
            format!("{} a{index}, {}(x{})", choices.pick(names), flawed(choices, offset), self.base)
        });
        if choices.below(2) == 0 {
            let name = choices.pick(&["lw t0", "lbu t1", "sb a1", "sb a1", "sh t2"]);
            let base = choices.pick(&[self.base, self.base, BASES[0]]);
            lines.insert(choices.below(self.size), format!("{name}, {}(x{base})", choices.below(32)));
        }
        lines
    }
}

fn flawed(choices: &mut Choices, number: usize) -> usize {
    number ^ usize::from(choices.below(40) == 0)
}

fn each_byte(choices: &mut Choices, size: usize, line: impl Fn(&mut Choices, usize) -> String) -> Vec<String> {
    let mut lines: Vec<_> = (0..size).map(|index| line(choices, index)).collect();
    lines.sort_by_cached_key(|_| choices.below(3));
    lines
}

pub fn sequence(seed: u64, faults: bool) -> String {
    let choices = &mut Choices(seed);
    let size = choices.pick(&[2, 3, 4, 4, 6, 8, 8]);
    let is_narrow = size <= 4 && choices.below(2) == 0;
    let suffix = if is_narrow { "w" } else { "" };
    let shift = |choices: &mut Choices, name: &str, index: usize, source: &str| {
        format!("{name}{suffix} a{index}, {source}, {}", 8 * flawed(choices, index))
    };
    let mut lines = match choices.below(4) {
        0 => each_byte(choices, size, |choices, index| {
            let name = choices.pick(&["srli", "srai"]);
            shift(choices, name, index, "s2")
        }),
        1 => each_byte(choices, size, |choices, index| format!("li a{index}, {}", choices.corner() as i16 >> 4)),
        _ => Word::new(choices, size, faults).accesses(choices, &["lbu", "lbu", "lbu", "lbu", "lbu", "lbu", "lb"]),
    };
    for _ in 0..1 + choices.below(2) {
        if choices.below(2) == 0 {
            lines.extend(Word::new(choices, size, faults).accesses(choices, &["sb"]));
            continue;
        }
        lines.extend(each_byte(choices, size, |choices, index| shift(choices, "slli", index, &format!("a{index}"))));
        for last in (1..size).rev() {
            let other = if choices.below(3) == 0 { choices.below(last) } else { last - 1 };
            lines.push(format!("or a{other}, a{other}, a{last}"));
        }
    }
    lines.join("; ")
}
