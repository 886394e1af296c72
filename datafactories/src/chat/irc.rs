//! What users and an IRC server say to each other at each event.

use super::circle::User;
use super::command::Op;
use super::event::Event;
use super::tap::Tap;
use crate::wire::irc::{self, Target};
use crate::wire::put;
use crate::wire::tcp::Side::{self, Client, Server};

/// Sends the lines in `bytes` on the connection of `user`, and empties it. No line is cut between
/// segments, since not every dissector puts one together again.
#[inline]
fn ask(user: &User, from: Side, bytes: &mut Vec<u8>, tap: &mut Tap) {
    let cut = |full: &[u8]| full.iter().rposition(|byte| *byte == b'\n').map(|at| at + 1);
    user.tcp.borrow_mut().send(from, bytes, cut, tap);
    bytes.clear();
}

/// Likewise for lines that have no answer to acknowledge them.
#[inline]
fn tell(user: &User, from: Side, bytes: &mut Vec<u8>, tap: &mut Tap) {
    ask(user, from, bytes, tap);
    user.tcp.borrow_mut().settle(tap);
}

#[inline]
pub fn write(event: &Event, out: &mut Vec<u8>, tap: &mut Tap) {
    out.clear();
    match event.op {
        Op::Login => login(event, out, tap),
        Op::Join => join(event, out, tap),
        Op::Send => message(event, out, tap),
        Op::Logout => logout(event, out, tap),
        Op::Typing | Op::Clear => {}
    }
}

fn login(&Event { circle, user, .. }: &Event, out: &mut Vec<u8>, tap: &mut Tap) {
    let (server, nick) = (&*user.server.domain, &*user.name);
    user.tcp.borrow_mut().open(tap);
    irc::register(nick, None, out);
    ask(user, Client, out, tap);
    irc::welcome(server, nick, out);
    ask(user, Server, out, tap);
    if !user.contacts.is_empty() {
        irc::list(&["ISON "], user.contacts.iter().map(|name| &**name), out);
        ask(user, Client, out, tap);
        let online = user.contacts.iter().filter_map(|name| circle.contact(user, name));
        irc::list(&[":", server, " 303 ", nick, " :"], online.map(|contact| &*contact.name), out);
    }
    tell(user, Server, out, tap);
}

fn join(event: &Event, out: &mut Vec<u8>, tap: &mut Tap) {
    let (user, room) = (event.user, event.room.unwrap_or_default());
    let (server, nick) = (&*user.server.domain, &*user.name);
    let announce = |out: &mut Vec<u8>| {
        irc::source(nick, &user.address, out);
        irc::join(room, out);
    };
    irc::join(room, out);
    ask(user, Client, out, tap);
    announce(out);
    let names = event.members.iter().map(|seat| &*event.circle.user(*seat).name);
    irc::list(&[":", server, " 353 ", nick, " = #", room, " :"], names, out);
    put(out, &[":", server, " 366 ", nick, " #", room, " :End of NAMES list\r\n"]);
    tell(user, Server, out, tap);
    for member in event.recipients() {
        announce(out);
        tell(member, Server, out, tap);
    }
}

#[inline]
fn message(event: &Event, out: &mut Vec<u8>, tap: &mut Tap) {
    let (user, lines) = (event.user, event.text.unwrap_or_default().split('\n'));
    let name = event.room.or(event.peer.map(|peer| &*peer.name)).unwrap_or_default();
    let to = Target { name, is_channel: event.room.is_some() };
    lines.clone().for_each(|line| irc::message(to, line, out));
    tell(user, Client, out, tap);
    for recipient in event.recipients() {
        for line in lines.clone() {
            irc::source(&user.name, &user.address, out);
            irc::message(to, line, out);
        }
        tell(recipient, Server, out, tap);
    }
}

fn logout(&Event { circle, user, last, .. }: &Event, out: &mut Vec<u8>, tap: &mut Tap) {
    put(out, &[irc::QUIT]);
    ask(user, Client, out, tap);
    put(out, &["ERROR :Closing connection\r\n"]);
    ask(user, Server, out, tap);
    user.tcp.borrow_mut().close(Server, tap);
    // One who shares several rooms with the user is told once.
    let rooms = user.rooms.iter().filter(|_| !last);
    let mut seats = Vec::from_iter(rooms.flat_map(|room| circle.members(user, room)));
    seats.sort_unstable();
    seats.dedup();
    let members = seats.into_iter().map(|seat| circle.user(*seat));
    for member in members.filter(|member| member.serial != user.serial) {
        irc::source(&user.name, &user.address, out);
        put(out, &[irc::QUIT]);
        tell(member, Server, out, tap);
    }
}
