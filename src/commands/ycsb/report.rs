//! Formats a run's results as YCSB's text report.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use throng_connectors::{Meter, Times};
use throng_coordinator::Summary;
use throng_datafactories::storage::{Op, Status};
use throng_scenario::ycsb::{Properties, WorkloadError};

/// Each block with its op, and the half of a read-modify-write that also counts under it.
const BLOCKS: [(&str, Op, Option<&str>); 5] = [
    ("READ", Op::Read, Some("first_half_service")),
    ("UPDATE", Op::Update, Some("second_half_service")),
    ("INSERT", Op::Insert, None),
    ("SCAN", Op::Scan, None),
    ("READ-MODIFY-WRITE", Op::ReadModifyWrite, None),
];

pub struct Report {
    percentiles: Vec<f64>,
    /// Whether latency is given from the actual start, and from the intended one.
    actual: bool,
    intended: bool,
    text: String,
}

impl Report {
    pub fn read(properties: &Properties, is_scheduled: bool) -> Result<Self, WorkloadError> {
        let percentiles =
            properties.numbers("hdrhistogram.percentiles")?.unwrap_or(vec![50.0, 95.0, 99.0]);
        let intervals =
            if is_scheduled { ["both", "op", "intended"] } else { ["op", "both", "intended"] };
        let interval = properties.word("measurement.interval", &intervals)?;
        Ok(Self {
            percentiles,
            actual: interval != "intended",
            intended: interval != "op",
            text: String::new(),
        })
    }

    pub fn of(mut self, summary: &Summary) -> String {
        let mut meter = Meter::default();
        summary.meters.iter().for_each(|one| meter.add(one));
        let operations: u64 = meter.outcomes.iter().map(|(.., count)| count).sum();
        self.line("OVERALL", "RunTime(ms)", (summary.wall_seconds * 1e3).round());
        self.line(
            "OVERALL",
            "Throughput(ops/sec)",
            format!("{:?}", operations as f64 / summary.wall_seconds),
        );
        for (block, op, half) in BLOCKS {
            self.operation(&meter, block, op, half);
        }
        for (block, timer) in [("HOT", "hot"), ("COLD", "cold")] {
            meter.timers.get(timer).inspect(|times| self.latencies(block, times.0.len(), times));
        }
        let (verified, wrong) = summary
            .verification
            .values()
            .fold((0, 0), |(all, wrong), one| (all + one.verified, wrong + one.wrong()));
        if verified > 0 {
            self.line("VERIFY", "Operations", verified);
            self.returns("VERIFY", [(Status::Ok, verified - wrong), (Status::Corrupt, wrong)]);
        }
        self.text
    }

    fn line(&mut self, block: &str, measurement: &str, value: impl Display) {
        let _ = writeln!(self.text, "[{block}], {measurement}, {value}");
    }

    fn operation(&mut self, meter: &Meter, block: &str, op: Op, half: Option<&str>) {
        let timer = |name: &str| meter.timers.get(name).cloned().unwrap_or_default();
        let mut counts = Status::NAMES.map(|status| meter.outcomes.count(op.name(), status));
        let mut actual = timer(&format!("{}_service", op.name()));
        let own = counts[Status::Ok as usize];
        let ok = Status::Ok as usize;
        if let Some(half) = half {
            counts[ok] += meter.outcomes.count(Op::ReadModifyWrite.name(), Status::Ok.name());
            actual.add(&timer(half));
        }
        if counts.iter().all(|count| *count == 0) {
            return;
        }
        if self.actual {
            self.latencies(block, counts[ok], &actual);
        }
        self.returns(block, Status::ALL.into_iter().zip(counts));
        if self.intended && own > 0 {
            self.latencies(&format!("Intended-{block}"), own, &timer(op.name()));
        }
        if let Some(failed) = meter.timers.get(&format!("{}_failed", op.name())) {
            self.latencies(&format!("{block}-FAILED"), failed.0.len(), failed);
        }
    }

    /// Writes the count and the latencies of a block. Without a store there are no latencies.
    fn latencies(&mut self, block: &str, operations: u64, Times(times): &Times) {
        self.line(block, "Operations", operations);
        if times.is_empty() {
            return;
        }
        self.line(block, "AverageLatency(us)", format!("{:?}", times.mean() / 1e3));
        self.line(block, "MinLatency(us)", times.min() / 1000);
        self.line(block, "MaxLatency(us)", times.max() / 1000);
        for percent in self.percentiles.clone() {
            let suffix = match percent as u64 {
                _ if percent.fract() != 0.0 => "",
                11..=13 => "th",
                whole => ["th", "st", "nd", "rd"].get(whole as usize % 10).unwrap_or(&"th"),
            };
            self.line(
                block,
                &format!("{percent}{suffix}PercentileLatency(us)"),
                times.value_at_percentile(percent) / 1000,
            );
        }
    }

    fn returns(&mut self, block: &str, counts: impl IntoIterator<Item = (Status, u64)>) {
        let mut named = BTreeMap::new();
        for (status, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            let name = match status {
                Status::Ok => (0, "OK"),
                Status::NotFound => (1, "NOT_FOUND"),
                Status::Corrupt => (2, "UNEXPECTED_STATE"),
                Status::Unsent => (3, "SERVICE_UNAVAILABLE"),
                _ => (4, "ERROR"),
            };
            *named.entry(name).or_insert(0) += count;
        }
        named
            .into_iter()
            .for_each(|((_, name), count)| self.line(block, &format!("Return={name}"), count));
    }
}
