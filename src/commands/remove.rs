//! `throng remove`

use crate::args::warehouse::{WarehouseArg, find_run};
use crate::console;
use crate::error::CommandError;

/// Remove a run from the warehouse with all its samples, or an experiment with all its runs. Their files stay
#[derive(clap::Args)]
#[command(after_help = "Example: throng remove 20260102-090500-3fa9c2")]
pub struct Remove {
    /// Its id, as `throng runs` gives it
    run: String,
    /// On ClickHouse, also one that is stored as under way, as when its machine was lost
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    warehouse: WarehouseArg,
}

impl Remove {
    pub fn execute(self) -> Result<(), CommandError> {
        let reader = self.warehouse.reader()?;
        let place = self.warehouse.place()?;
        // This lists the id and the status of each thing to remove. An experiment comes after its
        // runs.
        let mut to_remove = Vec::<(String, String)>::new();
        match reader.find_experiment(&self.run)?.filter(|found| found.id == self.run) {
            Some(experiment) => {
                let runs = reader.rows(&format!(
                    "SELECT id, status FROM runs WHERE experiment = {}",
                    reader.literal(&experiment.id)
                ))?;
                to_remove.extend(runs.iter().map(|run| (run.text(0).into(), run.text(1).into())));
                to_remove.push((experiment.id, experiment.status));
            }
            None => {
                let run = find_run(&reader, &self.run)?;
                if run.id != self.run {
                    return Err(CommandError::bad_input(format!(
                        "a run is removed only by its id; `{}` may be {}",
                        self.run, run.id
                    )));
                }
                to_remove.push((run.id, run.status));
            }
        }
        for (id, status) in to_remove.iter().rev() {
            place.check_not_under_way(id)?;
            // Another machine's lock cannot be seen from here.
            if matches!(status.as_str(), "queued" | "running") && !self.force {
                return Err(CommandError::bad_input(format!(
                    "`{id}` is under way; stop it, or pass `--force` if its machine is gone"
                )));
            }
        }
        to_remove.iter().try_for_each(|(id, _)| place.remove(id))?;
        console::eprint(&format!("removed {}", self.run));
        Ok(())
    }
}
