//! The grammar. It knows no op or constraint by name, and it spells out each member of a family.

use super::Parsed;
use super::tokens::Token;

const MAX_FAMILY: usize = 256;
const MAX_NESTING: usize = 16;

const OUTLINE: &str = "a rule is `pattern NAME { match { … } constraints { … } rewrite { … } }`";
const FAMILY: &str = "a family is written `pattern NAME for <N> in 32, 64 { … }`";
const STATEMENT: &str = "an op is written `add_i64 $d, $x, $y`, with commas between its operands";
const CALL: &str = "arguments stand in parentheses, as in `SameValue($x, $y)`";

/// A variable, a literal or a word, or a name with arguments.
pub struct Expression {
    pub head: Token,
    pub args: Vec<Expression>,
}

pub enum Statement {
    Op { label: Option<Token>, name: Token, operands: Vec<Expression> },
    Definition { name: Token, formula: Expression },
}

pub struct Pattern {
    pub name: Token,
    pub is_inexact: bool,
    pub matched: Vec<Statement>,
    pub constraints: Vec<Expression>,
    pub rewrite: Vec<Statement>,
}

struct Parser<'a> {
    rest: &'a [Token],
    /// Each placeholder of the family, and what stands for it.
    member: Vec<(&'a str, &'a str)>,
}

pub fn parse(tokens: &[Token]) -> Parsed<Vec<Pattern>> {
    let mut parser = Parser { rest: tokens, member: Vec::new() };
    let mut patterns = Vec::<Pattern>::new();
    while parser.rest.len() > 1 {
        parser.member.clear();
        let is_inexact = parser.eat("inexact");
        parser.expect("pattern", OUTLINE)?;
        let name = parser.word("the rule's name", OUTLINE)?;
        if let Some(first) = patterns.iter().find(|other| other.name.text == name.text) {
            let problem = format!("line {} has a rule `{}` already", first.name.place.line, name.text);
            return Err(name.mistake(problem, "give each rule its own name"));
        }
        let (members, body) = (parser.family()?, parser.rest);
        for member in members {
            parser = Parser { rest: body, member };
            patterns.push(parser.body(name.clone(), is_inexact)?);
        }
    }
    Ok(patterns)
}

impl<'a> Parser<'a> {
    fn family(&mut self) -> Parsed<Vec<Vec<(&'a str, &'a str)>>> {
        let mut members = vec![Vec::new()];
        while self.eat("for") {
            let placeholder = self.raw_word("a placeholder", FAMILY)?;
            if !(placeholder.text.starts_with('<') && placeholder.text.ends_with('>')) {
                return Err(placeholder.is_not("a placeholder in angle brackets", FAMILY));
            }
            self.expect("in", FAMILY)?;
            let choices = self.list(|parser| parser.raw_word("a word", FAMILY))?;
            if members.len() * choices.len() > MAX_FAMILY {
                return Err(placeholder.mistake(format!("the family has over {MAX_FAMILY} members"), "split it"));
            }
            let extended = |member: &Vec<_>, choice: &'a Token| {
                [&member[..], &[(placeholder.text.as_str(), choice.text.as_str())]].concat()
            };
            members = members.iter().flat_map(|member| choices.iter().map(|choice| extended(member, choice))).collect();
        }
        Ok(members)
    }

    fn body(&mut self, name: Token, is_inexact: bool) -> Parsed<Pattern> {
        self.expect("{", OUTLINE)?;
        self.expect("match", OUTLINE)?;
        let matched = self.section(Self::statement)?;
        let constraints = if self.eat("constraints") { self.section(Self::constraint)? } else { Vec::new() };
        self.expect("rewrite", OUTLINE)?;
        let rewrite = self.section(Self::statement)?;
        self.expect("}", OUTLINE)?;
        Ok(Pattern { name, is_inexact, matched, constraints, rewrite })
    }

    fn section<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("{", OUTLINE)?;
        let mut items = Vec::new();
        while !self.eat("}") {
            if self.rest.len() == 1 || self.rest[1].text == "{" {
                return Err(self.rest[0].is_not("`}`", OUTLINE));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn constraint(&mut self) -> Parsed<Expression> {
        let constraint = self.expression(0)?;
        self.eat(",");
        Ok(constraint)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let mut name = self.word("an op", STATEMENT)?;
        let mut label = None;
        if name.is_variable() {
            if !self.eat("=") {
                return Err(name.is_not("`,` or an op", STATEMENT));
            }
            if self.rest.get(1).is_some_and(|token| token.text == "(") {
                return Ok(Statement::Definition { name, formula: self.expression(0)? });
            }
            label = Some(std::mem::replace(&mut name, self.word("an op", STATEMENT)?));
        }
        Ok(Statement::Op { label, name, operands: self.list(|parser| parser.expression(0))? })
    }

    fn expression(&mut self, depth: usize) -> Parsed<Expression> {
        let head = self.word("an operand", "an operand is a variable such as `$x`, or a number")?;
        let mut args = Vec::new();
        if depth == MAX_NESTING {
            return Err(head.mistake("formulas nest too deeply", "name a part of it, as in `$n = Log2($c)`"));
        } else if self.eat("(") {
            args = self.list(|parser| parser.expression(depth + 1))?;
            self.expect(")", CALL)?;
        }
        Ok(Expression { head, args })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn raw_word(&mut self, what: &str, hint: &str) -> Parsed<&'a Token> {
        let token = &self.rest[0];
        if !token.is_word() {
            return Err(token.is_not(what, hint));
        }
        self.rest = &self.rest[1..];
        Ok(token)
    }

    /// The next word, with its placeholders filled.
    fn word(&mut self, what: &str, hint: &str) -> Parsed<Token> {
        let mut token = self.raw_word(what, hint)?.clone();
        token.text =
            self.member.iter().fold(token.text, |text, (placeholder, choice)| text.replace(placeholder, choice));
        if token.text.contains(['<', '>']) {
            return Err(token.mistake(format!("`{}` has a placeholder that no `for` gives", token.text), FAMILY));
        }
        Ok(token)
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.rest[0].text == text;
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, text: &str, hint: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.rest[0].is_not(&format!("`{text}`"), hint)) }
    }
}
