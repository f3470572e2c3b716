//! Users' `.pattern` files. They are a stored format: whatever loads here must load in every later release.

use crate::rvrun_opt;

const AND_PLUS_OR: &str = "// (x & y) + (x | y) is x + y
pattern AndPlusOr {
  match {
    $a = and_i64 $t, $x, $y
    $b = or_i64 $u, $x, $y
    $c = add_i64 $d, $t, $u
  }
  constraints { HasOneUse($t) }
  rewrite { add_i64 $d, $x, $y }
}
";

/// Its operands are commuted, and another instruction lies between.
const SUM: &str = "and t0, a0, a1; addi a2, a2, 1; or t1, a1, a0; add t0, t1, t0; ret";

fn apply(rules: &str, source: &str) -> Result<String, String> {
    rvrun_opt("--patterns my.pattern -d peephole,op_opt in.s", &[("my.pattern", rules), ("in.s", source)])
}

fn rule(matched: &str, constraints: &str, rewrite: &str) -> String {
    format!("pattern Mine {{\nmatch {{ {matched} }}\nconstraints {{ {constraints} }}\nrewrite {{ {rewrite} }}\n}}")
}

#[test]
fn a_rule_applies_however_its_file_was_saved() {
    let output = apply(AND_PLUS_OR, SUM).unwrap();
    assert!(output.starts_with("Loaded 1 pattern(s)\n") && output.contains("Applied AndPlusOr at 0x1000c\n"));
    assert!(!output.contains("and_i64"), "{output}");
    let windows = format!("\u{feff}{}", AND_PLUS_OR.replace('\n', "\r\n").replace("  ", "\t"));
    assert_eq!(apply(&windows, SUM).unwrap(), output);
}

#[test]
fn a_constraint_holds_a_rule_back() {
    assert!(!apply(AND_PLUS_OR, &SUM.replace("add t0", "add t2")).unwrap().contains("Applied"));
    let counts = "match { ctpop_i64 $t, $x  setcond_i64 $d, $t, 0, eq } constraints { HasFeature(popcnt) }";
    let rules = format!("pattern Any {{ {counts} rewrite {{ setcond_i64 $d, $x, 0, eq }} }}");
    let files = [("my.pattern", &*rules), ("in.s", "cpop a0, a0; seqz a0, a0; ret")];
    let applies = |list| {
        rvrun_opt(&format!("--host-mattr={list} --patterns my.pattern -d peephole in.s"), &files)
            .unwrap()
            .contains("Applied Any")
    };
    assert_eq!([applies("+popcnt"), applies("-popcnt")], [true, false]);
}

#[test]
fn earlier_rules_win_and_a_users_come_first() {
    let twice = rule("mul_i64 $d, $x, 2", "", "add_i64 $d, $x, $x");
    let output = apply(&(twice.clone() + &twice.replace("Mine", "Later")), "li t0, 2; mul a0, t0, a0; ret").unwrap();
    assert_eq!(
        output.lines().filter(|line| line.starts_with("Applied")).collect::<Vec<_>>(),
        ["Applied Mine at 0x10004"]
    );
}

#[test]
fn a_family_folds_constants() {
    let rules = "pattern Scale for <T> in i32, i64 {
        match { mul_<T> $t, $x, $c1  mul_<T> $d, $t, $c2 }
        constraints { IsConstant($c1), IsConstant($c2), DifferentValue($c1, $c2) }
        rewrite { $n = MulConstants($c1, $c2)  mul_<T> $d, $x, $n } }";
    let output = apply(rules, "li t0, 7; mul a0, a0, t0; li t0, 11; mul a0, a0, t0; ret").unwrap();
    assert!(
        output.starts_with("Loaded 1 pattern(s)") && output.matches("mul_i64").count() == 1 && output.contains("$0x4d")
    );
}

