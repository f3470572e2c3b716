//! Reads a function from text. Values and blocks keep their numbers.

use crate::{
    AttrKind, Block, Edge, EnvRanges, Form, Function, Helper, HelperCall, ImmKind, Inst, IntKind, Op, Type, Value,
};
use std::collections::VecDeque;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    pub line: usize,
    pub problem: String,
}

type Parsed<T> = Result<T, String>;

/// Parses `text`. `helpers` finds a helper by its name and variant. The result is not yet verified.
pub fn parse(text: &str, helpers: &dyn Fn(&str, u8) -> Option<Helper>) -> Result<Function, ParseError> {
    let mut parser = Parser { function: Function::default(), helpers, tokens: VecDeque::new(), block: None };
    // Numbers are sparse after optimization, but must not claim memory out of proportion to the text.
    let limit = text.len().saturating_mul(16).saturating_add(1 << 12);
    let mut each_line = |step: &dyn Fn(&mut Parser<'_, '_>) -> Parsed<()>| {
        text.lines().zip(1..).try_for_each(|(content, line)| {
            parser.tokens = tokenize(content);
            step(&mut parser).map_err(|problem| ParseError { line, problem })
        })
    };
    each_line(&|parser| parser.reserve_numbers(limit))?;
    // Labels come before instructions, since a constant on an edge takes its parameter's type.
    each_line(&|parser| parser.declaration())?;
    each_line(&|parser| parser.statement())?;
    Ok(parser.function)
}

fn tokenize(line: &str) -> VecDeque<&str> {
    let code = ["//", "dead:"].iter().fold(line, |code, mark| code.split(mark).next().unwrap_or(code));
    let words = code.split(|c: char| c.is_whitespace() || c == ',');
    let pieces = words.flat_map(|word| word.split_inclusive(['(', ')', ':'])).flat_map(|piece| {
        let (word, mark) = piece.split_at(piece.strip_suffix(['(', ')', ':']).unwrap_or(piece).len());
        [word, mark]
    });
    pieces.filter(|token| !token.is_empty()).collect()
}

fn numbered(token: &str, prefix: char) -> Option<u32> {
    token.strip_prefix(prefix)?.parse().ok()
}

fn number(token: &str) -> Parsed<u128> {
    let digits = token.strip_prefix('-').unwrap_or(token);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u128::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    let magnitude = magnitude.map_err(|_| format!("`{token}` is not a number"))?;
    Ok(if digits.len() < token.len() { magnitude.wrapping_neg() } else { magnitude })
}

fn narrow<T: TryFrom<i128>>(token: &str) -> Parsed<T> {
    T::try_from(number(token)? as i128).map_err(|_| format!("`{token}` is out of range"))
}

struct Parser<'t, 'h> {
    function: Function,
    helpers: &'h dyn Fn(&str, u8) -> Option<Helper>,
    tokens: VecDeque<&'t str>,
    block: Option<Block>,
}

