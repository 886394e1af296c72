//! `emit`: one record, in its output's format.

mod csv;
mod expectations;

use throng_contentmodels::{
    Compiler, Context, Effects, Fault, FieldPath, Fields, Key, Nanos, Problem, Reads, Takes, Text,
    Tree, Value, encode,
};

pub(crate) use self::csv::Cells as CsvCells;
use crate::outputs::envelope::{self, Part, add_part};
use crate::schemas::Encoder;
use crate::{
    Channels, Command, Factory, FactoryKind, Format, Job, Outputs, Payload, Subscription,
    TargetFraming,
};

pub const EMIT: FactoryKind = FactoryKind {
    action: "emit",
    keys: &[
        Key::required("output", Takes::Scalar, "the name of an output"),
        Key::required("value", Takes::Tree, "the record"),
        Key::optional("key", Takes::Tree, "the record's key, for outputs that carry one"),
        Key::optional("headers", Takes::Named(&Takes::Tree), "its headers, likewise"),
    ],
    about: "sends one record",
    compile,
    response: None,
    initialise: || Box::new(EmitFactory),
};

enum Encoding {
    Json,
    Csv(csv::Layout, CsvCells),
    Text,
    Bytes,
    Schema(Encoder),
}

struct Emit {
    channel: usize,
    value: Tree,
    key: Option<Tree>,
    headers: Vec<(Text, Tree)>,
    encoding: Encoding,
    ends_line: bool,
    is_enveloped: bool,
    subscriptions: Vec<Subscription>,
    /// The fields that observers need.
    needed: Vec<FieldPath>,
    /// Whether the encoding may change one of those fields, as by rounding it.
    alters_needed: bool,
}

fn compile(
    compiler: &mut Compiler,
    fields: Fields,
    channels: &mut Channels,
) -> Result<Box<dyn Command>, Problem> {
    let channel = channels.output(compiler, fields.need("output")?, Payload::Records)?;
    let mut value = compiler.tree(fields.need("value")?)?;
    if channels.specs[channel].format == Some(Format::Bytes) {
        value = value.into_binary();
    }
    let key = fields.get("key").map(|key| compiler.tree(key)).transpose()?;
    let mut headers = Vec::new();
    for (name, tree) in fields.entries("headers")? {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b':';
        if name.name().is_empty() || !name.name().bytes().all(is_plain) {
            return Err(name.mismatch("a header's name, with no space or colon", "trace-id"));
        }
        headers.push((name.name().into(), compiler.tree(tree)?));
    }
    let spec = &mut channels.specs[channel];
    let encoding = match (spec.format.unwrap_or_default(), &spec.encoder) {
        (_, Some(encoder)) => {
            encoder.schema.outline.check(&value)?;
            Encoding::Schema(encoder.clone())
        }
        (Format::Csv, _) => {
            Encoding::Csv(csv::Layout::new(&value, &mut spec.columns)?, spec.csv_cells())
        }
        (Format::Json, _) => Encoding::Json,
        (Format::Text, _) => Encoding::Text,
        _ => Encoding::Bytes,
    };
    let needed = expectations::check(&spec.subscriptions, &value, key.is_some())?;
    let alters_needed = needed.iter().any(|path| match &encoding {
        Encoding::Schema(encoder) => !(path.find_type(&value.ty))
            .is_some_and(|ty| encoder.schema.outline.carries_exactly(path, &ty)),
        Encoding::Csv(_, cells) => cells.escape_formulas,
        _ => false,
    });
    Ok(Box::new(Emit {
        needed,
        alters_needed,
        ends_line: spec.format.unwrap_or_default().is_text()
            && spec.framing != TargetFraming::Messages,
        is_enveloped: spec.is_enveloped(),
        subscriptions: spec.subscriptions.clone(),
        channel,
        value,
        key,
        headers,
        encoding,
    }))
}

impl Command for Emit {
    fn channel(&self) -> usize {
        self.channel
    }

    fn is_instant(&self) -> bool {
        true
    }

    fn reads(&self) -> Reads {
        let headers = self.headers.iter().map(|(_, tree)| tree);
        (Effects::of(self.key.iter().chain(headers)) | self.value.effects).reads
    }
}

