//! A whole protocol in one file: the scheme `shout://`, its client, and the action `shout`, whose
//! actor waits for the response. The server answers each line with one line.

use std::fmt;
use std::time::Duration;

use throng_connectors::driver::Slot;
use throng_connectors::{
    BadTarget, Client, ClientSetup, Connector, Content, Driver, Fate, Limits, Request, Response,
    Scheme, Target, TargetError,
};
use throng_contentmodels::{Context, Fault, Key, Nanos, Reads, Takes, Tree, Type, Value};
use throng_datafactories::{Awaited, Command, Factory, FactoryKind, Job, Outputs, ResponseKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const SCHEME: Scheme = Scheme::new("shout://HOST:PORT", parse).with_actions(&[ACTION]);

const ACTION: FactoryKind = FactoryKind {
    action: "shout",
    keys: &[
        Key::required("output", Takes::Scalar, "the server"),
        Key::required("text", Takes::Tree, "what it is to repeat"),
    ],
    about: "has a server repeat a text in capitals",
    compile: |compiler, fields, channels| {
        let channel = channels.output_that_answers(compiler, fields.need("output")?, "shout")?;
        Ok(Box::new(Shout { channel, text: compiler.tree(fields.need("text")?)? }))
    },
    response: Some(ResponseKind { ty: || Type::Text, unsent: || Value::text("unsent") }),
    initialise: || Box::new(Shouter),
};

struct Shout {
    channel: usize,
    text: Tree,
}

impl Command for Shout {
    fn channel(&self) -> usize {
        self.channel
    }

    fn reads(&self) -> Reads {
        self.text.effects.reads
    }
}

struct Shouter;

impl Factory for Shouter {
    fn process(
        &mut self,
        command: &dyn Command,
        _: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        let shout: &Shout = command.open()?;
        let line = format!("{}\n", shout.text.value(cx)?);
        outputs.awaited = Some(Awaited::request(shout.channel, cx.elapsed, line));
        Ok(0)
    }
}

fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Server(rest.trim_start_matches('/').into())))
}

#[derive(Clone)]
struct Server(String);

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shout://{}", self.0)
    }
}

impl Connector for Server {
    fn answered_actions(&self) -> &'static [&'static str] {
        &[ACTION.action]
    }

    fn accepts(&self, content: &Content) -> Result<(), BadTarget> {
        let refusal = || BadTarget::new("it takes only `shout`", "use another output");
        matches!(content, Content::Requests).then_some(()).ok_or_else(refusal)
    }

    fn connect(&self, _: &ClientSetup) -> Result<Option<Driver>, TargetError> {
        let client = self.clone();
        Driver::connect(self.to_string(), |_| async { Ok(client) }).map(Some)
    }
}

impl Server {
    async fn exchange(&self, line: &str) -> Result<String, TargetError> {
        let unreachable = |error| TargetError::network("connect to", self, &error);
        let broken = |error| TargetError::network("send to", self, &error).with(Fate::Unknown);
        let mut stream = TcpStream::connect(&self.0).await.map_err(unreachable)?;
        stream.write_all(line.as_bytes()).await.map_err(broken)?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.map_err(broken)?;
        Ok(answer)
    }
}

impl Client for Server {
    fn limits(&self) -> Limits {
        Limits::new(8, Duration::from_secs(3))
    }

    async fn send(&self, _: Slot, requests: &[Request]) -> Response {
        match self.exchange(requests[0].awaited::<String>()).await {
            Ok(answer) => Response { value: Value::text(answer.trim_end()), ..Response::sent() },
            Err(error) => self.response_to_failure(&requests[0], error),
        }
    }

    fn response_to_failure(&self, _: &Request, error: TargetError) -> Response {
        Response { value: Value::text(error.kind()), ..Response::failed(error) }
    }
}
