//! `pack`: binary layouts of fixed-width fields, length prefixes and headers.

use super::binary::write_parts;
use crate::{
    Compiler, Context, Effects, Fault, Form, Key, Node, NodeKind, Problem, Syntax, Takes, Tree,
    Type, Value, encode,
};

const INTEGERS: &[&str] = &[
    "u8", "u16be", "u16le", "u24be", "u24le", "u32be", "u32le", "u64be", "u64le", "i8", "i16be",
    "i16le", "i32be", "i32le", "i64be", "i64le",
];
const FLOATS: &[&str] = &["f32be", "f32le", "f64be", "f64le"];
const OTHERS: &[&str] = &["bytes", "text", "hex", "ip", "fixed", "prefixed"];

const FIXED_KEYS: &[Key] = &[
    Key::required("size", Takes::Scalar, "the field's width in bytes; zeros fill the rest"),
    Key::required("of", Takes::Tree, "the content"),
];

const PREFIXED_KEYS: &[Key] = &[
    Key::required("length", Takes::Word(INTEGERS), "how the length is written, such as u16be"),
    Key::required("of", Takes::Tree, "the content"),
    Key::optional("plus", Takes::Scalar, "added to the length, for one that counts a header too"),
];

pub const PACK: NodeKind = NodeKind {
    name: "pack",
    takes: Takes::List(&Takes::Named(&Takes::Anything)),
    about: "bytes: fixed-width fields, length prefixes, and headers around a child",
    compile,
};

#[derive(Clone, Copy)]
struct Number {
    name: &'static str,
    width: usize,
}

impl Number {
    fn named(name: &'static str) -> Self {
        let bits: usize = name[1..].trim_end_matches(char::is_alphabetic).parse().unwrap_or(8);
        Self { name, width: bits / 8 }
    }

    fn write(self, value: &Value, out: &mut Vec<u8>) -> Result<(), Fault> {
        let bits = match (self.name.as_bytes()[0], self.width) {
            (b'f', 4) => (value.as_number()? as f32).to_bits().into(),
            (b'f', _) => value.as_number()?.to_bits(),
            (kind, width) => {
                let int = value.as_int()?;
                let span = 1i128 << (8 * width);
                let lowest = if kind == b'i' { -span / 2 } else { 0 };
                if !(lowest..lowest + span).contains(&int.into()) {
                    return Err(Fault::new(format!("{int} does not fit in `{}`", self.name)));
                }
                int as u64
            }
        };
        if self.name.ends_with("le") {
            out.extend_from_slice(&bits.to_le_bytes()[..self.width]);
        } else {
            out.extend_from_slice(&bits.to_be_bytes()[8 - self.width..]);
        }
        Ok(())
    }
}

enum Layout {
    Number(Number),
    Bytes,
    Text,
    Hex,
    Address,
    Fixed(usize),
    Prefixed(Number, i64),
}

impl Layout {
    fn write(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        match self {
            Self::Number(number) => number.write(value, out)?,
            Self::Bytes => match value {
                Value::List(items) => write_parts(items, out)?,
                _ => encode::raw(value, out),
            },
            Self::Text => encode::raw(value, out),
            Self::Hex => {
                let text = value.as_text()?;
                let digits = text.chars().filter(|c| !" :-".contains(*c)).map(|c| c.to_digit(16));
                let digits = digits.collect::<Option<Vec<_>>>().filter(|d| d.len() % 2 == 0);
                let bad = || Fault::new(format!("`{text}` is not pairs of hexadecimal digits"));
                out.extend(digits.ok_or_else(bad)?.chunks(2).map(|d| (d[0] << 4 | d[1]) as u8));
            }
            Self::Address => match value.as_text()?.parse() {
                Ok(std::net::IpAddr::V4(address)) => out.extend(address.octets()),
                Ok(std::net::IpAddr::V6(address)) => out.extend(address.octets()),
                Err(_) => return Err(Fault::new(format!("`{value}` is not an IP address"))),
            },
            Self::Fixed(size) => {
                encode::raw(value, out);
                let length = out.len() - start;
                if length > *size {
                    return Err(Fault::new(format!("{length} bytes do not fit in {size}")));
                }
                out.resize(start + size, 0);
            }
            Self::Prefixed(number, plus) => {
                encode::raw(value, out);
                number.write(&Value::Int(plus.saturating_add((out.len() - start) as i64)), out)?;
                out[start..].rotate_right(number.width);
            }
        }
        Fault::check_size(out.len())
    }
}

fn compile(compiler: &mut Compiler, body: &Syntax) -> Result<Tree, Problem> {
    let fields = body.items()?.iter().map(|item| field(compiler, item));
    let fields = fields.collect::<Result<Vec<_>, _>>()?;
    let effects = Effects::of(fields.iter().map(|(_, tree)| tree));
    Ok(Tree::new(Pack(fields), Type::Bytes, effects, body.span))
}

fn field(compiler: &mut Compiler, item: &Syntax) -> Result<(Layout, Tree), Problem> {
    let Ok([(kind, body)]) = item.entries() else {
        return Err(item.mismatch("one field", "{u16be: 80}"));
    };
    let names = [INTEGERS, FLOATS, OTHERS].concat();
    let (layout, tree) = match names[compiler.word(kind, "kind of field", &names)?] {
        "bytes" => match &body.form {
            Form::List(items) => (Layout::Bytes, compiler.list(items, body.span)?),
            _ => (Layout::Bytes, compiler.tree(body)?),
        },
        "text" => (Layout::Text, compiler.tree(body)?),
        "hex" if body.scalar().is_some_and(|text| !text.contains("${")) => {
            (Layout::Hex, Tree::constant(Value::text(body.name()), body.span))
        }
        "hex" => (Layout::Hex, compiler.tree(body)?.expect(&Type::Text)?),
        "ip" => (Layout::Address, compiler.tree(body)?.expect(&Type::Text)?),
        "fixed" => {
            let fields = body.fields(FIXED_KEYS)?;
            let size = compiler.count(fields.need("size")?, crate::limits::VALUE_BYTES as u64)?;
            (Layout::Fixed(size as usize), child(compiler, fields.need("of")?)?)
        }
        "prefixed" => {
            let fields = body.fields(PREFIXED_KEYS)?;
            let length = INTEGERS[compiler.word(fields.need("length")?, "integer", INTEGERS)?];
            let plus = fields.get("plus").map_or(Ok(0), |plus| compiler.integer(plus))?;
            (Layout::Prefixed(Number::named(length), plus), child(compiler, fields.need("of")?)?)
        }
        name => (Layout::Number(Number::named(name)), compiler.tree(body)?.expect(&Type::Float)?),
    };
    if let Some(value) = tree.as_constant() {
        layout.write(value, &mut Vec::new()).map_err(|fault| {
            Problem::from_fault(&fault, tree.span).hint("change the value or the kind of field")
        })?;
    }
    Ok((layout, tree))
}

fn child(compiler: &mut Compiler, syntax: &Syntax) -> Result<Tree, Problem> {
    let tree = compiler.tree(syntax)?.into_binary();
    Ok(compiler.fold(tree))
}

struct Pack(Vec<(Layout, Tree)>);

impl Node for Pack {
    fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
        cx.with_buffer(|cx, bytes| {
            for (layout, tree) in &self.0 {
                tree.get(cx, |value| layout.write(value, bytes))?;
            }
            Ok(Value::Bytes(bytes[..].into()))
        })
    }
}
