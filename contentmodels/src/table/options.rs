//! The options beside `file`, which say how to read an ambiguous table.

use super::number::Decimal;
use crate::{Compiler, Key, Problem, Syntax, Takes, Text};

pub const SEPARATOR: Key = Key::optional(
    "separator",
    Takes::Scalar,
    "what stands between cells: one character, `tab`, or `none` for a single column",
);
pub const DECIMAL: Key =
    Key::optional("decimal", Takes::Word(&[".", ","]), "the decimal mark of the file's numbers");
pub const HEADER: Key = Key::optional(
    "header",
    Takes::Scalar,
    "the header's line number, `true` for the first row, or `false` if there is none",
);
pub const TOTALS: Key =
    Key::optional("totals", Takes::Scalar, "`true` if the last row is one of totals, to skip");
pub const QUOTES: Key =
    Key::optional("quotes", Takes::Scalar, "`false` if quotation marks are ordinary characters");
pub const TEXT: Key = Key::optional(
    "text",
    Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Scalar)]),
    "columns that stay text, whatever they look like",
);

/// The separator of a single column: a byte that UTF-8 never has.
pub(super) const NO_SEPARATOR: u8 = 0xFF;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Header {
    Absent,
    /// The first row on or after this line.
    From(u64),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub(super) separator: Option<u8>,
    pub(super) decimal: Option<Decimal>,
    pub(super) header: Option<Header>,
    pub(super) totals: Option<bool>,
    pub(super) quotes: Option<bool>,
    pub(super) text: Vec<Text>,
    /// If there are any, only these columns are used, so what the others hold does not matter.
    pub(super) used: Vec<Text>,
    /// Cells stay as they are spelled, except in a column of numbers in a local notation.
    pub(super) keeps_spelling: bool,
}

impl Options {
    /// For results whose types are known elsewhere. The columns in `text` are never numbers.
    pub fn for_results(text: Vec<Text>) -> Self {
        Self { keeps_spelling: true, totals: Some(false), text, ..Self::default() }
    }

    /// Uses only these columns, so that what the others hold does not matter.
    pub fn only(self, columns: &[impl AsRef<str>]) -> Self {
        Self { used: columns.iter().map(Text::new).collect(), ..self }
    }

    pub fn without_header(self) -> Self {
        Self { header: Some(Header::Absent), ..self }
    }

    pub fn with_text(self, columns: &[Text]) -> Self {
        Self { text: columns.into(), ..self }
    }

    /// Sets `separator`, `decimal`, `header` or `totals`. An error says what is wanted, with an example.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), (&'static str, &'static str)> {
        let flag = Syntax::spelled(text).as_bool().ok();
        match key {
            "separator" => {
                self.separator = Some(match text.as_bytes() {
                    b"tab" | b"\\t" => b'\t',
                    b"none" => NO_SEPARATOR,
                    [byte] if !b"\"\r\n".contains(byte) => *byte,
                    _ => return Err(("one character, `tab` or `none`", "\";\"")),
                })
            }
            "decimal" => {
                let mark = [".", ","].iter().position(|mark| *mark == text);
                self.decimal =
                    Some(Decimal::BOTH[mark.ok_or(("the decimal mark `.` or `,`", "\",\""))?]);
            }
            "header" => {
                self.header = Some(match flag {
                    Some(true) => Header::From(1),
                    Some(false) => Header::Absent,
                    None => Header::From(
                        text.parse().map_err(|_| ("a line number, `true` or `false`", "3"))?,
                    ),
                })
            }
            _ => self.totals = Some(flag.ok_or(("`true` or `false`", "true"))?),
        }
        Ok(())
    }

    /// Reads a path, or a mapping of `keys`. Gives the path's syntax too.
    pub fn compile<'a>(
        compiler: &mut Compiler,
        body: &'a Syntax,
        keys: &[Key],
    ) -> Result<(&'a Syntax, Self), Problem> {
        let mut options = Self::default();
        if body.scalar().is_some() {
            return Ok((body, options));
        }
        let fields = body.fields(keys)?;
        for key in ["separator", "decimal", "header", "totals"] {
            if let Some(value) = fields.get(key) {
                // A whole number that an expression gives may be a float.
                let text = compiler
                    .integer(value)
                    .map(|line| line.to_string().into())
                    .or_else(|_| compiler.text(value))?;
                options
                    .set(key, &text)
                    .map_err(|(wanted, example)| value.mismatch(wanted, example))?;
            }
        }
        options.quotes = fields.get("quotes").map(|quotes| compiler.flag(quotes)).transpose()?;
        for column in fields.get("text").map_or(&[][..], Syntax::one_or_many) {
            options.text.push(compiler.text(column)?);
        }
        Ok((fields.need("file")?, options))
    }
}

impl Compiler<'_> {
    /// Parses the table that `body` names, once however often it is named with the same options.
    pub(crate) fn table<T: Clone + Send + 'static>(
        &mut self,
        body: &Syntax,
        keys: &[Key],
        parse: impl FnOnce(&dyn crate::Input, &Options) -> Result<T, super::TableError>,
    ) -> Result<T, Problem> {
        let (file, options) = Options::compile(self, body, keys)?;
        let readings =
            self.parsed(file, |_| Ok(std::sync::Mutex::<Vec<(Options, T)>>::default()))?;
        let mut readings = readings.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some((_, known)) = readings.iter().find(|(known, _)| *known == options) {
            return Ok(known.clone());
        }
        let input = self.input(file)?;
        let parsed = parse(&*input, &options).map_err(|error| error.of(&*input, file.span))?;
        readings.push((options, parsed.clone()));
        Ok(parsed)
    }
}
