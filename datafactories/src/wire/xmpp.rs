//! XMPP: streams (RFC 6120), rosters and presence (RFC 6121), chat states (XEP-0085) and rooms
//! (XEP-0045).

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::put;

pub const PORT: u16 = 5222;
pub const CLOSE: &str = "</stream:stream>";
pub const AVAILABLE: &str = "<presence/>";
pub const UNAVAILABLE: &str = "<presence type='unavailable'/>";
pub const ASK_ROSTER: &str = "<iq type='get' id='roster'><query xmlns='jabber:iq:roster'/></iq>";
/// Leaves the resource to the server, so that two connections of one user do not clash.
pub const BIND: &str =
    "<iq type='set' id='bind'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/></iq>";
pub const AUTH_ANONYMOUS: &str =
    "<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='ANONYMOUS'>=</auth>";
pub const OFFER_PLAIN: &str = "<stream:features><mechanisms \
    xmlns='urn:ietf:params:xml:ns:xmpp-sasl'><mechanism>PLAIN</mechanism></mechanisms>\
    </stream:features>";
pub const OFFER_BIND: &str =
    "<stream:features><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/></stream:features>";
pub const SUCCESS: &str = "<success xmlns='urn:ietf:params:xml:ns:xmpp-sasl'/>";

/// The parts of an address, none of which needs escaping.
pub type Jid<'a> = &'a [&'a str];

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Composing,
    /// Typing has been given up.
    Active,
    /// Text that has been through [`escape`].
    Body(&'a [u8]),
}

pub struct Message<'a> {
    /// A client leaves it out, and the server fills it in.
    pub from: Option<Jid<'a>>,
    pub to: Jid<'a>,
    pub in_room: bool,
    pub id: &'a str,
    pub content: Content<'a>,
}

impl Message<'_> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"<message");
        if let Some(from) = self.from {
            attribute(" from='", from, out);
        }
        attribute(" to='", self.to, out);
        put(out, &[if self.in_room { " type='groupchat' id='" } else { " type='chat' id='" }]);
        put(out, &[self.id]);
        match self.content {
            Content::Composing => out.extend_from_slice(b"'><composing"),
            Content::Active => out.extend_from_slice(b"'><active"),
            Content::Body(text) => {
                out.extend_from_slice(b"'><body>");
                out.extend_from_slice(text);
                out.extend_from_slice(b"</body><active");
            }
        }
        out.extend_from_slice(b" xmlns='http://jabber.org/protocol/chatstates'/></message>");
    }
}

#[inline]
fn attribute(lead: &str, parts: &[&str], out: &mut Vec<u8>) {
    out.extend_from_slice(lead.as_bytes());
    put(out, parts);
    out.push(b'\'');
}

/// Whether a user or room may be called this (RFC 7622 section 3.3).
pub fn is_name(name: &str) -> bool {
    let special = |c| matches!(c, '"' | '&' | '\'' | '/' | ':' | '<' | '>' | '@');
    !name.chars().any(|c| special(c) || c.is_whitespace() || c.is_control() || !is_legal(c))
}

