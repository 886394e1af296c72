//! The events factory: one record for each `emit`, as JSON, CSV, text or bytes.

mod csv;

use throng_contentmodels::{
    Compiler, Context, Effects, Fault, Fields, Key, Nanos, Problem, Reads, Takes, Tree, encode,
};

pub(crate) use self::csv::Cells as CsvCells;
use crate::{Channels, Command, Factory, FactoryKind, Format, Job, Outputs, Payload};

pub const EMIT: FactoryKind = FactoryKind {
    action: "emit",
    keys: &[
        Key::required("output", Takes::Scalar, "the name of an output"),
        Key::required("value", Takes::Tree, "the record"),
        Key::optional("key", Takes::Tree, "the record's key, for outputs that carry one"),
    ],
    about: "sends one record",
    compile,
    initialise: || Box::new(Events),
};

enum Encoding {
    Json,
    Csv(csv::Layout, CsvCells),
    Text,
    Bytes,
}

struct Emit {
    channel: usize,
    value: Tree,
    key: Option<Tree>,
    encoding: Encoding,
}

fn compile(
    compiler: &mut Compiler,
    fields: Fields,
    channels: &mut Channels,
) -> Result<Box<dyn Command>, Problem> {
    let channel = channels.output(compiler, fields.need("output")?, Payload::Records)?;
    let value = compiler.tree(fields.need("value")?)?;
    let key = fields.get("key").map(|key| compiler.tree(key)).transpose()?;
    let spec = &mut channels.0[channel];
    let encoding = match spec.format.unwrap_or_default() {
        Format::Json => Encoding::Json,
        Format::Csv => {
            Encoding::Csv(csv::Layout::new(&value, &mut spec.columns)?, spec.csv_cells())
        }
        Format::Text => Encoding::Text,
        Format::Bytes => Encoding::Bytes,
    };
    Ok(Box::new(Emit { channel, value, key, encoding }))
}

impl Command for Emit {
    fn channel(&self) -> usize {
        self.channel
    }

    fn reads(&self) -> Reads {
        (Effects::of(&self.key) | self.value.effects).reads
    }
}

impl Emit {
    #[inline]
    fn write(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        match &self.encoding {
            Encoding::Json => self.value.write_json(cx, out)?,
            Encoding::Csv(layout, cells) => layout.write(&self.value, *cells, cx, out)?,
            Encoding::Text => self.value.write_text(cx, out)?,
            Encoding::Bytes => encode::raw(&self.value.value(cx)?, out),
        }
        if !matches!(self.encoding, Encoding::Bytes) {
            out.push(b'\n');
        }
        // After the value, so that adding a key changes no record. Files and sockets carry no
        // key, but it may fail or use a pool, and that must not depend on where the output goes.
        self.key.as_ref().map_or(Ok(()), |key| cx.unannotated(|cx| key.value(cx).map(drop)))
    }
}

struct Events;

impl Factory for Events {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let emit: &Emit = command.open()?;
        let out = outputs.buffer(emit.channel);
        let start = out.len();
        emit.write(cx, out).inspect_err(|_| out.truncate(start))?;
        outputs.commit(emit.channel, start, job.order, Some(&cx.workspace.notes));
        Ok(0)
    }
}
