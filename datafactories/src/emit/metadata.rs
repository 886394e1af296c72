//! What an `emit` says of its message besides the value: key, headers, partition and timestamp.

use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{
    Compiler, Context, Fault, Fields, Nanos, Problem, Text, Tree, Type, Value, encode,
};

use crate::outputs::envelope::{Part, add_part};
use crate::schemas::KeyEncoder;
use crate::{ChannelSpec, Format, TargetFraming};

pub struct Metadata {
    pub key: Option<Tree>,
    key_encoder: Option<KeyEncoder>,
    headers: Vec<(Text, Tree)>,
    partition: Option<Tree>,
    timestamp: Option<Tree>,
    pub is_tombstone: bool,
    /// Whether the envelope is kept. If not, the trees are still drawn, but little is written.
    is_enveloped: bool,
    is_observed: bool,
}

/// What observers need of one message's metadata.
pub struct Drawn {
    /// The key as an observer will see it, or null.
    pub key: Value,
    /// The record's own time.
    pub time: Nanos,
}

impl Metadata {
    pub fn compile(
        compiler: &mut Compiler,
        fields: Fields,
        spec: &ChannelSpec,
    ) -> Result<Self, Problem> {
        let mut tree = |name| fields.get(name).map(|given| compiler.tree(given)).transpose();
        let key = tree("key")?;
        let partition = tree("partition")?.map(check_partition).transpose()?;
        let timestamp = tree("timestamp")?.map(check_timestamp).transpose()?;
        let mut headers = Vec::new();
        for (name, tree) in fields.entries("headers")? {
            let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b':';
            if name.name().is_empty() || !name.name().bytes().all(is_plain) {
                return Err(name.mismatch("a header's name, with no space or colon", "trace-id"));
            }
            headers.push((name.name().into(), compiler.tree(tree)?));
        }
        if let (Some(key), Some(KeyEncoder::Schema(encoder))) = (&key, &spec.key_encoder) {
            encoder.schema.outline.check(key)?;
        }
        if spec.keeps_key_order && spec.carries_keys && key.is_none() && partition.is_none() {
            let message = format!("output `{}` is `ordered`, but this has no `key`", spec.name);
            return Err(fields.need("output")?.problem(message).hint(
                "records with no key are spread over the partitions; give it a `key` or a `partition`",
            ));
        }
        Ok(Self {
            key,
            key_encoder: spec.key_encoder.clone(),
            headers,
            partition,
            timestamp,
            is_tombstone: read_tombstone(compiler, fields, spec)?,
            is_enveloped: spec.is_enveloped(),
            is_observed: !spec.subscriptions.is_empty(),
        })
    }

    pub fn trees(&self) -> impl Iterator<Item = &Tree> {
        let headers = self.headers.iter().map(|(_, tree)| tree);
        self.key.iter().chain(headers).chain(&self.partition).chain(&self.timestamp)
    }

    /// Draws the trees, and appends the parts of the envelope that hold their values.
    pub fn write(
        &self,
        key_schema_id: u32,
        cx: &mut Context,
        out: &mut Vec<u8>,
    ) -> Result<Drawn, Fault> {
        let key = match &self.key {
            Some(tree) => {
                let key = tree.value(cx)?;
                self.write_key(key, key_schema_id, out).map_err(|fault| fault.at(tree.span))?
            }
            None => Value::Null,
        };
        for (name, tree) in &self.headers {
            let value = tree.value(cx)?;
            add_part(Part::HeaderName, out, |out| out.extend_from_slice(name.as_bytes()));
            add_part(Part::HeaderValue, out, |out| encode::raw(&value, out));
        }
        if let Some(partition) = cx.optional(&self.partition, to_partition)?.flatten() {
            add_part(Part::Partition, out, |out| out.extend_from_slice(&partition.to_le_bytes()));
        }
        let timestamp = cx.optional(&self.timestamp, to_timestamp)?.flatten();
        if timestamp.is_some() {
            add_part(Part::GivenTime, out, |_| ());
        }
        Ok(Drawn { key, time: timestamp.unwrap_or_else(|| cx.now()) })
    }

