//! The grammar of expressions.
//!
//! From loosest to tightest: `||`, `&&`, `not`, comparisons, `+ -`, `* / %`, unary `-`, then
//! `.field`, `[index]` and calls.

use std::ops::Range;

use winnow::ascii::digit1;
use winnow::combinator::{alt, opt};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

use super::operators::Operator;
use crate::{Text, Value, limits, units};

#[derive(Debug)]
pub struct Expr {
    pub range: Range<usize>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Literal(Value),
    Name(Text),
    List(Vec<Expr>),
    Record(Vec<(Text, Expr)>),
    Field(Box<Expr>, Text),
    Index(Box<Expr>, Box<Expr>),
    Call(Text, Vec<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
}

#[derive(Debug)]
pub struct ParseError {
    pub range: Range<usize>,
    pub message: String,
    pub hint: &'static str,
}

/// Reads one expression from `text[start..]`, and gives it with the place where it stopped.
pub fn expression(text: &str, start: usize) -> Result<(Expr, usize), ParseError> {
    let mut parser = ExprParser { text_len: text.len(), rest: &text[start..], depth: 0 };
    let expr = parser.binary(0)?;
    Ok((expr, parser.skip_space()))
}

/// Makes the error for the text at `at`, which follows a complete expression.
pub fn unexpected_after(text: &str, at: usize) -> ParseError {
    let rest = &text[at..];
    let hint = match rest.chars().next() {
        None => "close the expression with `}`; write `$${` for a literal `${`",
        Some('=') => "write `==` to compare",
        Some('&') => "write `&&` for and",
        Some('|') => "write `||` for or",
        Some('?') => "write `if(condition, a, b)`",
        _ if rest.starts_with("and") => "write `&&` for and",
        _ if rest.starts_with("or") => "write `||` for or",
        _ => "an operator, or the end of the expression, should come here",
    };
    ExprParser { text_len: text.len(), rest, depth: 0 }.unexpected(hint)
}

const NOT: u8 = 3;
const UNARY: u8 = 7;

struct ExprParser<'a> {
    text_len: usize,
    rest: &'a str,
    depth: usize,
}

impl<'a> ExprParser<'a> {
    fn at(&self) -> usize {
        self.text_len - self.rest.len()
    }

    fn skip_space(&mut self) -> usize {
        self.rest = self.rest.trim_start();
        self.at()
    }

    /// Takes the next token if `token` matches it.
    fn eat<T>(&mut self, token: impl Parser<&'a str, T, EmptyError>) -> Option<T> {
        opt((take_while(0.., char::is_whitespace), token))
            .parse_next(&mut self.rest)
            .ok()?
            .map(|(_, token)| token)
    }

    fn unexpected(&mut self, hint: &'static str) -> ParseError {
        let at = self.skip_space();
        match self.rest.chars().next() {
            Some(c) => ParseError {
                range: at..at + c.len_utf8(),
                message: format!("unexpected `{c}`"),
                hint,
            },
            None => ParseError { range: at..at, message: "the expression ends early".into(), hint },
        }
    }

    fn finish(&self, start: usize, kind: Kind) -> Expr {
        Expr { range: start..self.at(), kind }
    }

    /// Counts a level of the tree being built. A long chain of operators is a deep tree too.
    fn descend(&mut self) -> Result<(), ParseError> {
        self.depth += 1;
        if self.depth <= limits::NESTING {
            return Ok(());
        }
        Err(ParseError {
            range: self.at()..self.at(),
            message: format!("an expression is nested more than {} levels deep", limits::NESTING),
            hint: "split it into variables with `let`",
        })
    }

    fn binary(&mut self, loosest: u8) -> Result<Expr, ParseError> {
        let start = self.skip_space();
        let outer = self.depth;
        self.descend()?;
        let mut left = if self.eat(alt((word.verify(|w: &str| w == "not"), "!"))).is_some() {
            let operand = self.binary(NOT)?;
            self.finish(start, Kind::Not(operand.into()))
        } else if self.eat('-').is_some() {
            let operand = self.binary(UNARY)?;
            self.finish(start, Kind::Negate(operand.into()))
        } else {
            self.postfix()?
        };
        while let Some((symbol, level)) = self.eat(infix.verify(|(_, level)| *level >= loosest)) {
            self.descend()?;
            let a = Box::new(left);
            let b = Box::new(self.binary(level + 1)?);
            left = self.finish(
                start,
                match Operator::spelled(symbol) {
                    Some(operator) => Kind::Binary(operator, a, b),
                    None if symbol == "&&" => Kind::And(a, b),
                    None => Kind::Or(a, b),
                },
            );
        }
        self.depth = outer;
        Ok(left)
    }

    fn postfix(&mut self) -> Result<Expr, ParseError> {
        let start = self.skip_space();
        let kind = self.atom()?;
        let mut expr = self.finish(start, kind);
        loop {
            let kind = if self.eat('.').is_some() {
                let name =
                    self.eat(word).ok_or_else(|| self.unexpected("a field's name follows `.`"))?;
                Kind::Field(expr.into(), name.into())
            } else if self.eat('[').is_some() {
                let index = self.binary(0)?;
                self.eat(']').ok_or_else(|| self.unexpected("close the index with `]`"))?;
                Kind::Index(expr.into(), index.into())
            } else {
                return Ok(expr);
            };
            self.descend()?;
            expr = self.finish(start, kind);
        }
    }

