//! `label`: a line of ground truth, which is never sent to the target.

use throng_contentmodels::{
    Compiler, Context, Fault, Fields, Key, Nanos, Problem, Reads, Takes, Tree,
};

use crate::{Channels, Command, Factory, FactoryKind, Job, Outputs};

pub const LABEL: FactoryKind = FactoryKind {
    action: "label",
    keys: &[
        Key::required("kind", Takes::Tree, "what happened, such as `takeover`"),
        Key::required("key", Takes::Tree, "to whom, such as an account"),
    ],
    about: "writes a line of ground truth to labels.jsonl",
    compile,
    initialise: || Box::new(Labels),
};

struct Label {
    channel: usize,
    kind: Tree,
    key: Tree,
}

fn compile(
    compiler: &mut Compiler,
    fields: Fields,
    channels: &mut Channels,
) -> Result<Box<dyn Command>, Problem> {
    let (kind, key) = (compiler.tree(fields.need("kind")?)?, compiler.tree(fields.need("key")?)?);
    Ok(Box::new(Label { channel: channels.labels(), kind, key }))
}

impl Command for Label {
    fn channel(&self) -> usize {
        self.channel
    }

    fn reads(&self) -> Reads {
        (self.kind.effects | self.key.effects).reads
    }
}

struct Labels;

impl Factory for Labels {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let label: &Label = command.open()?;
        let out = outputs.buffer(label.channel);
        let start = out.len();
        out.extend_from_slice(b"{\"time\":");
        cx.workspace.write_time(cx.elapsed, out);
        for (lead, tree) in [(&b",\"kind\":"[..], &label.kind), (b",\"key\":", &label.key)] {
            out.extend_from_slice(lead);
            tree.write_json(cx, out).inspect_err(|_| out.truncate(start))?;
        }
        out.extend_from_slice(b"}\n");
        outputs.commit(label.channel, start, job.order, None);
        Ok(0)
    }
}
