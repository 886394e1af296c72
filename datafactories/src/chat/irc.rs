//! What users and an IRC server say to each other at each event.

use super::command::Op;
use super::event::Event;
use super::item_writer::ItemWriter;
use super::users::User;
use crate::wire::irc::{self, Target};
use crate::wire::put;
use crate::wire::tcp::Side::{self, Client, Server};

/// Sends the lines in `bytes` on the connection of `user`, and empties it. No line is cut between
/// segments, since not every dissector puts one together again.
#[inline]
fn send(user: &User, from: Side, bytes: &mut Vec<u8>, items: &mut ItemWriter) {
    let cut = |full: &[u8]| full.iter().rposition(|byte| *byte == b'\n').map(|at| at + 1);
    user.tcp.borrow_mut().send(from, bytes, cut, items);
    bytes.clear();
}

/// Sends lines that get no answer, and so adds the TCP acknowledgement itself.
#[inline]
fn send_and_ack(user: &User, from: Side, bytes: &mut Vec<u8>, items: &mut ItemWriter) {
    send(user, from, bytes, items);
    user.tcp.borrow_mut().acknowledge(items);
}

#[inline]
pub fn write(event: &Event, out: &mut Vec<u8>, items: &mut ItemWriter) {
    out.clear();
    match event.op {
        Op::Login => login(event, out, items),
        Op::Join => join(event, out, items),
        Op::Send => message(event, out, items),
        Op::Logout => logout(event, out, items),
        Op::Typing | Op::Clear => {}
    }
}

fn login(&Event { users, user, .. }: &Event, out: &mut Vec<u8>, items: &mut ItemWriter) {
    let (server, nick) = (&*user.server.domain, &*user.name);
    user.tcp.borrow_mut().open(items);
    irc::register(nick, None, out);
    send(user, Client, out, items);
    irc::welcome(server, nick, out);
    send(user, Server, out, items);
    if !user.contacts.is_empty() {
        irc::list(&["ISON "], user.contacts.iter().map(|name| &**name), out);
        send(user, Client, out, items);
        let online = user.contacts.iter().filter_map(|name| users.contact(user, name));
        irc::list(&[":", server, " 303 ", nick, " :"], online.map(|contact| &*contact.name), out);
    }
    send_and_ack(user, Server, out, items);
}

fn join(event: &Event, out: &mut Vec<u8>, items: &mut ItemWriter) {
    let (user, room) = (event.user, event.room.unwrap_or_default());
    let (server, nick) = (&*user.server.domain, &*user.name);
    let announce = |out: &mut Vec<u8>| {
        irc::source(nick, &user.address, out);
        irc::join(room, out);
    };
    irc::join(room, out);
    send(user, Client, out, items);
    announce(out);
    let names = event.members.iter().map(|slot| &*event.users.user(*slot).name);
    irc::list(&[":", server, " 353 ", nick, " = #", room, " :"], names, out);
    put(out, &[":", server, " 366 ", nick, " #", room, " :End of NAMES list\r\n"]);
    send_and_ack(user, Server, out, items);
    for member in event.recipients() {
        announce(out);
        send_and_ack(member, Server, out, items);
    }
}

#[inline]
fn message(event: &Event, out: &mut Vec<u8>, items: &mut ItemWriter) {
    let (user, lines) = (event.user, event.text.unwrap_or_default().split('\n'));
    let name = event.room.or(event.peer.map(|peer| &*peer.name)).unwrap_or_default();
    let to = Target { name, is_channel: event.room.is_some() };
    lines.clone().for_each(|line| irc::message(to, line, out));
    send_and_ack(user, Client, out, items);
    for recipient in event.recipients() {
        for line in lines.clone() {
            irc::source(&user.name, &user.address, out);
            irc::message(to, line, out);
        }
        send_and_ack(recipient, Server, out, items);
    }
}

fn logout(&Event { users, user, last, .. }: &Event, out: &mut Vec<u8>, items: &mut ItemWriter) {
    put(out, &[irc::QUIT]);
    send(user, Client, out, items);
    put(out, &["ERROR :Closing connection\r\n"]);
    send(user, Server, out, items);
    user.tcp.borrow_mut().close(Server, items);
    // One who shares several rooms with the user is told once.
    let rooms = user.rooms.iter().filter(|_| !last);
    let mut slots = Vec::from_iter(rooms.flat_map(|room| users.members(user, room)));
    slots.sort_unstable();
    slots.dedup();
    let members = slots.into_iter().map(|slot| users.user(*slot));
    for member in members.filter(|member| member.serial != user.serial) {
        irc::source(&user.name, &user.address, out);
        put(out, &[irc::QUIT]);
        send_and_ack(member, Server, out, items);
    }
}
