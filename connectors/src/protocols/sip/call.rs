//! One call, as the client transactions of RFC 3261 section 17.1. It is handed the time.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use throng_datafactories::live_calls::{Outcome, Request, Speaker};
use throng_datafactories::wire::sdp;

use super::dialog::{Dialog, Remote};
use super::failure::Failure;
use super::media;
use super::message::{self, Message, Start};
use super::settings::Settings;

/// The longest gap between two sendings of a request other than INVITE.
const T2: Duration = Duration::from_secs(4);
const PACKET_TIME: Duration = Duration::from_millis(20);
/// How many forks of one call may have an early answer kept.
const EARLY_ANSWERS: usize = 8;
/// Longer durations are cut to these ten years, so that adding one to an `Instant` cannot overflow.
const LONGEST: i64 = 3650 * 86_400 * 1_000_000_000;

/// The sockets that calls share.
pub trait Line {
    fn signal(&mut self, text: &str);
    /// Sends the speaker's next packet, and gives its size.
    fn speak(&mut self, speaker: &mut Speaker, to: SocketAddr) -> Result<usize, ErrorKind>;
}

#[derive(Clone, Copy)]
pub struct Site {
    pub settings: Settings,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub media: SocketAddr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Calling,
    Ringing,
    Cancelling,
    Talking,
    HangingUp,
    /// It only answers what the peer repeats.
    Over,
}

pub struct Call {
    site: Site,
    request: Request,
    dialog: Dialog,
    /// The other end of the dialog, once the call has been answered.
    remote: Option<Remote>,
    /// The SDP answers that came in provisional responses, by the tag of the fork that sent each.
    early_answers: Vec<(Option<String>, String)>,
    pub stage: Stage,
    /// When the stage ends, unless a message comes first.
    expires: Instant,
    repeat: Option<Repeat>,
    /// The stream, where it goes, and when it next sends.
    talk: Option<(Speaker, SocketAddr, Instant)>,
    /// When the caller leaves, wherever the call has got to.
    leaves: Instant,
    pub began: Instant,
    /// When the INVITE had its final response.
    pub decided: Option<Instant>,
    /// The status of that response, unless it was an answer.
    refusal: Option<u16>,
    /// It was cancelled because it had rung until `ring_timeout`.
    has_rung_out: bool,
    pub failure: Option<Failure>,
    pub bytes: u64,
}

/// Timer A or E, with its request.
struct Repeat {
    text: String,
    due: Instant,
    gap: Duration,
}

fn span(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.clamp(0, LONGEST) as u64)
}

impl Call {
    pub fn place(
        request: Request,
        key: u64,
        site: Site,
        now: Instant,
        line: &mut dyn Line,
    ) -> Self {
        let offer = sdp::Audio {
            at: site.media,
            session: key as u32,
            payload_type: request.payload_type,
            encoding: &request.encoding,
            events: request.voice.has_presses(),
        };
        let dialog = Dialog::new(&request, key, site.local, site.peer);
        let invite = dialog.invite(&String::from_utf8_lossy(&offer.describe()));
        let patience = if request.outcome == Outcome::Cancelled { request.ring } else { LONGEST };
        let mut call = Self {
            leaves: now + span(request.limit.min(patience)),
            stage: Stage::Calling,
            expires: now,
            began: now,
            bytes: 0,
            remote: None,
            early_answers: Vec::new(),
            repeat: None,
            talk: None,
            decided: None,
            refusal: None,
            has_rung_out: false,
            failure: None,
            site,
            request,
            dialog,
        };
        call.begin(Stage::Calling, invite, now, line);
        call
    }

    pub fn was_answered(&self) -> bool {
        self.remote.is_some()
    }

