//! IRC (RFC 2812). A line has at most 512 bytes, and no way to escape a line break.

use super::put;

pub const PORT: u16 = 6667;
pub const QUIT: &str = "QUIT :bye\r\n";
/// The longest line, not counting its CR LF.
const LINE: usize = 510;
/// Room for the `!user@host` that a server adds when it passes a line on.
const MASK: usize = "!~chat@".len() + 63;

/// Whether a user may be called this (section 2.3.1).
pub fn is_nickname(name: &str) -> bool {
    let is_letter = |byte| matches!(byte, b'A'..=b'}');
    name.bytes().next().is_some_and(is_letter)
        && name.bytes().all(|byte| is_letter(byte) || byte.is_ascii_digit() || byte == b'-')
}

/// A user or a channel.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub name: &'a str,
    pub is_channel: bool,
}

impl Target<'_> {
    pub fn sign(&self) -> &'static str {
        if self.is_channel { "#" } else { "" }
    }
}

/// Appends `text` as the lines that can carry it from `nick`, with `\n` between them.
///
/// A long line is cut at a space if it can be. Servers drop blanks at the end of a line, and refuse
/// an empty one, so both are left out. NUL cannot be sent and U+0001 would start a client-to-client
/// command, so they become U+FFFD.
pub fn split(text: &str, nick: &str, to: Target, out: &mut String) {
    let lead = ":".len() + nick.len() + MASK + " PRIVMSG # :".len() + to.name.len();
    let (room, begin) = (LINE - lead, out.len());
    let replaced;
    let mut rest = text;
    if text.bytes().fold(false, |odd, byte| odd | (byte <= 1)) {
        replaced = text.replace(['\0', '\x01'], "\u{fffd}");
        rest = &replaced;
    }
    while !rest.is_empty() {
        let reach = &rest.as_bytes()[..rest.len().min(room + 1)];
        let gap = (reach.iter().position(|byte| matches!(byte, b'\r' | b'\n')))
            .or_else(|| reach.iter().rposition(|byte| *byte == b' ').filter(|_| rest.len() > room));
        let end = gap.unwrap_or_else(|| rest.floor_char_boundary(room));
        let line = rest[..end].trim_end_matches([' ', '\t']);
        if !line.is_empty() && out.len() > begin {
            out.push('\n');
        }
        out.push_str(line);
        rest = &rest[end + usize::from(gap.is_some())..];
    }
}

/// What begins a line that the server passes on from `nick`.
#[inline]
pub fn source(nick: &str, host: &str, out: &mut Vec<u8>) {
    put(out, &[":", nick, "!~chat@", host, " "]);
}

/// `line` is one of those that [`split`] gives.
#[inline]
pub fn message(to: Target, line: &str, out: &mut Vec<u8>) {
    put(out, &["PRIVMSG ", to.sign(), to.name, " :", line, "\r\n"]);
}

pub fn register(nick: &str, password: Option<&str>, out: &mut Vec<u8>) {
    if let Some(password) = password {
        put(out, &["PASS :", password, "\r\n"]);
    }
    put(out, &["NICK ", nick, "\r\nUSER chat 0 * :", nick, "\r\n"]);
}

pub fn welcome(server: &str, nick: &str, out: &mut Vec<u8>) {
    for reply in [
        [" 001 ", " :Welcome to the Internet Relay Network ", nick],
        [" 002 ", " :Your host is ", server],
        [" 003 ", " :This server was created today", ""],
        [" 004 ", " chat 1.0 io nt", ""],
        [" 422 ", " :MOTD File is missing", ""],
    ] {
        put(out, &[":", server, reply[0], nick, reply[1], reply[2], "\r\n"]);
    }
}

pub fn join(channel: &str, out: &mut Vec<u8>) {
    put(out, &["JOIN #", channel, "\r\n"]);
}

/// Appends `lead` and as many of `names` as fit, for as many lines as it takes, and at least one.
pub fn list<'a>(lead: &[&str], names: impl Iterator<Item = &'a str>, out: &mut Vec<u8>) {
    let mut start = out.len();
    put(out, lead);
    for (position, name) in names.enumerate() {
        if out.len() - start + 1 + name.len() > LINE {
            put(out, &["\r\n"]);
            start = out.len();
            put(out, lead);
        } else if position > 0 {
            out.push(b' ');
        }
        put(out, &[name]);
    }
    put(out, &["\r\n"]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_text_becomes_whole_lines_that_lose_only_blanks(
            text in "([a-z]{1,600}|[é語😀]{1,300}|[ \t\r\n\0\u{1}]{1,3}|\r\nQUIT){0,8}",
            nick in "[a-z]{1,64}",
        ) {
            let (to, mut lines) = (Target { name: &nick, is_channel: true }, String::new());
            split(&text, &nick, to, &mut lines);
            for line in lines.split('\n').filter(|_| !lines.is_empty()) {
                let mut sent = Vec::new();
                source(&nick, &"h".repeat(63), &mut sent);
                message(to, line, &mut sent);
                prop_assert!(sent.len() <= 512 && !line.trim().is_empty());
                prop_assert!(!line.contains(['\r', '\0', '\x01']));
            }
            let visible = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(visible(&lines), visible(&text).replace(['\0', '\x01'], "\u{fffd}"));
        }
    }
}
