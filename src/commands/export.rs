//! `throng export`

use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Duration;

use throng_warehouse::{Csv, Parquet};

use crate::args::warehouse::{WarehouseArg, find_run};
use crate::error::CommandError;
use crate::overwrite;

const TIME_LIMIT: Duration = Duration::from_secs(86_400);

/// Write samples to a file, for R or pandas
#[derive(clap::Args)]
#[command(after_help = "Example: throng export samples.parquet --run latest")]
pub struct Export {
    /// Its name ends in .csv or .parquet
    file: PathBuf,
    /// Only this run: its id, its name or `latest`. It may be repeated
    #[arg(long, value_name = "RUN")]
    run: Vec<String>,
    #[command(flatten)]
    warehouse: WarehouseArg,
}

impl Export {
    pub fn execute(self) -> Result<(), CommandError> {
        self.warehouse.check_not_overwritten_by(&self.file)?;
        let is_csv = self.file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
        let beginning =
            if is_csv { "run,host,resource,instance,metric,time,value" } else { "PAR1" };
        overwrite::check_replaceable(&self.file, "export", beginning)?;
        let reader = self.warehouse.reader()?;
        let name = self.file.display();
        let runs: Vec<_> = self
            .run
            .iter()
            .map(|run| Ok(reader.literal(&find_run(&reader, run)?.id)))
            .collect::<Result<_, CommandError>>()?;
        let filter = if runs.is_empty() {
            String::new()
        } else {
            format!(" WHERE run IN ({})", runs.join(", "))
        };
        let unwritten = |error| CommandError::bad_input(format!("cannot write `{name}`: {error}"));
        // The file is written under a temporary name, and renamed once it is complete.
        let mut draft = tempfile::Builder::new();
        draft.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let draft =
            draft.tempfile_in(self.file.parent().unwrap_or(Path::new(""))).map_err(unwritten)?;
        let out = BufWriter::new(draft.as_file());
        let mut export: Box<dyn throng_warehouse::Export> =
            match &*self.file.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
                "csv" => Box::new(Csv::new(out)),
                "parquet" => Box::new(Parquet::new(out).map_err(unwritten)?),
                _ => {
                    return Err(CommandError::bad_input(format!(
                        "`{name}` ends in neither .csv nor .parquet"
                    )));
                }
            };
        reader.query(
            &format!(
                "SELECT run, host, resource, instance, metric, time, value FROM samples{filter}"
            ),
            TIME_LIMIT,
            &mut *export,
        )?;
        export.finish().map_err(unwritten)?;
        draft.persist(&self.file).map(drop).map_err(|error| unwritten(error.error))
    }
}
