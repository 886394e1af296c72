//! What became of each disruption's command. The client runs them, and reports here.
//!
//! A run was disrupted as its scenario says only if the client has reported that every command began
//! on time and succeeded. Anything else degrades it, silence included.

use throng_contentmodels::Nanos;
use throng_contentmodels::units::{SECOND, show};
use throng_proto::CommandReport;
use throng_scenario::Disruption;

/// An outage counts from its `at`, so a command that begins later than this has missed it.
const LATEST_START: Nanos = SECOND;

/// The command of a disruption that has fallen due. Times count from the beginning of the run.
#[derive(Default)]
pub(crate) struct Command {
    /// When it fell due in real time, which unlike scenario time goes on during a pause.
    pub due_in_real_time: Nanos,
    /// When the client's reports came, in scenario time.
    pub began: Option<Nanos>,
    pub ended: Option<Nanos>,
    failure: Option<String>,
}

#[derive(Default)]
pub(crate) struct Commands {
    /// An entry for each disruption that has fallen due, in their order.
    due: Vec<Command>,
    is_closed: bool,
}

impl Commands {
    pub fn due(&self) -> &[Command] {
        &self.due
    }

    pub fn add_due(&mut self, due_in_real_time: Nanos) {
        self.due.push(Command { due_in_real_time, ..Command::default() });
    }

    /// Takes no further report, since nothing watches the system any more. The run may go on for
    /// long to judge what it has recorded.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// Ignores a report about a command that is not due, or that has ended already.
    pub fn add_report(&mut self, report: CommandReport, now: Nanos) {
        let command = self.due.get_mut(report.disruption as usize).filter(|_| !self.is_closed);
        let Some(command) = command.filter(|command| command.ended.is_none()) else { return };
        command.began.get_or_insert(now);
        if report.has_ended {
            command.ended = Some(now);
            command.failure = Some(report.failure).filter(|failure| !failure.is_empty());
        }
    }

    /// Says whether a command began and did not succeed, and so may have left the system down.
    pub fn is_any_broken(&self) -> bool {
        let is_broken = |command: &Command| command.ended.is_none() || command.failure.is_some();
        self.due.iter().any(|command| command.began.is_some() && is_broken(command))
    }

    /// Returns a reason for each disruption that did not happen as written. The load ended at
    /// `load_ended`, in real time.
    pub fn shortfalls(&self, disruptions: &[Disruption], load_ended: Nanos) -> Vec<String> {
        let reason = |(number, disruption): (usize, &Disruption)| {
            let Disruption { name, at, .. } = disruption;
            let cause = match self.due.get(number) {
                None => format!("never ran, as the run ended before {}", show(*at)),
                Some(Command { began: None, .. }) => {
                    "was not run by the client that submitted the run".into()
                }
                Some(Command { failure: Some(failure), .. }) => failure.clone(),
                Some(Command { ended: None, .. }) => {
                    "had not ended when the run did; start a server in the background, with `&`"
                        .into()
                }
                Some(Command { began: Some(began), .. }) if began - at > LATEST_START => {
                    format!("began {} late", show(began - at))
                }
                Some(command) if command.due_in_real_time > load_ended => {
                    "ran after the load had ended".into()
                }
                Some(_) => return None,
            };
            Some(format!("disruption `{name}`: its command {cause}"))
        };
        disruptions.iter().enumerate().filter_map(reason).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reasons of a run whose one disruption is due at 5 s. Each report has its time in seconds,
    /// and the failure of a command that has ended.
    fn shortfalls(reports: &[(i64, Option<&str>)], load_ended: i64) -> String {
        let (name, command, span) = ("crash".into(), "true".into(), Default::default());
        let disruption = Disruption { name, at: 5 * SECOND, outage: 0, command, span };
        let mut commands = Commands::default();
        commands.add_due(disruption.at);
        for (now, failure) in reports {
            let (has_ended, failure) = (failure.is_some(), failure.unwrap_or_default().into());
            let report = CommandReport { has_ended, failure, ..CommandReport::default() };
            commands.add_report(report, now * SECOND);
        }
        commands.shortfalls(&[disruption], load_ended * SECOND).concat()
    }

    #[test]
    fn only_a_command_that_began_on_time_under_load_and_succeeded_leaves_no_reason() {
        assert_eq!(shortfalls(&[(5, None), (8, Some(""))], 7), "");
        assert!(shortfalls(&[], 9).contains("was not run by the client"));
        assert!(shortfalls(&[(5, None)], 9).contains("had not ended"));
        assert!(shortfalls(&[(7, None), (8, Some(""))], 9).contains("began 2 s late"));
        assert!(shortfalls(&[(5, None), (6, Some(""))], 4).contains("after the load had ended"));
        assert!(shortfalls(&[(5, Some("failed")), (6, Some(""))], 9).ends_with("command failed"));
    }
}