#[test]
fn an_unsound_rule_is_refused_with_a_counterexample() {
    for (matched, constraints, rewrite, counterexample) in [
        ("div_i64 $d, $x, 2", "", "sar_i64 $d, $x, 1", "for $x = -1, the match gives 0 and the rewrite gives -1"),
        ("div_i32 $d, $x, $y", "SameValue($x, $y)", "mov_i32 $d, 1", "$x = 0, $y = 0, the match gives -1"),
        ("setcond_i64 $d, $x, $y, eq", "DifferentValue($x, $y)", "mov_i64 $d, 0", "$x = 0, $y = 0"),
        ("setcond_i64 $d, $x, 0x123456789, eq", "", "mov_i64 $d, 0", "$x = 0x123456789"),
        ("add_i64 $t, $x, 1  brcond_i64 $t, $x, gt", "", "brcond_i64 $x, $x, eq", "0x7fffffffffffffff"),
        ("add_f32 $d, $x, 0, rne", "", "mov_f32 $d, $x", "the match"),
        ("mul_f64 $t, $a, $b, $r  add_f64 $d, $t, $c, $r", "", "fma_f64 $d, $a, $b, $c, $r", "the match"),
        ("setcond_f64 $d, $x, $x, lt", "", "mov_i64 $d, 0", "floating-point flags"),
        ("qemu_st_i64 $v, $p, 0, ul  qemu_ld_i64 $d, $p, 0, ul", "", "mov_i64 $d, $v", "the match gives"),
        ("qemu_st_i64 $v, $p, 0, uq  qemu_ld_i64 $d, $q, 0, uq", "", "mov_i64 $d, $v", "the match gives"),
        ("qemu_st_i64 0, $p, 0, uq", "", "qemu_st_i64 0, $p, 0, ul", "stores 0x0 in 8 byte(s)"),
    ] {
        let message = apply(&rule(matched, constraints, rewrite), "ret").unwrap_err();
        assert!(
            message.contains("my.pattern:1:9: `Mine` is unsound: ") && message.contains(counterexample),
            "{message}"
        );
    }
    let never = rule("add_i64 $d, $x, $c", "AtMost($c, 0) AtMost(1, $c)", "mov_i64 $d, $x");
    assert!(apply(&never, "ret").unwrap_err().contains("`Mine` cannot be checked"));
    let wrong = format!("inexact {}", rule("add_f64 $d, $x, $y, $r", "", "sub_f64 $d, $x, $y, $r"));
    assert!(apply(&wrong, "ret").unwrap_err().contains("`Mine` is unsound"));
}

#[test]
fn a_mistake_gets_its_place_and_a_hint() {
    for (from, to, place, hint) in [
        ("and_i64", "and_i46", "4:10", "did you mean `and_"),
        ("$t, $x, $y", "$t, $x", "4:10", "write `and_i64 destination, value, value`"),
        ("$t, $x, $y", "$t, $x $y", "4:25", "with commas between its operands"),
        ("HasOneUse", "HasOneUser", "8:17", "did you mean `HasOneUse`?"),
        ("$d, $x, $y", "$d, $x, $z", "9:29", "these have: "),
        ("$d, $x, $y", "$e, $x, $y", "9:13", "whose destination is `$d`"),
        ("$d, $t, $u", "$d, $t, $t", "5:10", "every op must lead to the last one"),
        ("or_i64", "or_i32", "5:17", "check the ops' suffixes"),
        ("$u\n  }", "$u", "7:3", "a rule is `pattern NAME"),
        ("// (x", "# (x", "1:1", "comments start with `//`"),
    ] {
        let message = apply(&AND_PLUS_OR.replace(from, to), SUM).unwrap_err();
        let (problem, advice) = message.split_once("\n  hint: ").unwrap();
        assert!(problem.contains(&format!("my.pattern:{place}: ")) && advice.contains(hint), "{to}: {message}");
    }
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let whole = format!(
        "{AND_PLUS_OR}pattern F for <N> in 32, 64 {{ match {{ sub_i<N> $d, $x, $c }} rewrite {{ add_i<N> $d, $x, NegateConstant($c) }} }}"
    );
    let cuts = (0..whole.len()).map(|index| [&whole[..index], &whole[index + 1..]]);
    let texts = cuts.flat_map(|[before, after]| [before.to_owned(), [before, after].concat()]);
    for error in texts.filter_map(|text| rvrun_opt::Patterns::default().load("f", &text).err()) {
        assert!(error.to_string().contains("\n  hint: "), "{error}");
    }
}

#[test]
fn rules_that_loop_are_stopped_and_named() {
    let doubling = rule("shl_i64 $d, $x, 1", "", "mul_i64 $d, $x, 2");
    let output = apply(&doubling, "slli a0, a0, 1; ret").unwrap();
    assert!(output.ends_with("these patterns loop, and were stopped: Mine, MulByPowerOfTwo\n"), "{output}");
    let growing = rule("not_i64 $d, $x", "", "add_i64 $t, $x, 1  not_i64 $u, $t  add_i64 $d, $u, 1");
    assert!(apply(&growing, "not a0, a0; ret").unwrap().ends_with("Mine\n"));
}
