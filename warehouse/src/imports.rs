//! The storing of logs: all of them or none, without keeping runs out of the warehouse.
//!
//! Values are written in many short transactions, under an import whose `samples` is -1, which
//! hides them. One last transaction shows them all. What a failed or killed import has written
//! stays hidden until it is deleted. For ClickHouse they go to a spool of the import's own, which is
//! delivered once it is whole.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use rusqlite::params;
use throng_contentmodels::Nanos;

use crate::error::Problem;
use crate::import::{self, Outcome, Series, Settings};
use crate::outbox::{Batch, Rows};
use crate::resources::{self, table_of};
use crate::{
    Change, NewRun, Place, STEP_ROWS, Warehouse, WarehouseError, clickhouse, removal, reports, runs,
};

/// Where the values of one import go.
pub(crate) struct Shelves<'a> {
    warehouse: &'a mut Warehouse,
    run: &'a str,
    import: i64,
    /// The id of their batch, if they are for ClickHouse.
    batch: Option<i64>,
    /// Each series' id and table.
    ids: Vec<(i64, String)>,
    stored: i64,
}

impl<'a> Shelves<'a> {
    fn open(warehouse: &'a mut Warehouse, run: &'a str, import: &Import) -> Result<Self, Problem> {
        let Import { id, file, host, size, hash, settings } = import;
        let batch = warehouse.transact(|change| {
            let batch = change.batch(run, &clickhouse::batch_of_import(*id))?;
            if batch.is_none() {
                change.execute(
                    "INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, -1)",
                    params![id, run, file, host, size, hash, settings],
                )?;
            }
            Ok(batch.map(|batch| batch.id))
        })?;
        Ok(Self { warehouse, run, import: *id, batch, ids: Vec::new(), stored: 0 })
    }

    /// `values` are in order of their series.
    pub fn store(
        &mut self,
        series: &[Series],
        values: &[(usize, Nanos, f64)],
    ) -> Result<(), Problem> {
        let (run, import, batch) = (self.run, self.import, self.batch);
        let (ids, stored) = (&mut self.ids, &mut self.stored);
        let mut steps = values.chunk_by(|a, b| a.0 == b.0).flat_map(|own| own.chunks(STEP_ROWS));
        self.warehouse.write_in_turns(|change| {
            if let Some(new) = series.get(ids.len()) {
                let [host, resource, instance, metric] = &new.names;
                let mut id = 0;
                if batch.is_none() {
                    resources::make_table(change, resource)?;
                    id = reports::series_id(change, [run, host, resource, instance, metric])?;
                }
                ids.push((id, table_of(resource)));
                return Ok(true);
            }
            let Some(values) = steps.next() else { return Ok(false) };
            let ((id, table), names) = (&ids[values[0].0], &series[values[0].0].names);
            if let Some(batch) = batch {
                let mut rows = Rows::default();
                for (_, time, value) in values {
                    rows.text(run).texts(names).number(time).number(value).number(import).end();
                }
                Batch::resume(change, batch).add(table, rows)?;
                return Ok(true);
            }
            let mut insert =
                change.prepare_cached(&format!("INSERT INTO {table} VALUES (?, ?, ?, ?, ?)"))?;
            for (_, time, value) in values {
                *stored += 1;
                insert.execute((id, time, import, *stored, value))?;
            }
            Ok(true)
        })
    }
}

/// A log whose values are all written, and still hidden.
struct Written {
    import: Import,
    batch: Option<i64>,
    series: Vec<Series>,
    /// Each series' id and table.
    ids: Vec<(i64, String)>,
}

