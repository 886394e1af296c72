//! `throng remove`

use crate::warehouse::{WarehouseArg, find_run};
use crate::{Stopped, console};

/// Remove a run from the warehouse with all its samples, or an experiment with all its runs. Their files stay
#[derive(clap::Args)]
#[command(after_help = "Example: throng remove 20260102-090500-3fa9c2")]
pub struct Remove {
    /// Its id, as `throng runs` gives it
    run: String,
    #[command(flatten)]
    warehouse: WarehouseArg,
}

impl Remove {
    pub fn execute(self) -> Result<(), Stopped> {
        let (reader, place) = (self.warehouse.reader()?, self.warehouse.place()?);
        let id = match reader.find_experiment(&self.run)?.filter(|found| found.id == self.run) {
            Some(experiment) => {
                let runs = reader.rows(&format!(
                    "SELECT id FROM runs WHERE experiment = {}",
                    reader.literal(&experiment.id)
                ))?;
                runs.iter().try_for_each(|run| place.remove(run.text(0))).map(|()| experiment.id)?
            }
            None => find_run(&reader, &self.run)?.id,
        };
        if id != self.run {
            return Err(Stopped::bad_input(format!(
                "a run is removed only by its id; `{}` may be {id}",
                self.run
            )));
        }
        place.remove(&id)?;
        console::tell(&format!("removed {id}"));
        Ok(())
    }
}