    /// Appends the key, and gives it as an observer will see it.
    fn write_key(&self, key: Value, schema_id: u32, out: &mut Vec<u8>) -> Result<Value, Fault> {
        match (&key, &self.key_encoder) {
            (Value::Null, _) if self.is_tombstone => {
                return Err(Fault::new("a tombstone's key is null, so it would delete nothing"));
            }
            (Value::Null, _) => {}
            (_, Some(encoder)) => {
                return add_part(Part::Key, out, |out| {
                    let start = out.len();
                    encoder.write(&key, schema_id, out)?;
                    let seen = self.is_observed.then(|| encoder.read_back(&out[start..]));
                    Ok(seen.flatten().unwrap_or_default())
                });
            }
            _ if self.is_enveloped => add_part(Part::Key, out, |out| encode::raw(&key, out)),
            _ => {}
        }
        Ok(key)
    }
}

/// Reads `tombstone`, and refuses one that the `emit` or its output cannot express.
fn read_tombstone(
    compiler: &mut Compiler,
    fields: Fields,
    spec: &ChannelSpec,
) -> Result<bool, Problem> {
    let Some(flag) = fields.get("tombstone") else { return Ok(false) };
    if !compiler.flag(flag)? {
        return Ok(false);
    }
    let takes_json_lines =
        spec.framing != TargetFraming::Messages && spec.format.unwrap_or_default() == Format::Json;
    if let Some(value) = fields.get("value") {
        Err(value.problem("a tombstone has no `value`").hint("remove one of the two"))
    } else if fields.get("key").is_none() {
        Err(flag.problem("a tombstone needs a `key`").hint("give the key that it deletes"))
    } else if spec.is_kept && !spec.carries_keys && !takes_json_lines {
        Err(flag.problem(format!("output `{}` cannot carry a tombstone", spec.name)).hint(
            "Kafka takes it as a message with no value, and a file or socket of JSON as the line `null`",
        ))
    } else {
        Ok(true)
    }
}

/// Refuses a tree if any of its fixed values cannot be converted.
fn check_outcomes<T>(tree: Tree, convert: fn(&Value) -> Result<T, Fault>) -> Result<Tree, Problem> {
    for (value, span) in tree.outcomes().unwrap_or_default() {
        convert(&value).map_err(|fault| Problem::from_fault(&fault, span))?;
    }
    Ok(tree)
}

fn check_partition(tree: Tree) -> Result<Tree, Problem> {
    let tree = if tree.ty == Type::Null { tree } else { tree.expect(&Type::Int)? };
    check_outcomes(tree, to_partition)
}

fn check_timestamp(tree: Tree) -> Result<Tree, Problem> {
    let is_count_or_null = matches!(tree.ty, Type::Int | Type::Null);
    check_outcomes(if is_count_or_null { tree } else { tree.expect(&Type::Time)? }, to_timestamp)
}

/// Null leaves the choice to the key.
fn to_partition(value: &Value) -> Result<Option<i32>, Fault> {
    if matches!(value, Value::Null) {
        return Ok(None);
    }
    let number = value.as_int()?;
    match i32::try_from(number) {
        Ok(partition @ 0..) => Ok(Some(partition)),
        _ => Err(Fault::new(format!("a partition is from 0 to {}, not {number}", i32::MAX))),
    }
}

/// Null leaves the record its scenario time.
fn to_timestamp(value: &Value) -> Result<Option<Nanos>, Fault> {
    let time = match value {
        Value::Null => return Ok(None),
        Value::Time(time) => Some(*time),
        Value::Int(millis) => millis.checked_mul(MILLISECOND),
        other => return Err(other.mismatch("a time, or an integer of milliseconds")),
    };
    // Kafka has no negative timestamps, and its client would replace zero by the present.
    time.filter(|time| *time >= MILLISECOND).map(Some).ok_or_else(|| {
        Fault::new(format!("a timestamp is from 1 ms after 1970 to the year 2262, not `{value}`"))
    })
}