impl Written {
    fn show(&self, change: &Change, run: &str) -> Result<(), Problem> {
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
        let (mut own, mut overviews) = (Rows::default(), Rows::default());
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

/// One file in one run.
#[derive(Clone)]
struct Import {
    id: i64,
    file: String,
    /// As the user named it, if at all.
    host: String,
    size: i64,
    hash: String,
    settings: String,
}

fn hash_of(path: &Path, size: i64) -> std::io::Result<String> {
    Ok(blake3::Hasher::new()
        .update_reader(File::open(path)?.take(size as u64))?
        .finalize()
        .to_string())
}

impl Import {
    fn of(run: &str, path: &Path, settings: &Settings) -> std::io::Result<Self> {
        let (size, host) =
            (path.metadata()?.len() as i64, settings.host.clone().unwrap_or_default());
        let (hash, settings) = (hash_of(path, size)?, settings.written.clone());
        // From its content, so that two people who import it at once make one import.
        let identity = blake3::hash([run, &hash, &settings].join("\0").as_bytes());
        let id = identity.as_bytes()[..6].iter().fold(0, |id, byte| id << 8 | i64::from(*byte));
        Ok(Self {
            id,
            file: path.file_name().unwrap_or_default().to_string_lossy().into(),
            host,
            size,
            hash,
            settings,
        })
    }

    /// Whether it is the `earlier` file again, or that one with more at its end.
    fn continues(&self, earlier: &Self, path: &Path) -> bool {
        let has_grown = || {
            earlier.file == self.file
                && earlier.size < self.size
                && hash_of(path, earlier.size).is_ok_and(|hash| hash == earlier.hash)
        };
        earlier.host == self.host && (earlier.hash == self.hash || has_grown())
    }
}

struct Job<'a> {
    run: &'a str,
    is_new_run: bool,
    /// Of the run, unless it has only logs.
    start: Option<Nanos>,
    is_strict: bool,
    earlier: Vec<Import>,
    replaced: Vec<i64>,
    written: Vec<Written>,
}

impl Job<'_> {
    fn add(
        &mut self,
        warehouse: &mut Warehouse,
        path: &Path,
        given: &Settings,
    ) -> Result<Outcome, Problem> {
        let (name, run) = (path.to_string_lossy(), self.run);
        let import = Import::of(run, path, given)
            .map_err(|error| Problem::Log(format!("cannot read `{name}`: {error}")))?;
        if self.earlier.iter().any(|earlier| earlier.id == import.id) {
            return Ok(Outcome { is_repeat: true, ..Outcome::default() });
        }
        let same = self.earlier.iter().position(|earlier| import.continues(earlier, path));
        self.replaced.extend(same.map(|at| self.earlier.swap_remove(at).id));
        let mut shelves = Shelves::open(warehouse, run, &import)?;
        let settings = Settings { start: given.start.or(self.start), ..given.clone() };
        let (outcome, series) = import::read(path, import.size as u64, &settings, &mut shelves)
            .map_err(|flaw| Problem::Log(flaw.in_file(&name)))?;
        if let Some((line, doubt)) = outcome.doubts.first().filter(|_| self.is_strict) {
            return Err(Problem::Log(format!(
                "{name}:{line}: {doubt}; {} line(s) would be left out",
                outcome.doubted
            )));
        }
        let Shelves { batch, ids, .. } = shelves;
        self.earlier.push(import.clone());
        self.written.push(Written { import, batch, series, ids });
        Ok(Outcome { replaces: same.is_some(), ..outcome })
    }

    /// If this fails, none of the values shows.
    fn add_all(
        &mut self,
        warehouse: &mut Warehouse,
        logs: &[(PathBuf, Settings)],
    ) -> Result<Vec<Outcome>, Problem> {
        let run = self.run;
        warehouse.transact(|change| {
            if self.is_new_run {
                runs::begin(change, &NewRun::imported(run), "imported")?;
                runs::finish(change, run, "imported", crate::now(), None)?;
            }
            // The view that is there may be one that does not hide unfinished imports.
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
        logs: &[(PathBuf, Settings)],
    ) -> Result<Vec<Outcome>, Problem> {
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

fn remove_files(place: &Place) -> Result<(), WarehouseError> {
    place.files().iter().try_for_each(|file| match fs::remove_file(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Problem::Folder(error).at(file.display()))
        }
        _ => Ok(()),
    })
}

impl Place {
    /// Imports all of the logs or none, into the run with this id or name, or else into a new one.
    /// With `is_strict`, a line that is left out is an error. Gives the run's id.
    pub fn import(
        &self,
        run: &str,
        logs: &[(PathBuf, Settings)],
        is_strict: bool,
    ) -> Result<(String, Vec<Outcome>), WarehouseError> {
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
        let mut job = Job {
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
