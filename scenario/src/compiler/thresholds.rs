//! Thresholds: `payments.failed == 0`, `payments.response.p99 < 50ms`.

use throng_analysis::{Figure, Score, Verification};
use throng_connectors::Route;
use throng_contentmodels::{Form, Problem, Span, Syntax, Text, Type, Value};
use throng_datafactories::ChannelRole;

use crate::compiler::builder::Builder;
use crate::{Destination, Disruption, Observer, Phase, Timetable};

#[derive(Clone, Debug)]
pub struct Threshold {
    /// As written.
    pub text: String,
    /// The name of its metric, such as `alerts.recall`.
    pub name: String,
    pub metric: Metric,
    pub comparison: Comparison,
    /// A count, events a second, or nanoseconds.
    pub limit: f64,
}

/// A metric whose value is wanted, with no limit.
#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub metric: Metric,
}

impl Measure {
    fn ends_with(&self, words: &[&str]) -> bool {
        self.name.rsplit('.').next().is_some_and(|last| words.contains(&last))
    }

    /// `s`, `/s`, `B`, `share` or nothing.
    pub fn unit(&self) -> &'static str {
        match self.metric.of_whole_run() {
            metric if metric.is_time() => "s",
            Metric::Rate { .. } => "/s",
            _ if self.ends_with(&["bytes"]) => "B",
            Metric::Figure { is_share: true, .. } => "share",
            _ => "",
        }
    }

    pub fn is_more_better(&self) -> bool {
        matches!(self.unit(), "/s" | "B" | "share")
            || self.ends_with(&[
                "planned", "sent", "firings", "expected", "found", "matched", "correct", "verified",
            ])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    Count {
        channel: usize,
        counter: Counter,
    },
    /// Items sent in a second of the wall clock.
    Rate {
        channel: usize,
    },
    Time {
        channel: usize,
        timer: &'static str,
        statistic: Statistic,
    },
    /// A figure of the check that has this name, which is its observer's or its store's.
    Figure {
        check: Text,
        figure: &'static str,
        is_share: bool,
    },
    /// How long the results that this check has read took to arrive.
    Latency {
        check: Text,
        statistic: Statistic,
    },
    Errors,
    Firings,
    /// A count, a rate or a time of the phase with this number. As the `Figure`s of a phase, an
    /// observer has only `lost` and `repeated`.
    InPhase {
        phase: usize,
        metric: Box<Metric>,
    },
    /// A figure of the disruption with this number: that of the output or observer that is named,
    /// or otherwise that of them all.
    OfDisruption {
        disruption: usize,
        subject: Option<Text>,
        figure: DisruptionFigure,
    },
}

impl Metric {
    /// Returns the same metric without its phase.
    pub fn of_whole_run(&self) -> &Self {
        match self {
            Self::InPhase { metric, .. } => metric,
            metric => metric,
        }
    }

