//! `throng compare`

use serde_json::json;
use throng_experiment::wording::{amount, change, ranged};
use throng_portal::{Difference, Terms};

use crate::warehouse::{WarehouseArg, find_run};
use crate::{Stopped, console, loading};

/// Say how a run differs from an earlier one, and exit with 1 if it is worse by more than chance
#[derive(clap::Args)]
#[command(after_help = "Example: throng compare before/ after/ --tolerance 5%")]
pub struct Compare {
    /// The baseline: a run's id, name or folder, or several with commas between
    a: String,
    /// What is judged against it
    b: String,
    /// As in api.response.p99. It may be repeated [default: rates, errors, p50 and p99]
    #[arg(long)]
    metric: Vec<String>,
    /// How much worse it may be
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = loading::share)]
    tolerance: f64,
    /// Of all the intervals together
    #[arg(long, value_name = "SHARE", default_value = "95%", value_parser = loading::share)]
    confidence: f64,
    /// Print one object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    warehouse: WarehouseArg,
}

impl Compare {
    pub fn execute(self) -> Result<(), Stopped> {
        if !(0.5..1.0).contains(&self.confidence) {
            return Err(Stopped::bad_input("`--confidence` is from 50% to under 100%"));
        }
        let reader = self.warehouse.reader()?;
        let side = |names: &str| {
            let whole = find_run(&reader, names).map(|run| vec![run]);
            let mut runs = whole
                .or_else(|_| names.split(',').map(|name| find_run(&reader, name)).collect())?;
            runs.sort_by(|a, b| a.id.cmp(&b.id));
            runs.dedup_by(|a, b| a.id == b.id);
            Ok::<_, Stopped>(runs)
        };
        let (a, b) = (side(&self.a)?, side(&self.b)?);
        let terms =
            Terms { metrics: self.metric, tolerance: self.tolerance, alpha: 1.0 - self.confidence };
        let found =
            throng_portal::compare(&reader, [&a, &b], &terms).map_err(Stopped::bad_input)?;
        let is_worse = found.iter().any(|one| one.verdict == "worse");
        let text = if self.json {
            let [a, b] = [&a, &b].map(|runs| Vec::from_iter(runs.iter().map(|run| &run.id)));
            format!(
                "{:#}",
                json!({ "a": a, "b": b, "confidence": self.confidence, "worse": is_worse, "metrics": found })
            )
        } else {
            let row = |one: &Difference| {
                let show = |value| amount(value, one.unit);
                [
                    one.metric.clone(),
                    show(one.a),
                    show(one.b),
                    ranged(one.difference, show),
                    change(one.change.value),
                    one.verdict.into(),
                ]
            };
            let interval = format!("B - A ({} interval)", amount(self.confidence, "share"));
            console::table(
                &["metric", "A", "B", &interval, "change", "B is"],
                found.iter().map(row),
            )
        };
        console::print((text + "\n").as_bytes())?;
        if a.len().min(b.len()) == 1 {
            console::tell(
                "note: one run shows how its seconds vary, not how runs do; for that, give several a side, as in A1,A2,A3",
            );
        }
        if is_worse { Err(Stopped::Failed) } else { Ok(()) }
    }
}
