//! The flags of `throng score`.

use throng_contentmodels::{Nanos, units};

use crate::args::loading;

/// Score a file of results against a SQL query, or against a run's labels
#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("truth").required(true).args(["sql", "labels"])),
    after_help = "Example: throng score --sql totals.sql --table sales=out/sales.jsonl \
                  --found totals.jsonl --key shop,since\n\
                  Example: throng score --labels out/labels.jsonl --found alerts.jsonl \
                  --kind takeover --key account --time at --within 60s"
)]
pub struct Score {
    /// A file with a query whose rows the results should be. A mistake gives exit status 1.
    #[arg(long, value_name = "FILE")]
    pub(super) sql: Option<String>,
    /// A table of the query: JSON Lines, CSV, Parquet, or a folder of a run's `recorded/sent`
    #[arg(long, value_name = "NAME=PATH", conflicts_with = "labels", value_parser = table)]
    pub(super) table: Vec<(String, String)>,
    /// A run's labels.jsonl
    #[arg(long, value_name = "FILE", requires = "within")]
    pub(super) labels: Option<String>,
    /// What the system under test found: JSON Lines, CSV, or with --sql a folder of `recorded/found`
    #[arg(long, value_name = "PATH")]
    pub(super) found: String,
    /// The fields, or dotted paths, by which a result is matched [default with --labels: key]
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    pub(super) key: Vec<String>,
    /// Judge only the results for which this holds, as in 'result.kind == "total"'
    #[arg(long = "where", value_name = "EXPR")]
    pub(super) filter: Option<String>,
    /// A later result replaces an earlier one of its key
    #[arg(long, conflicts_with = "labels")]
    pub(super) upsert: bool,
    /// The share by which a float may differ [default: 1e-9, and less of a large one]
    #[arg(long, value_name = "SHARE", conflicts_with = "labels", value_parser = share)]
    pub(super) tolerance: Option<f64>,
    /// What DuckDB may use before it spills to disk [default: 1GB]
    #[arg(long, value_name = "SIZE", conflicts_with = "labels", value_parser = memory)]
    pub(super) memory: Option<u64>,
    /// How long after its label a result may be, or after the `_due` of its row if it was recorded
    #[arg(long, value_name = "D", value_parser = loading::duration)]
    pub(super) within: Option<Nanos>,
    /// The kind of label that it should have found [default: every kind]
    #[arg(long, conflicts_with = "sql")]
    pub(super) kind: Option<String>,
    /// The field that holds when it was found
    #[arg(long, value_name = "FIELD", default_value = "time", conflicts_with = "sql")]
    pub(super) time: String,
    /// The unit of times that are plain numbers [default: told by their size]
    #[arg(long, value_parser = ["d", "h", "m", "s", "ms", "us", "ns"], conflicts_with = "sql")]
    pub(super) unit: Option<String>,
    /// day-first, month-first or a strftime pattern
    #[arg(long, value_name = "FORMAT", conflicts_with = "sql")]
    pub(super) time_format: Option<String>,
    /// Print one object, with the mistakes
    #[arg(long)]
    pub(super) json: bool,
}

fn table(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    pair.map(|(name, path)| (name.into(), path.into())).ok_or("write it like sales=out/sales.jsonl")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("write a number from 0 to 1, such as 1e-6")
}

fn memory(text: &str) -> Result<u64, &'static str> {
    let size = units::size(text).filter(|size| throng_analysis::sql::Query::MEMORY.contains(size));
    size.ok_or("write a size from 100MB to 1TB, such as 4GB")
}
