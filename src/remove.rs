//! `throng remove`

use crate::warehouse::{WarehouseArg, find_run};
use crate::{Stopped, console};

/// Remove a run from the warehouse, with all its samples. Its files stay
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
        let id = find_run(&self.warehouse.reader()?, &self.run)?.id;
        if id != self.run {
            return Err(Stopped::bad_input(format!(
                "a run is removed only by its id; `{}` may be {id}",
                self.run
            )));
        }
        self.warehouse.place()?.remove(&id)?;
        console::tell(&format!("removed {id}"));
        Ok(())
    }
}
