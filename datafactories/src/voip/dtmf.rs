//! Key presses, as events that take the place of audio packets (RFC 4733).

use throng_contentmodels::{
    Compiler, Context, Fault, Key, Nanos, Problem, Syntax, Takes, Tree, Type, Value,
};

use super::audio::{PACKET_SAMPLES, PACKET_TIME};
use crate::party::{self, check_constant};

/// The keys of a telephone, in the order of their event codes (section 3.2).
const KEYPAD: &str = "0123456789*#ABCD";
const MOST_DIGITS: usize = 1000;
/// The last packet of an event is sent three times (section 2.5.1.4).
const REPEATS: u64 = 2;
/// The volume of each tone, in -dBm0.
const VOLUME: u8 = 10;
const END: u8 = 0x80;

pub const KEYS: &[Key] = &[
    Key::required("digits", Takes::Tree, "the keys to press: 0 to 9, `*`, `#` and A to D"),
    Key::optional("at", Takes::Tree, "when the first is pressed, from the answer; by default 0s"),
    Key::optional("tone", Takes::Tree, "how long each is held; by default 100ms"),
    Key::optional("gap", Takes::Tree, "the pause between two; by default 100ms"),
];

/// The key of each time, and its default, least and most in packets. An event's duration has 16
/// bits, and a gap must hold the repeats.
const TIMES: [(&str, u64, [u64; 2]); 3] =
    [("at", 0, [0, 1 << 32]), ("tone", 5, [1, 400]), ("gap", 5, [REPEATS, 1 << 32])];

pub struct DtmfSpec {
    pub digits: Tree,
    pub times: [Option<Tree>; 3],
}

/// The keys that one party presses. Its times are counted in packets.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Presses {
    codes: Vec<u8>,
    at: u64,
    tone: u64,
    gap: u64,
}

pub struct Event {
    pub payload: [u8; 4],
    /// The packet that it began with, whose timestamp it keeps.
    pub began: u64,
}

impl DtmfSpec {
    pub fn compile(compiler: &mut Compiler, syntax: &Syntax) -> Result<Self, Problem> {
        let written = match KEYS.iter().any(|key| syntax.get(key.name).is_some()) {
            true => syntax.fields(KEYS)?.need("digits")?,
            false => syntax,
        };
        let digits = match written.scalar() {
            // As a number, `0123` would lose its zero.
            Some(text) if !text.contains("${") => Tree::constant(Value::text(text), written.span),
            _ => compiler.tree(written)?,
        };
        check_constant(&digits, codes)?;
        let mut times = [None, None, None];
        for (time, (key, _, bounds)) in times.iter_mut().zip(TIMES) {
            let Some(written) = syntax.get(key) else { continue };
            let tree = time.insert(compiler.tree(written)?.expect(&Type::Duration)?);
            check_constant(tree, |value| packets(value, key, bounds))?;
        }
        Ok(Self { digits, times })
    }

    pub fn draw(&self, cx: &mut Context) -> Result<Presses, Fault> {
        let codes = self.digits.get(cx, codes)?;
        let [at, tone, gap] = [0, 1, 2].map(|which| {
            let ((key, default, bounds), tree) = (TIMES[which], self.times[which].as_ref());
            tree.map_or(Ok(default), |tree| tree.get(cx, |value| packets(value, key, bounds)))
        });
        Ok(Presses { codes, at: at?, tone: tone?, gap: gap? })
    }
}

fn codes(digits: &Value) -> Result<Vec<u8>, Fault> {
    let text = if *digits == Value::Null { Default::default() } else { party::text(digits) };
    if text.len() > MOST_DIGITS {
        return Err(Fault::new(format!("a party presses at most {MOST_DIGITS} keys")));
    }
    let code = |key: char| {
        (KEYPAD.find(key.to_ascii_uppercase()).map(|code| code as u8))
            .ok_or_else(|| Fault::new(format!("{key:?} is not one of the keys {KEYPAD}")))
    };
    text.chars().map(code).collect()
}

fn packets(time: &Value, key: &str, [least, most]: [u64; 2]) -> Result<u64, Fault> {
    let milliseconds = |packets: u64| packets * 20;
    match (time.as_duration()?.max(0) as u64).div_ceil(PACKET_TIME as u64) {
        n if n < least => Err(Fault::new(format!("`{key}` is at least {}ms", milliseconds(least)))),
        n if n > most => Err(Fault::new(format!("`{key}` is at most {}ms", milliseconds(most)))),
        n => Ok(n),
    }
}

impl Presses {
    /// Leaves out the keys that could not be released in a talk of this length.
    pub fn fit(&mut self, length: Nanos) {
        let room = (length.max(0) as u64).div_ceil(PACKET_TIME as u64);
        let spare = room.checked_sub(self.at + self.tone + REPEATS);
        self.codes.truncate(spare.map_or(0, |spare| spare / (self.tone + self.gap) + 1) as usize);
    }

    /// The event that is sent in place of the audio packet with this number, if there is one.
    pub fn event(&self, packet: u64) -> Option<Event> {
        let (since, period) = (packet.checked_sub(self.at)?, self.tone + self.gap);
        let (code, step) = (*self.codes.get((since / period) as usize)?, since % period);
        let held = (step + 1).min(self.tone);
        let [high, low] = (held as u16 * PACKET_SAMPLES as u16).to_be_bytes();
        let payload = [code, VOLUME | if held == self.tone { END } else { 0 }, high, low];
        (step < self.tone + REPEATS).then_some(Event { payload, began: packet - step })
    }
}
