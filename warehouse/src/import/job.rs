//! Imports several logs atomically, without locking runs out of the warehouse.
//!
//! Values are written in many short transactions, under an import whose `samples` is -1, which
//! hides them. One last transaction shows them all. What a failed or killed import has written
//! stays hidden until it is deleted. For ClickHouse they go to a spool of the import's own, which is
//! delivered once it is whole.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rusqlite::params;
use throng_contentmodels::Nanos;

use crate::error::ErrorCause;
use crate::import::collector::ImportOutcome;
use crate::import::overview::Series;
use crate::import::settings::ImportSettings;
use crate::import::writer::{Import, ImportWriter};
use crate::sqlite::outbox::{Batch, Rows};
use crate::sqlite::transaction::WriteTransaction;
use crate::sqlite::{removal, resources, runs};
use crate::{NewRun, Warehouse, WarehouseError, WarehouseLocation, clock, import};

/// A log whose values are all written, and still hidden.
struct HiddenImport {
    import: Import,
    batch: Option<i64>,
    series: Vec<Series>,
    /// Each series' id and table.
    ids: Vec<(i64, String)>,
}

impl HiddenImport {
    fn show(&self, change: &WriteTransaction, run: &str) -> Result<(), ErrorCause> {
        let Import { id: import, file, host, size, hash, settings } = &self.import;
        let values = self.series.iter().map(|one| one.overview.count as i64).sum::<i64>();
        let Some(batch) = self.batch else {
            change.execute("UPDATE imports SET samples = ? WHERE id = ?", (values, import))?;
            let mut describe = change.prepare("INSERT INTO overviews VALUES (?, ?, ?, ?, ?, ?)")?;
            for (Series { overview: one, .. }, (id, _)) in self.series.iter().zip(&self.ids) {
                describe.execute(params![
                    id,
                    import,
                    one.count as i64,
                    one.first,
                    one.last,
                    one.json()
                ])?;
            }
            return Ok(());
        };
        let mut own = Rows::default();
        let mut overviews = Rows::default();
        own.number(import)
            .texts([run, file, host])
            .number(size)
            .texts([hash, settings])
            .number(values)
            .end();
        for (Series { names, overview: one }, (_, table)) in self.series.iter().zip(&self.ids) {
            overviews
                .text(run)
                .texts(names)
                .number(one.count)
                .number(one.first)
                .number(one.last)
                .texts([&one.json(), table])
                .number(import)
                .end();
        }
        let batch = Batch::resume(change, batch);
        batch.add("import_rows", own).and_then(|()| batch.add("overview_rows", overviews))
    }
}

struct ImportJob<'a> {
    run: &'a str,
    is_new_run: bool,
    /// When the run started, or `None` if it consists only of imported logs.
    start: Option<Nanos>,
    is_strict: bool,
    earlier: Vec<Import>,
    replaced: Vec<i64>,
    written: Vec<HiddenImport>,
}

