//! The decoder and the disassembler against LLVM's: which bits are instructions, and which they are.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use rvrun_frontend::table::{Insn, Kind, decode, disassemble, length_of, rows};
use rvrun_frontend::{EXTENSIONS, Features};

use super::Context;
use crate::guest::{Random, write_executable};
use crate::job::Succeed;
use crate::tally::Tally;

const BASE: u64 = 0x1000_0000;

/// LLVM decodes these, and a user program cannot run them.
const PRIVILEGED: [&str; 9] = ["c.unimp", "unimp", "sret", "mret", "dret", "wfi", "sfence.vma", "uret", "cbo.inval"];

/// For these, the rounding mode that LLVM leaves out is `rne`.
const EXACT_CONVERSIONS: [&str; 5] = ["fcvt.d.s", "fcvt.d.h", "fcvt.s.h", "fcvt.d.w", "fcvt.d.wu"];

pub fn run(context: &Context, tally: &mut Tally) -> Result<()> {
    context.rig.need(&[("llvm-objdump-19", "llvm-19")])?;
    let mut random = Random(1);
    tally.case("every compressed encoding", || compare(context, (0..1 << 16).filter(|&bits| length_of(bits) == 2)));
    tally.case("every row, and each of its bits flipped", || {
        let mut words = Vec::new();
        for row in rows().filter(|row| length_of(row.bits) == 4) {
            for flipped in (2..32).map(|bit| 1 << bit).chain([0; 50]) {
                words.push((row.bits | random.bits() as u32 & !row.mask) ^ flipped);
            }
        }
        compare(context, words)
    });
    tally.case("a million random words", || compare(context, (0..1_000_000).map(|_| random.bits() as u32 | 3)));
    Ok(())
}

fn compare(context: &Context, words: impl IntoIterator<Item = u32>) -> Result<()> {
    // Five low ones begin an instruction longer than 32 bits.
    let words: Vec<u32> = words.into_iter().filter(|bits| bits & 0x1f != 0x1f).collect();
    let bytes = |&bits: &u32| bits.to_le_bytes().into_iter().take(length_of(bits) as usize);
    let file = context.rig.scratch("llvm")?.join("words");
    write_executable(&file, (BASE, &words.iter().flat_map(bytes).collect::<Vec<_>>()), (2 * BASE, &[0]))?;
    let names = EXTENSIONS.iter().map(|extension| match extension.feature {
        Features::ZACAS | Features::SUPM => format!("+experimental-{}", extension.name()),
        _ => format!("+{}", extension.name()),
    });
    let listing = Command::new("llvm-objdump-19")
        .args(["-dz", "-Mno-aliases", "--no-show-raw-insn", &format!("--mattr={}", Vec::from_iter(names).join(","))])
        .arg(&file)
        .succeed()?;

    let mut lines = listing.lines().filter_map(|line| line.split_once(':').filter(|_| line.contains("  \t")));
    let (mut pc, mut differences) = (BASE, BTreeMap::new());
    for bits in words {
        let (address, theirs) = lines.next().context("LLVM's listing is cut short")?;
        ensure!(u64::from_str_radix(address.trim(), 16) == Ok(pc), "LLVM lost step before {pc:#x}");
        let ours = disassemble(bits, pc);
        if !agree(bits, &ours, theirs.trim()) {
            let kind = (mnemonic(&ours).to_owned(), mnemonic(theirs));
            differences.entry(kind).or_insert_with(|| format!("{bits:#010x}: `{ours}`, LLVM `{}`", theirs.trim()));
        }
        pc += length_of(bits);
    }
    let count = differences.len();
    ensure!(count == 0, "{count} kinds of difference\n{}", Vec::from_iter(differences.into_values()).join("\n"));
    Ok(())
}

fn mnemonic(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or("")
}

fn agree(bits: u32, ours: &str, theirs: &str) -> bool {
    let (ours, mut theirs) = (tokens(ours), tokens(theirs));
    let Some(insn) = decode(bits) else {
        // LLVM takes two kinds of encoding that the specification reserves.
        return match &Vec::from_iter(theirs.iter().map(String::as_str))[..] {
            [] | ["c.lui", _, "0"] => true,
            ["fcvtmod.w.d", .., mode] => *mode != "rtz",
            [name, ..] => PRIVILEGED.contains(name),
        };
    };
    if theirs.is_empty() {
        return is_left_to_the_lifter(&insn);
    }
    if theirs.last().is_some_and(|mode| mode == "dyn") {
        theirs.pop();
    } else if EXACT_CONVERSIONS.contains(&&*theirs[0]) && theirs.len() == 3 {
        theirs.push("rne".into());
    }
    // LLVM names the registers of privileged modes too.
    if has(&insn, Kind::Csr) && ours[2] == insn.imm.to_string() && theirs.len() > 2 {
        theirs[2].clone_from(&ours[2]);
    }
    ours == theirs || hint_for_llvm(&insn, &ours).is_some_and(|text| tokens(&text) == theirs)
}

fn has(insn: &Insn, kind: Kind) -> bool {
    insn.row.operands().any(|operand| operand.kind == kind)
}

/// Encodings that LLVM's decoder refuses and ours takes: reserved operands, which trap when they run, and the
/// spare bits of a fence, which a processor must ignore.
fn is_left_to_the_lifter(insn: &Insn) -> bool {
    let name = insn.row.mnemonic();
    let moves_group = |count: u8| ["vl", "vs", "vmv"].iter().any(|stem| name.starts_with(&format!("{stem}{count}r")));
    has(insn, Kind::Rounding) && matches!(insn.mode, 5 | 6)
        || [2, 4, 8].into_iter().any(|count| moves_group(count) && !(insn.rd | insn.rs2).is_multiple_of(count))
        || name.starts_with("fence") && insn.bits & if name == "fence.i" { 0xffff_8f80 } else { 0xf00f_8f80 } != 0
}

/// How LLVM spells the hints that we spell otherwise.
fn hint_for_llvm(insn: &Insn, ours: &[String]) -> Option<String> {
    let levels = [("p1", "sp"), ("pall", "gp"), ("s1", "tp"), ("all", "t0")];
    let register = |level| levels.iter().find(|known| known.0 == level).map(|known| known.1);
    Some(match (insn.row.mnemonic(), insn.rd, insn.imm) {
        ("pause", ..) => "fence w, 0".into(),
        ("c.addi", 0, imm) => format!("c.nop {imm}"),
        ("c.lui", 0, imm) => format!("c.lui zero, {}", imm >> 12),
        (name @ ("c.slli" | "c.srli" | "c.srai"), _, 0) => format!("{name}64 {}", ours[1]),
        (name, ..) => match name.split_once("ntl.")? {
            ("c.", level) => format!("c.add zero, {}", register(level)?),
            (_, level) => format!("add zero, zero, {}", register(level)?),
        },
    })
}

/// The words of an instruction, with each number in one spelling and without LLVM's `<symbol>`.
fn tokens(text: &str) -> Vec<String> {
    let spell = |word: &str| match word.trim_start_matches('-').strip_prefix("0x") {
        Some(digits) => {
            let magnitude = u64::from_str_radix(digits, 16).ok()?;
            Some(format!("{}{magnitude}", if word.starts_with('-') { "-" } else { "" }))
        }
        None => word.parse::<f64>().ok().map(|number| number.to_string()),
    };
    let words = text.split([',', '(', ')', ' ', '\t']).filter(|word| !word.is_empty() && !word.starts_with('<'));
    words.map(|word| spell(word).unwrap_or_else(|| word.to_owned())).collect()
}
