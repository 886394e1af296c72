//! The chat factory: XMPP and IRC users, as the frames between them and their server, or as
//! requests for the connector that logs them in to a real one.

mod circle;
mod command;
mod event;
mod irc;
pub mod live;
mod tap;
mod truth;
mod xmpp;

use throng_contentmodels::{Context, Fault, Nanos, Note, Text};

use self::circle::{Circle, Opening, Server, User};
use self::command::{Chat, Op, Protocol, Terms};
use self::event::{Event, Scratch};
use self::tap::Tap;
use crate::{Command, Factory, FactoryKind, Job, Outputs, Payload, wire};

pub const CHAT: FactoryKind = FactoryKind {
    action: "chat",
    keys: command::KEYS,
    about: "what a user of an XMPP or IRC server does",
    compile: command::compile,
    response: None,
    initialise: || Box::<Chats>::default(),
};

/// The most text that one message may bring to all of a room's members together.
const DELIVERED_BYTES: usize = 32 << 20;

/// The users of one worker's actors.
#[derive(Default)]
struct Chats {
    /// By actor.
    circles: Vec<Circle>,
    /// When the run was stopped, and the first circle that is yet to be closed.
    stopping: Option<(Nanos, usize)>,
    /// The text as drawn, and as its protocol can carry it.
    drawn: Vec<u8>,
    text: String,
    writer: Writer,
}

/// Turns events into items.
#[derive(Default)]
struct Writer {
    fields: truth::Fields,
    /// Of the next event.
    notes: Vec<Note>,
    opened: u64,
    scratch: Scratch,
}

/// An [`Event`] by seats.
#[derive(Clone, Copy)]
struct Step<'a> {
    op: Op,
    user: usize,
    peer: Option<usize>,
    room: Option<&'a Text>,
    text: Option<&'a str>,
    last: bool,
}

impl Step<'_> {
    fn new(op: Op, user: usize) -> Self {
        Self { op, user, peer: None, room: None, text: None, last: false }
    }
}

impl Writer {
    #[inline]
    fn write(&mut self, step: Step, circle: &mut Circle, outputs: &mut Outputs) {
        circle.stanzas += 1;
        let (mut order, user) = (circle.order, circle.user(step.user));
        let event = Event {
            op: step.op,
            circle,
            user,
            peer: step.peer.map(|seat| circle.user(seat)),
            room: step.room.map(Text::as_str),
            members: step.room.map_or(&[], |room| circle.members(user, room)),
            text: step.text,
            last: step.last,
        };
        let (channel, wanted) = (user.channel, outputs.wanted(user.channel));
        if wanted != 0 {
            self.fields.note(wanted, event.facts(), &mut self.notes);
        }
        let is_live = outputs.spec(channel).payload == Some(Payload::Chat);
        let tap = &mut Tap { outputs, channel, order: &mut order, notes: Some(&self.notes) };
        match (user.protocol, step.op) {
            // IRC has no word for these.
            (Protocol::Irc, Op::Typing | Op::Clear) => {}
            (_, Op::Join) if is_live => live::write(&event, Vec::new(), tap),
            _ if is_live => {
                live::write(&event, event.recipients().map(|r| r.serial).collect(), tap)
            }
            (Protocol::Xmpp, _) => xmpp::write(&event, &mut self.scratch, tap),
            (Protocol::Irc, _) => irc::write(&event, &mut self.scratch.bytes, tap),
        }
        self.notes.clear();
        circle.order = order;
    }

    fn close(&mut self, circle: &mut Circle, at: Nanos, outputs: &mut Outputs) {
        circle.order.time = circle.order.time.max(at);
        for seat in Vec::from_iter(circle.taken_seats()) {
            self.write(Step { last: true, ..Step::new(Op::Logout, seat) }, circle, outputs);
        }
        circle.clear();
    }
}

/// Those of an action's user and peer that are not logged in yet.
type Newcomers = [Option<User>; 2];

impl Chats {
    #[cold]
    fn newcomers(
        &self,
        terms: &Terms,
        job: &Job,
        (channel, protocol): (usize, Protocol),
        [user, peer]: [Option<usize>; 2],
    ) -> Result<Box<Newcomers>, Fault> {
        let circle = &self.circles[job.actor as usize];
        let server = Server::of(terms, user.or(peer).map(|seat| &circle.user(seat).server));
        let mut before = 0;
        let mut open = |party, contacts| {
            let opening = Opening {
                party,
                channel,
                protocol,
                server: server.clone(),
                contacts,
                ordinal: circle.opened + before,
                serial: self.writer.opened + before,
                initial_sequence: terms.initial_sequence,
            };
            before += 1;
            User::new(opening, job)
        };
        let known = || terms.peer.iter().map(|(name, _)| name.clone()).collect();
        let first =
            user.is_none().then(|| open(&terms.user, terms.contacts.clone().unwrap_or_else(known)));
        let second =
            (terms.reached_peer().filter(|(name, _)| peer.is_none() && *name != terms.user.0))
                .map(|party| open(party, vec![terms.user.0.clone()]));
        Ok(Box::new([first.transpose()?, second.transpose()?]))
    }

