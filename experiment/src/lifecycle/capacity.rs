//! The check, after each trial of a capacity search, that the system kept up.

use throng_contentmodels::units::seconds;
use throng_coordinator::Status;

use super::Experiment;
use crate::Error;
use crate::backlog::BacklogCheck;
use crate::files::write_file;
use crate::folder::{BACKLOG, FINISHED};
use crate::schedule::Trial;

impl Experiment {
    /// Notes the result in the trial's folder, unless the trial's load has failed to hold anyway.
    pub(super) fn check_backlog(&mut self, trial: Trial) -> Result<(), Error> {
        let folder = &self.procedure.folder;
        let path = folder.of_trial(trial.number).join(BACKLOG);
        let summary = folder.outcome(trial).and_then(|done| done.summary);
        let is_wanted = trial.rung.is_some() && !path.exists();
        let Some(summary) = summary.filter(|summary| is_wanted && summary.status == Status::Passed)
        else {
            return Ok(());
        };
        let load = self.load_of(trial)?;
        let duration = self.scenario_of(&load)?.plan.duration.map(seconds);
        let check =
            BacklogCheck::of(&summary, duration, self.request.warehouse.reader().ok().as_ref());
        write_file(&path, format!("{:#}\n", serde_json::json!(check))).map_err(Error::from)
    }

    /// Checks the trial that a script ran, or that a crash left unchecked. Earlier trials are left as
    /// they are, because the loads of the later ones were chosen by how they were judged then.
    pub(super) fn check_latest_backlog(&mut self) -> Result<(), Error> {
        let is_finished = self.procedure.folder.path.join(FINISHED).exists();
        let latest = self.schedule().done.pop().filter(|_| !is_finished);
        latest.map_or(Ok(()), |done| self.check_backlog(done.trial))
    }
}