    fn atom(&mut self) -> Result<Kind, ParseError> {
        let start = self.at();
        if let Some(text) = self.eat(quantity) {
            return self.quantity(start, text).map(Kind::Literal);
        }
        if let Some(quote) = self.eat(one_of(['"', '\''])) {
            return self.string(quote).map(Kind::Literal);
        }
        if self.eat('(').is_some() {
            let inner = self.binary(0)?;
            self.eat(')').ok_or_else(|| self.unexpected("close the bracket with `)`"))?;
            return Ok(inner.kind);
        }
        if self.eat('[').is_some() {
            return self.arguments(']').map(Kind::List);
        }
        if self.eat('{').is_some() {
            return self.fields().map(Kind::Record);
        }
        let hint = if self.rest.starts_with("${") {
            "inside an expression, write a name without `${...}`"
        } else {
            "a value, a name or a function call should come here"
        };
        Ok(match self.eat(word).ok_or_else(|| self.unexpected(hint))? {
            "true" => Kind::Literal(Value::Bool(true)),
            "false" => Kind::Literal(Value::Bool(false)),
            "null" => Kind::Literal(Value::Null),
            name if self.eat('(').is_some() => Kind::Call(name.into(), self.arguments(')')?),
            name => Kind::Name(name.into()),
        })
    }

    fn arguments(&mut self, close: char) -> Result<Vec<Expr>, ParseError> {
        let mut items = Vec::new();
        while self.eat(close).is_none() {
            items.push(self.binary(0)?);
            if self.eat(',').is_none() {
                let hint = "separate arguments with `,` and close the bracket after the last";
                self.eat(close).ok_or_else(|| self.unexpected(hint))?;
                break;
            }
        }
        Ok(items)
    }

    /// Reads the rest of a record, such as `{id: 1, "full name": name}`.
    fn fields(&mut self) -> Result<Vec<(Text, Expr)>, ParseError> {
        const HINT: &str = "write a record as `{name: value, other: value}`";
        let mut fields = Vec::<(Text, Expr)>::new();
        while self.eat('}').is_none() {
            let start = self.skip_space();
            let name = match self.eat(one_of(['"', '\''])) {
                Some(quote) => self.string(quote)?.to_key(),
                None => self.eat(word).ok_or_else(|| self.unexpected(HINT))?.into(),
            };
            if fields.iter().any(|(known, _)| *known == name) {
                let message = format!("the field `{name}` is given twice");
                return Err(ParseError { range: start..self.at(), message, hint: "remove one" });
            } else if fields.len() == limits::COLUMNS {
                let message = format!("a record has over the limit of {} fields", limits::COLUMNS);
                let hint = "write it with the node `record`";
                return Err(ParseError { range: start..self.at(), message, hint });
            }
            self.eat(':').ok_or_else(|| self.unexpected(HINT))?;
            fields.push((name, self.binary(0)?));
            if self.eat(',').is_none() {
                self.eat('}').ok_or_else(|| self.unexpected(HINT))?;
                break;
            }
        }
        Ok(fields)
    }

    fn quantity(&mut self, start: usize, text: &str) -> Result<Value, ParseError> {
        let digits = text.replace('_', "");
        let value = crate::Syntax::spelled(&digits);
        // `500/s` is a rate only when written without spaces; `500 / s` divides by a variable.
        let mut per_unit = opt(('/', word.verify_map(units::unit)));
        match (&value, value.as_number()) {
            (_, Ok(count)) => Ok(match per_unit.parse_next(&mut self.rest) {
                Ok(Some((_, unit))) => Value::Rate(units::per_second(count, unit)),
                _ => value,
            }),
            (Value::Duration(_), _) => Ok(value),
            _ => Err(ParseError {
                range: start..self.at(),
                message: format!("`{text}` is neither a number nor a duration that can be held"),
                hint: "integers have 64 bits, and the units of time are ns, us, ms, s, m, h and d",
            }),
        }
    }

    fn string(&mut self, quote: char) -> Result<Value, ParseError> {
        let start = self.at() - 1;
        let mut text = String::new();
        let mut chars = self.rest.chars();
        while let Some(c) = chars.next() {
            match c {
                _ if c == quote => {
                    self.rest = chars.as_str();
                    return Ok(Value::text(text));
                }
                '\\' => match chars.next() {
                    Some('n') => text.push('\n'),
                    Some('r') => text.push('\r'),
                    Some('t') => text.push('\t'),
                    Some(c @ ('\\' | '"' | '\'')) => text.push(c),
                    other => text.extend(['\\'].into_iter().chain(other)),
                },
                _ => text.push(c),
            }
        }
        Err(ParseError {
            range: start..self.text_len,
            message: "this string is not closed".into(),
            hint: "end it with the quote that it begins with",
        })
    }
}

fn word<'a>(input: &mut &'a str) -> Result<&'a str, EmptyError> {
    let first = one_of(|c: char| c.is_alphabetic() || c == '_');
    (first, take_while(0.., |c: char| c.is_alphanumeric() || c == '_')).take().parse_next(input)
}

/// A number with any unit that follows it: `12`, `1.5e-3`, `0x1f`, `1h30m`.
fn quantity<'a>(input: &mut &'a str) -> Result<&'a str, EmptyError> {
    let digits = (digit1, take_while(0.., ('0'..='9', '_')));
    let exponent = (one_of(['e', 'E']), one_of(['+', '-']), digit1);
    let unit = take_while(0.., char::is_alphanumeric);
    (digits, opt(('.', digit1)), opt(exponent), unit).take().parse_next(input)
}

/// An operator between two operands, with how tightly it binds.
fn infix<'a>(input: &mut &'a str) -> Result<(&'a str, u8), EmptyError> {
    alt((
        "||".map(|symbol| (symbol, 1)),
        "&&".map(|symbol| (symbol, 2)),
        alt(("==", "!=", "<=", ">=", "<", ">")).map(|symbol| (symbol, 4)),
        alt(("+", "-")).map(|symbol| (symbol, 5)),
        alt(("*", "/", "%")).map(|symbol| (symbol, 6)),
    ))
    .parse_next(input)
}
