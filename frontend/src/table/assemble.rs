//! A small assembler, so that tests and examples need no cross compiler.
//!
//! It takes what the disassembler writes, labels, `#` comments, `;` between statements, the common
//! pseudo-instructions, and `.half`, `.word`, `.dword`, `.ascii`, `.zero` and `.balign`. It
//! compresses only what is spelled `c.`.

use super::disassemble::spell;
use super::{Kind, Operand, Row, length_of, rows};
use rustc_hash::FxHashMap;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct AssembleError {
    pub line: usize,
    pub problem: String,
}

type Assembled<T> = Result<T, String>;

/// No directive fills the code to more bytes than this.
const MAX_FILL: u64 = 1 << 24;

/// Directives that compilers write and that change no instruction, as do all that start with `.cfi_`.
const IGNORED: &[&str] = &[
    ".addrsig",
    ".align",
    ".attribute",
    ".file",
    ".global",
    ".globl",
    ".ident",
    ".option",
    ".p2align",
    ".section",
    ".size",
    ".text",
    ".type",
];

/// A pseudo-instruction, how many operands it has, and what it stands for.
const ALIASES: &[(&str, usize, &str)] = &[
    ("nop", 0, "addi zero, zero, 0"),
    ("mv", 2, "addi %0, %1, 0"),
    ("not", 2, "xori %0, %1, -1"),
    ("neg", 2, "sub %0, zero, %1"),
    ("sext.w", 2, "addiw %0, %1, 0"),
    ("seqz", 2, "sltiu %0, %1, 1"),
    ("snez", 2, "sltu %0, zero, %1"),
    ("beqz", 2, "beq %0, zero, %1"),
    ("bnez", 2, "bne %0, zero, %1"),
    ("bltz", 2, "blt %0, zero, %1"),
    ("bgez", 2, "bge %0, zero, %1"),
    ("blez", 2, "bge zero, %0, %1"),
    ("bgtz", 2, "blt zero, %0, %1"),
    ("bgt", 3, "blt %1, %0, %2"),
    ("ble", 3, "bge %1, %0, %2"),
    ("bgtu", 3, "bltu %1, %0, %2"),
    ("bleu", 3, "bgeu %1, %0, %2"),
    ("sgt", 3, "slt %0, %2, %1"),
    ("sgtu", 3, "sltu %0, %2, %1"),
    ("sgtz", 2, "slt %0, zero, %1"),
    ("sltz", 2, "slt %0, %1, zero"),
    ("negw", 2, "subw %0, zero, %1"),
    ("zext.b", 2, "andi %0, %1, 255"),
    ("zext.w", 2, "add.uw %0, %1, zero"),
    ("fmv.s", 2, "fsgnj.s %0, %1, %1"),
    ("fmv.d", 2, "fsgnj.d %0, %1, %1"),
    ("fneg.s", 2, "fsgnjn.s %0, %1, %1"),
    ("fneg.d", 2, "fsgnjn.d %0, %1, %1"),
    ("fabs.s", 2, "fsgnjx.s %0, %1, %1"),
    ("fabs.d", 2, "fsgnjx.d %0, %1, %1"),
    ("fgt.s", 3, "flt.s %0, %2, %1"),
    ("fgt.d", 3, "flt.d %0, %2, %1"),
    ("fge.s", 3, "fle.s %0, %2, %1"),
    ("fge.d", 3, "fle.d %0, %2, %1"),
    ("frflags", 1, "csrr %0, fflags"),
    ("fsflags", 1, "csrw fflags, %0"),
    ("fsflags", 2, "csrrw %0, fflags, %1"),
    ("frrm", 1, "csrr %0, frm"),
    ("fsrm", 1, "csrw frm, %0"),
    ("fsrm", 2, "csrrw %0, frm, %1"),
    ("fsrmi", 1, "csrwi frm, %0"),
    ("fsrmi", 2, "csrrwi %0, frm, %1"),
    ("vnot.v", 2, "vxor.vi %0, %1, -1"),
    ("vneg.v", 2, "vrsub.vx %0, %1, zero"),
    ("vfneg.v", 2, "vfsgnjn.vv %0, %1, %1"),
    ("vfabs.v", 2, "vfsgnjx.vv %0, %1, %1"),
    ("vwcvt.x.x.v", 2, "vwadd.vx %0, %1, zero"),
    ("vwcvtu.x.x.v", 2, "vwaddu.vx %0, %1, zero"),
    ("vncvt.x.x.w", 2, "vnsrl.wx %0, %1, zero"),
    ("vmmv.m", 2, "vmand.mm %0, %1, %1"),
    ("vmnot.m", 2, "vmnand.mm %0, %1, %1"),
    ("vmclr.m", 1, "vmxor.mm %0, %0, %0"),
    ("vmset.m", 1, "vmxnor.mm %0, %0, %0"),
    ("vl1r.v", 2, "vl1re8.v %0, (%1)"),
    ("vl2r.v", 2, "vl2re8.v %0, (%1)"),
    ("vl4r.v", 2, "vl4re8.v %0, (%1)"),
    ("vl8r.v", 2, "vl8re8.v %0, (%1)"),
    ("lla", 2, "la %0, %1"),
    ("jal", 1, "jal ra, %0"),
    ("fence", 0, "fence iorw, iorw"),
    ("tail", 1, "jal zero, %0"),
    ("j", 1, "jal zero, %0"),
    ("call", 1, "jal ra, %0"),
    ("jr", 1, "jalr zero, 0(%0)"),
    ("jalr", 1, "jalr ra, 0(%0)"),
    ("ret", 0, "jalr zero, 0(ra)"),
    ("csrr", 2, "csrrs %0, %1, zero"),
    ("csrw", 2, "csrrw zero, %0, %1"),
    ("csrwi", 2, "csrrwi zero, %0, %1"),
];

