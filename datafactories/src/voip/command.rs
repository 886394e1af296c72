//! The `call` action: its keys, and the values that one performance of it draws.

use throng_contentmodels::{
    Compiler, Context, Effects, Fault, Fields, Key, Nanos, Problem, Reads, Takes, Text, Tree, Type,
    Value,
};

use super::audio::{BUILT_IN_LENGTH, Codec};
use crate::party::{self, Party, check_constant};
use crate::wire::ip::Host;
use crate::{Channels, Command, Job, Payload};

/// Keeps every SIP message within one frame, even with each byte escaped.
const NAME_BYTES: usize = 64;

const PARTY_KEYS: &[Key] = &[
    Key::required("user", Takes::Tree, "the user part of the party's SIP address"),
    party::IP,
    party::MAC,
    party::TTL,
    party::VLAN,
];
const PARTY: Takes = Takes::Either(&[Takes::Keys(PARTY_KEYS), Takes::Tree]);

pub const KEYS: &[Key] = &[
    Key::required("output", Takes::Scalar, "the name of an output"),
    Key::required("caller", PARTY, "who calls: `{user, ip}`"),
    Key::required("callee", PARTY, "who answers: `{user, ip}`"),
    Key::optional("length", Takes::Tree, "how long they talk; by default, the recording's length"),
    Key::optional("ring", Takes::Tree, "how long until the answer; by default 0s"),
    Key::optional("codec", Takes::Tree, "`pcmu` (the default) or `pcma`"),
    Key::optional("id", Takes::Tree, "the Call-ID; by default one that never repeats"),
    Key::optional("annotate", Takes::Named(&Takes::Tree), "facts for the call's truth line"),
];

pub struct Dial {
    pub channel: usize,
    parties: [Party; 2],
    length: Option<Tree>,
    ring: Option<Tree>,
    codec: Option<Tree>,
    id: Option<Tree>,
    notes: Vec<(u32, Tree)>,
}

/// What a call is, once drawn.
pub struct Terms {
    pub parties: [(Text, Host); 2],
    pub codec: Codec,
    pub id: Option<Text>,
}

pub fn compile(
    compiler: &mut Compiler,
    fields: Fields,
    channels: &mut Channels,
) -> Result<Box<dyn Command>, Problem> {
    let mut optional = |key, ty| fields.get(key).map(|s| compiler.tree(s)?.expect(&ty)).transpose();
    let (length, ring) = (optional("length", Type::Duration)?, optional("ring", Type::Duration)?);
    let (chosen_codec, id) = (optional("codec", Type::Text)?, optional("id", Type::Any)?);
    chosen_codec.iter().try_for_each(|tree| check_constant(tree, codec))?;
    Ok(Box::new(Dial {
        channel: channels.output(compiler, fields.need("output")?, Payload::Frames)?,
        parties: [
            Party::compile(compiler, fields.need("caller")?, PARTY_KEYS, name)?,
            Party::compile(compiler, fields.need("callee")?, PARTY_KEYS, name)?,
        ],
        notes: fields.get("annotate").map_or(Ok(Vec::new()), |notes| compiler.notes(notes))?,
        length,
        ring,
        codec: chosen_codec,
        id,
    }))
}

fn codec(value: &Value) -> Result<Codec, Fault> {
    Codec::named(value.as_text()?)
        .ok_or_else(|| Fault::new(format!("unknown codec `{value}`: use `pcmu` or `pcma`")))
}

fn name(value: &Value) -> Result<Text, Fault> {
    let text = party::text(value);
    if text.len() > NAME_BYTES {
        return Err(Fault::new(format!("a SIP user or Call-ID has at most {NAME_BYTES} bytes")));
    }
    Ok(text)
}

impl Dial {
    /// How long it rings, and how long they talk.
    pub fn timing(&self, job: &Job, cx: &mut Context) -> Result<(Nanos, Nanos), Fault> {
        cx.aside(job.timing(), |cx| {
            let ring = self.ring.as_ref().map_or(Ok(0), |ring| ring.delay(cx))?;
            Ok((ring, self.length.as_ref().map_or(Ok(BUILT_IN_LENGTH), |length| length.delay(cx))?))
        })
    }

    pub fn terms(&self, cx: &mut Context) -> Result<Terms, Fault> {
        cx.annotate(&self.notes, 0)?;
        Ok(Terms {
            parties: [self.parties[0].draw(cx)?, self.parties[1].draw(cx)?],
            codec: self.codec.as_ref().map_or(Ok(Codec::Pcmu), |tree| tree.get(cx, codec))?,
            id: self.id.as_ref().map(|id| id.get(cx, name)).transpose()?,
        })
    }
}

impl Command for Dial {
    fn channel(&self) -> usize {
        self.channel
    }

    fn reads(&self) -> Reads {
        let settings = [&self.length, &self.ring, &self.codec, &self.id].into_iter().flatten();
        let trees = settings.chain(self.notes.iter().map(|(_, tree)| tree));
        (Effects::of(trees) | self.parties[0].effects() | self.parties[1].effects()).reads
    }

    fn lasts(&self, job: &Job, cx: &mut Context) -> Result<Nanos, Fault> {
        self.timing(job, cx).map(|(ring, length)| ring.saturating_add(length))
    }
}
