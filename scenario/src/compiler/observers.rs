//! The entries under `observe`: where results are read from, and what they are held against.

use std::path::Path;
use std::sync::Arc;

use throng_analysis::Rule;
use throng_connectors::{Registry, Target};
use throng_contentmodels::{
    Compiler, FieldPath, Fields, Key, Nanos, Problem, Span, Syntax, Takes, Text, units,
};
use throng_datafactories::schemas::Schema;
use throng_datafactories::{Carriage, Format, KeyFrom, Picks, Role, Watch};

use crate::compiler::builder::Builder;
use crate::compiler::connector_options;
use crate::compiler::connector_options::{OPTIONS, refusal};
use crate::compiler::outputs::{FORMAT, read_format};
use crate::compiler::record_schemas as schemas;
use crate::diagnostics::NOWHERE;
use crate::secrets;

const WITHIN: Nanos = 30 * units::SECOND;
const OBSERVERS: usize = 256;
const WINDOW_FIELDS: [&str; 4] = ["window_start", "window_end", "count", "sum"];

const EXPECT_KEYS: &[Key] = &[
    Key::optional("label", Takes::Scalar, "the kind of label that each result should point to"),
    Key::optional("output", Takes::Scalar, "the output whose records should come back"),
    Key::optional(
        "key",
        Takes::Scalar,
        "the sent record's field to match by, if it has another name",
    ),
    Key::optional(
        "fields",
        Takes::Either(&[Takes::List(&Takes::Scalar), Takes::Named(&Takes::Scalar), Takes::Scalar]),
        "the fields whose values must come back unchanged, or each result's field with the sent one",
    ),
    Key::optional(
        "distinct",
        Takes::Scalar,
        "`true` if the pipeline should remove planted duplicates",
    ),
    Key::optional(
        "window",
        Takes::Scalar,
        "the length of the windows that it counts and sums over",
    ),
    Key::optional("sum", Takes::Scalar, "the sent record's field that it sums"),
    Key::optional("time", Takes::Scalar, "the sent record's field that decides its window"),
];

pub const KEYS: &[Key] = &[
    Key::required("from", Takes::Scalar, "where results are read, as a URL"),
    Key::required("expect", Takes::Keys(EXPECT_KEYS), "what they are held against"),
    Key::optional("key", Takes::Scalar, "the result's field, or dotted path, to match by"),
    Key::optional("within", Takes::Scalar, "how late a result may be; by default 30s"),
    Key::optional("window_start", Takes::Scalar, "the result's field that has its window's start"),
    Key::optional("window_end", Takes::Scalar, "or the field that has its end"),
    Key::optional("count", Takes::Scalar, "the result's field that has the count"),
    Key::optional("sum", Takes::Scalar, "the result's field that has the sum"),
    Key::optional("agent", Takes::Scalar, "the name or tag of the agent that reads"),
    Key::optional("columns", Takes::List(&Takes::Scalar), "the fields of CSV results"),
    FORMAT,
    schemas::SCHEMA,
    schemas::MESSAGE,
    schemas::REGISTRY,
    OPTIONS,
];

#[derive(Clone)]
pub struct Observer {
    pub name: String,
    pub source: Target,
    pub options: Vec<(String, String)>,
    pub rule: Rule,
    pub within: Nanos,
    pub selector: Option<usize>,
    /// A planted duplicate is not expected again.
    pub distinct: bool,
    pub reading: Reading,
    /// With none, it is the message's own key or the whole line; of windows, there is one for all.
    pub key: Option<FieldPath>,
    /// The result's fields whose values are compared with the sent record's.
    pub fields: Vec<FieldPath>,
    pub window: Option<WindowFields>,
    pub(crate) secrets: Vec<String>,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub enum Reading {
    Json,
    Csv(Vec<Text>),
    Text,
    Schema(Arc<Schema>),
    /// Each record names its writer's schema.
    Registered(Box<Registry>),
}

#[derive(Clone)]
pub struct WindowFields {
    pub edge: FieldPath,
    /// How far that is from the window's start.
    pub offset: Nanos,
    pub count: Option<FieldPath>,
    pub sum: Option<FieldPath>,
}

impl Observer {
    pub fn mistakes_file(&self) -> String {
        format!("{}.mistakes.jsonl", self.name)
    }