/// Assembles `source` to lie at `base`.
pub fn assemble(source: &str, base: u64) -> Result<Vec<u8>, AssembleError> {
    let mut assembler = Assembler { base, code: Vec::new(), labels: FxHashMap::default(), labels_known: false };
    for labels_known in [false, true] {
        assembler.code.clear();
        assembler.labels_known = labels_known;
        for (content, line) in source.lines().zip(1..) {
            assembler.line(content).map_err(|problem| AssembleError { line, problem })?;
        }
    }
    Ok(assembler.code)
}

struct Assembler<'s> {
    base: u64,
    code: Vec<u8>,
    labels: FxHashMap<&'s str, u64>,
    /// False in the first pass, which only finds where the labels are.
    labels_known: bool,
}

fn number(token: &str) -> Option<i64> {
    let digits = token.strip_prefix('-').unwrap_or(token);
    let magnitude = digits.strip_prefix("0x").map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()? as i64;
    Some(if digits.len() < token.len() { magnitude.wrapping_neg() } else { magnitude })
}

fn tokens(text: &str) -> Vec<&str> {
    text.split([',', '(', ')', ' ', '\t']).filter(|token| !token.is_empty()).collect()
}

/// Splits a value into what `lui` or `auipc` takes and what the `addi` after it takes.
fn split_upper(value: i64) -> (i64, i64) {
    let low = value << 52 >> 52;
    (value.wrapping_sub(low) >> 12, low)
}

impl<'s> Assembler<'s> {
    fn pc(&self) -> u64 {
        self.base.wrapping_add(self.code.len() as u64)
    }

