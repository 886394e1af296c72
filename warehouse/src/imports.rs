//! The storing of logs: a table for each resource, made when it is first met, and one view of all.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rusqlite::{Transaction, params};
use throng_contentmodels::Nanos;

use crate::error::Problem;
use crate::import::{self, Outcome, Series, Settings};
use crate::outbox::{Batch, Rows};
use crate::{Change, NewRun, Place, WarehouseError, clickhouse, reports, runs};

const RESOURCES: i64 = 10_000;
/// SQLite joins at most 500 queries in one union.
const UNION: usize = 400;

/// The same on every kind of warehouse.
pub(crate) fn table_of(resource: &str) -> String {
    let plain = resource
        .chars()
        .take(24)
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    format!(
        "resource_{}_{}",
        String::from_iter(plain),
        &blake3::hash(resource.as_bytes()).to_hex()[..12]
    )
}

/// Where the values of one import go.
pub(crate) struct Shelves<'a> {
    transaction: &'a Transaction<'a>,
    run: &'a str,
    import: i64,
    /// If they are for ClickHouse.
    batch: Option<Batch<'a>>,
    /// Each series' id and table.
    ids: Vec<(i64, String)>,
    stored: i64,
}

impl Shelves<'_> {
    /// `values` are in order of their series.
    pub fn store(
        &mut self,
        series: &[Series],
        values: &[(usize, Nanos, f64)],
    ) -> Result<(), Problem> {
        for Series { names: [host, resource, instance, metric], .. } in &series[self.ids.len()..] {
            let id = match &self.batch {
                Some(_) => 0,
                None => self.make_table(resource).and_then(|()| {
                    Ok(reports::series_id(
                        self.transaction,
                        [self.run, host, resource, instance, metric],
                    )?)
                })?,
            };
            self.ids.push((id, table_of(resource)));
        }
        for values in values.chunk_by(|a, b| a.0 == b.0) {
            let ((id, table), names) = (&self.ids[values[0].0], &series[values[0].0].names);
            if let Some(batch) = &self.batch {
                let mut rows = Rows::default();
                for (_, time, value) in values {
                    rows.text(self.run)
                        .texts(names)
                        .number(time)
                        .number(value)
                        .number(self.import)
                        .end();
                }
                batch.add(table, rows)?;
                continue;
            }
            let mut insert = self
                .transaction
                .prepare_cached(&format!("INSERT INTO {table} VALUES (?, ?, ?, ?, ?)"))?;
            for (_, time, value) in values {
                self.stored += 1;
                insert.execute((id, time, self.import, self.stored, value))?;
            }
        }
        Ok(())
    }

    fn make_table(&self, resource: &str) -> Result<(), Problem> {
        let (transaction, table) = (self.transaction, table_of(resource));
        if transaction
            .prepare_cached("INSERT INTO resources VALUES (?, ?) ON CONFLICT DO NOTHING")?
            .execute([resource, &table])?
            == 0
        {
            return Ok(());
        } else if transaction
            .query_row("SELECT count(*) FROM resources", [], |row| row.get::<_, i64>(0))?
            > RESOURCES
        {
            return Err(Problem::Resources(RESOURCES));
        }
        Ok(transaction.execute_batch(&format!(
            "CREATE TABLE {table} (
                series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
                time INTEGER NOT NULL, import INTEGER NOT NULL, number INTEGER NOT NULL, value REAL,
                PRIMARY KEY (series, time, import, number)
            ) WITHOUT ROWID"
        ))?)
    }

    fn close(
        self,
        Import { file, host, size, hash, settings, .. }: &Import,
        series: &[Series],
    ) -> Result<(), Problem> {
        let Self { transaction, run, import, .. } = self;
        let values = series.iter().map(|one| one.overview.count as i64).sum::<i64>();
        let Some(batch) = &self.batch else {
            transaction.execute(
                "INSERT INTO imports VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![import, run, file, host, size, hash, settings, values],
            )?;
            let mut describe =
                transaction.prepare("INSERT INTO overviews VALUES (?, ?, ?, ?, ?, ?)")?;
            for (Series { overview: one, .. }, (id, _)) in series.iter().zip(&self.ids) {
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
        for (Series { names, overview: one }, (_, table)) in series.iter().zip(&self.ids) {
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
        batch.add("import_rows", own).and_then(|()| batch.add("overview_rows", overviews))
    }
}

fn tables(transaction: &Transaction) -> rusqlite::Result<Vec<String>> {
    transaction
        .prepare("SELECT table_name FROM resources")?
        .query_map([], |row| row.get(0))?
        .collect()
}

fn remake_view(transaction: &Transaction) -> Result<(), Problem> {
    let part = |table: &String| {
        format!(
            "SELECT s.run, s.host, s.resource, s.instance, s.metric, m.time / 1e9, m.value FROM series AS s CROSS JOIN {table} AS m \
             ON m.series = s.id WHERE s.resource = (SELECT name FROM resources WHERE table_name = '{table}')"
        )
    };
    let unions = tables(transaction)?;
    let unions = unions.chunks(UNION).map(|tables| {
        format!(
            " UNION ALL SELECT * FROM ({})",
            Vec::from_iter(tables.iter().map(part)).join(" UNION ALL ")
        )
    });
    Ok(transaction.execute_batch(&format!(
        "DROP VIEW samples; CREATE VIEW samples (run, host, resource, instance, metric, time, value) AS SELECT * FROM measured{}",
        String::from_iter(unions)
    ))?)
}

fn remove(transaction: &Transaction, import: i64) -> Result<(), Problem> {
    for table in tables(transaction)? {
        let own = "series IN (SELECT series FROM overviews WHERE import = ?1) AND import = ?1";
        transaction.execute(&format!("DELETE FROM {table} WHERE {own}"), [import])?;
    }
    Ok(transaction.execute("DELETE FROM imports WHERE id = ?", [import]).map(drop)?)
}

/// One file in one run.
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
    /// Of the run, unless it has only logs.
    start: Option<Nanos>,
    is_strict: bool,
    earlier: Vec<Import>,
    replaced: Vec<i64>,
}

impl Job<'_> {
    fn add(
        &mut self,
        transaction: &Change,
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
        let batch = transaction.batch(run, &clickhouse::batch_of_import(import.id))?;
        let mut shelves =
            Shelves { transaction, run, import: import.id, batch, ids: Vec::new(), stored: 0 };
        let settings = Settings { start: given.start.or(self.start), ..given.clone() };
        let (outcome, series) = import::read(path, import.size as u64, &settings, &mut shelves)
            .map_err(|flaw| Problem::Log(flaw.in_file(&name)))?;
        if let Some((line, doubt)) = outcome.doubts.first().filter(|_| self.is_strict) {
            return Err(Problem::Log(format!(
                "{name}:{line}: {doubt}; {} line(s) would be left out",
                outcome.doubted
            )));
        }
        shelves.close(&import, &series)?;
        self.earlier.push(import);
        Ok(Outcome { replaces: same.is_some(), ..outcome })
    }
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
        let (mut warehouse, reader) = (self.open()?, self.reader()?);
        let found = reader.find_run(run)?;
        let (run, start) = found.as_ref().map_or((run, None), |run| {
            (&run.id, (run.status != "imported").then_some(run.started))
        });
        let listed = reader.rows(&format!(
            "SELECT id, file, host, size, hash, settings FROM imports WHERE run = {}",
            reader.literal(run)
        ))?;
        let earlier = listed.iter().map(|row| {
            let [file, host, hash, settings] = [1, 2, 4, 5].map(|at| row.text(at).to_owned());
            Import { id: row.integer(0), file, host, size: row.integer(3), hash, settings }
        });
        let mut job =
            Job { run, start, is_strict, earlier: earlier.collect(), replaced: Vec::new() };
        let outcomes = warehouse.write(|transaction| {
            if found.is_none() {
                transaction.execute("DELETE FROM runs WHERE id = ?", [run])?;
                runs::begin(transaction, &NewRun::imported(run), "imported")?;
                runs::finish(transaction, run, "imported", crate::now(), None)?;
            }
            let outcomes = logs
                .iter()
                .map(|(path, settings)| job.add(transaction, path, settings))
                .collect::<Result<_, _>>()?;
            if !transaction.is_spool {
                job.replaced.iter().try_for_each(|import| remove(transaction, *import))?;
                remake_view(transaction)?;
            }
            Ok(outcomes)
        })?;
        self.deliver()?;
        if let Self::ClickHouse { server, .. } = self {
            job.replaced
                .iter()
                .try_for_each(|import| server.remove_import(run, *import))
                .map_err(|problem| problem.at(self))?;
        }
        Ok((run.into(), outcomes))
    }
}