    fn is_time(&self) -> bool {
        match self.of_whole_run() {
            Self::OfDisruption { figure, .. } => figure.is_time(),
            metric => matches!(metric, Self::Time { .. } | Self::Latency { .. }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisruptionFigure {
    Downtime,
    CatchUp,
    Recovery,
    Backlog,
    Lost,
    Repeated,
    Failed,
    Unsent,
    Unknown,
}

impl DisruptionFigure {
    /// These come from the times of items and results, and each output and observer has its own.
    const TIMED: [(&str, Self); 4] = [
        ("downtime", Self::Downtime),
        ("catch_up", Self::CatchUp),
        ("recovery", Self::Recovery),
        ("backlog", Self::Backlog),
    ];
    const COUNTED: [(&str, Self); 5] = [
        ("lost", Self::Lost),
        ("repeated", Self::Repeated),
        ("failed", Self::Failed),
        ("unsent", Self::Unsent),
        ("unknown", Self::Unknown),
    ];

    pub fn is_time(self) -> bool {
        matches!(self, Self::Downtime | Self::CatchUp | Self::Recovery)
    }
}

/// The parts of a scenario that have metrics.
#[derive(Clone, Copy)]
pub struct Subjects<'a> {
    pub destinations: &'a [Destination],
    pub observers: &'a [Observer],
    pub timetable: &'a Timetable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Planned,
    Sent,
    Failed,
    Unsent,
    Unknown,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// From 0, the least, to 1, the greatest.
    Quantile(f64),
    Mean,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison(pub &'static str);

impl Comparison {
    /// Whether a value that is above the limit, and fails, would also fail if it were greater.
    pub fn is_upper_bound(self) -> bool {
        matches!(self.0, "<" | "<=" | "==")
    }

    pub fn holds(self, value: f64, limit: f64) -> bool {
        match self.0 {
            "<" => value < limit,
            "<=" => value <= limit,
            ">" => value > limit,
            ">=" => value >= limit,
            "==" => value == limit,
            _ => value != limit,
        }
    }
}

const COUNTERS: [(&str, Counter); 6] = [
    ("planned", Counter::Planned),
    ("sent", Counter::Sent),
    ("failed", Counter::Failed),
    ("unsent", Counter::Unsent),
    ("unknown", Counter::Unknown),
    ("bytes", Counter::Bytes),
];

/// What every output times: each spelling, and the histogram's name.
const TIMERS: [(&str, &str); 4] =
    [("latency", "response"), ("response", "response"), ("service", "service"), ("lag", "lag")];

pub fn compile(
    builder: &mut Builder,
    subjects: Subjects,
    syntax: &Syntax,
) -> Result<Threshold, Problem> {
    let text = syntax.name();
    let symbols = ["<=", ">=", "==", "!=", "<", ">"].into_iter();
    let (at, symbol) = (symbols
        .filter_map(|symbol| Some((text.find(symbol)?, symbol)))
        .min_by_key(|(at, _)| *at))
    .ok_or_else(|| syntax.mismatch("a metric, a comparison and a limit", "orders.failed == 0"))?;
    let name = text[..at].trim_end();
    let metric = metric(builder, subjects, name, syntax.span_of(0..name.len()))?;

    let rest = text[at + symbol.len()..].trim_start();
    let span = syntax.span_of(text.len() - rest.len()..text.len());
    let form = Form::Scalar {
        text: rest.into(),
        plain: true,
        offset: (span != syntax.span).then_some(span.start),
    };
    let wanted = match metric.of_whole_run() {
        metric if metric.is_time() => Type::Duration,
        Metric::Rate { .. } => Type::Rate,
        _ => Type::Float,
    };
    let limit = match builder.compiler.expression(&Syntax { span, form }, &wanted)?.as_constant() {
        Some(Value::Duration(nanos) | Value::Int(nanos)) => *nanos as f64,
        Some(Value::Rate(number) | Value::Float(number)) => *number,
        _ => {
            return Err(Problem::new(span, "the limit must be known when the file loads")
                .hint("it may use params"));
        }
    };
    Ok(Threshold {
        text: text.into(),
        name: name.into(),
        metric,
        comparison: Comparison(symbol),
        limit,
    })
}

/// Returns the metric of each of a check's figures, with the name that a threshold gives it.
fn figure_metrics(check: &str, figures: Vec<Figure>) -> impl Iterator<Item = (String, Metric)> {
    figures.into_iter().map(move |Figure { name, is_share, .. }| {
        (format!("{check}.{name}"), Metric::Figure { check: check.into(), figure: name, is_share })
    })
}

/// Finds the metric that has this name.
pub fn metric(
    builder: &Builder,
    subjects: Subjects,
    name: &str,
    span: Span,
) -> Result<Metric, Problem> {
    let Subjects { destinations, observers, .. } = subjects;
    let mut known =
        vec![("errors".to_owned(), Metric::Errors), ("firings".to_owned(), Metric::Firings)];
    let percentile =
        name.rsplit_once(".p").and_then(|(_, digits)| Some((digits, digits.parse::<f64>().ok()?)));
    let (digits, percent) =
        percentile.filter(|(_, percent)| (0.0..=100.0).contains(percent)).unwrap_or(("99", 99.0));
    let statistics = [
        (format!("p{digits}"), Statistic::Quantile(percent / 100.0)),
        ("min".into(), Statistic::Quantile(0.0)),
        ("max".into(), Statistic::Quantile(1.0)),
        ("mean".into(), Statistic::Mean),
    ];
    for (channel, spec) in builder
        .channels
        .specs
        .iter()
        .enumerate()
        .filter(|(_, spec)| spec.role == ChannelRole::Output)
    {
        let output = &spec.name;
        known.extend(COUNTERS.map(|(word, counter)| {
            (format!("{output}.{word}"), Metric::Count { channel, counter })
        }));
        known.push((format!("{output}.rate"), Metric::Rate { channel }));
        let Destination { target, content, verify, .. } = &destinations[channel];
        if verify.is_some() {
            known.extend(figure_metrics(output, Verification::default().report(&[]).figures));
        }
        let own = target.timers(content).iter().map(|timer| (*timer, *timer));
        for (word, timer) in TIMERS.into_iter().chain(own) {
            let timed = |(ending, statistic): &(String, Statistic)| {
                (
                    format!("{output}.{word}.{ending}"),
                    Metric::Time { channel, timer, statistic: *statistic },
                )
            };
            known.extend(statistics.iter().map(timed));
        }
    }
    for Observer { name, check, .. } in observers {
        known.extend(figure_metrics(name, check.figures(&Score::default())));
        known.extend(statistics.iter().map(|(ending, statistic)| {
            (
                format!("{name}.latency.{ending}"),
                Metric::Latency { check: name.into(), statistic: *statistic },
            )
        }));
    }
    known.extend(phase_metrics(&known, subjects));
    known.extend(disruption_metrics(builder, subjects));
    let Some((_, metric)) = known.iter().find(|(candidate, _)| candidate == name) else {
        return Err(Problem::unknown(span, "metric", name, known.iter().map(|(name, _)| name)));
    };
    if let Metric::OfDisruption { subject: None, figure, .. } = metric
        && DisruptionFigure::TIMED.iter().any(|(_, timed)| timed == figure)
        && let Some(untimed) = observers.iter().find(|observer| !observer.check.times_results())
    {
        let cause = format!("observer `{}` does not time its results", untimed.name);
        return Err(Problem::new(span, format!("this cannot be measured, as {cause}")).hint(
            "name one output, or an observer with `expect: {output}`, as in `crash.results.downtime`",
        ));
    }
    Ok(metric.clone())
}

/// Returns the metrics of every phase, given those of the `whole` run.
fn phase_metrics(whole: &[(String, Metric)], subjects: Subjects) -> Vec<(String, Metric)> {
    let timed = || subjects.observers.iter().filter(|observer| observer.check.times_results());
    let is_kept = |metric: &Metric| match metric {
        Metric::Count { counter, .. } => *counter != Counter::Bytes,
        Metric::Time { timer, .. } => *timer != "lag",
        Metric::Latency { check, .. } => timed().any(|observer| observer.name == **check),
        metric => matches!(metric, Metric::Rate { .. }),
    };
    let mut each = Vec::from_iter(whole.iter().filter(|(_, metric)| is_kept(metric)).cloned());
    for observer in timed() {
        let names =
            ["lost"].into_iter().chain(observer.check.counts_duplicates().then_some("repeated"));
        let figures = names.map(|name| Figure::count(name, 0, 0));
        each.extend(figure_metrics(&observer.name, figures.collect()));
    }
    let mut all = Vec::new();
    for (phase, Phase { name, .. }) in subjects.timetable.phases.iter().enumerate() {
        all.extend(each.iter().map(|(rest, metric)| {
            (format!("{name}.{rest}"), Metric::InPhase { phase, metric: metric.clone().into() })
        }));
    }
    all
}

fn disruption_metrics(builder: &Builder, subjects: Subjects) -> Vec<(String, Metric)> {
    let outputs = builder.channels.specs.iter().zip(subjects.destinations);
    let outputs = outputs
        .filter(|(_, to)| matches!(to.route, Route::Network | Route::Store))
        .filter(|(spec, _)| spec.role == ChannelRole::Output)
        .map(|(spec, _)| &*spec.name);
    let observers = subjects.observers.iter().filter(|observer| observer.check.times_results());
    let timed = Vec::from_iter(outputs.chain(observers.map(|observer| &*observer.name)));
    let mut all = Vec::new();
    for (disruption, Disruption { name, .. }) in subjects.timetable.disruptions.iter().enumerate() {
        let metric = |subject: Option<&str>, figure| Metric::OfDisruption {
            disruption,
            subject: subject.map(Text::from),
            figure,
        };
        for (word, figure) in DisruptionFigure::TIMED.into_iter().chain(DisruptionFigure::COUNTED) {
            all.push((format!("{name}.{word}"), metric(None, figure)));
        }
        for subject in &timed {
            all.extend(DisruptionFigure::TIMED.map(|(word, figure)| {
                (format!("{name}.{subject}.{word}"), metric(Some(subject), figure))
            }));
        }
    }
    all
}
