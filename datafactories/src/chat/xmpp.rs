//! What users and an XMPP server say to each other at each event.

use throng_contentmodels::Seed;

use super::circle::User;
use super::command::Op;
use super::event::{Event, Scratch};
use super::tap::Tap;
use crate::Order;
use crate::wire::tcp::Side::{self, Client, Server};
use crate::wire::xmpp::{self, Content, Message};

/// A capture never holds a real one.
const PASSWORD: &str = "secret";

struct Talk<'a, 'b> {
    bytes: &'a mut Vec<u8>,
    tap: &'a mut Tap<'b>,
}

impl Talk<'_, '_> {
    /// One write on the connection of `user`, which is acknowledged by the answer to it.
    #[inline]
    fn ask(&mut self, user: &User, from: Side, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.clear();
        write(self.bytes);
        user.tcp.borrow_mut().send(from, self.bytes, cut, self.tap);
    }

    /// One that has no answer.
    #[inline]
    fn tell(&mut self, user: &User, from: Side, write: impl FnOnce(&mut Vec<u8>)) {
        self.ask(user, from, write);
        user.tcp.borrow_mut().settle(self.tap);
    }
}

/// Wireshark takes a segment that ends with `>`, blanks aside, for the end of a stanza.
fn cut(full: &[u8]) -> Option<usize> {
    full.trim_ascii_end().strip_suffix(b">").map(<[u8]>::len)
}

fn fixed(text: &str) -> impl FnOnce(&mut Vec<u8>) {
    move |out| out.extend_from_slice(text.as_bytes())
}

/// The address of `user` in `room`. Its first three parts are that of the room.
fn occupant<'a>(room: &'a str, user: &'a User) -> [&'a str; 5] {
    [room, "@conference.", &user.server.domain, "/", &user.name]
}

#[inline]
pub fn write(event: &Event, Scratch { bytes, escaped }: &mut Scratch, tap: &mut Tap) {
    let talk = &mut Talk { bytes, tap };
    match event.op {
        Op::Login => login(event, talk),
        Op::Join => join(event, talk),
        Op::Typing => message(event, Content::Composing, talk),
        Op::Clear => message(event, Content::Active, talk),
        Op::Send => {
            escaped.clear();
            xmpp::escape(event.text.unwrap_or_default(), escaped);
            message(event, Content::Body(escaped), talk);
        }
        Op::Logout => logout(event, talk),
    }
}

fn login(&Event { circle, user, .. }: &Event, talk: &mut Talk) {
    let (domain, address) = (&*user.server.domain, &[&*user.address]);
    let open_stream = |talk: &mut Talk, features| {
        let mut digits = itoa::Buffer::new();
        let Order { root, lineage, ordinal, .. } = *talk.tap.order;
        let id = digits.format(Seed::new(root).with(lineage).with(ordinal).short());
        talk.ask(user, Client, |out| xmpp::open(domain, None, out));
        talk.ask(user, Server, |out| xmpp::open(domain, Some(id), out));
        talk.ask(user, Server, fixed(features));
    };
    user.tcp.borrow_mut().open(talk.tap);
    open_stream(talk, xmpp::OFFER_PLAIN);
    talk.ask(user, Client, |out| xmpp::auth_plain(&user.name, PASSWORD, out));
    talk.ask(user, Server, fixed(xmpp::SUCCESS));
    open_stream(talk, xmpp::OFFER_BIND);
    talk.ask(user, Client, fixed(xmpp::BIND));
    talk.ask(user, Server, |out| xmpp::bound(address, out));
    talk.ask(user, Client, fixed(xmpp::ASK_ROSTER));
    talk.ask(user, Server, |out| xmpp::roster(&user.contacts, domain, out));
    talk.tell(user, Client, fixed(xmpp::AVAILABLE));
    for contact in user.contacts.iter().filter_map(|name| circle.contact(user, name)) {
        talk.tell(contact, Server, |out| xmpp::presence(address, &[&contact.address], true, out));
        talk.tell(user, Server, |out| xmpp::presence(&[&contact.address], address, true, out));
    }
}

fn join(event: &Event, talk: &mut Talk) {
    let (user, room) = (event.user, event.room.unwrap_or_default());
    let (newcomer, address) = (&occupant(room, user), &[&*user.address]);
    talk.ask(user, Client, |out| xmpp::join(newcomer, out));
    for member in event.recipients() {
        let known = &occupant(room, member);
        talk.ask(user, Server, |out| xmpp::occupant(known, address, true, false, out));
        let to = &[&*member.address];
        talk.tell(member, Server, |out| xmpp::occupant(newcomer, to, true, false, out));
    }
    talk.ask(user, Server, |out| xmpp::occupant(newcomer, address, true, true, out));
    talk.tell(user, Server, |out| xmpp::subject(&newcomer[..3], address, out));
}

#[inline]
fn message(event: &Event, content: Content, talk: &mut Talk) {
    let (user, mut digits) = (event.user, itoa::Buffer::new());
    let (id, in_room) = (digits.format(event.circle.stanzas), event.room.is_some());
    let sent = Message { from: None, to: &[], in_room, id, content };
    if let Some(room) = event.room {
        let from = &occupant(room, user);
        talk.ask(user, Client, |out| Message { to: &from[..3], ..sent }.write(out));
        // A room also sends a message back to its author.
        for member in [user].into_iter().chain(event.recipients()) {
            let passed = Message { from: Some(from), to: &[&member.address], ..sent };
            talk.tell(member, Server, |out| passed.write(out));
        }
    } else if let Some(peer) = event.peer {
        let to = &[&peer.address[..peer.name.len() + 1 + peer.server.domain.len()]];
        talk.tell(user, Client, |out| Message { to, ..sent }.write(out));
        talk.tell(peer, Server, |out| {
            Message { from: Some(&[&user.address]), to, ..sent }.write(out)
        });
    }
}

fn logout(&Event { circle, user, last, .. }: &Event, talk: &mut Talk) {
    talk.ask(user, Client, fixed(xmpp::UNAVAILABLE));
    talk.ask(user, Client, fixed(xmpp::CLOSE));
    talk.ask(user, Server, fixed(xmpp::CLOSE));
    user.tcp.borrow_mut().close(Client, talk.tap);
    if last {
        return;
    }
    for contact in user.contacts.iter().filter_map(|name| circle.contact(user, name)) {
        let (from, to) = (&[&*user.address], &[&*contact.address]);
        talk.tell(contact, Server, |out| xmpp::presence(from, to, false, out));
    }
    for room in &user.rooms {
        let members = circle.members(user, room).iter().map(|seat| circle.user(*seat));
        for member in members.filter(|member| member.serial != user.serial) {
            let (from, to) = (&occupant(room, user), &[&*member.address]);
            talk.tell(member, Server, |out| xmpp::occupant(from, to, false, false, out));
        }
    }
}
