//! The entries under `observe`: where results are read from, and what they are held against.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use throng_analysis::{
    Check, CompiledCheck, Declaration, RecordInputs, ResultFormat, SentInputs, WindowFields,
    check_kinds, compile_check, refuse_keys,
};
use throng_connectors::{Registry, Target};
use throng_contentmodels::{
    Compiler, FieldPath, Fields, Key, Nanos, Problem, Span, Syntax, Takes, Text, units,
};
use throng_datafactories::schemas::{Schema, SentTypes};
use throng_datafactories::{ChannelRole, Format, KeyFrom, Selection, Subscription, TargetFraming};

use crate::compiler::builder::Builder;
use crate::compiler::connector_options::{self, OPTIONS, refusal};
use crate::compiler::message_keys::{self, KeyReading};
use crate::compiler::record_schemas::{self, FORMAT, read_format};
use crate::diagnostics::NOWHERE;
use crate::secrets;

const WITHIN: Nanos = 30 * units::SECOND;
const OBSERVERS: usize = 256;

/// Returns the keys of `expect`: those of every kind of check.
pub fn expect_keys() -> Vec<Key> {
    distinct_keys(check_kinds().iter().flat_map(|kind| kind.expect_keys))
}

/// Returns the keys of an observer, with those that the kinds of check add.
pub fn keys() -> Vec<Key> {
    const MATCHING: &[Key] = &[
        Key::required("from", Takes::Scalar, "where results are read, as a URL"),
        Key::required("expect", Takes::Anything, "what they are held against"),
        Key::optional("key", Takes::Scalar, "the result's field, or dotted path, to match by"),
        Key::optional("within", Takes::Scalar, "how late a result may be; by default 30s"),
    ];
    const READING: &[Key] = &[
        Key::optional("agent", Takes::Scalar, "the name or tag of the agent that reads"),
        Key::optional("columns", Takes::List(&Takes::Scalar), "the fields of CSV results"),
        FORMAT,
        record_schemas::SCHEMA,
        record_schemas::MESSAGE,
        record_schemas::REGISTRY,
        message_keys::KEY_FORMAT,
        message_keys::KEY_SCHEMA,
        message_keys::KEY_MESSAGE,
        OPTIONS,
    ];
    let of_checks = check_kinds().into_iter().flat_map(|kind| kind.observer_keys);
    distinct_keys(MATCHING.iter().chain(of_checks).chain(READING))
}

fn distinct_keys<'a>(keys: impl Iterator<Item = &'a Key>) -> Vec<Key> {
    let mut names = HashSet::new();
    keys.filter(|key| names.insert(key.name)).copied().collect()
}