    /// What of each result is held against the truth. All else in it goes unchecked.
    pub fn compared(&self) -> Vec<String> {
        let key = match (&self.key, &self.window) {
            (Some(key), _) => Some(key.0.to_string()),
            (None, Some(_)) => None,
            (None, None) if self.source.has_message_keys() => Some("(message key)".into()),
            (None, None) => Some("(whole line)".into()),
        };
        let totals = self.window.iter().flat_map(|window| window.count.iter().chain(&window.sum));
        key.into_iter().chain(totals.chain(&self.fields).map(|path| path.0.to_string())).collect()
    }
}

fn path(compiler: &mut Compiler, fields: Fields, key: &str) -> Result<Option<FieldPath>, Problem> {
    fields.get(key).map(|given| compiler.text(given).map(FieldPath)).transpose()
}

fn refuse_any(fields: Fields, keys: &[&str], cause: &str) -> Result<(), Problem> {
    let given = keys.iter().find_map(|key| Some((key, fields.get(key)?)));
    given.map_or(Ok(()), |(key, given)| Err(given.problem(format!("`{key}` {cause}"))))
}

/// This comes before any action is compiled, since those that are observed say more of each item.
pub fn declare(
    builder: &mut Builder,
    observers: &[(Syntax, Syntax)],
    main: &str,
    to: &[(String, String)],
) -> Result<Vec<Observer>, Problem> {
    let mut declared = Vec::new();
    for (number, (name, body)) in (0..).zip(observers) {
        let is_plain = |c: char| c.is_alphanumeric() || "_-".contains(c);
        if declared.len() == OBSERVERS {
            return Err(name.problem(format!("there are over the limit of {OBSERVERS} observers")));
        } else if name.name().is_empty() || !name.name().chars().all(is_plain) {
            return Err(name.mismatch("a name of letters, digits, `_` and `-`", "alerts"));
        } else if builder
            .channels
            .specs
            .iter()
            .any(|c| c.role == Role::Output && c.name == name.name())
        {
            return Err(name
                .problem("an output has this name too")
                .hint("thresholds could not tell them apart"));
        }
        let (fields, compiler) = (body.fields(KEYS)?, &mut builder.compiler);
        let (from, options) = (fields.need("from")?, connector_options::read(compiler, fields)?);
        let (url, span) = match to.iter().rfind(|(overridden, _)| overridden == name.name()) {
            Some((_, url)) => (url.clone(), NOWHERE),
            None => (compiler.text(from)?.into(), from.span),
        };
        let mut source = Target::parse(&url).map_err(|bad| refusal(bad, span))?;
        source.check_source(&options).map_err(|bad| refusal(bad, span))?;
        if let Some(file) = source.path().filter(|_| span != NOWHERE) {
            let beside =
                format!("file:{}", Path::new(main).with_file_name("").join(file).display());
            source = Target::parse(&beside).map_err(|bad| refusal(bad, span))?;
        }
        let agent = fields.get("agent").map(|agent| compiler.text(agent)).transpose()?;
        let mut observer = Observer {
            name: name.name().into(),
            secrets: secrets::of_target(&url, &options),
            rule: Rule::Labels,
            within: fields.get("within").map_or(Ok(WITHIN), |within| compiler.duration(within))?,
            distinct: false,
            reading: Reading::Json,
            key: path(compiler, fields, "key")?,
            fields: Vec::new(),
            window: None,
            selector: agent.map(|name| builder.selector(name)),
            source,
            options,
            span,
        };
        observer.read_as(&mut builder.compiler, fields)?;
        observer.expect(builder, fields, number)?;
        let has_own_key =
            observer.source.has_message_keys() || matches!(observer.reading, Reading::Text);
        if observer.key.is_none() && observer.window.is_none() && !has_own_key {
            return Err(body
                .problem("`key` is missing")
                .hint("name the field of a result that it is matched by"));
        }
        declared.push(observer);
    }
    Ok(declared)
}

impl Observer {
    fn read_as(&mut self, compiler: &mut Compiler, fields: Fields) -> Result<(), Problem> {
        let format = read_format(compiler, fields)?.unwrap_or_default();
        schemas::check_keys(fields, format)?;
        if format != Format::Csv {
            refuse_any(fields, &["columns"], "is for `format: csv`")?;
        }
        if !format.is_text() && self.source.carriage() == Carriage::Stream {
            refuse_any(fields, &["format"], "is binary, and a file is read line by line")?;
        }
        self.reading = match (format, fields.get("registry")) {
            (Format::Json, _) => Reading::Json,
            (Format::Csv, _) => {
                let columns = fields
                    .need("columns")
                    .map_err(|p| p.hint("list the fields of a row, in order"))?;
                Reading::Csv(
                    columns
                        .items()?
                        .iter()
                        .map(|name| compiler.text(name))
                        .collect::<Result<_, _>>()?,
                )
            }
            (Format::Text | Format::Bytes, _) => {
                refuse_any(fields, &["key"], "names a field, and this format has none")?;
                Reading::Text
            }
            (_, Some(registry)) => {
                let registration = schemas::registration(compiler, registry, "")?;
                self.secrets.extend(registration.secrets);
                Reading::Registered(registration.registry.into())
            }
            (_, None) => Reading::Schema(schemas::schema(compiler, fields, format)?),
        };
        Ok(())
    }

