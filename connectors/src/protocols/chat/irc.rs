//! An IRC client. A message has no id, so it is known by its author, target and text.

use throng_datafactories::live_chat::{Op, Request};
use throng_datafactories::wire::irc::{self, Target};

use super::dialect::{Dialect, Event, LOGGED_IN, Sent};

pub struct Irc {
    nick: String,
    password: Option<String>,
    contacts: Vec<String>,
    welcomed: bool,
}

impl Irc {
    pub fn new(login: &Request, password: Option<&str>) -> Self {
        let (nick, contacts) = (login.user.clone(), login.contacts.clone());
        Self { nick, password: password.map(String::from), contacts, welcomed: false }
    }

    fn read_line(&mut self, line: &str, out: &mut Vec<u8>) -> Option<Event> {
        let (source, line) = match line.strip_prefix(':') {
            Some(line) => line.split_once(' ')?,
            None => ("", line),
        };
        let (head, last) = line.split_once(" :").map_or((line, None), |(a, b)| (a, Some(b)));
        let words = Vec::from_iter(head.split_ascii_whitespace().chain(last));
        let nick = source.split(['!', '@']).next()?;
        match words[..] {
            ["PING", .., token] => out.extend(format!("PONG :{token}\r\n").bytes()),
            ["PONG", .., token] => return Some(Event::Seen(token.into())),
            ["001", ..] if !self.welcomed => {
                self.welcomed = true;
                if !self.contacts.is_empty() {
                    irc::list(&["ISON "], self.contacts.iter().map(String::as_str), out);
                }
                // Servers slow a new client down, and its first message is not to pay for that.
                ping(LOGGED_IN, out);
            }
            ["JOIN", channel, ..] if nick.eq_ignore_ascii_case(&self.nick) => {
                return Some(Event::Seen(channel.to_ascii_lowercase()));
            }
            ["PRIVMSG", target, text] => return Some(Event::Seen(sign(nick, target, text))),
            ["ERROR", .., reason] => return Some(Event::Ended(reason.into())),
            [code, _, ref rest @ ..] if is_error(code) => {
                let reason = format!("{code} {}", rest.join(" "));
                return Some(match self.welcomed {
                    true => Event::Refused(rest.first()?.to_ascii_lowercase(), reason),
                    false => Event::Ended(reason),
                });
            }
            _ => {}
        }
        None
    }
}

/// RFC 2812 section 5.2.
fn is_error(code: &str) -> bool {
    code.parse::<u16>().is_ok_and(|code| (400..600).contains(&code))
}

fn ping(token: &str, out: &mut Vec<u8>) {
    out.extend(format!("PING :{token}\r\n").bytes());
}

fn sign(author: &str, target: &str, text: &str) -> String {
    format!("{author} {target} ").to_ascii_lowercase() + text
}

impl Dialect for Irc {
    fn write(
        &mut self,
        request: &Request,
        peer: Option<&str>,
        id: &str,
        out: &mut Vec<u8>,
    ) -> Sent {
        let to = Target { name: &request.target, is_channel: request.in_room };
        let subject = [to.sign(), to.name].concat().to_ascii_lowercase();
        let lines = request.text.split('\n');
        let signs = match request.op {
            Op::Login => {
                irc::register(&self.nick, self.password.as_deref(), out);
                vec![LOGGED_IN.into()]
            }
            Op::Join => {
                irc::join(to.name, out);
                vec![subject.clone()]
            }
            Op::Send if peer.is_some() => {
                lines.clone().for_each(|line| irc::message(to, line, out));
                lines.map(|line| sign(&self.nick, &subject, line)).collect()
            }
            // Nobody here will see it, but a server answers in order.
            Op::Send | Op::Typing | Op::Clear => {
                lines.filter(|line| !line.is_empty()).for_each(|line| irc::message(to, line, out));
                ping(id, out);
                vec![id.into()]
            }
            Op::Logout => {
                out.extend_from_slice(irc::QUIT.as_bytes());
                Vec::new()
            }
        };
        Sent { subject, signs }
    }

    fn read(&mut self, input: &[u8], events: &mut Vec<Event>, out: &mut Vec<u8>) -> usize {
        let whole = input.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let lines = String::from_utf8_lossy(&input[..whole]);
        events.extend(lines.lines().filter_map(|line| self.read_line(line, out)));
        whole
    }

    fn address(&self) -> &str {
        &self.nick
    }
}
