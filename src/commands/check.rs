//! `throng check`

use throng_contentmodels::units::show;
use throng_datafactories::ChannelRole;

use crate::args::loading::ScenarioArgs;
use crate::console;
use crate::error::CommandError;

/// Check a scenario and its input files, and send nothing
#[derive(clap::Args)]
#[command(after_help = "Example: throng check orders.yaml")]
pub struct Check {
    #[command(flatten)]
    scenario: ScenarioArgs,
}

impl Check {
    pub fn execute(self) -> Result<(), CommandError> {
        let scenario = self.scenario.load()?;
        throng_coordinator::check_queries(&scenario)?;
        let plan = &scenario.plan;
        let length = match (plan.duration, scenario.endless) {
            (Some(duration), _) => format!("runs for {}", show(duration)),
            (None, Some(_)) => "runs until it is stopped".into(),
            (None, None) => "runs until every actor has ended".into(),
        };
        let entries: Vec<_> = plan.entries.iter().map(|entry| entry.name.as_str()).collect();
        let mut report =
            format!("{}: ok, {length}\n  load: {}\n", scenario.name, entries.join(", "));
        for (channel, destination) in plan.channels.iter().zip(&scenario.destinations) {
            let unused = if channel.payload.is_none() { " (nothing sends to it)" } else { "" };
            let kind = if channel.role == ChannelRole::Output { "output" } else { "truth" };
            report += &format!("  {kind} {}: {}{unused}\n", channel.name, destination.target);
        }
        for observer in &scenario.observers {
            report += &format!(
                "  observer {}: {}, within {}\n",
                observer.name,
                observer.source,
                show(observer.within)
            );
        }
        if plan.has_feedback() {
            report += "  not reproducible: it uses shared pools or remote trees\n";
        }
        for warning in &scenario.warnings {
            console::eprint(&scenario.sources.redact(&format!("warning: {warning}")));
        }
        console::print(scenario.sources.redact(&report).as_bytes())
    }
}
