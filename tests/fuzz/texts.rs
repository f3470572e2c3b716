//! Damaged text, through the parsers of assembly, IR, patterns and `-cpu`.

use crate::allocation::within;
use crate::properties::seeded;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rvrun::{Isa, PassSet, assemble, ir, lift, optimize};
use rvrun_opt::Patterns;

const MIB: usize = 1 << 20;

const ASSEMBLY: &str = "
top: li a0, 0x123456789; la a1, text # comment
vsetvli t0, a0, e32, m2, ta, mu; vadd.vi v2, v4, -3, v0.t; vle32.v v8, (a1)
fadd.d fa0, fa1, f2, rtz; fli.s ft0, 0.5; amoswap.w.aq a0, a2, (a1); fence rw, w
c.addi sp, -16; sd ra, 8(sp); csrr a2, vlenb; bnez a0, top; call top; ret
.balign 8; .dword top; .zero 1000; .zero 16
text: .ascii \"a\\n\"";

const CPU: &str = "rv64,g=true,x-v=on,Zfh,vlen=256,elen=64,vext_spec=v1.0,rvv_ta_all_1s=false";
const MATTR: &str = "+v,-zbb,+zvl256b,+experimental-zvfh";

/// Words that lie at the edge of something.
const ODD_WORDS: &str = "0 1 64 65 255 256 4096 16777216 2147483648 4294967295 9223372036854775808 0xffffffffffffffff \
                         0x1ffffffffffffffffffffffffffffffff v0 v99999 b0 b9999 env é \u{1f980} \0 \n ( ) \" - + = , ; : $ @ ..";

/// `seed` with a few of its words and marks removed, repeated, or replaced by others.
fn damaged(seed: &str) -> impl Strategy<Value = String> + use<> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let pieces = seed.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b));
    let pieces: Vec<String> = pieces.map(|piece| String::from_utf8_lossy(piece).into()).collect();
    let odd: Vec<_> = ODD_WORDS.split(' ').map(String::from).collect();
    let word = prop_oneof![select(pieces.clone()), select(odd)];
    prop::collection::vec((any::<Index>(), 0..8_u8, word), 1..4).prop_map(move |edits| {
        let mut pieces = pieces.clone();
        for (place, kind, word) in edits {
            let at = place.index(pieces.len());
            match kind {
                0 => pieces[at].clear(),
                1 => pieces.truncate(at + 1),
                2 => pieces[at] += &word,
                3 => pieces[at] = word.repeat(3000),
                _ => pieces[at] = word,
            }
        }
        pieces.concat()
    })
}

fn listing() -> String {
    let source = "li t0, 9; vsetivli zero, 4, e32, m1, ta, ma
        top: vadd.vv v1, v1, v2; lw a0, 4(a1); fadd.s fa0, fa0, fa1; clmul a2, a2, a0; addiw t0, t0, -1; bnez t0, top; ret";
    let mut function = lift(&assemble(source, 0x1000).unwrap(), 0x1000, &Isa::default()).unwrap();
    optimize(&mut function, PassSet::ALL);
    function.to_string()
}

/// One of the built-in rules, which among them use the whole language.
fn rule() -> impl Strategy<Value = String> {
    let file = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/opt/patterns/builtin.pattern")).unwrap();
    select(file.split("\n\n").filter(|paragraph| paragraph.contains("match {")).map(String::from).collect::<Vec<_>>())
}

fn parse_ir(text: &str) -> Option<ir::Function> {
    extern "C" fn never_called(_: *mut ir::Header, _: u64, _: u64, _: u64, _: u64) -> u64 {
        unreachable!("nothing runs")
    }
    let function =
        ir::text::parse(text, &|_, variant| Some(ir::Helper { name: "helper", variant, code: never_called }));
    function.ok().filter(|function| ir::verify(function).is_ok())
}

#[test]
fn the_undamaged_texts_are_accepted() {
    assemble(ASSEMBLY, 0).unwrap();
    Isa::from_cpu(CPU).unwrap().apply_mattr(MATTR).unwrap();
    assert!(parse_ir(&listing()).is_some());
}

#[test]
fn filling_has_a_limit_for_the_whole_text() {
    assert!(within(64 * MIB, || assemble(&".zero 16000000\n".repeat(100), 0)).is_err());
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn assembly(text in damaged(ASSEMBLY), base in select(&[0, u64::MAX - 15][..])) {
        if let Err(error) = within(64 * MIB + 64 * text.len(), || assemble(&text, base)) {
            prop_assert!((1..=text.lines().count()).contains(&error.line));
        }
    }

    #[test]
    fn ir_text(text in damaged(&listing())) {
        within(4 * MIB + 8192 * text.len(), || {
            if let Some(mut function) = parse_ir(&text) {
                assert!(parse_ir(&function.to_string()).is_some());
                optimize(&mut function, PassSet::ALL);
                ir::verify(&function).unwrap();
            }
        });
    }

    #[test]
    fn patterns(text in rule().prop_flat_map(|rule| damaged(&rule))) {
        // A family has up to 256 members.
        if let Err(error) = within(MIB + 256 * 64 * text.len(), || Patterns::default().load("damaged", &text)) {
            prop_assert!(error.to_string().starts_with("damaged:"), "{error}");
        }
    }

    #[test]
    fn processors(cpu in damaged(CPU), mattr in damaged(MATTR)) {
        let limit = 4096 + 32 * (cpu.len() + mattr.len());
        let errors = within(limit, || [Isa::from_cpu(&cpu).err(), Isa::default().apply_mattr(&mattr).err()]);
        for error in errors.into_iter().flatten() {
            prop_assert_eq!(error.to_string().lines().count(), 1);
        }
    }
}
