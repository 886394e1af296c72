//! What a scenario says about each place that bytes go to.

use throng_contentmodels::{Compiler, Problem, Syntax, Text, Tree};

use crate::events::CsvCells;

/// An output, the truth channel of one, or the labels.
#[derive(Clone)]
pub struct ChannelSpec {
    pub name: Text,
    pub role: Role,
    /// `None` until something is known to send to it.
    pub payload: Option<Payload>,
    /// The `format` that was written, if any.
    pub format: Option<Format>,
    /// The fields of a CSV output.
    pub columns: Option<Vec<Text>>,
    /// Whether CSV cells that a spreadsheet would compute are marked as text.
    pub escape_formulas: bool,
    /// Whether its items must come in order. They need not where they are discarded.
    pub ordered: bool,
    /// Whether its target is taken for a real chat server, if `chat` sends to it.
    pub hosts_chat: bool,
    /// Whether its target is a real SIP peer.
    pub takes_calls: bool,
    pub faults: Option<Faults>,
    pub truth: Option<Truth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Output,
    /// If `numbered`, its items go through [`super::number_truth`] once they are merged.
    Truth {
        numbered: bool,
    },
    Labels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    Records,
    Frames,
    /// Requests for the connector that speaks to a chat server.
    Chat,
    /// Requests for the connector that calls a SIP peer.
    Calls,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Json,
    Csv,
    Text,
    Bytes,
}

/// The share of items that meets each fault. No item meets two.
#[derive(Clone, Default)]
pub struct Faults {
    pub late: Option<(f64, Tree)>,
    pub duplicate: f64,
    pub drop: f64,
    pub corrupt: f64,
}

#[derive(Clone)]
pub struct Truth {
    pub channel: usize,
    /// Each annotation's number, and the JSON that leads up to its value.
    pub fields: Vec<(u32, Vec<u8>)>,
    /// Whether every frame has a line.
    pub per_packet: bool,
}

impl ChannelSpec {
    pub fn new(name: Text, role: Role, ordered: bool) -> Self {
        let payload = (role != Role::Output).then_some(Payload::Records);
        Self {
            name,
            role,
            payload,
            format: None,
            columns: None,
            escape_formulas: false,
            ordered,
            hosts_chat: false,
            takes_calls: false,
            faults: None,
            truth: None,
        }
    }

    /// What stands at the top of a file or connection.
    pub fn header(&self) -> Vec<u8> {
        self.columns.as_deref().map(|names| self.csv_cells().header(names)).unwrap_or_default()
    }

    pub(crate) fn csv_cells(&self) -> CsvCells {
        CsvCells { escape_formulas: self.escape_formulas }
    }
}

/// The channels of a scenario that is being compiled. A channel's position is its number.
#[derive(Default)]
pub struct Channels(pub Vec<ChannelSpec>);

impl Channels {
    /// The output that `name` gives, which from now on carries `payload`.
    pub fn output(
        &mut self,
        compiler: &mut Compiler,
        name: &Syntax,
        payload: Payload,
    ) -> Result<usize, Problem> {
        let text = compiler.text(name)?;
        let is_output = |channel: &ChannelSpec| channel.role == Role::Output;
        let Some(number) = self.0.iter().position(|c| is_output(c) && c.name == text) else {
            let known = self.0.iter().filter(|c| is_output(c)).map(|channel| &channel.name);
            return Err(Problem::unknown(name.span, "output", &text, known));
        };
        let channel = &mut self.0[number];
        let payload = match payload {
            Payload::Chat if !channel.hosts_chat => Payload::Frames,
            Payload::Chat if channel.faults.is_some() => {
                return Err(name
                    .problem(format!("output `{text}` has `faults`, but is a live chat server"))
                    .hint("remove the `faults`, or send the chat to `pcap:` or `iface:`"));
            }
            Payload::Calls if !channel.takes_calls => Payload::Frames,
            Payload::Calls if channel.faults.is_some() => {
                return Err(name
                    .problem(format!("output `{text}` has `faults`, but is a live SIP peer"))
                    .hint("remove the `faults`, and give the call a `loss`"));
            }
            _ if channel.takes_calls && payload != Payload::Calls => {
                return Err(name
                    .problem(format!(
                        "output `{text}` is a SIP peer, and takes only the `call` action"
                    ))
                    .hint("send this to an output of its own"));
            }
            payload => payload,
        };
        if payload != Payload::Records && channel.format.is_some() {
            return Err(name
                .problem(format!("output `{text}` has a `format`, but frames have their own"))
                .hint("remove the `format`, or send the frames to an output of their own"));
        }
        let carried = *channel.payload.get_or_insert(payload);
        if carried != payload {
            let is_live = [carried, payload].contains(&Payload::Chat);
            let both = if is_live { "a live chat and other items" } else { "records and frames" };
            return Err(name
                .problem(format!("output `{text}` would carry both {both}"))
                .hint("give each an output of its own"));
        }
        Ok(number)
    }

    pub(crate) fn labels(&mut self) -> usize {
        self.0.iter().position(|channel| channel.role == Role::Labels).unwrap_or_else(|| {
            self.0.push(ChannelSpec::new("labels".into(), Role::Labels, true));
            self.0.len() - 1
        })
    }
}