    fn line(&mut self, line: &'s str) -> Assembled<()> {
        if line.split_whitespace().next().is_some_and(|name| IGNORED.contains(&name) || name.starts_with(".cfi_")) {
            return Ok(());
        }
        let (statements, string) = line.split_once(".ascii").filter(|parts| !parts.0.contains('#')).unzip();
        for mut statement in statements.unwrap_or(line).split('#').take(1).flat_map(|code| code.split(';')) {
            while let Some((label, rest)) = statement.split_once(':') {
                if self.labels.insert(label.trim(), self.pc()).is_some() && !self.labels_known {
                    return Err(format!("the label `{}` is defined twice", label.trim()));
                }
                statement = rest;
            }
            self.statement(statement)?;
        }
        if let Some(string) = string {
            let text = string.trim().strip_prefix('"').and_then(|text| text.strip_suffix('"'));
            let text = text.ok_or("`.ascii` takes a string in double quotes")?;
            self.code.extend(text.replace("\\n", "\n").replace("\\0", "\0").bytes());
        }
        Ok(())
    }

    fn statement(&mut self, statement: &str) -> Assembled<()> {
        let words = tokens(statement);
        let Some((&name, args)) = words.split_first() else { return Ok(()) };
        let (unmasked, mask) = args.strip_suffix(&["v0.t"]).map_or((args, ""), |rest| (rest, ", v0.t"));
        if let Some((.., meaning)) = ALIASES.iter().find(|alias| (alias.0, alias.1) == (name, unmasked.len())) {
            let filled = unmasked
                .iter()
                .zip(["%0", "%1", "%2"])
                .fold(meaning.to_string(), |text, (arg, hole)| text.replace(hole, arg));
            return self.statement(&(filled + mask));
        }
        match (name, args) {
            (".half" | ".word" | ".dword", values) => {
                let size = 2 << [".half", ".word"].iter().position(|&other| other == name).unwrap_or(2);
                for value in values {
                    self.code.extend(&self.value(value)?.to_le_bytes()[..size]);
                }
            }
            (".zero" | ".balign", [count]) => {
                let count = number(count).map(|count| count as u64).filter(|count| (1..=MAX_FILL).contains(count));
                let count = count.ok_or_else(|| format!("`{name}` takes a number from 1 to {MAX_FILL}"))?;
                let fill = if name == ".zero" { count } else { self.pc().wrapping_neg() % count };
                if self.code.len() as u64 + fill > MAX_FILL {
                    return Err(format!("`{name}` makes the code longer than {MAX_FILL} bytes"));
                }
                self.code.resize(self.code.len() + fill as usize, 0);
            }
            ("li", [rd, value]) => self.load_immediate(rd, number(value).ok_or("`li` takes a number")?)?,
            ("la", [rd, label]) => {
                let (upper, low) = split_upper(self.value(label)?.wrapping_sub(self.pc() as i64));
                self.statement(&format!("auipc {rd}, {}", upper & 0xfffff))?;
                self.statement(&format!("addi {rd}, {rd}, {low}"))?;
            }
            _ => {
                let suffix_of = |row: &Row| name.strip_prefix(row.mnemonic());
                let takes =
                    |row: &Row, suffix: &str| suffix.is_empty() || row.operands().any(|o| o.kind == Kind::Ordering);
                let (row, suffix) = rows()
                    .find_map(|row| Some((row, suffix_of(row).filter(|&suffix| takes(row, suffix))?)))
                    .ok_or_else(|| format!("there is no instruction `{name}`"))?;
                let bits =
                    self.encode(row, suffix, args).map_err(|problem| format!("{problem} in `{}`", row.syntax))?;
                self.code.extend(&bits.to_le_bytes()[..length_of(bits) as usize]);
            }
        }
        Ok(())
    }

    fn load_immediate(&mut self, rd: &str, value: i64) -> Assembled<()> {
        let (upper, low) = split_upper(value);
        if upper == 0 {
            self.statement(&format!("addi {rd}, zero, {low}"))
        } else if i32::try_from(value).is_ok() {
            self.statement(&format!("lui {rd}, {}", upper & 0xfffff))?;
            self.statement(&format!("addiw {rd}, {rd}, {low}"))
        } else {
            self.load_immediate(rd, upper)?;
            self.statement(&format!("slli {rd}, {rd}, 12"))?;
            self.statement(&format!("addi {rd}, {rd}, {low}"))
        }
    }

