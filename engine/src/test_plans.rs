//! Small plans for unit tests, built without the scenario compiler.

use throng_contentmodels::units::{MILLISECOND, SECOND};
use throng_contentmodels::{Context, Fault, Nanos, Reads, Span, Tree, Type, Value};
use throng_datafactories::{
    Awaited, ChannelRole, ChannelSpec, Command, Factory, FactoryKind, Job, Outputs, ResponseKind,
};
use throng_petrinet::Rate;

use crate::{Entry, Kind, Load, Op, Plan, Program, Roster, Sending};

pub const MS: Nanos = MILLISECOND;

/// The op that writes an item to channel 0. The item is the actor's first local, as text.
pub const WRITE: Kind = Kind::Send(0);
/// The op that makes a request, and binds its response to the actor's first local.
pub const REQUEST: Kind = Kind::Send(1);

pub fn wait(length: Nanos) -> Kind {
    Kind::Wait(Tree::constant(Value::Duration(length), Span::default()))
}

pub fn even_rate(per_second: f64) -> Load {
    Load::Rate(Rate::steady(per_second).unwrap())
}

pub fn poisson_rate(per_second: f64) -> Load {
    let mut rate = Rate::steady(per_second).unwrap();
    rate.poisson = true;
    Load::Rate(rate)
}

pub fn entry(load: Load) -> Entry {
    Entry {
        name: "test".into(),
        span: Span::default(),
        load,
        program: 0,
        first_op: 0,
        selector: None,
        begin: 0,
        window: None,
        after: None,
    }
}

/// Makes a roster whose only selector matches every worker.
pub fn roster(workers: usize) -> Roster {
    Roster { workers, selected: vec![(0..workers).collect()] }
}

/// Makes a plan that lasts one second, with one load entry whose actors run `ops`.
pub fn plan(load: Load, ops: impl IntoIterator<Item = Kind>) -> Plan {
    let op =
        |(kind, on_failure)| Op { kind, span: Span::default(), reads: Reads::NOTHING, on_failure };
    let response = ResponseKind { ty: || Type::Any, unsent: || Value::Null };
    let sending = |command, response| Sending {
        factory: 0,
        command: Box::new(command),
        channel: 0,
        reads: Reads::NOTHING,
        response,
        reply_slot: Some(0),
    };
    Plan {
        duration: Some(SECOND),
        channels: [ChannelSpec::new("out".into(), ChannelRole::Output, true)].into(),
        factories: vec![FactoryKind {
            action: "test",
            keys: &[],
            about: "",
            compile: |_, _, _| unreachable!("these plans are not compiled"),
            response: None,
            initialise: || Box::new(TestFactory),
        }],
        sendings: vec![sending(Action::Write, None), sending(Action::Request, Some(response))],
        ops: ops.into_iter().chain([Kind::End]).zip(1..).map(op).collect(),
        programs: vec![Program::default()],
        entries: vec![entry(load)],
        selectors: vec!["all".into()],
        ..Plan::default()
    }
}

enum Action {
    Write,
    Request,
}

impl Command for Action {
    fn channel(&self) -> usize {
        0
    }

    fn reads(&self) -> Reads {
        Reads::NOTHING
    }
}

struct TestFactory;

impl Factory for TestFactory {
    fn process(
        &mut self,
        command: &dyn Command,
        job: &Job,
        cx: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<Nanos, Fault> {
        match command.open()? {
            Action::Request => outputs.awaited = Some(Awaited::request(0, job.order.time, ())),
            Action::Write => {
                let out = outputs.buffer(0);
                let start = out.len();
                out.extend(cx.locals.first().unwrap_or(&Value::Null).to_string().bytes());
                outputs.commit(0, start, job.order, None);
            }
        }
        Ok(0)
    }
}
