//! Draws the parameters of one call from the trees of its `call` action.

use throng_contentmodels::{Context, Fault, Note, Value};

use super::audio::{self, BUILT_IN_LENGTH, Codec};
use super::command::{self, Dial};
use super::corpus::Clip;
use super::direction::{AUDIO, DELAY, LOSS};
use super::impair::{self, Delay, Loss};
use super::signalling::Outcome;
use super::terms::{Side, Terms, Timing};
use crate::{Job, Outputs};

/// As much of a party as the call's length may depend on.
#[derive(Default)]
pub struct Role {
    record: Option<Value>,
    clip: Option<Clip>,
    notes: Vec<Note>,
}

impl Role {
    /// A field of its record. An empty cell is none.
    fn field(&self, name: &str) -> Option<&Value> {
        self.record.as_ref()?.field(name).filter(|value| !matches!(value, Value::Null))
    }
}

/// Runs `draw` with its annotations going to `notes`.
fn apart<T>(notes: &mut Vec<Note>, cx: &mut Context, draw: impl FnOnce(&mut Context) -> T) -> T {
    std::mem::swap(notes, &mut cx.workspace.notes);
    let result = draw(cx);
    std::mem::swap(notes, &mut cx.workspace.notes);
    result
}

impl Dial {
    /// Who says what. It has a stream of its own, so that it can be drawn without the rest.
    pub fn cast(&self, job: &Job, cx: &mut Context) -> Result<[Role; 2], Fault> {
        cx.aside(job.timing().with(1), |cx| {
            let shared = self.shared.audio.as_ref().map_or(Ok(None), |audio| audio.draw(cx))?;
            let mut cast = <[Role; 2]>::default();
            for ((role, party), own) in cast.iter_mut().zip(&self.parties).zip(&self.own) {
                if let Some(audio) = &own.audio {
                    role.clip = apart(&mut role.notes, cx, |cx| audio.draw(cx))?;
                }
                if let Some(tree) = party.record() {
                    role.record = Some(apart(&mut role.notes, cx, |cx| tree.value(cx))?);
                    let name = role.field(AUDIO.name).unwrap_or(&Value::Null);
                    role.clip = self.corpus.pick(name, cx.random).map_err(|f| f.at(tree.span))?;
                }
                role.clip = role.clip.take().or_else(|| shared.clone());
            }
            Ok(cast)
        })
    }

    /// `cast` is needed if the call has no `length`.
    pub fn timing(
        &self,
        cast: Option<&[Role; 2]>,
        job: &Job,
        cx: &mut Context,
    ) -> Result<Timing, Fault> {
        let clips = cast.into_iter().flatten().filter_map(|role| role.clip.as_ref());
        let recorded = clips.map(|clip| clip.length).max().unwrap_or(BUILT_IN_LENGTH);
        cx.aside(job.timing(), |cx| {
            let ring = self.ring.as_ref().map_or(Ok(0), |ring| ring.delay(cx))?;
            let length = self.length.as_ref().map_or(Ok(recorded), |length| length.delay(cx))?;
            let outcome = cx.optional(&self.outcome, Outcome::read)?.unwrap_or(Outcome::Answered);
            Ok(Timing {
                outcome,
                ring,
                length: if outcome == Outcome::Answered { length } else { 0 },
            })
        })
    }

    pub fn terms(&self, job: &Job, cx: &mut Context, outputs: &Outputs) -> Result<Terms, Fault> {
        cx.workspace.wanted = outputs.wanted(self.channels[0]) | outputs.wanted(self.channels[1]);
        let cast = self.cast(job, cx)?;
        let timing = self.timing(Some(&cast), job, cx)?;
        cx.annotate(&self.shared.notes, 0)?;
        let codec = cx.optional(&self.codec, command::codec)?.unwrap_or(Codec::Pcmu);
        let [caller, callee] = cast;
        let mut sides =
            [self.side(0, caller, codec, job, cx)?, self.side(1, callee, codec, job, cx)?];

        let loss = self.shared.loss.as_ref().map(|loss| loss.draw(cx)).transpose()?;
        let first = self.shared.first(cx)?;
        for (number, side) in sides.iter_mut().enumerate() {
            side.loss = side.loss.or(loss);
            side.first = [0, 1].map(|which| side.first[which].or(first[which]));
            if let (None, Some(tree)) = (&side.delay, &self.shared.delay) {
                side.delay = Some(Delay::new(tree, job.timing().with(2 + number as u64), cx)?);
            }
        }
        if let (None, Some(dtmf)) = (&sides[0].presses, &self.shared.dtmf) {
            sides[0].presses = Some(dtmf.draw(cx)?);
        }
        Ok(Terms {
            id: cx.optional(&self.id, command::name)?,
            rtcp: cx.optional(&self.rtcp, command::report_interval)?.flatten(),
            notes: cx.workspace.notes.clone(),
            timing,
            sides,
            codec,
        })
    }

    /// What a party says of itself.
    fn side(
        &self,
        number: usize,
        mut role: Role,
        codec: Codec,
        job: &Job,
        cx: &mut Context,
    ) -> Result<Side, Fault> {
        let (party, own) = (&self.parties[number], &self.own[number]);
        let mut notes = std::mem::take(&mut role.notes);
        let side = apart(&mut notes, cx, |cx| {
            cx.annotate(&own.notes, 0)?;
            let (user, host) =
                role.record.as_ref().map_or_else(|| party.draw(cx), |r| party.read(r))?;
            let loss = match &own.loss {
                Some(loss) => Some(loss.draw(cx)?),
                None => {
                    role.field(LOSS.name).map(Value::as_share).transpose()?.map(Loss::independent)
                }
            };
            let delay = match &own.delay {
                Some(tree) => Some(Delay::new(tree, job.timing().with(2 + number as u64), cx)?),
                None => role.field(DELAY.name).map(impair::delay).transpose()?.map(Delay::Fixed),
            };
            Ok(Side {
                track: match &role.clip {
                    Some(clip) => clip.track(codec, number)?,
                    None => audio::built_in(codec)[number].clone(),
                },
                recording: role.clip.map(|clip| clip.name),
                presses: own.dtmf.as_ref().map(|dtmf| dtmf.draw(cx)).transpose()?,
                first: own.first(cx)?,
                notes: Vec::new(),
                user,
                host,
                loss,
                delay,
            })
        });
        side.map(|side| Side { notes, ..side }).map_err(|fault: Fault| match party.record() {
            Some(tree) => fault.at(tree.span),
            None => fault,
        })
    }
}
