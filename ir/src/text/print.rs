//! Writes a function as text.

use crate::{Block, EnvRanges, Function, ImmKind, IntKind, Op, Type, Value};
use std::fmt::{self, Display, Formatter};

/// A function, with the values whose last use each instruction is.
pub struct Listing<'a> {
    pub function: &'a Function,
    pub last_uses: &'a dyn Fn(Value) -> Vec<Value>,
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        Listing { function: self, last_uses: &|_| Vec::new() }.fmt(out)
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let function = self.function;
        if function.base != 0 {
            writeln!(out, "region {:#x}", function.base)?;
        }
        for &block in &function.layout {
            let data = &function[block];
            let params = data.params.iter().map(|&param| format!("{param}: {}", function.type_of(param).name()));
            writeln!(out, "{block}{}:{}", parenthesized(params), if data.cold { " cold" } else { "" })?;
            for &value in &data.insts {
                let text = instruction(function, block, value);
                let dead: Vec<_> = (self.last_uses)(value).iter().map(Value::to_string).collect();
                if dead.is_empty() {
                    writeln!(out, " {text}")?
                } else {
                    writeln!(out, " {text:<47} dead: {}", dead.join(" "))?
                }
            }
        }
        Ok(())
    }
}

fn instruction(function: &Function, block: Block, value: Value) -> String {
    let inst = &function[value];
    let info = inst.op.info();
    if inst.op == Op::InsnStart {
        return format!("{} {:#x}", info.stem, function.address(inst.imm));
    }
    let mut items: Vec<String> = info.result.iter().map(|_| value.to_string()).collect();
    items.extend(inst.args().iter().map(|&arg| operand(function, arg)));
    match info.imm {
        ImmKind::NoImm => {}
        ImmKind::Offset | ImmKind::Word => items.push(signed_constant(inst.imm)),
        ImmKind::Address => items.push(format!("@{:#x}", function.address(inst.imm))),
        ImmKind::Field => items.push(format!("{}, {}", inst.field().0, inst.field().1)),
        ImmKind::Lane => items.push(inst.imm.to_string()),
        ImmKind::Integer => items.push(IntKind::WORDS[inst.imm as usize].into()),
        ImmKind::Callee => {
            let call = &function.calls[inst.imm as usize];
            let variant = if call.helper.variant == 0 { String::new() } else { format!("#{}", call.helper.variant) };
            items.insert(1, format!("{}{variant}", call.helper.name));
            items.extend([ranges("reads", &call.reads), ranges("writes", &call.writes)].into_iter().flatten());
        }
    }
    items.extend(info.attr.words().get(inst.attr as usize).map(|word| word.to_string()));
    for edge in function[block].edges.iter().take(inst.op.edge_count()) {
        items.push(format!("{}{}", edge.target, parenthesized(edge.args.iter().map(|&arg| operand(function, arg)))));
    }
    format!("{}{} {}", info.stem, inst.form.suffix(), items.join(", ")).trim_end().into()
}

fn operand(function: &Function, value: Value) -> String {
    match (function[value].op, function.constant(value)) {
        (Op::Env, _) => "env".into(),
        (Op::Addr, _) => format!("@{:#x}", function.address(function[value].imm)),
        (_, Some(bits)) if function.type_of(value) == Type::I64 && i32::try_from(bits as i64).is_ok() => {
            signed_constant(bits as i64)
        }
        (_, Some(bits)) => format!("${bits:#x}"),
        _ => value.to_string(),
    }
}

fn signed_constant(value: i64) -> String {
    format!("${}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}

fn ranges(label: &str, ranges: &EnvRanges) -> Option<String> {
    let items = ranges.iter().map(|range| format!("{:#x}..{:#x}", range.start, range.end));
    (!ranges.is_empty()).then(|| format!("{label}{}", parenthesized(items)))
}

fn parenthesized(items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) }
}