impl<'t> Parser<'t, '_> {
    fn reserve_numbers(&mut self, limit: usize) -> Parsed<()> {
        for token in &self.tokens {
            let (value, block) = (numbered(token, 'v').map(|n| n as usize), numbered(token, 'b').map(|n| n as usize));
            if value.or(block).is_some_and(|number| number > limit) || value == Some(0) {
                return Err(format!("the number of `{token}` is out of range"));
            }
            while value.is_some_and(|value| self.function.value_count() <= value) {
                self.function.new_inst(Inst::new(Op::Param, Form::I64, &[]));
            }
            while block.is_some_and(|block| self.function.block_count() <= block) {
                self.function.new_block();
            }
        }
        Ok(())
    }

    fn declaration(&mut self) -> Parsed<()> {
        if self.eat("region") {
            self.function.base = narrow(self.next("an address")?)?;
        } else if let Some(block) = self.label() {
            self.function.layout.push(block);
            if self.eat("(") {
                while !self.eat(")") {
                    let param = self.result()?;
                    self.expect(":")?;
                    let ty = Type::ALL[self.word(&Type::ALL.map(Type::name))?];
                    self.function[param] = Inst::new(Op::Param, ty.form(), &[]);
                    self.function[block].params.push(param);
                }
            }
            self.expect(":")?;
            self.function[block].cold = self.eat("cold");
        } else {
            return Ok(());
        }
        self.end_of_line()
    }

    fn statement(&mut self) -> Parsed<()> {
        if let Some(block) = self.label() {
            self.block = Some(block);
        } else if !self.tokens.is_empty() && !self.eat("region") {
            self.instruction(self.block.ok_or("an instruction comes before the first label, such as `b0:`")?)?;
            self.end_of_line()?;
        }
        Ok(())
    }

    fn instruction(&mut self, block: Block) -> Parsed<()> {
        let name = self.next("an op")?;
        let (op, form) = Op::from_name(name).ok_or_else(|| format!("there is no op `{name}`"))?;
        let info = op.info();
        let result = info.result.map(|_| self.result()).transpose()?;
        let helper = (op == Op::Call).then(|| self.helper()).transpose()?;
        let mut args = Vec::new();
        for slot in info.args {
            if helper.is_none() || !matches!(self.tokens.front(), None | Some(&("reads" | "writes"))) {
                args.push(self.operand(slot.ty(form))?);
            }
        }
        let mut inst = Inst::new(op, form, &args);
        inst.imm = match info.imm {
            ImmKind::NoImm => 0,
            ImmKind::Offset | ImmKind::Word => narrow(self.next("an offset")?.trim_start_matches('$'))?,
            ImmKind::Address => self.next("an address").and_then(|token| self.offset(token))?,
            ImmKind::Field => {
                let (position, length): (u8, u8) = (narrow(self.next("a position")?)?, narrow(self.next("a length")?)?);
                inst.with_field(position.into(), length.into()).imm
            }
            ImmKind::Lane => narrow(self.next("a lane")?)?,
            ImmKind::Integer => self.word(IntKind::WORDS)? as i64,
            ImmKind::Callee => self.function.calls.len() as i64,
        };
        if let Some(helper) = helper {
            let call = HelperCall { helper, reads: self.ranges("reads")?, writes: self.ranges("writes")? };
            self.function.calls.push(call);
        }
        if info.attr != AttrKind::NoAttr {
            inst.attr = self.word(info.attr.words())? as u8;
        }
        for _ in 0..op.edge_count() {
            let edge = self.edge()?;
            self.function[block].edges.push(edge);
        }
        let value = result.unwrap_or_else(|| self.function.new_inst(inst));
        self.function[value] = inst;
        self.function[block].insts.push(value);
        Ok(())
    }

    fn edge(&mut self) -> Parsed<Edge> {
        let mut edge = Edge::from(self.label().ok_or("expected a block, such as `b1`")?);
        if self.eat("(") {
            while !self.eat(")") {
                let param = self.function[edge.target].params.get(edge.args.len());
                let ty =
                    self.function[*param.ok_or_else(|| format!("too many arguments for {}", edge.target))?].form.ty();
                edge.args.push(self.operand(ty)?);
            }
        }
        Ok(edge)
    }

    fn helper(&mut self) -> Parsed<Helper> {
        let token = self.next("a helper")?;
        let (name, variant) = token.split_once('#').unwrap_or((token, "0"));
        (self.helpers)(name, narrow(variant)?).ok_or_else(|| format!("there is no helper `{token}`"))
    }

    fn ranges(&mut self, label: &str) -> Parsed<EnvRanges> {
        let mut ranges = EnvRanges::new();
        if self.eat(label) {
            self.expect("(")?;
            while !self.eat(")") {
                let (start, end) = self.next("a range")?.split_once("..").ok_or("expected a range, such as `8..16`")?;
                ranges.push(narrow(start)?..narrow(end)?);
            }
        }
        Ok(ranges)
    }

    fn operand(&mut self, ty: Type) -> Parsed<Value> {
        match self.next("an operand")? {
            "env" => Ok(Value::ENV),
            token if token.starts_with('$') => Ok(self.function.new_constant(ty, number(&token[1..])?)),
            token if token.starts_with('@') => self.offset(token).map(|offset| self.function.new_address(offset)),
            token => numbered(token, 'v').map(Value::from_u32).ok_or_else(|| format!("`{token}` is not an operand")),
        }
    }

    fn result(&mut self) -> Parsed<Value> {
        let token = self.next("a value")?;
        numbered(token, 'v').map(Value::from_u32).ok_or_else(|| format!("`{token}` is not a value, such as `v1`"))
    }

    fn offset(&self, address: &str) -> Parsed<i64> {
        Ok(narrow::<u64>(address.trim_start_matches('@'))?.wrapping_sub(self.function.base) as i64)
    }

    fn label(&mut self) -> Option<Block> {
        let block = numbered(self.tokens.front()?, 'b')?;
        self.tokens.pop_front();
        Some(Block::from_u32(block))
    }

    fn word(&mut self, words: &[&str]) -> Parsed<usize> {
        let token = self.tokens.pop_front();
        words
            .iter()
            .position(|&word| Some(word) == token)
            .ok_or_else(|| format!("expected one of {}", words.join(", ")))
    }

    fn next(&mut self, what: &str) -> Parsed<&'t str> {
        self.tokens.pop_front().ok_or_else(|| format!("expected {what}"))
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_front_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }

    fn end_of_line(&self) -> Parsed<()> {
        self.tokens.front().map_or(Ok(()), |token| Err(format!("unexpected `{token}`")))
    }
}