impl Emit {
    #[inline]
    fn write(&self, schema_id: u32, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut record = Value::Null;
        match &self.encoding {
            _ if !self.needed.is_empty() => {
                record = match (&self.encoding, self.value.fields()) {
                    (Encoding::Json, Some(fields)) => {
                        expectations::write_json(fields, &self.needed, cx, out)?
                    }
                    _ => self.write_drawn(schema_id, cx, out)?,
                }
            }
            Encoding::Json => self.value.write_json(cx, out)?,
            Encoding::Csv(layout, cells) => layout.write(&self.value, *cells, cx, out)?,
            Encoding::Text => self.value.write_text(cx, out)?,
            Encoding::Bytes | Encoding::Schema(_) => drop(self.write_drawn(schema_id, cx, out)?),
        }
        if self.ends_line {
            out.push(b'\n');
        }
        if self.key.is_none() && self.headers.is_empty() && !self.is_enveloped {
            return Ok(());
        }
        // After the value, so that adding a key changes no record. Files and sockets carry no
        // key, but it may fail or use a pool, and that must not depend on where the output goes.
        let start = out.len();
        cx.unannotated(|cx| self.write_envelope(&record, cx, out))?;
        if !self.is_enveloped {
            out.truncate(start);
        }
        Ok(())
    }

    /// Draws the record as a value before it writes it, which is slower. The result has the fields
    /// that observers need, as the written bytes carry them.
    fn write_drawn(
        &self,
        schema_id: u32,
        cx: &mut Context,
        out: &mut Vec<u8>,
    ) -> Result<Value, Fault> {
        let record = self.value.value(cx)?;
        let start = out.len();
        match &self.encoding {
            Encoding::Json => encode::json(&record, out),
            Encoding::Csv(layout, cells) => {
                layout.write_drawn(&record, *cells, out).map_err(|f| f.at(self.value.span))?
            }
            Encoding::Text => encode::text(&record, out),
            Encoding::Bytes => encode::raw(&record, out),
            Encoding::Schema(encoder) => {
                encoder.write(&record, schema_id, out).map_err(|f| f.at(self.value.span))?
            }
        }
        Ok(if self.alters_needed { self.as_sent(record, &out[start..]) } else { record })
    }

    /// The needed fields of the record that was `drawn`, as a reader of `bytes` gets them.
    fn as_sent(&self, drawn: Value, bytes: &[u8]) -> Value {
        let sent = match &self.encoding {
            Encoding::Schema(encoder) => encoder.read_back(bytes),
            Encoding::Csv(..) => Some(csv::with_formulas_escaped(&drawn)),
            _ => None,
        };
        let Some(sent) = sent else { return drawn };
        // A path that names a branch of a union is found only in the record that was drawn.
        let fields = self.needed.iter().filter_map(|path| {
            let value = path.find_nullable(&sent).or_else(|| path.find(&drawn))?;
            Some((path.0.clone(), value.clone()))
        });
        Value::record(fields.collect())
    }

    fn write_envelope(
        &self,
        record: &Value,
        cx: &mut Context,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let start = out.len();
        let key = self.key.as_ref().map_or(Ok(Value::Null), |key| key.value(cx))?;
        if self.is_enveloped && !matches!(key, Value::Null) {
            add_part(Part::Key, out, |out| encode::raw(&key, out));
        }
        for (name, tree) in &self.headers {
            let value = tree.value(cx)?;
            add_part(Part::HeaderName, out, |out| out.extend_from_slice(name.as_bytes()));
            add_part(Part::HeaderValue, out, |out| encode::raw(&value, out));
        }
        expectations::write(&self.subscriptions, (record, &key), cx.now(), out)?;
        envelope::close(start, cx.now(), out);
        Ok(())
    }
}

struct EmitFactory;

impl Factory for EmitFactory {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let emit: &Emit = command.open()?;
        let schema_id = outputs.schema_id(emit.channel);
        let out = outputs.buffer(emit.channel);
        let start = out.len();
        emit.write(schema_id, cx, out).inspect_err(|_| out.truncate(start))?;
        outputs.commit(emit.channel, start, job.order, Some(&cx.workspace.notes));
        Ok(0)
    }
}