    fn expect(
        &mut self,
        builder: &mut Builder,
        fields: Fields,
        observer: u16,
    ) -> Result<(), Problem> {
        let (written, compiler, channels) =
            (fields.need("expect")?, &mut builder.compiler, &mut builder.channels);
        let (expect, span) = (written.fields(EXPECT_KEYS)?, written.span);
        if expect.get("window").is_none() {
            refuse_any(
                fields,
                &WINDOW_FIELDS,
                "is for results of windows; add `window` to `expect`",
            )?;
            refuse_any(expect, &["sum", "time"], "needs a `window` beside it")?;
        }
        if let Some(kind) = expect.get("label") {
            refuse_any(
                expect,
                &["output", "key", "fields", "distinct", "window"],
                "does not go with `label`",
            )?;
            let (picks, channel) = (Picks::Labels(compiler.text(kind)?), channels.labels());
            channels.specs[channel].watches.push(Watch { observer, picks, span: kind.span });
            return Ok(());
        }
        let output = expect
            .need("output")
            .map_err(|p| p.hint("write `{label: KIND}` or `{output: NAME}`"))?;
        let channel = channels.find_output(compiler, output)?;
        self.distinct = expect.get("distinct").map_or(Ok(false), |flag| compiler.flag(flag))?;
        self.rule = Rule::Records;
        let sent_fields = self.compare_fields(compiler, expect)?;
        let mut amount = path(compiler, expect, "sum")?;
        if let Some(window) = expect.get("window") {
            refuse_any(expect, &["fields"], "does not go with `window`")?;
            let length = Some(compiler.duration(window)?).filter(|length| *length > 0);
            let length = length.ok_or_else(|| window.mismatch("a length above zero", "10s"))?;
            let window = WindowFields::read(compiler, fields, length)?;
            if window.sum.is_none() {
                refuse_any(
                    expect,
                    &["sum"],
                    "is not checked unless the observer names the result's `sum`",
                )?;
            }
            amount = amount.or_else(|| window.sum.clone());
            (self.rule, self.window) = (Rule::Windows(length), Some(window));
        }
        let key = match path(compiler, expect, "key")? {
            _ if self.window.is_some() && self.key.is_none() => {
                refuse_any(expect, &["key"], "needs the result's `key` too")?;
                KeyFrom::Nowhere
            }
            Some(field) => KeyFrom::Field(field),
            None => KeyFrom::FieldOrKey(self.key.clone()),
        };
        let (picks, spec) = (
            Picks::Records {
                key,
                amount,
                time: path(compiler, expect, "time")?,
                fields: sent_fields,
            },
            &mut channels.specs[channel],
        );
        // Nothing is expected of what is discarded.
        if spec.ordered {
            spec.watches.push(Watch { observer, picks, span });
        }
        Ok(())
    }

    /// Reads `expect.fields`, and gives the names that the sent record has for them.
    fn compare_fields(
        &mut self,
        compiler: &mut Compiler,
        expect: Fields,
    ) -> Result<Vec<FieldPath>, Problem> {
        let Some(given) = expect.get("fields") else { return Ok(Vec::new()) };
        let pairs = match given.entries() {
            Ok(renamed) => Vec::from_iter(renamed.iter().map(|(result, sent)| (result, sent))),
            Err(_) => given.one_or_many().iter().map(|name| (name, name)).collect(),
        };
        if pairs.is_empty() {
            return Err(given.mismatch("at least one field", "[amount, currency]"));
        } else if matches!(self.reading, Reading::Text) {
            return Err(given.problem("`fields` names fields, and this format has none"));
        }
        self.rule = Rule::Fields { is_csv: matches!(self.reading, Reading::Csv(_)) };
        let mut sent_fields = Vec::new();
        for (result, sent) in pairs {
            self.fields.push(FieldPath(compiler.text(result)?));
            sent_fields.push(FieldPath(compiler.text(sent)?));
        }
        Ok(sent_fields)
    }
}

impl WindowFields {
    fn read(compiler: &mut Compiler, fields: Fields, length: Nanos) -> Result<Self, Problem> {
        let [start, end, count, sum] = WINDOW_FIELDS.map(|key| path(compiler, fields, key));
        let (count, sum, expect) = (count?, sum?, fields.need("expect")?);
        if count.is_none() && sum.is_none() {
            return Err(expect
                .problem("nothing of a window would be checked")
                .hint("name the result's `count` or `sum` field"));
        }
        match (start?, end?) {
            (Some(edge), None) => Ok(Self { edge, offset: 0, count, sum }),
            (None, Some(edge)) => Ok(Self { edge, offset: length, count, sum }),
            _ => Err(expect
                .problem("a result must say which window it is of")
                .hint("name one field, as `window_start` or `window_end`")),
        }
    }
}

/// Refuses a kind of label that no action can write.
pub fn check_labels(builder: &Builder) -> Result<(), Problem> {
    let Some(kinds) =
        builder.channels.label_kinds.iter().map(|kind| kind.outcomes()).collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    let kinds = Vec::from_iter(kinds.iter().flatten().map(|(kind, _)| kind.to_key()));
    for Watch { picks, span, .. } in builder.channels.specs.iter().flat_map(|spec| &spec.watches) {
        if let Picks::Labels(kind) = picks
            && !kinds.contains(kind)
        {
            return Err(Problem::unknown(*span, "kind of label", kind, &kinds));
        }
    }
    Ok(())
}