impl ImportJob<'_> {
    fn add(
        &mut self,
        warehouse: &mut Warehouse,
        path: &Path,
        given: &ImportSettings,
    ) -> Result<ImportOutcome, ErrorCause> {
        let name = path.to_string_lossy();
        let run = self.run;
        let import = Import::of(run, path, given)
            .map_err(|error| ErrorCause::Log(format!("cannot read `{name}`: {error}")))?;
        if self.earlier.iter().any(|earlier| earlier.id == import.id) {
            return Ok(ImportOutcome { is_repeat: true, ..ImportOutcome::default() });
        }
        let same = self.earlier.iter().position(|earlier| import.continues(earlier, path));
        self.replaced.extend(same.map(|at| self.earlier.swap_remove(at).id));
        let mut writer = ImportWriter::open(warehouse, run, &import)?;
        let settings = ImportSettings { start: given.start.or(self.start), ..given.clone() };
        let (outcome, series) = import::read(path, import.size as u64, &settings, &mut writer)
            .map_err(|error| ErrorCause::Log(error.in_file(&name)))?;
        if let Some((line, doubt)) = outcome.skipped_lines.first().filter(|_| self.is_strict) {
            return Err(ErrorCause::Log(format!(
                "{name}:{line}: {doubt}; {} line(s) would be left out",
                outcome.skipped_count
            )));
        }
        let ImportWriter { batch, ids, .. } = writer;
        self.earlier.push(import.clone());
        self.written.push(HiddenImport { import, batch, series, ids });
        Ok(ImportOutcome { replaces: same.is_some(), ..outcome })
    }

    /// Writes all the logs, and then makes them visible together. If this fails, no value becomes
    /// visible.
    fn add_all(
        &mut self,
        warehouse: &mut Warehouse,
        logs: &[(PathBuf, ImportSettings)],
    ) -> Result<Vec<ImportOutcome>, ErrorCause> {
        let run = self.run;
        warehouse.transact(|change| {
            if self.is_new_run {
                runs::begin(change, &NewRun::imported(run), "imported")?;
                runs::finish(change, run, "imported", clock::now(), None)?;
            }
            // The existing view may be an older one that does not hide unfinished imports.
            resources::remake_view(change)
        })?;
        let outcomes = logs
            .iter()
            .map(|(path, settings)| self.add(warehouse, path, settings))
            .collect::<Result<_, _>>()?;
        warehouse.transact(|change| {
            self.written.iter().try_for_each(|log| log.show(change, run))?;
            self.replaced.iter().try_for_each(|import| removal::hide_import(change, *import))?;
            resources::remake_view(change)
        })?;
        Ok(outcomes)
    }

    fn add_to_file(
        &mut self,
        warehouse: &mut Warehouse,
        logs: &[(PathBuf, ImportSettings)],
    ) -> Result<Vec<ImportOutcome>, ErrorCause> {
        warehouse.delete_hidden_imports()?;
        let outcomes = self.add_all(warehouse, logs);
        let mut cleaned = warehouse.delete_hidden_imports();
        if outcomes.is_err() && self.is_new_run {
            let own = "DELETE FROM runs WHERE id = ? AND status = 'imported'";
            cleaned = cleaned.and_then(|()| {
                warehouse.transact(|change| Ok(change.execute(own, [self.run]).map(drop)?))
            });
        }
        if let Err(problem) = cleaned {
            tracing::warn!("hidden values stay until the next import, as the warehouse {problem}");
        }
        outcomes
    }
}

fn remove_files(place: &WarehouseLocation) -> Result<(), WarehouseError> {
    place.files().iter().try_for_each(|file| match fs::remove_file(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(ErrorCause::Folder(error).at(file.display()))
        }
        _ => Ok(()),
    })
}

impl WarehouseLocation {
    /// Imports all of the logs or none, into the run with this id or name, or else into a new one.
    /// With `is_strict`, a line that is left out is an error. Gives the run's id.
    pub fn import(
        &self,
        run: &str,
        logs: &[(PathBuf, ImportSettings)],
        is_strict: bool,
    ) -> Result<(String, Vec<ImportOutcome>), WarehouseError> {
        self.check()?;
        let mut warehouse = self.open()?;
        let _imports = warehouse.lock_imports()?;
        let reader = self.reader()?;
        let found = reader.find_run(run)?;
        let (run, start) = found.as_ref().map_or((run, None), |run| {
            (&run.id, (run.status != "imported").then_some(run.started))
        });
        let listed = reader.rows(&format!(
            "SELECT id, file, host, size, hash, settings FROM imports WHERE run = {} AND samples >= 0",
            reader.literal(run)
        ))?;
        let earlier = listed.iter().map(|row| {
            let [file, host, hash, settings] = [1, 2, 4, 5].map(|at| row.text(at).to_owned());
            Import { id: row.integer(0), file, host, size: row.integer(3), hash, settings }
        });
        let mut job = ImportJob {
            run,
            is_new_run: found.is_none(),
            start,
            is_strict,
            earlier: earlier.collect(),
            replaced: Vec::new(),
            written: Vec::new(),
        };
        let Self::ClickHouse { server, spool } = self else {
            let outcomes = job.add_to_file(&mut warehouse, logs);
            return Ok((run.into(), outcomes.map_err(|problem| problem.at(self))?));
        };
        let own =
            Self::ClickHouse { server: server.clone(), spool: spool.with_extension("import") };
        remove_files(&own)?;
        let written = job.add_all(&mut own.open()?, logs);
        let outcomes = written
            .map_err(|problem| problem.at(own.file().display()))
            .and_then(|outcomes| own.deliver().map(|()| outcomes));
        // The next import removes what is left.
        let _ = remove_files(&own);
        let outcomes = outcomes?;
        job.replaced
            .iter()
            .try_for_each(|import| server.remove_import(run, *import))
            .map_err(|problem| problem.at(self))?;
        Ok((run.into(), outcomes))
    }
}