    /// Puts the drawn text as `protocol` can carry it.
    #[inline]
    fn prepare_text(&mut self, terms: &Terms, protocol: Protocol) -> Result<(), Fault> {
        let drawn = str::from_utf8(&self.drawn).map_err(|_| Fault::new("the text is not UTF-8"))?;
        self.text.clear();
        if protocol == Protocol::Xmpp {
            wire::xmpp::clean(drawn, &mut self.text);
            return Ok(());
        }
        let name = terms.room.as_ref().or(terms.peer.as_ref().map(|(name, _)| name));
        let to =
            wire::irc::Target { name: name.map_or("", |n| n), is_channel: terms.room.is_some() };
        wire::irc::split(drawn, &terms.user.0, to, &mut self.text);
        if self.text.is_empty() {
            return Err(Fault::new("IRC cannot send a message that is empty or all blanks"));
        }
        Ok(())
    }
}

impl Terms {
    /// The peer, if the action needs its connection.
    #[inline]
    fn reached_peer(&self) -> Option<&(Text, wire::ip::Host)> {
        self.peer.as_ref().filter(|_| !matches!(self.op, Op::Login | Op::Logout))
    }
}

/// That of the action, which must be that of those who are logged in already.
#[inline]
fn protocol_of(
    terms: &Terms,
    circle: &Circle,
    seats: [Option<usize>; 2],
) -> Result<Protocol, Fault> {
    let mut users = seats.into_iter().flatten().map(|seat| circle.user(seat));
    let protocol = terms.protocol.or(users.clone().next().map(|u| u.protocol)).unwrap_or_default();
    users.find(|user| user.protocol != protocol).map_or(Ok(protocol), |user| {
        let (name, used, asked) = (&user.name, user.protocol.name(), protocol.name());
        Err(Fault::new(format!("`{name}` is logged in over {used}, not {asked}")))
    })
}

impl Factory for Chats {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let (chat, actor): (&Chat, _) = (command.open()?, job.actor as usize);
        let (terms, channel) = (chat.terms(cx, &mut self.drawn)?, chat.channel);
        if actor >= self.circles.len() {
            self.circles.resize_with(actor + 1, Circle::default);
        }
        let find = |circle: &Circle| {
            [Some(&terms.user), terms.reached_peer()].map(|party| circle.find(channel, &party?.0))
        };
        let (op, mut seats) = (terms.op, find(&self.circles[actor]));
        let protocol = protocol_of(&terms, &self.circles[actor], seats)?;
        if op == Op::Send {
            self.prepare_text(&terms, protocol)?;
        }
        let is_complete =
            seats[0].is_some() && seats[1].is_some() == terms.reached_peer().is_some();
        let newcomers = (!is_complete && op != Op::Logout)
            .then(|| self.newcomers(&terms, job, (channel, protocol), seats))
            .transpose()?;

        let (circle, writer) = (&mut self.circles[actor], &mut self.writer);
        let room = terms.room.as_ref().filter(|_| !matches!(op, Op::Login | Op::Logout));
        let text = (op == Op::Send).then_some(&*self.text);
        if let (Some(seat), Some(room), Some(text)) = (seats[0].or(seats[1]), room, text)
            && circle.members(circle.user(seat), room).len() * text.len() > DELIVERED_BYTES
        {
            let limit = DELIVERED_BYTES >> 20;
            return Err(Fault::new(format!(
                "a message times its room's members is over {limit} MiB"
            )));
        }

        // Nothing fails from here on. The action's annotations go with the step that it names.
        circle.enter(job.order);
        writer.fields = chat.fields;
        let mut take = |step: Step, circle: &mut Circle| {
            if step.op == op {
                writer.notes.append(&mut cx.workspace.notes);
            }
            writer.opened += u64::from(step.op == Op::Login);
            writer.write(step, circle, outputs);
        };
        if let Some(newcomers) = newcomers {
            for user in newcomers.into_iter().flatten() {
                take(Step::new(Op::Login, circle.add(user)), circle);
            }
            seats = find(circle);
        }
        for seat in seats.into_iter().flatten() {
            if room.is_some_and(|room| circle.join(seat, room)) {
                take(Step { room, ..Step::new(Op::Join, seat) }, circle);
            }
        }
        if let [Some(user), peer] = seats
            && !matches!(op, Op::Login | Op::Join)
        {
            take(Step { op, user, peer, room, text, last: false }, circle);
            if op == Op::Logout {
                circle.remove(user);
            }
        }
        Ok(0)
    }

    fn release(&mut self, actor: u32, at: Nanos, outputs: &mut Outputs) {
        if let Some(circle) = self.circles.get_mut(actor as usize) {
            self.writer.close(circle, at, outputs);
        }
    }

    fn next_due(&self) -> Option<Nanos> {
        self.stopping.filter(|(_, next)| *next < self.circles.len()).map(|(at, _)| at)
    }

    fn advance(&mut self, until: Nanos, outputs: &mut Outputs) {
        while let Some((at, next)) = self.stopping.filter(|(at, _)| *at <= until)
            && let Some(circle) = self.circles.get_mut(next)
        {
            self.writer.close(circle, at, outputs);
            self.stopping = Some((at, next + 1));
            if outputs.is_full() {
                break;
            }
        }
    }

    fn finish(&mut self, at: Nanos) {
        self.stopping = Some((at, 0));
    }
}
