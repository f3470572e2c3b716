//! The decoder and the disassembler against LLVM's: which bits are instructions, and which they are.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use rvrun_frontend::table::{Kind, decode, disassemble, length_of, rows};
use rvrun_frontend::{EXTENSIONS, Features};

use super::Context;
use crate::guest::{Random, write_executable};
use crate::job::Succeed;
use crate::tally::Tally;

const BASE: u64 = 0x1000_0000;

/// LLVM decodes these whatever the extensions, and a user program cannot run them.
const PRIVILEGED: [&str; 8] = ["c.unimp", "unimp", "sret", "mret", "dret", "wfi", "sfence.vma", "uret"];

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
    let Some(insn) = decode(bits) else { return theirs == "<unknown>" || PRIVILEGED.contains(&mnemonic(theirs)) };
    let (ours, mut theirs) = (tokens(ours), tokens(theirs));
    theirs.retain(|token| token != "dyn");
    // LLVM names the registers of privileged modes too.
    if insn.row.operands().any(|operand| operand.kind == Kind::Csr)
        && ours[2] == insn.imm.to_string()
        && theirs.len() > 2
    {
        theirs[2].clone_from(&ours[2]);
    }
    ours == theirs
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