fn is_legal(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// Appends `text` with U+FFFD for each character that XML 1.0 cannot hold, even escaped.
#[inline]
pub fn clean(text: &str, out: &mut String) {
    // U+FFFE and U+FFFF begin with 0xef.
    if text.bytes().fold(false, |odd, byte| odd | (byte < b' ') | (byte == 0xef)) {
        out.extend(text.chars().map(|c| if is_legal(c) { c } else { char::REPLACEMENT_CHARACTER }));
    } else {
        out.push_str(text);
    }
}

/// Appends [`clean`] text as an element's content.
#[inline]
pub fn escape(text: &str, out: &mut Vec<u8>) {
    let is_markup = |byte| (byte == b'<') | (byte == b'>') | (byte == b'&') | (byte == b'\r');
    if !text.bytes().fold(false, |any, byte| any | is_markup(byte)) {
        return out.extend_from_slice(text.as_bytes());
    }
    for byte in text.bytes() {
        match byte {
            b'<' => out.extend_from_slice(b"&lt;"),
            b'>' => out.extend_from_slice(b"&gt;"),
            b'&' => out.extend_from_slice(b"&amp;"),
            // A parser reads a bare one as a line feed.
            b'\r' => out.extend_from_slice(b"&#13;"),
            _ => out.push(byte),
        }
    }
}

/// The client's stream header, or with an `id` the server's.
pub fn open(domain: &str, id: Option<&str>, out: &mut Vec<u8>) {
    put(out, &["<?xml version='1.0'?><stream:stream "]);
    match id {
        Some(id) => put(out, &["from='", domain, "' id='", id]),
        None => put(out, &["to='", domain]),
    }
    put(out, &["' version='1.0' xmlns='jabber:client' "]);
    put(out, &["xmlns:stream='http://etherx.jabber.org/streams'>"]);
}

/// Authenticates with SASL PLAIN (RFC 4616).
pub fn auth_plain(user: &str, password: &str, out: &mut Vec<u8>) {
    let credentials = STANDARD.encode(["", user, password].join("\0"));
    put(out, &["<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='PLAIN'>"]);
    put(out, &[&credentials, "</auth>"]);
}

pub fn bound(user: Jid, out: &mut Vec<u8>) {
    put(out, &["<iq type='result' id='bind'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'><jid>"]);
    put(out, user);
    put(out, &["</jid></bind></iq>"]);
}

pub fn roster(contacts: &[impl AsRef<str>], domain: &str, out: &mut Vec<u8>) {
    put(out, &["<iq type='result' id='roster'><query xmlns='jabber:iq:roster'>"]);
    for name in contacts.iter().map(AsRef::as_ref) {
        put(out, &["<item jid='", name, "@", domain, "' name='", name, "' subscription='both'/>"]);
    }
    put(out, &["</query></iq>"]);
}

/// Tells `to` that a contact has come or gone.
pub fn presence(from: Jid, to: Jid, present: bool, out: &mut Vec<u8>) {
    begin_presence(from, to, present, out);
    put(out, &["/>"]);
}

fn begin_presence(from: Jid, to: Jid, present: bool, out: &mut Vec<u8>) {
    attribute("<presence from='", from, out);
    attribute(" to='", to, out);
    put(out, &[if present { "" } else { " type='unavailable'" }]);
}

/// `occupant` is the room's address with a nickname.
pub fn join(occupant: Jid, out: &mut Vec<u8>) {
    attribute("<presence to='", occupant, out);
    put(out, &["><x xmlns='http://jabber.org/protocol/muc'><history maxstanzas='0'/></x>"]);
    put(out, &["</presence>"]);
}

/// Tells `to` that an occupant has come or gone. `own` is for the occupant itself.
pub fn occupant(from: Jid, to: Jid, present: bool, own: bool, out: &mut Vec<u8>) {
    begin_presence(from, to, present, out);
    put(out, &["><x xmlns='http://jabber.org/protocol/muc#user'><item affiliation='none' role='"]);
    put(out, &[if present { "participant" } else { "none" }, "'/>"]);
    put(out, &[if own { "<status code='110'/>" } else { "" }, "</x></presence>"]);
}

/// The empty subject that ends a join.
pub fn subject(room: Jid, to: Jid, out: &mut Vec<u8>) {
    attribute("<message from='", room, out);
    attribute(" to='", to, out);
    put(out, &[" type='groupchat'><subject/></message>"]);
}

/// Accepts the default settings of a new room, which is locked until then (XEP-0045 section 10.1.2).
pub fn unlock(room: Jid, out: &mut Vec<u8>) {
    attribute("<iq type='set' id='unlock' to='", room, out);
    put(out, &["><query xmlns='http://jabber.org/protocol/muc#owner'>"]);
    put(out, &["<x xmlns='jabber:x:data' type='submit'/></query></iq>"]);
}