#[derive(Clone)]
pub struct Observer {
    pub name: String,
    pub source: Target,
    pub options: Vec<(String, String)>,
    pub check: Arc<dyn Check>,
    /// The check expects labels, as opposed to the records of an output.
    pub expects_labels: bool,
    pub within: Nanos,
    pub selector: Option<usize>,
    /// A planted duplicate is not expected again.
    pub distinct: bool,
    pub reading: Reading,
    /// Present if it has a `key_format`.
    pub key_reading: Option<KeyReading>,
    /// With a registry, JSON may be in Confluent's wire format too.
    pub registry: Option<Registry>,
    /// The result's field to match by. Without one, results are matched by the message's own key
    /// or the whole line, and the results of windows are all one group.
    pub key: Option<FieldPath>,
    /// The result's fields whose values are compared with the sent record's.
    pub fields: Vec<FieldPath>,
    /// How the output's schema has typed the key and those fields.
    pub sent_types: SentTypes,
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

/// Compiles the observers. This must come before any action is compiled, because an action whose
/// output is observed attaches more to each item.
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
            .any(|c| c.role == ChannelRole::Output && c.name == name.name())
        {
            return Err(name
                .problem("an output has this name too")
                .hint("thresholds could not tell them apart"));
        }
        let fields = body.fields(&keys())?;
        let compiler = &mut builder.compiler;
        let from = fields.need("from")?;
        let options = connector_options::read(compiler, fields)?;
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
        let within = fields.get("within").map_or(Ok(WITHIN), |within| compiler.duration(within))?;
        let key = fields.get("key").map(|key| compiler.text(key).map(FieldPath)).transpose()?;
        let mut secrets = secrets::of_target(&url, &options);
        let registry = read_registry(compiler, fields, &mut secrets)?;
        let reading = read_reading(compiler, fields, &source, registry.as_ref())?;
        let key_reading = message_keys::reading(compiler, fields, registry.as_ref())?;
        let written = fields.need("expect")?;
        let declaration = Declaration {
            observer: fields,
            expect: written.fields(&expect_keys())?,
            format: reading.result_format(),
        };
        let CompiledCheck { check, sent, result_fields, window } =
            compile_check(compiler, &declaration)?;
        let mut observer = Observer {
            name: name.name().into(),
            secrets,
            check,
            expects_labels: matches!(sent, SentInputs::Labels(..)),
            within,
            distinct: matches!(sent, SentInputs::Records(RecordInputs { distinct: true, .. })),
            reading,
            key_reading,
            registry,
            key,
            fields: result_fields,
            sent_types: SentTypes::default(),
            window,
            selector: agent.map(|name| builder.selector(name)),
            source,
            options,
            span,
        };
        subscribe(
            builder,
            number,
            observer.key.as_ref(),
            sent,
            (declaration.expect, written.span),
        )?;
        observer.sent_types = sent_types(builder, number, &observer).unwrap_or_default();
        if observer.source.has_message_keys() {
            let reading = observer.key_reading.as_ref();
            message_keys::check_comparable(&builder.channels.specs, number, reading, body.span)?;
        }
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

/// The types of the key and the compared fields, if the observed output has a schema.
fn sent_types(builder: &Builder, number: u16, observer: &Observer) -> Option<SentTypes> {
    builder.channels.specs.iter().find_map(|channel| {
        let subscription =
            channel.subscriptions.iter().find(|subscription| subscription.observer == number)?;
        let Selection::Records { key, fields, .. } = &subscription.selection else { return None };
        let pairs = observer.key.iter().zip(key.path()).chain(observer.fields.iter().zip(fields));
        Some(SentTypes::new(&channel.encoder.as_ref()?.schema, pairs))
    })
}

/// Reads the schema registry, if there is one, and adds its secrets to `secrets`.
fn read_registry(
    compiler: &mut Compiler,
    fields: Fields,
    secrets: &mut Vec<String>,
) -> Result<Option<Registry>, Problem> {
    let Some(registry) = fields.get("registry") else { return Ok(None) };
    let registration = record_schemas::registration(compiler, registry, "")?;
    secrets.extend(registration.secrets);
    Ok(Some(registration.registry))
}

/// Reads the format of the results.
fn read_reading(
    compiler: &mut Compiler,
    fields: Fields,
    source: &Target,
    registry: Option<&Registry>,
) -> Result<Reading, Problem> {
    let format = read_format(compiler, fields)?.unwrap_or_default();
    record_schemas::check_keys(fields, format)?;
    if format != Format::Csv {
        refuse_keys(fields, &["columns"], "is for `format: csv`")?;
    }
    if !format.is_text() && source.framing() == TargetFraming::Stream {
        refuse_keys(fields, &["format"], "is binary, and a file is read line by line")?;
    }
    Ok(match (format, registry) {
        (Format::Json, _) => {
            record_schemas::json_schema(compiler, fields, record_schemas::OF_VALUES)?;
            Reading::Json
        }
        (Format::Csv, _) => {
            let columns =
                fields.need("columns").map_err(|p| p.hint("list the fields of a row, in order"))?;
            Reading::Csv(
                columns
                    .items()?
                    .iter()
                    .map(|name| compiler.text(name))
                    .collect::<Result<_, _>>()?,
            )
        }
        (Format::Text | Format::Bytes, _) => {
            refuse_keys(fields, &["key"], "names a field, and this format has none")?;
            Reading::Text
        }
        (_, Some(registry)) => Reading::Registered(registry.clone().into()),
        (_, None) => Reading::Schema(record_schemas::schema(compiler, fields, format)?),
    })
}

impl Reading {
    fn result_format(&self) -> ResultFormat {
        match self {
            Self::Csv(_) => ResultFormat::Csv,
            Self::Text => ResultFormat::Text,
            _ => ResultFormat::Typed,
        }
    }
}

/// Has the channel that an observer expects attach what its check needs to each item.
fn subscribe(
    builder: &mut Builder,
    observer: u16,
    result_key: Option<&FieldPath>,
    sent: SentInputs,
    (expect, span): (Fields, Span),
) -> Result<(), Problem> {
    let channels = &mut builder.channels;
    match sent {
        SentInputs::Labels(kind, span) => {
            let channel = channels.labels();
            let selection = Selection::Labels(kind);
            channels.specs[channel].subscriptions.push(Subscription { observer, selection, span });
        }
        SentInputs::Records(RecordInputs { key, is_keyless, fields, amount, time, .. }) => {
            let output = expect
                .need("output")
                .map_err(|problem| problem.hint("write `{label: KIND}` or `{output: NAME}`"))?;
            let channel = channels.find_output(&mut builder.compiler, output)?;
            let key = match key {
                _ if is_keyless => KeyFrom::Nowhere,
                Some(field) => KeyFrom::Field(field),
                None => KeyFrom::FieldOrKey(result_key.cloned()),
            };
            // Nothing is expected of an output that is discarded.
            if channels.specs[channel].is_kept {
                let selection = Selection::Records { key, amount, time, fields };
                channels.specs[channel].subscriptions.push(Subscription {
                    observer,
                    selection,
                    span,
                });
            }
        }
    }
    Ok(())
}

/// Refuses a kind of label that no action can write.
pub fn check_labels(builder: &Builder) -> Result<(), Problem> {
    let Some(kinds) =
        builder.channels.label_kinds.iter().map(|kind| kind.outcomes()).collect::<Option<Vec<_>>>()
    else {
        return Ok(());
    };
    let kinds = Vec::from_iter(kinds.iter().flatten().map(|(kind, _)| kind.to_key()));
    for Subscription { selection, span, .. } in
        builder.channels.specs.iter().flat_map(|spec| &spec.subscriptions)
    {
        if let Selection::Labels(kind) = selection
            && !kinds.contains(kind)
        {
            return Err(Problem::unknown(*span, "kind of label", kind, &kinds));
        }
    }
    Ok(())
}