    fn encode(&self, row: &Row, suffix: &str, args: &[&str]) -> Assembled<u32> {
        // GCC writes an offset of zero where an instruction has none.
        let mut args = args.iter().copied().filter(|&arg| arg != "0" || !row.syntax.contains(" (rs1)"));
        let mut bits = row.bits;
        for operand in row.operands() {
            let text = match operand.kind {
                Kind::Ordering => suffix.into(),
                Kind::Vtype => args.by_ref().collect::<Vec<_>>().join(", "),
                _ => args.next().unwrap_or("").into(),
            };
            let encoded = self.operand(operand, &text)?.and_then(|value| operand.encode(value));
            bits |= encoded.ok_or_else(|| format!("`{text}` does not suit `{}`", operand.name))?;
        }
        match args.next() {
            Some(extra) if !(extra == "v0" && row.syntax.ends_with(" v0")) => Err(format!("unexpected `{extra}`")),
            _ => Ok(bits),
        }
    }

    fn operand(&self, operand: &Operand, text: &str) -> Assembled<Option<i64>> {
        let count = 1 << operand.mask().count_ones();
        let by_name = |count| (0..count).find(|&value| spell(operand.kind, value, 0) == text);
        Ok(match operand.kind {
            Kind::XReg => by_name(32).or_else(|| number(text.strip_prefix('x')?)),
            Kind::FReg => by_name(32).or_else(|| number(text.strip_prefix('f')?)),
            Kind::Signed | Kind::Unsigned => number(text),
            Kind::Upper => number(text).filter(|upper| upper >> 20 == 0).map(|upper| i64::from((upper << 12) as i32)),
            Kind::Target => Some(self.value(text)?.wrapping_sub(self.pc() as i64)),
            Kind::Rounding if text == "dyn" => Some(7),
            Kind::Rounding => by_name(8),
            Kind::Constant => by_name(count),
            _ => number(text).or_else(|| by_name(count)),
        })
    }

    fn value(&self, token: &str) -> Assembled<i64> {
        let label = self.labels.get(token).copied().or((!self.labels_known).then(|| self.pc()));
        number(token).or(label.map(|address| address as i64)).ok_or_else(|| format!("there is no label `{token}`"))
    }
}

#[cfg(test)]
mod tests {
    /// The words are those that GNU as makes.
    #[test]
    fn takes_the_pseudo_instructions_that_compilers_write() {
        let source = "here: fgt.d a0, fa1, fa2; fge.s a0, fa1, fa2; frflags a0; fsflags a0; frrm a0; fsrm a0; fsrmi 1
                      vnot.v v1, v2; vneg.v v1, v2, v0.t; vfabs.v v1, v2; vfneg.v v1, v2; vncvt.x.x.w v1, v2
                      vwcvt.x.x.v v2, v1; vwcvtu.x.x.v v2, v1; vmmv.m v1, v2; vmnot.m v1, v2; vmclr.m v1; vmset.m v1
                      vl2r.v v2, (a0); amoadd.w a0, a1, 0(a2); jal here; lla a0, here";
        let words = [
            0xa2b61553, 0xa0b60553, 0x00102573, 0x00151073, 0x00202573, 0x00251073, 0x0020d073, 0x2e2fb0d7, 0x0c2040d7,
            0x2a2110d7, 0x262110d7, 0xb22040d7, 0xc6106157, 0xc2106157, 0x662120d7, 0x762120d7, 0x6e10a0d7, 0x7e10a0d7,
            0x22850107, 0x00b6252f, 0xfb1ff0ef, 0x00000517, 0xfac50513,
        ];
        assert_eq!(super::assemble(source, 0).unwrap(), words.map(u32::to_le_bytes).concat());
    }
}
