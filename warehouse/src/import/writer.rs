//! Writes the values of one log into the warehouse, where they stay hidden until the import is
//! whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::params;
use throng_contentmodels::Nanos;

use super::overview::Series;
use super::settings::ImportSettings;
use crate::error::ErrorCause;
use crate::sqlite::outbox::{Batch, Rows};
use crate::sqlite::reports;
use crate::sqlite::resources::{self, table_of};
use crate::sqlite::warehouse::STEP_ROWS;
use crate::{Warehouse, clickhouse};

/// Writes the values of one import.
pub(crate) struct ImportWriter<'a> {
    pub warehouse: &'a mut Warehouse,
    pub run: &'a str,
    pub import: i64,
    /// The id of the batch in the outbox, if the values are for ClickHouse.
    pub batch: Option<i64>,
    /// Each series' id and table.
    pub ids: Vec<(i64, String)>,
    pub stored: i64,
}

impl<'a> ImportWriter<'a> {
    pub fn open(
        warehouse: &'a mut Warehouse,
        run: &'a str,
        import: &Import,
    ) -> Result<Self, ErrorCause> {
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

    /// Stores `values`, which must be sorted by series.
    pub fn store(
        &mut self,
        series: &[Series],
        values: &[(usize, Nanos, f64)],
    ) -> Result<(), ErrorCause> {
        let run = self.run;
        let import = self.import;
        let batch = self.batch;
        let ids = &mut self.ids;
        let stored = &mut self.stored;
        let mut steps = values.chunk_by(|a, b| a.0 == b.0).flat_map(|own| own.chunks(STEP_ROWS));
        self.warehouse.write_in_slices(|change| {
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
            let (id, table) = &ids[values[0].0];
            let names = &series[values[0].0].names;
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

/// One file in one run.
#[derive(Clone)]
pub struct Import {
    pub id: i64,
    pub file: String,
    /// The host that the user named, or an empty string.
    pub host: String,
    pub size: i64,
    pub hash: String,
    pub settings: String,
}

fn hash_of(path: &Path, size: i64) -> std::io::Result<String> {
    Ok(blake3::Hasher::new()
        .update_reader(File::open(path)?.take(size as u64))?
        .finalize()
        .to_string())
}

impl Import {
    pub fn of(run: &str, path: &Path, settings: &ImportSettings) -> std::io::Result<Self> {
        let size = path.metadata()?.len() as i64;
        let host = settings.host.clone().unwrap_or_default();
        let hash = hash_of(path, size)?;
        let settings = settings.written.clone();
        // The id comes from the content, so that two people who import the same file at once make
        // one import.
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

    /// Whether this is the `earlier` file again, or that file with more lines at its end.
    pub fn continues(&self, earlier: &Self, path: &Path) -> bool {
        let has_grown = || {
            earlier.file == self.file
                && earlier.size < self.size
                && hash_of(path, earlier.size).is_ok_and(|hash| hash == earlier.hash)
        };
        earlier.host == self.host && (earlier.hash == self.hash || has_grown())
    }
}