    /// What happened to a call that is over, whatever the scenario expected.
    pub fn outcome(&self) -> &'static str {
        match self.refusal {
            _ if self.was_answered() => Outcome::Answered.name(),
            Some(486 | 600) => Outcome::Busy.name(),
            Some(408 | 480) => Outcome::Unanswered.name(),
            Some(487) if self.has_rung_out => Outcome::Unanswered.name(),
            Some(487) if self.failure.is_none() => Outcome::Cancelled.name(),
            Some(_) => "refused",
            None => "failed",
        }
    }

    /// When [`Call::tick`] next has something to do. For one that is over, when to forget it.
    pub fn due(&self) -> Instant {
        let (repeat, talk) = (self.repeat.as_ref(), self.talk.as_ref());
        let others = repeat.map(|repeat| repeat.due).into_iter().chain(talk.map(|talk| talk.2));
        others.fold(self.expires, Instant::min)
    }

    pub fn leave(&mut self, now: Instant) {
        self.leaves = self.leaves.min(now);
        if matches!(self.stage, Stage::Ringing | Stage::Talking) {
            self.expires = self.expires.min(now);
        }
    }

    /// Does the one thing that is [`Call::due`].
    pub fn tick(&mut self, now: Instant, line: &mut dyn Line) {
        let expires = self.expires;
        if let Some((speaker, to, beat)) = self.talk.as_mut().filter(|talk| talk.2 < expires) {
            *beat += PACKET_TIME;
            match line.speak(speaker, *to) {
                Ok(bytes) => self.bytes += bytes as u64,
                Err(kind) => self.fail(Failure::MediaUnsent(kind)),
            }
        } else if let Some(repeat) = self.repeat.as_mut().filter(|repeat| repeat.due < expires) {
            let most = if self.stage == Stage::Calling { Duration::MAX } else { T2 };
            repeat.gap = (2 * repeat.gap).min(most);
            repeat.due = now + repeat.gap;
            self.bytes += repeat.text.len() as u64;
            line.signal(&repeat.text);
        } else {
            self.expire(now, line);
        }
    }

    fn expire(&mut self, now: Instant, line: &mut dyn Line) {
        match (self.stage, &self.remote) {
            (Stage::Calling, _) => self.give_up(Failure::Silence("INVITE"), now),
            (Stage::Cancelling, _) => self.give_up(Failure::Silence("CANCEL"), now),
            (Stage::HangingUp, _) => self.give_up(Failure::Silence("BYE"), now),
            (Stage::Ringing, _) => {
                self.has_rung_out = self.expires < self.leaves;
                if self.has_rung_out && self.request.outcome != Outcome::Unanswered {
                    self.fail(Failure::Unanswered);
                }
                self.begin(Stage::Cancelling, self.dialog.cancel(), now, line);
            }
            (Stage::Talking, Some(remote)) => {
                self.begin(Stage::HangingUp, self.dialog.bye(remote), now, line);
            }
            _ => self.end(now),
        }
    }

    pub fn receive(&mut self, message: &Message, now: Instant, line: &mut dyn Line) {
        let Start::Response(code, phrase) = message.start else {
            return self.serve(message, now, line);
        };
        let refused = |method| {
            Failure::Refused(method, code, message::printable(phrase).chars().take(60).collect())
        };
        if message.method() == "INVITE" && code < 200 && self.decided.is_none() {
            self.keep_early_answer(message);
        }
        match (message.method(), code, self.stage) {
            ("INVITE", ..200, Stage::Calling) => {
                (self.stage, self.repeat) = (Stage::Ringing, None);
                self.expires = self.leaves.min(self.began + self.site.settings.ring_timeout);
            }
            ("INVITE", 200..300, _) => self.accept(message, now, line),
            ("INVITE", 300.., stage) => {
                self.send(&self.dialog.ack_refusal(message), line);
                if matches!(stage, Stage::Calling | Stage::Ringing | Stage::Cancelling) {
                    match (code, self.request.outcome, stage) {
                        (486 | 600, Outcome::Busy, _) | (408 | 480, Outcome::Unanswered, _) => {}
                        (487, _, Stage::Cancelling) => {}
                        _ => self.fail(refused("INVITE")),
                    }
                    (self.decided, self.refusal) = (Some(now), Some(code));
                    self.end(now);
                }
            }
            ("CANCEL", ..200, Stage::Cancelling) | ("BYE", ..200, Stage::HangingUp) => {
                self.repeat.iter_mut().for_each(|repeat| repeat.gap = T2);
            }
            // Whatever became of the CANCEL, the INVITE is still owed its final response.
            ("CANCEL", _, Stage::Cancelling) => self.repeat = None,
            ("BYE", _, Stage::HangingUp) if self.is_remote(message.header("To")) => match code {
                ..300 => self.end(now),
                _ => self.give_up(refused("BYE"), now),
            },
            _ => {}
        }
    }

    /// A peer may put its SDP answer in a provisional response, such as 183, and not repeat it.
    fn keep_early_answer(&mut self, response: &Message) {
        if response.body.trim().is_empty() {
            return;
        }
        let tag = message::tag(response.header("To")).map(String::from);
        self.early_answers.retain(|(known, _)| *known != tag);
        if self.early_answers.len() < EARLY_ANSWERS {
            self.early_answers.push((tag, response.body.into()));
        }
    }

    /// Acknowledges a 2xx response. If it is late, or comes from a second fork, its dialog is
    /// ended at once with a BYE.
    fn accept(&mut self, answer: &Message, now: Instant, line: &mut dyn Line) {
        let remote = self.dialog.remote(answer);
        self.send(&self.dialog.ack(&remote), line);
        if self.remote.is_some() || self.stage == Stage::Over {
            if !self.is_remote(answer.header("To")) {
                self.send(&self.dialog.bye(&remote), line);
            }
            return;
        }
        let length = if self.stage == Stage::Cancelling { 0 } else { self.request.length };
        self.expires = self.leaves.min(now + span(length));
        (self.stage, self.repeat) = (Stage::Talking, None);
        (self.remote, self.decided) = (Some(remote), Some(now));
        let early_answers = std::mem::take(&mut self.early_answers);
        let tag = message::tag(answer.header("To"));
        let description = match early_answers.iter().find(|(known, _)| known.as_deref() == tag) {
            Some((_, early)) if answer.body.trim().is_empty() => early,
            _ => answer.body,
        };
        if let Err(failure) = self.start_talking(description, now) {
            self.fail(failure);
            self.expires = now;
        }
    }

    fn start_talking(&mut self, description: &str, now: Instant) -> Result<(), Failure> {
        let media::Answer { to, event_type } = media::read(description, self.request.payload_type)?;
        let Some(to) = to else { return Ok(()) };
        if to.ip() != self.site.peer.ip() && !self.site.settings.media_elsewhere {
            return Err(Failure::MediaElsewhere(to.ip()));
        }
        if self.request.voice.has_presses() && event_type.is_none() {
            return Err(Failure::NoEvents);
        }
        let length = self.expires.saturating_duration_since(now).as_nanos() as i64;
        // The audio is gone only once the run is.
        let speaker = self.request.voice.speaker(length, self.request.payload_type, event_type);
        self.talk = Some((speaker.ok_or(Failure::Stopped)?, to, now));
        Ok(())
    }

    /// Answers a request of the peer's.
    fn serve(&mut self, request: &Message, now: Instant, line: &mut dyn Line) {
        let known = self.is_remote(request.header("From"));
        if let Some(status) = status_for(request, known) {
            self.send(&request.answer(status), line);
        }
        if known && request.start == Start::Request("BYE") && self.stage != Stage::Over {
            self.end(now);
        }
    }

    fn is_remote(&self, party: &str) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.tag() == message::tag(party))
    }

    /// Sends a request that is repeated until it is answered.
    fn begin(&mut self, stage: Stage, text: String, now: Instant, line: &mut dyn Line) {
        let Settings { t1, .. } = self.site.settings;
        self.send(&text, line);
        (self.stage, self.expires, self.talk) = (stage, now + self.site.settings.timeout(), None);
        self.repeat = Some(Repeat { text, due: now + t1, gap: t1 });
    }

    fn send(&mut self, text: &str, line: &mut dyn Line) {
        self.bytes += text.len() as u64;
        line.signal(text);
    }

    /// The first failure is the one that counts.
    fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    pub fn give_up(&mut self, failure: Failure, now: Instant) {
        self.fail(failure);
        self.end(now);
    }

    fn end(&mut self, now: Instant) {
        (self.stage, self.repeat, self.talk) = (Stage::Over, None, None);
        self.expires = now + self.site.settings.timeout();
    }
}

/// The response to a request that is `in_a_call` or not. A refused offer leaves a call as it was.
pub fn status_for(request: &Message, in_a_call: bool) -> Option<&'static str> {
    match (request.start, in_a_call) {
        (Start::Response(..) | Start::Request("ACK"), _) => None,
        (Start::Request("OPTIONS"), _) | (Start::Request("BYE"), true) => Some("200 OK"),
        (Start::Request("INVITE"), true) => Some("488 Not Acceptable Here"),
        (Start::Request(method), false) if method == "CANCEL" || request.own_tag().is_some() => {
            Some("481 Call/Transaction Does Not Exist")
        }
        _ => Some("405 Method Not Allowed"),
    }
}

#[cfg(test)]
mod tests;
