//! What users and an XMPP server say to each other at each event.

use throng_contentmodels::Seed;

use super::command::Op;
use super::event::{Event, Scratch};
use super::item_writer::ItemWriter;
use super::users::User;
use crate::Order;
use crate::wire::tcp::Side::{self, Client, Server};
use crate::wire::xmpp::{self, Content, Message};

/// This stands in for every password, so that a capture never holds a real one.
const PASSWORD: &str = "secret";

struct StanzaWriter<'a, 'b> {
    bytes: &'a mut Vec<u8>,
    items: &'a mut ItemWriter<'b>,
}

impl StanzaWriter<'_, '_> {
    /// Writes once on the connection of `user`. The answer that follows carries the TCP
    /// acknowledgement.
    #[inline]
    fn send(&mut self, user: &User, from: Side, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.clear();
        write(self.bytes);
        user.tcp.borrow_mut().send(from, self.bytes, cut, self.items);
    }

    /// Writes something that gets no answer, and so adds the TCP acknowledgement itself.
    #[inline]
    fn send_and_ack(&mut self, user: &User, from: Side, write: impl FnOnce(&mut Vec<u8>)) {
        self.send(user, from, write);
        user.tcp.borrow_mut().acknowledge(self.items);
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
pub fn write(event: &Event, Scratch { bytes, escaped }: &mut Scratch, items: &mut ItemWriter) {
    let stanzas = &mut StanzaWriter { bytes, items };
    match event.op {
        Op::Login => login(event, stanzas),
        Op::Join => join(event, stanzas),
        Op::Typing => message(event, Content::Composing, stanzas),
        Op::Clear => message(event, Content::Active, stanzas),
        Op::Send => {
            escaped.clear();
            xmpp::escape(event.text.unwrap_or_default(), escaped);
            message(event, Content::Body(escaped), stanzas);
        }
        Op::Logout => logout(event, stanzas),
    }
}

fn login(&Event { users, user, .. }: &Event, stanzas: &mut StanzaWriter) {
    let (domain, address) = (&*user.server.domain, &[&*user.address]);
    let open_stream = |stanzas: &mut StanzaWriter, features| {
        let mut digits = itoa::Buffer::new();
        let Order { root, lineage, ordinal, .. } = *stanzas.items.order;
        let id = digits.format(Seed::new(root).with(lineage).with(ordinal).short());
        stanzas.send(user, Client, |out| xmpp::open(domain, None, out));
        stanzas.send(user, Server, |out| xmpp::open(domain, Some(id), out));
        stanzas.send(user, Server, fixed(features));
    };
    user.tcp.borrow_mut().open(stanzas.items);
    open_stream(stanzas, xmpp::OFFER_PLAIN);
    stanzas.send(user, Client, |out| xmpp::auth_plain(&user.name, PASSWORD, out));
    stanzas.send(user, Server, fixed(xmpp::SUCCESS));
    open_stream(stanzas, xmpp::OFFER_BIND);
    stanzas.send(user, Client, fixed(xmpp::BIND));
    stanzas.send(user, Server, |out| xmpp::bound(address, out));
    stanzas.send(user, Client, fixed(xmpp::ASK_ROSTER));
    stanzas.send(user, Server, |out| xmpp::roster(&user.contacts, domain, out));
    stanzas.send_and_ack(user, Client, fixed(xmpp::AVAILABLE));
    for contact in user.contacts.iter().filter_map(|name| users.contact(user, name)) {
        stanzas.send_and_ack(contact, Server, |out| {
            xmpp::presence(address, &[&contact.address], true, out)
        });
        stanzas.send_and_ack(user, Server, |out| {
            xmpp::presence(&[&contact.address], address, true, out)
        });
    }
}

fn join(event: &Event, stanzas: &mut StanzaWriter) {
    let (user, room) = (event.user, event.room.unwrap_or_default());
    let (newcomer, address) = (&occupant(room, user), &[&*user.address]);
    stanzas.send(user, Client, |out| xmpp::join(newcomer, out));
    for member in event.recipients() {
        let known = &occupant(room, member);
        stanzas.send(user, Server, |out| xmpp::occupant(known, address, true, false, out));
        let to = &[&*member.address];
        stanzas.send_and_ack(member, Server, |out| xmpp::occupant(newcomer, to, true, false, out));
    }
    stanzas.send(user, Server, |out| xmpp::occupant(newcomer, address, true, true, out));
    stanzas.send_and_ack(user, Server, |out| xmpp::subject(&newcomer[..3], address, out));
}

#[inline]
fn message(event: &Event, content: Content, stanzas: &mut StanzaWriter) {
    let (user, mut digits) = (event.user, itoa::Buffer::new());
    let (id, in_room) = (digits.format(event.users.stanzas), event.room.is_some());
    let sent = Message { from: None, to: &[], in_room, id, content };
    if let Some(room) = event.room {
        let from = &occupant(room, user);
        stanzas.send(user, Client, |out| Message { to: &from[..3], ..sent }.write(out));
        // A room also sends a message back to its author.
        for member in [user].into_iter().chain(event.recipients()) {
            let passed = Message { from: Some(from), to: &[&member.address], ..sent };
            stanzas.send_and_ack(member, Server, |out| passed.write(out));
        }
    } else if let Some(peer) = event.peer {
        let to = &[&peer.address[..peer.name.len() + 1 + peer.server.domain.len()]];
        stanzas.send_and_ack(user, Client, |out| Message { to, ..sent }.write(out));
        stanzas.send_and_ack(peer, Server, |out| {
            Message { from: Some(&[&user.address]), to, ..sent }.write(out)
        });
    }
}

fn logout(&Event { users, user, last, .. }: &Event, stanzas: &mut StanzaWriter) {
    stanzas.send(user, Client, fixed(xmpp::UNAVAILABLE));
    stanzas.send(user, Client, fixed(xmpp::CLOSE));
    stanzas.send(user, Server, fixed(xmpp::CLOSE));
    user.tcp.borrow_mut().close(Client, stanzas.items);
    if last {
        return;
    }
    for contact in user.contacts.iter().filter_map(|name| users.contact(user, name)) {
        let (from, to) = (&[&*user.address], &[&*contact.address]);
        stanzas.send_and_ack(contact, Server, |out| xmpp::presence(from, to, false, out));
    }
    for room in &user.rooms {
        let members = users.members(user, room).iter().map(|slot| users.user(*slot));
        for member in members.filter(|member| member.serial != user.serial) {
            let (from, to) = (&occupant(room, user), &[&*member.address]);
            stanzas.send_and_ack(member, Server, |out| xmpp::occupant(from, to, false, false, out));
        }
    }
}
